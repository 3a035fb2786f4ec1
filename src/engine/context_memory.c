/* The caller's memory: binding it, and moving inputs and outputs where kernels cannot use it. */
#include "engine/arguments.h"
#include "engine/context.h"

enum { GPU_BUFFER_ALIGNMENT = 16 };

static const char *role_of(const ig_port *port)
{
    return port->is_output ? "output" : "input";
}

static ingot_status check_memory(const ig_port *port, const void *data, size_t bytes,
                                 ingot_memory memory, ingot_error *error)
{
    if (memory != INGOT_MEMORY_HOST && memory != INGOT_MEMORY_DEVICE)
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "%s '%s': %d is not a kind of memory",
                       role_of(port), port->info->name, (int)memory);
    if (!data && bytes)
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "%s '%s' is bound to %zu bytes at NULL",
                       role_of(port), port->info->name, bytes);
    return INGOT_OK;
}

static void set_kept(ingot_context *context, ig_port *port, bool kept)
{
    if (port->kept == kept || port->sized_by_data) return;
    port->kept = kept;
    size_t output = (size_t)(port - context->ports) - context->engine->interface.input_count;
    for (size_t i = 0; i < context->plan->variant_count; i++)
        ig_runner_keep_output(&context->runners[i], output, kept);
    ig_context_measure_profiles(context);
}

static ingot_status find_output(ingot_context *context, size_t output, ig_port **port,
                                ingot_error *error)
{
    IG_REQUIRE(error, context);
    const ig_interface *interface = &context->engine->interface;
    IG_TRY(ig_check_index("output", output, interface->output_count, error));
    *port = &context->ports[interface->input_count + output];
    return INGOT_OK;
}

static ingot_status bind_port(ingot_context *context, ig_port *port, void *data, size_t bytes,
                              ingot_memory memory, ingot_error *error)
{
    IG_TRY(check_memory(port, data, bytes, memory, error));
    set_kept(context, port, false);
    port->data = data;
    port->room = bytes;
    port->memory = memory;
    if (context->device->kind == INGOT_DEVICE_CPU)
        port->staged = (uintptr_t)data % ingot_dtype_size(port->info->dtype) != 0;
    else
        port->staged = memory == INGOT_MEMORY_HOST || (uintptr_t)data % GPU_BUFFER_ALIGNMENT != 0;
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
    ig_port *port;
    IG_TRY(find_output(context, output, &port, error));
    return bind_port(context, port, data, bytes, memory, error);
}

ingot_status ingot_context_keep_output(ingot_context *context, size_t output, ingot_error *error)
{
    ig_port *port;
    IG_TRY(find_output(context, output, &port, error));
    set_kept(context, port, true);
    port->data = NULL;
    port->room = 0;
    return INGOT_OK;
}

static bool stays_in_context(const ig_port *port)
{
    return port->kept || port->sized_by_data;
}

/* The most that a run may touch of the caller's memory. */
static size_t reach_of(const ig_port *port)
{
    return stays_in_context(port) ? port->room : port->bytes;
}

static bool overlap(const ig_port *a, const ig_port *b)
{
    uintptr_t first = (uintptr_t)a->data, second = (uintptr_t)b->data;
    return reach_of(a) && reach_of(b) &&
           (first < second ? second - first < reach_of(a) : first - second < reach_of(b));
}

static ingot_status check_room(const ig_port *port, size_t room, ingot_error *error)
{
    if (port->bytes <= room) return INGOT_OK;
    return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "%s '%s' needs %zu bytes %s, but is bound to %zu",
                   role_of(port), port->info->name, port->bytes,
                   port->sized_by_data ? "for this data" : "at these shapes", room);
}

static ingot_status check_binding(const ingot_context *context, const ig_port *port,
                                  ingot_error *error)
{
    if (!stays_in_context(port)) {
        if (port->bytes && !port->data)
            return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "%s '%s' is not bound to any memory",
                           role_of(port), port->info->name);
        IG_TRY(check_room(port, port->room, error));
    }
    for (const ig_port *other = context->ports; port->is_output && other < port; other++)
        if (overlap(port, other))
            return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                           "the memory of output '%s' overlaps that of %s '%s'", port->info->name,
                           role_of(other), other->info->name);
    return INGOT_OK;
}

static bool is_staged(const ig_port *port)
{
    return port->staged || stays_in_context(port);
}

static void **address_of(const ingot_context *context, const ig_port *port)
{
    return &context->runner->addresses[port->value->place.buffer];
}

/* What the profiles ask for is only a wish: the shapes at hand may need far less. */
static void reserve_if_possible(const ig_run *run, ig_area *area, size_t *bytes)
{
    if (!run->captured && ig_run_reserve(run, area, *bytes, 0, NULL) != INGOT_OK) *bytes = 0;
}

static ingot_status take_port(ingot_context *context, ig_port *port, const ig_run *run,
                              ingot_error *error)
{
    int buffer = port->value->place.buffer;
    if (ig_is_held(context->runner->variant->graph, buffer) ||
        ig_lies_in_scratch(context->runner, buffer))
        return INGOT_OK;
    *address_of(context, port) = port->data;
    if (!is_staged(port)) return INGOT_OK;
    reserve_if_possible(run, &port->staging, &port->most_bytes);
    IG_TRY(ig_run_reserve(run, &port->staging, port->bytes, 0, error));
    *address_of(context, port) = port->staging.data;
    if (port->is_output || port->bytes == 0) return INGOT_OK;
    ig_copy_kind kind = port->memory == INGOT_MEMORY_DEVICE ? IG_ON_DEVICE : IG_TO_DEVICE;
    return context->device->calls->copy(context->device, port->staging.data, port->data,
                                        port->bytes, kind, run->stream, error);
}

ingot_status ig_context_take_inputs(ingot_context *context, const ig_run *run, ingot_error *error)
{
    for (size_t i = 0; i < context->port_count; i++)
        IG_TRY(check_binding(context, &context->ports[i], error));
    reserve_if_possible(run, &context->scratch, &context->most_scratch_bytes);
    for (size_t i = 0; i < context->port_count; i++)
        IG_TRY(take_port(context, &context->ports[i], run, error));
    return INGOT_OK;
}

static ingot_status copy_out(const ingot_context *context, const ig_port *port, void *to,
                             ingot_memory memory, void *stream, ingot_error *error)
{
    if (port->bytes == 0) return INGOT_OK;
    ig_copy_kind kind = memory == INGOT_MEMORY_DEVICE ? IG_ON_DEVICE : IG_TO_HOST;
    return context->device->calls->copy(context->device, to, *address_of(context, port),
                                        port->bytes, kind, stream, error);
}

ingot_status ig_context_give_outputs(ingot_context *context, const ig_run *run, ingot_error *error)
{
    const ig_graph *graph = context->runner->variant->graph;
    ingot_status fits = INGOT_OK;
    for (size_t i = graph->input_count; i < context->port_count; i++) {
        ig_port *port = &context->ports[i];
        port->bytes = context->runner->dim_values[graph->buffers[port->value->place.buffer].bytes];
        if (!is_staged(port) || !port->data) continue;
        if (port->bytes <= port->room)
            IG_TRY(copy_out(context, port, port->data, port->memory, run->stream, error));
        else
            fits = check_room(port, port->room, error);
    }
    context->has_run = true;
    return fits;
}

static ingot_status read_now(ingot_context *context, const ig_port *port, void *data,
                             ingot_memory memory, ingot_error *error)
{
    IG_TRY(ig_context_wait(context, error));
    IG_TRY(copy_out(context, port, data, memory, context->queue.stream, error));
    return context->device->calls->synchronize(context->device, context->queue.stream, error);
}

static ingot_status check_readable(const ingot_context *context, const ig_port *port,
                                   ingot_error *error)
{
    if (!stays_in_context(port))
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                       "output '%s' is neither kept nor sized by the data: runs write it to the "
                       "memory that it is bound to",
                       port->info->name);
    if (context->has_run) return INGOT_OK;
    return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                   "output '%s' cannot be read: no run has ended since the shapes, or the outputs "
                   "to keep, were set",
                   port->info->name);
}

ingot_status ingot_context_output_data(ingot_context *context, size_t output, const void **data,
                                       ingot_error *error)
{
    IG_REQUIRE(error, data);
    *data = NULL;
    ig_port *port;
    IG_TRY(find_output(context, output, &port, error));
    IG_TRY(check_readable(context, port, error));
    *data = *address_of(context, port);
    return INGOT_OK;
}

ingot_status ingot_context_read_output(ingot_context *context, size_t output, void *data,
                                       size_t bytes, ingot_memory memory, ingot_error *error)
{
    ig_port *port;
    IG_TRY(find_output(context, output, &port, error));
    IG_TRY(check_memory(port, data, bytes, memory, error));
    IG_TRY(check_readable(context, port, error));
    IG_TRY(check_room(port, bytes, error));
    IG_TRY(context->device->calls->enter(context->device, error));
    ingot_status status = read_now(context, port, data, memory, error);
    context->device->calls->leave(context->device);
    return status;
}
