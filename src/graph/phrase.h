/* Short texts for messages, returned by value: printf("%s", ig_shape_phrase(pool, type).text). */
#ifndef IG_GRAPH_PHRASE_H
#define IG_GRAPH_PHRASE_H

#include "graph/graph.h"

typedef struct {
    char text[512]; /* cut short if need be */
} ig_phrase;

ig_phrase ig_dim_phrase(const ig_dims *pool, ig_dim dim);
/* As ig_dump_shape and ig_dump_origin. */
ig_phrase ig_shape_phrase(const ig_dims *pool, const ig_type *type);
ig_phrase ig_origin_phrase(const ig_graph *graph, ig_origin origin);
/* Such as "[1, 3, 224, 224]". */
ig_phrase ig_sizes_phrase(const int64_t *sizes, int rank);
/* Puts the origin's node, if it has one, in front of the message. */
void ig_blame_origin(ingot_error *error, const ig_graph *graph, ig_origin origin);

#endif
