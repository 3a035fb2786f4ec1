/* Changing a network, such as one that was loaded. Layers and outputs are added to it as to any
 * other, and errors stick as they do there: see ingot/layers.h.
 *
 * After a change, a build leaves out whatever no output needs. The model's conditions on the sizes
 * of the remaining inputs still hold. A tensor that a layer passes on unchanged, as Identity does,
 * is one tensor with two names. */
#ifndef INGOT_EDIT_H
#define INGOT_EDIT_H

#include "ingot/layers.h"

/* The names of the model's tensors, its weights among them, and those given since. */
INGOT_API size_t ingot_network_tensor_count(const ingot_network *network);
/* NULL past the end. */
INGOT_API const char *ingot_network_tensor_name(const ingot_network *network, size_t index);
/* By one of those names, or an input's or an output's. The network fails if there is none. */
INGOT_API ingot_tensor *ingot_network_find_tensor(ingot_network *network, const char *name);

/* The tensors of these outputs can still be found. */
INGOT_API void ingot_network_remove_output(ingot_network *network, const char *name);
INGOT_API void ingot_network_clear_outputs(ingot_network *network);
/* The build fails if an output still needs the input or its sizes. */
INGOT_API void ingot_network_remove_input(ingot_network *network, const char *name);
/* Fixes the input's dynamic sizes, and so all that follow from them. INGOT_DYNAMIC leaves one. */
INGOT_API void ingot_network_fix_input(ingot_network *network, const char *name,
                                       const ingot_shape *shape);

/* Gives an input or an output another type, by a cast. It keeps its name and its place. */
INGOT_API void ingot_network_set_input_type(ingot_network *network, const char *name,
                                            ingot_dtype dtype);
INGOT_API void ingot_network_set_output_type(ingot_network *network, const char *name,
                                             ingot_dtype dtype);

/* The layers, outputs and names that have x get `replacement`, of the same type and shape, in its
 * place; except the layers that `replacement` is made from. x may not be a constant. If it is an
 * input that nothing reads any more, it is removed, and its dynamic sizes become the replacement's.
 */
INGOT_API void ingot_network_replace(ingot_network *network, ingot_tensor *x,
                                     ingot_tensor *replacement);

#endif
