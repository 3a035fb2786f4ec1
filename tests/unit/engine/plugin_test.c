/* A plugin that is part of the program. tests/python/test_plugins.py has one with CUDA kernels. */
#include "support.h"

#include <stdio.h>

static int live_instances;
static bool run_fails;

/* With no input, it gives its attribute's bytes, and how many they are. */
static ingot_status define(ingot_plugin_node *node, ingot_error *error)
{
    (void)error;
    if (node->attribute_count != 1) return INGOT_INVALID_ARGUMENT;
    int64_t length = node->attributes->shape.dims[0];
    node->save(node, node->attributes->data, (size_t)length);
    ingot_size size = node->size_of(node, length);
    assert_int_equal(node->value_of(node, node->combine(node, INGOT_SIZE_MUL, size, size)),
                     length * length);
    node->outputs[0] = (ingot_plugin_type){INGOT_UINT8, 1, {size}};
    node->outputs[1] = (ingot_plugin_type){.dtype = INGOT_INT32};
    return INGOT_OK;
}

static ingot_status create(const ingot_plugin_call *call, void **instance, ingot_error *error)
{
    (void)error;
    live_instances++;
    *instance = strndup(call->state, call->state_bytes);
    return INGOT_OK;
}

static void destroy(void *instance)
{
    live_instances--;
    free(instance);
}

static size_t workspace_bytes(const ingot_plugin_call *call)
{
    return (size_t)call->outputs[0].shape.dims[0];
}

static ingot_status run_cpu(const ingot_plugin_call *call, ingot_error *error)
{
    memcpy(call->workspace, call->instance, call->state_bytes);
    memcpy(call->outputs[0].data, call->workspace, call->state_bytes);
    *(int32_t *)call->outputs[1].data = (int32_t)call->state_bytes;
    snprintf(error->message, sizeof error->message, "out of ink");
    return run_fails ? INGOT_DEVICE_ERROR : INGOT_OK;
}

static ingot_plugin_operator spell = {.name = "test.Spell",
                                      .define = define,
                                      .create = create,
                                      .destroy = destroy,
                                      .workspace_bytes = workspace_bytes,
                                      .run_cpu = run_cpu};
static const ingot_plugin plugin = {INGOT_PLUGIN_VERSION, &spell, 1};

static ingot_status add_node(fixture *f, const char *name, size_t attributes, size_t outputs)
{
    OK(ingot_plugin_register(&plugin, &err));
    ingot_network_free(f->network);
    OK(ingot_network_create(&f->network, &err));
    ingot_tensor *results[3];
    ingot_add_plugin(f->network, name, NULL, 0,
                     &(ingot_attribute){"word", INGOT_UINT8, {1, {5}}, "ingot"}, attributes,
                     results, outputs);
    ingot_network_add_output(f->network, "letters", results[0]);
    ingot_network_add_output(f->network, "count", results[1]);
    return ingot_network_status(f->network, &err);
}

static void its_state_comes_back_from_the_engine_file(void **state)
{
    fixture *f = *state;
    OK(add_node(f, "test.Spell", 1, 2));
    if (f->gpu) {
        FAILS(ingot_engine_build(f->network, f->options, &f->engine, &err), INGOT_UNSUPPORTED,
              "runs 'test.Spell' only on the CPU");
        return;
    }
    build(f);
    OK(ingot_engine_save(f->engine, f->path, &err));
    OK(load(f, f->options));
    assert_int_equal(live_instances, 1);
    char letters[6] = "";
    int32_t count = 0;
    OK(ingot_context_bind_output(f->context, 0, letters, 5, INGOT_MEMORY_HOST, &err));
    OK(ingot_context_bind_output(f->context, 1, &count, sizeof count, INGOT_MEMORY_HOST, &err));
    OK(ingot_context_run(f->context, &err));
    assert_string_equal(letters, "ingot");
    assert_int_equal(count, 5);

    run_fails = true;
    FAILS(ingot_context_run(f->context, &err), INGOT_DEVICE_ERROR, "out of ink");
    run_fails = false;
    spell.state_version++;
    FAILS(load(f, f->options), INGOT_UNSUPPORTED, "version 0 of the operator 'test.Spell'");
    spell.state_version--;
    assert_int_equal(live_instances, 0);
}

static void faulty_nodes_are_refused(void **state)
{
    FAILS(add_node(*state, "test.Spelt", 1, 2), INGOT_UNSUPPORTED, "no operator 'test.Spelt'");
    FAILS(add_node(*state, "test.Spell", 0, 2), INGOT_INVALID_ARGUMENT, "gave no reason");
    FAILS(add_node(*state, "test.Spell", 1, 3), INGOT_INVALID_ARGUMENT, "output 2 no valid type");
}

static void faulty_plugins_are_refused(void **state)
{
    (void)state;
    OK(ingot_plugin_register(&plugin, &err));
    ingot_plugin_operator copy = spell;
    ingot_plugin other = {INGOT_PLUGIN_VERSION + 1, &copy, 1};
    FAILS(ingot_plugin_register(&other, &err), INGOT_UNSUPPORTED, "for version 2 of the interface");
    other.version = INGOT_PLUGIN_VERSION;
    FAILS(ingot_plugin_register(&other, &err), INGOT_INVALID_ARGUMENT, "in another plugin");
    copy.run_cpu = NULL;
    FAILS(ingot_plugin_register(&other, &err), INGOT_INVALID_ARGUMENT, "neither `run_cpu` nor");
    copy.name = NULL;
    FAILS(ingot_plugin_register(&other, &err), INGOT_INVALID_ARGUMENT, "operator 0 has no name");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(its_state_comes_back_from_the_engine_file),
        TEST(faulty_nodes_are_refused),
        TEST(faulty_plugins_are_refused),
    };
    return run_on_each_device(tests, IG_COUNT(tests));
}
