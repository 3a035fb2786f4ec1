/* A graph's inputs and outputs, as the public API shows them. */
#ifndef IG_ENGINE_INTERFACE_H
#define IG_ENGINE_INTERFACE_H

#include "graph/graph.h"

typedef struct {
    ig_arena arena;
    ingot_tensor_info *inputs, *outputs;
    size_t input_count, output_count;
} ig_interface;

/* Into a zeroed interface, which the caller frees whatever the result. Names are the graph's. */
ingot_status ig_interface_of(const ig_graph *graph, ig_interface *interface, ingot_error *error);
/* Makes it true of another graph too, which has the same inputs and outputs in other sizes. */
ingot_status ig_interface_widen(ig_interface *interface, const ig_graph *graph, ingot_error *error);
void ig_interface_free(ig_interface *interface);

/* -1 if there is none. */
int ig_index_of_name(const ig_named *list, int count, const char *name);
/* An output, an input or a tensor within; NULL if there is none. */
ig_value *ig_value_named(const ig_graph *graph, const char *name);
/* Such as "'a', 'b'", or "none". */
void ig_append_names(ingot_error *error, const ig_named *list, int count);
/* `role` is "input" or "output". The error lists the names that there are. */
ingot_status ig_find_name(const ig_named *list, int count, const char *role, const char *name,
                          size_t *index, ingot_error *error);

#endif
