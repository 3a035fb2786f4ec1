/* Choosing a tactic for each step. */
#ifndef IG_ENGINE_TACTICS_H
#define IG_ENGINE_TACTICS_H

#include "backend/backend.h"
#include "engine/options.h"

typedef struct {
    ig_tactic tactic;
    ig_blob *code; /* may be NULL */
} ig_choice;

typedef struct {
    ig_tactic tactic;
    ig_bytes code; /* within the plan */
    ig_kernel *kernel;
    const void *packed;
} ig_loaded_step;

/* The steps of a plan for the same network with other weights. */
typedef struct {
    const ig_step *steps;
    const ig_loaded_step *loaded;
    size_t count;
} ig_precedent;

/* Fills a zeroed choice for each step. The caller releases their code, whatever the result. Given a
 * precedent it times nothing, and compiles only for the steps that have changed. */
ingot_status ig_choose_tactics(ig_device *device, const ig_step *steps, size_t count,
                               const int64_t *typical, const ig_precedent *precedent,
                               const ingot_options *options, ig_choice *choices,
                               ingot_error *error);

#endif
