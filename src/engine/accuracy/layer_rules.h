/* Precisions that the user sets by the names of layers. */
#ifndef IG_ENGINE_ACCURACY_LAYER_RULES_H
#define IG_ENGINE_ACCURACY_LAYER_RULES_H

#include "engine/accuracy/calibration.h"

/* To a calibration for INT8. */
ingot_status ig_apply_int8_rules(ingot_calibration *calibration, const ingot_options *options,
                                 ingot_error *error);
/* Gives `recipe`, a copy of the options' own, the wide layers that the rules leave. Their list is
 * in the arena. */
ingot_status ig_apply_float_rules(const ig_graph *graph, const ingot_options *options,
                                  ig_recipe *recipe, ig_arena *arena, ingot_error *error);

#endif
