#ifndef IG_BASE_LIMITS_H
#define IG_BASE_LIMITS_H

#include "base/error.h"
#include "ingot/limits.h"

static inline bool ig_within_limit(ingot_limit limit, double amount)
{
    return amount <= (double)ingot_limit_get(limit);
}

/* The error says how to raise it. */
ingot_status ig_check_limit(ingot_limit limit, double amount, ingot_error *error);

#endif
