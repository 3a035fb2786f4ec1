/* ONNX's TensorProto, as its test data sets hold it. */
#include "console.h"
#include "tensor_file.h"
#include "text.h"

#include <inttypes.h>
#include <string.h>

typedef enum { VARINT = 0, FIXED64 = 1, DELIMITED = 2, FIXED32 = 5 } wire_type;

enum {
    DIMS = 1,
    DATA_TYPE = 2,
    FLOAT_DATA = 4,
    INT32_DATA = 5,
    INT64_DATA = 7,
    RAW_DATA = 9,
    DOUBLE_DATA = 10,
    UINT64_DATA = 11,
    DATA_LOCATION = 14
};

static bool take_bytes(cli_bytes *from, uint64_t size, cli_bytes *taken)
{
    if (size > from->size) return false;
    *taken = (cli_bytes){from->data, size};
    *from = (cli_bytes){from->data + size, from->size - size};
    return true;
}

static bool take_number(cli_bytes *from, wire_type type, uint64_t *number)
{
    cli_bytes taken;
    *number = 0;
    if (type == FIXED32 || type == FIXED64) {
        if (!take_bytes(from, type == FIXED32 ? 4 : 8, &taken)) return false;
        memcpy(number, taken.data, taken.size);
        return true;
    }
    for (int shift = 0; type == VARINT && shift < 64 && take_bytes(from, 1, &taken); shift += 7) {
        *number |= (uint64_t)(*taken.data & 0x7f) << shift;
        if (*taken.data < 0x80) return true;
    }
    return false;
}

/* A field's content has the same form whether its numbers are packed or come one a field. */
static bool take_field(cli_bytes *from, uint64_t *field, cli_bytes *content)
{
    uint64_t key, number;
    if (!take_number(from, VARINT, &key) || key >> 3 == 0) return false;
    *field = key >> 3;
    if ((key & 7) == DELIMITED)
        return take_number(from, VARINT, &number) && take_bytes(from, number, content);
    content->data = from->data;
    bool taken = take_number(from, key & 7, &number);
    content->size = (size_t)(from->data - content->data);
    return taken;
}

typedef struct {
    uint64_t data_type, location;
    cli_bytes raw;
} outline;

static bool take_dims(cli_bytes content, ingot_shape *shape)
{
    while (content.size) {
        uint64_t size;
        if (shape->rank == INGOT_MAX_RANK || !take_number(&content, VARINT, &size) ||
            size > INT64_MAX)
            return false;
        shape->dims[shape->rank++] = (int64_t)size;
    }
    return true;
}

static bool read_outline(cli_bytes file, outline *found, ingot_shape *shape)
{
    shape->rank = 0;
    while (file.size) {
        uint64_t field;
        cli_bytes content;
        if (!take_field(&file, &field, &content)) return false;
        if (field == DIMS && !take_dims(content, shape)) return false;
        if (field == DATA_TYPE && !take_number(&content, VARINT, &found->data_type)) return false;
        if (field == DATA_LOCATION && !take_number(&content, VARINT, &found->location))
            return false;
        if (field == RAW_DATA) found->raw = content;
    }
    return found->data_type != 0;
}

static uint64_t typed_field(ingot_dtype dtype)
{
    switch (dtype) {
    case INGOT_FLOAT32: return FLOAT_DATA;
    case INGOT_FLOAT64: return DOUBLE_DATA;
    case INGOT_INT64: return INT64_DATA;
    case INGOT_UINT32:
    case INGOT_UINT64: return UINT64_DATA;
    default: return INT32_DATA;
    }
}

/* Whether the fields hold just as many values as the tensor has room for. */
static bool read_typed_values(cli_bytes file, cli_tensor *out)
{
    uint64_t wanted = typed_field(out->dtype), field, bits;
    wire_type type = wanted == FLOAT_DATA ? FIXED32 : wanted == DOUBLE_DATA ? FIXED64 : VARINT;
    size_t count = 0;
    for (cli_bytes content; take_field(&file, &field, &content);) {
        while (field == wanted && content.size) {
            if (count == out->count || !take_number(&content, type, &bits)) return false;
            cli_tensor_set_bits(out, count++, bits);
        }
    }
    return count == out->count;
}

ingot_status cli_tensor_proto_parse(cli_bytes file, cli_tensor *out, ingot_error *error)
{
    outline found = {0};
    if (!read_outline(file, &found, &out->shape))
        return CLI_FAIL(error,
                        "it is not an ONNX TensorProto of at most %d dimensions, or is damaged",
                        INGOT_MAX_RANK);
    if (found.data_type > INGOT_BFLOAT16 || !ingot_dtype_size((ingot_dtype)found.data_type))
        return CLI_FAIL(error, "its ONNX element type %" PRIu64 " is not supported",
                        found.data_type);
    if (found.location) return CLI_FAIL(error, "its values are kept in another file");
    out->dtype = (ingot_dtype)found.data_type;
    CLI_TRY(cli_tensor_measure(out, error));
    /* Each value takes a byte at least, so a false shape cannot ask for much memory. */
    if (found.raw.size ? found.raw.size == out->bytes : out->count <= file.size) {
        CLI_TRY(cli_tensor_allocate(out, error));
        if (found.raw.size) memcpy(out->data, found.raw.data, out->bytes);
        if (found.raw.size || read_typed_values(file, out)) return INGOT_OK;
    }
    return CLI_FAIL(error, "it does not hold the %zu values of its shape %s", out->count,
                    cli_shape_phrase(&out->shape, NULL).text);
}
