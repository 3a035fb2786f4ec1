#include "support.h"

#include "graph/phrase.h"
#include "graph/shapes.h"
#include "graph/verify.h"

/* Binding and specializing must refuse these shapes in the same words. */
static void expect_refusal(ig_builder *b, const ingot_shape *shapes, const char *message)
{
    expect_valid(b);
    ingot_error error;
    int64_t *values = ig_builder_alloc(b, ig_dims_count(b->dims), sizeof *values);
    assert_int_equal(ig_bind_shapes(b->graph, shapes, values, &error), INGOT_INVALID_ARGUMENT);
    expect_contains(error.message, message);
    ig_graph *copy;
    const ingot_shape *pointers[] = {shapes, shapes + 1};
    assert_int_equal(ig_specialize(b->graph, pointers, &copy, &error), INGOT_INVALID_ARGUMENT);
    expect_contains(error.message, message);
}

static void wrong_input_shapes_are_explained(void **state)
{
    ig_builder *b = *state;
    input_of(b, "images", "batch 3 640 640");
    expect_refusal(b, &(ingot_shape){4, {1, 3, 800, 800}},
                   "input 'images' has shape [1, 3, 800, 800], but the model needs [batch, 3, 640, "
                   "640]: axis 2 must be 640");
    expect_refusal(b, &(ingot_shape){3, {3, 640, 640}}, "it must have 4 axes");
    expect_refusal(b, &(ingot_shape){4, {0, 3, 640, 640}}, "axis 0 must be at least 1");
    expect_refusal(b, &(ingot_shape){4, {5000, 3, 640, 640}}, "axis 0 must be at most 4096");
    expect_refusal(b, &(ingot_shape){.rank = 9}, "has 9 axes");
    assert_int_equal(
        ig_check_input_shape(b->graph, 0, &(ingot_shape){4, {INGOT_DYNAMIC, 3, 640, 640}}, NULL),
        INGOT_INVALID_ARGUMENT);
    input_of(b, "sizes", "2 batch");
    expect_refusal(b, (ingot_shape[]){{4, {2, 3, 640, 640}}, {2, {2, 3}}},
                   "input 'sizes' has shape [2, 3], but the model needs [2, batch]: axis 1 must be "
                   "2, as is axis 0 of input 'images'");
}

static void a_failed_guard_names_the_node_and_the_input(void **state)
{
    ig_builder *b = *state;
    ig_value *x = input_of(b, "images", "batch 1 height");
    ig_value *small =
        ig_pool_over(b, x, &(ig_pool){IG_POOL_MAX, window_of(b, 1, 2, 2, 0, 0)}, false);
    ig_type large = small->type;
    large.dims[2] = ig_dim_affine(b->dims, large.dims[2], 2, 0);
    ig_value *parts[] = {x, ig_resize_to(b, small, &(ig_resize){.axes = 1u << 2}, large.dims)};
    ig_begin_source(b, "skip", "Concat");
    ig_concat(b, parts, 2, 1);
    expect_refusal(b, &(ingot_shape){3, {2, 1, 7}},
                   "node 'skip' (Concat): the tensors to join differ on another axis: [2, 1, 7] "
                   "and [2, 1, 6]; "
                   "this follows from axis 2 of input 'images' (height = 7)");
}

static void impossible_sizes_are_refused(void **state)
{
    ig_builder *b = *state;
    ig_value *x = input_of(b, "x", "N");
    ig_dim n = x->type.dims[0];
    ig_slice(b, x, 0, IG_ZERO, ig_dim_affine(b->dims, n, 1, -3), 1);
    ig_broadcast(b, x, 5, (ig_dim[]){n, n, n, n, n});
    expect_refusal(b, &(ingot_shape){1, {2}}, "a tensor of shape [-1] has a negative size");
    expect_refusal(b, &(ingot_shape){1, {4096}}, "is too large");
}

static void symbolic_sizes_broadcast_either_way(void **state)
{
    ig_builder *b = *state;
    ig_value *operands[2];
    for (int i = 0; i < 2; i++)
        operands[i] =
            ig_input(b, i ? "y" : "x",
                     &(ig_type){INGOT_FLOAT32, 1, {ig_dim_symbol(b->dims, i ? "M" : "N", 0, 9)}});
    ig_add_output(b, "sum", ig_binary(b, IG_SUB, operands[0], operands[1]));
    static const struct {
        int64_t n, m;
        const char *want;
    } cases[] = {{2, 2, "0 0"}, {1, 3, "0 -1 -3"}, {3, 1, "0 1 3"},
                 {1, 1, "0"},   {0, 1, ""},        {1, 0, ""}};
    float data[] = {1, 2, 4};
    for (size_t i = 0; i < IG_COUNT(cases); i++) {
        ig_tensor inputs[] = {{data, INGOT_FLOAT32, 1, {cases[i].n}, {1}},
                              {data, INGOT_FLOAT32, 1, {cases[i].m}, {1}}},
                  output;
        assert_int_equal(ig_evaluate_graph(b->graph, inputs, &output, &b->graph->arena, NULL),
                         INGOT_OK);
        expect_tensor(&output, cases[i].want);
    }
    expect_refusal(b, (ingot_shape[]){{1, {2}}, {1, {3}}}, "do not broadcast: [2] and [3]");
    expect_refusal(b, (ingot_shape[]){{1, {0}}, {1, {3}}}, "do not broadcast: [0] and [3]");
}

static void run(const ig_graph *graph, const ingot_shape *shapes, ig_tensor *outputs,
                ig_arena *arena)
{
    float data[256];
    uint64_t seed = 5;
    for (size_t i = 0; i < IG_COUNT(data); i++) data[i] = (float)random_below(&seed, 100) / 50 - 1;
    ig_tensor inputs[] = {ig_tensor_of_shape(INGOT_FLOAT32, &shapes[0], data),
                          ig_tensor_of_shape(INGOT_FLOAT32, &shapes[1], data)};
    assert_int_equal(ig_verify(graph, NULL), INGOT_OK);
    assert_int_equal(ig_evaluate_graph(graph, inputs, outputs, arena, NULL), INGOT_OK);
}

static void a_specialized_graph_computes_the_same(void **state)
{
    ig_builder *b = *state;
    build_every_op(b);
    const ingot_shape shapes[] = {{4, {3, 2, 5, 4}}, {1, {1}}},
                      partial = {4, {INGOT_DYNAMIC, 2, 5, 4}};
    const ingot_shape *const *choices[] = {NULL, (const ingot_shape *[]){&partial, NULL},
                                           (const ingot_shape *[]){&shapes[0], &shapes[1]}};
    const char *input_shapes[] = {"[N, 2, H, 4]", "[N, 2, 5, 4]", "[3, 2, 5, 4]"};
    ig_tensor want[2], got[2];
    run(b->graph, shapes, want, &b->graph->arena);
    expect_tensor(&want[1], "6 108");
    for (size_t i = 0; i < IG_COUNT(choices); i++) {
        ig_graph *copy;
        assert_int_equal(ig_specialize(b->graph, choices[i], &copy, NULL), INGOT_OK);
        run(copy, shapes, got, &b->graph->arena);
        assert_memory_equal(got[0].data, want[0].data, 2 * sizeof(float));
        expect_tensor(&got[1], "6 108");
        assert_string_equal(ig_shape_phrase(copy->dims, &copy->inputs[0].value->type).text,
                            input_shapes[i]);
        assert_string_equal(copy->names[0].name, "features");
        assert_string_equal(copy->metadata[0].value, "cat,dog");
        assert_int_equal(copy->guard_count == 0, i == 2);
        assert_int_equal(copy->outputs[1].value->varies, i != 2);
        ig_graph_release(copy);
    }
}

static void specializing_ignores_expressions_that_nothing_needs(void **state)
{
    ig_builder *b = *state;
    ig_value *x = input_of(b, "x", "N 3");
    ig_dim_affine(b->dims, x->type.dims[0], INT64_MAX, 0);
    ig_add_output(b, "y", ig_transpose(b, x, (int[]){1, 0}));
    ig_graph *copy;
    assert_int_equal(
        ig_specialize(b->graph, (const ingot_shape *[]){&(ingot_shape){2, {2, 3}}}, &copy, NULL),
        INGOT_OK);
    ig_graph_release(copy);
    assert_int_equal(
        ig_specialize(b->graph, (const ingot_shape *[]){&(ingot_shape){2, {1, 3}}}, &copy, NULL),
        INGOT_OK);
    assert_int_equal(copy->outputs[0].value->node->view.source[1], -1);
    ig_graph_release(copy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GRAPH_TEST(wrong_input_shapes_are_explained),
        GRAPH_TEST(a_failed_guard_names_the_node_and_the_input),
        GRAPH_TEST(impossible_sizes_are_refused),
        GRAPH_TEST(symbolic_sizes_broadcast_either_way),
        GRAPH_TEST(a_specialized_graph_computes_the_same),
        GRAPH_TEST(specializing_ignores_expressions_that_nothing_needs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
