#include "engine/tactics.h"

#include "engine/parallel.h"
#include "engine/plan_format.h"
#include "engine/step.h"
#include "engine/timing_cache.h"
#include "engine/tuner.h"
#include "engine/twins.h"
#include "graph/dump.h"

#include <stdlib.h>
#include <string.h>

enum { QUICK_TACTICS = 3 };

typedef struct {
    ig_arena arena;
    ig_timing_cache timings;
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

/* False if it is not among them. */
static bool move_to_front(const ig_tactic *wanted, ig_tactic *tactics, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (memcmp(&tactics[i], wanted, sizeof *wanted) != 0) continue;
        tactics[i] = tactics[0];
        tactics[0] = *wanted;
        return true;
    }
    return false;
}

/* Of all that the outcome of a timing depends on. */
static ig_digest timing_key(const chooser *c, const ig_step *step, ig_digest signature,
                            const ig_tactic *tactics, size_t count)
{
    const ig_device *device = c->device;
    const uint64_t settings[] = {IG_PLAN_FORMAT, step->allow_tf32,
                                 device->kind == INGOT_DEVICE_CPU ? (uint64_t)device->threads : 0,
                                 c->options->limits_workspace ? c->options->workspace_limit
                                                              : UINT64_MAX};
    const ig_bytes pieces[] = {{device->name, strlen(device->name) + 1},
                               {device->plan_key, strlen(device->plan_key) + 1},
                               {settings, sizeof settings},
                               {&signature, sizeof signature},
                               {tactics, count * sizeof *tactics}};
    return ig_digest_of_pieces(pieces, IG_COUNT(pieces));
}

/* Decides whether to time. If not, the tactic to take comes first. Returns how many are needed. */
static size_t shortlist(chooser *c, size_t index, ig_digest signature, ig_tactic *tactics,
                        size_t count)
{
    const ig_step *step = &c->steps[index];
    ig_contest *contest = &c->contests[index];
    int level = IG_USUAL_LEVEL + c->options->extra_level;
    /* Only a loaded kernel tells its workspace, so with a limit there must be others to fall back
     * on. */
    bool spares = c->options->limits_workspace;
    /* A step that has changed, as by a scalar weight in its program, still suits its old tactic. */
    if (c->precedent && index < c->precedent->count)
        move_to_front(&c->precedent->loaded[index].tactic, tactics, count);
    if (c->precedent || count == 1 || level == IG_UNTIMED_LEVEL ||
        !ig_is_worth_timing(c->device, step, c->dim_values))
        return spares ? count : 1;
    if (level == IG_QUICK_LEVEL && !spares && count > QUICK_TACTICS) count = QUICK_TACTICS;
    contest->key = timing_key(c, step, signature, tactics, count);
    ig_tactic known;
    contest->timed = !ig_timing_cache_find(&c->timings, contest->key, &known) ||
                     !move_to_front(&known, tactics, count);
    return contest->timed ? count : 1;
}

static ingot_status propose(chooser *c, size_t index, ig_digest signature, ingot_error *error)
{
    const ig_step *step = &c->steps[index];
    ig_contest *contest = &c->contests[index];
    ig_step asked = *step;
    asked.every_tactic = IG_USUAL_LEVEL + c->options->extra_level == IG_THOROUGH_LEVEL;
    ig_tactic tactics[IG_MAX_TACTICS] = {0};
    size_t count =
        ig_step_calls(c->device, step)->propose(c->device, &asked, c->dim_values, tactics);
    if (count == 0) {
        ig_error_set(error, INGOT_UNSUPPORTED, "%s has no kernel for this %s", c->device->name,
                     ig_op_name(step->node->op));
        ig_blame_step(step, error);
        return INGOT_UNSUPPORTED;
    }
    count = shortlist(c, index, signature, tactics, count);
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

static void check_workspace(const chooser *c, ig_candidate *candidate)
{
    const ig_kernel_calls *calls = ig_step_calls(c->device, candidate->step);
    const ig_blob *code = candidate->choice.code;
    ig_kernel *kernel;
    ingot_error cause;
    if (calls->load(c->device, candidate->step, &candidate->choice.tactic,
                    code ? (ig_bytes){code->data, code->size} : (ig_bytes){0}, &kernel,
                    &cause) != INGOT_OK) {
        ig_candidate_fail(candidate, &cause);
        return;
    }
    size_t bytes = calls->workspace_bytes(kernel, c->dim_values);
    calls->unload(c->device, kernel);
    if (bytes <= c->options->workspace_limit) return;
    ig_error_set(&cause, INGOT_INVALID_ARGUMENT,
                 "it needs %zu bytes of workspace, and the limit is %zu; raise the limit", bytes,
                 c->options->workspace_limit);
    ig_candidate_fail(candidate, &cause);
    candidate->barred = true;
}

static ingot_status check_workspaces(const chooser *c, ingot_error *error)
{
    IG_TRY(c->device->calls->enter(c->device, error));
    for (size_t i = 0; i < c->candidate_count; i++)
        if (c->candidates[i]->status == INGOT_OK) check_workspace(c, c->candidates[i]);
    c->device->calls->leave(c->device);
    return INGOT_OK;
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
        if (candidates[i].status == INGOT_OK || candidates[i].barred) continue;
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
    if (!signatures || !c->first_twins || !c->contests || !settled) return IG_NO_MEMORY(error);
    if (c->precedent) IG_TRY(follow_precedent(c, signatures, choices, settled, error));
    for (size_t i = 0; i < c->step_count; i++)
        if (c->first_twins[i] == i && !settled[i]) IG_TRY(propose(c, i, signatures[i], error));
    if (c->device->kernels->compile)
        IG_TRY(ig_parallel_for(c->candidate_count, compile_candidate, c, c->options,
                               "compiling kernels", error));
    if (c->options->limits_workspace) IG_TRY(check_workspaces(c, error));
    IG_TRY(ig_tune(c->device, c->contests, c->step_count, c->dim_values, c->options, error));
    for (const ig_contest *contest = c->contests; contest < c->contests + c->step_count; contest++)
        if (contest->winner)
            IG_TRY(ig_timing_cache_add(&c->timings, contest->key, &contest->winner->choice.tactic,
                                       error));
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
    ingot_status status = ig_timing_cache_open(&c.timings, device, options, error);
    if (status == INGOT_OK) status = choose(&c, choices, error);
    ig_timing_cache_close(&c.timings);
    for (size_t i = 0; i < c.candidate_count; i++) {
        ig_blob_release(c.candidates[i]->choice.code);
        free(c.candidates[i]->failure);
    }
    ig_arena_free(&c.arena);
    return status;
}
