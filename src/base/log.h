/* Messages to the caller's log callback. */
#ifndef IG_BASE_LOG_H
#define IG_BASE_LOG_H

#include "base/error.h"
#include "ingot/options.h"

typedef struct {
    ingot_log_fn write; /* may be NULL */
    void *user;
} ig_logger;

IG_PRINTF(3) void ig_log(const ig_logger *logger, ingot_log_level level, const char *format, ...);

#endif
