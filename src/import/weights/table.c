#include "import/weights/table.h"

#include "base/sizes.h"
#include "graph/phrase.h"

#include <inttypes.h>
#include <string.h>

static bool make_room(ingot_weights *weights)
{
    if (weights->count < weights->capacity) return true;
    size_t capacity = weights->capacity ? 2 * weights->capacity : 64;
    ig_weight *entries = IG_ARENA_NEW(&weights->arena, ig_weight, capacity);
    ig_names numbers;
    if (!entries || !ig_names_init(&numbers, &weights->arena, capacity)) return false;
    for (size_t i = 0; i < weights->count; i++) {
        entries[i] = weights->entries[i];
        ig_names_intern(&numbers, entries[i].info.name);
    }
    weights->entries = entries;
    weights->numbers = numbers;
    weights->capacity = capacity;
    return true;
}

ingot_status ig_weights_put(ingot_weights *weights, const ig_weight *entry, ingot_error *error)
{
    const ig_weight *earlier = ig_weight_named(weights, entry->info.name);
    const char *name =
        earlier ? earlier->info.name
                : ig_arena_string(&weights->arena, entry->info.name, strlen(entry->info.name));
    if (!name || !make_room(weights)) return IG_NO_MEMORY(error);
    ig_weight *place = &weights->entries[ig_names_intern(&weights->numbers, name)];
    ig_blob_retain(entry->owner);
    ig_blob_release(place->owner);
    *place = *entry;
    place->info.name = name;
    weights->count = (size_t)weights->numbers.count;
    return INGOT_OK;
}

const ig_weight *ig_weight_named(const ingot_weights *weights, const char *name)
{
    int index = weights->count ? ig_names_find(&weights->numbers, name) : -1;
    return index < 0 ? NULL : &weights->entries[index];
}

void ig_weights_clear(ingot_weights *weights)
{
    for (size_t i = 0; i < weights->count; i++) ig_blob_release(weights->entries[i].owner);
    ig_arena_free(&weights->arena);
    *weights = (ingot_weights){0};
}

bool ig_is_training_state(const char *name)
{
    const char *dot = strrchr(name, '.');
    return strcmp(dot ? dot + 1 : name, "num_batches_tracked") == 0;
}

/* Axes of size 1 say nothing about the order of the elements. */
static bool same_layout(const ingot_shape *a, const ingot_shape *b)
{
    for (int i = 0, k = 0;; i++, k++) {
        while (i < a->rank && a->dims[i] == 1) i++;
        while (k < b->rank && b->dims[k] == 1) k++;
        if (i == a->rank || k == b->rank) return i == a->rank && k == b->rank;
        if (a->dims[i] != b->dims[k]) return false;
    }
}

ingot_status ig_fit_weight(const ingot_weight_info *info, ingot_shape *shape, ingot_error *error)
{
    if (shape->rank < 0 || shape->rank > INGOT_MAX_RANK)
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "'%s' cannot have rank %d", info->name,
                       shape->rank);
    ig_phrase wanted = ig_sizes_phrase(shape->dims, shape->rank);
    int open = 0;
    while (open < shape->rank && shape->dims[open] != -1) open++;
    if (open < shape->rank) shape->dims[open] = 1;
    int64_t count;
    if (!ig_checked_product(shape->dims, shape->rank, &count))
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "'%s' cannot have the shape %s", info->name,
                       wanted.text);
    int64_t repeats = open < shape->rank && count ? info->count / count : 1;
    if (open < shape->rank) shape->dims[open] = repeats;
    if (info->has_shape && !same_layout(&info->shape, shape))
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "'%s' has the shape %s, but %s is needed",
                       info->name, ig_sizes_phrase(info->shape.dims, info->shape.rank).text,
                       wanted.text);
    if (count * repeats == info->count) return INGOT_OK;
    return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                   "'%s' has %" PRId64 " values, but the shape %s needs %s%" PRId64, info->name,
                   info->count, wanted.text, open < shape->rank ? "a multiple of " : "", count);
}

ig_blob *ig_weight_as(const ig_weight *entry, ingot_dtype dtype, const void **data)
{
    const ingot_weight_info *info = &entry->info;
    *data = info->data;
    /* Kernels count on a bool being 0 or 1. */
    if (info->dtype == dtype && dtype != INGOT_BOOL) return ig_blob_retain(entry->owner);
    ig_blob *copy = ig_blob_create((size_t)info->count * ingot_dtype_size(dtype));
    if (!copy) return NULL;
    for (int64_t i = 0; i < info->count; i++)
        ig_set_real(copy->data, dtype, i, ig_get_real(info->data, info->dtype, i));
    *data = copy->data;
    return copy;
}

ig_value *ig_weight_value(ig_builder *b, const ingot_weights *weights, const char *name,
                          ingot_shape shape)
{
    if (!ig_builder_ok(b)) return &b->placeholder;
    const ig_weight *entry = ig_weight_named(weights, name);
    if (!entry) return ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "the key '%s' is missing", name);
    ingot_error misfit;
    if (ig_fit_weight(&entry->info, &shape, &misfit) != INGOT_OK)
        return ig_builder_fail(b, misfit.status, "%s", misfit.message);
    ig_type type = {.dtype = entry->info.dtype, .rank = shape.rank};
    if (ig_dtype_is_float(type.dtype)) type.dtype = INGOT_FLOAT32;
    for (int axis = 0; axis < shape.rank; axis++)
        type.dims[axis] = ig_dim_const(b->dims, shape.dims[axis]);
    const void *data;
    ig_blob *owner = ig_weight_as(entry, type.dtype, &data);
    if (!owner) return ig_builder_fail(b, INGOT_OUT_OF_MEMORY, "out of memory");
    ig_value *value = ig_const_in(b, &type, owner, data);
    ig_blob_release(owner);
    ig_add_name(b, name, value);
    return value;
}

bool ig_starts_as_weights(ig_bytes file)
{
    return ig_starts_as_safetensors(file) || ig_starts_as_wts(file);
}

ingot_status ig_read_weights(ig_blob *file, ingot_weights *weights, ingot_error *error)
{
    return ig_starts_as_safetensors((ig_bytes){file->data, file->size})
               ? ig_read_safetensors(file, weights, error)
               : ig_read_wts(file, weights, error);
}
