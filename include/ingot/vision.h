/* libingot-vision: frames in; boxes, masks or labels out, with every step on the engine's device.
 *
 *   ingot_engine + task + options -> ingot_vision      one for each worker
 *
 * The rules of ingot.h on errors, threads and ownership hold here too. */
#ifndef INGOT_VISION_H
#define INGOT_VISION_H

#include "ingot/vision_options.h"

typedef struct ingot_vision ingot_vision;

typedef enum {
    INGOT_TASK_DETECT = 0,
    INGOT_TASK_SEGMENT = 1,
    INGOT_TASK_CLASSIFY = 2,
    INGOT_TASK_SEGMENT_VOLUME = 3
} ingot_vision_task;

/* ---- Making a detector, a segmenter or a classifier ---- */

typedef struct {
    ingot_vision_task task;
    size_t batch;     /* the most frames that one submission takes */
    size_t in_flight; /* the most submissions that may wait to be collected */
    /* Of the model's input; the largest, where it follows the frames. Only volumes have a depth. */
    int width, height, depth;
    ingot_box_layout layout; /* a detector's */
    /* A mask from one channel has two classes. 0 where neither the outputs nor names tell. */
    size_t class_count;
    /* How frames are prepared and outputs read, and where each choice came from. One fact a line,
     * with no line end after the last. */
    const char *assumptions;
} ingot_vision_info;

/* The shape to give ingot_options_set_shape for the network's one input, so that it is tuned for
 * the batch and size in the options. What they leave open stays INGOT_DYNAMIC, as do the height
 * and width under INGOT_FIT_LETTERBOX. */
INGOT_API ingot_status ingot_vision_input_shape(const ingot_network *network,
                                                ingot_vision_task task,
                                                const ingot_vision_options *options,
                                                ingot_shape *shape, ingot_error *error);

/* Builds the steps before and after the model, for the engine's device. */
INGOT_API ingot_status ingot_vision_create(const ingot_engine *engine, ingot_vision_task task,
                                           const ingot_vision_options *options, ingot_vision **out,
                                           ingot_error *error);
/* Waits for what is in flight. */
INGOT_API void ingot_vision_free(ingot_vision *vision);

INGOT_API const ingot_vision_info *ingot_vision_get_info(const ingot_vision *vision);
/* From the options, else the model's metadata; NULL for a class that has no name. */
INGOT_API const char *ingot_vision_class_name(const ingot_vision *vision, int32_t class_id);

/* ---- Frames ---- */

#define INGOT_MAX_FRAME_SIDE 32768

/* Host memory from ingot_pinned_alloc, or otherwise page-locked, is uploaded without a copy. */
typedef struct {
    const void *data;   /* the top row; of NV12, the Y plane */
    const void *chroma; /* NV12's interleaved U and V; NULL where they follow the Y plane's rows */
    int width, height;  /* both even for NV12 */
    size_t stride;      /* bytes from row to row; 0 for rows with no gap */
    size_t chroma_stride; /* 0 for the same as `stride` */
    ingot_pixel_format format;
    ingot_memory memory;
} ingot_frame;

/* In the frame's pixels, whose edges are at whole numbers, and clipped to it. */
typedef struct {
    float left, top, right, bottom;
    float score;
    int32_t class_id;
} ingot_detection;

typedef struct {
    int32_t class_id;
    float score; /* a probability */
} ingot_label;

/* The members of other tasks are zero. */
typedef struct {
    int width, height;                 /* the frame's */
    const ingot_detection *detections; /* best first */
    size_t detection_count;
    bool cut;                  /* the limit on detections left some out */
    const uint8_t *mask;       /* a class for each pixel, in rows with no gap */
    const ingot_label *labels; /* best first */
    size_t label_count;
} ingot_frame_result;

/* Milliseconds by the device's clock. The upload of one batch overlaps the rest of another. */
typedef struct {
    double upload, pre, network, post, download;
} ingot_stage_times;

/* Valid, with all that it points to, until the next run or collection. */
typedef struct {
    size_t count;
    const ingot_frame_result *const *frames; /* in the order given */
    ingot_stage_times times;                 /* for all the frames together */
} ingot_vision_result;

/* Takes any number of frames, of any sizes and formats, and blocks. Nothing may be in flight. */
INGOT_API ingot_status ingot_vision_run(ingot_vision *vision, const ingot_frame *frames,
                                        size_t count, const ingot_vision_result **result,
                                        ingot_error *error);

/* Queues 1 to `batch` frames. The structs are copied, but the pixels must stay as they are until
 * the batch is collected. A CPU engine does the work here. A batch that fails is not in flight. */
INGOT_API ingot_status ingot_vision_submit(ingot_vision *vision, const ingot_frame *frames,
                                           size_t count, ingot_error *error);
/* Waits for the oldest batch in flight. */
INGOT_API ingot_status ingot_vision_collect(ingot_vision *vision,
                                            const ingot_vision_result **result, ingot_error *error);
/* Batches submitted and not yet collected. */
INGOT_API size_t ingot_vision_pending(const ingot_vision *vision);
/* The stream that reads frames in device memory. Make it wait for work that still writes them. */
INGOT_API void *ingot_vision_stream(const ingot_vision *vision);

/* ---- Samples, for ingot_calibrate and ingot_engine_verify ---- */

/* As ingot_vision_create, with the step before the model alone, so that any outputs will do. */
INGOT_API ingot_status ingot_vision_create_preparer(const ingot_engine *engine,
                                                    ingot_vision_task task,
                                                    const ingot_vision_options *options,
                                                    ingot_vision **out, ingot_error *error);
/* What the model would get for 1 to `batch` frames. It is valid until the next call. */
INGOT_API ingot_status ingot_vision_prepare(ingot_vision *preparer, const ingot_frame *frames,
                                            size_t count, ingot_host_tensor *input,
                                            ingot_error *error);

/* ---- Volumes ---- */

/* In host memory, as [channels][depth][height][width], which is the order of the model's axes. */
typedef struct {
    const float *voxels;
    int channels, depth, height, width;
} ingot_volume;

/* Writes a class for each voxel to `labels`, [depth][height][width]. A volume larger than the
 * model's input is covered by overlapping windows, blended; a smaller one is padded. `progress`
 * counts windows and may cancel. It and `times` may be NULL. */
INGOT_API ingot_status ingot_vision_run_volume(ingot_vision *vision, const ingot_volume *volume,
                                               uint8_t *labels, ingot_progress_fn progress,
                                               void *user, ingot_stage_times *times,
                                               ingot_error *error);

#endif
