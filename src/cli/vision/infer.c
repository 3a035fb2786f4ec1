#include "job.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    cli_job *job;
    ingot_frame *frames; /* of the batch being gathered */
    /* A queue of the slots whose frames are in flight or gathered, as long as the ring. */
    size_t *waiting;
    size_t queued, collected;
} feeder;

static ingot_status check_interrupt(ingot_error *error)
{
    if (cli_check_interrupt(error) == INGOT_OK) return INGOT_OK;
    return CLI_FAIL(error, "cancelled; only the files that were finished are kept");
}

static void add_times(ingot_stage_times *total, const ingot_stage_times *more)
{
    total->upload += more->upload;
    total->pre += more->pre;
    total->network += more->network;
    total->post += more->post;
    total->download += more->download;
}

static ingot_status reserve(cli_buffer *buffer, size_t bytes, ingot_error *error)
{
    if (buffer->data && bytes <= buffer->capacity) return INGOT_OK;
    free(buffer->data);
    *buffer = (cli_buffer){malloc(bytes + 1), bytes};
    return buffer->data ? INGOT_OK : CLI_NO_MEMORY(error);
}

/* The library's results last only until the next collection. */
static ingot_status keep_result(cli_item *item, const ingot_frame_result *result,
                                ingot_error *error)
{
    item->result = *result;
    const void *from = result->detections;
    size_t bytes = result->detection_count * sizeof *result->detections;
    if (result->mask) {
        from = result->mask;
        bytes = cli_mask_size(item);
    } else if (result->label_count) {
        from = result->labels;
        bytes = result->label_count * sizeof *result->labels;
    }
    CLI_TRY(reserve(&item->results, bytes, error));
    if (bytes) memcpy(item->results.data, from, bytes);
    item->result.detections = item->results.data;
    item->result.labels = item->results.data;
    item->result.mask = result->mask ? item->results.data : NULL;
    return INGOT_OK;
}

static ingot_status collect(feeder *feed, ingot_error *error)
{
    cli_job *job = feed->job;
    const ingot_vision_result *result;
    CLI_TRY(ingot_vision_collect(job->vision, &result, error));
    add_times(&job->device_times, &result->times);
    for (size_t i = 0; i < result->count; i++) {
        size_t slot = feed->waiting[feed->collected++ % job->ring.size];
        CLI_TRY(keep_result(&job->items[slot], result->frames[i], error));
        cli_ring_pass(&job->ring, slot, CLI_WRITING);
    }
    return INGOT_OK;
}

/* The library stages it in pinned memory: pinning each slot's own would take longer than a folder.
 */
static ingot_status submit(feeder *feed, size_t count, ingot_error *error)
{
    ingot_vision *vision = feed->job->vision;
    if (!count) return INGOT_OK;
    if (ingot_vision_pending(vision) == feed->job->info->in_flight) CLI_TRY(collect(feed, error));
    return ingot_vision_submit(vision, feed->frames, count, error);
}

static ingot_status drain(feeder *feed, ingot_error *error)
{
    while (ingot_vision_pending(feed->job->vision)) CLI_TRY(collect(feed, error));
    return INGOT_OK;
}

static ingot_status feed_frames(feeder *feed, ingot_error *error)
{
    cli_job *job = feed->job;
    size_t slot, count = 0;
    while (cli_ring_take(&job->ring, CLI_INFERRING, &slot)) {
        CLI_TRY(check_interrupt(error));
        cli_item *item = &job->items[slot];
        bool is_frame = item->kind == CLI_ITEM_FRAME;
        if (is_frame) {
            feed->frames[count++] = cli_frame_of(&item->picture);
            feed->waiting[feed->queued++ % job->ring.size] = slot;
            if (count < job->info->batch) continue;
        }
        CLI_TRY(submit(feed, count, error));
        count = 0;
        if (is_frame) continue;
        /* Else a run of failures could fill the ring behind frames that are never collected. */
        CLI_TRY(drain(feed, error));
        cli_ring_pass(&job->ring, slot, CLI_WRITING);
    }
    CLI_TRY(submit(feed, count, error));
    return drain(feed, error);
}

static ingot_status segment_volume(cli_job *job, cli_item *item, ingot_error *error)
{
    const ig_volume *read = &item->volume;
    ingot_volume volume = {read->voxels, (int)read->channels, (int)read->size[2],
                           (int)read->size[1], (int)read->size[0]};
    item->result = (ingot_frame_result){.width = volume.width, .height = volume.height};
    CLI_TRY(reserve(&item->results, cli_mask_size(item), error));
    item->result.mask = item->results.data;
    ingot_stage_times times;
    CLI_TRY(ingot_vision_run_volume(job->vision, &volume, item->results.data, cli_show_progress,
                                    NULL, &times, error));
    add_times(&job->device_times, &times);
    return INGOT_OK;
}

static ingot_status feed_volumes(cli_job *job, ingot_error *error)
{
    for (size_t slot; cli_ring_take(&job->ring, CLI_INFERRING, &slot);) {
        cli_item *item = &job->items[slot];
        if (item->kind == CLI_ITEM_FRAME && segment_volume(job, item, error) != INGOT_OK) {
            cli_error_set(&item->failure, "'%s': %s", item->source->path, error->message);
            item->kind = CLI_ITEM_FAILURE;
        }
        CLI_TRY(check_interrupt(error));
        cli_ring_pass(&job->ring, slot, CLI_WRITING);
    }
    return INGOT_OK;
}

ingot_status cli_infer_all(cli_job *job, ingot_error *error)
{
    if (job->info->task == INGOT_TASK_SEGMENT_VOLUME) return feed_volumes(job, error);
    feeder feed = {.job = job,
                   .frames = calloc(job->info->batch, sizeof *feed.frames),
                   .waiting = calloc(job->ring.size, sizeof *feed.waiting)};
    ingot_status status =
        feed.frames && feed.waiting ? feed_frames(&feed, error) : CLI_NO_MEMORY(error);
    /* After a failure the device may still be reading pixels, which are about to be freed. */
    const ingot_vision_result *unwanted;
    for (size_t left = ingot_vision_pending(job->vision); left; left--)
        ingot_vision_collect(job->vision, &unwanted, NULL);
    free(feed.frames);
    free(feed.waiting);
    return status;
}
