/* What ends a run early. */
#ifndef IG_ENGINE_STOP_H
#define IG_ENGINE_STOP_H

#include "base/clock.h"
#include "base/error.h"

#include <stdatomic.h>

typedef struct {
    atomic_bool cancelled; /* by any thread, until a run sees it */
    double timeout;        /* in seconds; 0 for none */
    double deadline;
} ig_stop;

static inline void ig_stop_begin_run(ig_stop *stop)
{
    if (stop->timeout > 0) stop->deadline = ig_seconds() + stop->timeout;
}

static inline ingot_status ig_stop_check(ig_stop *stop, ingot_error *error)
{
    if (stop->cancelled && atomic_exchange(&stop->cancelled, false))
        return IG_FAIL(error, INGOT_CANCELLED, "the run was cancelled");
    if (stop->timeout > 0 && ig_seconds() > stop->deadline)
        return IG_FAIL(error, INGOT_CANCELLED, "the run did not end within its timeout of %g s",
                       stop->timeout);
    return INGOT_OK;
}

#endif
