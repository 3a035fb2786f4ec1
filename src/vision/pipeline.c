/* Batches of frames in, and their results out in the same order. */
#include "state.h"

#include <stdlib.h>
#include <string.h>

static ingot_status check_takes_frames(const ingot_vision *vision, ingot_error *error)
{
    if (vision->task) return INGOT_OK;
    if (vision->only_prepares) return INVALID(error, "a preparer does not run the model");
    return INVALID(error, "this segmenter takes volumes, not frames");
}

static ingot_status check_batch(const ingot_vision *vision, const ingot_frame *frames, size_t count,
                                ingot_error *error)
{
    if (count < 1 || count > vision->info.batch)
        return INVALID(error, "%zu frames are submitted, but a batch has from 1 to %zu", count,
                       vision->info.batch);
    return ig_vision_check_frames(frames, count, error);
}

static ingot_status queue_upload(ingot_vision *vision, batch_slot *slot, const ingot_frame *frames,
                                 size_t count, ingot_error *error)
{
    size_t batch = vision->info.batch;
    size_t table_bytes = aligned(batch * sizeof *slot->rows) + batch * sizeof(float[4]);
    TRY(ig_vision_reserve(vision, &slot->table, table_bytes, table_bytes, error));
    slot->rows = memset(slot->table.host, 0, table_bytes);
    slot->count = count;
    slot->padded_count = vision->model.input.declared.dims[0] == INGOT_DYNAMIC ? count : batch;
    for (size_t i = 0; i < count; i++) slot->rows[i] = ig_vision_row_of(&frames[i]);
    TRY(ig_vision_place_frames(vision, slot, error));
    if (vision->task) TRY(vision->task->plan(vision, slot, error));

    TRY(ig_vision_mark(vision, slot, UPLOAD_START, error));
    TRY(ig_vision_upload_frames(vision, slot, frames, error));
    /* On the main stream, this copy would wait behind the next batch's frames. */
    return ingot_stream_copy(vision->device, vision->upload_stream, slot->table.device,
                             slot->table.host, table_bytes, INGOT_COPY_TO_DEVICE, error);
}

static ingot_status submit(ingot_vision *vision, const ingot_frame *frames, size_t count,
                           ingot_error *error)
{
    batch_slot *slot = &vision->slots[(vision->oldest + vision->pending) % SLOT_COUNT];
    ingot_status status = queue_upload(vision, slot, frames, count, error);
    if (status == INGOT_OK)
        status = ig_vision_enqueue_slot(vision, slot, ig_vision_enqueue_pre, vision->task->enqueue,
                                        error);
    if (status == INGOT_OK)
        vision->pending++;
    else
        ig_vision_drain(vision); /* the caller may now free the frames */
    return status;
}

/* The results being filled. `kept` holds their pointers, then them, then their contents. */
typedef struct {
    const ingot_frame_result **pointers;
    ingot_frame_result *results;
    uint8_t *contents;
} gathering;

static size_t content_bytes(const ingot_vision *vision, int64_t width, int64_t height)
{
    return round_up(vision->task->kept_bytes(vision, (size_t)(width * height)), sizeof(float));
}

static ingot_status start_gathering(ingot_vision *vision, size_t count, size_t contents,
                                    gathering *g, ingot_error *error)
{
    size_t bytes = count * (sizeof *g->pointers + sizeof *g->results) + contents + 1;
    vision->result = (ingot_vision_result){0};
    if (bytes > vision->kept_bytes) {
        free(vision->kept);
        vision->kept_bytes = 0;
        if (!(vision->kept = malloc(bytes))) return NO_MEMORY(error);
        vision->kept_bytes = bytes;
    }
    g->pointers = (const ingot_frame_result **)vision->kept;
    g->results = (ingot_frame_result *)(g->pointers + count);
    g->contents = (uint8_t *)(g->results + count);
    vision->result.frames = g->pointers;
    return INGOT_OK;
}

static const batch_slot *take_oldest(ingot_vision *vision)
{
    const batch_slot *slot = &vision->slots[vision->oldest];
    /* One batch at a time keeps to one slot, and so to one set of memory and recordings. */
    vision->oldest = --vision->pending ? (vision->oldest + 1) % SLOT_COUNT : 0;
    return slot;
}

static ingot_status gather(ingot_vision *vision, const batch_slot *slot, gathering *g,
                           ingot_error *error)
{
    TRY(ig_vision_await_slot(vision, slot, &vision->result.times, error));
    for (size_t i = 0; i < slot->count; i++) {
        const ingot_frame_row *row = &slot->rows[i];
        ingot_frame_result *result = &g->results[vision->result.count];
        *result = (ingot_frame_result){.width = (int)row->width, .height = (int)row->height};
        TRY(vision->task->unpack(vision, slot, i, g->contents, result, error));
        g->contents += content_bytes(vision, row->width, row->height);
        g->pointers[vision->result.count++] = result;
    }
    return INGOT_OK;
}

ingot_status ingot_vision_submit(ingot_vision *vision, const ingot_frame *frames, size_t count,
                                 ingot_error *error)
{
    REQUIRE(error, vision);
    REQUIRE(error, frames);
    TRY(check_takes_frames(vision, error));
    TRY(check_batch(vision, frames, count, error));
    if (vision->pending == SLOT_COUNT)
        return INVALID(error, "%d batches are in flight already: collect one first", SLOT_COUNT);
    return submit(vision, frames, count, error);
}

static ingot_status prepare(ingot_vision *vision, const ingot_frame *frames, size_t count,
                            ingot_host_tensor *input, ingot_error *error)
{
    batch_slot *slot = &vision->slots[0];
    TRY(queue_upload(vision, slot, frames, count, error));
    *input = (ingot_host_tensor){
        vision->model.input.dtype,
        .shape = ig_vision_shape_of_input(&vision->model, slot->padded_count, slot->size)};
    size_t bytes = ig_vision_bytes_of(input->dtype, &input->shape);
    TRY(ig_vision_reserve(vision, &slot->results, bytes, 0, error));
    input->data = slot->results.host;
    TRY(ingot_stream_synchronize(vision->device, vision->upload_stream, error));
    TRY(ig_vision_enqueue_pre(vision, slot, error));
    TRY(ingot_stream_copy(vision->device, vision->stream, slot->results.host,
                          vision->model.input.data, bytes, INGOT_COPY_TO_HOST, error));
    return ingot_stream_synchronize(vision->device, vision->stream, error);
}

ingot_status ingot_vision_prepare(ingot_vision *preparer, const ingot_frame *frames, size_t count,
                                  ingot_host_tensor *input, ingot_error *error)
{
    REQUIRE(error, preparer);
    REQUIRE(error, frames);
    REQUIRE(error, input);
    if (!preparer->only_prepares) return INVALID(error, "it was not made as a preparer");
    TRY(check_batch(preparer, frames, count, error));
    ingot_status status = prepare(preparer, frames, count, input, error);
    if (status != INGOT_OK) ig_vision_drain(preparer);
    return status;
}

ingot_status ingot_vision_collect(ingot_vision *vision, const ingot_vision_result **result,
                                  ingot_error *error)
{
    REQUIRE(error, result);
    *result = NULL;
    REQUIRE(error, vision);
    if (!vision->pending) return INVALID(error, "no batch is in flight");
    const batch_slot *slot = take_oldest(vision);
    size_t contents = 0;
    for (size_t i = 0; i < slot->count; i++)
        contents += content_bytes(vision, slot->rows[i].width, slot->rows[i].height);
    gathering g;
    ingot_status status = start_gathering(vision, slot->count, contents, &g, error);
    if (status == INGOT_OK) status = gather(vision, slot, &g, error);
    if (status == INGOT_OK)
        *result = &vision->result;
    else
        ig_vision_drain(vision);
    return status;
}

static ingot_status run_batches(ingot_vision *vision, const ingot_frame *frames, size_t count,
                                ingot_error *error)
{
    size_t contents = 0;
    for (size_t i = 0; i < count; i++)
        contents += content_bytes(vision, frames[i].width, frames[i].height);
    gathering g;
    TRY(start_gathering(vision, count, contents, &g, error));
    for (size_t sent = 0; sent < count || vision->pending;) {
        size_t batch = count - sent < vision->info.batch ? count - sent : vision->info.batch;
        if (batch && vision->pending < SLOT_COUNT) {
            TRY(submit(vision, frames + sent, batch, error));
            sent += batch;
        } else {
            TRY(gather(vision, take_oldest(vision), &g, error));
        }
    }
    return INGOT_OK;
}

ingot_status ingot_vision_run(ingot_vision *vision, const ingot_frame *frames, size_t count,
                              const ingot_vision_result **result, ingot_error *error)
{
    REQUIRE(error, result);
    *result = NULL;
    REQUIRE(error, vision);
    if (count) {
        REQUIRE(error, frames);
    }
    TRY(check_takes_frames(vision, error));
    if (vision->pending) return INVALID(error, "batches are in flight: collect them before a run");
    TRY(ig_vision_check_frames(frames, count, error));
    ingot_status status = run_batches(vision, frames, count, error);
    if (status == INGOT_OK) {
        *result = &vision->result;
    } else {
        ig_vision_drain(vision);
        vision->oldest = vision->pending = 0;
    }
    return status;
}

size_t ingot_vision_pending(const ingot_vision *vision)
{
    return vision ? vision->pending : 0;
}

void *ingot_vision_stream(const ingot_vision *vision)
{
    return vision ? vision->stream : NULL;
}
