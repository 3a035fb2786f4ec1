/* PPM and PGM, binary or plain. */
#include "media/formats.h"

#include <ctype.h>
#include <string.h>

typedef struct {
    const uint8_t *at, *end;
    const char *format;
    bool plain;
    int64_t maximum;
} reader;

static ingot_status read_decimal(reader *in, int64_t *value, ingot_error *error)
{
    for (bool comment = false; in->at < in->end; in->at++) {
        if (*in->at == '#') comment = true;
        if (*in->at == '\n' || *in->at == '\r') comment = false;
        if (!comment && !isspace(*in->at)) break;
    }
    if (in->at == in->end) return IG_TRUNCATED(error, in->format);
    if (!isdigit(*in->at)) return IG_DAMAGED(error, in->format, "a number is missing");
    for (*value = 0; in->at < in->end && isdigit(*in->at); in->at++) {
        if (*value > INT32_MAX) return IG_DAMAGED(error, in->format, "a number is too large");
        *value = *value * 10 + (*in->at - '0');
    }
    return INGOT_OK;
}

static size_t sample_size(const reader *in)
{
    return !in->plain && in->maximum > 255 ? 2 : 1;
}

static ingot_status read_sample(reader *in, uint8_t *sample, ingot_error *error)
{
    int64_t value;
    if (in->plain) {
        IG_TRY(read_decimal(in, &value, error));
    } else {
        value = (int64_t)ig_big_endian(in->at, sample_size(in));
        in->at += sample_size(in);
    }
    if (value > in->maximum) return IG_DAMAGED(error, in->format, "a value is over its maximum");
    *sample = in->maximum == 255 ? value : (value * 255 + in->maximum / 2) / in->maximum;
    return INGOT_OK;
}

ingot_status ig_pnm_decode(ig_encoded file, ig_picture *picture, ingot_error *error)
{
    bool grey = file.bytes[1] == '2' || file.bytes[1] == '5';
    reader in = {file.bytes + 2, file.bytes + file.size, grey ? "PGM" : "PPM", file.bytes[1] < '4',
                 0};
    int64_t width, height;
    IG_TRY(read_decimal(&in, &width, error));
    IG_TRY(read_decimal(&in, &height, error));
    IG_TRY(read_decimal(&in, &in.maximum, error));
    if (in.maximum < 1 || in.maximum > UINT16_MAX)
        return IG_DAMAGED(error, in.format, "its maximum is not from 1 to 65535");
    IG_TRY(ig_check_picture_size(width, height, file.max_pixels, error));
    size_t samples = (size_t)(width * height) * (grey ? 1 : 3), left = (size_t)(in.end - in.at);
    size_t size = samples * sample_size(&in);
    if (left <= size) return IG_TRUNCATED(error, in.format);
    /* One space ends the header, but programs on Windows may write a line's end as two. */
    in.at += left == size + 2 && memcmp(in.at, "\r\n", 2) == 0 ? 2 : 1;

    IG_TRY(ig_picture_reserve(picture, width, height, file.max_pixels, error));
    if (!in.plain && !grey && in.maximum == 255) {
        memcpy(picture->pixels, in.at, samples);
        return INGOT_OK;
    }
    for (uint8_t *to = picture->pixels; samples--; to += grey ? 3 : 1) {
        IG_TRY(read_sample(&in, to, error));
        if (grey) to[1] = to[2] = to[0];
    }
    return INGOT_OK;
}
