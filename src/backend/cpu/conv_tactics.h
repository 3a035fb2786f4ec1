/* The ways to run a convolution, and which should be fastest. A cost model decides, since a layer
 * that is timed alone finds its weights in the cache. */
#ifndef IG_BACKEND_CPU_CONV_TACTICS_H
#define IG_BACKEND_CPU_CONV_TACTICS_H

#include "backend/cpu/kernel.h"

/* A tactic's `family`. Steps of other ops have only the first. */
typedef enum { IG_USUAL, IG_PLANAR, IG_WINOGRAD_2, IG_WINOGRAD_4, IG_CONV_TACTICS } ig_conv_tactic;

bool ig_tactic_suits(const ig_step *step, int tactic);
ig_conv_tactic ig_best_tactic(const ig_isa *isa, const ig_step *step, const int64_t *dim_values);
const ig_family *ig_conv_family_for(const ig_step *step, int tactic);

#endif
