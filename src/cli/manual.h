/* A program's help, man page and shell completion, all made from its tables of options. */
#ifndef CLI_MANUAL_H
#define CLI_MANUAL_H

#include "session.h"

/* A command or, in a program that has none, a group of options. */
typedef struct {
    const char *name;
    unsigned id; /* its bit in an option's `commands` */
    ingot_status (*execute)(cli_session *, ingot_error *);
    const char *operands, *summary, *details;
} cli_topic;

typedef struct {
    const char *name, *summary, *description;
    bool has_commands; /* without them, a value follows '=' and is not a word of its own */
    const cli_topic *topics;
    size_t topic_count;
    const cli_option *const *tables;
} cli_program;

/* These write to standard output. */
void cli_print_options(const cli_program *program, const cli_topic *topic);
/* The man page for "--manual", and the script for Bash for "--completion". False for any other. */
bool cli_print_generated(const cli_program *program, const char *word);

#endif
