/* Checks every tactic that a back end proposes, losers too, against the reference evaluator. */
#ifndef HARNESS_HARNESS_H
#define HARNESS_HARNESS_H

#include "engine/queue.h"
#include "harness/cases.h"

typedef struct {
    ig_tactic tactic;
    ig_tactic_info info;
    bool dropped; /* it is not wanted, or has failed already */
    ig_blob *code;
    ig_kernel *kernel;
} trial;

/* A case in one precision, with static or symbolic sizes. */
typedef struct {
    const test_case *test;
    ingot_precision precision;
    bool symbolic;
    char name[128];

    ig_arena arena;
    ig_graph *original, *placed; /* `placed` is NULL if the variant could not be prepared */
    ingot_shape shapes[KIT_MAX_INPUTS];
    int64_t *dim_values;
    const void **constants; /* for each buffer */
    struct step_trials *steps;
    size_t step_count;
} variant;

typedef struct step_trials {
    const variant *variant;
    const ig_step *step;
    trial trials[IG_MAX_TACTICS];
    size_t count;
} step_trials;

/* Any thread may report. */
void report_pass(void);
/* `step` and `tactic` may be NULL. */
void report_failure(const variant *v, const step_trials *step, const trial *tactic,
                    const char *problem);
void describe_trial(const variant *v, const step_trials *step, const trial *tactic, ig_text *out);
/* Prints the counts, and says whether all is well. */
bool report_totals(void);

/* Builds and optimizes the graph, and lists its steps' tactics. */
void prepare_variant(variant *v, ig_device *device);
/* That the passes kept the graph's meaning. */
void check_graph(const variant *v);
void free_variant(variant *v, ig_device *device);

void check_step(step_trials *step, ig_device *device);

/* Runs a loaded trial on each of the images, which are copies of the device memory that it uses:
 * `tensors` and `workspace` point into the first. One thread has the device at a time. */
typedef struct {
    uint8_t *images[2];
    size_t image_bytes;
    const ig_tensor *tensors;
    const uint8_t *workspace;
    ig_bytes packed;
} trial_memory;

ingot_status run_trial(ig_device *device, const step_trials *step, const trial *tactic,
                       const trial_memory *memory, ingot_error *error);
/* Whether a kernel has faulted, after which a GPU runs nothing. */
bool device_is_lost(void);
void release_device_memory(ig_device *device);

#endif
