#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

void ig_log(const ig_logger *logger, ingot_log_level level, const char *format, ...)
{
    if (!logger || !logger->write) return;
    char message[4096];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    logger->write(logger->user, level, message);
}
