/* Files, mapped blobs, digests and the cache, each test in an empty folder of its own. */
#include "base/cache.h"

#include <ftw.h>
#include <glob.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

static int enter_folder(void **state)
{
    *state = strdup("files-XXXXXX");
    return mkdtemp(*state) ? chdir(*state) : -1;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

static int leave_folder(void **state)
{
    int result = chdir("..") || nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return result;
}

#define FOLDER_TEST(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

static void written_pieces_map_back(void **state)
{
    (void)state;
    ig_bytes pieces[] = {{"head", 4}, {NULL, 5 << 20}, {"tail", 4}};
    assert_int_equal(ig_make_folder("a/b", NULL), INGOT_OK);
    assert_int_equal(ig_file_write("a/b/file", pieces, 3, true, NULL), INGOT_OK);
    ig_blob *blob;
    assert_int_equal(ig_blob_map("a/b/file", &blob, NULL), INGOT_OK);
    assert_int_equal(blob->size, 8 + (5 << 20));
    ig_digest whole = ig_digest_of(blob->data, blob->size);
    assert_true(ig_digest_equal(whole, ig_digest_of_range(blob, 0, blob->size)));
    assert_true(ig_digest_equal(whole, ig_digest_of_pieces(pieces, 3)));
    assert_false(ig_digest_equal(whole, ig_digest_of_range(blob, 1, blob->size - 1)));
    assert_memory_equal(blob->data + blob->size - 5, "\0tail", 5);
    ig_blob_release(blob);
}

static void failures_name_the_path_and_leave_nothing(void **state)
{
    (void)state;
    ingot_error error;
    ig_blob *blob;
    assert_int_equal(ig_blob_map("absent", &blob, &error), INGOT_IO_ERROR);
    assert_string_equal(error.message, "cannot read 'absent': No such file or directory");
    assert_int_equal(ig_blob_map(".", &blob, &error), INGOT_IO_ERROR);
    assert_string_equal(error.message, "cannot read '.': it is a folder, not a file");
    assert_int_equal(ig_file_write("absent/file", NULL, 0, false, &error), INGOT_IO_ERROR);
    assert_string_equal(error.message, "cannot write 'absent/file': No such file or directory");
    char too_long[300] = {0}; /* so that the write succeeds and the rename fails */
    memset(too_long, 'n', sizeof too_long - 1);
    assert_int_equal(ig_file_write(too_long, &(ig_bytes){"x", 1}, 1, false, NULL), INGOT_IO_ERROR);
    glob_t left;
    assert_int_equal(glob(".ingot*", 0, NULL, &left), GLOB_NOMATCH);
}

static void the_cache_gives_back_only_whole_entries(void **state)
{
    (void)state;
    ig_digest key = {1, 2};
    size_t size;
    assert_null(ig_cache_read("cache", "kind", key, &size));
    assert_false(ig_cache_write("", "kind", key, (ig_bytes){"entry", 5}));
    assert_true(ig_cache_write("cache", "kind", key, (ig_bytes){"entry", 5}));
    ig_blob *blob = ig_cache_read("cache", "kind", key, &size);
    assert_int_equal(size, 5);
    assert_memory_equal(blob->data, "entry", 5);
    ig_bytes damaged[] = {{"E", 1}, {blob->data + 1, blob->size - 1}};
    assert_int_equal(
        ig_file_write("cache/kind/00000000000000020000000000000001", damaged, 2, false, NULL),
        INGOT_OK);
    ig_blob_release(blob);
    assert_null(ig_cache_read("cache", "kind", key, &size));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(written_pieces_map_back),
        FOLDER_TEST(failures_name_the_path_and_leave_nothing),
        FOLDER_TEST(the_cache_gives_back_only_whole_entries),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
