#include "backend/cuda/emit/program.h"

#include "backend/cuda/emit/levels.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SCALES = 32 };

static ig_dim lane_stride(const ig_value *tensor, const ig_point *point)
{
    return point->lane_axis < 0 ? IG_ZERO : tensor->place.strides[point->lane_axis];
}

/* `moving` has a bit for each axis along which the address moves. */
static int alignment_along(const ig_dims *pool, const ig_value *tensor, int axis, unsigned moving,
                           int most)
{
    if (axis < 0 || tensor->place.strides[axis] != IG_ONE) return 1;
    for (int other = -1; other < tensor->type.rank; other++) {
        if (other == axis || (other >= 0 && !(moving >> other & 1))) continue;
        ig_dim step = other < 0 ? tensor->place.offset : tensor->place.strides[other];
        while (most > 1 && !ig_dim_is_multiple(pool, step, most)) most /= 2;
    }
    return most;
}

int ig_lane_alignment(const ig_dims *pool, const ig_value *tensor, const ig_point *point)
{
    return alignment_along(pool, tensor, point->lane_axis, point->heads, point->lane_multiple);
}

bool ig_is_read_early(const ig_value *tensor, const ig_point *point)
{
    if (!point->reads_early || lane_stride(tensor, point) == IG_ZERO) return false;
    for (int axis = 0; axis < tensor->type.rank; axis++)
        if (axis != point->lane_axis && tensor->place.strides[axis] != IG_ZERO) return true;
    return false;
}

static void emit_address(ig_emitter *e, const ig_value *tensor, const ig_point *point)
{
    ig_code(e, "%s + (0", ig_pointer_term(e, tensor).text);
    for (int axis = 0; axis < tensor->type.rank; axis++)
        if ((point->heads >> axis & 1) && tensor->place.strides[axis] != IG_ZERO)
            ig_code(e, " + c%d * %s", axis,
                    ig_dim_term(e, tensor->place.strides[axis], tensor).text);
    ig_code(e, ")");
}

static void emit_access(ig_emitter *e, const char *function, const ig_value *tensor,
                        const ig_point *point)
{
    ig_code(e, "%s<%d>(", function, ig_lane_alignment(e->pool, tensor, point));
    emit_address(e, tensor, point);
    ig_code(e, ", %s, %s", ig_dim_term(e, lane_stride(tensor, point), tensor).text,
            point->lane_axis < 0 ? "1" : "count");
}

void ig_emit_read(ig_emitter *e, const ig_value *tensor, const ig_point *point)
{
    emit_access(e, "read_lanes", tensor, point);
    ig_code(e, ")");
}

void ig_emit_write(ig_emitter *e, const ig_value *tensor, const ig_point *point)
{
    emit_access(e, "    write_lanes", tensor, point);
    ig_code(e, ", results);\n");
}

static uint32_t float_bits(double value)
{
    float narrow = (float)value;
    uint32_t bits;
    memcpy(&bits, &narrow, sizeof bits);
    return bits;
}

void ig_emit_constant(ig_emitter *e, ingot_dtype dtype, ig_scalar value)
{
    if (dtype == INGOT_FLOAT32) {
        ig_code(e, "__uint_as_float(0x%" PRIx32 "u)", float_bits(value.real));
    } else if (dtype == INGOT_FLOAT64) {
        ig_code(e, "__longlong_as_double((i64)0x%" PRIx64 "ull)", (uint64_t)value.integer);
    } else {
        ig_code(e, "(%s)0x%" PRIx64 "ull", ig_register_name(dtype), (uint64_t)value.integer);
    }
}

static const ig_value *tensor_of(const ig_program_writer *w, const ig_instr *instr)
{
    return w->e->step->node->inputs[instr->input];
}

/* An index that is a coordinate of an axis of the same size needs no clamp. */
static bool is_own_coordinate(const ig_program_writer *w, const ig_instr *fetch, int axis)
{
    const ig_instr *index = &w->program.instrs[fetch->args[axis]];
    return index->op == IG_COORD &&
           w->point->domain->dims[index->axis] == tensor_of(w, fetch)->type.dims[axis];
}

/* The axis along which the lanes fetch neighbours, if nothing else changes between them; or -1. */
static int fetched_row(const ig_program_writer *w, const ig_instr *fetch)
{
    int row = -1;
    for (int axis = 0; axis < fetch->arg_count; axis++) {
        if (!w->varies[fetch->args[axis]]) continue;
        if (row >= 0 || !is_own_coordinate(w, fetch, axis)) return -1;
        row = axis;
    }
    return row;
}

static void emit_fetch_address(const ig_program_writer *w, const ig_instr *fetch, int row)
{
    ig_emitter *e = w->e;
    const ig_value *tensor = tensor_of(w, fetch);
    ig_code(e, "%s + (0", ig_pointer_term(e, tensor).text);
    for (int axis = 0; axis < fetch->arg_count; axis++) {
        ig_reg index = fetch->args[axis];
        if (tensor->place.strides[axis] == IG_ZERO) continue;
        if (axis == row || (!w->varies[index] && is_own_coordinate(w, fetch, axis))) {
            ig_code(e, axis == row ? " + (Offset)r%d[0]" : " + (Offset)r%d", index);
        } else {
            const char *type = ig_register_name(w->program.instrs[index].type);
            ig_code(e, " + (Offset)clamp_index<%s>(", type);
            ig_emit_reg(w, index);
            ig_code(e, ", %s)", ig_dim_term(e, tensor->type.dims[axis], tensor).text);
        }
        ig_code(e, " * %s", ig_dim_term(e, tensor->place.strides[axis], tensor).text);
    }
    ig_code(e, ")");
}

/* Clamping finds no element in an empty tensor. Writes `condition ? ` or `true ? `. */
static void emit_if_not_empty(const ig_program_writer *w, const ig_instr *fetch)
{
    const ig_value *tensor = tensor_of(w, fetch);
    ig_code(w->e, "true");
    for (int axis = 0; axis < fetch->arg_count; axis++)
        if (ig_dim_low(w->e->pool, tensor->type.dims[axis]) < 1 &&
            !is_own_coordinate(w, fetch, axis))
            ig_code(w->e, " && %s > 0", ig_dim_term(w->e, tensor->type.dims[axis], tensor).text);
    ig_code(w->e, " ? ");
}

/* Whether the result is stored too coarsely to show a shortcut. */
static bool may_be_rough(const ig_program_writer *w, const ig_instr *instr)
{
    const ig_node *node = w->e->step->node;
    if (instr->type != INGOT_FLOAT32 || node->op != IG_OP_CONV) return false;
    ingot_dtype result = node->outputs[0]->type.dtype;
    if (ig_dtype_is_byte(result) && node->conv.quantized) return true;
    return ig_dtype_is_narrow(node->inputs[0]->type.dtype) && ig_dtype_is_narrow(result);
}

/* Each layer of an INT8 network has scales of its own, and would else need its own kernels. */
static bool takes_scales(const ig_program_writer *w)
{
    const ig_node *node = w->e->step->node;
    return node->op == IG_OP_CONV &&
           (node->conv.quantized || ig_dtype_is_byte(node->outputs[0]->type.dtype));
}

static void emit_constant(const ig_program_writer *w, const ig_instr *instr)
{
    if (instr->type != INGOT_FLOAT32 || instr->constant.real == 0 || !takes_scales(w) ||
        w->e->value_count >= MOST_SCALES) {
        ig_emit_constant(w->e, instr->type, instr->constant);
        return;
    }
    ig_kernel_value bits = {.factor = float_bits(instr->constant.real), .subject = instr};
    ig_code(w->e, "__uint_as_float((u32)%s)", ig_value_term(w->e, bits).text);
}

/* Where an instruction reads all its lanes at once, declares them as `vN` and returns true. */
static bool emit_lanes_read(const ig_program_writer *w, int at)
{
    ig_emitter *e = w->e;
    const ig_instr *instr = &w->program.instrs[at];
    int row = instr->op == IG_FETCH ? fetched_row(w, instr) : -1;
    if (row < 0 && !(instr->op == IG_LOAD && w->varies[at])) return false;
    const ig_value *tensor = tensor_of(w, instr);
    ig_code(e, "    const auto v%d = ", at);
    if (row >= 0) {
        ig_code(e, "read_lanes<%d>(",
                alignment_along(e->pool, tensor, row, ~0u, w->point->lane_multiple));
        emit_fetch_address(w, instr, row);
        ig_code(e, ", %s, ", ig_dim_term(e, tensor->place.strides[row], tensor).text);
        emit_if_not_empty(w, instr);
        ig_code(e, "count : 0)");
    } else if (ig_is_read_early(tensor, w->point)) {
        ig_code(e, "early.input%d", instr->input);
    } else {
        ig_emit_read(e, tensor, w->point);
    }
    ig_code(e, ";\n");
    return true;
}

/* GELU divides by a constant first, which would cost more than all the rest. */
static void emit_narrow_erf(const ig_program_writer *w, ig_reg argument)
{
    const ig_instr *instrs = w->program.instrs, *inner = &instrs[argument];
    bool divides = inner->op == IG_DIV && instrs[inner->args[1]].op == IG_CONST;
    ig_code(w->e, "narrow_erf(");
    ig_emit_reg(w, divides ? inner->args[0] : argument);
    if (divides) ig_code(w->e, " * (1.0f / r%d)", inner->args[1]);
    ig_code(w->e, ")");
}

/* The x of x * sigmoid(x), where that may be rough; or -1. */
static int narrow_silu_argument(const ig_program_writer *w, const ig_instr *instr)
{
    if (instr->op != IG_MUL || !may_be_rough(w, instr)) return -1;
    for (int side = 0; side < 2; side++) {
        const ig_instr *gate = &w->program.instrs[instr->args[side]];
        if (gate->op == IG_SIGMOID && gate->args[0] == instr->args[!side]) return gate->args[0];
    }
    return -1;
}

static void emit_call(const ig_program_writer *w, const ig_instr *instr)
{
    int silu = narrow_silu_argument(w, instr);
    if (silu >= 0)
        ig_code(w->e, "narrow_silu(");
    else if (instr->op == IG_MUL && takes_scales(w) && may_be_rough(w, instr))
        ig_code(w->e, "fusable_mul(");
    else if (instr->op == IG_CAST)
        ig_code(w->e, "Cast<%s>::from(", ig_register_name(instr->type));
    else
        ig_code(w->e, "op_%s(", ig_scalar_op_name(instr->op));
    for (int a = 0; a < (silu >= 0 ? 1 : instr->arg_count); a++) {
        if (a) ig_code(w->e, ", ");
        ig_emit_reg(w, silu >= 0 ? (ig_reg)silu : instr->args[a]);
    }
    ig_code(w->e, ")");
}

static void emit_expression(const ig_program_writer *w, int at)
{
    ig_emitter *e = w->e;
    const ig_instr *instr = &w->program.instrs[at];
    const char *type = ig_register_name(instr->type);
    switch (instr->op) {
    case IG_CONST: emit_constant(w, instr); break;
    case IG_DIM: ig_code(e, "(%s)%s", type, ig_dim_term(e, instr->dim, NULL).text); break;
    case IG_ACC: ig_code(e, w->varies[at] ? "sums[l]" : "sums[0]"); break;
    case IG_COORD:
        if (w->point->heads >> instr->axis & 1)
            ig_code(e, "(%s)(c%d%s)", type, instr->axis, w->varies[at] ? " + l" : "");
        else
            ig_code(e, "0");
        break;
    case IG_LOAD:
        ig_code(e, "widen(*(");
        emit_address(e, tensor_of(w, instr), w->point);
        ig_code(e, "))");
        break;
    case IG_FETCH:
        emit_if_not_empty(w, instr);
        ig_code(e, "widen(*(");
        emit_fetch_address(w, instr, -1);
        ig_code(e, ")) : (%s)0", type);
        break;
    default:
        if (instr->op == IG_ERF && may_be_rough(w, instr))
            emit_narrow_erf(w, instr->args[0]);
        else if (!ig_emit_steps(w, instr))
            emit_call(w, instr);
    }
}

static bool varies_by_lane(const ig_program_writer *w, const ig_instr *instr)
{
    if (instr->op == IG_ACC) return w->point->lane_axis >= 0;
    if (instr->op == IG_COORD) return instr->axis == w->point->lane_axis;
    if (instr->op == IG_LOAD) return lane_stride(tensor_of(w, instr), w->point) != IG_ZERO;
    for (int a = 0; a < instr->arg_count; a++)
        if (w->varies[instr->args[a]]) return true;
    return false;
}

static bool is_bound(ig_program program, const ig_instr *instr, ig_scalar_op op, double bound)
{
    const ig_instr *limit = &program.instrs[instr->args[1]];
    return instr->op == op && instr->type == INGOT_FLOAT32 && limit->op == IG_CONST &&
           limit->constant.real == bound;
}

/* The register to store. Where an epilogue ends by clamping to FP16's range, the store does that.
 */
static ig_reg stored_register(ig_emitter *e, ig_program program)
{
    const ig_node *node = e->step->node;
    const ig_instr *last = &program.instrs[program.count - 1];
    bool saturates = program.instrs == node->epilogue.instrs &&
                     is_bound(program, last, IG_MAX, -IG_F16_MAX) &&
                     is_bound(program, &program.instrs[last->args[0]], IG_MIN, IG_F16_MAX);
    for (int i = 0; i < node->output_count; i++)
        saturates &= node->outputs[i]->type.dtype == INGOT_FLOAT16;
    if (!saturates) return (ig_reg)(program.count - 1);
    ig_define(e, "SATURATES", 1);
    return program.instrs[last->args[0]].args[0];
}

void ig_emit_program(ig_emitter *e, ig_program program, const ig_point *point)
{
    bool *flags = calloc(2 * (size_t)program.count, sizeof *flags);
    if (!flags) {
        e->code.failed = true;
        return;
    }
    ig_program_writer w = {e, program, point, flags, flags + program.count};
    for (int i = 0; i < program.count; i++) {
        const char *type = ig_register_name(program.instrs[i].type);
        w.varies[i] = varies_by_lane(&w, &program.instrs[i]);
        w.is_packed[i] =
            emit_lanes_read(&w, i) || ig_emit_lanes_quantized(&w, i) || ig_emit_lanes_larger(&w, i);
        if (w.varies[i])
            ig_code(e, "    %s r%d[LANES];\n    EACH_LANE(l) r%d[l] = ", type, i, i);
        else
            ig_code(e, "    const %s r%d = ", type, i);
        if (w.is_packed[i])
            ig_code(e, "widen(v%d.get(l))", i);
        else
            emit_expression(&w, i);
        ig_code(e, ";\n");
    }
    ig_code(e, "    EACH_LANE(l) results[l] = ");
    ig_emit_reg(&w, stored_register(e, program));
    ig_code(e, ";\n");
    free(flags);
}

void ig_emit_item_epilogue(ig_emitter *e, const ig_loops *loops, const char *parameters)
{
    const ig_value *result = e->step->node->outputs[0];
    ig_point point = {&result->type, ig_loop_heads(loops), loops->lane_axis, e->lanes, false};
    ig_code(e, "typedef %s Result;\n", ig_register_name(result->type.dtype));
    ig_emit_count(e, "item_count", loops);
    ig_code(e, "INLINE void compute(const Operands &o, Item item, %sResult *results)\n{\n",
            parameters);
    ig_emit_coordinates(e, loops, "item");
    ig_emit_program(e, e->step->node->epilogue, &point);
    ig_code(e, "}\nINLINE void store(const Operands &o, Item item, const Result *results)\n{\n");
    ig_emit_coordinates(e, loops, "item");
    ig_emit_write(e, result, &point);
    ig_code(e, "}\n");
}
