/* A network: a model as imported, before it is built for any device. */
#ifndef INGOT_NETWORK_H
#define INGOT_NETWORK_H

#include "ingot/types.h"

typedef struct ingot_network ingot_network;

/* The format is told from the content. A .wts or safetensors file is a model where its keys are
 * those of a U-Net or a YOLOv5. Weights are mapped, not copied: the file must not be
 * rewritten in place while the network, or an engine built from it, is alive. */
INGOT_API ingot_status ingot_network_load(const char *path, ingot_network **out,
                                          ingot_error *error);
/* Copies the bytes. */
INGOT_API ingot_status ingot_network_load_memory(const void *bytes, size_t size,
                                                 ingot_network **out, ingot_error *error);
INGOT_API void ingot_network_free(ingot_network *network);

INGOT_API size_t ingot_network_input_count(const ingot_network *network);
INGOT_API size_t ingot_network_output_count(const ingot_network *network);
/* NULL past the end. */
INGOT_API const ingot_tensor_info *ingot_network_input(const ingot_network *network, size_t index);
INGOT_API const ingot_tensor_info *ingot_network_output(const ingot_network *network, size_t index);

#endif
