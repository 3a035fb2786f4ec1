#include "engine/context.h"

#include "engine/arguments.h"
#include "engine/step.h"

#include <stdlib.h>

static ingot_status make_ports(ingot_context *context, ingot_error *error)
{
    const ig_interface *interface = &context->engine->interface;
    const ig_graph *graph = context->plan->graph;
    size_t inputs = interface->input_count, count = inputs + interface->output_count;
    context->shapes = IG_ARENA_NEW(&context->arena, ingot_shape, inputs);
    context->ports = IG_ARENA_NEW(&context->arena, ig_port, count);
    if (!context->shapes || !context->ports) return IG_NO_MEMORY(error);
    context->port_count = count;
    for (size_t i = 0; i < inputs; i++) {
        context->shapes[i] = interface->inputs[i].shape;
        context->ports[i].info = &interface->inputs[i];
        context->ports[i].buffer = graph->inputs[i].value->place.buffer;
    }
    for (size_t i = 0; i < interface->output_count; i++)
        context->ports[inputs + i] = (ig_port){.info = &interface->outputs[i],
                                               .is_output = true,
                                               .buffer = graph->outputs[i].value->place.buffer};
    return INGOT_OK;
}

static ingot_status make_launches(ingot_context *context, ingot_error *error)
{
    const ig_plan *plan = context->plan;
    ig_arena *arena = &context->arena;
    context->launches = IG_ARENA_NEW(arena, ig_launch, plan->step_count);
    if (!context->launches) return IG_NO_MEMORY(error);
    int64_t most_values = 0;
    for (size_t i = 0; i < plan->step_count; i++) {
        IG_TRY(ig_launch_init(context->device, &plan->steps[i], plan->loaded[i].kernel, arena,
                              &context->launches[i], error));
        most_values = ig_max(most_values, ig_step_value_count(&plan->steps[i]));
    }
    size_t buffers = plan->graph->buffer_count;
    context->tensors = IG_ARENA_NEW(arena, ig_tensor, most_values);
    context->dim_values = IG_ARENA_NEW(arena, int64_t, ig_dims_count(plan->graph->dims));
    context->addresses = ig_arena_copy(arena, plan->constants, buffers, sizeof(void *));
    context->launch_addresses = IG_ARENA_NEW(arena, void *, buffers);
    if (context->tensors && context->dim_values && context->addresses && context->launch_addresses)
        return INGOT_OK;
    return IG_NO_MEMORY(error);
}

static ingot_status set_up(ingot_context *context, ingot_error *error)
{
    ig_device *device = context->device;
    IG_TRY(make_ports(context, error));
    IG_TRY(make_launches(context, error));
    IG_TRY(ig_context_find_lifetimes(context, error));
    IG_TRY(device->calls->enter(device, error));
    ingot_status status = ig_queue_open(device, &context->queue, error);
    if (status == INGOT_OK) status = device->calls->event_create(device, &context->last_run, error);
    device->calls->leave(device);
    return status;
}

ingot_status ingot_context_create(const ingot_engine *engine, ingot_context **out,
                                  ingot_error *error)
{
    IG_REQUIRE(error, out);
    *out = NULL;
    IG_REQUIRE(error, engine);
    ingot_context *context = calloc(1, sizeof *context);
    if (!context) return IG_NO_MEMORY(error);
    context->engine = ig_engine_retain(engine);
    context->device = engine->device;
    context->plan = engine->plan;
    ingot_status status = set_up(context, error);
    if (status == INGOT_OK)
        *out = context;
    else
        ingot_context_free(context);
    return status;
}

ingot_status ig_context_wait(ingot_context *context, ingot_error *error)
{
    if (!context->pending) return INGOT_OK;
    context->pending = false;
    return context->device->calls->event_wait(context->device, NULL, context->last_run, NULL,
                                              error);
}

void ingot_context_free(ingot_context *context)
{
    if (!context) return;
    ig_device *device = context->device;
    if (device->calls->enter(device, NULL) == INGOT_OK) {
        ig_context_wait(context, NULL);
        ig_queue_close(&context->queue);
        ig_replay_cache_clear(&context->replays, device);
        if (context->last_run) device->calls->event_free(device, context->last_run);
        for (size_t i = 0; i < context->port_count; i++)
            ig_area_free(device, &context->ports[i].staging);
        ig_area_free(device, &context->scratch);
        device->calls->leave(device);
    }
    ig_text_free(&context->layer_nodes);
    ig_arena_free(&context->arena);
    ingot_engine_free(context->engine);
    free(context);
}
