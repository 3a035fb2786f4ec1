#include "media/picture.h"

#include "base/blob.h"
#include "base/file.h"
#include "media/formats.h"
#include "media/kind.h"

static ingot_status refuse(const void *bytes, size_t size, ingot_error *error)
{
    ig_media_type type = ig_media_type_of(bytes, size);
    if (type.kind == IG_MEDIA_OTHER_PICTURE)
        return IG_FAIL(error, INGOT_UNSUPPORTED,
                       "it is %s, which Ingot does not read; convert it to JPEG or PNG",
                       type.description);
    return IG_FAIL(error, INGOT_INVALID_FILE, "not a picture: it is %s", type.description);
}

ingot_status ig_picture_decode(const void *bytes, size_t size, int64_t max_pixels,
                               ig_picture *picture, ingot_error *error)
{
    ig_decoder *decode = ig_decoder_for(bytes, size);
    ingot_status status = decode ? decode((ig_encoded){bytes, size, max_pixels}, picture, error)
                                 : refuse(bytes, size, error);
    if (status != INGOT_OK) picture->width = picture->height = 0;
    return status;
}

ingot_status ig_picture_read(const char *path, int64_t max_pixels, ig_picture *picture,
                             ingot_error *error)
{
    picture->width = picture->height = 0;
    ig_blob *file;
    IG_TRY(ig_blob_map(path, &file, error));
    ingot_status status = ig_picture_decode(file->data, file->size, max_pixels, picture, error);
    ig_blob_release(file);
    if (status != INGOT_OK) ig_error_prefix(error, "cannot read '%s'", path);
    return status;
}

/* Writes and frees what an encoder made; `status` is the encoder's. */
static ingot_status save(const char *path, ingot_status status, ig_text *encoded,
                         ingot_error *error)
{
    if (status == INGOT_OK && encoded->failed) status = IG_NO_MEMORY(error);
    if (status == INGOT_OK)
        status = ig_file_write(path, &(ig_bytes){encoded->data, encoded->size}, 1, false, error);
    else
        ig_error_prefix(error, "cannot write '%s'", path);
    ig_text_free(encoded);
    return status;
}

ingot_status ig_picture_write_jpeg(const char *path, const ig_picture *picture, int quality,
                                   ingot_error *error)
{
    ig_text encoded = {0};
    return save(path, ig_jpeg_encode(picture, quality, &encoded, error), &encoded, error);
}

ingot_status ig_picture_write_png(const char *path, const ig_picture *picture, ingot_error *error)
{
    ig_text encoded = {0};
    return save(path,
                ig_png_encode(picture->pixels, picture->width, picture->height, 3, &encoded, error),
                &encoded, error);
}

ingot_status ig_mask_write_png(const char *path, const uint8_t *labels, int width, int height,
                               ingot_error *error)
{
    ig_text encoded = {0};
    return save(path, ig_png_encode(labels, width, height, 1, &encoded, error), &encoded, error);
}
