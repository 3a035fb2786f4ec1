/* TensorFlow's frozen graphs: a binary GraphDef whose weights are constants. */
#ifndef IG_IMPORT_TENSORFLOW_TENSORFLOW_H
#define IG_IMPORT_TENSORFLOW_TENSORFLOW_H

#include "graph/graph.h"

/* Whether the bytes start as one does. */
bool ig_is_graph_def(const uint8_t *bytes, size_t size);
ingot_status ig_import_tensorflow(ig_blob *file, ig_graph **out, ingot_error *error);

#endif
