/* Floating inputs that an engine takes as INT8, at their calibrated scales. */
#ifndef IG_ENGINE_ACCURACY_SCALED_INPUTS_H
#define IG_ENGINE_ACCURACY_SCALED_INPUTS_H

#include "engine/recipe.h"

/* Replaces *graph, a copy of the imported one that the caller releases whatever happens. */
ingot_status ig_scale_inputs(ig_graph **graph, const ig_recipe *recipe, ingot_error *error);

#endif
