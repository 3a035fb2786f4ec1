#include "engine/queue.h"

#include "engine/nvtx.h"
#include "engine/step.h"

enum { MAX_REPEATS = 16 };
static const double enough_milliseconds = 0.25;

ingot_status ig_launch_init(ig_device *device, const ig_step *step, const ig_kernel *kernel,
                            ig_arena *arena, ig_launch *launch, ingot_error *error)
{
    size_t bytes = ig_step_calls(device, step)->launch_bytes(kernel);
    uint8_t *room = ig_arena_array(arena, bytes + IG_DEVICE_ALIGNMENT, 1);
    if (!room) return IG_NO_MEMORY(error);
    *launch = (ig_launch){step, kernel, .state = room + -(uintptr_t)room % IG_DEVICE_ALIGNMENT};
    return INGOT_OK;
}

ingot_status ig_launch_bind(ig_device *device, const ig_launch *launch, ig_operands operands,
                            ingot_error *error)
{
    operands.outputs = operands.inputs + launch->step->node->input_count;
    ingot_status status =
        ig_step_calls(device, launch->step)->bind(launch->kernel, &operands, launch->state, error);
    if (status != INGOT_OK) ig_blame_step(launch->step, error);
    return status;
}

/* A profiler sees the second layer's range inside the first's. */
static void run_chain(ig_device *device, const ig_launch pair[2])
{
    int marks = ig_nvtx_push(pair[0].step);
    marks += ig_nvtx_push(pair[1].step);
    ig_step_calls(device, pair[0].step)->launch_chain(pair[0].state, pair[1].state);
    while (marks--) ig_nvtx_pop();
}

ingot_status ig_batch_run(ig_device *device, const ig_batch *batch, void *stream,
                          ingot_error *error)
{
    if (batch->recording) return device->calls->replay(device, batch->recording, stream, error);
    const ig_launch *end = batch->launches + batch->count;
    for (int repeat = 0; repeat < batch->repeats; repeat++) {
        for (const ig_launch *at = batch->launches; at < end; at++) {
            if (at->skip) continue;
            if (batch->stop) IG_TRY(ig_stop_check(batch->stop, error));
            if (at->leads_chain && at + 1 < end && !at[1].skip) {
                run_chain(device, at++);
                continue;
            }
            bool marked = ig_nvtx_push(at->step);
            ingot_status status =
                ig_step_calls(device, at->step)->launch(at->kernel, at->state, stream, error);
            if (marked) ig_nvtx_pop();
            if (status == INGOT_OK) continue;
            ig_blame_step(at->step, error);
            return status;
        }
    }
    return INGOT_OK;
}

void ig_batch_forget(ig_device *device, ig_batch *batch)
{
    if (batch->recording) device->calls->recording_free(device, batch->recording);
    batch->recording = NULL;
}

int ig_repeats_for(double milliseconds)
{
    if (milliseconds * MAX_REPEATS <= enough_milliseconds) return MAX_REPEATS;
    return 1 + (int)(enough_milliseconds / milliseconds);
}

ingot_status ig_queue_open(ig_device *device, ig_queue *queue, ingot_error *error)
{
    *queue = (ig_queue){.device = device};
    IG_TRY(device->calls->stream_create(device, &queue->stream, error));
    IG_TRY(device->calls->event_create(device, &queue->start, error));
    return device->calls->event_create(device, &queue->end, error);
}

void ig_queue_close(ig_queue *queue)
{
    ig_device *device = queue->device;
    if (queue->stream) {
        device->calls->synchronize(device, queue->stream, NULL);
        device->calls->stream_free(device, queue->stream);
    }
    if (queue->start) device->calls->event_free(device, queue->start);
    if (queue->end) device->calls->event_free(device, queue->end);
    *queue = (ig_queue){0};
}

ingot_status ig_queue_record(const ig_queue *queue, ig_batch *batch, ingot_error *error)
{
    ig_device *device = queue->device;
    if (!device->calls->record_begin || batch->recording) return INGOT_OK;
    IG_TRY(device->calls->record_begin(device, queue->stream, error));
    ingot_status launched = ig_batch_run(device, batch, queue->stream, error);
    ig_recording *recording = NULL;
    ingot_status ended = device->calls->record_end(device, queue->stream, &recording,
                                                   launched == INGOT_OK ? error : NULL);
    if (ended == INGOT_OK) batch->recording = recording;
    if (launched == INGOT_OK) return ended;
    ig_batch_forget(device, batch);
    return launched;
}

ingot_status ig_queue_time(const ig_queue *queue, const ig_batch *batch, int runs,
                           double *milliseconds, ingot_error *error)
{
    ig_device *device = queue->device;
    if (batch->recording) IG_TRY(ig_batch_run(device, batch, queue->stream, error));
    IG_TRY(device->calls->event_record(device, queue->start, queue->stream, error));
    for (int run = 0; run < runs; run++) IG_TRY(ig_batch_run(device, batch, queue->stream, error));
    IG_TRY(device->calls->event_record(device, queue->end, queue->stream, error));
    IG_TRY(device->calls->event_wait(device, queue->start, queue->end, milliseconds, error));
    *milliseconds /= (double)runs * batch->repeats;
    return INGOT_OK;
}
