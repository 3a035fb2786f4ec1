/* One run of detect, segment or classify, and the items that flow through its stages:
 *
 *   decode.c      several threads   files to pixels
 *   infer.c       the main thread   pixels to results, in batches
 *   annotate.c    several threads   each item's own files
 *   report.c      one thread        what must keep its order: lines, shared files, video */
#ifndef CLI_VISION_JOB_H
#define CLI_VISION_JOB_H

#include "cli/session.h"
#include "flags.h"
#include "media/nifti.h"
#include "media/video.h"
#include "ring.h"
#include "sources.h"

enum { CLI_MASK_CLASSES = 256 };
/* The buffers of larger frames are not kept, since each slot would have one. */
enum { CLI_MOST_KEPT_BYTES = 32 << 20 };

typedef enum {
    CLI_ITEM_FRAME, /* a picture, a video's frame or a volume */
    CLI_ITEM_VIDEO_END,
    CLI_ITEM_FAILURE /* ends its source */
} cli_item_kind;

typedef struct {
    void *data;
    size_t capacity;
} cli_buffer;

/* Its buffers are reused by the next item in the slot. */
typedef struct {
    cli_item_kind kind;
    const cli_source *source;
    ingot_error failure;

    ig_picture picture;
    ig_volume volume;
    ig_video_info video;
    int64_t frame; /* from 0; for a video's end or failure, how many it gave */
    double time;

    ingot_frame_result result; /* points into `results` */
    cli_buffer results;
    size_t class_sizes[CLI_MASK_CLASSES]; /* in a mask's pixels or voxels */

    double decode_seconds, write_seconds;
} cli_item;

typedef struct {
    const cli_arguments *arguments;
    const cli_vision_flags *flags;
    const ingot_engine *engine;
    ingot_vision *vision;
    const ingot_vision_info *info;
    cli_sources sources;
    const char *lines_path, *coco_path; /* NULL where not asked for */
    int64_t *categories;                /* COCO ids by class; NULL where they are the same */
    size_t category_count;

    cli_ring ring;
    cli_item *items; /* one for each slot */
    int decoders, writers;

    /* The decoders take turns at this. */
    struct {
        pthread_mutex_t lock;
        size_t source;
        ig_video_reader *video;
        ig_video_info info;
        int64_t frame;
    } reading;

    /* Each has one thread that adds to it. */
    ingot_stage_times device_times;
    double decode_seconds, write_seconds;
    size_t frame_count, cut_count, failed_count;
} cli_job;

/* Runs all the stages to their end. */
ingot_status cli_run_pipeline(cli_job *job, ingot_error *error);

/* The stages. Each returns when the ring has nothing more for it, or with what must stop it. */
ingot_status cli_decode_all(cli_job *job, ingot_error *error);
ingot_status cli_infer_all(cli_job *job, ingot_error *error);
ingot_status cli_annotate_all(cli_job *job, ingot_error *error);
ingot_status cli_report_all(cli_job *job, ingot_error *error);

/* The pixels or voxels of an item's mask. */
static inline size_t cli_mask_size(const cli_item *item)
{
    size_t depth = item->source->kind == IG_MEDIA_VOLUME ? (size_t)item->volume.size[2] : 1;
    return depth * (size_t)item->result.width * (size_t)item->result.height;
}

#endif
