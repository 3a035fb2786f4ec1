/* Spreads a job's tasks over the pool. Each worker starts on its own stretch of them, so that it
 * tends to meet the same rows in one layer after another, and then helps with the others'. */
#include "backend/cpu/kernel.h"

#include <time.h>

/* Less work than this for each thread does not pay for handing it over. */
#define CYCLES_FOR_A_THREAD 12000

/* The pool waits for every one of its threads, so where other programs hold the cores each job can
 * stall for a whole time slice. Stalls are allowed a tenth of the time: each is paid off over ten
 * times its length, and while too much is owed, short jobs stay on the calling thread. */
#define SHORTEST_STALL_NS 200000
#define LONGEST_STALL_NS 20000000
#define STALL_PRICE 10
#define MOST_OWED_NS 50000000
#define SHORT_JOB_CYCLES 3e7

/* In the first cache line of a worker's memory. */
typedef struct {
    _Atomic int64_t next;
    int64_t end;
    int64_t finished_at; /* the worker's last task, wherever it came from; or 0 */
} stretch;

typedef struct {
    const ig_job *job;
    int64_t count;
} crew;

static int64_t nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static stretch *stretch_of(const ig_job *job, int64_t worker)
{
    return (stretch *)(job->workers + worker * job->worker_bytes);
}

static void work(void *context, size_t index)
{
    const crew *all = context;
    const ig_job *job = all->job;
    char *registers = (char *)stretch_of(job, (int64_t)index) + IG_CACHE_LINE;
    const ig_worker worker = {registers, registers + job->register_bytes};
    bool has_worked = false;
    for (int64_t i = 0; i < all->count; i++) {
        stretch *tasks = stretch_of(job, ((int64_t)index + i) % all->count);
        while (atomic_load_explicit(&tasks->next, memory_order_relaxed) < tasks->end) {
            int64_t task = atomic_fetch_add_explicit(&tasks->next, 1, memory_order_relaxed);
            if (task >= tasks->end) break;
            job->run(job, task, &worker);
            has_worked = true;
        }
    }
    if (has_worked && all->count > 1) stretch_of(job, (int64_t)index)->finished_at = nanoseconds();
}

static int64_t crew_size(const ig_job *job)
{
    ig_cpu_device *cpu = job->kernel->cpu;
    int64_t count = ig_min(cpu->device.threads, job->task_count);
    if (job->cycles < (double)count * CYCLES_FOR_A_THREAD)
        count = (int64_t)(job->cycles / CYCLES_FOR_A_THREAD);
    if (count <= 1) return 1;
    bool is_crowded = atomic_load(&cpu->stalls_paid_at) - nanoseconds() > MOST_OWED_NS;
    return is_crowded && job->cycles < SHORT_JOB_CYCLES ? 1 : count;
}

static void count_stall(const crew *all)
{
    int64_t now = nanoseconds(), stall = LONGEST_STALL_NS;
    for (int64_t i = 0; i < all->count; i++)
        stall = ig_min(stall, now - stretch_of(all->job, i)->finished_at);
    if (stall < SHORTEST_STALL_NS) return;
    _Atomic int64_t *paid_at = &all->job->kernel->cpu->stalls_paid_at;
    int64_t owed = ig_max(0, ig_min(atomic_load(paid_at) - now, MOST_OWED_NS));
    atomic_store(paid_at, now + owed + stall * STALL_PRICE);
}

void ig_run_job(const ig_job *job)
{
    crew all = {job, crew_size(job)};
    for (int64_t i = 0; i < all.count; i++) {
        stretch *tasks = stretch_of(job, i);
        atomic_init(&tasks->next, job->task_count * i / all.count);
        tasks->end = job->task_count * (i + 1) / all.count;
        tasks->finished_at = 0;
    }
    /* A range of one runs on the calling thread. Either way the floating-point state is restored,
     * and callers on other threads take turns at the pool. */
    pthreadpool_parallelize_1d(job->kernel->cpu->pool, work, &all, (size_t)all.count,
                               PTHREADPOOL_FLAG_DISABLE_DENORMALS);
    if (all.count > 1) count_stall(&all);
}
