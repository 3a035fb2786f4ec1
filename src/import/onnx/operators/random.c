/* Random tensors. An element is a hash of its position, of the trips of the loops around it, and of
 * the node's seed or else its result's name. Engines have no state, so every run draws the same. */
#include "base/hash.h"
#include "import/onnx/operators.h"
#include "import/onnx/scalars.h"

#include <math.h>
#include <string.h>

enum { UNIFORM, NORMAL };

static ig_reg word(ig_expr *e, uint64_t value)
{
    return ig_expr_integer(e, INGOT_UINT64, (int64_t)value);
}

static ig_reg shifted_down(ig_expr *e, ig_reg x, int bits)
{
    return ig_expr_binary(e, IG_DIV, x, word(e, UINT64_C(1) << bits));
}

/* Draw number `counter` of the SplitMix64 sequence that starts at `state`. */
static ig_reg draw(ig_expr *e, ig_reg state, ig_reg counter)
{
    ig_reg steps = ig_expr_with(e, IG_ADD, counter, 1);
    ig_reg z = ig_expr_binary(e, IG_ADD, state,
                              ig_expr_binary(e, IG_MUL, steps, word(e, 0x9E3779B97F4A7C15)));
    z = ig_expr_binary(e, IG_XOR, z, shifted_down(e, z, 30));
    z = ig_expr_binary(e, IG_MUL, z, word(e, 0xBF58476D1CE4E5B9));
    z = ig_expr_binary(e, IG_XOR, z, shifted_down(e, z, 27));
    z = ig_expr_binary(e, IG_MUL, z, word(e, 0x94D049BB133111EB));
    return ig_expr_binary(e, IG_XOR, z, shifted_down(e, z, 31));
}

static ig_reg starting_state(ig_lowering *op, ig_expr *e, const ig_type *type)
{
    const ig_onnx_attribute *seed = ig_onnx_find(op, "seed", IG_ONNX_FLOAT);
    const char *name = op->node->outputs[0];
    uint64_t key =
        seed ? ig_hash(&seed->real, sizeof seed->real, 0) : ig_hash(name, strlen(name), 0);
    ig_reg state = draw(e, word(e, key), word(e, 0));
    for (const ig_region *region = op->b->region; region; region = region->parent)
        if (region->argument_count)
            state = draw(e, state, ig_onnx_everywhere(e, region->arguments[0], type, INGOT_UINT64));
    return state;
}

static ig_reg position(ig_expr *e, const ig_type *type)
{
    ig_reg at = ig_expr_integer(e, INGOT_INT64, 0);
    for (int axis = 0; axis < type->rank; axis++) {
        at = ig_expr_binary(e, IG_MUL, at, ig_expr_dim(e, INGOT_INT64, type->dims[axis]));
        at = ig_expr_binary(e, IG_ADD, at, ig_expr_coord(e, INGOT_INT64, axis));
    }
    return ig_expr_cast(e, INGOT_UINT64, at);
}

/* From 0 to below 1, with as many of the bits as `dtype` holds. */
static ig_reg fraction(ig_expr *e, ig_reg bits, ingot_dtype dtype)
{
    int digits = dtype == INGOT_FLOAT64   ? 53
                 : dtype == INGOT_FLOAT32 ? 24
                 : dtype == INGOT_FLOAT16 ? 11
                                          : 8;
    return ig_expr_with(e, IG_MUL, ig_expr_cast(e, dtype, shifted_down(e, bits, 64 - digits)),
                        ldexp(1, -digits));
}

/* By Box and Muller's transform. */
static ig_reg standard_normal(ig_expr *e, ig_reg bits, ingot_dtype dtype)
{
    ig_reg positive =
        ig_expr_with(e, IG_ADD, ig_expr_unary(e, IG_NEG, fraction(e, bits, dtype)), 1);
    ig_reg square = ig_expr_with(e, IG_MUL, ig_expr_unary(e, IG_LOG, positive), -2);
    ig_reg angle = ig_expr_with(e, IG_MUL, fraction(e, draw(e, bits, word(e, 0)), dtype), 2 * M_PI);
    return ig_expr_binary(e, IG_MUL, ig_expr_unary(e, IG_SQRT, square),
                          ig_expr_unary(e, IG_COS, angle));
}

static ig_type result_type(ig_lowering *op)
{
    ig_type type = op->inputs[0] ? op->inputs[0]->type : (ig_type){.dtype = INGOT_FLOAT32};
    type.dtype = ig_onnx_dtype_attribute(op, "dtype", type.dtype);
    if (!ig_dtype_is_float(type.dtype))
        IG_INVALID(op, "the result must be of a float type, not %s", ingot_dtype_name(type.dtype));
    if (op->inputs[0]) return type;
    ig_onnx_list shape = ig_onnx_required_integers(op, "shape", NULL);
    for (; type.rank < shape.count && ig_onnx_check_result_rank(op, shape.count); type.rank++) {
        ig_dim size = type.dims[type.rank] = shape.items[type.rank];
        if (ig_dim_low(op->b->dims, size) < 0 || ig_dim_low(op->b->dims, size) > IG_SYMBOL_MAX)
            IG_INVALID(op, "'shape' has a size that is out of range");
    }
    return type;
}

static ig_value *lower_random(ig_lowering *op)
{
    ig_type type = result_type(op);
    bool normal = op->variant == NORMAL;
    double offset = ig_onnx_float(op, normal ? "mean" : "low", 0);
    double scale = normal ? ig_onnx_float(op, "scale", 1) : ig_onnx_float(op, "high", 1) - offset;
    ig_expr e = {.b = op->b};
    ig_reg state = starting_state(op, &e, &type), bits = draw(&e, state, position(&e, &type));
    ig_reg x = normal ? standard_normal(&e, bits, ig_register_type(type.dtype))
                      : fraction(&e, bits, type.dtype);
    return ig_map(&e, ig_expr_with(&e, IG_ADD, ig_expr_with(&e, IG_MUL, x, scale), offset), &type);
}

const ig_onnx_operator ig_onnx_random[] = {
    {"RandomNormal", lower_random, 0, 0, IG_TAKES_ANY, NORMAL},
    {"RandomNormalLike", lower_random, 1, 1, IG_TAKES_ANY, NORMAL},
    {"RandomUniform", lower_random, 0, 0, IG_TAKES_ANY, UNIFORM},
    {"RandomUniformLike", lower_random, 1, 1, IG_TAKES_ANY, UNIFORM},
    {0},
};
