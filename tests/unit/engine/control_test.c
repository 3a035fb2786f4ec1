/* Branches, loops and sizes from the data, against the reference evaluator. */
#include "engine/network.h"
#include "graph/evaluate.h"
#include "harness/compare.h"
#include "unit/common/allocations.h"
#include "unit/engine/support.h"

enum { MAX_OUTPUTS = 4 };

/* Every graph here takes x0, floats [rows, 4], and x1, an int64 scalar. */
typedef struct {
    kit k;
    ig_builder *b;
    ig_value *x, *n;
} graph;

static void begin(graph *g)
{
    kit_begin(&g->k, true, INGOT_FLOAT32);
    g->b = g->k.b;
    g->x = kit_input(&g->k, INGOT_FLOAT32, "?3 4");
    g->n = kit_input(&g->k, INGOT_INT64, "");
}

static void finish(fixture *f, graph *g)
{
    use_graph(f, &g->k);
    build(f);
}

static ig_value *yes(graph *g)
{
    return ig_const_integer(g->b, INGOT_BOOL, 1);
}

static ig_value *below(graph *g, ig_value *x, int64_t limit)
{
    return ig_binary(g->b, IG_LESS, x, ig_const_integer(g->b, INGOT_INT64, limit));
}

static ig_value *trip_number(graph *g)
{
    return ig_region_argument(g->b, &(ig_type){.dtype = INGOT_INT64});
}

static ig_value *joined(graph *g, ig_value *first, ig_value *second)
{
    return ig_concat(g->b, (ig_value *[]){first, second}, 2, 0);
}

static void output_all(graph *g, const ig_value *first)
{
    OK(ig_builder_status(g->b, &err));
    for (int i = 0; i < first->node->output_count; i++) kit_output(&g->k, first->node->outputs[i]);
}

static void bind_inputs(fixture *f, int64_t rows, int64_t n, ig_tensor inputs[2])
{
    uint64_t seed = (uint64_t)(rows + n);
    ingot_shape shape = {2, {rows, 4}};
    inputs[0] = kit_tensor(INGOT_FLOAT32, &shape, &seed, &f->arena);
    inputs[1] = kit_tensor(INGOT_INT64, &(ingot_shape){0}, &seed, &f->arena);
    memcpy(inputs[1].data, &n, sizeof n);
    OK(ingot_context_set_shape(f->context, 0, &shape, &err));
    OK(ingot_context_bind_input(f->context, 0, inputs[0].data, rows * 16, INGOT_MEMORY_HOST, &err));
    OK(ingot_context_bind_input(f->context, 1, inputs[1].data, sizeof n, INGOT_MEMORY_HOST, &err));
}

static void check_output(fixture *f, size_t index, const ig_tensor *wanted, void *got, size_t bytes,
                         bool kept)
{
    ingot_shape shape;
    OK(ingot_context_output_shape(f->context, index, &shape, &err));
    assert_int_equal(shape.rank, wanted->rank);
    assert_memory_equal(shape.dims, wanted->dims, shape.rank * sizeof *shape.dims);
    if (kept || ingot_engine_output_is_sized_by_data(f->engine, index))
        OK(ingot_context_read_output(f->context, index, got, bytes, INGOT_MEMORY_HOST, &err));
    ig_text problem = {0};
    expectation expected = expect(wanted, true, &f->arena);
    if (!matches(&expected, got, tolerance_of("fp32"), &problem))
        fail_msg("output %zu: %s", index, problem.data);
}

/* A GPU records the second run and replays the third. The fourth keeps its outputs. */
static void check(fixture *f, int64_t rows, int64_t n)
{
    ig_tensor inputs[2], wanted[MAX_OUTPUTS];
    bind_inputs(f, rows, n, inputs);
    OK(ig_evaluate_graph(f->network->graph, inputs, wanted, &f->arena, &err));
    size_t count = ingot_engine_output_count(f->engine), bytes[MAX_OUTPUTS] = {0};
    void *got[MAX_OUTPUTS] = {0};
    for (int turn = 0; turn < 4; turn++) {
        bool kept = turn == 3;
        for (size_t i = 0; i < count; i++) {
            bytes[i] = ig_tensor_count(&wanted[i]) * ingot_dtype_size(wanted[i].dtype);
            got[i] = KIT_NEW(&f->arena, char, bytes[i]);
            if (kept)
                OK(ingot_context_keep_output(f->context, i, &err));
            else if (!ingot_engine_output_is_sized_by_data(f->engine, i))
                OK(ingot_context_bind_output(f->context, i, got[i], bytes[i], INGOT_MEMORY_HOST,
                                             &err));
        }
        OK(ingot_context_run(f->context, &err));
        for (size_t i = 0; i < count; i++) check_output(f, i, &wanted[i], got[i], bytes[i], kept);
    }
}

/* y0 is the first n rows of 2x, plus 1. */
static void make_head(graph *g)
{
    begin(g);
    ig_begin_source(g->b, "head", "Slice");
    ig_value *doubled = kit_with(&g->k, IG_MUL, g->x, 2);
    ig_add_name(g->b, "doubled", doubled);
    ig_dim n = ig_read_sizes(g->b, g->n, "count", 0, IG_SYMBOL_MAX)[0];
    ig_add_guard(g->b, IG_GUARD_AT_MOST, n, g->x->type.dims[0], "too few rows", &g->x->type, NULL);
    kit_output(&g->k, kit_with(&g->k, IG_ADD, ig_slice(g->b, doubled, 0, IG_ZERO, n, 1), 1));
}

static void the_data_sets_a_size(void **state)
{
    fixture *f = *state;
    graph g;
    make_head(&g);
    kit_output(&g.k, g.x);
    finish(f, &g);
    assert_true(ingot_engine_output_is_sized_by_data(f->engine, 0));
    assert_false(ingot_engine_output_is_sized_by_data(f->engine, 1));
    static const int64_t runs[][2] = {{3, 2}, {3, 0}, {900, 700}, {3, 3}, {0, 0}, {3, -5}};
    for (size_t i = 0; i < IG_COUNT(runs); i++) check(f, runs[i][0], runs[i][1]);
    OK(ingot_engine_save(f->engine, f->path, &err));
    OK(load(f, f->options));
    check(f, 5, 4);
}

static void a_size_that_does_not_fit_is_explained(void **state)
{
    fixture *f = *state;
    graph g;
    make_head(&g);
    finish(f, &g);
    ig_tensor inputs[2];
    bind_inputs(f, 3, 4, inputs);
    FAILS(ingot_context_run(f->context, &err), INGOT_INVALID_ARGUMENT,
          "node 'head' (Slice): too few rows: [3, 4]; this follows from axis 0 of input 'x0'");
    assert_non_null(strstr(err.message, "and the data (head:count = 4)"));
    float room[4];
    FAILS(ingot_context_read_output(f->context, 0, room, sizeof room, INGOT_MEMORY_HOST, &err),
          INGOT_INVALID_ARGUMENT, "no run has ended");
    check(f, 3, 1);
}

static void bound_memory_is_filled_or_found_too_small(void **state)
{
    fixture *f = *state;
    graph g;
    make_head(&g);
    finish(f, &g);
    ig_tensor inputs[2];
    ingot_shape shape;
    float room[12] = {0};
    bind_inputs(f, 3, 2, inputs);
    const float *x = inputs[0].data;
    OK(ingot_context_output_shape(f->context, 0, &shape, &err));
    assert_true(shape.dims[0] == INGOT_DYNAMIC && shape.dims[1] == 4);
    OK(ingot_context_bind_output(f->context, 0, room, 16, INGOT_MEMORY_HOST, &err));
    FAILS(ingot_context_run(f->context, &err), INGOT_INVALID_ARGUMENT,
          "'y0' needs 32 bytes for this data, but is bound to 16");
    assert_true(room[0] == 0);
    OK(ingot_context_read_output(f->context, 0, room, 32, INGOT_MEMORY_HOST, &err));
    assert_true(room[7] == 2 * x[7] + 1);
    memset(room, 0, sizeof room);
    OK(ingot_context_bind_output(f->context, 0, room, sizeof room, INGOT_MEMORY_HOST, &err));
    OK(ingot_context_run(f->context, &err));
    assert_true(room[7] == 2 * x[7] + 1 && room[8] == 0);
}

static void an_earlier_output_leaves_the_decisions_out(void **state)
{
    fixture *f = *state;
    graph g;
    make_head(&g);
    OK(ingot_options_add_output(f->options, "doubled", &err));
    finish(f, &g);
    assert_false(ig_has_control(f->engine->plan->variants[0].graph));
}

static void branches_differ_in_size_and_keep_their_guards(void **state)
{
    fixture *f = *state;
    graph g;
    begin(&g);
    ig_value *outer = kit_with(&g.k, IG_ADD, g.x, 3), *flag = below(&g, g.n, 1);
    ig_region *then = ig_begin_region(g.b);
    ig_end_region(g.b, (ig_value *[]){joined(&g, outer, g.x), outer}, 2);
    ig_region *otherwise = ig_begin_region(g.b);
    ig_begin_source(g.b, "fold", "Reshape");
    ig_value *folded = ig_reshape(g.b, outer, 2, (ig_dim[]){kit_dim(&g.k, 2), kit_dim(&g.k, 6)});
    ig_end_region(g.b, (ig_value *[]){folded, g.x}, 2);
    output_all(&g, ig_if(g.b, flag, then, otherwise));
    finish(f, &g);
    assert_false(ingot_engine_output_is_sized_by_data(f->engine, 1));
    check(f, 3, 0);
    check(f, 3, 1);
    ig_tensor inputs[2];
    for (int fixed = 0; fixed < 2; fixed++) {
        check(f, 5, 0);
        bind_inputs(f, 5, 1, inputs);
        FAILS(ingot_context_run(f->context, &err), INGOT_INVALID_ARGUMENT, "node 'fold'");
        OK(ingot_options_set_shape(f->options, "x0", &(ingot_shape){2, {5, 4}}, &err));
        build(f);
    }
}

static void fixed_shapes_settle_what_they_decide(void **state)
{
    fixture *f = *state;
    graph g;
    begin(&g);
    ig_value *rows = ig_dims_tensor(g.b, &(ig_type){.dtype = INGOT_INT64}, g.x->type.dims);
    ig_value *root = ig_unary(g.b, IG_SQRT, ig_cast(g.b, rows, INGOT_FLOAT32));
    ig_dim kept = ig_read_sizes(g.b, ig_cast(g.b, root, INGOT_INT64), "root", 0, IG_SYMBOL_MAX)[0];
    ig_value *head = ig_slice(g.b, g.x, 0, IG_ZERO, kept, 1), *flag = below(&g, rows, 5);
    ig_region *then = ig_begin_region(g.b);
    ig_end_region(g.b, &g.x, 1);
    ig_region *otherwise = ig_begin_region(g.b);
    ig_end_region(g.b, &head, 1);
    kit_output(&g.k, ig_if(g.b, flag, then, otherwise));
    finish(f, &g);
    check(f, 4, 0);
    check(f, 10, 0);
    OK(ingot_options_set_shape(f->options, "x0", &(ingot_shape){2, {10, 4}}, &err));
    build(f);
    assert_false(ig_has_control(f->engine->plan->variants[0].graph));
    assert_int_equal(ingot_engine_output(f->engine, 0)->shape.dims[0], 3);
    check(f, 10, 0);
}

/* n times (a, b) = (b, a * weights + trip), stacking a. */
static void make_recurrence(graph *g)
{
    begin(g);
    ig_value *start = yes(g), *weights = kit_constant(&g->k, 2, (int64_t[]){4, 4}, 0.4);
    ig_value *first[] = {g->x, kit_with(&g->k, IG_MUL, g->x, -1)};
    ig_region *body = ig_begin_region(g->b);
    ig_value *trip = ig_cast(g->b, trip_number(g), INGOT_FLOAT32);
    ig_value *a = ig_region_argument(g->b, &g->x->type), *b = ig_region_argument(g->b, &g->x->type);
    ig_value *next = ig_binary(g->b, IG_ADD, ig_matmul(g->b, a, weights), trip);
    ig_end_region(g->b, (ig_value *[]){start, b, next, a}, 4);
    output_all(g, ig_loop(g->b, g->n, start, first, 2, body));
}

static void a_loop_swaps_and_stacks(void **state)
{
    fixture *f = *state;
    graph g;
    make_recurrence(&g);
    finish(f, &g);
    static const int64_t runs[][2] = {{3, 0}, {3, 1}, {2, 9}, {3, -1}, {0, 2}, {5, 4}};
    for (size_t i = 0; i < IG_COUNT(runs); i++) check(f, runs[i][0], runs[i][1]);
    long before = allocations;
    OK(ingot_context_run(f->context, &err));
    assert_int_equal(allocations, before);
}

static void a_loop_is_timed_and_cannot_be_captured(void **state)
{
    fixture *f = *state;
    graph g;
    make_recurrence(&g);
    finish(f, &g);
    check(f, 3, 4);
    size_t count = ingot_context_layer_count(f->context);
    double whole, flops = 0, *times = KIT_NEW(&f->arena, double, count);
    OK(ingot_context_time(f->context, 2, &whole, &err));
    OK(ingot_context_time_layers(f->context, times, &err));
    for (size_t i = 0; i < count; i++) {
        const ingot_layer_info *layer;
        OK(ingot_context_layer(f->context, i, &layer, &err));
        assert_true(times[i] > 0);
        flops += layer->flops;
    }
    assert_true(whole > 0 && flops == 2 * 3 * 4 * 4);
    if (!f->gpu) return;
    ig_device *device = f->engine->device;
    ig_queue queue;
    ig_recording *recording;
    OK(device->calls->enter(device, &err));
    OK(ig_queue_open(device, &queue, &err));
    OK(device->calls->record_begin(device, queue.stream, &err));
    FAILS(ingot_context_enqueue(f->context, queue.stream, &err), INGOT_UNSUPPORTED, "captured");
    OK(device->calls->record_end(device, queue.stream, &recording, &err));
    device->calls->recording_free(device, recording);
    ig_queue_close(&queue);
    device->calls->leave(device);
}

/* Until trip n, the state gains x on the first two trips, and is halved on the others. */
static void make_growth(graph *g, bool stack_the_state)
{
    begin(g);
    ig_begin_source(g->b, "grow", "Loop");
    ig_value *start = yes(g), *endless = ig_const_integer(g->b, INGOT_INT64, INT64_MAX);
    ig_region *body = ig_begin_region(g->b);
    ig_value *trip = trip_number(g);
    ig_type type = g->x->type;
    type.dims[0] = ig_dim_local_symbol(g->b->dims, "rows", 0, IG_SYMBOL_MAX);
    ig_value *so_far = ig_region_argument(g->b, &type), *early = below(g, trip, 2);
    ig_region *then = ig_begin_region(g->b);
    ig_end_region(g->b, (ig_value *[]){joined(g, so_far, g->x)}, 1);
    ig_region *otherwise = ig_begin_region(g->b);
    ig_end_region(g->b, (ig_value *[]){kit_with(&g->k, IG_MUL, so_far, 0.5)}, 1);
    ig_value *next = ig_if(g->b, early, then, otherwise);
    ig_value *layer = stack_the_state ? next : ig_reduce_axes(g->b, IG_REDUCE_SUM, next, 1, false);
    ig_end_region(g->b, (ig_value *[]){ig_binary(g->b, IG_LESS, trip, g->n), next, layer}, 3);
    output_all(g, ig_loop(g->b, endless, start, &g->x, 1, body));
}

static void a_state_grows_through_a_branch_until_the_data_ends_it(void **state)
{
    fixture *f = *state;
    graph g;
    make_growth(&g, false);
    finish(f, &g);
    check(f, 3, 0);
    check(f, 70, 4);
    check(f, 0, 1);
    OK(ingot_engine_save(f->engine, f->path, &err));
    OK(load(f, f->options));
    check(f, 2, 3);
}

static void a_stack_keeps_its_shape(void **state)
{
    fixture *f = *state;
    graph g;
    make_growth(&g, true);
    finish(f, &g);
    check(f, 3, 0);
    ig_tensor inputs[2];
    bind_inputs(f, 3, 1, inputs);
    FAILS(ingot_context_run(f->context, &err), INGOT_INVALID_ARGUMENT,
          "node 'grow' (Loop): a scan output must keep its shape from trip to trip: [6, 4] and [9, "
          "4]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_data_sets_a_size),
        TEST(a_size_that_does_not_fit_is_explained),
        TEST(bound_memory_is_filled_or_found_too_small),
        TEST(an_earlier_output_leaves_the_decisions_out),
        TEST(branches_differ_in_size_and_keep_their_guards),
        TEST(fixed_shapes_settle_what_they_decide),
        TEST(a_loop_swaps_and_stacks),
        TEST(a_loop_is_timed_and_cannot_be_captured),
        TEST(a_state_grows_through_a_branch_until_the_data_ends_it),
        TEST(a_stack_keeps_its_shape),
    };
    return run_on_each_device(tests, IG_COUNT(tests));
}
