/* What an ingot_vision holds, and the parts that work on it. */
#ifndef IG_VISION_STATE_H
#define IG_VISION_STATE_H

#include "errors.h"
#include "options.h"

enum { SLOT_COUNT = 3, MAX_SOURCES = 8, MAX_RESULT_PARTS = 5, MAX_MASK_CLASSES = 256 };
enum { WIDTH, HEIGHT, DEPTH }; /* the order of sizes */

static inline size_t round_up(size_t count, size_t multiple)
{
    return (count + multiple - 1) / multiple * multiple;
}

/* For what shares a block of device memory. */
static inline size_t aligned(size_t bytes)
{
    return round_up(bytes, 256);
}

/* ---- The model ---- */

typedef struct {
    char name[80]; /* for messages */
    ingot_dtype dtype;
    ingot_shape declared;
    ingot_shape shape; /* at the full batch and size; INGOT_DYNAMIC where the data decides */
    bool sized_by_data;
    uint8_t *data; /* on the device */
    size_t bytes;
    uint8_t *of_slots[SLOT_COUNT]; /* an output's `data` is one of these, unless sized by data */
} model_tensor;

typedef struct {
    bool channels_last;
    int sides, channels; /* 2 sides for frames, 3 for volumes */
} input_axes;

static inline int side_axis(const input_axes *axes, int side)
{
    return axes->sides + !axes->channels_last - side;
}

typedef struct {
    ingot_context *context;
    input_axes axes;
    model_tensor input, *outputs;
    size_t output_count;
    int size[3];
    int stride; /* of which a letterbox's sides are multiples; 0 if the size never changes */
    bool outputs_by_slot; /* so that a batch is post-processed beside the next one's network */
} vision_model;

/* A small network that runs before or after the model. */
typedef struct {
    ingot_engine *engine;
    ingot_context *context;
    size_t sources[MAX_SOURCES], source_count; /* the model's outputs that are its first inputs */
    bool reads_frames;                         /* the table of frames is the input after those */
} side_step;

/* ---- A batch on its way ---- */

/* Memory that only grows: pinned on the host, and the same amount on the device. */
typedef struct {
    uint8_t *host, *device;
    size_t host_bytes, device_bytes;
} mirror;

typedef enum {
    UPLOAD_START,
    UPLOAD_END,
    PRE_START,
    PRE_END,
    NETWORK_END,
    POST_START,
    POST_END,
    DOWNLOAD_END,
    MARK_COUNT
} mark;

typedef struct {
    size_t count, padded_count;
    int size[3]; /* of the model's input */
    mirror table, pixels, results;
    ingot_frame_row *rows; /* the host's table; after them come the masks' regions */
    size_t result_bytes;
    ingot_event *marks[MARK_COUNT];
} batch_slot;

/* What a task is set up from. None of it lasts. */
typedef struct {
    const ingot_engine *engine;
    const ingot_vision_options *options;
    size_t named_classes; /* by the metadata */
} setting;

typedef struct {
    /* Reads the model's outputs and builds `post`. */
    ingot_status (*set_up)(ingot_vision *, const setting *, ingot_error *);
    /* Before the upload: sets the slot's result_bytes. */
    ingot_status (*plan)(ingot_vision *, batch_slot *, ingot_error *);
    ingot_status (*enqueue)(ingot_vision *, batch_slot *, ingot_error *);
    /* The most that `unpack` keeps for a frame. */
    size_t (*kept_bytes)(const ingot_vision *, size_t pixels);
    ingot_status (*unpack)(const ingot_vision *, const batch_slot *, size_t index, void *keep,
                           ingot_frame_result *, ingot_error *);
} task_calls;

extern const task_calls ig_vision_detection, ig_vision_segmentation, ig_vision_classification;

typedef struct frame_copier frame_copier;

struct ingot_vision {
    ingot_vision_info info;
    char assumptions[4096];
    class_names names;
    ingot_log_fn log;
    void *log_user;
    const task_calls *task; /* NULL for volumes, and for a preparer */
    bool only_prepares;

    vision_model model;
    side_step pre, post;
    const ingot_engine *device; /* pre's engine, since the caller may free the model's */
    bool gpu, told_of_refusal;
    void *upload_stream, *stream, *post_stream; /* the last also downloads */
    frame_copier *copier;

    bool darknet; /* whose own rules then scale the frames and choose the boxes */
    ingot_fit fit;
    float crop_fraction;
    /* Where post's outputs lie in a slot's results, and then their end. */
    size_t part_offsets[MAX_RESULT_PARTS + 1];
    size_t limit;                            /* of detections or labels for each frame */
    bool centred_boxes, boxes_may_be_shares; /* of the input, and not pixels */
    input_axes mask_axes;
    struct {
        side_step scores;
        ingot_intensity intensity;
        float scale, shift, overlap;
    } volume;

    batch_slot slots[SLOT_COUNT];
    size_t oldest, pending;
    ingot_vision_result result;
    uint8_t *kept; /* all that `result` points to */
    size_t kept_bytes;
};

/* ---- notes.c ---- */

/* Adds a line to the assumptions. */
PRINTF_LIKE(2) void ig_vision_assume(ingot_vision *vision, const char *format, ...);
PRINTF_LIKE(2) void ig_vision_warn(const ingot_vision *vision, const char *format, ...);
/* "" for a key that the model lacks. */
const char *ig_vision_metadata(const ingot_engine *engine, const char *key);
bool ig_vision_metadata_is(const ingot_engine *engine, const char *key, const char *value);

/* How an assumption ends. */
static inline const char *origin(bool set, bool in_metadata)
{
    return set ? "as set" : in_metadata ? "from the model's metadata" : "assumed";
}

/* ---- model.c ---- */

/* Settles the batch, the size and the shapes of the outputs. The fit must be known. */
ingot_status ig_vision_open_model(ingot_vision *vision, const setting *from, ingot_error *error);
ingot_status ig_vision_bind_model(ingot_vision *vision, ingot_error *error);
ingot_status ig_vision_bind_slot_outputs(ingot_vision *vision, size_t slot, ingot_error *error);
ingot_status ig_vision_shape_model(vision_model *model, size_t batch, const int *size,
                                   ingot_error *error);
ingot_shape ig_vision_shape_of_input(const vision_model *model, size_t batch, const int *size);
void ig_vision_close_model(ingot_vision *vision);
size_t ig_vision_bytes_of(ingot_dtype dtype, const ingot_shape *shape);

typedef struct {
    char text[1024];
} outputs_text;

/* Their names and shapes, for messages. */
outputs_text ig_vision_outputs_text(const vision_model *model);

static inline bool is_float(ingot_dtype dtype)
{
    return dtype == INGOT_FLOAT32 || dtype == INGOT_FLOAT16 || dtype == INGOT_BFLOAT16 ||
           dtype == INGOT_FLOAT64;
}

/* ---- outputs.c ---- */

/* As post-processing gets it: a size that the data decides is at least 1. */
ingot_status ig_vision_output_shape(const vision_model *model, size_t output, ingot_shape *shape,
                                    ingot_error *error);
/* Waits for the model, and copies those of post's sources that are sized by the data. */
ingot_status ig_vision_fetch_outputs(ingot_vision *vision, ingot_error *error);

/* ---- prepare.c ---- */

ingot_fit ig_vision_fit(ingot_vision_task task, const ingot_vision_options *options);
ingot_status ig_vision_set_up_frames(ingot_vision *vision, const setting *from, ingot_error *error);
/* Shapes the model for the slot's rows, and says in each where its frame goes. */
ingot_status ig_vision_place_frames(ingot_vision *vision, batch_slot *slot, ingot_error *error);
ingot_status ig_vision_enqueue_pre(ingot_vision *vision, batch_slot *slot, ingot_error *error);

/* ---- frames.c ---- */

ingot_status ig_vision_check_frames(const ingot_frame *frames, size_t count, ingot_error *error);
/* With the frame's own addresses. */
ingot_frame_row ig_vision_row_of(const ingot_frame *frame);
/* Queues the copies of the frames in host memory, and points their rows at the device's. */
ingot_status ig_vision_upload_frames(ingot_vision *vision, batch_slot *slot,
                                     const ingot_frame *frames, ingot_error *error);

/* ---- slots.c ---- */

ingot_status ig_vision_open_slots(ingot_vision *vision, ingot_error *error);
/* Waits for all that is queued. */
void ig_vision_drain(const ingot_vision *vision);
void ig_vision_close_slots(ingot_vision *vision);
/* Growing drops the contents. */
ingot_status ig_vision_reserve(const ingot_vision *vision, mirror *memory, size_t host_bytes,
                               size_t device_bytes, ingot_error *error);
ingot_status ig_vision_mark(const ingot_vision *vision, batch_slot *slot, mark which,
                            ingot_error *error);

typedef ingot_status (*slot_work)(ingot_vision *, batch_slot *, ingot_error *);
/* Queues all that follows the upload, down to the download of the slot's result_bytes. */
ingot_status ig_vision_enqueue_slot(ingot_vision *vision, batch_slot *slot, slot_work pre,
                                    slot_work post, ingot_error *error);
/* Waits for the slot's results, and adds its times. */
ingot_status ig_vision_await_slot(const ingot_vision *vision, const batch_slot *slot,
                                  ingot_stage_times *times, ingot_error *error);

/* ---- segment.c and volume.c ---- */

/* The first output that is laid out like the input, and its axes; without an axis of channels it
 * counts as channels-last. Sets the class count. */
ingot_status ig_vision_find_mask(ingot_vision *vision, const setting *from, size_t *output,
                                 ingot_error *error);
ingot_status ig_vision_set_up_volumes(ingot_vision *vision, const setting *from,
                                      ingot_error *error);

#endif
