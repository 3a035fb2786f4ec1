#include "engine/context.h"

#include "engine/arguments.h"

#include <stdlib.h>

static ingot_status make_ports(ingot_context *context, ingot_error *error)
{
    const ig_interface *interface = &context->engine->interface;
    size_t inputs = interface->input_count, count = inputs + interface->output_count;
    context->shapes = IG_ARENA_NEW(&context->arena, ingot_shape, inputs);
    context->ports = IG_ARENA_NEW(&context->arena, ig_port, count);
    context->max_shapes = IG_ARENA_NEW(&context->arena, ingot_shape, inputs);
    if (!context->shapes || !context->ports || !context->max_shapes) return IG_NO_MEMORY(error);
    context->port_count = count;
    for (size_t i = 0; i < inputs; i++) {
        context->shapes[i] = interface->inputs[i].shape;
        context->ports[i].info = &interface->inputs[i];
    }
    for (size_t i = 0; i < interface->output_count; i++)
        context->ports[inputs + i] =
            (ig_port){.info = &interface->outputs[i],
                      .is_output = true,
                      .sized_by_data = ingot_engine_output_is_sized_by_data(context->engine, i)};
    return INGOT_OK;
}

static ingot_status make_runners(ingot_context *context, ingot_error *error)
{
    const ig_plan *plan = context->plan;
    context->runners = IG_ARENA_NEW(&context->arena, ig_runner, plan->variant_count);
    if (!context->runners) return IG_NO_MEMORY(error);
    for (size_t i = 0; i < plan->variant_count; i++)
        IG_TRY(ig_runner_init(&context->runners[i], &plan->variants[i], context->device,
                              &context->arena, error));
    context->runner = context->runners;
    return INGOT_OK;
}

static ingot_status set_up_device(ingot_context *context, ingot_error *error)
{
    ig_device *device = context->device;
    IG_TRY(ig_queue_open(device, &context->queue, error));
    IG_TRY(device->calls->event_create(device, &context->last_run, error));
    int64_t sizes = 0;
    for (size_t i = 0; i < context->plan->variant_count; i++)
        sizes = ig_max(sizes, (int64_t)context->plan->variants[i].schedule.most_sizes);
    void *readback = NULL;
    if (sizes)
        IG_TRY(device->calls->pinned_alloc(device, sizes * sizeof(int64_t), &readback, error));
    context->readback = readback;
    return INGOT_OK;
}

static ingot_status set_up(ingot_context *context, ingot_error *error)
{
    ig_device *device = context->device;
    IG_TRY(make_ports(context, error));
    IG_TRY(make_runners(context, error));
    ig_context_measure_profiles(context);
    IG_TRY(device->calls->enter(device, error));
    ingot_status status = set_up_device(context, error);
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
        for (size_t i = 0; context->runners && i < context->plan->variant_count; i++)
            ig_runner_release(&context->runners[i]);
        if (context->readback) device->calls->pinned_free(device, context->readback);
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
