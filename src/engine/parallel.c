#include "engine/parallel.h"

#include "base/sizes.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_WORKERS = 64 };

typedef struct {
    ig_task_fn task;
    void *user;
    size_t count;
    atomic_size_t next, done;
} job;

/* cgroup v2 gives "QUOTA PERIOD", or "max PERIOD" for no limit. */
static int64_t quota_cores(void)
{
    char line[64] = "";
    FILE *file = fopen("/sys/fs/cgroup/cpu.max", "re");
    if (!file) return INT_MAX;
    if (!fgets(line, sizeof line, file)) line[0] = '\0';
    fclose(file);
    char *rest;
    int64_t quota = strtoll(line, &rest, 10), period = strtoll(rest, NULL, 10);
    return quota > 0 && period > 0 ? ig_ceil_div(quota, period) : INT_MAX;
}

int ig_core_count(void)
{
    cpu_set_t allowed;
    int64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : sysconf(_SC_NPROCESSORS_ONLN);
    return (int)ig_max(1, ig_min(cores, quota_cores()));
}

static bool run_next(job *shared)
{
    size_t index = atomic_fetch_add(&shared->next, 1);
    if (index >= shared->count) return false;
    shared->task(shared->user, index);
    atomic_fetch_add(&shared->done, 1);
    return true;
}

static void *work(void *shared)
{
    while (run_next(shared)) continue;
    return NULL;
}

ingot_status ig_parallel_for(size_t count, ig_task_fn task, void *user,
                             const ingot_options *options, const char *stage, ingot_error *error)
{
    if (count == 0) return INGOT_OK;
    job shared = {.task = task, .user = user, .count = count};
    pthread_t workers[MAX_WORKERS];
    int64_t wanted = ig_min(ig_min(ig_core_count(), (int64_t)count) - 1, MAX_WORKERS), started = 0;
    /* With fewer threads than wanted, the work only takes longer. */
    while (started < wanted && pthread_create(&workers[started], NULL, work, &shared) == 0)
        started++;
    ingot_status status = INGOT_OK;
    do {
        if (stage)
            status = ig_report_progress(options, stage, atomic_load(&shared.done), count, error);
    } while (status == INGOT_OK && run_next(&shared));
    atomic_store(&shared.next, count);
    while (started > 0) pthread_join(workers[--started], NULL);
    if (status != INGOT_OK || !stage) return status;
    return ig_report_progress(options, stage, count, count, error);
}
