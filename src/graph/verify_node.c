#include "graph/verify_node.h"

#include "graph/attributes.h"
#include "graph/control.h"
#include "graph/irregular.h"
#include "graph/plugin.h"
#include "graph/vision.h"

#include <math.h>

static const char *const unknown_dim = "a dimension is not in the pool";

static bool same_register(const ig_type *a, const ig_type *b)
{
    return ig_register_type(a->dtype) == ig_register_type(b->dtype);
}

static bool same_except(const ig_type *a, const ig_type *b, unsigned axes)
{
    if (a->rank != b->rank) return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (!(axes >> axis & 1) && a->dims[axis] != b->dims[axis]) return false;
    return true;
}

static bool is_normal(ingot_dtype type, ig_scalar value)
{
    if (!ig_dtype_is_float(type))
        return ig_scalar_from_integer(type, value.integer).integer == value.integer;
    return isnan(value.real) || ig_scalar_from_real(type, value.real).real == value.real;
}

static const char *read_problem(const ig_node *node, const ig_instr *instr, const ig_type *domain)
{
    IG_REQUIRE(instr->input >= ig_operand_count(node) && instr->input < node->input_count,
               "a program reads an operand, or an input that is not there");
    const ig_type *input = &node->inputs[instr->input]->type;
    IG_REQUIRE(instr->type == ig_register_type(input->dtype), "a load is not of its input's type");
    if (instr->op == IG_FETCH)
        IG_REQUIRE(instr->arg_count == input->rank, "a fetch needs an index for each axis");
    else
        IG_REQUIRE(ig_same_shape(input, domain), "a load's input is not of the domain's shape");
    return NULL;
}

/* `acc` is the accumulator's type, or INGOT_NO_DTYPE where there is none. */
static const char *program_problem(const ig_dims *pool, const ig_node *node, ig_program program,
                                   const ig_type *domain, ingot_dtype acc)
{
    IG_REQUIRE(program.count > 0 && program.count <= IG_MAX_INSTRS,
               "a program is empty or too long");
    for (int i = 0; i < program.count; i++) {
        const ig_instr *instr = &program.instrs[i];
        IG_REQUIRE(instr->arg_count >= 0 && instr->arg_count <= INGOT_MAX_RANK,
                   "an instruction has too many arguments");
        for (int k = 0; k < instr->arg_count; k++)
            IG_REQUIRE(instr->args[k] < i, "an instruction uses a later one");
        IG_REQUIRE(ig_instr_is_well_typed(instr, program.instrs),
                   "an instruction's types do not suit its op");
        if (instr->op == IG_LOAD || instr->op == IG_FETCH)
            IG_PASS_ON(read_problem(node, instr, domain));
        IG_REQUIRE(instr->op != IG_CONST || is_normal(instr->type, instr->constant),
                   "a constant is no value of its type");
        IG_REQUIRE(instr->op != IG_COORD || (instr->axis >= 0 && instr->axis < domain->rank),
                   "a coordinate's axis is out of range");
        IG_REQUIRE(instr->op != IG_DIM || instr->dim < ig_dims_count(pool), unknown_dim);
        IG_REQUIRE(instr->op != IG_ACC || instr->type == acc,
                   "there is no accumulator of that type");
    }
    return NULL;
}

static const char *epilogue_problem(const ig_dims *pool, const ig_node *node, ingot_dtype acc)
{
    IG_PASS_ON(program_problem(pool, node, node->epilogue, &node->outputs[0]->type,
                               ig_register_type(acc)));
    for (int i = 0; i < node->output_count; i++)
        IG_REQUIRE(node->epilogue.instrs[node->epilogue.count - 1].type ==
                       ig_register_type(node->outputs[i]->type.dtype),
                   "the epilogue's result is not of the output's type");
    return NULL;
}

static const char *constant_problem(const ig_dims *pool, const ig_node *node)
{
    size_t bytes;
    IG_REQUIRE(ig_static_bytes(pool, &node->outputs[0]->type, &bytes), "its shape is not fixed");
    if (node->op == IG_OP_DIMS) {
        for (size_t i = ig_static_count(pool, &node->outputs[0]->type); i-- > 0;)
            IG_REQUIRE(node->contents[i] < ig_dims_count(pool), unknown_dim);
    } else if (node->constant.owner && node->constant.data && bytes > 0) {
        const ig_blob *owner = node->constant.owner;
        uintptr_t offset = (uintptr_t)node->constant.data - (uintptr_t)owner->data;
        IG_REQUIRE(offset <= owner->size && bytes <= owner->size - offset,
                   "its data is outside its owner");
    }
    return NULL;
}

static const char *reduce_problem(const ig_dims *pool, const ig_node *node)
{
    const ig_reduce *reduce = &node->reduce;
    IG_REQUIRE(ig_enum_has(&ig_reduce_kind_names, (int)reduce->kind), "its kind is unknown");
    IG_REQUIRE(reduce->rank >= 0 && reduce->rank <= INGOT_MAX_RANK - node->outputs[0]->type.rank,
               "its domain has too many axes");
    ig_type domain = ig_reduce_domain(node);
    IG_PASS_ON(program_problem(pool, node, node->prologue, &domain, INGOT_NO_DTYPE));
    IG_REQUIRE(!ig_type_problem(pool, &domain), "its domain has an impossible size");
    IG_REQUIRE(domain.dtype != INGOT_BOOL, "bools cannot be reduced");
    return epilogue_problem(pool, node, domain.dtype);
}

static const char *reshape_problem(const ig_dims *pool, const ig_type *x, const ig_type *y)
{
    IG_REQUIRE(x->dtype == y->dtype, "it changes the element type");
    if (ig_static_shape(pool, x, NULL) && ig_static_shape(pool, y, NULL))
        IG_REQUIRE(ig_static_count(pool, x) == ig_static_count(pool, y),
                   "it changes the number of elements");
    return NULL;
}

static bool may_stay_inside(const ig_dims *pool, const ig_view *view, const ig_type *x,
                            const ig_type *y, int source)
{
    int64_t start, step;
    if (!ig_dim_is_const(pool, view->start[source], &start)) return true;
    ig_reach reach = ig_reach_from(start);
    for (int axis = 0; axis < y->rank; axis++) {
        int64_t size = ig_dim_low(pool, y->dims[axis]);
        if (size < 1) return true;
        if (view->source[axis] == source && ig_dim_is_const(pool, view->step[axis], &step))
            ig_extend_reach(&reach, size, step);
    }
    return ig_reach_is_within(reach, ig_dim_high(pool, x->dims[source]));
}

static const char *view_problem(const ig_dims *pool, const ig_view *view, const ig_type *x,
                                const ig_type *y)
{
    IG_REQUIRE(x->dtype == y->dtype, "it changes the element type");
    for (int axis = 0; axis < y->rank; axis++) {
        IG_REQUIRE(view->source[axis] >= -1 && view->source[axis] < x->rank,
                   "a source axis is out of range");
        IG_REQUIRE(view->source[axis] >= 0 || view->step[axis] == IG_ZERO,
                   "an axis without a source has a step");
    }
    for (int source = 0; source < x->rank; source++)
        IG_REQUIRE(may_stay_inside(pool, view, x, y, source), "it reaches outside its input");
    return NULL;
}

/* Whether the sizes of the parts on this axis can add up to `total`. */
static bool may_add_up(const ig_dims *pool, ig_value *const *parts, int count, int axis,
                       ig_dim total)
{
    int64_t sum = 0, size;
    for (int i = 0; i < count; i++) {
        if (!ig_dim_is_const(pool, parts[i]->type.dims[axis], &size)) return true;
        if (__builtin_add_overflow(sum, size, &sum)) return false;
    }
    return ig_dim_low(pool, total) <= sum && sum <= ig_dim_high(pool, total);
}

static const char *concat_problem(const ig_dims *pool, const ig_node *node, const ig_type *y)
{
    int axis = node->concat_axis;
    IG_REQUIRE(axis >= 0 && axis < y->rank, "its axis is out of range");
    for (int i = 0; i < node->input_count; i++) {
        const ig_type *part = &node->inputs[i]->type;
        IG_REQUIRE(part->dtype == y->dtype && same_except(part, y, 1u << axis),
                   "a part differs from the result in type or on another axis");
    }
    IG_REQUIRE(may_add_up(pool, node->inputs, node->input_count, axis, y->dims[axis]),
               "the parts do not add up to the result");
    return NULL;
}

static const char *matmul_problem(const ig_dims *pool, const ig_node *node, const ig_type *a,
                                  const ig_type *y)
{
    const ig_type *b = &node->inputs[1]->type;
    IG_REQUIRE(y->rank >= 2 && y->rank <= INGOT_MAX_RANK, "its result is no matrix");
    int last = y->rank - 1;
    IG_REQUIRE(same_register(a, b) && a->dtype != INGOT_BOOL,
               "its operands are not numbers of one type");
    IG_REQUIRE(same_except(a, y, 1u << last) && same_except(b, y, 1u << (last - 1)) &&
                   a->dims[last] == b->dims[last - 1],
               "its shapes do not make a matrix product");
    return epilogue_problem(pool, node, a->dtype);
}

static const char *attention_problem(const ig_dims *pool, const ig_node *node,
                                     const ig_type *queries, const ig_type *y)
{
    const ig_type *keys = &node->inputs[1]->type, *values = &node->inputs[2]->type;
    IG_REQUIRE(y->rank >= 2 && y->rank <= INGOT_MAX_RANK, "its result is no matrix");
    unsigned columns = 1u << (y->rank - 1), rows = columns >> 1;
    IG_REQUIRE(ig_dtype_is_float(queries->dtype) && same_register(queries, keys) &&
                   same_register(queries, values),
               "its operands are not floats of one type");
    IG_REQUIRE(same_except(queries, y, columns) && same_except(keys, queries, rows) &&
                   same_except(values, keys, columns) && same_except(values, y, rows),
               "its shapes do not make an attention");
    ig_type scores = ig_scores_domain(node);
    IG_PASS_ON(program_problem(pool, node, node->prologue, &scores, scores.dtype));
    IG_REQUIRE(node->prologue.instrs[node->prologue.count - 1].type == scores.dtype,
               "its scores are not of its operands' type");
    return epilogue_problem(pool, node, queries->dtype);
}

static ingot_dtype conv_sum_type(const ig_node *node)
{
    return node->conv.quantized ? INGOT_FLOAT32 : ig_register_type(node->inputs[0]->type.dtype);
}

static const char *quantized_problem(const ig_node *node, const ig_type *x)
{
    const ig_type *scales = &node->inputs[3]->type;
    int above_least = node->conv.zero_point - ig_least_byte(x->dtype);
    IG_REQUIRE(ig_dtype_is_byte(x->dtype) && node->inputs[1]->type.dtype == INGOT_INT8 &&
                   !node->conv.transposed,
               "it is quantized, and is not a plain convolution of bytes");
    IG_REQUIRE(above_least >= 0 && above_least <= UINT8_MAX, "its zero point is out of range");
    IG_REQUIRE(scales->dtype == INGOT_FLOAT32 && ig_same_shape(scales, &node->inputs[2]->type),
               "it does not have a scale for each filter");
    return NULL;
}

static const char *conv_weights_problem(const ig_dims *pool, const ig_node *node, const ig_type *x)
{
    const ig_conv *conv = &node->conv;
    const ig_type *weights = &node->inputs[1]->type, *bias = &node->inputs[2]->type;
    if (conv->quantized) IG_PASS_ON(quantized_problem(node, x));
    IG_REQUIRE((conv->quantized || same_register(x, weights)) && weights->rank == x->rank,
               "its weights differ from its input in type or rank");
    IG_REQUIRE(bias->dtype == conv_sum_type(node) && bias->rank == 1,
               "its bias is not a vector of the register type");
    for (int i = 0; i < conv->window.rank; i++)
        IG_REQUIRE(ig_dim_const_or(pool, weights->dims[i + 2], -1) == conv->window.taps[i],
                   "its weights do not have the window's taps");
    int64_t first = ig_dim_const_or(pool, weights->dims[0], -1),
            second = ig_dim_const_or(pool, weights->dims[1], -1);
    IG_REQUIRE(first >= 0 && second >= 0 && conv->groups > 0 && first % conv->groups == 0 &&
                   !__builtin_mul_overflow(second, conv->groups, &second),
               "its weights do not divide into its groups");
    IG_REQUIRE(ig_dim_const_or(pool, x->dims[1], -1) == (conv->transposed ? first : second),
               "its input's channels do not match its weights");
    IG_REQUIRE(ig_dim_const_or(pool, bias->dims[0], -1) == (conv->transposed ? second : first),
               "its bias does not have a value for each filter");
    return NULL;
}

static const char *conv_problem(const ig_dims *pool, const ig_node *node, const ig_type *x,
                                const ig_type *y)
{
    IG_PASS_ON(ig_window_problem(pool, &node->conv.window, x));
    IG_PASS_ON(conv_weights_problem(pool, node, x));
    IG_REQUIRE(same_except(x, y, ~1u), "its result differs from its input in rank or batch");
    for (int i = 0; i < node->output_count; i++) {
        const ig_type *result = &node->outputs[i]->type;
        IG_REQUIRE(same_except(result, y, 1u << 1) && ig_dim_is_const(pool, result->dims[1], NULL),
                   "its results differ in more than a fixed number of filters");
    }
    IG_REQUIRE(
        may_add_up(pool, node->outputs, node->output_count, 1, node->inputs[2]->type.dims[0]),
        "its results do not add up to its filters");
    IG_PASS_ON(epilogue_problem(pool, node, conv_sum_type(node)));
    IG_REQUIRE(node->output_count == 1 || !(ig_program_uses(node->epilogue, IG_LOAD) ||
                                            ig_program_uses(node->epilogue, IG_FETCH) ||
                                            ig_program_uses(node->epilogue, IG_COORD)),
               "the epilogue of several results reads an input or a coordinate");
    return NULL;
}

static const char *composite_problem(const ig_dims *pool, const ig_node *node, const ig_type *x,
                                     const ig_type *y)
{
    IG_REQUIRE((node->epilogue.count || same_register(x, y)) && x->rank == y->rank,
               "its result differs from its input in type or rank");
    IG_REQUIRE(!ig_repeats_elements(node) || !ig_static_shape(pool, x, NULL) ||
                   ig_static_count(pool, x) > 0 || ig_static_count(pool, y) == 0,
               "an empty tensor has no elements to repeat");
    switch (node->op) {
    case IG_OP_PAD:
        IG_REQUIRE(ig_enum_has(&ig_pad_mode_names, (int)node->pad.mode), "its mode is unknown");
        return NULL;
    case IG_OP_POOL:
        IG_REQUIRE(ig_enum_has(&ig_pool_kind_names, (int)node->pool.kind), "its kind is unknown");
        IG_REQUIRE(node->pool.kind == IG_POOL_MAX || ig_dtype_is_float(x->dtype),
                   "a mean needs floats");
        IG_REQUIRE(same_except(x, y, ~3u), "it changes the batch or the channels");
        return ig_window_problem(pool, &node->pool.window, x);
    case IG_OP_RESIZE:
        IG_REQUIRE(same_except(x, y, node->resize.axes),
                   "it changes an axis that it does not resample");
        return ig_resize_problem(&node->resize, x);
    default:
        IG_REQUIRE(ig_dtype_is_float(x->dtype) && ig_same_shape(x, y),
                   "it needs floats, and keeps their shape");
        IG_REQUIRE(ig_axes_fit(node->normalize.axes, x->rank), "an axis is out of range");
        return node->epilogue.count ? epilogue_problem(pool, node, x->dtype) : NULL;
    }
}

static int usual_result_count(ig_op op)
{
    if (op == IG_OP_NMS) return 3;
    return op == IG_OP_TOP_K || op == IG_OP_MASKED_MAX || op == IG_OP_COMPACT ? 2 : 1;
}

static const char *form_problem(const ig_node *node)
{
    ig_op op = node->op;
    IG_REQUIRE(ig_enum_has(&ig_op_names, (int)op), "its op is unknown");
    bool has_prologue = op == IG_OP_REDUCE || op == IG_OP_ATTENTION;
    bool has_epilogue = has_prologue || op == IG_OP_MAP || op == IG_OP_MATMUL || op == IG_OP_CONV ||
                        (ig_is_normalize(node) && node->epilogue.count > 0);
    bool has_regions = op == IG_OP_IF || op == IG_OP_LOOP;
    int operands = ig_operand_count(node);
    IG_REQUIRE(has_epilogue ? node->input_count >= operands : node->input_count == operands,
               "it has the wrong number of inputs");
    IG_REQUIRE(op != IG_OP_CONCAT || node->input_count > 0, "it has no inputs");
    IG_REQUIRE(has_regions || op == IG_OP_PLUGIN || node->output_count == usual_result_count(op) ||
                   (op == IG_OP_CONV && node->output_count > 1),
               "it has the wrong number of results");
    IG_REQUIRE((has_epilogue || node->epilogue.count == 0) &&
                   (has_prologue || node->prologue.count == 0),
               "it has a program that its op does not take");
    IG_REQUIRE((node->regions[0] != NULL) == has_regions &&
                   (node->regions[1] != NULL) == (op == IG_OP_IF),
               "it has the wrong number of regions");
    return NULL;
}

const char *ig_node_problem(const ig_dims *pool, ig_node *node)
{
    IG_PASS_ON(form_problem(node));
    ig_dim *dims[IG_MAX_ATTRIBUTE_DIMS];
    for (int i = ig_attribute_dims(node, dims); i-- > 0;)
        IG_REQUIRE(*dims[i] < ig_dims_count(pool), unknown_dim);
    switch (node->op) {
    case IG_OP_INPUT: return NULL;
    case IG_OP_PLUGIN:
        return ig_plugin_problem((size_t)node->input_count, (size_t)node->output_count);
    case IG_OP_CONST:
    case IG_OP_DIMS: return constant_problem(pool, node);
    case IG_OP_MAP: return epilogue_problem(pool, node, INGOT_NO_DTYPE);
    case IG_OP_REDUCE: return reduce_problem(pool, node);
    case IG_OP_SIZES:
    case IG_OP_IF:
    case IG_OP_LOOP: return ig_control_problem(pool, node);
    case IG_OP_MASKED_MAX:
    case IG_OP_TOP_K:
    case IG_OP_NMS:
    case IG_OP_FRAMES: return ig_vision_problem(pool, node);
    case IG_OP_SCATTER:
    case IG_OP_PREFIX:
    case IG_OP_SORT:
    case IG_OP_COMPACT: return ig_irregular_problem(pool, node);
    default: break;
    }
    const ig_type *x = &node->inputs[0]->type, *y = &node->outputs[0]->type;
    switch (node->op) {
    case IG_OP_RESHAPE: return reshape_problem(pool, x, y);
    case IG_OP_VIEW: return view_problem(pool, &node->view, x, y);
    case IG_OP_CONCAT: return concat_problem(pool, node, y);
    case IG_OP_MATMUL: return matmul_problem(pool, node, x, y);
    case IG_OP_CONV: return conv_problem(pool, node, x, y);
    case IG_OP_ATTENTION: return attention_problem(pool, node, x, y);
    default: return composite_problem(pool, node, x, y);
    }
}
