/* A graph as bytes: its structure, and apart from it the constants, which are used in place.
 * The encoding is part of the engine file's promise: it only ever gains codes and fields. */
#ifndef IG_GRAPH_SERIALIZE_H
#define IG_GRAPH_SERIALIZE_H

#include "base/file.h"
#include "graph/graph.h"

/* Pieces to write one after another. They point into `arena` and the graph's constants, which
 * start at multiples of IG_BLOB_ALIGNMENT. Without `with_constants`, and where a constant's data is
 * NULL, it reads back as NULL. */
ingot_status ig_graph_serialize(const ig_graph *graph, bool with_constants, ig_arena *arena,
                                ig_bytes **pieces, size_t *count, ingot_error *error);
/* Verifies the graph, and keeps `blob` alive. Bad bytes give INGOT_INVALID_FILE. */
ingot_status ig_graph_deserialize(ig_blob *blob, size_t offset, size_t size, ig_graph **out,
                                  ingot_error *error);

#endif
