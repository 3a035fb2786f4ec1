/* Where the time goes and what to do about it, in plain words. */
#ifndef CLI_PROFILE_ADVICE_H
#define CLI_PROFILE_ADVICE_H

#include "cli/layers.h"

/* Both are 0 where nothing was timed. */
typedef struct {
    double run_ms;
    double copy_ms; /* of the inputs from host memory, and of the outputs back */
} cli_run_times;

/* Each entry has a `topic`, for programs, and a `text`. The weightiest come first. */
void cli_json_add_advice(cJSON *report, const cli_session *session, const cli_layers *layers,
                         cli_run_times times);
void cli_print_advice(const cJSON *report);

#endif
