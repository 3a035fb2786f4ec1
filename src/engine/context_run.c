#include "engine/arguments.h"
#include "engine/context.h"

#include <math.h>

enum { LAYER_TIMINGS = 3 };

/* What a public call does between copying the inputs in and the outputs out. */
typedef struct request {
    ingot_status (*work)(ingot_context *, const struct request *, ingot_error *);
    void *stream;
    bool blocking, captured;
    int runs;
    double *milliseconds;
} request;

static ingot_status copy_staged(const ingot_context *context, bool outputs, void *stream,
                                ingot_error *error)
{
    ig_device *device = context->device;
    for (const ig_port *port = context->ports; port < context->ports + context->port_count;
         port++) {
        if (port->is_output != outputs || !port->staged || port->bytes == 0) continue;
        ig_copy_kind kind = outputs ? IG_TO_HOST : IG_TO_DEVICE;
        if (port->memory == INGOT_MEMORY_DEVICE) kind = IG_ON_DEVICE;
        void *own = port->staging.data;
        IG_TRY(device->calls->copy(device, outputs ? port->data : own, outputs ? own : port->data,
                                   port->bytes, kind, stream, error));
    }
    return INGOT_OK;
}

static ig_batch all_launches(const ingot_context *context)
{
    return (ig_batch){context->launches, context->plan->step_count, 1, NULL};
}

/* The cache's entry for the current shapes and addresses, ready to run. */
static ingot_status find_replay(ingot_context *context, ig_replay **out, ingot_error *error)
{
    ig_replay *replay = ig_replay_cache_use(&context->replays, context->device, context->key);
    *out = replay;
    if (replay->batch.recording) return INGOT_OK;
    replay->batch = all_launches(context);
    return ig_context_bind_launches(context, error);
}

static ingot_status run_once(ingot_context *context, const request *r, ingot_error *error)
{
    if (r->captured) {
        IG_TRY(ig_context_bind_launches(context, error));
        ig_batch direct = all_launches(context);
        return ig_batch_run(context->device, &direct, r->stream, error);
    }
    ig_replay *replay;
    IG_TRY(find_replay(context, &replay, error));
    /* Recording pays only for a key that repeats. Should it fail, direct launches still work. */
    if (replay->uses == 2) ig_queue_record(&context->queue, &replay->batch, NULL);
    return ig_batch_run(context->device, &replay->batch, r->stream, error);
}

static ingot_status time_runs(ingot_context *context, const request *r, ingot_error *error)
{
    ig_replay *replay;
    IG_TRY(find_replay(context, &replay, error));
    IG_TRY(ig_queue_record(&context->queue, &replay->batch, error));
    return ig_queue_time(&context->queue, &replay->batch, r->runs, r->milliseconds, error);
}

static ingot_status time_layer(const ig_queue *queue, ig_batch *batch, double *best,
                               ingot_error *error)
{
    double milliseconds;
    IG_TRY(ig_queue_time(queue, batch, 1, &milliseconds, error));
    batch->repeats = ig_repeats_for(milliseconds);
    IG_TRY(ig_queue_record(queue, batch, error));
    *best = INFINITY;
    for (int i = 0; i < LAYER_TIMINGS; i++) {
        IG_TRY(ig_queue_time(queue, batch, 1, &milliseconds, error));
        *best = fmin(*best, milliseconds);
    }
    return INGOT_OK;
}

/* No kernel writes what it reads, so repeating each in its turn keeps the data real. */
static ingot_status time_layers(ingot_context *context, const request *r, ingot_error *error)
{
    IG_TRY(ig_context_bind_launches(context, error));
    for (size_t i = 0; i < context->plan->step_count; i++) {
        r->milliseconds[i] = 0;
        if (context->launches[i].skip) continue;
        ig_batch batch = {&context->launches[i], 1, 1, NULL};
        ingot_status status = time_layer(&context->queue, &batch, &r->milliseconds[i], error);
        ig_batch_forget(context->device, &batch);
        IG_TRY(status);
    }
    return INGOT_OK;
}

static ingot_status submit(ingot_context *context, const request *r, ingot_error *error)
{
    ig_device *device = context->device;
    /* The last run may be on another stream, and still be using the scratch memory. */
    if (context->pending && !r->captured)
        IG_TRY(device->calls->stream_wait(device, r->stream, context->last_run, error));
    IG_TRY(copy_staged(context, false, r->stream, error));
    IG_TRY(r->work(context, r, error));
    return copy_staged(context, true, r->stream, error);
}

/* Waits for what was submitted, or notes where it ends. */
static ingot_status conclude(ingot_context *context, const request *r, ingot_error *error)
{
    ig_device *device = context->device;
    if (r->captured) return INGOT_OK;
    if (r->blocking) {
        context->pending = false;
        return device->calls->synchronize(device, r->stream, error);
    }
    IG_TRY(device->calls->event_record(device, context->last_run, r->stream, error));
    context->pending = true;
    return INGOT_OK;
}

static ingot_status serve(ingot_context *context, request r, ingot_error *error)
{
    ig_device *device = context->device;
    IG_TRY(ig_context_size(context, error));
    IG_TRY(device->calls->enter(device, error));
    if (r.blocking) r.stream = context->queue.stream;
    r.captured =
        !r.blocking && device->calls->is_recording && device->calls->is_recording(device, r.stream);
    ingot_status status = ig_context_address(context, !r.captured, error);
    if (status == INGOT_OK) {
        status = submit(context, &r, error);
        ingot_status concluded = conclude(context, &r, status == INGOT_OK ? error : NULL);
        if (status == INGOT_OK) status = concluded;
    }
    device->calls->leave(device);
    return status;
}

ingot_status ingot_context_run(ingot_context *context, ingot_error *error)
{
    IG_REQUIRE(error, context);
    return serve(context, (request){.work = run_once, .blocking = true}, error);
}

ingot_status ingot_context_enqueue(ingot_context *context, void *stream, ingot_error *error)
{
    IG_REQUIRE(error, context);
    bool blocking = context->device->kind == INGOT_DEVICE_CPU;
    return serve(context, (request){.work = run_once, .stream = stream, .blocking = blocking},
                 error);
}

ingot_status ingot_context_time(ingot_context *context, int runs, double *milliseconds,
                                ingot_error *error)
{
    IG_REQUIRE(error, context);
    IG_REQUIRE(error, milliseconds);
    if (runs < 1) return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "cannot time %d runs", runs);
    request r = {.work = time_runs, .blocking = true, .runs = runs, .milliseconds = milliseconds};
    return serve(context, r, error);
}

ingot_status ingot_context_time_layers(ingot_context *context, double *milliseconds,
                                       ingot_error *error)
{
    IG_REQUIRE(error, context);
    if (context->plan->step_count) IG_REQUIRE(error, milliseconds);
    request r = {.work = time_layers, .blocking = true, .milliseconds = milliseconds};
    return serve(context, r, error);
}
