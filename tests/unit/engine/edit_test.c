/* Changing a network. */
#include "trial.h"

#include "engine/engine.h"
#include "graph/control.h"

static const float SIGNS[] = {-1, 2, -3, 4, -5, 6};

static trial begin_with_relu(void **state)
{
    trial t = begin(state);
    ingot_network_free(t.net);
    OK(ingot_network_load_memory(relu_model.data, relu_model.size, &t.f->network, &err));
    t.net = t.f->network;
    t.output_count = 1;
    return t;
}

static ingot_tensor *find(trial *t, const char *name)
{
    return ingot_network_find_tensor(t->net, name);
}

static ingot_tensor *plus(trial *t, ingot_tensor *x, double value)
{
    return ingot_add_binary(t->net, INGOT_ADD, x, ingot_add_scalar(t->net, INGOT_FLOAT32, value));
}

static void expect_refusal(trial *t, ingot_status status, const char *words)
{
    ingot_engine *engine;
    FAILS(ingot_engine_build(t->net, t->f->options, &engine, &err), status, words);
}

static void an_input_is_replaced_and_layers_follow_the_output(void **state)
{
    trial t = begin_with_relu(state);
    ingot_tensor *bytes = input(&t, INGOT_UINT8, SHAPE(2, 3), (uint8_t[]){0, 1, 2, 3, 4, 5});
    ingot_network_replace(t.net, find(&t, "x"),
                          plus(&t, ingot_add_cast(t.net, bytes, INGOT_FLOAT32), -2));
    assert_int_equal(ingot_network_input_count(t.net), 1);
    assert_string_equal(ingot_network_output(t.net, 0)->dim_names[0], "batch");
    ingot_network_remove_output(t.net, "y");
    t.output_count = 0;
    output(&t, ingot_add_reduce(t.net, INGOT_REDUCE_SUM, find(&t, "y"), 1));
    run(&t);
    EXPECT(&t.outputs[0], 0, 6);
    OK(ingot_engine_save(t.f->engine, t.f->path, &err));
    OK(load(t.f, t.f->options));
}

static void a_dynamic_size_becomes_a_formula(void **state)
{
    trial t = begin_with_relu(state);
    ingot_tensor *wide = input(&t, INGOT_FLOAT32, SHAPE(1, 6), SIGNS);
    ingot_network_replace(t.net, find(&t, "x"), ingot_add_reshape(t.net, wide, &SHAPE(-1, 3)));
    assert_string_equal(ingot_network_output(t.net, 0)->dim_names[0], "2*batch");
    run(&t);
    EXPECT(&t.outputs[0], 0, 2, 0, 4, 0, 6);
}

static void layers_go_in_between(void **state)
{
    trial t = begin(state);
    ingot_tensor *x = input(&t, INGOT_FLOAT32, SHAPE(1, 3), SIGNS);
    ingot_tensor *middle = ingot_network_name_tensor(t.net, "middle", plus(&t, x, 1));
    output(&t, ingot_add_binary(t.net, INGOT_MUL, middle, x));
    output(&t, middle);
    assert_string_equal(ingot_network_tensor_name(t.net, 0), "middle");
    ingot_network_replace(t.net, middle, ingot_add_unary(t.net, INGOT_ABS, middle));
    ingot_network_replace(t.net, x, plus(&t, x, -1));
    run(&t);
    EXPECT(&t.outputs[0], -2, 2, -12);
    EXPECT(&t.outputs[1], 1, 2, 3);
}

/* The first half goes: x0 [batch, 3] is doubled along the batch, and then has 1 added. */
static trial cut_in_the_middle(void **state, bool fixes, bool replaces)
{
    trial t = begin(state);
    ingot_tensor *x = input(&t, INGOT_FLOAT32, SHAPE(1, 3), NULL);
    ingot_tensor *middle = ingot_add_concat(t.net, (ingot_tensor *[]){x, x}, 2, 0);
    output(&t, plus(&t, middle, 1));
    if (fixes) ingot_network_fix_input(t.net, "x0", &SHAPE(1, INGOT_DYNAMIC));
    ingot_tensor *entry =
        ingot_add_input(t.net, &(ingot_tensor_info){"entry", INGOT_FLOAT32, SHAPE(2, 3), {0}});
    if (replaces) ingot_network_replace(t.net, middle, entry);
    ingot_network_remove_input(t.net, "x0");
    t.inputs[0] = ig_tensor_of_shape(INGOT_FLOAT32, &SHAPE(2, 3), (void *)SIGNS);
    return t;
}

static void a_network_starts_at_a_later_tensor(void **state)
{
    trial t = cut_in_the_middle(state, true, true);
    run(&t);
    EXPECT(&t.outputs[0], 0, 3, -2, 5, -4, 7);
    t = cut_in_the_middle(state, false, true);
    expect_refusal(&t, INGOT_INVALID_ARGUMENT, "the size 'batch' of an input that was removed");
    t = cut_in_the_middle(state, true, false);
    expect_refusal(&t, INGOT_INVALID_ARGUMENT, "needs the input 'x0'");
}

static void control_stays_only_where_its_sizes_are_needed(void **state)
{
    trial t = begin(state);
    ingot_tensor *x = input(&t, INGOT_FLOAT32, SHAPE(1, 3), (float[]){1, 0, 1}), *places;
    ingot_add_operator(t.net, "NonZero", 13, &x, 1, NULL, 0, &places, 1);
    output(&t, places);
    ingot_network_clear_outputs(t.net);
    t.output_count = 0;
    output(&t, ingot_add_size(t.net, places, 1, INGOT_FLOAT32));
    run(&t);
    EXPECT(&t.outputs[0], 2);
    ingot_network_clear_outputs(t.net);
    t.output_count = 0;
    output(&t, plus(&t, x, 1));
    run(&t);
    EXPECT(&t.outputs[0], 2, 1, 2);
    assert_false(ig_has_control(t.f->engine->imported));
}

static void what_cannot_be_done_is_said(void **state)
{
    trial t = begin_with_relu(state);
    ingot_network_name_tensor(t.net, "/head/Relu", find(&t, "y"));
    assert_null(find(&t, "head"));
    expect_refusal(&t, INGOT_INVALID_ARGUMENT,
                   "named 'head'; names with that in them: '/head/Relu'");

    t = begin_with_relu(state);
    ingot_network_replace(t.net, find(&t, "x"), input(&t, INGOT_FLOAT32, SHAPE(1, 4), NULL));
    expect_refusal(&t, INGOT_INVALID_ARGUMENT, "differ in shape: [batch, 3] and [batch, 4]");

    t = begin_with_relu(state);
    ingot_tensor *turned = ingot_add_transpose(t.net, find(&t, "y"), (int[]){1, 0});
    output(&t, ingot_add_slice(t.net, turned, 0, 1, 1));
    ingot_network_replace(t.net, turned, plus(&t, turned, 1));
    expect_refusal(&t, INGOT_UNSUPPORTED, "merged with the next one");

    t = begin_with_relu(state);
    ingot_tensor *one = ingot_add_scalar(t.net, INGOT_FLOAT32, 1);
    ingot_network_replace(t.net, one, plus(&t, one, 1));
    expect_refusal(&t, INGOT_UNSUPPORTED, "is a constant");

    t = begin_with_relu(state);
    ingot_network_fix_input(t.net, "x", &SHAPE(2, 4));
    expect_refusal(&t, INGOT_INVALID_ARGUMENT, "input 'x'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_input_is_replaced_and_layers_follow_the_output),
        TEST(a_dynamic_size_becomes_a_formula),
        TEST(layers_go_in_between),
        TEST(a_network_starts_at_a_later_tensor),
        TEST(control_stays_only_where_its_sizes_are_needed),
        TEST(what_cannot_be_done_is_said),
    };
    return run_on_the_cpu(tests, IG_COUNT(tests));
}
