/* Which kernels the passes leave. Each graph must also keep its meaning. */
#include "graph/evaluate.h"
#include "harness/compare.h"
#include "harness/kit.h"
#include "passes/passes.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static const ig_pass_options cpu = {.target = {.pixel_alignment = 4, .max_conv_results = 1}};
static const ig_pass_options gpu = {
    .target = {.narrow_types = 1u << INGOT_FLOAT16 | 1u << INGOT_BFLOAT16,
               .pixel_alignment = 16,
               .max_conv_results = 4,
               .stem_row_bytes = 128,
               .parallel_results = 1000},
    .precision = INGOT_PRECISION_FP16};

static void expect_same_meaning(const kit *k, const ig_graph *placed, double tolerance)
{
    ig_arena arena = {0};
    ig_tensor inputs[KIT_MAX_INPUTS], wanted[KIT_MAX_INPUTS], got[KIT_MAX_INPUTS] = {0};
    ingot_error error = {0};
    uint64_t seed = 1;
    for (int i = 0; i < placed->input_count; i++)
        inputs[i] = kit_tensor(placed->inputs[i].value->type.dtype, &k->shapes[i], &seed, &arena);
    if (ig_evaluate_graph(k->b->graph, inputs, wanted, &arena, &error) != INGOT_OK ||
        ig_evaluate_graph(placed, inputs, got, &arena, &error) != INGOT_OK)
        fail_msg("%s", error.message);
    for (int i = 0; i < placed->output_count; i++) {
        expectation e = expect(&wanted[i], true, &arena);
        ig_text problem = {0};
        if (!matches(&e, got[i].data, tolerance, &problem))
            fail_msg("output %d: %s", i, problem.data);
    }
    ig_arena_free(&arena);
}

/* `wanted` lists the kernels as op:dtype, with a + for each further result. Frees the graph. */
static void expect_kernels(kit *k, const ig_pass_options *options, const char *wanted)
{
    ingot_error error = {0};
    ig_graph *placed = NULL;
    if (ig_builder_status(k->b, &error) != INGOT_OK ||
        ig_optimize(k->b->graph, options, &placed, &error) != INGOT_OK) {
        fail_msg("%s", error.message);
        return;
    }
    ig_text kernels = {0};
    for (int n = 0; n < placed->body.node_count; n++) {
        const ig_node *node = placed->body.nodes[n];
        if (!ig_is_kernel(node)) continue;
        ig_text_printf(&kernels, "%s%s:%zu%.*s", kernels.size ? " " : "", ig_op_name(node->op),
                       8 * ingot_dtype_size(node->outputs[0]->type.dtype), node->output_count - 1,
                       "+++");
    }
    assert_string_equal(ig_text_string(&kernels), wanted);
    expect_same_meaning(k, placed, options == &gpu ? 5e-3 : 1e-5);
    ig_text_free(&kernels);
    ig_graph_release(placed);
    ig_graph_release(k->b->graph);
}

/* A graph whose input needs no copy before a convolution reads it. */
static ig_value *begin_channels_last(kit *k, bool symbolic)
{
    kit_begin(k, symbolic, INGOT_FLOAT32);
    return ig_transpose(k->b, kit_input(k, INGOT_FLOAT32, "?2 ?6 ?5 16"), (int[]){0, 3, 1, 2});
}

static ig_value *per_channel(kit *k, ig_scalar_op op, ig_value *x)
{
    return ig_binary(k->b, op, x, kit_constant(k, 3, (int64_t[]){16, 1, 1}, 1));
}

static ig_value *silu(kit *k, ig_value *x)
{
    return ig_binary(k->b, IG_MUL, x, ig_unary(k->b, IG_SIGMOID, x));
}

static void a_block_is_one_convolution(void **state)
{
    (void)state;
    for (int symbolic = 0; symbolic < 2; symbolic++) {
        kit k;
        ig_value *x = begin_channels_last(&k, symbolic);
        ig_dim ends[] = {IG_ZERO, IG_ZERO, IG_ONE, IG_ONE};
        ig_value *padded =
            ig_pad_by(k.b, x, &(ig_pad){.before = {IG_ZERO, IG_ZERO, IG_ONE, IG_ONE}}, ends);
        ig_value *y =
            kit_convolve(&k, padded, &(kit_conv){16, .window = {.taps = {3}, .own_padding = true}});
        kit_output(&k, ig_binary(k.b, IG_ADD,
                                 silu(&k, per_channel(&k, IG_ADD, per_channel(&k, IG_MUL, y))), x));
        expect_kernels(&k, &cpu, "conv:32");
    }
}

static void a_batch_norm_leaves_no_epilogue(void **state)
{
    (void)state;
    kit k;
    ig_value *y = kit_pointwise(&k, begin_channels_last(&k, false), 16);
    kit_output(&k, per_channel(&k, IG_SUB, per_channel(&k, IG_MUL, kit_with(&k, IG_DIV, y, 3))));
    ig_graph *placed = NULL;
    assert_int_equal(ig_optimize(k.b->graph, &cpu, &placed, NULL), INGOT_OK);
    assert_int_equal(placed->outputs[0].value->node->epilogue.count, 1);
    ig_graph_release(placed);
    expect_kernels(&k, &cpu, "conv:32");
}

static void a_shared_result_is_not_computed_twice(void **state)
{
    (void)state;
    kit k;
    ig_value *y = kit_pointwise(&k, begin_channels_last(&k, false), 16);
    kit_output(&k, y);
    kit_output(&k, per_channel(&k, IG_MUL, y));
    expect_kernels(&k, &cpu, "conv:32 map:32");
}

static void siblings_merge_and_concatenate_in_place(void **state)
{
    (void)state;
    for (int symbolic = 0; symbolic < 2; symbolic++) {
        kit k;
        ig_value *x = begin_channels_last(&k, symbolic);
        ig_value *parts[] = {silu(&k, kit_pointwise(&k, silu(&k, kit_pointwise(&k, x, 8)), 8)),
                             silu(&k, kit_pointwise(&k, x, 24))};
        kit_output(&k, kit_pointwise(&k, ig_concat(k.b, parts, 2, 1), 8));
        expect_kernels(&k, &gpu, "map:16 conv:16+ conv:16 conv:32");
    }
}

static void a_linear_layer_is_a_convolution_with_its_epilogue(void **state)
{
    (void)state;
    kit k;
    kit_begin(&k, true, INGOT_FLOAT32);
    ig_value *x = kit_input(&k, INGOT_FLOAT32, "?2 ?7 16");
    ig_value *y =
        ig_binary(k.b, IG_ADD, ig_matmul(k.b, x, kit_constant(&k, 2, (int64_t[]){16, 16}, 0.3)),
                  kit_constant(&k, 1, (int64_t[]){16}, 1));
    kit_output(&k, ig_binary(k.b, IG_ADD, silu(&k, y), x));
    expect_kernels(&k, &cpu, "conv:32");
}

static void constants_fold_without_growing(void **state)
{
    (void)state;
    kit k;
    ig_value *x = begin_channels_last(&k, true);
    ig_value *wide =
        ig_broadcast(k.b, kit_constant(&k, 3, (int64_t[]){16, 1, 1}, 1), 4, x->type.dims);
    kit_output(&k, ig_binary(k.b, IG_MUL, x, ig_unary(k.b, IG_EXP, wide)));
    ig_graph *placed = NULL;
    assert_int_equal(ig_optimize(k.b->graph, &cpu, &placed, NULL), INGOT_OK);
    assert_false(ig_program_uses(placed->outputs[0].value->node->epilogue, IG_EXP));
    ig_graph_release(placed);
    expect_kernels(&k, &cpu, "map:32");
}

static void statistics_stay_wide_in_fp16(void **state)
{
    (void)state;
    kit k;
    ig_value *y = kit_with(&k, IG_MUL, kit_pointwise(&k, begin_channels_last(&k, false), 16), 2000);
    kit_output(&k, kit_pointwise(&k, ig_norm(k.b, y, 1 << 1, 1e-5f), 8));
    expect_kernels(&k, &gpu, "map:16 conv:16 reduce:32 reduce:32 map:16 conv:32");
}

static void a_stem_and_a_transposed_convolution_each_take_one_map(void **state)
{
    (void)state;
    kit k;
    kit_begin(&k, true, INGOT_FLOAT32);
    ig_value *y = kit_convolve(&k, kit_input(&k, INGOT_FLOAT32, "?2 3 ?13 ?10"),
                               &(kit_conv){8, .window = {.taps = {7}, .stride = {2}}});
    y = kit_convolve(&k, y,
                     &(kit_conv){8, .window = {.taps = {4}, .stride = {2}}, .transposed = true});
    kit_output(&k, kit_relu(&k, y));
    expect_kernels(&k, &gpu, "map:16 conv:16 conv:16 map:32");
}

static void a_long_reduction_takes_two_stages(void **state)
{
    (void)state;
    kit k;
    kit_begin(&k, false, INGOT_FLOAT32);
    kit_output(&k, kit_with(&k, IG_MUL,
                            ig_reduce_axes(k.b, IG_REDUCE_SUM,
                                           kit_input(&k, INGOT_FLOAT32, "2 20000"), 2, false),
                            0.01));
    expect_kernels(&k, &gpu, "reduce:32 reduce:32");
}

static void a_pool_over_everything_is_a_reduction(void **state)
{
    (void)state;
    kit k;
    ig_value *x = begin_channels_last(&k, false);
    ig_pool pool = {IG_POOL_MEAN,
                    kit_window_of(&k, &(kit_window){.taps = {6, 5}, .own_padding = true}, x)};
    kit_output(&k, kit_relu(&k, ig_pool_over(k.b, x, &pool, false)));
    pool.kind = IG_POOL_MAX;
    kit_output(&k, ig_pool_over(k.b, x, &pool, false));
    expect_kernels(&k, &cpu, "reduce:32 reduce:32");
}

static void outputs_that_cannot_be_claimed_are_copied(void **state)
{
    (void)state;
    kit k;
    kit_begin(&k, false, INGOT_FLOAT32);
    ig_value *x = kit_input(&k, INGOT_FLOAT32, "2 3"), *y = kit_relu(&k, x);
    kit_output(&k, x);
    kit_output(&k, y);
    kit_output(&k, y);
    kit_output(&k, ig_concat(k.b, (ig_value *[]){y, y}, 2, 0));
    expect_kernels(&k, &cpu, "map:32 map:32 map:32 map:32 map:32");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_block_is_one_convolution),
        cmocka_unit_test(a_batch_norm_leaves_no_epilogue),
        cmocka_unit_test(a_shared_result_is_not_computed_twice),
        cmocka_unit_test(siblings_merge_and_concatenate_in_place),
        cmocka_unit_test(a_linear_layer_is_a_convolution_with_its_epilogue),
        cmocka_unit_test(constants_fold_without_growing),
        cmocka_unit_test(statistics_stay_wide_in_fp16),
        cmocka_unit_test(a_stem_and_a_transposed_convolution_each_take_one_map),
        cmocka_unit_test(a_long_reduction_takes_two_stages),
        cmocka_unit_test(a_pool_over_everything_is_a_reduction),
        cmocka_unit_test(outputs_that_cannot_be_claimed_are_copied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
