#include "import/weights/assembler.h"

#include "graph/neural.h"
#include "import/onnx/operators/activations.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *ig_key(ig_assembler *a, const char *format, ...)
{
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    const char *key = ig_arena_string(&a->scratch, text, strlen(text));
    if (!key) ig_builder_fail(&a->b, INGOT_OUT_OF_MEMORY, "out of memory");
    return key ? key : "";
}

static const char *full_key(ig_assembler *a, const char *module, const char *field)
{
    return ig_key(a, "%s%s%s%s", a->prefix, module, *module ? "." : "", field);
}

bool ig_has_key(ig_assembler *a, const char *module, const char *field)
{
    return ig_weight_named(a->weights, full_key(a, module, field)) != NULL;
}

/* The key says more than the node before it does. */
static ig_origin blame_no_node(ig_assembler *a)
{
    ig_origin origin = a->b.origin;
    a->b.origin = (ig_origin){0};
    return origin;
}

int64_t ig_key_count(ig_assembler *a, const char *module, const char *field)
{
    const char *key = full_key(a, module, field);
    const ig_weight *entry = ig_weight_named(a->weights, key);
    if (entry && entry->info.count > 0) return entry->info.count;
    blame_no_node(a);
    ig_builder_fail(&a->b, INGOT_INVALID_FILE, "the key '%s' is %s", key,
                    entry ? "empty" : "missing");
    return 1;
}

void ig_ignore_key(ig_assembler *a, const char *module, const char *field)
{
    const ig_weight *entry = ig_weight_named(a->weights, full_key(a, module, field));
    if (entry) a->used[entry - a->weights->entries] = true;
}

ig_value *ig_key_value(ig_assembler *a, const char *module, const char *field, ingot_shape shape)
{
    const char *key = full_key(a, module, field);
    ig_ignore_key(a, module, field);
    ig_origin origin = blame_no_node(a);
    ig_value *value = ig_weight_value(&a->b, a->weights, key, shape);
    if (value->type.dtype != INGOT_FLOAT32)
        ig_builder_fail(&a->b, INGOT_UNSUPPORTED, "'%s' holds %s, not floats", key,
                        ingot_dtype_name(value->type.dtype));
    a->b.origin = origin;
    return value;
}

const char *ig_stated(const ig_assembler *a, const char *key)
{
    for (size_t i = 0; i < a->weights->metadata_count; i++)
        if (strcmp(a->weights->metadata[i].key, key) == 0) return a->weights->metadata[i].value;
    return NULL;
}

ig_value *ig_picture_input(ig_assembler *a, int64_t channels)
{
    static const char *const SIZES[] = {"batch", NULL, "height", "width"};
    ig_type type = {.dtype = INGOT_FLOAT32, .rank = 4};
    for (int axis = 0; axis < type.rank; axis++)
        type.dims[axis] = SIZES[axis] ? ig_dim_symbol(a->b.dims, SIZES[axis], 0, IG_SYMBOL_MAX)
                                      : ig_dim_const(a->b.dims, channels);
    return ig_input(&a->b, "data", &type);
}

int64_t ig_channels_of(const ig_assembler *a, const ig_value *x)
{
    return ig_dim_const_or(a->b.dims, x->type.dims[1], 0);
}

ig_window ig_module_window(ig_assembler *a, int taps, int stride, int padding)
{
    ig_dim edge = ig_dim_const(a->b.dims, padding);
    return (ig_window){2, {taps, taps}, {stride, stride}, {1, 1}, {edge, edge}, {edge, edge}};
}

ig_value *ig_conv_module(ig_assembler *a, const char *module, ig_value *x, int64_t filters,
                         ig_window window)
{
    ig_begin_source(&a->b, module, "Conv2d");
    ingot_shape shape = {4, {filters, ig_channels_of(a, x), window.taps[0], window.taps[1]}};
    ig_value *weights = ig_key_value(a, module, "weight", shape), *bias = NULL;
    if (ig_has_key(a, module, "bias"))
        bias = ig_key_value(a, module, "bias", (ingot_shape){1, {filters}});
    return ig_convolve(&a->b, x, weights, bias, &(ig_conv){.window = window, .groups = 1});
}

ig_value *ig_norm_module(ig_assembler *a, const char *module, ig_value *x, double epsilon)
{
    static const char *const FIELDS[] = {"weight", "bias", "running_mean", "running_var"};
    ig_begin_source(&a->b, module, "BatchNorm2d");
    ig_value *parameters[IG_COUNT(FIELDS)];
    for (size_t i = 0; i < IG_COUNT(FIELDS); i++)
        parameters[i] =
            ig_key_value(a, module, FIELDS[i], (ingot_shape){1, {ig_channels_of(a, x)}});
    return ig_batch_norm(&a->b, x, parameters, epsilon);
}

ig_value *ig_activate(ig_builder *b, ig_value *x, const char *name, float factor)
{
    ig_onnx_activation f = *ig_onnx_activation_named(name);
    f.factors[0] = factor;
    ig_expr e = {.b = b};
    return ig_map(&e, f.formula(&e, ig_expr_load(&e, x), f.factors), &x->type);
}

ig_value *ig_doubled(ig_assembler *a, ig_value *x, ig_resize_mode mode, ig_resize_mapping mapping)
{
    ig_resize resize = {mode, mapping, IG_ROUND_DOWN, 1U << 2 | 1U << 3, {0, 0, 2, 2}, 0, false};
    ig_type type = x->type;
    for (int axis = 2; axis < 4; axis++)
        type.dims[axis] = ig_dim_affine(a->b.dims, type.dims[axis], 2, 0);
    return ig_resize_to(&a->b, x, &resize, type.dims);
}
