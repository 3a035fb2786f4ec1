#include "backend/cpu/thread_pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

/* The next layer is usually microseconds away, so a thread spins, then yields, before it sleeps. */
enum { SPINS = 2000, YIELDS = 1000 };

/* The door is one word: the job's number, how many workers it admits, and how many are inside. */
enum { ADMITTED_SHIFT = 16, NUMBER_SHIFT = 32, FIELD = 0xFFFF };

typedef struct {
    ig_thread_pool *pool;
    pthread_t thread;
} member;

struct ig_thread_pool {
    _Atomic uint64_t door;
    ig_work_fn work;
    void *context;
    atomic_int sleepers;
    atomic_bool closing;
    pthread_mutex_t turn, bed;
    pthread_cond_t bell;
    int started;
    member members[]; /* worker 1 first */
};

static void wait_a_little(int waited)
{
    if (waited >= SPINS) {
        sched_yield();
        return;
    }
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static void run_without_denormals(ig_work_fn work, void *context, int worker)
{
#if defined(__x86_64__)
    const unsigned flush_results_and_inputs = 0x8040, saved = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(saved | flush_results_and_inputs);
    work(context, worker);
    __builtin_ia32_ldmxcsr(saved);
#elif defined(__aarch64__)
    uint64_t flush = 1 << 24, saved;
    __asm__ volatile("mrs %0, fpcr" : "=r"(saved));
    __asm__ volatile("msr fpcr, %0" ::"r"(saved | flush) : "memory");
    work(context, worker);
    __asm__ volatile("msr fpcr, %0" ::"r"(saved) : "memory");
#else
    work(context, worker);
#endif
}

static uint64_t await_next_job(ig_thread_pool *pool, uint64_t last)
{
    uint64_t door;
    for (int waited = 0; waited < SPINS + YIELDS; wait_a_little(waited++))
        if ((door = atomic_load(&pool->door)) >> NUMBER_SHIFT != last) return door;
    pthread_mutex_lock(&pool->bed);
    atomic_fetch_add(&pool->sleepers, 1);
    while ((door = atomic_load(&pool->door)) >> NUMBER_SHIFT == last)
        pthread_cond_wait(&pool->bell, &pool->bed);
    atomic_fetch_sub(&pool->sleepers, 1);
    pthread_mutex_unlock(&pool->bed);
    return door;
}

static void *serve(void *argument)
{
    ig_thread_pool *pool = ((member *)argument)->pool;
    int worker = (int)((member *)argument - pool->members) + 1;
    for (uint64_t last = 0; !atomic_load(&pool->closing);) {
        uint64_t door = await_next_job(pool, last);
        bool admitted = worker < (int)(door >> ADMITTED_SHIFT & FIELD);
        if (admitted && !atomic_compare_exchange_weak(&pool->door, &door, door + 1)) continue;
        last = door >> NUMBER_SHIFT;
        if (!admitted) continue;
        run_without_denormals(pool->work, pool->context, worker);
        atomic_fetch_sub(&pool->door, 1);
    }
    return NULL;
}

static void open_door(ig_thread_pool *pool, int admitted)
{
    uint64_t number = (atomic_load(&pool->door) >> NUMBER_SHIFT) + 1;
    atomic_store(&pool->door, number << NUMBER_SHIFT | (uint64_t)admitted << ADMITTED_SHIFT);
    if (atomic_load(&pool->sleepers) == 0) return;
    pthread_mutex_lock(&pool->bed);
    pthread_cond_broadcast(&pool->bell);
    pthread_mutex_unlock(&pool->bed);
}

void ig_thread_pool_run(ig_thread_pool *pool, ig_work_fn work, void *context, int count)
{
    if (count <= 1) {
        run_without_denormals(work, context, 0);
        return;
    }
    pthread_mutex_lock(&pool->turn);
    pool->work = work;
    pool->context = context;
    open_door(pool, count < FIELD ? count : FIELD);
    run_without_denormals(work, context, 0);
    atomic_fetch_and(&pool->door, ~((uint64_t)FIELD << ADMITTED_SHIFT));
    for (int waited = 0; atomic_load(&pool->door) & FIELD; waited += waited < SPINS)
        wait_a_little(waited);
    pthread_mutex_unlock(&pool->turn);
}

ig_thread_pool *ig_thread_pool_create(int threads)
{
    ig_thread_pool *pool = calloc(1, sizeof *pool + (size_t)threads * sizeof(member));
    if (!pool) return NULL;
    pthread_mutex_init(&pool->turn, NULL);
    pthread_mutex_init(&pool->bed, NULL);
    pthread_cond_init(&pool->bell, NULL);
    for (; pool->started < threads - 1; pool->started++) {
        member *next = &pool->members[pool->started];
        next->pool = pool;
        if (pthread_create(&next->thread, NULL, serve, next) != 0) {
            ig_thread_pool_free(pool);
            return NULL;
        }
    }
    return pool;
}

void ig_thread_pool_free(ig_thread_pool *pool)
{
    if (!pool) return;
    atomic_store(&pool->closing, true);
    open_door(pool, 0);
    for (int i = 0; i < pool->started; i++) pthread_join(pool->members[i].thread, NULL);
    pthread_mutex_destroy(&pool->turn);
    pthread_mutex_destroy(&pool->bed);
    pthread_cond_destroy(&pool->bell);
    free(pool);
}
