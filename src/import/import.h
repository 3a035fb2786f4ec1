/* Model files to graphs. */
#ifndef IG_IMPORT_IMPORT_H
#define IG_IMPORT_IMPORT_H

#include "graph/graph.h"

/* Tells the format from the content, and says what the file is instead when it is no model.
 * `path` is NULL for bytes from memory; the caller puts it in front of errors. */
ingot_status ig_import(ig_blob *file, const char *path, ig_graph **out, ingot_error *error);

#endif
