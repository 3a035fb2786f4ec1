/* Launching bound kernels, recording them, and timing them by the device's clock. */
#ifndef IG_ENGINE_QUEUE_H
#define IG_ENGINE_QUEUE_H

#include "backend/backend.h"
#include "engine/stop.h"

typedef struct {
    const ig_step *step;
    const ig_kernel *kernel;
    void *state; /* what `bind` writes */
    bool skip;
    bool leads_chain; /* with the next launch, where a batch has both */
} ig_launch;

/* Launches in order, `repeats` times over. */
typedef struct {
    const ig_launch *launches;
    size_t count;
    int repeats;
    ig_recording *recording; /* of all that; or NULL, to launch one by one */
    ig_stop *stop;           /* checked before each such launch; may be NULL */
} ig_batch;

typedef struct {
    ig_device *device;
    void *stream;
    ig_event *start, *end;
} ig_queue;

/* The state is in `arena`. */
ingot_status ig_launch_init(ig_device *device, const ig_step *step, const ig_kernel *kernel,
                            ig_arena *arena, ig_launch *launch, ingot_error *error);
/* `operands` has its tensors from ig_step_tensors in `inputs`; `outputs` is ignored. */
ingot_status ig_launch_bind(ig_device *device, const ig_launch *launch, ig_operands operands,
                            ingot_error *error);

ingot_status ig_batch_run(ig_device *device, const ig_batch *batch, void *stream,
                          ingot_error *error);
/* Frees the recording, if there is one. */
void ig_batch_forget(ig_device *device, ig_batch *batch);
/* Repeats that make a launch of this length last long enough to be timed well. */
int ig_repeats_for(double milliseconds);

/* Close it whatever the result. */
ingot_status ig_queue_open(ig_device *device, ig_queue *queue, ingot_error *error);
void ig_queue_close(ig_queue *queue);
/* Gives the batch a recording, where the device makes them. */
ingot_status ig_queue_record(const ig_queue *queue, ig_batch *batch, ingot_error *error);
/* Runs the batch `runs` times, and gives the time of one pass over its launches. A recording is
 * first replayed once untimed, so that the device is busy when the clock starts. */
ingot_status ig_queue_time(const ig_queue *queue, const ig_batch *batch, int runs,
                           double *milliseconds, ingot_error *error);

#endif
