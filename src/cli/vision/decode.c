#include "job.h"

/* Most pictures fit a slot's first buffer, which then never has to grow. */
enum { FIRST_ROOM_SIDE = 1024 };

static int64_t size_limit(const cli_job *job, int64_t usual)
{
    return job->flags->max_pixels ? job->flags->max_pixels : usual;
}

static ingot_status check_sides(cli_item *item)
{
    const ig_picture *picture = &item->picture;
    if (picture->width <= INGOT_MAX_FRAME_SIDE && picture->height <= INGOT_MAX_FRAME_SIDE)
        return INGOT_OK;
    return CLI_FAIL(&item->failure, "'%s' is oversized: %d x %d pixels, and a side may have %d",
                    item->source->path, picture->width, picture->height, INGOT_MAX_FRAME_SIDE);
}

static ingot_status read_video_frame(cli_job *job, cli_item *item)
{
    item->frame = job->reading.frame++;
    if (!job->reading.video)
        CLI_TRY(ig_video_open(item->source->path, size_limit(job, IG_DEFAULT_MAX_PIXELS),
                              &job->reading.video, &job->reading.info, &item->failure));
    item->video = job->reading.info;
    bool ended;
    CLI_TRY(ig_video_read(job->reading.video, &item->picture, &item->time, &ended, &item->failure));
    if (!ended) return check_sides(item);
    item->kind = CLI_ITEM_VIDEO_END;
    return item->frame ? INGOT_OK
                       : CLI_FAIL(&item->failure, "'%s' has no frames", item->source->path);
}

static ingot_status read_file(const cli_job *job, cli_item *item)
{
    const char *path = item->source->path;
    if (item->source->kind == IG_MEDIA_VOLUME)
        return ig_nifti_read(path, size_limit(job, IG_DEFAULT_MAX_VOXELS), &item->volume,
                             &item->failure);
    if (!item->picture.pixels)
        CLI_TRY(ig_picture_reserve(&item->picture, FIRST_ROOM_SIDE, FIRST_ROOM_SIDE,
                                   IG_DEFAULT_MAX_PIXELS, &item->failure));
    CLI_TRY(ig_picture_read(path, size_limit(job, IG_DEFAULT_MAX_PIXELS), &item->picture,
                            &item->failure));
    return check_sides(item);
}

/* Gives the next slot its source. A video has one reader, so its frame is read here, in turn. */
static bool claim(cli_job *job, size_t *slot)
{
    if (job->reading.source == job->sources.count) cli_ring_close(&job->ring);
    if (!cli_ring_take(&job->ring, CLI_DECODING, slot)) return false;
    cli_item *item = &job->items[*slot];
    item->source = &job->sources.items[job->reading.source];
    item->kind = CLI_ITEM_FRAME;
    item->frame = 0;
    item->decode_seconds = -cli_seconds();
    if (item->source->kind == IG_MEDIA_VIDEO) {
        if (read_video_frame(job, item) != INGOT_OK) item->kind = CLI_ITEM_FAILURE;
        if (item->kind == CLI_ITEM_FRAME) return true;
        ig_video_close(job->reading.video);
        job->reading.video = NULL;
        job->reading.frame = 0;
    }
    job->reading.source++;
    return true;
}

ingot_status cli_decode_all(cli_job *job, ingot_error *error)
{
    (void)error; /* a source that fails stops nothing */
    for (;;) {
        size_t slot;
        pthread_mutex_lock(&job->reading.lock);
        bool claimed = claim(job, &slot);
        pthread_mutex_unlock(&job->reading.lock);
        if (!claimed) return INGOT_OK;

        cli_item *item = &job->items[slot];
        if (item->source->kind != IG_MEDIA_VIDEO && read_file(job, item) != INGOT_OK)
            item->kind = CLI_ITEM_FAILURE;
        item->decode_seconds += cli_seconds();
        cli_ring_pass(&job->ring, slot, CLI_INFERRING);
    }
}
