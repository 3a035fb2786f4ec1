/* An item's result in words and in JSON. */
#ifndef CLI_VISION_LINES_H
#define CLI_VISION_LINES_H

#include "cli/text.h"
#include "job.h"

/* Its name, or else its number as written to `spare`. */
const char *cli_class_label(const cli_job *job, int32_t class_id, cli_phrase *spare);
/* Such as "dog 0.87". */
cli_phrase cli_score_phrase(const cli_job *job, int32_t class_id, float score);
/* Such as "person 52.2%", of the item's mask. */
cli_phrase cli_share_phrase(const cli_job *job, const cli_item *item, int32_t class_id);

/* One line, on standard output. */
void cli_print_result(const cli_job *job, const cli_item *item);
cJSON *cli_result_json(const cli_job *job, const cli_item *item);

/* Items with the digits that a score and a box deserve. */
cJSON *cli_json_score(float score);
cJSON *cli_json_box(float first, float second, float third, float fourth);

#endif
