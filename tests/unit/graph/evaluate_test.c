/* The reference evaluator against values worked out from the definitions. */
#include "support.h"

static void scalar_ops_keep_their_edge_cases(void **state)
{
    static const struct {
        ig_scalar_op op;
        ingot_dtype dtype;
        const char *x, *y, *want;
    } cases[] = {
        {IG_ROUND, INGOT_FLOAT32, "0.5 1.5 -2.5", NULL, "0 2 -2"},
        {IG_SIGMOID, INGOT_FLOAT32, "-1000 1 inf", NULL, "0 0.7310586 1"},
        {IG_ERF, INGOT_FLOAT32, "-1 0 0.5", NULL, "-0.8427008 0 0.5204999"},
        {IG_SIN, INGOT_FLOAT32, "0 -1 inf", NULL, "0 -0.841471 nan"},
        {IG_COS, INGOT_FLOAT32, "0 -1 inf", NULL, "1 0.5403023 nan"},
        {IG_ATAN, INGOT_FLOAT32, "0 -1 inf", NULL, "0 -0.7853982 1.5707964"},
        {IG_ROUND_F16, INGOT_FLOAT32, "2049 65520 0.1", NULL, "2048 inf 0.09997559"},
        {IG_ROUND_BF16, INGOT_FLOAT32, "257 259 nan", NULL, "256 260 nan"},
        {IG_MIN, INGOT_FLOAT32, "nan 1 2", "1 nan 3", "nan nan 2"},
        {IG_MAX, INGOT_FLOAT32, "nan 1 2", "1 nan 3", "nan nan 3"},
        {IG_REM, INGOT_FLOAT32, "-7 7 1", "2 -2 0", "-1 1 nan"},
        {IG_LESS_EQUAL, INGOT_FLOAT32, "nan 1 2", "nan 1 1", "0 1 0"},
        {IG_ADD, INGOT_INT8, "127 -128 1", "1 -1 2", "-128 127 3"},
        {IG_SUB, INGOT_UINT8, "0 5 9", "1 5 2", "255 0 7"},
        {IG_ABS, INGOT_INT16, "-32768 -3 3", NULL, "-32768 3 3"},
        {IG_DIV, INGOT_INT64, "-7 7 -9223372036854775808", "2 0 -1", "-3 0 -9223372036854775808"},
        {IG_REM, INGOT_INT64, "-7 7 -9223372036854775808", "2 0 -1", "-1 0 0"},
        {IG_LESS, INGOT_UINT64, "1e19 1 1", "1 1e19 1", "0 1 0"},
        {IG_NOT, INGOT_BOOL, "0 1 1", NULL, "1 0 0"},
        {IG_NOT, INGOT_UINT8, "0 1 255", NULL, "255 254 0"}};
    ig_builder *b = *state;
    for (size_t i = 0; i < IG_COUNT(cases); i++) {
        ig_value *x = typed_const(b, cases[i].dtype, "3", cases[i].x);
        x = cases[i].y
                ? ig_binary(b, cases[i].op, x, typed_const(b, cases[i].dtype, "3", cases[i].y))
                : ig_unary(b, cases[i].op, x);
        expect_folds(b, x, "[3]", cases[i].want);
    }
    expect_folds(b, ig_cast(b, const_of(b, "4", "-1.9 300 nan -inf"), INGOT_INT8), "[4]",
                 "-1 127 0 -128");
    expect_folds(b, ig_cast(b, typed_const(b, INGOT_INT32, "2", "257 -1"), INGOT_UINT8), "[2]",
                 "1 255");
}

static void fp32_rounds_at_each_instruction_but_sums_do_not(void **state)
{
    ig_builder *b = *state;
    ig_value *x = const_of(b, "3", "16777216 1 -16777216");
    ig_expr e = {.b = b};
    ig_reg element = ig_expr_load(&e, x);
    ig_reg lost = ig_expr_binary(&e, IG_SUB, ig_expr_with(&e, IG_ADD, element, 1), element);
    expect_folds(b, ig_map(&e, lost, &x->type), "[3]", "0 1 1");
    expect_folds(b, ig_reduce_axes(b, IG_REDUCE_SUM, x, 1, false), "[]", "1");
}

static void fetches_clamp_their_indices(void **state)
{
    ig_builder *b = *state;
    ig_value *rows = typed_const(b, INGOT_INT64, "3", "-5 1 9");
    ig_expr e = {.b = b};
    ig_reg indices[] = {ig_expr_load(&e, rows), ig_expr_coord(&e, INGOT_INT32, 0)};
    ig_type type = type_of(b, INGOT_FLOAT32, "3");
    expect_folds(b, ig_map(&e, ig_expr_fetch(&e, const_of(b, "3 2", NULL), indices), &type), "[3]",
                 "0 3 5");
}

static void elements_move(void **state)
{
    ig_builder *b = *state;
    ig_value *x = const_of(b, "2 3", NULL), *turned = ig_transpose(b, x, (int[]){1, 0});
    ig_dim two = dim_of(b, "2"), six = dim_of(b, "6");
    expect_folds(b, turned, "[3, 2]", "0 3 1 4 2 5");
    expect_folds(b, ig_slice(b, turned, 0, two, two, -2), "[2, 2]", "2 5 0 3");
    expect_folds(b, ig_reshape(b, turned, 1, &six), "[6]", "0 3 1 4 2 5");
    expect_folds(b, ig_concat(b, (ig_value *[]){const_of(b, "2 1", "8 9"), x}, 2, 1), "[2, 4]",
                 "8 0 1 2 9 3 4 5");
    ig_view windows = {.source = {0, 0}, .step = {two, IG_ONE}, .start = {IG_ONE}};
    ig_value *flat = ig_reshape(b, x, 1, &six);
    expect_folds(b, ig_view_of(b, flat, &windows, 2, x->type.dims), "[2, 3]", "1 2 3 3 4 5");
    assert_ptr_equal(ig_fold(b, flat)->node->constant.data, x->node->constant.data);
    expect_folds(b, ig_select(b, typed_const(b, INGOT_BOOL, "2 1", "0 1"), x, const_of(b, "", "7")),
                 "[2, 3]", "7 7 7 3 4 5");
}

static void reductions(void **state)
{
    ig_builder *b = *state;
    ig_value *x = const_of(b, "2 3 2", NULL), *empty = typed_const(b, INGOT_INT8, "2 0", NULL);
    expect_folds(b, ig_reduce_axes(b, IG_REDUCE_SUM, x, 5, true), "[1, 3, 1]", "14 22 30");
    expect_folds(b, ig_reduce_axes(b, IG_REDUCE_PRODUCT, x, 2, false), "[2, 2]", "0 15 480 693");
    expect_folds(b, ig_reduce_axes(b, IG_REDUCE_MIN, const_of(b, "2 2", "nan 1 4 3"), 2, false),
                 "[2]", "nan 3");
    expect_folds(b, ig_reduce_axes(b, IG_REDUCE_MAX, empty, 2, false), "[2]", "-128 -128");
    expect_folds(b, ig_reduce_axes(b, IG_REDUCE_SUM, const_of(b, "2 1 2 2 1 2", NULL), 13, true),
                 "[1, 1, 1, 1, 1, 2]", "56 64");
    expect_folds(
        b, ig_reduce_axes(b, IG_REDUCE_SUM, typed_const(b, INGOT_FLOAT16, "1000", NULL), 1, false),
        "[]", "499500");
}

static void matrix_products(void **state)
{
    ig_builder *b = *state;
    expect_folds(b, ig_matmul(b, const_of(b, "1 2", "1 2"), const_of(b, "2 2 3", NULL)),
                 "[2, 1, 3]", "6 9 12 24 27 30");
    expect_folds(b, ig_matmul(b, const_of(b, "1 0", NULL), const_of(b, "0 2", NULL)), "[1, 2]",
                 "0 0");
    ig_value *big = typed_const(b, INGOT_INT32, "1 1", "65537");
    expect_folds(b, ig_matmul(b, big, big), "[1, 1]", "131073");
}

static void convolutions(void **state)
{
    ig_builder *b = *state;
    ig_conv conv = {window_of(b, 2, 2, 2, 1, 0), 1, .transposed = false};
    ig_value *image = const_of(b, "1 1 3 3", NULL),
             *kernel = const_of(b, "1 1 2 2", "1000 100 10 1");
    expect_folds(b, ig_convolve(b, image, kernel, const_of(b, "1", "0.5"), &conv), "[1, 1, 2, 2]",
                 "0.5 12.5 306.5 4578.5");
    conv = (ig_conv){window_of(b, 1, 2, 1, 0, 0), 2, .transposed = false};
    conv.window.dilation[0] = 2;
    expect_folds(
        b,
        ig_convolve(b, const_of(b, "1 2 4", NULL), const_of(b, "2 1 2", "10 1 1 10"), NULL, &conv),
        "[1, 2, 2]", "2 13 64 75");
    conv = (ig_conv){window_of(b, 3, 2, 1, 0, 0), 1, .transposed = false};
    expect_folds(
        b,
        ig_convolve(b, const_of(b, "2 1 2 2 2", NULL), const_of(b, "1 1 2 2 2", NULL), NULL, &conv),
        "[2, 1, 1, 1, 1]", "140 364");
    conv = (ig_conv){window_of(b, 1, 3, 2, 1, -1), 1, .transposed = true};
    expect_folds(
        b,
        ig_convolve(b, const_of(b, "1 1 2", "1 2"), const_of(b, "1 1 3", "1 10 100"), NULL, &conv),
        "[1, 1, 5]", "10 102 20 200 0");
    conv = (ig_conv){window_of(b, 0, 0, 0, 0, 0), 2, .transposed = true};
    expect_folds(
        b,
        ig_convolve(b, const_of(b, "1 4", "1 10 100 1000"), const_of(b, "4 2", NULL), NULL, &conv),
        "[1, 4]", "20 31 6400 7500");
}

static void a_convolution_has_an_epilogue_and_several_results(void **state)
{
    ig_builder *b = *state;
    ig_conv conv = {window_of(b, 1, 1, 1, 0, 0), 1, .transposed = false};
    ig_value *whole = ig_convolve(b, const_of(b, "1 1 2", "1 -2"), const_of(b, "3 1 1", "1 -1 3"),
                                  const_of(b, "3", "0 1 2"), &conv);
    ig_node node = *whole->node;
    node.output_count = 2;
    ig_type types[] = {type_of(b, INGOT_FLOAT16, "1 1 2"), type_of(b, INGOT_FLOAT32, "1 2 2")};
    ig_expr e = {.b = b};
    ig_formula relu = {&e, ig_expr_with(&e, IG_MAX, ig_expr_acc(&e, INGOT_FLOAT32), 0)};
    ig_value *first = ig_emit_with(b, &node, types, (ig_formula){0}, relu);
    expect_folds(b, first, "[1, 1, 2]", "1 0");
    expect_folds(b, first->node->outputs[1], "[1, 2, 2]", "0 3 5 0");
}

static void pooling(void **state)
{
    ig_builder *b = *state;
    ig_value *x = const_of(b, "1 1 4", "-4 -2 -6 -9");
    ig_window window = window_of(b, 1, 3, 2, 1, 1);
    expect_folds(b, ig_pool_over(b, x, &(ig_pool){IG_POOL_MAX, window}, false), "[1, 1, 2]",
                 "-2 -2");
    expect_folds(b, ig_pool_over(b, x, &(ig_pool){IG_POOL_MEAN, window}, true), "[1, 1, 3]",
                 "-3 -5.666667 -9");
    expect_folds(b, ig_pool_over(b, x, &(ig_pool){IG_POOL_MEAN_WITH_PADDING, window}, true),
                 "[1, 1, 3]", "-2 -5.666667 -4.5");
    window = window_of(b, 1, 2, 2, 0, 1); /* a third window would start in the padding */
    expect_folds(b, ig_pool_over(b, x, &(ig_pool){IG_POOL_MAX, window}, true), "[1, 1, 2]",
                 "-2 -6");
    window = window_of(b, 2, 2, 1, 0, 0);
    window.dilation[0] = 2;
    expect_folds(b,
                 ig_pool_over(b, typed_const(b, INGOT_INT8, "1 2 3 3", NULL),
                              &(ig_pool){IG_POOL_MAX, window}, false),
                 "[1, 2, 1, 2]", "7 8 16 17");
}

static void padding(void **state)
{
    static const char *const wanted[] = {[IG_PAD_CONSTANT] = "9 9 9 9 1 2 3 9",
                                         [IG_PAD_EDGE] = "1 1 1 1 1 2 3 3",
                                         [IG_PAD_REFLECT] = "1 2 3 2 1 2 3 2",
                                         [IG_PAD_WRAP] = "3 1 2 3 1 2 3 1"};
    ig_builder *b = *state;
    ig_value *x = const_of(b, "3", "1 2 3");
    ig_pad pad = {.before = {dim_of(b, "4")}, .fill = {.real = 9}};
    for (pad.mode = 0; pad.mode < IG_COUNT(wanted); pad.mode++)
        expect_folds(b, ig_pad_by(b, x, &pad, (ig_dim[]){IG_ONE}), "[8]", wanted[pad.mode]);
    pad = (ig_pad){.before = {dim_of(b, "-1")}};
    expect_folds(b, ig_pad_by(b, x, &pad, (ig_dim[]){IG_ONE}), "[3]", "2 3 0");
}

static void softmax_and_norm(void **state)
{
    ig_builder *b = *state;
    ig_value *x = const_of(b, "2 2", "1000 0 1001 -inf");
    expect_folds(b, ig_softmax(b, x, 1u << 0), "[2, 2]", "0.2689414 1 0.7310586 0");
    expect_folds(b, ig_softmax(b, x, 3), "[2, 2]", "0.2689414 0 0.7310586 0");
    expect_folds(b, ig_norm(b, const_of(b, "2 2", "1 7 5 5"), 1u << 1, 16), "[2, 2]",
                 "-0.6 0.6 0 0");
}

static void resizing(void **state)
{
    static const struct {
        ig_resize resize;
        const char *size, *shape, *want;
    } cases[] = {
        {{.mapping = IG_ASYMMETRIC, .rounding = IG_HALF_DOWN}, "8", "[8]", "1 1 2 2 4 4 8 8"},
        {{.mapping = IG_ASYMMETRIC, .rounding = IG_HALF_UP}, "8", "[8]", "1 2 2 4 4 8 8 8"},
        {{.mapping = IG_HALF_PIXEL, .rounding = IG_ROUND_UP}, "2", "[2]", "2 8"},
        {{.mapping = IG_TF_HALF_PIXEL_FOR_NN, .rounding = IG_ROUND_DOWN}, "3", "[3]", "1 4 8"},
        {{.mode = IG_RESIZE_LINEAR}, "8", "[8]", "1 1.25 1.75 2.5 3.5 5 7 8"},
        {{.mode = IG_RESIZE_LINEAR, .scales = {0.6f}}, "2", "[2]", "1.333333 4"},
        {{.mode = IG_RESIZE_LINEAR}, "1", "[1]", "3"},
        {{.mode = IG_RESIZE_LINEAR, .mapping = IG_PYTORCH_HALF_PIXEL}, "1", "[1]", "1"},
        {{.mode = IG_RESIZE_LINEAR, .mapping = IG_ALIGN_CORNERS}, "3", "[3]", "1 3 8"},
        {{.mode = IG_RESIZE_CUBIC, .cubic_a = -0.75f}, "2", "[2]", "1.3125 6.1875"},
        {{.mode = IG_RESIZE_CUBIC, .cubic_a = -0.5f, .exclude_outside = true},
         "2",
         "[2]",
         "1.352941 6.235294"}};
    ig_builder *b = *state;
    for (size_t i = 0; i < IG_COUNT(cases); i++) {
        ig_resize resize = cases[i].resize;
        resize.axes = 1;
        ig_dim size = dim_of(b, cases[i].size);
        expect_folds(b, ig_resize_to(b, const_of(b, "4", "1 2 4 8"), &resize, &size),
                     cases[i].shape, cases[i].want);
    }
    ig_resize both = {.mode = IG_RESIZE_LINEAR, .mapping = IG_ALIGN_CORNERS, .axes = 3};
    expect_folds(
        b, ig_resize_to(b, const_of(b, "2 2", NULL), &both, type_of(b, INGOT_FLOAT32, "3 3").dims),
        "[3, 3]", "0 0.5 1 1 1.5 2 2 2.5 3");
}

static void nodes_run_on_any_strides(void **state)
{
    ig_builder *b = *state;
    ig_value *y = ig_unary(b, IG_NEG, input_of(b, "x", "2 2"));
    float source[] = {1, 2}, target[6] = {0};
    ig_tensor input = {source + 1, INGOT_FLOAT32, 2, {2, 2}, {-1, 0}};
    ig_tensor output = {target, INGOT_FLOAT32, 2, {2, 2}, {1, 3}};
    int64_t dim_values[8];
    ig_dims_evaluate(b->dims, NULL, dim_values);
    assert_int_equal(ig_evaluate_node(y->node, dim_values, &input, &output, NULL), INGOT_OK);
    expect_tensor(&(ig_tensor){target, INGOT_FLOAT32, 1, {6}, {1}}, "-2 -1 0 -2 -1 0");
}

static void a_wide_transpose_folds(void **state)
{
    enum { PLANES = 2, ROWS = 35, COLUMNS = 19 };
    ig_builder *b = *state;
    ig_type type = {INGOT_INT16,
                    3,
                    {ig_dim_const(b->dims, ROWS), ig_dim_const(b->dims, PLANES),
                     ig_dim_const(b->dims, COLUMNS)}};
    void *data;
    ig_value *x = ig_const_new(b, &type, &data);
    for (int i = 0; i < ROWS * PLANES * COLUMNS; i++) ig_set_integer(data, type.dtype, i, i);
    const ig_value *folded = ig_fold(b, ig_transpose(b, x, (int[]){2, 1, 0}));
    assert_non_null(folded);
    for (int i = 0; i < ROWS * PLANES * COLUMNS; i++) {
        int row = i % ROWS, plane = i / ROWS % PLANES, column = i / ROWS / PLANES;
        assert_int_equal(ig_get_integer(folded->node->constant.data, type.dtype, i),
                         (row * PLANES + plane) * COLUMNS + column);
    }
}

static void folding_follows_long_chains_and_stops_at_what_varies(void **state)
{
    ig_builder *b = *state;
    ig_value *one = const_of(b, "", "1"), *x = one;
    for (int i = 0; i < 20000; i++) x = ig_binary(b, IG_ADD, ig_binary(b, IG_MAX, x, x), one);
    expect_folds(b, x, "[]", "20001");
    assert_ptr_equal(ig_fold(b, one), one);
    assert_null(ig_fold(b, ig_binary(b, IG_ADD, x, input_of(b, "x", ""))));
    ig_dim n = dim_of(b, "N");
    assert_null(ig_fold(b, ig_broadcast(b, x, 1, &n)));
    assert_null(ig_fold(b, ig_dims_tensor(b, &(ig_type){.dtype = INGOT_INT64}, &n)));
    assert_null(ig_fold(b, ig_slice(b, const_of(b, "5000", NULL), 0, n, IG_ONE, 1)));
    expect_valid(b);
}

/* Fibonacci numbers: at most `limit` steps, ending after one that passes 20. */
static void loops_end_on_their_limit_or_their_condition(void **state)
{
    ig_builder *b = *state;
    ig_type count = {.dtype = INGOT_INT64};
    ig_value *limit = ig_input(b, "limit", &count),
             *pair[] = {const_of(b, "", "1"), const_of(b, "", "0")};
    ig_region *body = ig_begin_region(b);
    ig_region_argument(b, &count);
    ig_value *newer = ig_region_argument(b, &pair[0]->type),
             *older = ig_region_argument(b, &pair[1]->type);
    ig_value *sum = ig_binary(b, IG_ADD, newer, older);
    ig_end_region(b, (ig_value *[]){ig_binary(b, IG_LESS, sum, const_of(b, "", "20")), sum, newer},
                  3);
    const ig_node *loop =
        ig_loop(b, limit, ig_const_integer(b, INGOT_BOOL, 1), pair, 2, body)->node;
    ig_add_output(b, "older", loop->outputs[1]);
    expect_valid(b);
    int64_t limits[] = {0, 5, 100};
    const char *wanted[] = {"0", "5", "13"};
    for (size_t i = 0; i < IG_COUNT(limits); i++) {
        ig_tensor input = {.data = &limits[i], .dtype = INGOT_INT64}, output;
        assert_int_equal(ig_evaluate_graph(b->graph, &input, &output, &b->graph->arena, NULL),
                         INGOT_OK);
        expect_tensor(&output, wanted[i]);
    }
}

static void an_if_runs_one_branch(void **state)
{
    ig_builder *b = *state;
    ig_value *x = input_of(b, "x", ""), *root, *outer = ig_unary(b, IG_NEG, x);
    ig_region *then = ig_begin_region(b);
    ig_end_region(b, &outer, 1);
    ig_region *otherwise = ig_begin_region(b);
    root = ig_unary(b, IG_SQRT, x);
    ig_end_region(b, &root, 1);
    ig_add_output(b, "y", ig_if(b, ig_binary(b, IG_LESS, x, outer), then, otherwise));
    expect_valid(b);
    for (int i = 0; i < 2; i++) {
        ig_tensor input = {.data = &(float){i ? 9 : -9}, .dtype = INGOT_FLOAT32}, output;
        assert_int_equal(ig_evaluate_graph(b->graph, &input, &output, &b->graph->arena, NULL),
                         INGOT_OK);
        expect_tensor(&output, i ? "3" : "9");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GRAPH_TEST(scalar_ops_keep_their_edge_cases),
        GRAPH_TEST(fp32_rounds_at_each_instruction_but_sums_do_not),
        GRAPH_TEST(fetches_clamp_their_indices),
        GRAPH_TEST(elements_move),
        GRAPH_TEST(reductions),
        GRAPH_TEST(matrix_products),
        GRAPH_TEST(convolutions),
        GRAPH_TEST(a_convolution_has_an_epilogue_and_several_results),
        GRAPH_TEST(pooling),
        GRAPH_TEST(padding),
        GRAPH_TEST(softmax_and_norm),
        GRAPH_TEST(resizing),
        GRAPH_TEST(nodes_run_on_any_strides),
        GRAPH_TEST(a_wide_transpose_folds),
        GRAPH_TEST(folding_follows_long_chains_and_stops_at_what_varies),
        GRAPH_TEST(loops_end_on_their_limit_or_their_condition),
        GRAPH_TEST(an_if_runs_one_branch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
