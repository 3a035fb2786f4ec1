#include "engine/tactics.h"

#include "engine/parallel.h"
#include "engine/step.h"
#include "engine/tuner.h"
#include "engine/twins.h"
#include "graph/dump.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    ig_arena arena;
    ig_device *device;
    const ingot_options *options;
    const ig_step *steps;
    size_t step_count;
    const int64_t *dim_values;
    const ig_precedent *precedent; /* may be NULL */
    /* A step whose signature an earlier one has gets a contest without candidates. */
    const size_t *first_twins;
    ig_contest *contests;
    ig_candidate **candidates;
    size_t candidate_count;
} chooser;

static const ig_digest *signatures_of(chooser *c, const ig_step *steps, size_t count)
{
    ig_digest *digests = IG_ARENA_NEW(&c->arena, ig_digest, count);
    for (size_t i = 0; digests && i < count; i++) {
        ig_text signature = {0};
        ig_dump_signature(steps[i].graph, steps[i].node, &signature);
        digests[i] = ig_digest_of(ig_text_string(&signature), signature.size);
        if (signature.failed) digests = NULL;
        ig_text_free(&signature);
    }
    return digests;
}

/* A step that has changed, as by a scalar weight in its program, still suits its old tactic. */
static ig_tactic former_or_first(const ig_precedent *precedent, size_t index,
                                 const ig_tactic *tactics, size_t count)
{
    for (size_t i = 0; index < precedent->count && i < count; i++)
        if (memcmp(&tactics[i], &precedent->loaded[index].tactic, sizeof *tactics) == 0)
            return tactics[i];
    return tactics[0];
}

static ingot_status propose(chooser *c, const ig_step *step, ig_contest *contest,
                            ingot_error *error)
{
    ig_tactic tactics[IG_MAX_TACTICS] = {0};
    size_t count = ig_step_calls(c->device, step)->propose(c->device, step, c->dim_values, tactics);
    if (count == 0) {
        ig_error_set(error, INGOT_UNSUPPORTED, "%s has no kernel for this %s", c->device->name,
                     ig_op_name(step->node->op));
        ig_blame_step(step, error);
        return INGOT_UNSUPPORTED;
    }
    if (c->precedent)
        tactics[0] = former_or_first(c->precedent, (size_t)(step - c->steps), tactics, count);
    if (c->precedent || !ig_is_worth_timing(c->device, step, c->dim_values)) count = 1;
    contest->candidates = IG_ARENA_NEW(&c->arena, ig_candidate, count);
    if (!contest->candidates) return IG_NO_MEMORY(error);
    contest->count = count;
    for (size_t i = 0; i < count; i++) {
        contest->candidates[i] = (ig_candidate){.step = step, .choice.tactic = tactics[i]};
        ig_candidate **all =
            ig_arena_grow(&c->arena, c->candidates, c->candidate_count, sizeof *all);
        if (!all) return IG_NO_MEMORY(error);
        all[c->candidate_count++] = &contest->candidates[i];
        c->candidates = all;
    }
    return INGOT_OK;
}

static void compile_candidate(void *user, size_t index)
{
    const chooser *c = user;
    ig_candidate *candidate = c->candidates[index];
    ig_blob *code = NULL;
    ingot_error cause;
    if (ig_step_calls(c->device, candidate->step)
            ->compile(c->device, candidate->step, &candidate->choice.tactic, &code, &cause) ==
        INGOT_OK)
        candidate->choice.code = code;
    else
        ig_candidate_fail(candidate, &cause);
}

static void explain_failure(const chooser *c, const ig_candidate *candidate, ingot_error *error)
{
    ig_tactic_info info = ig_step_calls(c->device, candidate->step)
                              ->describe(c->device, candidate->step, &candidate->choice.tactic);
    ig_error_set(error, candidate->status, "tactic %s failed: %s", info.name,
                 candidate->failure ? candidate->failure : "out of memory");
    ig_blame_step(candidate->step, error);
}

/* Without a timing, the best guess that works wins. */
static ingot_status settle(const chooser *c, ig_contest *contest, ingot_error *error)
{
    const ig_candidate *candidates = contest->candidates;
    for (size_t i = 0; i < contest->count && !contest->winner; i++)
        if (candidates[i].status == INGOT_OK) contest->winner = &candidates[i];
    if (!contest->winner) {
        explain_failure(c, &candidates[0], error);
        return candidates[0].status;
    }
    for (size_t i = 0; i < contest->count; i++) {
        if (candidates[i].status == INGOT_OK) continue;
        ingot_error cause;
        explain_failure(c, &candidates[i], &cause);
        ig_log(&c->options->logger, INGOT_LOG_WARNING, "left out a tactic: %s", cause.message);
    }
    return INGOT_OK;
}

/* Fills the choices of the steps that have not changed. */
static ingot_status follow_precedent(chooser *c, const ig_digest *signatures, ig_choice *choices,
                                     bool *settled, ingot_error *error)
{
    const ig_precedent *precedent = c->precedent;
    const ig_digest *former = signatures_of(c, precedent->steps, precedent->count);
    if (!former) return IG_NO_MEMORY(error);
    for (size_t i = 0; i < c->step_count; i++)
        for (size_t tried = 0; tried < precedent->count && !settled[i]; tried++) {
            size_t k = (i + tried) % precedent->count;
            settled[i] = ig_digest_equal(signatures[i], former[k]);
            if (!settled[i]) continue;
            ig_bytes code = precedent->loaded[k].code;
            choices[i].tactic = precedent->loaded[k].tactic;
            choices[i].code = code.size ? ig_blob_copy(code.data, code.size) : NULL;
            if (code.size && !choices[i].code) return IG_NO_MEMORY(error);
        }
    return INGOT_OK;
}

static ingot_status choose(chooser *c, ig_choice *choices, ingot_error *error)
{
    const ig_digest *signatures = signatures_of(c, c->steps, c->step_count);
    c->first_twins = signatures ? ig_first_twins(signatures, c->step_count, &c->arena) : NULL;
    c->contests = IG_ARENA_NEW(&c->arena, ig_contest, c->step_count);
    bool *settled = IG_ARENA_NEW(&c->arena, bool, c->step_count);
    if (!c->first_twins || !c->contests || !settled) return IG_NO_MEMORY(error);
    if (c->precedent) IG_TRY(follow_precedent(c, signatures, choices, settled, error));
    for (size_t i = 0; i < c->step_count; i++)
        if (c->first_twins[i] == i && !settled[i])
            IG_TRY(propose(c, &c->steps[i], &c->contests[i], error));
    if (c->device->kernels->compile)
        IG_TRY(ig_parallel_for(c->candidate_count, compile_candidate, c, c->options,
                               "compiling kernels", error));
    IG_TRY(ig_tune(c->device, c->contests, c->step_count, c->dim_values, c->options, error));
    for (size_t i = 0; i < c->step_count; i++) {
        ig_contest *contest = &c->contests[c->first_twins[i]];
        if (settled[i]) continue;
        if (c->first_twins[i] == i) IG_TRY(settle(c, contest, error));
        choices[i] = contest->winner->choice;
        ig_blob_retain(choices[i].code);
    }
    return INGOT_OK;
}

ingot_status ig_choose_tactics(ig_device *device, const ig_step *steps, size_t count,
                               const int64_t *typical, const ig_precedent *precedent,
                               const ingot_options *options, ig_choice *choices, ingot_error *error)
{
    if (count == 0) return INGOT_OK;
    chooser c = {.device = device,
                 .options = options,
                 .steps = steps,
                 .step_count = count,
                 .dim_values = typical,
                 .precedent = precedent};
    ingot_status status = choose(&c, choices, error);
    for (size_t i = 0; i < c.candidate_count; i++) {
        ig_blob_release(c.candidates[i]->choice.code);
        free(c.candidates[i]->failure);
    }
    ig_arena_free(&c.arena);
    return status;
}
