/* The results of --json. Running out of memory on the way is reported by cli_json_print. */
#ifndef CLI_JSON_H
#define CLI_JSON_H

#include "ingot/ingot.h"

#include <cjson/cJSON.h>
#include <stdio.h>

cJSON *cli_json_begin(void);
/* As one line. */
ingot_status cli_json_write(FILE *file, const cJSON *report, ingot_error *error);
/* Writes one line to standard output, and frees the report. */
ingot_status cli_json_print(cJSON *report, ingot_error *error);

/* Each adds to an object under `key`, or to an array where `key` is NULL. */
cJSON *cli_json_add(cJSON *parent, const char *key, cJSON *item);
/* Valid JSON whatever bytes the key and the text hold. */
void cli_json_add_text(cJSON *parent, const char *key, const char *text);
/* A dynamic dimension is its name, or -1 where it has none. `dim_names` may be NULL. */
void cli_json_add_shape(cJSON *parent, const char *key, const ingot_shape *shape,
                        const char *const *dim_names);
/* Appends an object with the name, type and shape. */
cJSON *cli_json_add_tensor(cJSON *array, const ingot_tensor_info *tensor);

#endif
