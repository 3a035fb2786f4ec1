/* The names of the files under -o. All are settled before the work, so that none takes the place
 * of a source or of another result. */
#ifndef CLI_VISION_NAMING_H
#define CLI_VISION_NAMING_H

#include "job.h"

#include <limits.h>

typedef enum {
    CLI_ANNOTATED,    /* a picture or a video */
    CLI_PLAIN_RESULT, /* a mask, a label volume or YOLO text; for a video, a folder of them */
    CLI_RESULT_KINDS
} cli_result_kind;

typedef struct {
    char text[PATH_MAX];
} cli_path;

/* Makes the folder, and names each source's results and the shared files. */
ingot_status cli_name_results(cli_job *job, ingot_error *error);
/* False if no such file is written for the source. */
bool cli_result_path(const cli_job *job, const cli_source *source, cli_result_kind kind,
                     cli_path *path);
/* An item's mask, label volume or YOLO text; likewise. */
bool cli_plain_result_path(const cli_job *job, const cli_item *item, cli_path *path);

/* A file's name without its folder and extension; it is cut where it is too long to add to. */
cli_path cli_stem_of(const char *path);

#endif
