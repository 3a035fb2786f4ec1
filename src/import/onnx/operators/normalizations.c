/* Normalization by statistics: of a batch, an instance, a group, a layer or nearby channels. */
#include "import/onnx/operators.h"

#include <inttypes.h>

static float epsilon_of(ig_lowering *op)
{
    return ig_onnx_float(op, "epsilon", 1e-5F);
}

/* A parameter in the type that x is computed in. */
static ig_value *parameter(ig_lowering *op, int input)
{
    ig_value *value = op->inputs[input];
    ingot_dtype wanted = ig_register_type(op->inputs[0]->type.dtype);
    if (!ig_dtype_is_float(value->type.dtype))
        return IG_INVALID(op, "input %d must be of a float type, not %s", input,
                          ingot_dtype_name(value->type.dtype));
    return ig_register_type(value->type.dtype) == wanted ? value : ig_cast(op->b, value, wanted);
}

/* Lines a parameter's axes up with those of x from the channels on. */
static ig_value *by_channel(ig_lowering *op, const ig_value *x, ig_value *parameter)
{
    int rank = x->type.rank > 1 ? x->type.rank - 1 : 1;
    if (!ig_onnx_check_rank(op, parameter, 1, rank)) return parameter;
    ig_dim dims[INGOT_MAX_RANK];
    for (int i = 0; i < rank; i++) {
        dims[i] = i < parameter->type.rank ? parameter->type.dims[i] : IG_ONE;
        if (i < parameter->type.rank && x->type.rank > 1)
            ig_add_guard(op->b, IG_GUARD_EQUAL, x->type.dims[i + 1], dims[i],
                         "a parameter does not fit the channels", &x->type, &parameter->type);
    }
    return ig_reshape(op->b, parameter, rank, dims);
}

/* `shift` may be NULL. */
static ig_value *scale_and_shift(ig_builder *b, ig_value *x, ig_value *scale, ig_value *shift)
{
    ig_type type = x->type;
    scale = ig_broadcast(b, scale, type.rank, type.dims);
    if (!shift) return ig_onnx_combine(b, IG_MUL, x, scale, type.dtype);
    ig_value *scaled = ig_onnx_combine(b, IG_MUL, x, scale, ig_register_type(type.dtype));
    shift = ig_broadcast(b, shift, type.rank, type.dims);
    return ig_onnx_combine(b, IG_ADD, scaled, shift, type.dtype);
}

static ig_value *per_channel(ig_lowering *op, ig_value *x, ig_value *scale, ig_value *shift)
{
    scale = by_channel(op, x, scale);
    return scale_and_shift(op->b, x, scale, by_channel(op, x, shift));
}

static ig_value *mean_square(ig_builder *b, ig_value *x, unsigned axes)
{
    return ig_onnx_mean(b, ig_onnx_power(b, x, 2), axes, true, ig_register_type(x->type.dtype));
}

/* BatchNormalization's inputs after x. */
enum { SCALE, BIAS, MEAN, VARIANCE, PARAMETERS };

/* Puts the batch's own mean and variance in place of the running ones, which become outputs. */
static void use_batch_statistics(ig_lowering *op, ig_value **parameters)
{
    ig_builder *b = op->b;
    ig_value *x = op->inputs[0];
    ingot_dtype wide = ig_register_type(x->type.dtype);
    unsigned axes = ig_onnx_axes_from(x, 0) & ~(1U << 1);
    ig_value *mean = ig_onnx_mean(b, x, axes, true, wide);
    ig_value *own[] = {mean, mean_square(b, ig_onnx_combine(b, IG_SUB, x, mean, wide), axes)};
    double momentum = ig_onnx_float(op, "momentum", 0.9F);
    for (int i = 0; i < 2; i++) {
        ig_value *running = parameters[MEAN + i];
        ig_value *batch = ig_reshape(b, own[i], running->type.rank, running->type.dims);
        parameters[MEAN + i] = batch;
        if (!ig_onnx_wants(op, 1 + i)) continue;
        ig_expr e = {.b = b};
        ig_reg kept = ig_expr_with(&e, IG_MUL, ig_expr_load(&e, running), momentum);
        ig_reg added = ig_expr_with(&e, IG_MUL, ig_expr_load(&e, batch), 1 - momentum);
        ig_value *moved = ig_map(&e, ig_expr_binary(&e, IG_ADD, kept, added), &batch->type);
        op->outputs[1 + i] = ig_onnx_stored_as(b, moved, op->inputs[1 + MEAN + i]->type.dtype);
    }
}

static ig_value *lower_batch_norm(ig_lowering *op)
{
    ig_onnx_ignore(op, "momentum");
    ig_onnx_ignore(op, "spatial"); /* the parameters' rank tells it */
    bool training = ig_onnx_int(op, "training_mode", 0) != 0;
    /* Before opset 14, further outputs are what asks for it. */
    for (int i = 1; op->opset < 14 && i < op->node->output_count; i++)
        training |= op->node->outputs[i][0] != '\0';

    ig_value *x = op->inputs[0], *parameters[PARAMETERS];
    for (int i = 0; i < PARAMETERS; i++) parameters[i] = parameter(op, i + 1);
    if (training) use_batch_statistics(op, parameters);
    ig_expr e = {.b = op->b};
    ig_reg args[PARAMETERS];
    ig_type type = ig_onnx_load(&e, parameters, PARAMETERS, args);
    type.dtype = ig_register_type(x->type.dtype);
    ig_reg variance = ig_expr_with(&e, IG_ADD, args[VARIANCE], epsilon_of(op));
    ig_reg factor = ig_expr_binary(&e, IG_DIV, args[SCALE], ig_expr_unary(&e, IG_SQRT, variance));
    ig_reg offset =
        ig_expr_binary(&e, IG_SUB, args[BIAS], ig_expr_binary(&e, IG_MUL, args[MEAN], factor));
    ig_value *scale = ig_map(&e, factor, &type);
    return per_channel(op, x, scale, ig_map(&e, offset, &type));
}

static ig_value *lower_instance_norm(ig_lowering *op)
{
    ig_value *x = op->inputs[0];
    if (!ig_onnx_check_rank(op, x, 3, INGOT_MAX_RANK)) return x;
    x = ig_norm(op->b, x, ig_onnx_axes_from(x, 2), epsilon_of(op));
    ig_value *scale = parameter(op, 1);
    return per_channel(op, x, scale, parameter(op, 2));
}

static ig_value *lower_group_norm(ig_lowering *op)
{
    ig_dims *pool = op->b->dims;
    ig_onnx_ignore(op, "stash_type"); /* statistics are never narrower than FP32 */
    ig_value *x = op->inputs[0];
    int64_t groups = ig_onnx_required_int(op, "num_groups");
    if (groups < 1)
        return IG_INVALID(op, "'num_groups' is %" PRId64 ", and must be positive", groups);
    if (!ig_onnx_check_rank(op, x, 2, INGOT_MAX_RANK - 1)) return x;
    const ig_type *type = &x->type;
    ig_dim dims[INGOT_MAX_RANK] = {type->dims[0], ig_dim_const(pool, groups)};
    dims[2] = ig_dim_div(pool, type->dims[1], dims[1]);
    for (int axis = 2; axis < type->rank; axis++) dims[axis + 1] = type->dims[axis];
    x = ig_reshape(op->b, x, type->rank + 1, dims);
    x = ig_norm(op->b, x, ig_onnx_axes_from(x, 2), epsilon_of(op));
    ig_value *scale = parameter(op, 1), *shift = parameter(op, 2);
    /* Opset 18 has parameters for each group, and opset 21 for each channel. */
    if (op->opset < 21 && scale->type.dims[0] == dims[1])
        return ig_reshape(op->b, per_channel(op, x, scale, shift), type->rank, type->dims);
    return per_channel(op, ig_reshape(op->b, x, type->rank, type->dims), scale, shift);
}

/* The optional outputs: the mean, and 1 / sqrt(variance + epsilon). */
static void add_statistics(ig_lowering *op, unsigned axes)
{
    ig_builder *b = op->b;
    ig_value *x = ig_cast(b, op->inputs[0], INGOT_FLOAT32);
    ig_value *mean = op->outputs[1] = ig_onnx_mean(b, x, axes, true, INGOT_FLOAT32);
    if (!ig_onnx_wants(op, 2)) return;
    ig_value *centred = ig_binary(b, IG_SUB, x, mean);
    ig_value *square = ig_binary(b, IG_MUL, centred, centred);
    ig_expr e = {.b = b};
    ig_reg variance = ig_expr_load(&e, ig_onnx_mean(b, square, axes, true, INGOT_FLOAT32));
    ig_reg root = ig_expr_unary(&e, IG_SQRT, ig_expr_with(&e, IG_ADD, variance, epsilon_of(op)));
    ig_reg inverse = ig_expr_binary(&e, IG_DIV, ig_expr_real(&e, INGOT_FLOAT32, 1), root);
    op->outputs[2] = ig_map(&e, inverse, &mean->type);
}

static ig_value *lower_layer_norm(ig_lowering *op)
{
    ig_value *x = op->inputs[0];
    unsigned axes =
        ig_onnx_axes_from(x, ig_onnx_axis(op, ig_onnx_int(op, "axis", -1), x->type.rank));
    bool fp32_statistics = ig_onnx_int(op, "stash_type", INGOT_FLOAT32) == INGOT_FLOAT32;
    if (fp32_statistics && (ig_onnx_wants(op, 1) || ig_onnx_wants(op, 2))) add_statistics(op, axes);
    x = ig_norm(op->b, x, axes, epsilon_of(op));
    ig_value *scale = parameter(op, 1);
    return scale_and_shift(op->b, x, scale, op->inputs[2] ? parameter(op, 2) : NULL);
}

static ig_value *plus(ig_builder *b, ig_value *x, double constant)
{
    return ig_onnx_combine(b, IG_ADD, x, ig_const_real(b, x->type.dtype, constant), x->type.dtype);
}

/* The result has the scale's type. */
static ig_value *lower_rms_norm(ig_lowering *op)
{
    ig_builder *b = op->b;
    ig_onnx_ignore(op, "stash_type"); /* statistics are never narrower than FP32 */
    ig_value *x = op->inputs[0];
    int first = ig_onnx_axis(op, ig_onnx_int(op, "axis", -1), x->type.rank);
    ig_value *square = plus(b, mean_square(b, x, ig_onnx_axes_from(x, first)), epsilon_of(op));
    x = ig_onnx_combine(b, IG_DIV, x, ig_unary(b, IG_SQRT, square), square->type.dtype);
    x = scale_and_shift(b, x, parameter(op, 1), NULL);
    return ig_onnx_stored_as(b, x, op->inputs[1]->type.dtype);
}

static ig_value *lower_mean_variance_norm(ig_lowering *op)
{
    const double epsilon = 1e-9;
    ig_builder *b = op->b;
    ig_value *x = op->inputs[0];
    ig_onnx_list list = ig_onnx_integers(op, "axes", NULL);
    if (!list.given) ig_onnx_check_rank(op, x, 4, INGOT_MAX_RANK);
    unsigned axes = !list.given  ? 1U << 0 | 1U << 2 | 1U << 3
                    : list.count ? ig_onnx_axis_mask(op, list, x->type.rank)
                                 : ig_onnx_axes_from(x, 0);
    ingot_dtype wide = ig_register_type(x->type.dtype);
    ig_value *centred = ig_onnx_combine(b, IG_SUB, x, ig_onnx_mean(b, x, axes, true, wide), wide);
    ig_value *deviation = ig_unary(b, IG_SQRT, mean_square(b, centred, axes));
    return ig_onnx_combine(b, IG_DIV, centred, plus(b, deviation, epsilon), x->type.dtype);
}

/* The mean square of nearby channels is a pool over the rows of [N, 1, C, the rest]. */
static ig_value *lower_local_response_norm(ig_lowering *op)
{
    ig_builder *b = op->b;
    ig_value *x = op->inputs[0];
    const ig_type *type = &x->type;
    int64_t size = ig_onnx_required_int(op, "size");
    if (size < 1 || size > INT32_MAX)
        return IG_INVALID(op, "'size' is %" PRId64 ", which is out of range", size);
    if (!ig_onnx_check_rank(op, x, 2, INGOT_MAX_RANK)) return x;
    ig_pool pool = {.kind = IG_POOL_MEAN_WITH_PADDING,
                    .window = {.rank = 2, .taps = {size, 1}, .stride = {1, 1}, .dilation = {1, 1}}};
    pool.window.before[0] = ig_dim_const(b->dims, (size - 1) / 2);
    pool.window.after[0] = ig_dim_const(b->dims, size / 2);
    ig_dim rows[] = {type->dims[0], IG_ONE, type->dims[1],
                     ig_dim_product(b->dims, type->dims + 2, type->rank - 2)};
    ig_value *mean = ig_pool_over(b, ig_reshape(b, ig_onnx_power(b, x, 2), 4, rows), &pool, false);

    ig_expr e = {.b = b};
    ig_reg energy = ig_expr_load(&e, ig_reshape(b, mean, type->rank, type->dims));
    energy = ig_expr_with(&e, IG_MUL, energy, ig_onnx_float(op, "alpha", 1e-4F));
    energy = ig_expr_with(&e, IG_ADD, energy, ig_onnx_float(op, "bias", 1));
    ig_reg divisor = ig_expr_with(&e, IG_POW, energy, ig_onnx_float(op, "beta", 0.75F));
    return ig_map(&e, ig_expr_binary(&e, IG_DIV, ig_expr_load(&e, x), divisor), type);
}

const ig_onnx_operator ig_onnx_normalizations[] = {
    {"BatchNormalization", lower_batch_norm, 5, 5, IG_TAKES_FLOAT, 0},
    {"GroupNormalization", lower_group_norm, 3, 3, IG_TAKES_FLOAT, 0},
    {"InstanceNormalization", lower_instance_norm, 3, 3, IG_TAKES_FLOAT, 0},
    {"LayerNormalization", lower_layer_norm, 2, 3, IG_TAKES_FLOAT, 0},
    {"LRN", lower_local_response_norm, 1, 1, IG_TAKES_FLOAT, 0},
    {"MeanVarianceNormalization", lower_mean_variance_norm, 1, 1, IG_TAKES_FLOAT, 0},
    {"RMSNormalization", lower_rms_norm, 2, 2, IG_TAKES_FLOAT, 0},
    {0},
};
