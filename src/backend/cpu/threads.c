/* Spreads a job's tasks over the pool. Each worker starts on its own stretch of them, so that it
 * tends to meet the same rows in one layer after another, and then helps with the others'. */
#include "backend/cpu/kernel.h"

/* Less work than this for each thread does not pay for handing it over. */
#define CYCLES_FOR_A_THREAD 12000

/* In the first cache line of a worker's memory. */
typedef struct {
    _Atomic int64_t next;
    int64_t end;
} stretch;

typedef struct {
    const ig_job *job;
    int64_t count;
} crew;

static stretch *stretch_of(const ig_job *job, int64_t worker)
{
    return (stretch *)(job->workers + worker * job->worker_bytes);
}

static ig_worker worker_of(const ig_job *job, int index, int64_t *kept)
{
    char *registers = (char *)stretch_of(job, index) + IG_CACHE_LINE;
    return (ig_worker){registers, registers + job->register_bytes, kept};
}

static void work_alone(void *context, int index)
{
    const ig_job *job = ((const crew *)context)->job;
    int64_t kept = -1;
    const ig_worker worker = worker_of(job, index, &kept);
    for (int64_t task = 0; task < job->task_count; task++) job->run(job, task, &worker);
}

static void work(void *context, int index)
{
    const crew *all = context;
    const ig_job *job = all->job;
    int64_t kept = -1;
    const ig_worker worker = worker_of(job, index, &kept);
    for (int64_t i = 0; i < all->count; i++) {
        stretch *tasks = stretch_of(job, (index + i) % all->count);
        while (atomic_load_explicit(&tasks->next, memory_order_relaxed) < tasks->end) {
            int64_t task = atomic_fetch_add_explicit(&tasks->next, 1, memory_order_relaxed);
            if (task < tasks->end) job->run(job, task, &worker);
        }
    }
}

void ig_run_job(const ig_job *job)
{
    const ig_cpu_device *cpu = job->kernel->cpu;
    crew all = {job, ig_min(cpu->device.threads, job->task_count)};
    if (job->cycles < (double)all.count * CYCLES_FOR_A_THREAD)
        all.count = (int64_t)(job->cycles / CYCLES_FOR_A_THREAD);
    if (all.count <= 1) {
        ig_thread_pool_run(cpu->pool, work_alone, &all, 1);
        return;
    }
    for (int64_t i = 0; i < all.count; i++) {
        atomic_init(&stretch_of(job, i)->next, job->task_count * i / all.count);
        stretch_of(job, i)->end = job->task_count * (i + 1) / all.count;
    }
    ig_thread_pool_run(cpu->pool, work, &all, (int)all.count);
}
