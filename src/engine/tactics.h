/* Choosing a tactic for each step. */
#ifndef IG_ENGINE_TACTICS_H
#define IG_ENGINE_TACTICS_H

#include "backend/backend.h"
#include "engine/options.h"

typedef struct {
    ig_tactic tactic;
    ig_blob *code; /* may be NULL */
} ig_choice;

/* Fills a zeroed choice for each step. The caller releases their code, whatever the result. */
ingot_status ig_choose_tactics(ig_device *device, const ig_step *steps, size_t count,
                               const int64_t *typical, const ingot_options *options,
                               ig_choice *choices, ingot_error *error);

#endif
