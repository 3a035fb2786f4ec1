/* The words of the command line, and the help that describes them. */
#ifndef CLI_ARGUMENTS_H
#define CLI_ARGUMENTS_H

#include "console.h"

typedef enum {
    CLI_BUILD = 1,
    CLI_RUN = 2,
    CLI_BENCH = 4,
    CLI_INSPECT = 8,
    CLI_DETECT = 16,
    CLI_SEGMENT = 32,
    CLI_CLASSIFY = 64,
    CLI_REFIT = 128,
    CLI_VERIFY = 256
} cli_command;
enum { CLI_DOCTOR = 1 << 16 }; /* it takes no model, and so none of the usual options */
enum {
    CLI_VISION = CLI_DETECT | CLI_SEGMENT | CLI_CLASSIFY,
    CLI_EVERY = 0xffff,
    CLI_BUILDS = CLI_EVERY & ~CLI_REFIT,
    CLI_FIRST_VISION_OPTION = 100
};

typedef struct {
    const char **items;
    size_t count;
} cli_paths;

typedef struct {
    int id;
    unsigned commands;
    const char *flag, *value, *help;
} cli_option;

/* Each table ends with an entry that has no flag, and the list of them with NULL. */
extern const cli_option *const cli_option_tables[];

typedef struct cli_vision_flags cli_vision_flags;

typedef struct {
    char *name;
    ingot_shape_range range; /* three equal shapes, unless a range was given */
    size_t profile;
} cli_named_shape;

typedef struct {
    cli_command command;
    const char *model, *destination, *trace, *page;
    ingot_options *options; /* all but the shapes, whose meaning depends on the model */
    ingot_dtype io_type;
    bool sets_layers;
    cli_named_shape *shapes;
    const char **files;       /* INPUT... or SOURCE... */
    const char **named_files; /* each NAME=FILE */
    size_t last_profile;
    bool has_profiles; /* the shapes are then limits for the build, and not those of one run */
    size_t shape_count, file_count, named_file_count;
    cli_paths calibration_paths;
    const char *saved_calibration;
    const char *needs_calibration; /* a flag that was given, and means nothing without one */
    ingot_precision precision;
    cli_vision_flags *vision;
    double duration, tolerance, timeout;
    cli_verbosity verbosity;
    bool json, profile, help;
} cli_arguments;

/* Takes the words after the command. Free the arguments whatever the outcome. */
ingot_status cli_arguments_parse(cli_command command, int count, char **words, cli_arguments *out,
                                 ingot_error *error);
/* Makes the shapes build options. */
ingot_status cli_arguments_pass_shapes(const cli_arguments *arguments, ingot_error *error);
void cli_arguments_free(cli_arguments *arguments);
/* Reads plain digits and moves past them. */
bool cli_read_count(const char **text, int64_t *count);
/* One of `words`, by its index; the error lists them. */
ingot_status cli_read_choice(const char *text, const char *const *words, size_t count, int *chosen,
                             ingot_error *error);
/* As --precision spells it, or "default". */
const char *cli_precision_name(ingot_precision precision);

#endif
