/* NumPy's format: a magic string, a version, a Python dict as text, then the elements. */
#include "console.h"
#include "tensor_file.h"
#include "text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char magic[] = "\x93NUMPY";
enum { MAGIC_BYTES = sizeof magic - 1, LENGTH_OFFSET = MAGIC_BYTES + 2, HEADER_ALIGNMENT = 64 };

typedef struct {
    bool big_endian, fortran_order;
} storage;

bool cli_is_npy(cli_bytes file)
{
    return file.size >= MAGIC_BYTES && memcmp(file.data, magic, MAGIC_BYTES) == 0;
}

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t\n");
}

/* Where the key's value starts; "" if the key is not there. */
static const char *find_value(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    if (!at) return "";
    at += strlen(key);
    if (*at != '\'' && *at != '"') return "";
    at = skip_spaces(at + 1);
    return *at == ':' ? skip_spaces(at + 1) : "";
}

static ingot_status parse_dtype(const char *text, cli_tensor *out, storage *stored,
                                ingot_error *error)
{
    if (*text != '\'' && *text != '"') return CLI_FAIL(error, "its elements are not plain numbers");
    int length = (int)strcspn(++text, "'\"");
    const char *code = text + strspn(text, "<>|=");
    stored->big_endian = *text == '>';
    for (ingot_dtype dtype = INGOT_FLOAT32; dtype < INGOT_BFLOAT16; dtype++) {
        size_t size = ingot_dtype_size(dtype);
        if (size && text + length - code == 2 && code[0] == cli_dtype_kind(dtype) &&
            code[1] == (char)('0' + size)) {
            out->dtype = dtype;
            return INGOT_OK;
        }
    }
    return CLI_FAIL(error, "its element type '%.*s' is not a real number type", length, text);
}

static bool parse_shape(const char *text, ingot_shape *shape)
{
    if (*text != '(') return false;
    shape->rank = 0;
    for (text = skip_spaces(text + 1); *text != ')';) {
        if (!isdigit((unsigned char)*text) || shape->rank == INGOT_MAX_RANK) return false;
        char *end;
        errno = 0;
        shape->dims[shape->rank++] = strtoll(text, &end, 10);
        text = skip_spaces(end + (*end == 'L')); /* Python 2 wrote "3L" */
        if (errno || (*text != ',' && *text != ')')) return false;
        if (*text == ',') text = skip_spaces(text + 1);
    }
    return true;
}

static ingot_status parse_header(const char *header, cli_tensor *out, storage *stored,
                                 ingot_error *error)
{
    const char *order = find_value(header, "fortran_order");
    stored->fortran_order = strncmp(order, "True", 4) == 0;
    if (!stored->fortran_order && strncmp(order, "False", 5) != 0)
        return CLI_FAIL(error, "its .npy header is damaged");
    if (!parse_shape(find_value(header, "shape"), &out->shape))
        return CLI_FAIL(error, "its .npy header has no shape of at most %d dimensions",
                        INGOT_MAX_RANK);
    return parse_dtype(find_value(header, "descr"), out, stored, error);
}

/* Leaves `file` at the elements. */
static ingot_status take_header(cli_bytes *file, cli_tensor *out, storage *stored,
                                ingot_error *error)
{
    uint32_t length = 0;
    if (file->size < LENGTH_OFFSET + sizeof length) return CLI_FAIL(error, "it is truncated");
    int version = file->data[MAGIC_BYTES];
    if (version < 1 || version > 3) return CLI_FAIL(error, ".npy version %d is unknown", version);
    size_t start = LENGTH_OFFSET + (version == 1 ? 2 : 4);
    memcpy(&length, file->data + LENGTH_OFFSET, start - LENGTH_OFFSET);
    if (length > file->size - start) return CLI_FAIL(error, "it is truncated");
    char *header = strndup((const char *)file->data + start, length);
    if (!header) return CLI_NO_MEMORY(error);
    ingot_status status = parse_header(header, out, stored, error);
    free(header);
    *file = (cli_bytes){file->data + start + length, file->size - start - length};
    return status;
}

/* Where the element that is `index`th in row-major order lies in column-major order. */
static size_t fortran_index(const ingot_shape *shape, size_t index)
{
    size_t position = 0;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        size_t size = (size_t)shape->dims[axis];
        position = position * size + index % size;
        index /= size;
    }
    return position;
}

static void copy_reordered(const unsigned char *elements, storage stored, cli_tensor *out)
{
    size_t size = ingot_dtype_size(out->dtype);
    unsigned char *to = out->data;
    for (size_t i = 0; i < out->count; i++) {
        const unsigned char *from =
            elements + size * (stored.fortran_order ? fortran_index(&out->shape, i) : i);
        for (size_t byte = 0; byte < size; byte++)
            *to++ = from[stored.big_endian ? size - 1 - byte : byte];
    }
}

ingot_status cli_npy_parse(cli_bytes file, cli_tensor *out, ingot_error *error)
{
    storage stored = {0};
    CLI_TRY(take_header(&file, out, &stored, error));
    CLI_TRY(cli_tensor_measure(out, error));
    if (file.size != out->bytes)
        return CLI_FAIL(error, "it is %s: %s %s takes %zu bytes, and it has %zu",
                        file.size < out->bytes ? "truncated" : "too long",
                        ingot_dtype_name(out->dtype), cli_shape_phrase(&out->shape, NULL).text,
                        out->bytes, file.size);
    CLI_TRY(cli_tensor_allocate(out, error));
    if (stored.big_endian || stored.fortran_order)
        copy_reordered(file.data, stored, out);
    else
        memcpy(out->data, file.data, out->bytes);
    return INGOT_OK;
}

void cli_npy_write(FILE *file, const cli_tensor *tensor)
{
    char header[320]; /* eight sizes of 19 digits fit */
    size_t size = ingot_dtype_size(tensor->dtype);
    int used =
        snprintf(header, sizeof header, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
                 size == 1 ? '|' : '<', cli_dtype_kind(tensor->dtype), size);
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        used += snprintf(header + used, sizeof header - (size_t)used, "%" PRId64 ", ",
                         tensor->shape.dims[axis]);
    int start = LENGTH_OFFSET + 2, length = used + (int)strlen("), }\n");
    int padding = (HEADER_ALIGNMENT - (start + length) % HEADER_ALIGNMENT) % HEADER_ALIGNMENT;
    length += padding;
    fprintf(file, "%s%c%c%c%c%s), }%*s\n", magic, 1, 0, length & 0xff, length >> 8, header, padding,
            "");
    fwrite(tensor->data, 1, tensor->bytes, file);
}
