/* Build work spread over the host's cores. */
#ifndef IG_ENGINE_PARALLEL_H
#define IG_ENGINE_PARALLEL_H

#include "engine/options.h"

/* Those that the process may use, by its affinity and its container's quota. */
int ig_core_count(void);

typedef void (*ig_task_fn)(void *user, size_t index);

/* Runs the task for each index, and fails only when cancelled. The calling thread takes part, and
 * reports progress unless `stage` is NULL. */
ingot_status ig_parallel_for(size_t count, ig_task_fn task, void *user,
                             const ingot_options *options, const char *stage, ingot_error *error);

#endif
