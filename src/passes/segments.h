#ifndef IG_PASSES_SEGMENTS_H
#define IG_PASSES_SEGMENTS_H

#include "passes/passes.h"

/* ig_optimize, for a graph without control nodes and for one with them. */
ingot_status ig_optimize_straight(ig_graph *graph, const ig_pass_options *options, ig_graph **out,
                                  ingot_error *error);
ingot_status ig_optimize_segments(ig_graph *graph, const ig_pass_options *options, ig_graph **out,
                                  ingot_error *error);

#endif
