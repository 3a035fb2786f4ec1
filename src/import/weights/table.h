/* The table behind ingot_weights, and the formats that fill it. */
#ifndef IG_IMPORT_WEIGHTS_TABLE_H
#define IG_IMPORT_WEIGHTS_TABLE_H

#include "base/file.h"
#include "graph/builder.h"
#include "import/onnx/names.h"
#include "ingot/weights.h"

typedef struct {
    ingot_weight_info info;
    ig_blob *owner;
} ig_weight;

/* Zeroes are an empty table. */
struct ingot_weights {
    ig_arena arena;
    ig_weight *entries;
    size_t count, capacity;
    ig_names numbers;
    ig_metadata *metadata; /* a safetensors file's own */
    size_t metadata_count;
};

/* Copies the name, and keeps the owner alive. */
ingot_status ig_weights_put(ingot_weights *weights, const ig_weight *entry, ingot_error *error);
/* NULL if there is none. */
const ig_weight *ig_weight_named(const ingot_weights *weights, const char *name);
void ig_weights_clear(ingot_weights *weights);
/* Whether PyTorch keeps the entry for training alone. */
bool ig_is_training_state(const char *name);

/* That the entry has this shape, or just as many elements where its file gives no shape. One size
 * may be -1, and is filled in. The error names the entry. */
ingot_status ig_fit_weight(const ingot_weight_info *info, ingot_shape *shape, ingot_error *error);
/* The entry's elements as `dtype`: its own memory, or a copy. NULL when memory runs out, and else
 * a reference for the caller to release. */
ig_blob *ig_weight_as(const ig_weight *entry, ingot_dtype dtype, const void **data);
/* A constant under the entry's name; FP32 for any float. */
ig_value *ig_weight_value(ig_builder *b, const ingot_weights *weights, const char *name,
                          ingot_shape shape);

bool ig_starts_as_weights(ig_bytes file);
/* Into an empty table, which the caller clears whatever the result. */
ingot_status ig_read_weights(ig_blob *file, ingot_weights *weights, ingot_error *error);

bool ig_starts_as_safetensors(ig_bytes file);
ingot_status ig_read_safetensors(ig_blob *file, ingot_weights *weights, ingot_error *error);
bool ig_starts_as_wts(ig_bytes file);
ingot_status ig_read_wts(const ig_blob *file, ingot_weights *weights, ingot_error *error);

#endif
