/* Finding room for a segment, binding its launches, and running them. */
#include "engine/runner.h"
#include "engine/step.h"

#include <math.h>
#include <string.h>

enum { LAYER_TIMINGS = 3 };

ingot_status ig_run_reserve(const ig_run *run, ig_area *area, size_t bytes, size_t kept,
                            ingot_error *error)
{
    if (bytes <= area->size) return INGOT_OK;
    if (run->captured)
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                       "the context cannot allocate while the stream is being captured: run it "
                       "once at these shapes before the capture");
    ig_device *device = run->runner->device;
    if (area->data) IG_TRY(device->calls->synchronize(device, run->stream, error));
    if (kept == 0) return ig_area_reserve(device, area, bytes, error);
    ig_area larger = {0};
    IG_TRY(ig_area_reserve(device, &larger, bytes, error));
    ingot_status status = ig_copy_now(device, larger.data, area->data, kept, IG_ON_DEVICE, error);
    ig_area_free(device, area);
    *area = larger;
    return status;
}

static size_t with_spare_room(const ig_area *area, size_t bytes)
{
    return bytes > area->size && area->data && bytes / 2 < area->size ? 2 * area->size : bytes;
}

ingot_status ig_run_hold(const ig_run *run, int buffer, size_t bytes, size_t kept,
                         ingot_error *error)
{
    ig_runner *runner = run->runner;
    ig_area *area = &runner->held[buffer];
    const ig_graph *graph = runner->variant->graph;
    if (kept || ig_dim_stage(graph->dims, graph->buffers[buffer].bytes) != IG_ZERO)
        bytes = with_spare_room(area, bytes);
    IG_TRY(ig_run_reserve(run, area, bytes, kept, error));
    runner->addresses[buffer] = area->data;
    return INGOT_OK;
}

static ingot_status find_addresses(const ig_run *run, const ig_segment *segment,
                                   ig_segment_state *state, ingot_error *error)
{
    ig_runner *runner = run->runner;
    const ig_graph *graph = runner->variant->graph;
    size_t bytes = state->scratch_bytes;
    if (segment->stage != IG_ZERO) bytes = with_spare_room(run->scratch, bytes);
    IG_TRY(ig_run_reserve(run, run->scratch, bytes, 0, error));
    uint8_t *scratch = run->scratch->data;
    for (size_t i = 0; i < segment->use_count; i++) {
        int buffer = segment->uses[i].buffer;
        if (ig_lies_in_scratch(runner, buffer)) {
            runner->addresses[buffer] =
                scratch ? scratch + state->blocks[state->block_of[i]].offset : NULL;
        } else if (segment->uses[i].written && ig_is_held(graph, buffer)) {
            IG_TRY(ig_run_hold(run, buffer, runner->dim_values[graph->buffers[buffer].bytes], 0,
                               error));
        }
        state->addresses[i] = runner->addresses[buffer];
    }
    state->addresses[segment->use_count] = scratch ? scratch + state->workspace_offset : NULL;
    return INGOT_OK;
}

static bool uses_moved_buffer(const ig_runner *runner, const ig_step *step)
{
    for (int i = 0; i < ig_step_value_count(step); i++)
        if (runner->moved[ig_step_value(step, i)->place.buffer]) return true;
    return false;
}

/* To the slice from this image on, if the step is part of a sweep. */
static ingot_status bind_step(ig_runner *runner, const ig_segment *segment,
                              const ig_segment_state *state, int at, int64_t image,
                              ingot_error *error)
{
    const ig_launch *launch = &runner->launches[segment->first_step + at];
    const ig_sweep *sweep = &state->sweep_of[at];
    ig_step_tensors(launch->step, runner->dim_values, runner->addresses, runner->tensors);
    if (sweep->slice)
        ig_slice_tensors(launch->step, sweep, image, runner->holds_a_slice, runner->tensors);
    const ig_operands operands = {.dim_values = runner->dim_values,
                                  .inputs = runner->tensors,
                                  .packed =
                                      runner->variant->loaded[segment->first_step + at].packed,
                                  .workspace = state->addresses[segment->use_count]};
    return ig_launch_bind(runner->device, launch, operands, error);
}

static ingot_status bind_launches(ig_runner *runner, const ig_segment *segment,
                                  ig_segment_state *state, ingot_error *error)
{
    size_t uses = segment->use_count, bytes = (uses + 1) * sizeof *state->addresses;
    if (state->bound && memcmp(state->addresses, state->bound_addresses, bytes) == 0)
        return INGOT_OK;
    bool all = !state->bound || state->addresses[uses] != state->bound_addresses[uses];
    state->bound = false; /* a failure leaves them half bound */
    for (size_t i = 0; i < uses; i++)
        runner->moved[segment->uses[i].buffer] = state->addresses[i] != state->bound_addresses[i];
    for (int at = 0; at < (int)segment->step_count; at++) {
        const ig_launch *launch = &runner->launches[segment->first_step + at];
        if (!launch->skip && (all || uses_moved_buffer(runner, launch->step)))
            IG_TRY(bind_step(runner, segment, state, at, 0, error));
    }
    memcpy(state->bound_addresses, state->addresses, bytes);
    state->bound = true;
    return INGOT_OK;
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

/* Here no kernel writes what it reads, so repeating each in its turn keeps the data real. A loop's
 * later trips count for what its first took. */
static ingot_status time_layers(const ig_run *run, const ig_segment *segment,
                                ig_segment_state *state, ingot_error *error)
{
    for (size_t i = segment->first_step; i < segment->first_step + segment->step_count; i++) {
        if (run->runner->launches[i].skip) continue;
        ig_batch batch = {.launches = &run->runner->launches[i], .count = 1, .repeats = 1};
        ingot_status status = state->timed
                                  ? ig_batch_run(run->runner->device, &batch, run->stream, error)
                                  : time_layer(run->queue, &batch, &run->step_times[i], error);
        ig_batch_forget(run->runner->device, &batch);
        IG_TRY(status);
        run->layer_times[i] += run->step_times[i];
    }
    state->timed = true;
    return INGOT_OK;
}

static ingot_status run_steps(const ig_run *run, ig_batch batch, int first, int end,
                              ingot_error *error)
{
    batch.launches += first;
    batch.count = (size_t)(end - first);
    return ig_batch_run(run->runner->device, &batch, run->stream, error);
}

/* `whole` has all of the segment's launches. */
static ingot_status run_with_sweeps(const ig_run *run, const ig_segment *segment,
                                    const ig_segment_state *state, ig_batch whole,
                                    ingot_error *error)
{
    int done = 0;
    for (int at = 0; at < (int)whole.count; at = state->sweep_of[at].last + 1) {
        const ig_sweep *sweep = &state->sweep_of[at];
        if (!sweep->slice) continue;
        IG_TRY(run_steps(run, whole, done, sweep->first, error));
        done = sweep->last + 1;
        for (int64_t image = 0; image < sweep->images; image += sweep->slice) {
            for (int step = sweep->first; step < done; step++)
                IG_TRY(bind_step(run->runner, segment, state, step, image, error));
            IG_TRY(run_steps(run, whole, sweep->first, done, error));
        }
    }
    return run_steps(run, whole, done, (int)whole.count, error);
}

ingot_status ig_run_segment(const ig_run *run, size_t index, ingot_error *error)
{
    ig_runner *runner = run->runner;
    const ig_segment *segment = &runner->variant->schedule.segments[index];
    ig_segment_state *state = &runner->segments[index];
    IG_TRY(ig_size_segment(runner, index, error));
    if (segment->step_count == 0) return INGOT_OK;
    IG_TRY(find_addresses(run, segment, state, error));
    ig_batch direct = {.launches = runner->launches + segment->first_step,
                       .count = segment->step_count,
                       .repeats = 1,
                       .stop = runner->device->kind == INGOT_DEVICE_CPU ? run->stop : NULL};
    if (run->captured || run->layer_times || !runner->device->calls->record_begin) {
        IG_TRY(bind_launches(runner, segment, state, error));
        return run->layer_times ? time_layers(run, segment, state, error)
                                : run_with_sweeps(run, segment, state, direct, error);
    }
    ig_bytes key[] = {{&state->sizes, sizeof state->sizes},
                      {state->addresses, (segment->use_count + 1) * sizeof *state->addresses}};
    ig_replay *replay = ig_replay_cache_use(&state->replays, runner->device,
                                            ig_digest_of_pieces(key, IG_COUNT(key)));
    if (!replay->batch.recording) {
        replay->batch = direct;
        IG_TRY(bind_launches(runner, segment, state, error));
        /* Recording pays only for a key that repeats. If it fails, direct launches still work. */
        if (replay->uses == 2 || run->record) ig_queue_record(run->queue, &replay->batch, NULL);
    }
    return ig_batch_run(runner->device, &replay->batch, run->stream, error);
}
