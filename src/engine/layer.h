/* What the files behind ingot/layers.h share. A tensor is a value of the network's graph. */
#ifndef IG_ENGINE_LAYER_H
#define IG_ENGINE_LAYER_H

#include "engine/network.h"
#include "graph/expr.h"
#include "ingot/layers.h"

/* Starts a layer whose tensors and other pointers are `needed`, or for a NULL kind a call that adds
 * none. NULL if the network has failed, or fails now because one is NULL. */
ig_builder *ig_begin_layer(ingot_network *network, const char *kind, const void *const *needed,
                           size_t count);
#define IG_BEGIN_LAYER(network, kind, ...)                                                         \
    ig_begin_layer(network, kind, (const void *[]){__VA_ARGS__},                                   \
                   sizeof((const void *[]){__VA_ARGS__}) / sizeof(void *))
#define IG_BEGIN_EDIT(network, ...) IG_BEGIN_LAYER(network, NULL, __VA_ARGS__)

static inline ig_value *ig_value_of(const ingot_tensor *x)
{
    return (ig_value *)x;
}

static inline ingot_tensor *ig_end_layer(const ig_builder *b, ig_value *result)
{
    return ig_builder_ok(b) ? (ingot_tensor *)result : NULL;
}

/* Counts a negative axis from the end. False, and the network fails, if x has no such axis. */
bool ig_resolve_axis(ig_builder *b, const ig_value *x, int *axis);
/* The same for a type that is none. */
bool ig_check_dtype(ig_builder *b, ingot_dtype dtype);
/* The same for a number that is not one of an enum's `count`. */
bool ig_check_choice(ig_builder *b, int choice, size_t count);
bool ig_check_floats(ig_builder *b, const ig_value *x);
/* Gives the layer that has just begun the name of its weights, less any ".weight". */
void ig_name_layer_after(ig_builder *b, const ig_value *weights);
/* After the inputs or the outputs have changed. */
void ig_describe_again(ingot_network *network);
/* The axes stay, with size 1. */
ig_value *ig_mean_over(ig_builder *b, ig_value *x, unsigned axes);
/* The last two sizes of `size`; NULL, and the network fails, if it has fewer. */
const ig_dim *ig_last_two_sizes(ig_builder *b, const ig_value *size);

#endif
