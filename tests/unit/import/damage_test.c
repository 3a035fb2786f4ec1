/* The models of tests/cases, cut short and with bits flipped. */
#include "graph/verify.h"
#include "import/import.h"
#include "writer.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

/* A model is either refused with a message or gives a valid graph. */
static bool imports(const uint8_t *bytes, size_t size, const char *path)
{
    /* Bytes of exactly this size, so that a sanitizer sees a read past their end. */
    ig_blob file = {.data = malloc(size + !size), .size = size, .references = 1};
    if (!file.data) abort();
    memcpy(file.data, bytes, size);
    ig_graph *graph = NULL;
    ingot_error error = {0};
    ingot_status status = ig_import(&file, path, &graph, &error);
    if (status == INGOT_OK && ig_verify(graph, &error) != INGOT_OK) status = INGOT_INTERNAL;
    ig_graph_release(graph);
    free(file.data);
    if (status == INGOT_INTERNAL) fail_msg("%s: %s", path, error.message);
    assert_int_equal(status == INGOT_OK, error.message[0] == '\0');
    return status == INGOT_OK;
}

static void for_each_model(void (*damage)(ig_blob *model, const char *path))
{
    ig_text pattern = {0};
    ig_text_printf(&pattern, "%s/*/model.onnx", CASES);
    glob_t paths;
    assert_int_equal(glob(ig_text_string(&pattern), 0, NULL, &paths), 0);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        ig_blob *file;
        assert_int_equal(ig_blob_map(paths.gl_pathv[i], &file, NULL), INGOT_OK);
        assert_true(imports(file->data, file->size, paths.gl_pathv[i]));
        ig_blob *copy = ig_blob_copy(file->data, file->size);
        damage(copy, paths.gl_pathv[i]);
        ig_blob_release(copy);
        ig_blob_release(file);
    }
    globfree(&paths);
    ig_text_free(&pattern);
}

/* Trying every byte takes time as the square of the size. */
static size_t step_in(const ig_blob *model)
{
    return model->size > 8192 ? 61 : 1;
}

static void truncate_everywhere(ig_blob *model, const char *path)
{
    for (size_t size = 0; size < model->size; size += step_in(model))
        assert_false(imports(model->data, size, path));
}

static void flip_a_bit_of_each_byte(ig_blob *model, const char *path)
{
    for (size_t at = 0; at < model->size; at += step_in(model)) {
        model->data[at] ^= 1 << at % 8;
        imports(model->data, model->size, path);
        model->data[at] ^= 1 << at % 8;
    }
}

static void every_truncation_is_refused(void **state)
{
    (void)state;
    for_each_model(truncate_everywhere);
}

static void flipped_bits_do_no_harm(void **state)
{
    (void)state;
    for_each_model(flip_a_bit_of_each_byte);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_truncation_is_refused),
        cmocka_unit_test(flipped_bits_do_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
