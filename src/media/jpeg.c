#include "base/sizes.h"
#include "media/formats.h"

#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

enum {
    BAND_ROWS = 32,
    MOST_SCANS = 500,    /* each is a pass over the picture; encoders write about ten */
    MOST_STRAY_BYTES = 8 /* some webcams leave a few before each marker */
};

typedef struct {
    struct jpeg_error_mgr base;
    jmp_buf escape;
    char message[JMSG_LENGTH_MAX];
} failure;

static void fail(j_common_ptr codec)
{
    failure *failed = (failure *)codec->err;
    codec->err->format_message(codec, failed->message);
    longjmp(failed->escape, 1);
}

/* Other bytes left over after a scan mean that the decoder lost its way in it. */
static bool skipped_only_padding(j_decompress_ptr jpeg)
{
    int count = jpeg->err->msg_parm.i[0];
    if (jpeg->input_scan_number == 0 || count <= MOST_STRAY_BYTES) return true;
    static const uint8_t ZEROES[MOST_STRAY_BYTES];
    const ig_encoded *file = jpeg->client_data;
    const uint8_t *end = file->bytes + file->size - jpeg->src->bytes_in_buffer;
    return memcmp(end - sizeof ZEROES, ZEROES, sizeof ZEROES) == 0;
}

/* libjpeg only warns of missing or corrupt data, and paints it grey. */
static void warn(j_common_ptr codec, int level)
{
    if (level >= 0) return;
    int code = codec->err->msg_code;
    bool harmless = code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM ||
                    code == JWRN_NOT_SEQUENTIAL ||
                    (code == JWRN_EXTRANEOUS_DATA && skipped_only_padding((j_decompress_ptr)codec));
    if (!harmless) fail(codec);
}

static struct jpeg_error_mgr *catch_failures(failure *failed)
{
    jpeg_std_error(&failed->base);
    failed->base.error_exit = fail;
    failed->base.emit_message = warn;
    return &failed->base;
}

static void limit_scans(j_common_ptr codec)
{
    if (((j_decompress_ptr)codec)->input_scan_number > MOST_SCANS)
        ERREXIT(codec, JERR_BAD_PROG_SCRIPT);
}

static ig_turn find_turn(j_decompress_ptr jpeg)
{
    for (jpeg_saved_marker_ptr marker = jpeg->marker_list; marker; marker = marker->next)
        if (marker->data_length >= 5 && memcmp(marker->data, "Exif", 5) == 0)
            return ig_exif_turn(marker->data, marker->data_length);
    return (ig_turn){0};
}

/* Adobe's programs, which mark their files, store 255 for no ink. */
static void inks_to_rgb(uint8_t *row, size_t width, bool adobe)
{
    unsigned flip = adobe ? 0 : 255;
    for (size_t x = 0; x < width; x++) {
        unsigned light = row[4 * x + 3] ^ flip;
        for (int c = 0; c < 3; c++) row[3 * x + c] = ((row[4 * x + c] ^ flip) * light + 127) / 255;
    }
}

static void read_rows(j_decompress_ptr jpeg, uint8_t *first, size_t stride, int count)
{
    JSAMPROW rows[BAND_ROWS];
    for (int y = 0; y < count; y++) rows[y] = first + y * stride;
    for (int y = 0; y < count;) y += (int)jpeg_read_scanlines(jpeg, rows + y, count - y);
}

/* An upright RGB picture is decoded in place; any other passes through a band that fits the cache.
 */
static void read_pixels(j_decompress_ptr jpeg, ig_turn turn, ig_picture *picture)
{
    bool inks = jpeg->out_color_space == JCS_CMYK;
    size_t stride = (size_t)jpeg->output_width * jpeg->output_components;
    uint8_t *band = NULL;
    if (inks || !ig_turn_is_none(turn))
        band = jpeg->mem->alloc_large((j_common_ptr)jpeg, JPOOL_IMAGE, stride * BAND_ROWS);
    for (int top = 0, height = (int)jpeg->output_height; top < height; top += BAND_ROWS) {
        int count = (int)ig_min(BAND_ROWS, height - top);
        read_rows(jpeg, band ? band : picture->pixels + top * stride, stride, count);
        if (!band) continue;
        for (int y = 0; inks && y < count; y++)
            inks_to_rgb(band + y * stride, jpeg->output_width, jpeg->saw_Adobe_marker);
        ig_picture_place_rows(picture, turn, band, stride, top, count);
    }
}

static ingot_status explain(const failure *failed, ingot_error *error)
{
    switch (failed->base.msg_code) {
    case JWRN_JPEG_EOF: return IG_TRUNCATED(error, "JPEG");
    case JERR_OUT_OF_MEMORY: return IG_NO_MEMORY(error);
    case JERR_IMAGE_TOO_BIG:
        return IG_FAIL(error, INGOT_UNSUPPORTED,
                       "the picture is oversized: a side is over JPEG's limit of %ld pixels",
                       JPEG_MAX_DIMENSION);
    case JERR_BAD_PRECISION:
    case JERR_SOF_UNSUPPORTED:
    case JERR_CONVERSION_NOTIMPL:
        return IG_FAIL(error, INGOT_UNSUPPORTED, "Ingot does not read this kind of JPEG: %s",
                       failed->message);
    default: return IG_DAMAGED(error, "JPEG", failed->message);
    }
}

static ingot_status decompress(j_decompress_ptr jpeg, ig_picture *picture, ingot_error *error)
{
    const ig_encoded *file = jpeg->client_data;
    jpeg_mem_src(jpeg, file->bytes, file->size);
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, 0xFFFF);
    jpeg_read_header(jpeg, TRUE);
    IG_TRY(ig_picture_reserve(picture, jpeg->image_width, jpeg->image_height, file->max_pixels,
                              error));
    ig_turn turn = find_turn(jpeg);
    ig_picture_turn_size(picture, turn);
    if (jpeg->out_color_space != JCS_CMYK) jpeg->out_color_space = JCS_EXT_RGB;
    jpeg_start_decompress(jpeg);
    read_pixels(jpeg, turn, picture);
    jpeg_finish_decompress(jpeg);
    return INGOT_OK;
}

/* The codec lives in the caller, as a jump leaves this function's own variables undefined. */
static ingot_status try_decompress(j_decompress_ptr jpeg, ig_picture *picture, ingot_error *error)
{
    struct jpeg_progress_mgr progress = {.progress_monitor = limit_scans};
    if (setjmp(((failure *)jpeg->err)->escape)) return explain((failure *)jpeg->err, error);
    jpeg_create_decompress(jpeg);
    jpeg->progress = &progress;
    ingot_status status = decompress(jpeg, picture, error);
    jpeg->progress = NULL;
    return status;
}

ingot_status ig_jpeg_decode(ig_encoded file, ig_picture *picture, ingot_error *error)
{
    failure failed;
    struct jpeg_decompress_struct jpeg = {.err = catch_failures(&failed), .client_data = &file};
    ingot_status status = try_decompress(&jpeg, picture, error);
    jpeg_destroy_decompress(&jpeg);
    return status;
}

typedef struct {
    struct jpeg_destination_mgr base;
    ig_text *out;
    uint8_t buffer[16384];
} destination;

static void start_buffer(j_compress_ptr jpeg)
{
    destination *to = (destination *)jpeg->dest;
    to->base.next_output_byte = to->buffer;
    to->base.free_in_buffer = sizeof to->buffer;
}

static boolean take_full_buffer(j_compress_ptr jpeg)
{
    destination *to = (destination *)jpeg->dest;
    ig_text_append(to->out, to->buffer, sizeof to->buffer);
    start_buffer(jpeg);
    return TRUE;
}

static void take_last_buffer(j_compress_ptr jpeg)
{
    destination *to = (destination *)jpeg->dest;
    ig_text_append(to->out, to->buffer, sizeof to->buffer - to->base.free_in_buffer);
}

static bool try_compress(j_compress_ptr jpeg, const ig_picture *picture, int quality,
                         destination *to)
{
    if (setjmp(((failure *)jpeg->err)->escape)) return false;
    jpeg_create_compress(jpeg);
    jpeg->dest = &to->base;
    jpeg->image_width = picture->width;
    jpeg->image_height = picture->height;
    jpeg->input_components = 3;
    jpeg->in_color_space = JCS_EXT_RGB;
    jpeg_set_defaults(jpeg);
    jpeg_set_quality(jpeg, quality, TRUE);
    jpeg_start_compress(jpeg, TRUE);
    while (jpeg->next_scanline < jpeg->image_height) {
        JSAMPROW row = picture->pixels + jpeg->next_scanline * ig_picture_stride(picture);
        jpeg_write_scanlines(jpeg, &row, 1);
    }
    jpeg_finish_compress(jpeg);
    return true;
}

ingot_status ig_jpeg_encode(const ig_picture *picture, int quality, ig_text *out,
                            ingot_error *error)
{
    failure failed;
    struct jpeg_compress_struct jpeg = {.err = catch_failures(&failed)};
    destination to = {.base = {.init_destination = start_buffer,
                               .empty_output_buffer = take_full_buffer,
                               .term_destination = take_last_buffer},
                      .out = out};
    bool done = try_compress(&jpeg, picture, quality, &to);
    jpeg_destroy_compress(&jpeg);
    return done ? INGOT_OK : IG_FAIL(error, INGOT_UNSUPPORTED, "%s", failed.message);
}
