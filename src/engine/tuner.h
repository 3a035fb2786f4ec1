/* Timing the tactics of a step against one another. */
#ifndef IG_ENGINE_TUNER_H
#define IG_ENGINE_TUNER_H

#include "base/hash.h"
#include "engine/tactics.h"

typedef struct {
    const ig_step *step;
    ig_choice choice;
    ingot_status status;
    bool barred;   /* its failure is the user's limit, and no fault */
    char *failure; /* the message of a status other than INGOT_OK; may be NULL even so */
} ig_candidate;

/* The candidates for the steps of one signature, best guess first. */
typedef struct {
    ig_candidate *candidates;
    size_t count;
    bool timed;
    ig_digest key;              /* in the timing cache */
    const ig_candidate *winner; /* NULL until a timing finds one */
} ig_contest;

void ig_candidate_fail(ig_candidate *candidate, const ingot_error *cause);
/* Whether timing the step can be done, and fits the device's budget. */
bool ig_is_worth_timing(const ig_device *device, const ig_step *step, const int64_t *dim_values);
/* Runs the timed contests. One that cannot run fails, and the others go on. */
ingot_status ig_tune(ig_device *device, ig_contest *contests, size_t count,
                     const int64_t *dim_values, const ingot_options *options, ingot_error *error);

#endif
