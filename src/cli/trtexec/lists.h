/* The values of flags that are lists. */
#ifndef CLI_TRTEXEC_LISTS_H
#define CLI_TRTEXEC_LISTS_H

#include "cli/session.h"

#include <limits.h>

/* NAME:VALUE, split at the last colon unless the name is in single quotes. */
typedef struct {
    char name[1024], value[PATH_MAX];
} trt_entry;

/* Reads the entry at `*list`, and moves to the next; to NULL after the last. */
ingot_status trt_next_entry(const char **list, trt_entry *entry, ingot_error *error);
/* The value for a name: that of its own entry, else of the last whose one `*` makes it match. The
 * entry's name is empty if there is none. `list` may be NULL. */
ingot_status trt_find_entry(const char *list, const char *name, trt_entry *entry,
                            ingot_error *error);
/* Fails for an entry that is for none of the ports. */
ingot_status trt_check_names(const char *flag, const char *list, const cli_port *ports,
                             size_t count, ingot_error *error);
/* Leaves the shape as it is, and `*found` too, if the list has none for the name. */
ingot_status trt_find_shape(const char *list, const char *name, ingot_shape *shape, bool *found,
                            ingot_error *error);
/* Reads a finite number, and moves past it. */
bool trt_read_number(const char **text, double *number);

#endif
