/* What ONNX Runtime's quantizer writes in the domain com.microsoft. Each is a standard operator
 * between dequantizing its operands, which are a tensor, a scale and a zero point each, and
 * quantizing its result. */
#include "import/onnx/operators.h"
#include "import/onnx/operators/quantization.h"

#include <string.h>

enum { OPERAND_INPUTS = 3, SCALE = 1, ZERO = 2 };

/* `operands` has room for IG_ONNX_MAX_INPUTS. */
static ig_value *as_standard(const ig_lowering *op, const char *op_type, ig_value **operands,
                             int count)
{
    ig_onnx_node node = *op->node;
    node.domain = "";
    node.op_type = op_type;
    node.input_count = count;
    const ig_onnx_operator *row = ig_onnx_operator_of(&node);
    ig_lowering standard = *op;
    standard.node = &node;
    standard.inputs = operands;
    standard.variant = row->variant;
    return ig_builder_ok(op->b) ? row->lower(&standard) : &op->b->placeholder;
}

static ig_value *needed(ig_lowering *op, int input)
{
    if (input < op->node->input_count && op->inputs[input]) return op->inputs[input];
    return IG_INVALID(op, "input %d is missing", input);
}

static ig_value *optional(const ig_lowering *op, int input)
{
    return input < op->node->input_count ? op->inputs[input] : NULL;
}

static ig_value *operand_at(ig_lowering *op, int first, int axis)
{
    return ig_onnx_dequantize(op, needed(op, first), needed(op, first + SCALE),
                              optional(op, first + ZERO), axis);
}

static ig_value *result_of(ig_lowering *op, ig_value *floats, int scale_at, const ig_value *like)
{
    ig_value *zero = optional(op, scale_at + 1);
    return ig_onnx_quantize(op, floats, needed(op, scale_at), zero,
                            (zero ? zero : like)->type.dtype);
}

static const char *standard_name(const ig_lowering *op)
{
    return op->node->op_type + strlen("QLinear");
}

/* The variant counts the operands. */
static ig_value *lower_plain(ig_lowering *op)
{
    if (ig_onnx_int(op, "channels_last", 0)) return IG_REFUSE(op, "'channels_last' must be 0");
    ig_lowering versioned = *op;
    versioned.opset = ig_onnx_int(op, "opset", op->opset);
    ig_value *operands[IG_ONNX_MAX_INPUTS] = {0};
    for (int i = 0; i < op->variant; i++) operands[i] = operand_at(op, OPERAND_INPUTS * i, 0);
    return result_of(op, as_standard(&versioned, standard_name(op), operands, op->variant),
                     OPERAND_INPUTS * op->variant, op->inputs[0]);
}

static ig_value *lower_where(ig_lowering *op)
{
    ig_value *operands[IG_ONNX_MAX_INPUTS] = {op->inputs[0], operand_at(op, 1, 0),
                                              operand_at(op, 1 + OPERAND_INPUTS, 0)};
    return result_of(op, as_standard(op, "Where", operands, 3), 1 + 2 * OPERAND_INPUTS,
                     op->inputs[1]);
}

/* The result's scale and zero point come first. */
static ig_value *lower_concat(ig_lowering *op)
{
    int count = (op->node->input_count - 2) / OPERAND_INPUTS;
    if (op->node->input_count != 2 + count * OPERAND_INPUTS)
        return IG_INVALID(op, "each part needs a scale and a zero point");
    ig_value **operands = ig_onnx_alloc(op, (size_t)count + IG_ONNX_MAX_INPUTS, sizeof *operands);
    if (!operands) return &op->b->placeholder;
    for (int i = 0; i < count; i++) operands[i] = operand_at(op, 2 + OPERAND_INPUTS * i, 0);
    return result_of(op, as_standard(op, "Concat", operands, count), 0, needed(op, 2));
}

/* The addend is in the units of the sums. Without a scale, the result stays float. */
static ig_value *lower_gemm(ig_lowering *op)
{
    enum { RIGHT = OPERAND_INPUTS, ADDEND = 2 * OPERAND_INPUTS, RESULT_SCALE };
    ig_builder *b = op->b;
    ig_value *operands[IG_ONNX_MAX_INPUTS] = {operand_at(op, 0, 0),
                                              operand_at(op, RIGHT, !ig_onnx_int(op, "transB", 0))};
    if (op->inputs[ADDEND] && ig_builder_ok(b)) {
        ig_value *alpha = ig_const_real(b, INGOT_FLOAT32, ig_onnx_float(op, "alpha", 1));
        ig_value *unit = ig_binary(b, IG_MUL, op->inputs[SCALE], op->inputs[RIGHT + SCALE]);
        operands[2] = ig_binary(b, IG_MUL, ig_cast(b, op->inputs[ADDEND], INGOT_FLOAT32),
                                ig_binary(b, IG_MUL, unit, alpha));
    }
    ig_value *floats = as_standard(op, "Gemm", operands, 3);
    return op->inputs[RESULT_SCALE] ? result_of(op, floats, RESULT_SCALE, op->inputs[0]) : floats;
}

const ig_onnx_operator *ig_onnx_microsoft_operator(const ig_onnx_node *node)
{
    static const ig_onnx_operator rows[] = {
        {"QGemm", lower_gemm, 5, 9, IG_TAKES_INTEGER, 0},
        {"QLinearAdd", lower_plain, 2, 8, IG_TAKES_INTEGER, 2},
        {"QLinearAveragePool", lower_plain, 2, 5, IG_TAKES_INTEGER, 1},
        {"QLinearConcat", lower_concat, 5, IG_VARIADIC, IG_TAKES_FLOAT, 0},
        {"QLinearGlobalAveragePool", lower_plain, 2, 5, IG_TAKES_INTEGER, 1},
        {"QLinearLeakyRelu", lower_plain, 2, 5, IG_TAKES_INTEGER, 1},
        {"QLinearMul", lower_plain, 2, 8, IG_TAKES_INTEGER, 2},
        {"QLinearSigmoid", lower_plain, 2, 5, IG_TAKES_INTEGER, 1},
        {"QLinearSoftmax", lower_plain, 2, 5, IG_TAKES_INTEGER, 1},
        {"QLinearWhere", lower_where, 9, 9, IG_TAKES_BOOL, 0},
    };
    for (size_t i = 0; i < IG_COUNT(rows) && strcmp(node->domain, "com.microsoft") == 0; i++)
        if (strcmp(rows[i].name, node->op_type) == 0) return &rows[i];
    return NULL;
}
