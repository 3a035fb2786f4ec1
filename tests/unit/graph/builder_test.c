#include "support.h"

#include "graph/dump.h"

static ig_value *reshaped(ig_builder *b, ig_value *x, const char *shape)
{
    ig_type type = type_of(b, INGOT_FLOAT32, shape);
    return ig_reshape(b, x, type.rank, type.dims);
}

static ig_value *sum_of(ig_builder *b, const char *first, const char *second)
{
    ig_value *x = input_of(b, "x", first);
    return ig_binary(b, IG_ADD, x, input_of(b, "y", second));
}

static void moves_that_cancel_leave_no_node(void **state)
{
    ig_builder *b = *state;
    ig_value *x = input_of(b, "x", "N 1 6");
    assert_ptr_equal(ig_transpose(b, ig_transpose(b, x, (int[]){2, 0, 1}), (int[]){1, 2, 0}), x);
    ig_dim last = dim_of(b, "5"), all = dim_of(b, "6");
    assert_ptr_equal(ig_slice(b, ig_slice(b, x, 2, last, all, -1), 2, last, all, -1), x);
    ig_value *squeezed = reshaped(b, x, "N 6"), *split = reshaped(b, x, "N 2 3");
    assert_non_null(ig_made_by(squeezed, IG_OP_VIEW));
    assert_ptr_equal(reshaped(b, squeezed, "N 1 6"), x);
    assert_ptr_equal(reshaped(b, split, "N 1 6"), x);
    assert_ptr_equal(reshaped(b, split, "3 N 2")->node->inputs[0], x);
    assert_ptr_equal(ig_concat(b, (ig_value *[]){input_of(b, "empty", "N 0 6"), x}, 2, 1), x);
    assert_ptr_equal(ig_pad_by(b, x, &(ig_pad){0}, (ig_dim[3]){0}), x);
    assert_int_equal(b->graph->guard_count, 0);
    expect_valid(b);
}

static void broadcasts_guard_only_what_is_unknown(void **state)
{
    ig_builder *b = *state;
    expect_shape(b, sum_of(b, "N 1 4", "3 1"), "[N, 3, 4]");
    assert_int_equal(b->graph->guard_count, 0);
    expect_shape(b, sum_of(b, "N", "4"), "[4]");
    assert_int_equal(b->graph->guard_count, 1);
    expect_shape(b, sum_of(b, "N", "M"), "[max(N, M)]");
    assert_int_equal(b->graph->guard_count, 3);
    ig_begin_source(b, "add7", "Add");
    sum_of(b, "2 3", "4 3");
    expect_failure(b, "node 'add7' (Add): the shapes do not broadcast: [2, 3] and [4, 3]");
}

static void unequal_handles_are_guarded_and_made_equal(void **state)
{
    ig_builder *b = *state;
    ig_value *x = input_of(b, "x", "N K"), *y = input_of(b, "y", "M 5");
    expect_shape(b, ig_concat(b, (ig_value *[]){x, y}, 2, 0), "[N + M, 5]");
    expect_shape(b, ig_matmul(b, x, y), "[N, 5]");
    assert_int_equal(b->graph->guard_count, 2);
    expect_shape(b, ig_matmul(b, input_of(b, "a", "N 1 2 3"), input_of(b, "b", "7 3 4")),
                 "[N, 7, 2, 4]");
}

static void windows_give_simple_sizes(void **state)
{
    ig_builder *b = *state;
    ig_value *x = input_of(b, "x", "N 3 H 224");
    ig_conv conv = {window_of(b, 2, 7, 2, 3, 3), 1, .transposed = false};
    x = ig_convolve(b, x, const_of(b, "4 3 7 7", NULL), typed_const(b, INGOT_FLOAT16, "4", NULL),
                    &conv);
    expect_shape(b, x, "[N, 4, (H + 1)/2, 112]");
    assert_non_null(ig_made_by(x->node->inputs[2], IG_OP_MAP)); /* so that it can be refitted */
    expect_folds(b, x->node->inputs[2], "[4]", "0 1 2 3");
    expect_shape(b, ig_pool_over(b, x, &(ig_pool){IG_POOL_MAX, window_of(b, 2, 3, 2, 1, 1)}, false),
                 "[N, 4, (H + 3)/4, 56]");
    expect_shape(b, ig_pool_over(b, x, &(ig_pool){IG_POOL_MAX, window_of(b, 2, 3, 2, 0, 0)}, true),
                 "[N, 4, (H + 1)/4, 56]");
    conv = (ig_conv){window_of(b, 2, 3, 2, 1, 0), 2, .transposed = true};
    expect_shape(b, ig_convolve(b, x, const_of(b, "4 3 3 3", NULL), NULL, &conv),
                 "[N, 6, 2*((H + 1)/2), 224]");
    assert_int_equal(b->graph->guard_count, 0);
}

static void bad_convolutions_are_explained(void **state)
{
    static const struct {
        const char *x, *weights, *bias;
        int64_t taps, stride, groups;
        const char *message;
    } cases[] = {
        {"1 4 8", "2 3 3", "2", 3, 1, 1,
         "channels do not match the weights and groups: [1, 4, 8] and [2, 3, 3]"},
        {"1 3 8", "2 3 3 3", "2", 3, 1, 1, "differ in rank"},
        {"3 8", "2 3 3", "2", 3, 1, 1, "needs a batch axis"},
        {"1 6 8", "3 3 3", "3", 3, 1, 2, "[3, 3, 3] do not divide into 2 groups"},
        {"1 3 8", "2 3 3", "2", 3, 1, 0, "do not divide into 0 groups"},
        {"1 3 8", "2 3 3", "2", 3, 0, 1, "strides must be"},
        {"1 3 8", "2 3 3", "2", INT64_MAX, 1, 1, "kernel sizes must be"},
        {"1 3 8", "2 3 3", "2", 5, 1, 1, "do not have the kernel's size"},
        {"1 3 8", "2 3 3", "5", 3, 1, 1, "one value for each filter"},
        {"1 3 1", "2 3 3", "2", 3, 1, 1, "too small for the kernel: [1, 3, 1] and [2, 3, 3]"}};
    ig_builder *b = *state;
    for (size_t i = 0; i < IG_COUNT(cases); i++) {
        ig_conv conv = {window_of(b, 1, cases[i].taps, cases[i].stride, 0, 0), cases[i].groups,
                        .transposed = false};
        ig_convolve(b, input_of(b, "x", cases[i].x), const_of(b, cases[i].weights, NULL),
                    const_of(b, cases[i].bias, NULL), &conv);
        expect_failure(b, cases[i].message);
    }
}

static void bad_operands_are_explained(void **state)
{
    ig_builder *b = *state;
    reshaped(b, input_of(b, "x", "2 3"), "7");
    expect_failure(b, "number of elements: [2, 3] and [7]");
    ig_transpose(b, input_of(b, "x", "2 3"), (int[]){1, 1});
    expect_failure(b, "axis 1 is in the permutation twice");
    ig_softmax(b, input_of(b, "x", "2 3"), 1u << 2);
    expect_failure(b, "axis 2 is out of range for shape [2, 3]");
    ig_binary(b, IG_ADD, const_of(b, "", NULL), ig_const_integer(b, INGOT_INT64, 1));
    expect_failure(b, "types differ: float32 and int64");
    ig_unary(b, IG_SQRT, ig_const_integer(b, INGOT_INT32, 4));
    expect_failure(b, "'sqrt' is not defined for int32");
    ig_matmul(b, input_of(b, "x", "2 3"), input_of(b, "y", "2 3"));
    expect_failure(b, "inner sizes differ: [2, 3] and [2, 3]");
    input_of(b, "x", "4000000000 4000000000");
    expect_failure(b, "is too large");
    const_of(b, "2 -3", NULL);
    expect_failure(b, "[2, -3] has a negative size");
    for (int i = 0; i <= IG_MAX_NESTING; i++) ig_begin_region(b);
    expect_failure(b, "nested more than 32 deep");
}

static void the_first_error_stays(void **state)
{
    ig_builder *b = *state;
    ig_value *x = ig_builder_fail(b, INGOT_UNSUPPORTED, "the %s error", "first");
    ig_conv conv = {window_of(b, 2, 3, 1, 1, 1), 1, .transposed = false};
    x = ig_convolve(b, ig_matmul(b, x, ig_select(b, x, x, x)), x, NULL, &conv);
    x = ig_reduce_axes(b, IG_REDUCE_SUM, ig_concat(b, &x, 1, 3), 1, true);
    x = ig_if(b, ig_cast(b, x, INGOT_BOOL), ig_begin_region(b), ig_begin_region(b));
    assert_ptr_equal(x, &b->placeholder);
    assert_null(ig_fold(b, x));
    assert_int_equal(b->graph->body.node_count, 0);
    expect_failure(b, "the first error");
}

static void programs_share_fold_and_drop_instructions(void **state)
{
    ig_builder *b = *state;
    ig_value *x = input_of(b, "x", "4");
    ig_expr e = {.b = b};
    ig_expr_load(&e, input_of(b, "unused", "4"));
    ig_reg r = ig_expr_load(&e, x);
    assert_int_equal(ig_expr_load(&e, x), r);
    assert_int_equal(ig_expr_with(&e, IG_ADD, ig_expr_with(&e, IG_MUL, r, 1), 0), r);
    assert_int_equal(ig_expr_cast(&e, INGOT_FLOAT16, r), r);
    assert_int_equal(ig_expr_select(&e, ig_expr_integer(&e, INGOT_BOOL, 0), 0, r), r);
    assert_int_equal(ig_expr_with(&e, IG_POW, r, 2), ig_expr_binary(&e, IG_MUL, r, r));
    assert_int_equal(e.instrs[ig_expr_with(&e, IG_MUL, r, 0)].op, IG_MUL); /* NaN * 0 is NaN */
    assert_int_not_equal(ig_expr_real(&e, INGOT_FLOAT32, 0.0),
                         ig_expr_real(&e, INGOT_FLOAT32, -0.0));
    ig_reg six = ig_expr_with(&e, IG_MUL, ig_expr_real(&e, INGOT_FLOAT32, 2), 3);
    assert_int_equal(six, ig_expr_real(&e, INGOT_FLOAT32, 6));
    const ig_node *node = ig_map(&e, ig_expr_binary(&e, IG_MIN, r, six), &x->type)->node;
    assert_int_equal(node->epilogue.count, 3);
    assert_int_equal(node->input_count, 1);
    expect_valid(b);
    for (int i = 0; i < IG_MAX_INSTRS; i++) r = ig_expr_unary(&e, IG_TANH, r);
    expect_failure(b, "more than 4096 instructions");
}

static void another_graph_inherits_and_outlives(void **state)
{
    ig_builder *b = *state, next;
    ig_add_metadata(b, "key", "value");
    ig_origin all = {0};
    for (int i = 0; i < 100; i++) {
        ig_begin_source(b, "add", "Add");
        all = ig_merge_origins(b, b->origin, ig_merge_origins(b, all, all));
    }
    assert_int_equal(all.count, IG_MAX_ORIGINS);
    sum_of(b, "N", "4");
    const ig_value *weights = const_of(b, "2", "3 4");
    ig_builder_init(&next, ig_graph_create(b->dims));
    ig_inherit(&next, b->graph);
    next.origin = all;
    ig_value *copy = ig_emit(&next, weights->node, &weights->type);
    next.origin = (ig_origin){0};
    reset(b);
    expect_folds(&next, copy, "[2]", "3 4");
    assert_int_equal(next.graph->guards[0].origin.sources[0], 99);
    assert_string_equal(next.graph->metadata[0].value, "value");
    ig_graph_release(next.graph);
}

static void the_dump_shows_everything(void **state)
{
    ig_builder *b = *state;
    ig_value *x = input_of(b, "x", "N 2");
    ig_begin_source(b, "scale", "Mul");
    x = ig_binary(b, IG_MUL, x, const_of(b, "2", "0.5 -2"));
    ig_add_output(b, "y", x);
    ig_text text = {0};
    ig_dump_graph(b->graph, &text);
    assert_string_equal(
        ig_text_string(&text),
        "input 'x' %1\n"
        "%1: float32[N, 2] = input()\n"
        "%2: float32[2] = const() [0.5, -2]  # node 'scale' (Mul)\n"
        "%3: float32[N, 2] = view(%2) source=[-1, 0] step=[0, 1] start=[0]  # node 'scale' (Mul)\n"
        "%4: float32[N, 2] = map(%1, %3) {r0 = load.float32 in0; r1 = load.float32 in1; "
        "r2 = mul.float32 r0 r1}  # node 'scale' (Mul)\n"
        "output 'y' %4\n");
    ig_text_free(&text);
    ig_value *y = ig_softmax(b, x, 1u << 1);
    x->place = (ig_place){3, dim_of(b, "8"), {dim_of(b, "4"), IG_ONE}};
    ig_dump_signature(b->graph, y->node, &text);
    assert_string_equal(ig_text_string(&text),
                        "float32[s0{1..4096}, 2] offset=0 strides=[0, 0] = "
                        "softmax(float32[s0{1..4096}, 2] offset=8 strides=[4, 1]) axes=[1]");
    ig_text_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GRAPH_TEST(moves_that_cancel_leave_no_node),
        GRAPH_TEST(broadcasts_guard_only_what_is_unknown),
        GRAPH_TEST(unequal_handles_are_guarded_and_made_equal),
        GRAPH_TEST(windows_give_simple_sizes),
        GRAPH_TEST(bad_convolutions_are_explained),
        GRAPH_TEST(bad_operands_are_explained),
        GRAPH_TEST(the_first_error_stays),
        GRAPH_TEST(programs_share_fold_and_drop_instructions),
        GRAPH_TEST(another_graph_inherits_and_outlives),
        GRAPH_TEST(the_dump_shows_everything),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
