/* Darknet's .cfg and .weights to a graph. */
#ifndef IG_IMPORT_DARKNET_DARKNET_H
#define IG_IMPORT_DARKNET_DARKNET_H

#include "graph/graph.h"

/* Whether the bytes are either of the two files. */
bool ig_is_darknet(const uint8_t *bytes, size_t size);
/* The other file is sought beside `path`. */
ingot_status ig_import_darknet(ig_blob *file, const char *path, ig_graph **out, ingot_error *error);

#endif
