#include "console.h"

#include "text.h"

#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

enum { BAR_WIDTH = 24, DEFAULT_COLUMNS = 80 };
static const double redraw_seconds = 0.1;
static const int held_signals[] = {SIGINT, SIGTERM, SIGHUP};

static struct {
    cli_verbosity verbosity;
    bool draws_progress;
    int progress_width; /* of the line now on the screen */
    double started, drawn;
    struct sigaction before_holding[CLI_COUNT(held_signals)];
} console;
static const struct timeval patience = {.tv_usec = 700000};
static volatile sig_atomic_t interrupted, impatient;

double cli_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void cli_error_set(ingot_error *error, const char *format, ...)
{
    ingot_error fresh = {.status = INGOT_INVALID_ARGUMENT};
    va_list args;
    va_start(args, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, args);
    va_end(args);
    *error = fresh;
}

void cli_error_append(ingot_error *error, const char *format, ...)
{
    size_t used = strlen(error->message);
    va_list args;
    va_start(args, format);
    vsnprintf(error->message + used, sizeof error->message - used, format, args);
    va_end(args);
}

void cli_clear_progress(void)
{
    flockfile(stderr);
    if (console.progress_width) fprintf(stderr, "\r%*s\r", console.progress_width, "");
    console.progress_width = 0;
    funlockfile(stderr);
}

static void write_message(const char *label, const char *message)
{
    flockfile(stderr);
    cli_clear_progress();
    fprintf(stderr, "ingot: %s", label);
    cli_write_text(stderr, message, CLI_MANY_LINES);
    fputc('\n', stderr);
    funlockfile(stderr);
}

void cli_report_error(const ingot_error *error)
{
    write_message("error: ", error->message);
}

void cli_show_log(void *user, ingot_log_level level, const char *message)
{
    (void)user;
    if (level == INGOT_LOG_WARNING)
        write_message("warning: ", message);
    else if (console.verbosity >= (level == INGOT_LOG_INFO ? CLI_NORMAL : CLI_VERBOSE))
        write_message(level == INGOT_LOG_INFO ? "" : "debug: ", message);
}

static void log_formatted(ingot_log_level level, const char *format, va_list args)
{
    char message[4096];
    vsnprintf(message, sizeof message, format, args);
    cli_show_log(NULL, level, message);
}

void cli_note(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    log_formatted(INGOT_LOG_INFO, format, args);
    va_end(args);
}

void cli_note_lines(const char *text)
{
    while (*text) {
        size_t length = strcspn(text, "\n");
        cli_note("%.*s", (int)length, text);
        text += length + (text[length] == '\n');
    }
}

void cli_warn(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    log_formatted(INGOT_LOG_WARNING, format, args);
    va_end(args);
}

static int terminal_columns(void)
{
    struct winsize size;
    bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
    return known ? size.ws_col : DEFAULT_COLUMNS;
}

static void draw_progress(const char *stage, size_t done, size_t total)
{
    char bar[BAR_WIDTH + 1] = "", line[160];
    for (size_t i = 0; i < BAR_WIDTH; i++) bar[i] = i * total < done * BAR_WIDTH ? '#' : '.';
    snprintf(line, sizeof line, "[%s] %.80s %zu/%zu, %.0f s", bar, stage, done, total,
             console.drawn - console.started);
    /* A line that wraps cannot be redrawn. */
    int room = terminal_columns() - 1;
    int padded = console.progress_width < room ? console.progress_width : room;
    console.progress_width = fprintf(stderr, "\r%-*.*s", padded, room, line) - 1;
    fflush(stderr);
}

bool cli_show_progress(void *user, const char *stage, size_t done, size_t total)
{
    (void)user;
    double now = cli_seconds();
    flockfile(stderr);
    if (console.draws_progress &&
        (!console.progress_width || now - console.drawn >= redraw_seconds)) {
        console.drawn = now;
        draw_progress(stage, done, total);
    }
    funlockfile(stderr);
    return !interrupted;
}

void cli_console_attach(ingot_options *options, cli_verbosity verbosity)
{
    console.verbosity = verbosity;
    console.draws_progress = verbosity != CLI_QUIET && isatty(STDERR_FILENO);
    console.started = cli_seconds();
    ingot_options_set_log(options, cli_show_log, NULL);
    ingot_options_set_progress(options, cli_show_progress, NULL);
}

static void remember_interrupt(int signal_number)
{
    interrupted = signal_number;
    if (impatient) setitimer(ITIMER_REAL, &(struct itimerval){.it_value = patience}, NULL);
}

/* The first delivery gave the signal its default action back. */
static void repeat_interrupt(int signal_number)
{
    (void)signal_number;
    raise(interrupted);
}

void cli_hold_interrupts(void)
{
    struct sigaction action = {.sa_handler = remember_interrupt,
                               .sa_flags = SA_RESTART | SA_RESETHAND};
    for (size_t i = 0; i < CLI_COUNT(held_signals); i++) {
        sigaction(held_signals[i], NULL, &console.before_holding[i]);
        /* What nohup ignores stays ignored. */
        if (console.before_holding[i].sa_handler != SIG_IGN)
            sigaction(held_signals[i], &action, NULL);
    }
}

void cli_hold_interrupts_briefly(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = repeat_interrupt}, NULL);
    impatient = true;
    cli_hold_interrupts();
}

void cli_release_interrupts(void)
{
    impatient = false; /* a timer that has started goes on, since freeing can be slow too */
    for (size_t i = 0; i < CLI_COUNT(held_signals); i++)
        sigaction(held_signals[i], &console.before_holding[i], NULL);
}

ingot_status cli_check_interrupt(ingot_error *error)
{
    return interrupted ? CLI_FAIL(error, "cancelled; nothing was written") : INGOT_OK;
}
