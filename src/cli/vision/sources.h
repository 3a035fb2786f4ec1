/* From SOURCE... to a flat list of pictures, videos and volumes, each told by its content. */
#ifndef CLI_VISION_SOURCES_H
#define CLI_VISION_SOURCES_H

#include "base/arena.h"
#include "cli/arguments.h"
#include "ingot/vision.h"
#include "media/kind.h"
#include "media/picture.h"

#include <sys/stat.h>

typedef struct {
    const char *path;
    ig_media_kind kind;      /* a picture, a video or a volume */
    bool is_jpeg;            /* so its annotated picture is one too */
    bool shares_id;          /* an earlier source has the same COCO image_id */
    const char *result_stem; /* with its folder; NULL where it has no files of its own */
} cli_source;

/* Start from zeroes. */
typedef struct {
    cli_source *items;
    size_t count;
    size_t video_count;
    size_t refused_count; /* named on standard error, and not among the items */
    void *inputs;         /* a search tree of the identities of all the files to be read */
    ig_arena arena;
} cli_sources;

/* Lists volumes, or else pictures and videos. Fails if there is none. */
ingot_status cli_sources_list(cli_sources *sources, const cli_arguments *arguments, cli_paths paths,
                              bool volumes, ingot_error *error);
void cli_sources_free(cli_sources *sources);
/* Whether the command reads this file, under whatever name. */
bool cli_sources_include(const cli_sources *sources, const struct stat *file);

/* Says on standard error that a source is skipped, and why. */
void cli_report_skipped(const ingot_error *cause);

static inline ingot_frame cli_frame_of(const ig_picture *picture)
{
    return (ingot_frame){.data = picture->pixels,
                         .width = picture->width,
                         .height = picture->height,
                         .format = INGOT_PIXELS_RGB,
                         .memory = INGOT_MEMORY_HOST};
}

#endif
