#include "backend/cpu/kernel.h"

enum { PATCHES_A_TASK = 8 };

static void run(const ig_job *job, int64_t task, const ig_worker *worker)
{
    int64_t end = ig_min((task + 1) * PATCHES_A_TASK, ig_patch_count(&job->space, false));
    ig_patch patch = {0};
    for (int64_t i = task * PATCHES_A_TASK; i < end; i++) {
        ig_locate_patch(&job->space, false, i, &patch);
        ig_interpret_into(job->epilogue, &patch, &job->output, worker->registers);
    }
}

static void bind(ig_job *job, const ig_operands *operands)
{
    (void)operands;
    ig_space_users users = ig_users_of(job);
    job->space = ig_space_for(&users, NULL, 0);
    job->run = run;
    job->task_count = ig_ceil_div(ig_patch_count(&job->space, false), PATCHES_A_TASK);
    job->cycles = (double)ig_tensor_count(&job->output) * (job->epilogue.program->count + 2) / 4;
}

const ig_family ig_map_family = {.name = "map", .job_bytes = sizeof(ig_job), .bind = bind};
