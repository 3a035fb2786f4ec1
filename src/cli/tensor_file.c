#include "tensor_file.h"

#include "console.h"
#include "text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { FIRST_READ = 1 << 16 };

/* Free `*data` whatever the outcome. */
static ingot_status read_stream(FILE *file, unsigned char **data, size_t *size, ingot_error *error)
{
    struct stat info;
    if (fstat(fileno(file), &info) != 0) return CLI_FAIL(error, "%s", strerror(errno));
    if (!S_ISREG(info.st_mode) && !S_ISFIFO(info.st_mode))
        return CLI_FAIL(error, "it is a %s, not a file",
                        S_ISDIR(info.st_mode) ? "folder" : "device");
    for (size_t room = (size_t)info.st_size + FIRST_READ;; room *= 2) {
        unsigned char *grown = realloc(*data, room);
        if (!grown) return CLI_NO_MEMORY(error);
        *data = grown;
        *size += fread(grown + *size, 1, room - *size, file);
        if (ferror(file)) return CLI_FAIL(error, "%s", strerror(errno));
        if (*size < room) return INGOT_OK;
    }
}

bool cli_has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

/* Files that are mistaken for inputs, and might pass for raw bytes of some dynamic size. */
static const char *foreign_format(cli_bytes file)
{
    static const char *const formats[][2] = {
        {"\xff\xd8\xff", "a JPEG picture"},
        {"\x89PNG", "a PNG picture"},
        {"PK\3\4", "a zip archive (.npz or PyTorch)"},
        {"version https://git-lfs", "a Git LFS pointer"},
    };
    for (size_t i = 0; i < CLI_COUNT(formats); i++) {
        size_t length = strlen(formats[i][0]);
        if (file.size >= length && memcmp(file.data, formats[i][0], length) == 0)
            return formats[i][1];
    }
    return NULL;
}

/* The expected tensor with its dynamic dimensions at 1. */
typedef struct {
    cli_tensor tensor;
    int dynamic_count, dynamic_axis;
} raw_unit;

static ingot_status measure_unit(const ingot_tensor_info *expected, raw_unit *unit,
                                 ingot_error *error)
{
    *unit = (raw_unit){.tensor = {.dtype = expected->dtype, .shape = expected->shape}};
    for (int axis = 0; axis < expected->shape.rank; axis++) {
        if (expected->shape.dims[axis] != INGOT_DYNAMIC) continue;
        unit->tensor.shape.dims[axis] = 1;
        unit->dynamic_axis = axis;
        unit->dynamic_count++;
    }
    return cli_tensor_measure(&unit->tensor, error);
}

static ingot_status parse_raw(cli_bytes file, const ingot_tensor_info *expected,
                              const raw_unit *unit, cli_tensor *out, ingot_error *error)
{
    cli_phrase shape = cli_shape_phrase(&expected->shape, expected->dim_names);
    size_t step = unit->tensor.bytes;
    if (unit->dynamic_count > 1)
        return CLI_FAIL(error, "raw bytes do not tell the sizes in %s; give them with --shape",
                        shape.text);
    if (unit->dynamic_count ? !step || file.size % step : file.size != step)
        return CLI_FAIL(error, "it has %zu raw bytes, but %s %s takes %s%zu", file.size,
                        ingot_dtype_name(expected->dtype), shape.text,
                        unit->dynamic_count ? "a multiple of " : "", step);
    *out = unit->tensor;
    if (unit->dynamic_count) out->shape.dims[unit->dynamic_axis] = (int64_t)(file.size / step);
    CLI_TRY(cli_tensor_allocate(out, error));
    memcpy(out->data, file.data, file.size);
    return INGOT_OK;
}

static ingot_status parse(const char *path, cli_bytes file, const ingot_tensor_info *expected,
                          cli_tensor *out, ingot_error *error)
{
    if (cli_is_npy(file)) return cli_npy_parse(file, out, error);
    raw_unit unit;
    CLI_TRY(measure_unit(expected, &unit, error));
    bool named_npy = cli_has_extension(path, ".npy"), named_pb = cli_has_extension(path, ".pb");
    if (!named_npy && !named_pb && !unit.dynamic_count && file.size == unit.tensor.bytes)
        return parse_raw(file, expected, &unit, out, error);
    if (!file.size) return CLI_FAIL(error, "it is empty");
    if (foreign_format(file))
        return CLI_FAIL(error, "it is %s, not a tensor; save the input's array with numpy.save",
                        foreign_format(file));
    if (named_npy) return CLI_FAIL(error, "it does not start as a .npy file does");
    ingot_status status = cli_tensor_proto_parse(file, out, error);
    if (status == INGOT_OK || named_pb) return status;
    free(out->data);
    out->data = NULL;
    return parse_raw(file, expected, &unit, out, error);
}

ingot_status cli_tensor_read(const char *path, const ingot_tensor_info *expected, cli_tensor *out,
                             ingot_error *error)
{
    unsigned char *data = NULL;
    size_t size = 0;
    FILE *file = fopen(path, "rb");
    ingot_status status =
        file ? read_stream(file, &data, &size, error) : CLI_FAIL(error, "%s", strerror(errno));
    if (file) fclose(file);
    if (status == INGOT_OK) status = parse(path, (cli_bytes){data, size}, expected, out, error);
    free(data);
    if (status == INGOT_OK) return INGOT_OK;
    return CLI_FAIL(error, "cannot read '%s' for input '%s': %s", path, expected->name,
                    error->message);
}
