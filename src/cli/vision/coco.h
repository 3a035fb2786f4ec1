/* COCO result JSON: one array of all the detections, written as they come. */
#ifndef CLI_VISION_COCO_H
#define CLI_VISION_COCO_H

#include "job.h"

#include <stdio.h>

/* Settles the job's category ids and image ids, and says what it assumed. */
ingot_status cli_coco_prepare(cli_job *job, ingot_error *error);
/* `written` counts the entries in the file, and starts at 0. */
ingot_status cli_coco_write(const cli_job *job, const cli_item *item, FILE *file, size_t *written,
                            ingot_error *error);
void cli_coco_end(FILE *file, size_t written);

#endif
