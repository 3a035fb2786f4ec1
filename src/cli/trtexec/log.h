/* trtexec's log: a date and a level before each line. Warnings and errors go to standard error. */
#ifndef CLI_TRTEXEC_LOG_H
#define CLI_TRTEXEC_LOG_H

#include "cli/console.h"

typedef enum { TRT_VERBOSE = 'V', TRT_INFO = 'I', TRT_WARNING = 'W', TRT_ERROR = 'E' } trt_level;

CLI_PRINTF(2) void trt_log(trt_level level, const char *format, ...);
/* An ingot_log_fn, whose `user` points at a bool that asks for the debug log too. */
void trt_relay_log(void *user, ingot_log_level level, const char *message);

#endif
