#include "engine/arguments.h"
#include "graph/attributes.h"
#include "import/sniff.h"
#include "import/weights/table.h"

#include <stdlib.h>

ingot_status ingot_weights_create(ingot_weights **out, ingot_error *error)
{
    IG_REQUIRE(error, out);
    *out = calloc(1, sizeof **out);
    return *out ? INGOT_OK : IG_NO_MEMORY(error);
}

static ingot_status read_file(ig_blob *file, ingot_weights *weights, ingot_error *error)
{
    if (ig_starts_as_weights((ig_bytes){file->data, file->size}))
        return ig_read_weights(file, weights, error);
    const char *format = ig_sniff_format(file->data, file->size);
    return IG_FAIL(error, INGOT_INVALID_FILE, "not a .wts or safetensors file: it is %s",
                   file->size == 0 ? "empty"
                   : format        ? format
                                   : "in a format that Ingot does not know");
}

ingot_status ingot_weights_load(const char *path, ingot_weights **out, ingot_error *error)
{
    IG_REQUIRE(error, out);
    *out = NULL;
    IG_REQUIRE(error, path);
    ig_blob *file;
    IG_TRY(ig_blob_map(path, &file, error));
    ingot_status status = ingot_weights_create(out, error);
    if (status == INGOT_OK) status = read_file(file, *out, error);
    ig_blob_release(file);
    if (status == INGOT_OK) return INGOT_OK;
    ingot_weights_free(*out);
    *out = NULL;
    ig_error_prefix(error, "cannot load '%s'", path);
    return status;
}

ingot_status ingot_weights_set(ingot_weights *weights, const char *name, ingot_dtype dtype,
                               const ingot_shape *shape, const void *data, ingot_error *error)
{
    IG_REQUIRE(error, weights);
    IG_REQUIRE(error, name);
    IG_REQUIRE(error, shape);
    size_t bytes, size = ingot_dtype_size(dtype);
    if (!size || shape->rank < 0 || shape->rank > INGOT_MAX_RANK ||
        !ig_shape_bytes(shape, dtype, &bytes))
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "'%s' has no valid type and shape", name);
    if (bytes) IG_REQUIRE(error, data);
    ig_blob *copy = ig_blob_copy(data, bytes);
    if (!copy) return IG_NO_MEMORY(error);
    ig_weight entry = {{name, dtype, *shape, true, (int64_t)(bytes / size), copy->data}, copy};
    ingot_status status = ig_weights_put(weights, &entry, error);
    ig_blob_release(copy);
    return status;
}

void ingot_weights_free(ingot_weights *weights)
{
    if (weights) ig_weights_clear(weights);
    free(weights);
}

bool ingot_is_weights_file(const char *path)
{
    ig_blob *file;
    if (!path || ig_blob_map(path, &file, NULL) != INGOT_OK) return false;
    bool is_weights = ig_starts_as_weights((ig_bytes){file->data, file->size});
    ig_blob_release(file);
    return is_weights;
}

size_t ingot_weights_count(const ingot_weights *weights)
{
    return weights ? weights->count : 0;
}

const ingot_weight_info *ingot_weights_at(const ingot_weights *weights, size_t index)
{
    return index < ingot_weights_count(weights) ? &weights->entries[index].info : NULL;
}

const ingot_weight_info *ingot_weights_find(const ingot_weights *weights, const char *name)
{
    const ig_weight *entry = weights && name ? ig_weight_named(weights, name) : NULL;
    return entry ? &entry->info : NULL;
}
