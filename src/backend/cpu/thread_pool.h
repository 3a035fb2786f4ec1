/* Threads that lend a hand. A caller waits only for those that have joined in, so a thread that has
 * lost its core to another program holds nothing up. */
#ifndef IG_BACKEND_CPU_THREAD_POOL_H
#define IG_BACKEND_CPU_THREAD_POOL_H

typedef struct ig_thread_pool ig_thread_pool;
typedef void (*ig_work_fn)(void *context, int worker);

/* For `threads` workers, of which the caller is one. NULL if they cannot be started. */
ig_thread_pool *ig_thread_pool_create(int threads);
void ig_thread_pool_free(ig_thread_pool *pool);

/* Calls `work` here as worker 0, and on whichever other workers below `count` arrive before that
 * call returns: so each call must go on until no work is left to start. All run with denormals as
 * zeroes. Callers on several threads take turns. `pool` may be NULL for a count of 1. */
void ig_thread_pool_run(ig_thread_pool *pool, ig_work_fn work, void *context, int count);

#endif
