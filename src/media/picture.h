/* Pictures as RGB bytes, read from and written to files. Any thread may call these functions. */
#ifndef IG_MEDIA_PICTURE_H
#define IG_MEDIA_PICTURE_H

#include "base/error.h"

#define IG_DEFAULT_MAX_PIXELS 100000000

/* Start from zeroes. The buffer only grows, so a picture that is filled again keeps its memory. */
typedef struct {
    uint8_t *pixels; /* R, G, B; the top row first, with no padding between rows */
    int width, height;
    size_t capacity;
} ig_picture;

static inline size_t ig_picture_stride(const ig_picture *picture)
{
    return (size_t)picture->width * 3;
}

/* Gives the picture a size and undefined pixels. More than `max_pixels` is refused as oversized
 * before anything is allocated. */
ingot_status ig_picture_reserve(ig_picture *picture, int64_t width, int64_t height,
                                int64_t max_pixels, ingot_error *error);
void ig_picture_free(ig_picture *picture);

/* JPEG, PNG, WebP, BMP, PPM or PGM, told by content, as a viewer shows it: turned upright by its
 * EXIF orientation, with what is transparent laid over white. Colour profiles are ignored.
 * A truncated or corrupt file is an error, after which the picture's size is 0 x 0. */
ingot_status ig_picture_decode(const void *bytes, size_t size, int64_t max_pixels,
                               ig_picture *picture, ingot_error *error);
/* The same, from a file. The error names the path. */
ingot_status ig_picture_read(const char *path, int64_t max_pixels, ig_picture *picture,
                             ingot_error *error);

/* These files appear whole or not at all. `quality` is from 1 to 100. */
ingot_status ig_picture_write_jpeg(const char *path, const ig_picture *picture, int quality,
                                   ingot_error *error);
ingot_status ig_picture_write_png(const char *path, const ig_picture *picture, ingot_error *error);
/* An 8-bit grey PNG of `height` rows of `width` bytes, stored as they are. */
ingot_status ig_mask_write_png(const char *path, const uint8_t *labels, int width, int height,
                               ingot_error *error);

#endif
