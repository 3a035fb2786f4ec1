#include "support.h"

#include "base/dtype.h"
#include "media/nifti.h"

#include <math.h>
#include <zlib.h>

enum { VOXELS = 4 * 3 * 2, DATA_START = 560 };

typedef struct {
    int version;
    bool big_endian, gzipped;
    int code;
    ingot_dtype dtype;
    double slope;
    int dims[6];
} recipe;

static const recipe PLAIN = {1, false, false, 2, INGOT_UINT8, 0, {3, 4, 3, 2}};

static void poke(uint8_t *at, ingot_dtype dtype, int index, double value, bool big_endian)
{
    uint8_t little[8];
    size_t size = ingot_dtype_size(dtype);
    ig_set_real(little, dtype, 0, value);
    for (size_t i = 0; i < size; i++) at[index * size + i] = little[big_endian ? size - 1 - i : i];
}

static void write_gzipped(const char *path, ig_bytes content, bool gzipped)
{
    gzFile out = gzopen(path, gzipped ? "wb" : "wbT");
    assert_int_equal(gzwrite(out, content.data, content.size), content.size);
    assert_int_equal(gzclose(out), Z_OK);
}

/* Voxel i holds i, for two channels. */
static void write_volume(const char *path, recipe how)
{
    uint8_t file[DATA_START + 2 * VOXELS * 8] = {0};
    bool first = how.version == 1, big = how.big_endian;
    ingot_dtype real = first ? INGOT_FLOAT32 : INGOT_FLOAT64;
    poke(file, INGOT_INT32, 0, first ? 348 : 540, big);
    memcpy(file + (first ? 344 : 4), first ? "n+1" : "n+2\0\r\n\032\n", first ? 4 : 8);
    for (int i = 0; i < 6; i++) {
        poke(file + (first ? 40 : 16), first ? INGOT_INT16 : INGOT_INT64, i, how.dims[i], big);
        poke(file + (first ? 76 : 104), real, i, i ? i / 2.0 : -1, big);
    }
    poke(file + (first ? 70 : 12), INGOT_INT16, 0, how.code, big);
    poke(file + (first ? 108 : 168), first ? real : INGOT_INT64, 0, DATA_START, big);
    poke(file + (first ? 112 : 176), real, 0, how.slope, big);
    poke(file + (first ? 116 : 184), real, 0, -7, big);
    for (int i = 0; i < (first ? 76 : 152); i++) file[(first ? 252 : 344) + i] = i + 1;
    file[first ? 123 : 500] = 10;
    for (int i = 0; i < 2 * VOXELS; i++) poke(file + DATA_START, how.dtype, i, i, big);
    size_t count = how.dims[0] > 3 ? 2 * VOXELS : VOXELS;
    write_gzipped(path, (ig_bytes){file, DATA_START + count * ingot_dtype_size(how.dtype)},
                  how.gzipped);
}

static ig_volume read_volume(const char *path, int channels, float slope, float intercept)
{
    ig_volume volume;
    ingot_error error;
    if (ig_nifti_read(path, 2 * VOXELS, &volume, &error) != INGOT_OK) fail_msg("%s", error.message);
    assert_memory_equal(volume.size, ((int64_t[]){4, 3, 2}), sizeof volume.size);
    assert_true(volume.spacing[0] == 0.5 && volume.spacing[1] == 1 && volume.spacing[2] == 1.5);
    assert_int_equal(volume.channels, channels);
    for (int i = 0; i < channels * VOXELS; i++)
        assert_true(volume.voxels[i] == i * slope + intercept);
    return volume;
}

static void every_type_version_and_byte_order_reads_the_same(void **state)
{
    (void)state;
    const int types[][2] = {{2, INGOT_UINT8},    {4, INGOT_INT16},    {8, INGOT_INT32},
                            {16, INGOT_FLOAT32}, {64, INGOT_FLOAT64}, {256, INGOT_INT8},
                            {512, INGOT_UINT16}, {768, INGOT_UINT32}, {1024, INGOT_INT64},
                            {1280, INGOT_UINT64}};
    for (size_t i = 0; i < 8 * IG_COUNT(types); i++) {
        write_volume(
            "in",
            (recipe){1 + i % 2, i & 2, i & 4, types[i / 8][0], types[i / 8][1], 0.5, {3, 4, 3, 2}});
        ig_volume volume = read_volume("in", 1, 0.5f, -7);
        ig_volume_free(&volume);
    }
}

static void later_dimensions_are_channels_and_no_slope_is_no_scaling(void **state)
{
    (void)state;
    const int dims[][6] = {{4, 4, 3, 2, 1}, {4, 4, 3, 2, 2}, {5, 4, 3, 2, 1, 2}};
    for (size_t i = 0; i < IG_COUNT(dims); i++) {
        recipe how = PLAIN;
        how.slope = i ? 0 : NAN;
        memcpy(how.dims, dims[i], sizeof how.dims);
        write_volume("in", how);
        ig_volume volume = read_volume("in", i ? 2 : 1, 1, 0);
        ig_volume_free(&volume);
    }
}

static void labels_keep_the_geometry(void **state)
{
    (void)state;
    uint8_t labels[VOXELS];
    for (int i = 0; i < VOXELS; i++) labels[i] = 3 * i;
    for (int i = 0; i < 8; i++) {
        bool first = i % 2, gzipped = i & 4;
        write_volume("in", (recipe){2 - first, i & 2, false, 4, INGOT_INT16, 2, {4, 4, 3, 2, 2}});
        ig_volume source = read_volume("in", 2, 2, -7);
        const char *path = gzipped ? "out.nii.gz" : "out.nii";
        assert_int_equal(ig_nifti_write_labels(path, &source, labels, NULL), INGOT_OK);
        ig_text file = read_file(path);
        assert_int_equal(file.data[0] == 0x1f, gzipped);
        ig_volume out = read_volume(path, 1, 3, 0);
        const int kept[2][3][2] = {{{104, 32}, {344, 152}, {500, 4}},
                                   {{76, 16}, {252, 76}, {123, 1}}};
        for (int j = 0; j < 3; j++)
            assert_memory_equal(out.header + kept[first][j][0], source.header + kept[first][j][0],
                                kept[first][j][1]);
        ig_volume_free(&out);
        ig_volume_free(&source);
        ig_text_free(&file);
    }
}

static void assert_volume_refused(ingot_status status, const char *words)
{
    ig_volume volume;
    ingot_error error;
    assert_int_equal(ig_nifti_read("in", IG_DEFAULT_MAX_VOXELS, &volume, &error), status);
    assert_says(&error, words);
    assert_null(volume.voxels);
}

static void bad_headers_are_explained(void **state)
{
    (void)state;
    const struct {
        int code, dims[6];
        ingot_status status;
        const char *words;
    } cases[] = {
        {128, {3, 4, 3, 2}, INGOT_UNSUPPORTED, "cannot read 'in': its datatype is 128"},
        {2, {3, 4, -3, 2}, INGOT_INVALID_FILE, "dimension 2 is -3"},
        {2, {9, 4, 3, 2}, INGOT_INVALID_FILE, "9 dimensions"},
        {2, {3, 30000, 30000, 30000}, INGOT_UNSUPPORTED, "oversized"},
        {2, {3, 1000, 1000, 1000}, INGOT_INVALID_FILE, "truncated"},
        {2, {5, 4, 3, 1, 2, 2}, INGOT_UNSUPPORTED, "more than one dimension beyond"},
    };
    for (size_t i = 0; i < IG_COUNT(cases); i++) {
        recipe how = PLAIN;
        how.code = cases[i].code;
        memcpy(how.dims, cases[i].dims, sizeof how.dims);
        write_volume("in", how);
        assert_volume_refused(cases[i].status, cases[i].words);
    }
}

static void damage_is_survived_and_gzip_notices_it(void **state)
{
    (void)state;
    for (int i = 0; i < 3; i++) {
        recipe how = PLAIN;
        how.version = 1 + i % 2;
        how.gzipped = i == 2;
        write_volume("in", how);
        ig_text file = read_file("in");
        for (size_t at = 0; at < file.size; at++) {
            write_file("in", (ig_bytes){file.data, at});
            assert_volume_refused(INGOT_INVALID_FILE, "cannot read 'in'");
            file.data[at] ^= 0x40;
            write_file("in", bytes_of(&file));
            file.data[at] ^= 0x40;
            ig_volume volume;
            if (ig_nifti_read("in", 1 << 20, &volume, NULL) == INGOT_OK && how.gzipped)
                for (int j = 0; j < VOXELS; j++) assert_true(volume.voxels[j] == j);
            ig_volume_free(&volume);
        }
        ig_text_free(&file);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_version_and_byte_order_reads_the_same),
        cmocka_unit_test(later_dimensions_are_channels_and_no_slope_is_no_scaling),
        cmocka_unit_test(labels_keep_the_geometry),
        cmocka_unit_test(bad_headers_are_explained),
        cmocka_unit_test(damage_is_survived_and_gzip_notices_it),
    };
    return RUN_TESTS(tests);
}
