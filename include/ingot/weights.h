/* Named weights: the contents of a .wts or safetensors file, or tensors of your own. */
#ifndef INGOT_WEIGHTS_H
#define INGOT_WEIGHTS_H

#include "ingot/types.h"

typedef struct ingot_weights ingot_weights;

typedef struct {
    const char *name;
    ingot_dtype dtype;
    ingot_shape shape; /* one axis where the file gives no shapes */
    bool has_shape;    /* false for the text formats */
    int64_t count;     /* of elements */
    const void *data;  /* dense and row-major; from a safetensors file, at any alignment */
} ingot_weight_info;

/* Reads safetensors, tensorrtx's .wts or yolo-tensorrt's text, told by the content. Of two entries
 * with one name the last wins. A safetensors file is mapped, as a model is. */
INGOT_API ingot_status ingot_weights_load(const char *path, ingot_weights **out,
                                          ingot_error *error);
INGOT_API ingot_status ingot_weights_create(ingot_weights **out, ingot_error *error);
/* Adds an entry, or replaces the one of that name. Copies the name and the data. */
INGOT_API ingot_status ingot_weights_set(ingot_weights *weights, const char *name,
                                         ingot_dtype dtype, const ingot_shape *shape,
                                         const void *data, ingot_error *error);
/* Networks and engines keep what they use of it. */
INGOT_API void ingot_weights_free(ingot_weights *weights);

/* Whether the file starts as one of those formats does; false if it cannot be read. */
INGOT_API bool ingot_is_weights_file(const char *path);

INGOT_API size_t ingot_weights_count(const ingot_weights *weights);
/* In the file's order; NULL past the end. An info lasts until ingot_weights_set is next called. */
INGOT_API const ingot_weight_info *ingot_weights_at(const ingot_weights *weights, size_t index);
/* NULL if there is none. */
INGOT_API const ingot_weight_info *ingot_weights_find(const ingot_weights *weights,
                                                      const char *name);

#endif
