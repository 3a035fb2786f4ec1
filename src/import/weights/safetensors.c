/* safetensors: a 64-bit length, that much JSON which says where each tensor lies, and the data. */
#include "base/sizes.h"
#include "import/weights/json.h"
#include "import/weights/table.h"

#include <inttypes.h>
#include <string.h>

enum { LENGTH_BYTES = 8 };

typedef struct {
    ig_json json;
    ig_blob *file;
    ig_bytes data;
    ingot_weights *weights;
    ingot_error *error;
} reader;

bool ig_starts_as_safetensors(ig_bytes file)
{
    const uint8_t *bytes = file.data;
    return file.size > LENGTH_BYTES + 1 && memcmp(bytes + 4, "\0\0\0\0{", 5) == 0 &&
           bytes[LENGTH_BYTES + 1] && strchr("\"} \t\r\n", bytes[LENGTH_BYTES + 1]);
}

static ingot_dtype dtype_named(const char *name)
{
    static const char *const NAMES[] = {
        [INGOT_FLOAT32] = "F32", [INGOT_FLOAT16] = "F16", [INGOT_BFLOAT16] = "BF16",
        [INGOT_FLOAT64] = "F64", [INGOT_INT8] = "I8",     [INGOT_INT16] = "I16",
        [INGOT_INT32] = "I32",   [INGOT_INT64] = "I64",   [INGOT_UINT8] = "U8",
        [INGOT_UINT16] = "U16",  [INGOT_UINT32] = "U32",  [INGOT_UINT64] = "U64",
        [INGOT_BOOL] = "BOOL"};
    for (size_t i = 0; i < IG_COUNT(NAMES); i++)
        if (NAMES[i] && strcmp(NAMES[i], name) == 0) return (ingot_dtype)i;
    return INGOT_NO_DTYPE;
}

/* Keeps the first `room`, and returns how many there were. */
static int read_counts(ig_json *json, int64_t *counts, int room)
{
    int found = 0;
    for (; ig_json_next(json, "[]", found == 0); found++) {
        int64_t count = ig_json_count(json);
        if (found < room) counts[found] = count;
    }
    return found;
}

static ingot_status add_tensor(reader *r, ingot_weight_info *info, const int64_t *offsets)
{
    int64_t bytes;
    if (!ig_checked_product(info->shape.dims, info->shape.rank, &info->count) ||
        __builtin_mul_overflow(info->count, ingot_dtype_size(info->dtype), &bytes) ||
        offsets[1] - offsets[0] != bytes)
        return IG_FAIL(r->error, INGOT_INVALID_FILE,
                       "'%s' is damaged: its %" PRId64 " bytes do not fit its shape and type",
                       info->name, offsets[1] - offsets[0]);
    if ((uint64_t)offsets[1] > r->data.size)
        return IG_FAIL(r->error, INGOT_INVALID_FILE,
                       "the file is truncated: '%s' ends %" PRIu64 " bytes past its end",
                       info->name, (uint64_t)offsets[1] - r->data.size);
    info->data = (const uint8_t *)r->data.data + offsets[0];
    return ig_weights_put(r->weights, &(ig_weight){*info, r->file}, r->error);
}

static ingot_status read_tensor(reader *r, const char *name)
{
    ig_json *json = &r->json;
    ingot_weight_info info = {.name = name, .shape.rank = -1, .has_shape = true};
    const char *type = NULL;
    int64_t offsets[2] = {0};
    int offset_count = 0;
    for (bool first = true; ig_json_next(json, "{}", first); first = false) {
        const char *field = ig_json_key(json);
        if (strcmp(field, "dtype") == 0)
            type = ig_json_string(json);
        else if (strcmp(field, "shape") == 0)
            info.shape.rank = read_counts(json, info.shape.dims, INGOT_MAX_RANK);
        else if (strcmp(field, "data_offsets") == 0)
            offset_count = read_counts(json, offsets, 2);
        else if (json->status == INGOT_OK)
            return IG_FAIL(r->error, INGOT_UNSUPPORTED, "'%s' has the unknown field '%s'", name,
                           field);
    }
    if (json->status != INGOT_OK) return INGOT_OK;
    if (!type || info.shape.rank < 0 || offset_count != 2)
        return IG_FAIL(r->error, INGOT_INVALID_FILE,
                       "'%s' is damaged: it needs a dtype, a shape and two data_offsets", name);
    info.dtype = dtype_named(type);
    if (info.dtype == INGOT_NO_DTYPE)
        return IG_FAIL(r->error, INGOT_UNSUPPORTED, "'%s' has the type %s, which is not supported",
                       name, type);
    if (info.shape.rank > INGOT_MAX_RANK)
        return IG_FAIL(r->error, INGOT_UNSUPPORTED, "'%s' has rank %d; the limit is %d", name,
                       info.shape.rank, INGOT_MAX_RANK);
    return add_tensor(r, &info, offsets);
}

static ingot_status read_metadata(reader *r)
{
    ingot_weights *weights = r->weights;
    if (ig_json_take(&r->json, "null")) return INGOT_OK;
    for (bool first = true; ig_json_next(&r->json, "{}", first); first = false) {
        ig_metadata *list = ig_arena_grow(&weights->arena, weights->metadata,
                                          weights->metadata_count, sizeof *list);
        if (!list) return IG_NO_MEMORY(r->error);
        const char *key = ig_json_key(&r->json);
        list[weights->metadata_count++] = (ig_metadata){key, ig_json_string(&r->json)};
        weights->metadata = list;
    }
    return INGOT_OK;
}

ingot_status ig_read_safetensors(ig_blob *file, ingot_weights *weights, ingot_error *error)
{
    uint64_t length;
    memcpy(&length, file->data, sizeof length);
    if (length > file->size - LENGTH_BYTES)
        return IG_FAIL(error, INGOT_INVALID_FILE,
                       "the safetensors file is truncated: it ends within its header of %" PRIu64
                       " bytes",
                       length);
    const char *header = (const char *)file->data + LENGTH_BYTES;
    reader r = {.json = {header, header + length, &weights->arena, INGOT_OK},
                .file = file,
                .data = {header + length, file->size - LENGTH_BYTES - length},
                .weights = weights,
                .error = error};
    for (bool first = true; ig_json_next(&r.json, "{}", first); first = false) {
        const char *name = ig_json_key(&r.json);
        IG_TRY(strcmp(name, "__metadata__") == 0 ? read_metadata(&r) : read_tensor(&r, name));
    }
    if (r.json.status == INGOT_OUT_OF_MEMORY) return IG_NO_MEMORY(error);
    if (r.json.status == INGOT_OK && ig_json_ends(&r.json)) return INGOT_OK;
    return IG_FAIL(error, INGOT_INVALID_FILE, "the safetensors header is damaged at byte %td",
                   r.json.at - (const char *)file->data);
}
