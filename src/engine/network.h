#ifndef IG_ENGINE_NETWORK_H
#define IG_ENGINE_NETWORK_H

#include "engine/interface.h"
#include "graph/builder.h"
#include "ingot/network.h"

struct ingot_network {
    ig_graph *graph;
    ig_interface interface;
    ig_builder builder; /* for added layers; it holds their first error */
    bool edited;        /* it may then have nodes that cannot run: see graph/edit.h */
};

/* Takes over the caller's reference to the graph, even when it fails. */
ingot_status ig_network_of(ig_graph *graph, ingot_network **out, ingot_error *error);
/* The graph to build from, which the caller releases; or the network's first error. */
ingot_status ig_network_graph(const ingot_network *network, ig_graph **out, ingot_error *error);
/* Gives back the memory of the graph's mapped constants, until they are next read. */
void ig_evict_constants(const ig_graph *graph);

#endif
