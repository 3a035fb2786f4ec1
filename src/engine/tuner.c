#include "engine/tuner.h"

#include "base/clock.h"
#include "engine/parallel.h"
#include "engine/queue.h"
#include "engine/range.h"
#include "engine/rig.h"
#include "engine/step.h"
#include "graph/dump.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    double budget_seconds; /* for all contests together */
    double margin;         /* by which a tactic must beat an earlier guess, since timings vary */
} policy;

static const policy cpu_policy = {3, 1.03}, gpu_policy = {120, 1.005};

/* After each round, those this many times slower than the best are out. The first round launches
 * once and unrecorded, so it also gets some slack for the launch itself. */
static const double cutoffs[] = {2, 1.25, 1.12, 1.08, 1.05, 1.05};
static const double launch_slack_milliseconds = 0.02, long_launch_milliseconds = 20;
/* Candidates whose packed weights do not fit in this beside the others' are not tried. */
static const size_t packed_limit = (size_t)1 << 30;

typedef struct {
    ig_candidate *candidate;
    ig_tactic_info info;
    ig_kernel *kernel;
    size_t packed_offset, packed_bytes; /* no bytes where it shares another's */
    ig_launch launch;
    ig_batch batch;
    double milliseconds; /* infinite until timed */
    bool out;
} entrant;

typedef struct {
    ig_device *device;
    const ingot_options *options;
    const policy *policy;
    ig_queue queue;
    ig_rig rig;
    ig_area packed, workspace;
    /* The contest under way. */
    entrant entrants[IG_MAX_TACTICS];
    size_t count;
    ig_range host_packed;
    double deadline;
} tuner;

void ig_candidate_fail(ig_candidate *candidate, const ingot_error *cause)
{
    candidate->status = cause->status == INGOT_OK ? INGOT_INTERNAL : cause->status;
    free(candidate->failure);
    candidate->failure = strdup(cause->message);
}

bool ig_is_worth_timing(const ig_device *device, const ig_step *step, const int64_t *dim_values)
{
    if (!ig_step_is_static(step) || ig_step_is_empty(step, dim_values)) return false;
    if (device->kind != INGOT_DEVICE_CPU) return true;
    const double flops_a_core = 50e9, bytes_a_second = 5e9, share_of_budget = 0.02;
    double seconds = ig_step_flops(step, dim_values) / (flops_a_core * device->threads) +
                     ig_step_bytes(step, dim_values) / bytes_a_second;
    return seconds < cpu_policy.budget_seconds * share_of_budget;
}

static void disqualify(entrant *e, const ingot_error *cause)
{
    ig_candidate_fail(e->candidate, cause);
    e->out = true;
    e->milliseconds = INFINITY;
}

/* Finds the entrant a place among the packed weights, whose size so far is `*total`. */
static bool place_weights(const tuner *t, entrant *e, size_t *total)
{
    for (const entrant *other = t->entrants; other < e && e->info.packing_id; other++) {
        if (other->info.packing_id != e->info.packing_id) continue;
        e->packed_offset = other->packed_offset;
        return true;
    }
    const ig_candidate *candidate = e->candidate;
    e->packed_bytes =
        t->device->kernels->packed_bytes(t->device, candidate->step, &candidate->choice.tactic);
    if (*total > 0 && *total + e->packed_bytes > packed_limit) return false;
    e->packed_offset = *total;
    *total += ig_aligned(e->packed_bytes);
    return true;
}

static void pack_entrant(void *user, size_t index)
{
    tuner *t = user;
    const entrant *e = &t->entrants[index];
    if (e->packed_bytes)
        t->device->kernels->pack(t->device, e->candidate->step, &e->candidate->choice.tactic,
                                 ig_range_data(t->host_packed) + e->packed_offset);
}

/* Lists the candidates that compiled, and puts their weights on the device. */
static ingot_status admit(tuner *t, const ig_contest *contest, ingot_error *error)
{
    ig_device *device = t->device;
    size_t total = 0;
    for (ig_candidate *c = contest->candidates; c < contest->candidates + contest->count; c++) {
        if (c->status != INGOT_OK) continue;
        entrant *e = &t->entrants[t->count];
        *e = (entrant){.candidate = c, .milliseconds = INFINITY};
        e->info = device->kernels->describe(device, c->step, &c->choice.tactic);
        if (place_weights(t, e, &total)) t->count++;
    }
    if (total == 0) return INGOT_OK;
    IG_TRY(ig_area_reserve(device, &t->packed, total, error));
    t->host_packed = ig_range_create(total);
    if (!t->host_packed.blob) return IG_NO_MEMORY(error);
    IG_TRY(ig_parallel_for(t->count, pack_entrant, t, t->options, NULL, error));
    return ig_copy_now(device, t->packed.data, ig_range_data(t->host_packed), total, IG_TO_DEVICE,
                       error);
}

static ingot_status load_kernels(tuner *t, ingot_error *error)
{
    const ig_kernel_calls *kernels = t->device->kernels;
    size_t workspace = 0;
    for (entrant *e = t->entrants; e < t->entrants + t->count; e++) {
        const ig_choice *choice = &e->candidate->choice;
        ig_bytes code = {0};
        if (choice->code) code = (ig_bytes){choice->code->data, choice->code->size};
        ingot_error cause;
        if (kernels->load(t->device, e->candidate->step, &choice->tactic, code, &e->kernel,
                          &cause) != INGOT_OK) {
            e->kernel = NULL;
            disqualify(e, &cause);
            continue;
        }
        size_t bytes = kernels->workspace_bytes(e->kernel, t->rig.dim_values);
        if (bytes > workspace) workspace = bytes;
    }
    return ig_area_reserve(t->device, &t->workspace, workspace, error);
}

static ingot_status bind_kernels(tuner *t, const ig_step *step, ig_arena *arena, ingot_error *error)
{
    ig_tensor *tensors = IG_ARENA_NEW(arena, ig_tensor, ig_step_value_count(step));
    if (!tensors) return IG_NO_MEMORY(error);
    ig_rig_tensors(&t->rig, step, tensors);
    for (entrant *e = t->entrants; e < t->entrants + t->count; e++) {
        if (e->out) continue;
        IG_TRY(ig_launch_init(t->device, step, e->kernel, arena, &e->launch, error));
        e->batch = (ig_batch){.launches = &e->launch, .count = 1, .repeats = 1};
        ig_operands operands = {
            .dim_values = t->rig.dim_values,
            .inputs = tensors,
            .packed = t->packed.data ? t->packed.data + e->packed_offset : NULL,
            .workspace = t->workspace.data,
        };
        ingot_error cause;
        if (ig_launch_bind(t->device, &e->launch, operands, &cause) != INGOT_OK)
            disqualify(e, &cause);
    }
    return INGOT_OK;
}

static ingot_status time_entrant(const tuner *t, entrant *e, size_t round, ingot_error *error)
{
    if (round == 1) {
        e->batch.repeats = ig_repeats_for(e->milliseconds);
        IG_TRY(ig_queue_record(&t->queue, &e->batch, error));
    }
    double milliseconds;
    IG_TRY(ig_queue_time(&t->queue, &e->batch, 1, &milliseconds, error));
    e->milliseconds = fmin(e->milliseconds, milliseconds);
    if (round > 0 || milliseconds > long_launch_milliseconds) return INGOT_OK;
    /* A kernel's first launch finds every cache cold. */
    IG_TRY(ig_queue_time(&t->queue, &e->batch, 1, &milliseconds, error));
    e->milliseconds = fmin(e->milliseconds, milliseconds);
    return INGOT_OK;
}

/* Returns how many are still in. */
static size_t run_round(tuner *t, size_t round)
{
    double best = INFINITY;
    for (entrant *e = t->entrants; e < t->entrants + t->count; e++) {
        if (round == 0 && isfinite(best) && ig_seconds() > t->deadline) e->out = true;
        if (e->out) continue;
        ingot_error cause;
        if (time_entrant(t, e, round, &cause) != INGOT_OK) disqualify(e, &cause);
        best = fmin(best, e->milliseconds);
    }
    double limit = best * cutoffs[round] + (round == 0 ? launch_slack_milliseconds : 0);
    size_t left = 0;
    for (entrant *e = t->entrants; e < t->entrants + t->count; e++) {
        e->out = e->out || e->milliseconds > limit;
        left += !e->out;
    }
    return left;
}

static const entrant *race(tuner *t)
{
    for (size_t round = 0; round < IG_COUNT(cutoffs); round++)
        if (run_round(t, round) < 2 || ig_seconds() > t->deadline) break;
    double best = INFINITY;
    for (size_t i = 0; i < t->count; i++) best = fmin(best, t->entrants[i].milliseconds);
    for (const entrant *e = t->entrants; e < t->entrants + t->count; e++)
        if (!e->out && e->milliseconds <= best * t->policy->margin) return e;
    return NULL;
}

static void log_timings(const tuner *t, const ig_step *step, const entrant *winner)
{
    if (!t->options->logger.write) return;
    ig_text name = {0};
    ig_dump_origin(step->graph, step->node->origin, &name);
    ig_text_printf(&name, " -> ");
    ig_dump_shape(step->graph->dims, &step->node->outputs[0]->type, &name);
    for (const entrant *e = t->entrants; e < t->entrants + t->count; e++)
        if (isfinite(e->milliseconds))
            ig_log(&t->options->logger, INGOT_LOG_DEBUG, "%s: %s takes %.2f us%s",
                   ig_text_string(&name), e->info.name, e->milliseconds * 1e3,
                   e == winner ? " (chosen)" : "");
    ig_text_free(&name);
}

static void dismiss(tuner *t)
{
    t->device->calls->synchronize(t->device, t->queue.stream, NULL);
    for (entrant *e = t->entrants; e < t->entrants + t->count; e++) {
        ig_batch_forget(t->device, &e->batch);
        if (e->kernel) t->device->kernels->unload(t->device, e->kernel);
    }
    ig_blob_release(t->host_packed.blob);
    t->host_packed = (ig_range){0};
    t->count = 0;
}

static ingot_status hold_contest(tuner *t, ig_contest *contest, ingot_error *error)
{
    const ig_step *step = contest->candidates[0].step;
    ig_arena arena = {0};
    ingot_status status = admit(t, contest, error);
    if (status == INGOT_OK) status = load_kernels(t, error);
    if (status == INGOT_OK) status = bind_kernels(t, step, &arena, error);
    if (status == INGOT_OK) {
        const entrant *winner = race(t);
        if (winner) contest->winner = winner->candidate;
        log_timings(t, step, winner);
    }
    dismiss(t);
    ig_arena_free(&arena);
    if (status != INGOT_OK) ig_blame_step(step, error);
    return status;
}

static ingot_status hold_contests(tuner *t, ig_contest *contests, size_t count, size_t total,
                                  ingot_error *error)
{
    static const char stage[] = "timing tactics";
    IG_TRY(ig_queue_open(t->device, &t->queue, error));
    IG_TRY(ig_rig_allocate(&t->rig, error));
    double end = ig_seconds() + t->policy->budget_seconds;
    size_t done = 0;
    for (ig_contest *contest = contests; contest < contests + count && ig_seconds() < end;
         contest++) {
        if (!contest->timed) continue;
        IG_TRY(ig_report_progress(t->options, stage, done, total, error));
        /* Twice its even share of what is left, since many need far less. */
        t->deadline = fmin(end, ig_seconds() + 2 * (end - ig_seconds()) / (double)(total - done++));
        IG_TRY(hold_contest(t, contest, error));
    }
    return ig_report_progress(t->options, stage, total, total, error);
}

ingot_status ig_tune(ig_device *device, ig_contest *contests, size_t count,
                     const int64_t *dim_values, const ingot_options *options, ingot_error *error)
{
    tuner t = {
        .device = device,
        .options = options,
        .policy = device->kind == INGOT_DEVICE_CPU ? &cpu_policy : &gpu_policy,
        .rig = {.device = device, .dim_values = dim_values},
    };
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        if (!contests[i].timed) continue;
        ig_rig_expect(&t.rig, contests[i].candidates[0].step);
        total++;
    }
    if (total == 0) return INGOT_OK;
    IG_TRY(device->calls->enter(device, error));
    ingot_status status = hold_contests(&t, contests, count, total, error);
    ig_queue_close(&t.queue);
    ig_rig_free(&t.rig);
    ig_area_free(device, &t.packed);
    ig_area_free(device, &t.workspace);
    device->calls->leave(device);
    if (status == INGOT_OUT_OF_MEMORY)
        ig_error_prefix(error, "cannot time tactics at these shapes");
    return status;
}
