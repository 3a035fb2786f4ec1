#include "engine/recipe.h"

#include <inttypes.h>
#include <string.h>

/* The encoding is a list of records, each a header, `numbers` int64s and `text_bytes` of a
 * terminated string. Tags are only ever added. */
enum { TAG_PRECISION = 1, TAG_IO_TYPE = 2, TAG_STRIP = 3, TAG_SHAPE = 4, TAG_OUTPUT = 5 };

typedef struct {
    uint32_t tag, numbers;
    uint64_t text_bytes;
} record_header;

const char *ig_precision_name(ingot_precision precision)
{
    static const char *const names[] = {"default", "fp32", "tf32", "fp16", "bf16"};
    return (size_t)precision < IG_COUNT(names) ? names[precision] : NULL;
}

ingot_status ig_recipe_set_precision(ig_recipe *recipe, ingot_precision precision,
                                     ingot_error *error)
{
    if (!ig_precision_name(precision))
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "%d is not a precision", (int)precision);
    recipe->precision = precision;
    return INGOT_OK;
}

ingot_status ig_recipe_set_io_type(ig_recipe *recipe, ingot_dtype dtype, ingot_error *error)
{
    if (dtype != INGOT_NO_DTYPE && dtype != INGOT_FLOAT32 && dtype != INGOT_FLOAT16 &&
        dtype != INGOT_BFLOAT16)
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                       "inputs and outputs can be made float32, float16 or bfloat16, not %s",
                       ingot_dtype_name(dtype));
    recipe->io_type = dtype;
    return INGOT_OK;
}

ingot_status ig_recipe_set_shape(ig_recipe *recipe, const char *input, const ingot_shape *shape,
                                 ingot_error *error)
{
    if (shape->rank < 0 || shape->rank > INGOT_MAX_RANK)
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                       "the shape of input '%s' has rank %d, which is not between 0 and %d", input,
                       shape->rank, INGOT_MAX_RANK);
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] < INGOT_DYNAMIC)
            return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                           "the shape of input '%s' has the size %" PRId64 " on axis %d", input,
                           shape->dims[axis], axis);
    for (size_t i = 0; i < recipe->shape_count; i++) {
        if (strcmp(recipe->shapes[i].input, input) != 0) continue;
        recipe->shapes[i].shape = *shape;
        return INGOT_OK;
    }
    const char *name = ig_arena_string(&recipe->arena, input, strlen(input));
    ig_fixed_shape *shapes =
        ig_arena_grow(&recipe->arena, recipe->shapes, recipe->shape_count, sizeof *shapes);
    if (!name || !shapes) return IG_NO_MEMORY(error);
    shapes[recipe->shape_count++] = (ig_fixed_shape){name, *shape};
    recipe->shapes = shapes;
    return INGOT_OK;
}

ingot_status ig_recipe_add_output(ig_recipe *recipe, const char *tensor, ingot_error *error)
{
    for (size_t i = 0; i < recipe->output_count; i++)
        if (strcmp(recipe->outputs[i], tensor) == 0)
            return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "output '%s' is asked for twice", tensor);
    const char *name = ig_arena_string(&recipe->arena, tensor, strlen(tensor));
    const char **outputs =
        ig_arena_grow(&recipe->arena, recipe->outputs, recipe->output_count, sizeof *outputs);
    if (!name || !outputs) return IG_NO_MEMORY(error);
    outputs[recipe->output_count++] = name;
    recipe->outputs = outputs;
    return INGOT_OK;
}

static void put_record(ig_text *out, uint32_t tag, const int64_t *numbers, int count,
                       const char *text)
{
    record_header header = {tag, (uint32_t)count, strlen(text) + 1};
    ig_text_append(out, &header, sizeof header);
    if (count) ig_text_append(out, numbers, count * sizeof *numbers);
    ig_text_append(out, text, header.text_bytes);
}

void ig_recipe_encode(const ig_recipe *recipe, ig_text *out)
{
    put_record(out, TAG_PRECISION, &(int64_t){recipe->precision}, 1, "");
    put_record(out, TAG_IO_TYPE, &(int64_t){recipe->io_type}, 1, "");
    put_record(out, TAG_STRIP, &(int64_t){recipe->strip}, 1, "");
    for (size_t i = 0; i < recipe->shape_count; i++) {
        const ig_fixed_shape *fixed = &recipe->shapes[i];
        put_record(out, TAG_SHAPE, fixed->shape.dims, fixed->shape.rank, fixed->input);
    }
    for (size_t i = 0; i < recipe->output_count; i++)
        put_record(out, TAG_OUTPUT, NULL, 0, recipe->outputs[i]);
}

static ingot_status apply_record(ig_recipe *recipe, uint32_t tag, const ingot_shape *numbers,
                                 const char *text, ingot_error *error)
{
    int64_t first = numbers->dims[0];
    switch (tag) {
    case TAG_PRECISION: return ig_recipe_set_precision(recipe, (ingot_precision)first, error);
    case TAG_IO_TYPE: return ig_recipe_set_io_type(recipe, (ingot_dtype)first, error);
    case TAG_STRIP: recipe->strip = first != 0; return INGOT_OK;
    case TAG_SHAPE: return ig_recipe_set_shape(recipe, text, numbers, error);
    case TAG_OUTPUT: return ig_recipe_add_output(recipe, text, error);
    default: return INGOT_UNSUPPORTED;
    }
}

ingot_status ig_recipe_decode(ig_bytes bytes, ig_recipe *recipe, ingot_error *error)
{
    const char *at = bytes.data, *end = at + bytes.size;
    record_header header;
    while ((size_t)(end - at) >= sizeof header) {
        memcpy(&header, at, sizeof header);
        size_t left = end - at - sizeof header, number_bytes = header.numbers * sizeof(int64_t);
        if (header.numbers > INGOT_MAX_RANK || number_bytes > left || header.text_bytes == 0 ||
            header.text_bytes > left - number_bytes)
            break;
        const char *text = at + sizeof header + number_bytes;
        if (text[header.text_bytes - 1] != '\0') break;
        ingot_shape numbers = {.rank = (int)header.numbers};
        memcpy(numbers.dims, at + sizeof header, number_bytes);
        ingot_status status = apply_record(recipe, header.tag, &numbers, text, error);
        if (status == INGOT_OUT_OF_MEMORY) return status;
        if (status != INGOT_OK)
            return IG_FAIL(error, INGOT_UNSUPPORTED,
                           "it was built with an option that needs a newer Ingot than %s",
                           INGOT_VERSION);
        at = text + header.text_bytes;
    }
    if (at == end) return INGOT_OK;
    return IG_FAIL(error, INGOT_INVALID_FILE, "the engine is damaged: its options are malformed");
}

void ig_recipe_free(ig_recipe *recipe)
{
    ig_arena_free(&recipe->arena);
}
