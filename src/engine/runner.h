/* What a context keeps in order to run one variant of its plan.
 *
 * A segment redoes only what a change calls for: with new sizes its memory plan, and with new
 * addresses the launches that use them. */
#ifndef IG_ENGINE_RUNNER_H
#define IG_ENGINE_RUNNER_H

#include "engine/memory_plan.h"
#include "engine/plan.h"
#include "engine/replay_cache.h"
#include "engine/sweeps.h"

typedef struct {
    bool sized;
    ig_digest sizes;    /* of the symbols that it was sized for */
    ig_block *blocks;   /* for its scratch buffers */
    size_t *block_of;   /* for each use of one */
    ig_sweep *sweep_of; /* for each step */
    size_t workspace_offset, scratch_bytes;

    bool bound; /* its launches, at these sizes */
    /* For each use, then for the workspace: as they are, and as the launches have them. */
    void **addresses, **bound_addresses;
    ig_replay_cache replays;
    bool timed;
} ig_segment_state;

typedef struct {
    const ig_variant *variant;
    ig_device *device;
    int64_t *dim_values;
    ig_dim *symbols;        /* all of the pool's, ascending */
    int64_t *symbol_values; /* room for theirs */
    size_t symbol_count;
    void **addresses;          /* for each buffer */
    ig_area *held;             /* for each buffer; used by those that a run must find room for */
    bool *moved;               /* for each buffer, while a segment is bound */
    bool *holds_a_slice;       /* for each buffer: whether only one sweep uses it */
    ingot_shape *noted_shapes; /* for each buffer; used by the results of ifs and loops */
    ig_launch *launches;
    ig_tensor *tensors; /* room for any one step's */
    ig_segment_state *segments;
    /* For each output: whether it lies among the scratch buffers. */
    bool *scratch_outputs;
    bool steps_apart; /* no result overwrites an input, and no step is part of a sweep */
} ig_runner;

/* One pass over the schedule. It is made with the device entered. */
typedef struct {
    ig_runner *runner;
    ig_area *scratch; /* shared by all segments */
    const ig_queue *queue;
    ig_stop *stop;
    void *stream;
    int64_t *readback;   /* pinned, with room for the schedule's `most_sizes` */
    bool captured;       /* by the caller's CUDA graph */
    bool record;         /* without waiting for a segment's key to repeat */
    double *layer_times; /* NULL, or for each step: added to each time that it runs */
    double *step_times;  /* then room for each step's own */
} ig_run;

ingot_status ig_runner_init(ig_runner *runner, const ig_variant *variant, ig_device *device,
                            ig_arena *arena, ingot_error *error);
/* With the device entered, and idle. */
void ig_runner_release(ig_runner *runner);
/* Whether the segment's memory plan is for the symbols as they are. */
bool ig_segment_is_sized(ig_runner *runner, size_t segment);
/* Plans the segments again. */
void ig_runner_keep_steps_apart(ig_runner *runner, bool apart);
/* Puts an output among the scratch buffers, or takes it out. Where there are several segments, each
 * has all of that memory to itself, so outputs stay out. */
void ig_runner_keep_output(ig_runner *runner, size_t output, bool kept);
bool ig_lies_in_scratch(const ig_runner *runner, int buffer);
/* Checks its sizes and plans its memory. It does not touch the device. */
ingot_status ig_size_segment(ig_runner *runner, size_t index, ingot_error *error);

/* Makes an area at least this large, and keeps its first `kept` bytes. Growing waits. */
ingot_status ig_run_reserve(const ig_run *run, ig_area *area, size_t bytes, size_t kept,
                            ingot_error *error);
/* The same for a held buffer, with room to spare if its size depends on the data. */
ingot_status ig_run_hold(const ig_run *run, int buffer, size_t bytes, size_t kept,
                         ingot_error *error);
ingot_status ig_run_segment(const ig_run *run, size_t index, ingot_error *error);
/* The inputs, and the outputs that are neither held nor in scratch, have their addresses already.
 */
ingot_status ig_run_schedule(const ig_run *run, ingot_error *error);

#endif
