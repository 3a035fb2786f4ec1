/* The nodes of a GraphDef, joined by their edges. Attributes and tensors stay in the file. */
#ifndef IG_IMPORT_TENSORFLOW_GRAPH_DEF_H
#define IG_IMPORT_TENSORFLOW_GRAPH_DEF_H

#include "graph/graph.h"
#include "import/protobuf.h"

typedef struct ig_tf_node ig_tf_node;

typedef struct {
    ig_tf_node *node;
    int index; /* among its outputs */
} ig_tf_edge;

typedef enum {
    IG_TF_WAITING,
    IG_TF_LOWERED,
    IG_TF_UNTAKEN,   /* in a branch that a constant rules out */
    IG_TF_PER_TRIP,  /* in a loop, whose trips change it */
    IG_TF_LOOP_PART, /* an array of tensors, or a way in or out for one */
    IG_TF_UNKNOWN    /* unsupported, or after something that is */
} ig_tf_state;

struct ig_tf_node {
    const char *name, *op;
    ig_wire message;
    ig_tf_edge *inputs;
    int input_count;
    ig_tf_edge pivot; /* the output of a Switch that a control edge makes it wait for, if any */
    bool is_awaited;  /* through an edge of either kind */

    /* Of the import. */
    ig_tf_state state;
    ig_value **values; /* NULL for an output of a Switch that is not taken */
    int value_count;
};

typedef struct {
    ig_tf_node *nodes;
    int node_count;
    int64_t version;     /* of the format that its producer wrote */
    ig_wire_fault fault; /* shared by the nodes' messages, so a graph must not move */
} ig_tf_graph;

/* `graph` starts zeroed. It lives as long as both the bytes and the arena. */
ingot_status ig_tf_read_graph(const uint8_t *bytes, size_t size, ig_arena *arena,
                              ig_tf_graph *graph, ingot_error *error);
/* Whether the node has this operator, in any of its versions: "Add" also stands for "AddV2". */
bool ig_tf_is(const ig_tf_node *node, const char *op);

/* What to lower. Neither list depends on the order of the nodes in the file. */
typedef struct {
    ig_tf_node **outputs; /* those that nothing waits for, sorted by name */
    ig_tf_node **order;   /* their ancestors; the inputs by name, then each after what it reads */
    int output_count, count;
} ig_tf_plan;

ingot_status ig_tf_make_plan(const ig_tf_graph *graph, ig_arena *arena, ig_tf_plan *plan,
                             ingot_error *error);
/* For the Merge that starts a loop's trips, its NextIteration; else NULL. */
ig_tf_node *ig_tf_next_iteration(const ig_tf_node *node);

#endif
