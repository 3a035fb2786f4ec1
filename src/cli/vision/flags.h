/* The options of detect, segment and classify. Those that prepare pictures serve samples too. */
#ifndef CLI_VISION_FLAGS_H
#define CLI_VISION_FLAGS_H

#include "cli/arguments.h"
#include "ingot/vision.h"

struct cli_vision_flags {
    ingot_vision_options *options;
    ingot_vision_task task; /* from the command, or --task */
    bool has_task;
    const char *latest; /* the last of these flags that was given */
    const char *names, *categories;
    int batch, workers; /* 0 where not given */
    int64_t max_pixels; /* likewise */
    bool recursive, overwrite, no_pictures;
    bool save_json, save_coco, save_yolo, yolo_scores;
};

/* Ends with an entry that has no flag. */
extern const cli_option cli_vision_options[];

/* Free the flags whatever the outcome. */
ingot_status cli_vision_flags_create(cli_command command, cli_vision_flags **out,
                                     ingot_error *error);
void cli_vision_flags_free(cli_vision_flags *flags);
ingot_status cli_vision_flags_apply(cli_vision_flags *flags, const cli_option *option,
                                    const char *value, ingot_error *error);
/* Whether the whole command line makes sense. */
ingot_status cli_vision_flags_check(const cli_arguments *arguments, ingot_error *error);

/* As its command is spelled. */
const char *cli_task_name(ingot_vision_task task);

#endif
