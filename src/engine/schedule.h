/* A placed graph as a run sees it: segments, which are launches that need no decision by the host,
 * and control nodes between them. */
#ifndef IG_ENGINE_SCHEDULE_H
#define IG_ENGINE_SCHEDULE_H

#include "backend/backend.h"

/* A buffer that a segment's steps use. */
typedef struct {
    int buffer;
    int first, last; /* of the segment's steps */
    bool written;
    int replaces; /* the use that its first step may overwrite in place, and is the last of; or -1
                   */
} ig_use;

typedef struct {
    ig_node *const *nodes;
    int node_count;
    size_t first_step, step_count;
    ig_use *uses; /* in the order of their first steps */
    size_t use_count;
    ig_dim stage; /* the latest local symbol that its sizes may depend on */
} ig_segment;

typedef struct ig_passage ig_passage;

/* A segment, and the control node after it. */
struct ig_passage {
    size_t segment;
    const ig_node *control; /* NULL in a region's last passage */
    const ig_passage *regions[2], *next;
};

typedef struct {
    const ig_passage *start;
    ig_segment *segments;
    size_t segment_count;
    bool *is_read;     /* for each buffer: by a step or a control node */
    size_t most_sizes; /* that one control node reads */
} ig_schedule;

ingot_status ig_make_schedule(const ig_graph *graph, const ig_step *steps, ig_arena *arena,
                              ig_schedule *schedule, ingot_error *error);
/* Whether a run finds room for the buffer, and not the caller or the memory plan. */
bool ig_is_held(const ig_graph *graph, int buffer);

#endif
