/* The memory and events of the batches in flight, and the three streams that they pass through. */
#include "copier.h"

ingot_status ig_vision_open_slots(ingot_vision *vision, ingot_error *error)
{
    const ingot_engine *device = vision->device;
    TRY(ingot_stream_create(device, &vision->upload_stream, error));
    TRY(ingot_stream_create(device, &vision->stream, error));
    TRY(ingot_stream_create(device, &vision->post_stream, error));
    for (batch_slot *slot = vision->slots; slot < vision->slots + SLOT_COUNT; slot++)
        for (int i = 0; i < MARK_COUNT; i++)
            TRY(ingot_event_create(device, &slot->marks[i], error));
    return ig_vision_create_copier(device, vision->upload_stream, 2 * vision->info.batch,
                                   &vision->copier, error);
}

void ig_vision_drain(const ingot_vision *vision)
{
    void *streams[] = {vision->upload_stream, vision->stream, vision->post_stream};
    for (size_t i = 0; i < COUNT(streams); i++)
        if (streams[i]) ingot_stream_synchronize(vision->device, streams[i], NULL);
}

void ig_vision_close_slots(ingot_vision *vision)
{
    const ingot_engine *device = vision->device;
    ig_vision_drain(vision);
    ig_vision_free_copier(vision->copier);
    for (batch_slot *slot = vision->slots; slot < vision->slots + SLOT_COUNT; slot++) {
        for (int i = 0; i < MARK_COUNT; i++) ingot_event_free(device, slot->marks[i]);
        const mirror *mirrors[] = {&slot->table, &slot->pixels, &slot->results};
        for (size_t i = 0; i < COUNT(mirrors); i++) {
            ingot_pinned_free(device, mirrors[i]->host);
            ingot_device_free(device, mirrors[i]->device);
        }
    }
    ingot_stream_free(device, vision->upload_stream);
    ingot_stream_free(device, vision->stream);
    ingot_stream_free(device, vision->post_stream);
}

/* Freeing stalls a GPU, so memory that has had to grow gets some to spare. */
static ingot_status grow(const ingot_engine *device, bool pinned, uint8_t **data, size_t *room,
                         size_t bytes, ingot_error *error)
{
    if (bytes <= *room) return INGOT_OK;
    if (*room) bytes += bytes / 4;
    (pinned ? ingot_pinned_free : ingot_device_free)(device, *data);
    *room = 0;
    TRY((pinned ? ingot_pinned_alloc : ingot_device_alloc)(device, bytes, (void **)data, error));
    *room = bytes;
    return INGOT_OK;
}

ingot_status ig_vision_reserve(const ingot_vision *vision, mirror *memory, size_t host_bytes,
                               size_t device_bytes, ingot_error *error)
{
    TRY(grow(vision->device, true, &memory->host, &memory->host_bytes, host_bytes, error));
    return grow(vision->device, false, &memory->device, &memory->device_bytes, device_bytes, error);
}

ingot_status ig_vision_mark(const ingot_vision *vision, batch_slot *slot, mark which,
                            ingot_error *error)
{
    void *stream = which <= UPLOAD_END    ? vision->upload_stream
                   : which <= NETWORK_END ? vision->stream
                                          : vision->post_stream;
    return ingot_event_record(vision->device, slot->marks[which], stream, error);
}

ingot_status ig_vision_enqueue_slot(ingot_vision *vision, batch_slot *slot, slot_work pre,
                                    slot_work post, ingot_error *error)
{
    const ingot_engine *device = vision->device;
    TRY(ig_vision_mark(vision, slot, UPLOAD_END, error));
    TRY(ig_vision_reserve(vision, &slot->results, slot->result_bytes, slot->result_bytes, error));
    TRY(ig_vision_bind_slot_outputs(vision, (size_t)(slot - vision->slots), error));

    TRY(ingot_stream_wait(device, vision->stream, slot->marks[UPLOAD_END], error));
    TRY(ig_vision_mark(vision, slot, PRE_START, error));
    TRY(pre(vision, slot, error));
    TRY(ig_vision_mark(vision, slot, PRE_END, error));
    TRY(ingot_context_enqueue(vision->model.context, vision->stream, error));
    TRY(ig_vision_mark(vision, slot, NETWORK_END, error));

    TRY(ingot_stream_wait(device, vision->post_stream, slot->marks[NETWORK_END], error));
    TRY(ig_vision_mark(vision, slot, POST_START, error));
    TRY(ig_vision_fetch_outputs(vision, error));
    TRY(post(vision, slot, error));
    TRY(ig_vision_mark(vision, slot, POST_END, error));
    if (!vision->model.outputs_by_slot)
        TRY(ingot_stream_wait(device, vision->stream, slot->marks[POST_END], error));
    TRY(ingot_stream_copy(device, vision->post_stream, slot->results.host, slot->results.device,
                          slot->result_bytes, INGOT_COPY_TO_HOST, error));
    return ig_vision_mark(vision, slot, DOWNLOAD_END, error);
}

ingot_status ig_vision_await_slot(const ingot_vision *vision, const batch_slot *slot,
                                  ingot_stage_times *times, ingot_error *error)
{
    const struct {
        mark start;
        double *total;
    } stages[] = {{UPLOAD_START, &times->upload},
                  {PRE_START, &times->pre},
                  {PRE_END, &times->network},
                  {POST_START, &times->post},
                  {POST_END, &times->download}};
    for (size_t i = 0; i < COUNT(stages); i++) {
        ingot_event *const *marks = slot->marks + stages[i].start;
        double milliseconds;
        TRY(ingot_event_elapsed(vision->device, marks[0], marks[1], &milliseconds, error));
        *stages[i].total += milliseconds;
    }
    return INGOT_OK;
}
