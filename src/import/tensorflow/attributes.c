/* A node's attributes, read from the file when they are asked for. */
#include "base/sizes.h"
#include "graph/building.h"
#include "import/tensorflow/lowering.h"

#include <inttypes.h>
#include <string.h>

enum { NODE_ATTRIBUTE = 5, ENTRY_KEY = 1, ENTRY_VALUE = 2 };
enum { LIST = 1, STRING = 2, INTEGER = 3, REAL = 4, BOOLEAN = 5, TYPE = 6, SHAPE = 7, TENSOR = 8 };
enum { SHAPE_DIMENSION = 2, SHAPE_UNKNOWN_RANK = 3, DIMENSION_SIZE = 1 };
enum { TENSOR_TYPE = 1, TENSOR_SHAPE = 2, TENSOR_CONTENT = 4 };
/* Of a tensor whose last element is repeated to fill it, so that a few bytes cannot ask for more.
 */
enum { MAX_FILLED_BYTES = 1 << 28 };

/* X(TensorFlow's number, dtype, the field for its elements, their wire type) */
#define ELEMENT_TYPES(X)                                                                           \
    X(1, FLOAT32, 5, FIXED32)                                                                      \
    X(2, FLOAT64, 6, FIXED64)                                                                      \
    X(3, INT32, 7, VARINT)                                                                         \
    X(4, UINT8, 7, VARINT)                                                                         \
    X(5, INT16, 7, VARINT)                                                                         \
    X(6, INT8, 7, VARINT)                                                                          \
    X(9, INT64, 10, VARINT)                                                                        \
    X(10, BOOL, 11, VARINT)                                                                        \
    X(14, BFLOAT16, 13, VARINT)                                                                    \
    X(17, UINT16, 7, VARINT)                                                                       \
    X(19, FLOAT16, 13, VARINT)                                                                     \
    X(22, UINT32, 16, VARINT)                                                                      \
    X(23, UINT64, 17, VARINT)

typedef struct {
    int64_t number;
    ingot_dtype dtype;
    uint32_t field;
    ig_wire_type wire;
} element_type;

static const element_type *element_type_of(ig_tf_lowering *op, int64_t number)
{
#define X(number, dtype, field, wire) {number, INGOT_##dtype, field, IG_WIRE_##wire},
    static const element_type TYPES[] = {ELEMENT_TYPES(X)};
#undef X
    enum { STRING_TYPE = 7, RESOURCE_TYPE = 20 };
    for (size_t i = 0; i < IG_COUNT(TYPES); i++)
        if (TYPES[i].number == number) return &TYPES[i];
    if (number == STRING_TYPE)
        IG_REFUSE(op, "strings are not supported; export the graph with tensors of numbers");
    else if (number == RESOURCE_TYPE)
        IG_REFUSE(op, "it is a variable, so the graph is not frozen; freeze it first");
    else
        IG_REFUSE(op, "TensorFlow's element type %" PRId64 " is not supported", number);
    return &TYPES[0];
}

/* The last field of this number, as protobuf has it. */
static bool find_field(ig_wire message, uint32_t number, ig_field *found)
{
    bool any = false;
    for (ig_field field; ig_wire_next(&message, &field);)
        if (field.number == number) *found = field, any = true;
    return any;
}

static bool find(const ig_tf_node *node, const char *name, uint32_t kind, ig_field *found)
{
    ig_wire message = node->message;
    for (ig_field entry, key, value; ig_wire_next(&message, &entry);)
        if (entry.number == NODE_ATTRIBUTE && find_field(ig_field_bytes(&entry), ENTRY_KEY, &key) &&
            ig_wire_size(key.payload) == strlen(name) &&
            memcmp(key.payload.at, name, strlen(name)) == 0)
            return find_field(entry.payload, ENTRY_VALUE, &value) &&
                   find_field(ig_field_bytes(&value), kind, found);
    return false;
}

int64_t ig_tf_int(const ig_tf_node *node, const char *name, int64_t otherwise)
{
    ig_field field;
    bool found = find(node, name, INTEGER, &field) || find(node, name, BOOLEAN, &field);
    return found ? ig_field_integer(&field) : otherwise;
}

float ig_tf_float(const ig_tf_node *node, const char *name, float otherwise)
{
    ig_field field;
    return find(node, name, REAL, &field) ? ig_field_float(&field) : otherwise;
}

const char *ig_tf_string(ig_tf_lowering *op, const ig_tf_node *node, const char *name,
                         const char *otherwise)
{
    ig_field field;
    if (!find(node, name, STRING, &field)) return otherwise;
    ig_wire text = ig_field_bytes(&field);
    char *copy = ig_onnx_alloc(op->onnx, ig_wire_size(text) + 1, 1);
    return copy ? memcpy(copy, text.at, ig_wire_size(text)) : otherwise;
}

ig_tf_list ig_tf_ints(ig_tf_lowering *op, const char *name)
{
    ig_tf_list list = {0};
    ig_field field;
    if (!find(op->node, name, LIST, &field)) return list;
    ig_repeated numbers = ig_repeated_in(ig_field_bytes(&field), INTEGER, IG_WIRE_VARINT);
    for (uint64_t bits; ig_builder_ok(op->b) && ig_repeated_next(&numbers, &bits);) {
        if (list.count == IG_TF_MAX_LIST)
            IG_INVALID(op, "'%s' has too many entries", name);
        else
            list.items[list.count++] = (int64_t)bits;
    }
    return list;
}

ingot_dtype ig_tf_dtype(ig_tf_lowering *op, const char *name, ingot_dtype otherwise)
{
    ig_field field;
    if (find(op->node, name, TYPE, &field))
        return element_type_of(op, ig_field_integer(&field))->dtype;
    if (!otherwise) IG_INVALID(op, "attribute '%s' is missing", name);
    return otherwise ? otherwise : INGOT_FLOAT32;
}

static bool read_shape(ig_tf_lowering *op, ig_wire message, ingot_shape *shape)
{
    *shape = (ingot_shape){0};
    for (ig_field field, size; ig_wire_next(&message, &field);) {
        if (field.number == SHAPE_UNKNOWN_RANK && ig_field_integer(&field)) return false;
        if (field.number != SHAPE_DIMENSION) continue;
        if (!ig_onnx_check_result_rank(op->onnx, shape->rank + 1)) break;
        bool given = find_field(ig_field_bytes(&field), DIMENSION_SIZE, &size);
        shape->dims[shape->rank++] = given ? ig_field_integer(&size) : 0;
    }
    return true;
}

bool ig_tf_shape(ig_tf_lowering *op, const char *name, ingot_shape *shape)
{
    ig_field field;
    return find(op->node, name, SHAPE, &field) && read_shape(op, ig_field_bytes(&field), shape);
}

/* A short list repeats its last number, and an empty one stands for zeroes. FP16 and BF16 travel as
 * their bits, so every type keeps the low bytes of its number. */
static ig_value *decode(ig_builder *b, const ig_type *type, int64_t count, ig_repeated numbers)
{
    void *data;
    ig_value *value = ig_const_new(b, type, &data);
    size_t size = ingot_dtype_size(type->dtype);
    uint64_t bits = 0;
    for (int64_t i = 0; data && i < count; i++) {
        uint64_t next;
        if (ig_repeated_next(&numbers, &next)) bits = type->dtype == INGOT_BOOL ? next != 0 : next;
        memcpy((char *)data + (size_t)i * size, &bits, size);
    }
    return value;
}

static ig_value *in_place(ig_tf_lowering *op, const ig_type *type, ig_wire content)
{
    if (type->dtype != INGOT_BOOL) return ig_const_in(op->b, type, op->file, content.at);
    /* Kernels count on a bool being 0 or 1. */
    void *copy;
    ig_value *value = ig_const_new(op->b, type, &copy);
    for (size_t i = 0; copy && i < ig_wire_size(content); i++)
        ((uint8_t *)copy)[i] = content.at[i] != 0;
    return value;
}

ig_value *ig_tf_tensor(ig_tf_lowering *op, const ig_tf_node *node)
{
    ig_field tensor, field;
    if (!find(node, "value", TENSOR, &tensor)) return IG_INVALID(op, "it has no value");
    ig_wire message = ig_field_bytes(&tensor);
    const element_type *element = element_type_of(
        op, find_field(message, TENSOR_TYPE, &field) ? ig_field_integer(&field) : 0);
    ingot_shape shape = {0};
    int64_t count, bytes;
    if ((find_field(message, TENSOR_SHAPE, &field) &&
         !read_shape(op, ig_field_bytes(&field), &shape)) ||
        !ig_checked_product(shape.dims, shape.rank, &count) ||
        __builtin_mul_overflow(count, ingot_dtype_size(element->dtype), &bytes))
        return IG_INVALID(op, "the tensor is damaged: its size is negative or too large");
    ig_type type = {.dtype = element->dtype, .rank = shape.rank};
    for (int i = 0; i < type.rank; i++) type.dims[i] = ig_dim_const(op->b->dims, shape.dims[i]);
    if (!ig_builder_ok(op->b)) return &op->b->placeholder;

    if (find_field(message, TENSOR_CONTENT, &field) && ig_wire_size(ig_field_bytes(&field))) {
        if (ig_wire_size(field.payload) == (uint64_t)bytes)
            return in_place(op, &type, field.payload);
        return IG_INVALID(op,
                          "the tensor is damaged: it has %zu bytes, and its shape needs %" PRId64,
                          ig_wire_size(field.payload), bytes);
    }
    ig_repeated numbers = ig_repeated_in(message, element->field, element->wire);
    size_t given = ig_repeated_count(numbers);
    if (given > (uint64_t)ig_max(count, 1))
        return IG_INVALID(
            op, "the tensor is damaged: it has %zu elements, and its shape holds %" PRId64, given,
            count);
    if (given == (uint64_t)count || bytes <= MAX_FILLED_BYTES)
        return decode(op->b, &type, count, numbers);
    return IG_REFUSE(op, "the tensor has %zu elements to fill %" PRId64 " bytes", given, bytes);
}
