/* What in a valid model is more likely a costly mistake than meant. */
#ifndef IG_ENGINE_CAUTIONS_H
#define IG_ENGINE_CAUTIONS_H

#include "base/log.h"
#include "graph/graph.h"

/* Adds them to the graph's metadata, and logs them as warnings unless `logger` is NULL. */
ingot_status ig_add_cautions(ig_graph *graph, const ig_logger *logger, ingot_error *error);

#endif
