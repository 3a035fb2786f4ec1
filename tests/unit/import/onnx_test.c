#include "graph/dump.h"
#include "graph/evaluate.h"
#include "graph/verify.h"
#include "import/import.h"
#include "writer.h"

#include <stdio.h>

/* The graph keeps the file alive if it needs it, so `*file` is only for comparing addresses. */
static ig_graph *import(ig_text model, ig_blob *file)
{
    ig_blob *blob = ig_blob_copy(model.data, model.size);
    assert_non_null(blob);
    ig_text_free(&model);
    ig_graph *graph = NULL;
    ingot_error error;
    if (ig_import(blob, NULL, &graph, &error) != INGOT_OK || ig_verify(graph, &error) != INGOT_OK)
        fail_msg("%s", error.message);
    if (file) *file = (ig_blob){.data = blob->data, .size = blob->size};
    ig_blob_release(blob);
    return graph;
}

static void assert_output(const ig_graph *graph, int index, ig_op op, const char *shape)
{
    const ig_value *output = graph->outputs[index].value;
    ig_text text = {0};
    ig_dump_shape(graph->dims, &output->type, &text);
    assert_string_equal(ig_text_string(&text), shape);
    assert_string_equal(ig_op_name(output->node->op), ig_op_name(op));
    ig_text_free(&text);
}

static void dense_weights_stay_in_the_file(void **state)
{
    (void)state;
    static const float VALUES[] = {1, 2, 3};
    static const char *const NAMES[] = {"raw", "packed", "unpacked"};
    ig_text body = {0};
    for (int i = 0; i < 3; i++) {
        ig_text tensor = vector_header(NAMES[i], INGOT_FLOAT32, 3);
        if (i < 2) put_bytes(&tensor, i ? 4 : 9, VALUES, sizeof VALUES);
        for (int k = 0; i == 2 && k < 3; k++) put_float(&tensor, 4, VALUES[k]);
        put_message(&body, GRAPH_INITIALIZER, tensor);
        add_output(&body, NAMES[i]);
    }
    ig_blob file;
    ig_graph *graph = import(model_of(body), &file);
    for (int i = 0; i < 3; i++) {
        const void *data = graph->outputs[i].value->node->constant.data;
        assert_memory_equal(data, VALUES, sizeof VALUES);
        assert_int_equal((uintptr_t)data - (uintptr_t)file.data < file.size, i < 2);
    }
    ig_graph_release(graph);
}

static void a_shape_chain_becomes_one_reshape(void **state)
{
    (void)state;
    ig_text body = {0};
    add_input(&body, "x", "N 3 4 5");
    add_integers(&body, "first", 0, "0");
    add_integers(&body, "axes", 1, "0");
    add_integers(&body, "rest", 1, "-1");
    add_node(&body, "Shape", "x", "shape", -1);
    add_node(&body, "Gather", "shape first", "batch", -1);
    add_node(&body, "Unsqueeze", "batch axes", "batches", -1);
    add_node(&body, "Concat", "batches rest", "flat", 0);
    add_node(&body, "Reshape", "x flat", "y", -1);
    add_output(&body, "y");
    add_output(&body, "flat");
    ig_graph *graph = import(model_of(body), NULL);
    assert_output(graph, 0, IG_OP_RESHAPE, "[N, 60]");
    assert_output(graph, 1, IG_OP_DIMS, "[2]");
    assert_int_equal(graph->guard_count, 0);
    ig_graph_release(graph);
}

static void a_forced_entry_of_a_new_shape_is_static(void **state)
{
    (void)state;
    ig_text body = {0};
    add_input(&body, "x", "N 3 4");
    add_input(&body, "like", "N K");
    add_node(&body, "Shape", "like", "shape", -1);
    add_node(&body, "Reshape", "x shape", "y", -1);
    add_output(&body, "y");
    ig_graph *graph = import(model_of(body), NULL);
    assert_output(graph, 0, IG_OP_RESHAPE, "[N, 12]");
    assert_int_equal(graph->guard_count, 1);
    ig_graph_release(graph);
}

static void evenly_spaced_indices_make_a_view(void **state)
{
    (void)state;
    ig_text body = {0};
    add_input(&body, "x", "N 4");
    add_integers(&body, "even", 1, "-1 1");
    add_integers(&body, "uneven", 1, "0 -1 1");
    add_node(&body, "Gather", "x even", "y", 1);
    add_node(&body, "Gather", "x uneven", "z", 1);
    add_output(&body, "y");
    add_output(&body, "z");
    ig_graph *graph = import(model_of(body), NULL);
    assert_output(graph, 0, IG_OP_VIEW, "[N, 2]");
    assert_output(graph, 1, IG_OP_MAP, "[N, 3]");

    float values[] = {0, 1, 2, 3, 4, 5, 6, 7};
    ig_tensor x = {values, INGOT_FLOAT32, 2, {2, 4}, {4, 1}}, outputs[2];
    ig_arena arena = {0};
    assert_int_equal(ig_evaluate_graph(graph, &x, outputs, &arena, NULL), INGOT_OK);
    assert_memory_equal(outputs[0].data, ((float[]){3, 1, 7, 5}), 4 * sizeof(float));
    assert_memory_equal(outputs[1].data, ((float[]){0, 3, 1, 4, 7, 5}), 6 * sizeof(float));
    ig_arena_free(&arena);
    ig_graph_release(graph);
}

static void names_and_metadata_are_kept(void **state)
{
    (void)state;
    ig_text body = {0}, entry = {0};
    add_input(&body, "x", "N ? N");
    add_node(&body, "Relu", "x", "hidden", -1);
    add_node(&body, "Tanh", "hidden", "y", -1);
    add_output(&body, "y");
    ig_text model = model_of(body);
    put_string(&entry, 1, "stride");
    put_string(&entry, 2, "32");
    put_message(&model, 14, entry);
    ig_graph *graph = import(model, NULL);
    assert_output(graph, 0, IG_OP_MAP, "[N, x_dim1, N]");
    assert_int_equal(ig_dims_symbol_count(graph->dims), 2);
    assert_int_equal(graph->metadata_count, 1);
    assert_string_equal(graph->metadata[0].key, "stride");
    assert_string_equal(graph->metadata[0].value, "32");
    assert_string_equal(graph->sources[0].name, "hidden");
    assert_string_equal(graph->names[1].name, "hidden");
    assert_ptr_equal(graph->names[1].value, graph->outputs[0].value->node->inputs[0]);
    ig_graph_release(graph);
}

static void a_long_chain_may_be_listed_backwards(void **state)
{
    (void)state;
    enum { LENGTH = 50000 };
    ig_text body = {0};
    char input[16], output[16];
    add_input(&body, "0", "1");
    for (int i = LENGTH; i > 0; i--) {
        snprintf(input, sizeof input, "%d", i - 1);
        snprintf(output, sizeof output, "%d", i);
        add_node(&body, "Tanh", input, output, -1);
        if (i == LENGTH) add_output(&body, output);
    }
    ig_graph *graph = import(model_of(body), NULL);
    assert_int_equal(graph->body.node_count, LENGTH + 1);
    assert_string_equal(graph->sources[0].name, "1");
    ig_graph_release(graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dense_weights_stay_in_the_file),
        cmocka_unit_test(a_shape_chain_becomes_one_reshape),
        cmocka_unit_test(a_forced_entry_of_a_new_shape_is_static),
        cmocka_unit_test(evenly_spaced_indices_make_a_view),
        cmocka_unit_test(names_and_metadata_are_kept),
        cmocka_unit_test(a_long_chain_may_be_listed_backwards),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
