/* Cuts a graph at its control nodes into segments, which are straight graphs that the passes can
 * take one at a time.
 *
 * A node goes into the earliest segment that has its inputs and sizes. Views, and whatever does not
 * depend on the data, have no segment of their own: each one that needs them makes them again. */
#ifndef IG_PASSES_OUTLINE_H
#define IG_PASSES_OUTLINE_H

#include "graph/graph.h"

/* A value that a segment leaves in memory, dense. */
typedef struct {
    const ig_value *value;
    ingot_dtype dtype;
    int output;      /* of the graph, or -1 */
    ig_value **twin; /* where the joined graph's value is to be noted */
} ig_export;

typedef struct ig_outline ig_outline;

/* A segment, and the control node after it. */
typedef struct {
    const ig_node **nodes;
    const ig_value **imports;
    ig_export *exports;
    int node_count, import_count, export_count;
    const ig_node *control; /* NULL in a region's last part */
    /* Where the twins of the control node's inputs, or in the last part of the region's results,
     * will be. NULL for a flag or a trip limit that is a known size. */
    ig_value ***operands;
    ig_outline *regions[2];
} ig_part;

struct ig_outline {
    const ig_region *region;
    ig_part *parts;
    int part_count;
};

typedef struct {
    ig_outline *body;
    ig_value **twins;    /* by id; for imports, arguments and the results of control nodes */
    ig_value ***outputs; /* as a part's operands */
} ig_cut;

/* False when memory runs out. */
bool ig_cut_graph(const ig_graph *graph, ingot_dtype io_type, ig_arena *arena, ig_cut *cut);

#endif
