/* The words of the command line, and the help that describes them. */
#ifndef CLI_ARGUMENTS_H
#define CLI_ARGUMENTS_H

#include "console.h"

typedef enum { CLI_BUILD = 1, CLI_RUN = 2, CLI_BENCH = 4, CLI_INSPECT = 8 } cli_command;

typedef struct {
    char *name;
    ingot_shape shape;
} cli_named_shape;

typedef struct {
    cli_command command;
    const char *model, *destination;
    ingot_options *options; /* all but the shapes, whose meaning depends on the model */
    ingot_dtype io_type;
    cli_named_shape *shapes;
    const char **files;       /* INPUT... */
    const char **named_files; /* each NAME=FILE */
    size_t shape_count, file_count, named_file_count;
    double duration;
    cli_verbosity verbosity;
    bool json, profile, help;
} cli_arguments;

/* Takes the words after the command. Free the arguments whatever the outcome. */
ingot_status cli_arguments_parse(cli_command command, int count, char **words, cli_arguments *out,
                                 ingot_error *error);
void cli_arguments_free(cli_arguments *arguments);
void cli_print_options(cli_command command);
/* As --precision spells it, or "default". */
const char *cli_precision_name(ingot_precision precision);

#endif
