#include "support.h"

#include "base/blob.h"

#include <glob.h>
#include <unistd.h>

static char scratch[] = "media-XXXXXX";

int enter_scratch(void **state)
{
    (void)state;
    return mkdtemp(scratch) ? chdir(scratch) : -1;
}

int leave_scratch(void **state)
{
    (void)state;
    glob_t found = {0};
    glob("*", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) remove(found.gl_pathv[i]);
    globfree(&found);
    return chdir("..") || rmdir(scratch);
}

void put_number(ig_text *file, uint64_t value, int size, bool big_endian)
{
    for (int i = 0; i < size; i++)
        ig_text_append(file, &(uint8_t){value >> 8 * (big_endian ? size - 1 - i : i)}, 1);
}

ig_bytes bytes_of(const ig_text *file)
{
    return (ig_bytes){file->data, file->size};
}

void write_file(const char *path, ig_bytes content)
{
    assert_int_equal(ig_file_write(path, &content, 1, false, NULL), INGOT_OK);
}

ig_text read_file(const char *path)
{
    ig_blob *blob;
    assert_int_equal(ig_blob_map(path, &blob, NULL), INGOT_OK);
    ig_text content = {0};
    ig_text_append(&content, blob->data, blob->size);
    ig_blob_release(blob);
    return content;
}

size_t count_files(const char *pattern)
{
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

void assert_says(const ingot_error *error, const char *words)
{
    if (!strstr(error->message, words)) fail_msg("no '%s' in: %s", words, error->message);
}

uint8_t *pixel_of(const ig_picture *picture, int x, int y)
{
    return picture->pixels + y * ig_picture_stride(picture) + (size_t)x * 3;
}

static ig_picture make_picture(int width, int height)
{
    ig_picture picture = {0};
    assert_int_equal(ig_picture_reserve(&picture, width, height, INT64_MAX, NULL), INGOT_OK);
    return picture;
}

ig_picture make_gradient(int width, int height)
{
    ig_picture picture = make_picture(width, height);
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            memcpy(pixel_of(&picture, x, y),
                   (uint8_t[]){40 + 160 * x / width, 60 + 120 * y / height, 90}, 3);
    return picture;
}

ig_picture make_upright(const ig_picture *stored, int orientation)
{
    int w = stored->width, h = stored->height;
    ig_picture upright = orientation < 5 ? make_picture(w, h) : make_picture(h, w);
    for (int y = 0; y < h; y++)
        for (int x = 0; x < w; x++) {
            int rx = w - 1 - x, ry = h - 1 - y;
            const int to[8][2] = {{x, y}, {rx, y}, {rx, ry}, {x, ry},
                                  {y, x}, {ry, x}, {ry, rx}, {y, rx}};
            memcpy(pixel_of(&upright, to[orientation - 1][0], to[orientation - 1][1]),
                   pixel_of(stored, x, y), 3);
        }
    return upright;
}

void put_exif(ig_text *file, int orientation, bool big_endian)
{
    ig_text_append(file, big_endian ? "MM" : "II", 2);
    /* Two entries: the width, then the orientation. */
    const int fields[][2] = {{42, 2},    {8, 4}, {2, 2}, {0x100, 2},       {4, 2}, {1, 4}, {7, 4},
                             {0x112, 2}, {3, 2}, {1, 4}, {orientation, 2}, {0, 2}, {0, 4}};
    for (size_t i = 0; i < IG_COUNT(fields); i++)
        put_number(file, fields[i][0], fields[i][1], big_endian);
}

void assert_close(const ig_picture *got, const ig_picture *want, int tolerance)
{
    assert_int_equal(got->width, want->width);
    assert_int_equal(got->height, want->height);
    for (size_t i = 0; i < ig_picture_stride(got) * got->height; i++)
        if (abs(got->pixels[i] - want->pixels[i]) > tolerance)
            fail_msg("byte %zu is %d, not %d", i, got->pixels[i], want->pixels[i]);
}

/* From a copy of the exact size, so that ASan sees any read past the end. */
static ingot_status decode(ig_bytes file, size_t flipped_bit, int64_t max_pixels,
                           ig_picture *picture, ingot_error *error)
{
    uint8_t *copy = malloc(file.size ? file.size : 1);
    if (!copy) return INGOT_OUT_OF_MEMORY;
    memcpy(copy, file.data, file.size);
    if (flipped_bit / 8 < file.size) copy[flipped_bit / 8] ^= 1 << flipped_bit % 8;
    ingot_status status = ig_picture_decode(copy, file.size, max_pixels, picture, error);
    free(copy);
    assert_int_equal(status == INGOT_OK, picture->width > 0);
    if (status != INGOT_OK) assert_int_equal(error->status, status);
    return status;
}

void assert_decodes_to(ig_bytes file, const ig_picture *want, int tolerance)
{
    ig_picture got = {0};
    ingot_error error;
    int64_t pixels = (int64_t)want->width * want->height;
    assert_int_equal(decode(file, SIZE_MAX, pixels - 1, &got, &error), INGOT_UNSUPPORTED);
    assert_says(&error, "oversized");
    assert_null(got.pixels);
    if (decode(file, SIZE_MAX, pixels, &got, &error) == INGOT_OK)
        assert_close(&got, want, tolerance);
    else
        fail_msg("%s", error.message);
    ig_picture_free(&got);
}

void assert_refused(ig_bytes file, ingot_status status, const char *words)
{
    ig_picture got = {0};
    ingot_error error = {0};
    assert_int_equal(decode(file, SIZE_MAX, IG_DEFAULT_MAX_PIXELS, &got, &error), status);
    assert_says(&error, words);
    ig_picture_free(&got);
}

void assert_survives_damage(ig_bytes file)
{
    enum { MAX_PIXELS = 1 << 16 };
    ig_picture got = {0};
    ingot_error error = {0};
    for (size_t size = 0; size < file.size; size++)
        if (decode((ig_bytes){file.data, size}, SIZE_MAX, MAX_PIXELS, &got, &error) == INGOT_OK)
            fail_msg("took %zu bytes of %zu", size, file.size);
    for (size_t bit = 0; bit<8 * file.size; bit += file.size> 300 ? 3 : 1) {
        decode(file, bit, MAX_PIXELS, &got, &error);
        ig_picture_free(&got);
    }
}
