/* Each rule of the verifier, broken by itself in a sound graph. */
#include "support.h"

#include "graph/verify.h"

static ig_node *first(const ig_builder *b, ig_op op)
{
    ig_node **node = b->graph->body.nodes;
    while ((*node)->op != op) node++;
    return *node;
}

static ig_instr *instr_of(const ig_builder *b, ig_op op, int index)
{
    return (ig_instr *)&first(b, op)->epilogue.instrs[index];
}

static void expect_rejection(ig_builder *b, const char *message)
{
    ingot_error error = {0};
    assert_int_equal(ig_verify(b->graph, &error), INGOT_INTERNAL);
    expect_contains(error.message, message);
    reset(b);
}

#define BREAKS(damage, message) (build_every_op(b), (damage), expect_rejection(b, message))

static void values_are_defined_once_and_in_scope(void **state)
{
    ig_builder *b = *state;
    BREAKS(first(b, IG_OP_NORM)->inputs[0] = first(b, IG_OP_NORM)->outputs[0],
           "not defined before it");
    BREAKS(first(b, IG_OP_NORM)->inputs[0] = &b->placeholder, "node 'head' (Custom): norm %");
    BREAKS(first(b, IG_OP_PAD)->outputs[0]->id = 1, "defined twice");
    BREAKS(first(b, IG_OP_PAD)->outputs[0]->node = NULL, "does not point at the node");
    BREAKS(b->graph->outputs[0].value = first(b, IG_OP_LOOP)->regions[0]->results[1],
           "not in scope");
    BREAKS(b->graph->input_count = 1, "not among the inputs");
    BREAKS(b->graph->source_count = 1, "sources are out of range");
    BREAKS(b->graph->guards[0].left = 100000, "not in the pool");
}

static void programs_are_typed(void **state)
{
    ig_builder *b = *state;
    BREAKS(instr_of(b, IG_OP_MAP, 2)->args[0] = 2, "uses a later one");
    BREAKS(instr_of(b, IG_OP_MAP, 2)->op = IG_XOR, "types do not suit");
    BREAKS(instr_of(b, IG_OP_MAP, 0)->op = IG_ACC, "no accumulator");
    BREAKS(instr_of(b, IG_OP_MAP, 0)->input = 2, "not there");
    BREAKS(instr_of(b, IG_OP_CONV, 0)->op = IG_LOAD, "reads an operand");
    BREAKS(first(b, IG_OP_MAP)->inputs[1] = b->graph->inputs[1].value, "not of the domain's shape");
    BREAKS(first(b, IG_OP_MAP)->outputs[0]->type.dtype = INGOT_INT32, "not of the output's type");
    BREAKS(first(b, IG_OP_MATMUL)->epilogue.count = 0, "is empty");
}

static void ops_keep_their_rules(void **state)
{
    ig_builder *b = *state;
    BREAKS(first(b, IG_OP_CONV)->input_count = 2, "wrong number of inputs");
    BREAKS(first(b, IG_OP_CONV)->conv.groups = 2, "channels do not match");
    BREAKS(first(b, IG_OP_CONV)->conv.window.taps[1] = 2, "window's taps");
    BREAKS(first(b, IG_OP_CONV)->inputs[2]->type.dtype = INGOT_FLOAT16, "bias");
    BREAKS(first(b, IG_OP_POOL)->pool.window.stride[0] = 0, "strides");
    BREAKS(first(b, IG_OP_VIEW)->view.start[0] = dim_of(b, "-1"), "reaches outside its input");
    BREAKS(first(b, IG_OP_CONCAT)->input_count = 1, "do not add up");
    BREAKS(first(b, IG_OP_MATMUL)->inputs[1] = first(b, IG_OP_MATMUL)->inputs[0], "matrix product");
    BREAKS(first(b, IG_OP_REDUCE)->reduce.rank = 8, "too many axes");
    BREAKS(first(b, IG_OP_SOFTMAX)->normalize.axes = 4, "out of range");
    BREAKS(first(b, IG_OP_RESIZE)->resize.axes = 1, "does not resample");
    BREAKS(first(b, IG_OP_LOOP)->regions[0]->result_count = 1, "must give a bool scalar");
    BREAKS(first(b, IG_OP_CONST)->outputs[0]->type.dims[0] = dim_of(b, "99"), "outside its owner");
}

static void places_lie_inside_buffers(void **state)
{
    const struct {
        ig_place place;
        const char *message;
    } cases[] = {{{1, IG_ZERO, {IG_ZERO, IG_ONE}}, "in no buffer"},
                 {{0, IG_ONE, {IG_ZERO, IG_ONE}}, "outside its buffer"},
                 {{0, IG_ZERO, {IG_ONE, IG_ONE}}, "stride other than 0"}};
    ig_builder *b = *state;
    for (size_t i = 0; i < IG_COUNT(cases); i++) {
        ig_value *x = input_of(b, "x", "1 4");
        ig_buffer buffer = {IG_BUFFER_INPUT, 0, dim_of(b, "16")};
        b->graph->buffers = &buffer;
        b->graph->buffer_count = 1;
        x->place.strides[1] = IG_ONE;
        expect_valid(b);
        x->place = cases[i].place;
        expect_rejection(b, cases[i].message);
    }
}

static ig_dim read_size(ig_builder *b, ig_value *from)
{
    return ig_read_sizes(b, from, "size", 0, 9)[0];
}

static void use_size(ig_builder *b, ig_dim size)
{
    ig_broadcast(b, ig_const_integer(b, INGOT_INT64, 0), 1, &size);
}

static void swap_nodes(ig_builder *b, int first, int second)
{
    ig_node **nodes = b->graph->body.nodes, *kept = nodes[first];
    nodes[first] = nodes[second];
    nodes[second] = kept;
}

static ig_value *number_input(ig_builder *b)
{
    return ig_input(b, "n", &(ig_type){.dtype = INGOT_INT64});
}

static void a_local_symbol_is_defined_once_and_in_order(void **state)
{
    ig_builder *b = *state;
    ig_value *n = number_input(b);
    ig_dim size = read_size(b, n);
    read_size(b, n);
    b->graph->body.nodes[2]->contents = &size;
    expect_rejection(b, "a size is defined twice");

    n = number_input(b);
    size = read_size(b, n);
    use_size(b, ig_dim_add(b->dims, size, read_size(b, n)));
    expect_valid(b);
    swap_nodes(b, 1, 2);
    expect_rejection(b, "a size is used where it has no value");
}

static void a_local_symbol_is_used_only_while_it_lasts(void **state)
{
    ig_builder *b = *state;
    ig_value *n = number_input(b);
    ig_dim size = read_size(b, n);
    ig_dims_tensor(b, &n->type, &size);
    expect_valid(b);
    swap_nodes(b, 1, 2);
    expect_rejection(b, "a size is used where it has no value");

    size = read_size(b, number_input(b));
    ig_input(b, "late", &(ig_type){INGOT_FLOAT32, 1, {size}});
    expect_rejection(b, "a size is used where it has no value");

    n = number_input(b);
    ig_value *flag = ig_cast(b, n, INGOT_BOOL);
    ig_region *branches[2];
    for (int i = 0; i < 2; i++) {
        branches[i] = ig_begin_region(b);
        size = read_size(b, n);
        use_size(b, size);
        ig_end_region(b, &n, 1);
    }
    ig_if(b, flag, branches[0], branches[1]);
    expect_valid(b);
    use_size(b, size);
    expect_rejection(b, "a size is used where it has no value");
}

static void nothing_is_made_of_an_empty_tensor(void **state)
{
    ig_builder *b = *state;
    ig_value *x = input_of(b, "x", "2");
    ig_pad_by(b, x, &(ig_pad){.mode = IG_PAD_EDGE}, (ig_dim[]){IG_ONE});
    expect_valid(b);
    x->type.dims[0] = IG_ZERO;
    expect_rejection(b, "an empty tensor has no elements to repeat");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GRAPH_TEST(values_are_defined_once_and_in_scope),
        GRAPH_TEST(programs_are_typed),
        GRAPH_TEST(ops_keep_their_rules),
        GRAPH_TEST(places_lie_inside_buffers),
        GRAPH_TEST(a_local_symbol_is_defined_once_and_in_order),
        GRAPH_TEST(a_local_symbol_is_used_only_while_it_lasts),
        GRAPH_TEST(nothing_is_made_of_an_empty_tensor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
