/* Graphs that verify, and whose faults show only at the sizes of a run. */
#include "engine/network.h"
#include "graph/control.h"
#include "graph/evaluate.h"
#include "graph/irregular.h"
#include "unit/engine/support.h"

enum { MOST_ROWS = 8, COLUMNS = 4 };

/* Every graph here takes x0, floats [rows, COLUMNS]. */
static ig_value *begin(kit *k)
{
    kit_begin(k, true, INGOT_FLOAT32);
    return kit_input(k, INGOT_FLOAT32, "?3 4");
}

static void build_without_guards(fixture *f, kit *k)
{
    k->b->graph->guard_count = 0;
    use_graph(f, k);
    build(f);
}

static ingot_status run_with_rows(fixture *f, int64_t rows)
{
    static const float zeroes[MOST_ROWS * COLUMNS];
    IG_TRY(ingot_context_set_shape(f->context, 0, &(ingot_shape){2, {rows, COLUMNS}}, &err));
    OK(ingot_context_bind_input(f->context, 0, zeroes, sizeof zeroes, INGOT_MEMORY_HOST, &err));
    for (size_t i = 0; i < ingot_engine_output_count(f->engine); i++)
        OK(ingot_context_keep_output(f->context, i, &err));
    return ingot_context_run(f->context, &err);
}

static void expect_only(fixture *f, int64_t good_rows, int64_t bad_rows, const char *problem)
{
    OK(run_with_rows(f, good_rows));
    FAILS(run_with_rows(f, bad_rows), INGOT_INVALID_FILE, problem);
    OK(run_with_rows(f, good_rows));
}

/* A build works these results' types out anew. Verifying an engine takes them as they are. */
static void expect_evaluator_to_refuse(fixture *f, kit *k, const char *problem)
{
    use_graph(f, k);
    float zeroes[3 * COLUMNS] = {0};
    ig_tensor input = ig_tensor_of_shape(INGOT_FLOAT32, &(ingot_shape){2, {3, COLUMNS}}, zeroes),
              output;
    OK(ig_evaluate_graph(f->network->graph, &input, &output, &f->arena, &err));
    input.dims[0] = 2;
    FAILS(ig_evaluate_graph(f->network->graph, &input, &output, &f->arena, &err),
          INGOT_INVALID_FILE, problem);
}

static void a_view_stays_in_its_buffer(void **state)
{
    kit k;
    ig_value *x = begin(&k);
    ig_value *every_third = ig_slice(k.b, x, 0, IG_ZERO, x->type.dims[0], 3);
    kit_output(&k, kit_with(&k, IG_ADD, every_third, 1));
    build_without_guards(*state, &k);
    expect_only(*state, 1, 2, "a value reaches outside its buffer");
}

static void a_carried_value_has_a_size_in_its_range(void **state)
{
    kit k;
    ig_value *x = begin(&k), *yes = ig_const_integer(k.b, INGOT_BOOL, 1);
    ig_value *trips = ig_const_integer(k.b, INGOT_INT64, 2);
    ig_region *body = ig_begin_region(k.b);
    ig_region_argument(k.b, &trips->type);
    ig_type three_or_more = x->type;
    three_or_more.dims[0] = ig_dim_local_symbol(k.b->dims, "rows", 3, MOST_ROWS);
    ig_value *next = kit_with(&k, IG_ADD, ig_region_argument(k.b, &three_or_more), 1);
    ig_end_region(k.b, (ig_value *[]){yes, next}, 2);
    kit_output(&k, ig_loop(k.b, trips, yes, &x, 1, body));
    build_without_guards(*state, &k);
    expect_only(*state, 3, 2, "a value does not have the shape of its type");
}

static void parts_fill_their_concatenation(void **state)
{
    kit k;
    ig_value *x = begin(&k);
    ig_value *both = ig_concat(k.b, (ig_value *[]){x, x}, 2, 0);
    both->type.dims[0] = kit_dim(&k, 6);
    kit_output(&k, both);
    expect_evaluator_to_refuse(*state, &k, "the parts do not add up");
}

static void a_sort_gives_no_more_than_it_has(void **state)
{
    kit k;
    ig_value *x = begin(&k);
    x = ig_reshape(k.b, x, 3, (ig_dim[]){IG_ONE, x->type.dims[0], x->type.dims[1]});
    kit_output(&k, ig_sort(k.b, x, kit_dim(&k, 3), false));
    build_without_guards(*state, &k);
    expect_only(*state, 3, 2, "k is more than the axis holds");
}

static void results_that_share_a_size_agree(void **state)
{
    kit k;
    ig_value *x = begin(&k), *three = kit_constant(&k, 2, (int64_t[]){3, COLUMNS}, 1);
    ig_value *any = ig_dims_tensor(k.b, &(ig_type){.dtype = INGOT_INT64}, x->type.dims);
    any = ig_cast(k.b, any, INGOT_BOOL);
    ig_region *branches[2];
    for (int i = 0; i < 2; i++) {
        branches[i] = ig_begin_region(k.b);
        ig_end_region(k.b, (ig_value *[]){i ? three : x, i ? x : three}, 2);
    }
    ig_value **results = ig_if(k.b, any, branches[0], branches[1])->node->outputs;
    results[1]->type = results[0]->type;
    kit_output(&k, ig_binary(k.b, IG_ADD, results[0], results[1]));
    expect_evaluator_to_refuse(*state, &k, "a value does not have the shape of its type");
}

static void a_stack_has_a_layer_for_each_trip(void **state)
{
    kit k;
    ig_value *x = begin(&k), *yes = ig_const_integer(k.b, INGOT_BOOL, 1);
    const ig_type number = {.dtype = INGOT_INT64};
    ig_value *rows = ig_dims_tensor(k.b, &number, x->type.dims);
    ig_region *body = ig_begin_region(k.b);
    ig_end_region(k.b, (ig_value *[]){yes, ig_region_argument(k.b, &number)}, 2);
    ig_value *stack = ig_loop(k.b, rows, yes, NULL, 0, body);
    stack->type.dims[0] = kit_dim(&k, 3);
    kit_output(&k, kit_with(&k, IG_ADD, stack, 1));
    expect_evaluator_to_refuse(*state, &k, "a value does not have the shape of its type");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_view_stays_in_its_buffer),      TEST(a_carried_value_has_a_size_in_its_range),
        TEST(parts_fill_their_concatenation),  TEST(a_sort_gives_no_more_than_it_has),
        TEST(results_that_share_a_size_agree), TEST(a_stack_has_a_layer_for_each_trip),
    };
    return run_on_each_device(tests, IG_COUNT(tests));
}
