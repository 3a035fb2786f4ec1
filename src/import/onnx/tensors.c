#include "import/onnx/tensors.h"

#include "base/sizes.h"

#include <inttypes.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "weights are used as they lie");

enum {
    FLOAT_DATA = 4,
    INT32_DATA = 5,
    INT64_DATA = 7,
    RAW_DATA = 9,
    DOUBLE_DATA = 10,
    UINT64_DATA = 11
};

enum { MAX_DENSIFIED_BYTES = 1 << 30 };

ingot_dtype ig_onnx_dtype(ig_builder *b, int64_t data_type, const char *name)
{
    static const char *const OTHERS[] = {[0] = "undefined",     [8] = "string",
                                         [14] = "complex64",    [15] = "complex128",
                                         [17] = "float8e4m3fn", [18] = "float8e4m3fnuz",
                                         [19] = "float8e5m2",   [20] = "float8e5m2fnuz",
                                         [21] = "uint4",        [22] = "int4",
                                         [23] = "float4e2m1",   [24] = "float8e8m0",
                                         [25] = "uint2",        [26] = "int2"};
    bool listed = data_type >= 0 && data_type < (int64_t)IG_COUNT(OTHERS);
    if (listed && !OTHERS[data_type]) return (ingot_dtype)data_type;
    ig_builder_fail(b, INGOT_UNSUPPORTED,
                    "tensor '%s' has element type %" PRId64 " (%s), which is not supported", name,
                    data_type, listed ? OTHERS[data_type] : "unknown");
    return INGOT_FLOAT32;
}

static ig_repeated typed_field(ig_wire message, ingot_dtype dtype)
{
    switch (dtype) {
    case INGOT_FLOAT32: return ig_repeated_in(message, FLOAT_DATA, IG_WIRE_FIXED32);
    case INGOT_FLOAT64: return ig_repeated_in(message, DOUBLE_DATA, IG_WIRE_FIXED64);
    case INGOT_INT64: return ig_repeated_in(message, INT64_DATA, IG_WIRE_VARINT);
    case INGOT_UINT32:
    case INGOT_UINT64: return ig_repeated_in(message, UINT64_DATA, IG_WIRE_VARINT);
    default: return ig_repeated_in(message, INT32_DATA, IG_WIRE_VARINT);
    }
}

/* The elements, if they lie dense in the file: raw, or floats that are packed in one piece. */
static bool find_dense(ig_repeated typed, ig_wire *dense)
{
    ig_field piece = {0};
    int piece_count = 0;
    for (ig_field field; ig_wire_next(&typed.message, &field);) {
        if (field.number == RAW_DATA && ig_wire_size(ig_field_bytes(&field)) > 0) {
            *dense = field.payload;
            return true;
        }
        if (field.number != typed.number) continue;
        piece = field;
        piece_count++;
    }
    *dense = piece.payload;
    return piece_count == 1 && piece.type == IG_WIRE_BYTES && typed.type != IG_WIRE_VARINT;
}

static ig_value *in_place(ig_builder *b, const ig_type *type, ig_blob *owner, const uint8_t *data,
                          size_t size)
{
    if (type->dtype != INGOT_BOOL) return ig_const_in(b, type, owner, data);
    /* Kernels count on a bool being 0 or 1. */
    void *copy;
    ig_value *value = ig_const_new(b, type, &copy);
    for (size_t i = 0; copy && i < size; i++) ((uint8_t *)copy)[i] = data[i] != 0;
    return value;
}

/* FP16 and BF16 travel as their bits, so every type keeps the low bytes of its number. */
static ig_value *decode(ig_builder *b, const ig_type *type, ig_repeated numbers)
{
    void *data;
    ig_value *value = ig_const_new(b, type, &data);
    size_t size = ingot_dtype_size(type->dtype);
    uint64_t bits;
    for (uint8_t *at = data; data && ig_repeated_next(&numbers, &bits); at += size) {
        if (type->dtype == INGOT_BOOL) bits = bits != 0;
        memcpy(at, &bits, size);
    }
    return value;
}

static ig_value *inline_value(ig_builder *b, ig_blob *file, const ig_onnx_tensor *tensor,
                              const ig_type *type, size_t size)
{
    ig_repeated typed = typed_field(tensor->message, type->dtype);
    ig_wire dense;
    bool is_dense = find_dense(typed, &dense);
    size_t found =
        is_dense ? ig_wire_size(dense) : ig_repeated_count(typed) * ingot_dtype_size(type->dtype);
    if (tensor->message.fault->at)
        return ig_builder_fail(b, INGOT_INVALID_FILE, "the data of tensor '%s' is damaged",
                               tensor->name);
    if (found != size)
        return ig_builder_fail(b, INGOT_INVALID_FILE,
                               "tensor '%s' is damaged: it has %zu bytes of data, and its shape "
                               "needs %zu",
                               tensor->name, found, size);
    return is_dense ? in_place(b, type, file, dense.at, size) : decode(b, type, typed);
}

/* The place of a sparse tensor's element in the dense one; -1 if it has none. */
static int64_t place_of(const ig_onnx_tensor *tensor, const ig_value *indices, int64_t element,
                        int64_t dense_count)
{
    const void *data = indices->node->constant.data;
    int64_t place = indices->type.rank == 1 ? ig_get_integer(data, INGOT_INT64, element) : 0;
    for (int axis = 0; indices->type.rank == 2 && axis < tensor->rank; axis++) {
        int64_t index = ig_get_integer(data, INGOT_INT64, element * tensor->rank + axis);
        if (index < 0 || index >= tensor->dims[axis] || dense_count == 0) return -1;
        place = place * tensor->dims[axis] + index;
    }
    return place < dense_count ? place : -1;
}

static ig_value *sparse_value(ig_builder *b, ig_onnx_files *files, const ig_onnx_tensor *tensor,
                              const ig_type *type, int64_t dense_count)
{
    const ig_onnx_tensor *listed = &tensor->sparse[0], *places = &tensor->sparse[1];
    const ig_value *values = ig_onnx_tensor_value(b, files, listed);
    const ig_value *indices = ig_onnx_tensor_value(b, files, places);
    if (!ig_builder_ok(b)) return &b->placeholder;
    bool fits = indices->type.dtype == INGOT_INT64 && listed->rank == 1 &&
                (places->rank == 1 || (places->rank == 2 && places->dims[1] == tensor->rank)) &&
                places->dims[0] == listed->dims[0];
    size_t size = ingot_dtype_size(type->dtype);
    if ((size_t)dense_count * size > MAX_DENSIFIED_BYTES)
        return ig_builder_fail(b, INGOT_UNSUPPORTED,
                               "sparse tensor '%s' would take over %d MiB; save the weights dense",
                               tensor->name, MAX_DENSIFIED_BYTES >> 20);
    void *data;
    ig_value *dense = ig_const_new(b, type, &data);
    for (int64_t i = 0; data && fits && i < listed->dims[0]; i++) {
        int64_t place = place_of(tensor, indices, i, dense_count);
        fits = place >= 0;
        if (fits)
            memcpy((char *)data + (size_t)place * size,
                   (const char *)values->node->constant.data + (size_t)i * size, size);
    }
    if (fits) return dense;
    return ig_builder_fail(b, INGOT_INVALID_FILE,
                           "sparse tensor '%s' is damaged: its indices do not suit its shape",
                           tensor->name);
}

static ig_value *read_value(ig_builder *b, ig_onnx_files *files, const ig_onnx_tensor *tensor)
{
    ig_type type = {.dtype = ig_onnx_dtype(b, tensor->data_type, tensor->name),
                    .rank = tensor->rank};
    if (tensor->rank > INGOT_MAX_RANK)
        return ig_builder_fail(b, INGOT_UNSUPPORTED, "tensor '%s' has rank %d; the limit is %d",
                               tensor->name, tensor->rank, INGOT_MAX_RANK);
    int64_t count, size;
    if (!ig_checked_product(tensor->dims, tensor->rank, &count) ||
        __builtin_mul_overflow(count, ingot_dtype_size(type.dtype), &size))
        return ig_builder_fail(b, INGOT_INVALID_FILE,
                               "tensor '%s' is damaged: its size is negative or too large",
                               tensor->name);
    for (int i = 0; i < type.rank; i++) type.dims[i] = ig_dim_const(b->dims, tensor->dims[i]);
    if (!ig_builder_ok(b)) return &b->placeholder;
    if (tensor->sparse) return sparse_value(b, files, tensor, &type, count);
    if (!tensor->external) return inline_value(b, files->model, tensor, &type, (size_t)size);

    ingot_error error;
    ig_blob *owner;
    const uint8_t *data;
    if (ig_onnx_find_external(files, tensor, (size_t)size, &owner, &data, &error) != INGOT_OK)
        return ig_builder_fail(b, error.status, "external data of tensor '%s': %s", tensor->name,
                               error.message);
    return in_place(b, &type, owner, data, (size_t)size);
}

ig_value *ig_onnx_tensor_value(ig_builder *b, ig_onnx_files *files, const ig_onnx_tensor *tensor)
{
    if (!ig_builder_ok(b)) return &b->placeholder;
    ig_value *value = read_value(b, files, tensor);
    files->failed |= !ig_builder_ok(b);
    return value;
}
