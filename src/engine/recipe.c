#include "engine/recipe.h"

#include "graph/phrase.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* The encoding is a list of records, each a header, `numbers` int64s and `text_bytes` of a
 * terminated string, or of terminated bytes. Tags are only ever added. */
enum {
    TAG_PRECISION = 1,
    TAG_IO_TYPE = 2,
    TAG_STRIP = 3,
    TAG_SHAPE = 4,
    TAG_OUTPUT = 5,
    TAG_NEXT_PROFILE = 6,
    TAG_LAYER_RANGE = 7,
    TAG_TIMING_ONLY = 8,
    TAG_INPUT_SCALE = 9,
    TAG_WIDE = 10
};
enum { MAX_PROFILES = 64, RANGE_SHAPES = 3, MAX_NUMBERS = RANGE_SHAPES * INGOT_MAX_RANK };

typedef struct {
    uint32_t tag, numbers;
    uint64_t text_bytes;
} record_header;

const char *ig_precision_name(ingot_precision precision)
{
    static const char *const names[] = {"default", "fp32", "tf32", "fp16", "bf16", "int8"};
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
        dtype != INGOT_BFLOAT16 && dtype != INGOT_INT8)
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                       "inputs and outputs can be made float32, float16 or bfloat16, and inputs "
                       "int8, but not %s",
                       ingot_dtype_name(dtype));
    recipe->io_type = dtype;
    return INGOT_OK;
}

bool ig_shapes_equal(const ingot_shape *a, const ingot_shape *b)
{
    return a->rank == b->rank && memcmp(a->dims, b->dims, a->rank * sizeof *a->dims) == 0;
}

static ingot_status check_shape(const char *input, const ingot_shape *shape, ingot_error *error)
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
    return INGOT_OK;
}

static const char *range_problem(const ingot_shape_range *range, int *axis)
{
    *axis = -1;
    if (range->min.rank != range->opt.rank || range->max.rank != range->opt.rank)
        return "their ranks differ";
    for (*axis = 0; *axis < range->opt.rank; ++*axis) {
        int64_t min = range->min.dims[*axis], opt = range->opt.dims[*axis],
                max = range->max.dims[*axis];
        if ((min < 0) != (opt < 0) || (max < 0) != (opt < 0))
            return "all three or none must be dynamic";
        if (min > max) return "min is above max";
        if (min > opt) return "min is above opt";
        if (opt > max) return "opt is above max";
    }
    return NULL;
}

static ingot_status check_range(const char *input, const ingot_shape_range *range,
                                ingot_error *error)
{
    IG_TRY(check_shape(input, &range->min, error));
    IG_TRY(check_shape(input, &range->opt, error));
    IG_TRY(check_shape(input, &range->max, error));
    int axis;
    const char *problem = range_problem(range, &axis);
    if (!problem) return INGOT_OK;
    ig_error_set(error, INGOT_INVALID_ARGUMENT,
                 "the profile of input '%s' has min %s, opt %s and max %s: %s", input,
                 ig_sizes_phrase(range->min.dims, range->min.rank).text,
                 ig_sizes_phrase(range->opt.dims, range->opt.rank).text,
                 ig_sizes_phrase(range->max.dims, range->max.rank).text, problem);
    if (axis >= 0) ig_error_append(error, " on axis %d", axis);
    return INGOT_INVALID_ARGUMENT;
}

static ig_input_range *find_range(const ig_recipe *recipe, size_t profile, const char *input)
{
    for (size_t i = 0; i < recipe->shape_count; i++)
        if (recipe->shapes[i].profile == profile && strcmp(recipe->shapes[i].input, input) == 0)
            return &recipe->shapes[i];
    return NULL;
}

const ingot_shape_range *ig_recipe_range(const ig_recipe *recipe, size_t profile, const char *input)
{
    const ig_input_range *found = find_range(recipe, profile, input);
    return found ? &found->range : NULL;
}

ingot_status ig_recipe_set_range(ig_recipe *recipe, const char *input,
                                 const ingot_shape_range *range, ingot_error *error)
{
    IG_TRY(check_range(input, range, error));
    ig_input_range *earlier = find_range(recipe, recipe->last_profile, input);
    if (earlier) {
        earlier->range = *range;
        return INGOT_OK;
    }
    const char *name = ig_arena_string(&recipe->arena, input, strlen(input));
    ig_input_range *shapes =
        ig_arena_grow(&recipe->arena, recipe->shapes, recipe->shape_count, sizeof *shapes);
    if (!name || !shapes) return IG_NO_MEMORY(error);
    shapes[recipe->shape_count++] = (ig_input_range){name, recipe->last_profile, *range};
    recipe->shapes = shapes;
    return INGOT_OK;
}

ingot_status ig_recipe_next_profile(ig_recipe *recipe, ingot_error *error)
{
    if (recipe->last_profile + 1 == MAX_PROFILES)
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "an engine has at most %d profiles",
                       MAX_PROFILES);
    recipe->last_profile++;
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

ingot_status ig_recipe_add_range(ig_recipe *recipe, ig_layer_range range, ingot_error *error)
{
    if (!(range.low <= 0 && range.high >= 0) || !isfinite(range.low) || !isfinite(range.high))
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "%g to %g is no range", range.low,
                       range.high);
    ig_layer_range *ranges =
        ig_arena_grow(&recipe->arena, recipe->ranges, recipe->range_count, sizeof *ranges);
    if (range.mean_count)
        range.means = ig_arena_copy(&recipe->arena, range.means, range.mean_count, sizeof(float));
    if (!ranges || (range.mean_count && !range.means)) return IG_NO_MEMORY(error);
    ranges[recipe->range_count++] = range;
    recipe->ranges = ranges;
    return INGOT_OK;
}

ingot_status ig_recipe_add_wide(ig_recipe *recipe, uint32_t source, ingot_error *error)
{
    uint32_t *wide = ig_arena_grow(&recipe->arena, recipe->wide, recipe->wide_count, sizeof *wide);
    if (!wide) return IG_NO_MEMORY(error);
    wide[recipe->wide_count++] = source;
    recipe->wide = wide;
    return INGOT_OK;
}

ingot_status ig_recipe_add_input_scale(ig_recipe *recipe, float scale, ingot_error *error)
{
    if (!(scale >= 0) || !isfinite(scale))
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "%g is no scale", scale);
    float *scales = ig_arena_grow(&recipe->arena, recipe->input_scales, recipe->input_scale_count,
                                  sizeof *scales);
    if (!scales) return IG_NO_MEMORY(error);
    scales[recipe->input_scale_count++] = scale;
    recipe->input_scales = scales;
    return INGOT_OK;
}

float ig_recipe_input_scale(const ig_recipe *recipe, size_t input)
{
    bool is_scaled = recipe->io_type == INGOT_INT8 && input < recipe->input_scale_count;
    return is_scaled ? recipe->input_scales[input] : 0;
}

/* As a record's number. */
typedef union {
    int64_t number;
    double real;
} real_number;

/* The number is the source, and the bytes are floats: the low, the high, and the means. */
static void put_layer_range(ig_text *out, const ig_layer_range *range)
{
    const float ends[] = {range->low, range->high};
    size_t mean_bytes = range->mean_count * sizeof(float);
    record_header header = {TAG_LAYER_RANGE, 1, sizeof ends + mean_bytes + 1};
    ig_text_append(out, &header, sizeof header);
    ig_text_append(out, &(int64_t){range->source}, sizeof(int64_t));
    ig_text_append(out, ends, sizeof ends);
    if (mean_bytes) ig_text_append(out, range->means, mean_bytes);
    ig_text_append(out, "", 1);
}

static ingot_status apply_layer_range(ig_recipe *recipe, int64_t source, const char *floats,
                                      size_t count, ingot_error *error)
{
    float ends[2];
    if (count < IG_COUNT(ends)) return INGOT_INVALID_FILE;
    memcpy(ends, floats, sizeof ends);
    ig_layer_range range = {(uint32_t)source, ends[0], ends[1],
                            (const void *)(floats + sizeof ends), count - IG_COUNT(ends)};
    return ig_recipe_add_range(recipe, range, error);
}

static void put_record(ig_text *out, uint32_t tag, const int64_t *numbers, int count,
                       const char *text)
{
    record_header header = {tag, (uint32_t)count, strlen(text) + 1};
    ig_text_append(out, &header, sizeof header);
    if (count) ig_text_append(out, numbers, count * sizeof *numbers);
    ig_text_append(out, text, header.text_bytes);
}

/* The numbers are the min, opt and max of each axis in turn. */
static void put_range(ig_text *out, const ig_input_range *given)
{
    int64_t numbers[MAX_NUMBERS];
    int count = 0;
    for (int axis = 0; axis < given->range.opt.rank; axis++) {
        numbers[count++] = given->range.min.dims[axis];
        numbers[count++] = given->range.opt.dims[axis];
        numbers[count++] = given->range.max.dims[axis];
    }
    put_record(out, TAG_SHAPE, numbers, count, given->input);
}

static ingot_status apply_range(ig_recipe *recipe, const int64_t *numbers, int rank,
                                const char *input, ingot_error *error)
{
    ingot_shape_range range = {{.rank = rank}, {.rank = rank}, {.rank = rank}};
    for (int axis = 0; axis < rank; axis++) {
        range.min.dims[axis] = *numbers++;
        range.opt.dims[axis] = *numbers++;
        range.max.dims[axis] = *numbers++;
    }
    return ig_recipe_set_range(recipe, input, &range, error);
}

void ig_recipe_encode(const ig_recipe *recipe, ig_text *out)
{
    put_record(out, TAG_PRECISION, &(int64_t){recipe->precision}, 1, "");
    put_record(out, TAG_IO_TYPE, &(int64_t){recipe->io_type}, 1, "");
    put_record(out, TAG_STRIP, &(int64_t){recipe->strip}, 1, "");
    if (recipe->timing_only) put_record(out, TAG_TIMING_ONLY, NULL, 0, "");
    for (size_t profile = 0, i = 0; profile <= recipe->last_profile; profile++) {
        if (profile) put_record(out, TAG_NEXT_PROFILE, NULL, 0, "");
        for (; i < recipe->shape_count && recipe->shapes[i].profile == profile; i++)
            put_range(out, &recipe->shapes[i]);
    }
    for (size_t i = 0; i < recipe->output_count; i++)
        put_record(out, TAG_OUTPUT, NULL, 0, recipe->outputs[i]);
    for (size_t i = 0; i < recipe->range_count; i++) put_layer_range(out, &recipe->ranges[i]);
    for (size_t i = 0; i < recipe->wide_count; i++)
        put_record(out, TAG_WIDE, &(int64_t){recipe->wide[i]}, 1, "");
    for (size_t i = 0; recipe->io_type == INGOT_INT8 && i < recipe->input_scale_count; i++)
        put_record(out, TAG_INPUT_SCALE, &(real_number){.real = recipe->input_scales[i]}.number, 1,
                   "");
}

static ingot_status apply_record(ig_recipe *recipe, record_header header, const int64_t *numbers,
                                 const char *text, ingot_error *error)
{
    int64_t first = numbers[0];
    switch (header.tag) {
    case TAG_PRECISION: return ig_recipe_set_precision(recipe, (ingot_precision)first, error);
    case TAG_IO_TYPE: return ig_recipe_set_io_type(recipe, (ingot_dtype)first, error);
    case TAG_STRIP: recipe->strip = first != 0; return INGOT_OK;
    case TAG_TIMING_ONLY: recipe->timing_only = true; return INGOT_OK;
    case TAG_SHAPE:
        return apply_range(recipe, numbers, (int)header.numbers / RANGE_SHAPES, text, error);
    case TAG_NEXT_PROFILE: return ig_recipe_next_profile(recipe, error);
    case TAG_OUTPUT: return ig_recipe_add_output(recipe, text, error);
    case TAG_LAYER_RANGE:
        return apply_layer_range(recipe, first, text, header.text_bytes / sizeof(float), error);
    case TAG_WIDE: return ig_recipe_add_wide(recipe, (uint32_t)first, error);
    case TAG_INPUT_SCALE:
        return ig_recipe_add_input_scale(recipe, (float)(real_number){first}.real, error);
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
        if (header.numbers > MAX_NUMBERS || number_bytes > left || header.text_bytes == 0 ||
            header.text_bytes > left - number_bytes)
            break;
        const char *text = at + sizeof header + number_bytes;
        if (text[header.text_bytes - 1] != '\0') break;
        int64_t numbers[MAX_NUMBERS] = {0};
        memcpy(numbers, at + sizeof header, number_bytes);
        ingot_status status = apply_record(recipe, header, numbers, text, error);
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
