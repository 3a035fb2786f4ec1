/* Errors, notes, progress and Ctrl-C. All of it goes to standard error. */
#ifndef CLI_CONSOLE_H
#define CLI_CONSOLE_H

#include "ingot/ingot.h"

#define CLI_PRINTF(format_index) __attribute__((format(printf, format_index, format_index + 1)))
#define CLI_COUNT(array) (sizeof(array) / sizeof *(array))

#define CLI_TRY(call)                                                                              \
    do {                                                                                           \
        ingot_status tried = (call);                                                               \
        if (tried != INGOT_OK) return tried;                                                       \
    } while (0)

/* The command has one exit status for all failures, so its own all have one code. */
#define CLI_FAIL(error, ...) (cli_error_set(error, __VA_ARGS__), INGOT_INVALID_ARGUMENT)
#define CLI_NO_MEMORY(error) CLI_FAIL(error, "out of memory")

/* The arguments may include the message that is being replaced. */
CLI_PRINTF(2) void cli_error_set(ingot_error *error, const char *format, ...);
CLI_PRINTF(2) void cli_error_append(ingot_error *error, const char *format, ...);
void cli_report_error(const ingot_error *error);

typedef enum { CLI_QUIET, CLI_NORMAL, CLI_VERBOSE } cli_verbosity;

/* Shows the library's log and, on a terminal, its progress. */
void cli_console_attach(ingot_options *options, cli_verbosity verbosity);
CLI_PRINTF(1) void cli_note(const char *format, ...);
/* A note for each line. */
void cli_note_lines(const char *text);
/* Shown even with --quiet. */
CLI_PRINTF(1) void cli_warn(const char *format, ...);
/* An ingot_log_fn and an ingot_progress_fn. Any thread may call these, as it may the two above. */
void cli_show_log(void *user, ingot_log_level level, const char *message);
bool cli_show_progress(void *user, const char *stage, size_t done, size_t total);
void cli_clear_progress(void);

static inline const char *cli_plural(size_t count)
{
    return count == 1 ? "" : "s";
}

/* Between these two, Ctrl-C cancels a build instead of killing the process, so that no temporary
 * file stays behind. A second Ctrl-C kills. */
void cli_hold_interrupts(void);
/* For work that loses nothing by a kill: one follows unless the process ends within a second. */
void cli_hold_interrupts_briefly(void);
void cli_release_interrupts(void);
/* Fails once there has been a Ctrl-C. */
ingot_status cli_check_interrupt(ingot_error *error);

/* Of a monotonic clock. */
double cli_seconds(void);

#endif
