#include "log.h"

#include "cli/text.h"

#include <stdarg.h>
#include <stdlib.h>
#include <time.h>

void trt_log(trt_level level, const char *format, ...)
{
    FILE *stream = level == TRT_WARNING || level == TRT_ERROR ? stderr : stdout;
    char stamp[32] = "", *message;
    struct tm now;
    if (localtime_r(&(time_t){time(NULL)}, &now))
        strftime(stamp, sizeof stamp, "%m/%d/%Y-%H:%M:%S", &now);
    va_list args;
    va_start(args, format);
    if (vasprintf(&message, format, args) < 0) message = NULL;
    va_end(args);
    fprintf(stream, "[%s] [%c] ", stamp, level);
    cli_write_text(stream, message ? message : "out of memory", CLI_MANY_LINES);
    fputc('\n', stream);
    fflush(stream);
    free(message);
}

void trt_relay_log(void *user, ingot_log_level level, const char *message)
{
    if (level == INGOT_LOG_DEBUG && !*(const bool *)user) return;
    trt_log(level == INGOT_LOG_WARNING ? TRT_WARNING
            : level == INGOT_LOG_INFO  ? TRT_INFO
                                       : TRT_VERBOSE,
            "[Ingot] %s", message);
}
