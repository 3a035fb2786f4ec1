/* From sizes and the caller's memory to an address for each buffer, and launches that use them. */
#include "engine/arguments.h"
#include "engine/context.h"
#include "engine/step.h"

#include <string.h>

enum { GPU_BUFFER_ALIGNMENT = 16 };

static const char *role_of(const ig_port *port)
{
    return port->is_output ? "output" : "input";
}

static ingot_status bind_port(ingot_context *context, ig_port *port, void *data, size_t bytes,
                              ingot_memory memory, ingot_error *error)
{
    if (memory != INGOT_MEMORY_HOST && memory != INGOT_MEMORY_DEVICE)
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "%s '%s': %d is not a kind of memory",
                       role_of(port), port->info->name, (int)memory);
    if (!data && bytes)
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "%s '%s' is bound to %zu bytes at NULL",
                       role_of(port), port->info->name, bytes);
    if (port->data == data && port->room == bytes && port->memory == memory) return INGOT_OK;
    port->data = data;
    port->room = bytes;
    port->memory = memory;
    if (context->device->kind == INGOT_DEVICE_CPU)
        port->staged = (uintptr_t)data % ingot_dtype_size(port->info->dtype) != 0;
    else
        port->staged = memory == INGOT_MEMORY_HOST || (uintptr_t)data % GPU_BUFFER_ALIGNMENT != 0;
    context->addressed = false;
    return INGOT_OK;
}

ingot_status ingot_context_bind_input(ingot_context *context, size_t input, const void *data,
                                      size_t bytes, ingot_memory memory, ingot_error *error)
{
    IG_REQUIRE(error, context);
    IG_TRY(ig_check_index("input", input, context->engine->interface.input_count, error));
    return bind_port(context, &context->ports[input], (void *)data, bytes, memory, error);
}

ingot_status ingot_context_bind_output(ingot_context *context, size_t output, void *data,
                                       size_t bytes, ingot_memory memory, ingot_error *error)
{
    IG_REQUIRE(error, context);
    const ig_interface *interface = &context->engine->interface;
    IG_TRY(ig_check_index("output", output, interface->output_count, error));
    ig_port *port = &context->ports[interface->input_count + output];
    return bind_port(context, port, data, bytes, memory, error);
}

static bool overlap(const ig_port *a, const ig_port *b)
{
    uintptr_t first = (uintptr_t)a->data, second = (uintptr_t)b->data;
    return a->bytes && b->bytes &&
           (first < second ? second - first < a->bytes : first - second < b->bytes);
}

static ingot_status check_bindings(const ingot_context *context, ingot_error *error)
{
    for (const ig_port *port = context->ports; port < context->ports + context->port_count;
         port++) {
        if (port->bytes && !port->data)
            return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "%s '%s' is not bound to any memory",
                           role_of(port), port->info->name);
        if (port->bytes > port->room)
            return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                           "%s '%s' needs %zu bytes at these shapes, but is bound to %zu",
                           role_of(port), port->info->name, port->bytes, port->room);
        for (const ig_port *other = context->ports; port->is_output && other < port; other++)
            if (overlap(port, other))
                return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                               "the memory of output '%s' overlaps that of %s '%s'",
                               port->info->name, role_of(other), other->info->name);
    }
    return INGOT_OK;
}

static ingot_status grow(ingot_context *context, ig_area *area, size_t bytes, bool may_grow,
                         ingot_error *error)
{
    if (bytes <= area->size) return INGOT_OK;
    if (!may_grow)
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                       "the context cannot allocate while the stream is being captured: run it "
                       "once at these shapes before the capture");
    IG_TRY(ig_context_wait(context, error));
    ig_replay_cache_clear(&context->replays, context->device);
    context->launches_sized = false; /* the workspace may move */
    return ig_area_reserve(context->device, area, bytes, error);
}

ingot_status ig_context_address(ingot_context *context, bool may_grow, ingot_error *error)
{
    if (context->addressed) return INGOT_OK;
    IG_TRY(check_bindings(context, error));
    IG_TRY(grow(context, &context->scratch, context->activation_bytes, may_grow, error));
    uint8_t *scratch = context->scratch.data;
    for (size_t i = 0; i < context->block_count; i++)
        context->addresses[context->block_buffers[i]] =
            scratch ? scratch + context->blocks[i].offset : NULL;
    for (ig_port *port = context->ports; port < context->ports + context->port_count; port++) {
        if (port->staged) IG_TRY(grow(context, &port->staging, port->bytes, may_grow, error));
        context->addresses[port->buffer] = port->staged ? port->staging.data : port->data;
    }
    const ig_graph *graph = context->plan->graph;
    ig_bytes state[] = {
        {context->shapes, graph->input_count * sizeof *context->shapes},
        {context->addresses, graph->buffer_count * sizeof *context->addresses},
    };
    context->key = ig_digest_of_pieces(state, IG_COUNT(state));
    context->addressed = true;
    context->launches_current = false;
    return INGOT_OK;
}

static bool uses_moved_buffer(const ingot_context *context, const ig_step *step)
{
    for (int i = 0; i < ig_step_value_count(step); i++) {
        int buffer = ig_step_value(step, i)->place.buffer;
        if (context->addresses[buffer] != context->launch_addresses[buffer]) return true;
    }
    return false;
}

ingot_status ig_context_bind_launches(ingot_context *context, ingot_error *error)
{
    if (context->launches_current) return INGOT_OK;
    const ig_plan *plan = context->plan;
    bool all = !context->launches_sized;
    context->launches_sized = false; /* a failure leaves them half bound */
    uint8_t *scratch = context->scratch.data;
    ig_operands operands = {
        .dim_values = context->dim_values,
        .inputs = context->tensors,
        .workspace = scratch ? scratch + context->workspace_offset : NULL,
    };
    for (size_t i = 0; i < plan->step_count; i++) {
        const ig_launch *launch = &context->launches[i];
        if (launch->skip || !(all || uses_moved_buffer(context, launch->step))) continue;
        ig_step_tensors(launch->step, context->dim_values, context->addresses, context->tensors);
        operands.packed = plan->loaded[i].packed;
        IG_TRY(ig_launch_bind(context->device, launch, operands, error));
    }
    memcpy(context->launch_addresses, context->addresses,
           plan->graph->buffer_count * sizeof *context->addresses);
    context->launches_sized = context->launches_current = true;
    return INGOT_OK;
}
