#include "media/formats.h"

#include <string.h>
#include <webp/decode.h>

enum { RIFF_HEADER = 12, CHUNK_HEADER = 8 };

static ig_turn find_turn(ig_encoded file)
{
    for (size_t at = RIFF_HEADER; at + CHUNK_HEADER <= file.size;) {
        size_t size = ig_little_endian(file.bytes + at + 4, 4);
        if (size > file.size - at - CHUNK_HEADER) break;
        if (memcmp(file.bytes + at, "EXIF", 4) == 0)
            return ig_exif_turn(file.bytes + at + CHUNK_HEADER, size);
        at += CHUNK_HEADER + size + size % 2;
    }
    return (ig_turn){0};
}

ingot_status ig_webp_decode(ig_encoded file, ig_picture *picture, ingot_error *error)
{
    if (ig_little_endian(file.bytes + 4, 4) + CHUNK_HEADER > file.size)
        return IG_TRUNCATED(error, "WebP");
    WebPBitstreamFeatures features;
    if (WebPGetFeatures(file.bytes, file.size, &features) != VP8_STATUS_OK)
        return IG_DAMAGED(error, "WebP", "its header is not valid");
    if (features.has_animation)
        return IG_FAIL(error, INGOT_UNSUPPORTED,
                       "it is an animated WebP, which Ingot does not read; convert it to a video");
    int channels = features.has_alpha ? 4 : 3;
    IG_TRY(ig_picture_reserve_channels(picture, features.width, features.height, channels,
                                       file.max_pixels, error));
    if (!(features.has_alpha ? WebPDecodeRGBAInto : WebPDecodeRGBInto)(
            file.bytes, file.size, picture->pixels, picture->capacity, picture->width * channels))
        return IG_DAMAGED(error, "WebP", "its pixels cannot be decoded");
    if (features.has_alpha) ig_picture_flatten(picture);
    return ig_picture_turn(picture, find_turn(file), error);
}
