/* The formats of pictures. */
#ifndef IG_MEDIA_FORMATS_H
#define IG_MEDIA_FORMATS_H

#include "base/text.h"
#include "media/bytes.h"
#include "media/pixels.h"

typedef struct {
    const uint8_t *bytes;
    size_t size;
    int64_t max_pixels;
} ig_encoded;

typedef ingot_status ig_decoder(ig_encoded file, ig_picture *picture, ingot_error *error);
ig_decoder ig_jpeg_decode, ig_png_decode, ig_webp_decode, ig_bmp_decode, ig_pnm_decode;
/* NULL if the bytes are in none of these formats. */
ig_decoder *ig_decoder_for(const void *bytes, size_t size);

ingot_status ig_jpeg_encode(const ig_picture *picture, int quality, ig_text *out,
                            ingot_error *error);
/* Of 1 or 3 channels. */
ingot_status ig_png_encode(const uint8_t *pixels, int width, int height, int channels, ig_text *out,
                           ingot_error *error);

/* The orientation in an EXIF block. As in viewers, a damaged block turns nothing. */
ig_turn ig_exif_turn(const uint8_t *exif, size_t size);

#define IG_TRUNCATED(error, format)                                                                \
    IG_FAIL(error, INGOT_INVALID_FILE, "the %s file is truncated", format)
#define IG_DAMAGED(error, format, cause)                                                           \
    IG_FAIL(error, INGOT_INVALID_FILE, "the %s file is damaged: %s", format, cause)

#endif
