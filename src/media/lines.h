/* Text files of one item a line, such as class names and lists of files. */
#ifndef IG_MEDIA_LINES_H
#define IG_MEDIA_LINES_H

#include "base/arena.h"
#include "base/error.h"

typedef struct {
    const char **items; /* UTF-8, never empty, without the spaces around them */
    size_t *numbers;    /* each item's line in the file, from 1 */
    size_t count;       /* may be 0 */
    ig_arena arena;
} ig_lines;

/* Takes LF, CRLF and CR; UTF-8 and UTF-16; and Windows-1252 where the bytes are not UTF-8. Blank
 * lines are left out. A binary file is refused. The error names the path. */
ingot_status ig_lines_read(const char *path, ig_lines *lines, ingot_error *error);
void ig_lines_free(ig_lines *lines);

#endif
