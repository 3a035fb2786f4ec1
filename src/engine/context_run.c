#include "engine/arguments.h"
#include "engine/context.h"

#include <stdlib.h>

/* What a public call does between taking the inputs and giving the outputs. */
typedef struct request {
    ingot_status (*work)(const ig_run *, const struct request *, ingot_error *);
    void *stream;
    bool blocking, captured;
    int runs;
    double *milliseconds;
} request;

static ingot_status run_once(const ig_run *run, const request *r, ingot_error *error)
{
    (void)r;
    return ig_run_schedule(run, error);
}

/* An untimed run comes first on a GPU, to record it and so that it is busy when the clock starts.
 */
static ingot_status time_runs(const ig_run *run, const request *r, ingot_error *error)
{
    ig_device *device = run->runner->device;
    const ig_queue *queue = run->queue;
    ig_run recording = *run;
    recording.record = true;
    if (device->calls->record_begin) IG_TRY(ig_run_schedule(&recording, error));
    IG_TRY(device->calls->event_record(device, queue->start, run->stream, error));
    for (int i = 0; i < r->runs; i++) IG_TRY(ig_run_schedule(run, error));
    IG_TRY(device->calls->event_record(device, queue->end, run->stream, error));
    IG_TRY(device->calls->event_wait(device, queue->start, queue->end, r->milliseconds, error));
    *r->milliseconds /= r->runs;
    return INGOT_OK;
}

static ingot_status time_layers(const ig_run *run, const request *r, ingot_error *error)
{
    const ig_variant *variant = run->runner->variant;
    ig_run timing = *run;
    timing.layer_times = r->milliseconds;
    timing.step_times = calloc(variant->step_count + 1, sizeof *timing.step_times);
    if (!timing.step_times) return IG_NO_MEMORY(error);
    for (size_t i = 0; i < variant->step_count; i++) r->milliseconds[i] = 0;
    for (size_t i = 0; i < variant->schedule.segment_count; i++)
        run->runner->segments[i].timed = false;
    ig_runner_keep_steps_apart(run->runner, true);
    ingot_status status = ig_run_schedule(&timing, error);
    ig_runner_keep_steps_apart(run->runner, false);
    free(timing.step_times);
    return status;
}

static ingot_status submit(ingot_context *context, const request *r, ingot_error *error)
{
    ig_device *device = context->device;
    const ig_run run = {.runner = context->runner,
                        .scratch = &context->scratch,
                        .queue = &context->queue,
                        .stop = &context->stop,
                        .stream = r->stream,
                        .readback = context->readback,
                        .captured = r->captured};
    /* The last run may be on another stream, and still be using the context's memory. */
    if (context->pending && !r->captured)
        IG_TRY(device->calls->stream_wait(device, r->stream, context->last_run, error));
    context->has_run = false;
    IG_TRY(ig_context_take_inputs(context, &run, error));
    IG_TRY(r->work(&run, r, error));
    return ig_context_give_outputs(context, &run, error);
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
    ingot_status status = submit(context, &r, error);
    ingot_status concluded = conclude(context, &r, status == INGOT_OK ? error : NULL);
    if (status == INGOT_OK) status = concluded;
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

ingot_status ingot_context_set_timeout(ingot_context *context, double seconds, ingot_error *error)
{
    IG_REQUIRE(error, context);
    if (!(seconds >= 0))
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "a timeout cannot be %g seconds", seconds);
    context->stop.timeout = seconds;
    return INGOT_OK;
}

void ingot_context_cancel(ingot_context *context)
{
    if (context) context->stop.cancelled = true;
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
    if (ingot_context_layer_count(context)) IG_REQUIRE(error, milliseconds);
    request r = {.work = time_layers, .blocking = true, .milliseconds = milliseconds};
    return serve(context, r, error);
}
