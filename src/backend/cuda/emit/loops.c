#include "backend/cuda/emit/loops.h"

#include "base/sizes.h"

#include <math.h>

/* Only for ordering: each symbol counts as a large factor. */
static double rough_stride(const ig_dims *pool, const ig_value *tensor, int axis)
{
    ig_dim stride = axis < tensor->type.rank ? tensor->place.strides[axis] : IG_ZERO;
    if (stride == IG_ZERO) return INFINITY;
    double size = fabs((double)ig_dim_const_or(pool, stride, 1));
    for (int symbol = 0; symbol < ig_dims_symbol_count(pool); symbol++)
        if (ig_dim_uses_symbol(pool, stride, symbol)) size *= 1e12;
    return size;
}

int ig_order_axes(const ig_dims *pool, const ig_value *tensor, const ig_type *domain, int first,
                  int end, int *order)
{
    int count = 0;
    for (int axis = end - 1; axis >= first; axis--) {
        if (domain->dims[axis] == IG_ONE) continue;
        int at = count++;
        for (;
             at > 0 && rough_stride(pool, tensor, order[at - 1]) > rough_stride(pool, tensor, axis);
             at--)
            order[at] = order[at - 1];
        order[at] = axis;
    }
    return count;
}

static bool crosses_evenly(const ig_dims *pool, const ig_value *tensor, ig_dim inner_size,
                           int inner, int outer)
{
    if (inner >= tensor->type.rank) return true;
    ig_dim small = tensor->place.strides[inner], large = tensor->place.strides[outer];
    if (small == IG_ZERO || small == IG_ONE)
        return large == (small == IG_ONE ? inner_size : IG_ZERO);
    int64_t step, size, leap;
    return ig_dim_is_const(pool, small, &step) && ig_dim_is_const(pool, inner_size, &size) &&
           !__builtin_mul_overflow(step, size, &step) && ig_dim_is_const(pool, large, &leap) &&
           step == leap;
}

static bool can_merge(const ig_step *step, const ig_type *domain, int inner, int outer)
{
    const ig_node *node = step->node;
    const ig_program programs[] = {node->prologue, node->epilogue};
    for (size_t p = 0; p < IG_COUNT(programs); p++)
        for (int i = 0; i < programs[p].count; i++) {
            const ig_instr *instr = &programs[p].instrs[i];
            if (instr->op == IG_COORD && (instr->axis == inner || instr->axis == outer))
                return false;
            if (instr->op == IG_LOAD &&
                !crosses_evenly(step->graph->dims, node->inputs[instr->input], domain->dims[inner],
                                inner, outer))
                return false;
        }
    for (int i = 0; i < node->output_count; i++)
        if (!crosses_evenly(step->graph->dims, node->outputs[i], domain->dims[inner], inner, outer))
            return false;
    return !ig_is_normalize(node) ||
           crosses_evenly(step->graph->dims, node->inputs[0], domain->dims[inner], inner, outer);
}

ig_loops ig_make_loops(const ig_step *step, const ig_type *domain, const int *order, int count,
                       int lane_axis)
{
    ig_loops loops = {.lane_axis = lane_axis};
    for (int i = 0; i < count; i++) {
        if (i == 0 || order[i] == lane_axis || !can_merge(step, domain, order[i - 1], order[i]))
            loops.at[loops.count++] = (ig_loop){order[i], {.factor = 1}};
        ig_kernel_value *size = &loops.at[loops.count - 1].size;
        size->dims[size->dim_count++] = domain->dims[order[i]];
    }
    return loops;
}

unsigned ig_loop_heads(const ig_loops *loops)
{
    unsigned heads = 0;
    for (int i = 0; i < loops->count; i++) heads |= 1u << loops->at[i].head;
    return heads;
}

int64_t ig_loops_count(const ig_loops *loops, int lanes, const int64_t *dim_values)
{
    int64_t count = 1;
    for (int i = 0; i < loops->count; i++)
        count *= ig_ceil_div(ig_kernel_value_at(&loops->at[i].size, dim_values),
                             loops->at[i].head == loops->lane_axis ? lanes : 1);
    return count;
}

int ig_lanes_that_fit(const ig_dims *pool, const ig_loops *loops, int most)
{
    double size = 1;
    for (int i = 0; i < loops->count; i++)
        for (int d = 0; loops->at[i].head == loops->lane_axis && d < loops->at[i].size.dim_count;
             d++)
            size *= (double)ig_dim_high(pool, loops->at[i].size.dims[d]);
    while (most > 1 && most >= 2 * size) most /= 2;
    return most;
}

static double reach(const ig_dims *pool, const ig_value *tensor)
{
    double elements = 0;
    for (int axis = 0; axis < tensor->type.rank; axis++)
        elements += (double)ig_dim_high(pool, tensor->type.dims[axis]) *
                    fabs((double)ig_dim_const_or(pool, tensor->place.strides[axis], INT64_MAX));
    return elements;
}

void ig_emit_index_types(ig_emitter *e, const ig_type *domain)
{
    const ig_node *node = e->step->node;
    double largest = 1;
    for (int axis = 0; axis < domain->rank; axis++)
        largest *= fmax(1, (double)ig_dim_high(e->pool, domain->dims[axis]));
    for (int i = 0; i < node->input_count; i++)
        largest = fmax(largest, reach(e->pool, node->inputs[i]));
    bool small = fmax(largest, reach(e->pool, node->outputs[0])) < INT32_MAX;
    ig_code(e, "typedef u%d Item;\ntypedef i%d Offset;\n", small ? 32 : 64, small ? 32 : 64);
}

static void emit_trips(ig_emitter *e, const ig_loops *loops, int i)
{
    ig_code(e,
            loops->at[i].head == loops->lane_axis ? "(((Item)%s + LANES - 1) / LANES)" : "(Item)%s",
            ig_value_term(e, loops->at[i].size).text);
}

void ig_emit_count(ig_emitter *e, const char *name, const ig_loops *loops)
{
    ig_code(e, "INLINE Item %s(const Operands &o) { return 1", name);
    for (int i = 0; i < loops->count; i++) {
        ig_code(e, " * ");
        emit_trips(e, loops, i);
    }
    ig_code(e, "; }\n");
}

static bool fills_lanes(const ig_emitter *e, const ig_kernel_value *size)
{
    int missing = e->lanes;
    for (int d = 0; d < size->dim_count; d++) {
        int factor = missing;
        while (factor > 1 && !ig_dim_is_multiple(e->pool, size->dims[d], factor)) factor /= 2;
        missing /= factor;
    }
    return missing == 1;
}

void ig_emit_coordinates(ig_emitter *e, const ig_loops *loops, const char *index)
{
    for (int i = 0; i < loops->count; i++) {
        const ig_loop *loop = &loops->at[i];
        bool has_lanes = loop->head == loops->lane_axis;
        ig_code(e, "    const Offset c%d = %s", loop->head, index);
        if (i + 1 < loops->count) {
            ig_code(e, " %% ");
            emit_trips(e, loops, i);
            ig_code(e, "%s;\n    %s /= ", has_lanes ? " * LANES" : "", index);
            emit_trips(e, loops, i);
        } else if (has_lanes) {
            ig_code(e, " * LANES");
        }
        ig_code(e, ";\n");
        if (has_lanes && fills_lanes(e, &loop->size))
            ig_code(e, "    const int count = LANES;\n");
        else if (has_lanes)
            ig_code(e, "    const int count = smaller<Offset>(LANES, %s - c%d);\n",
                    ig_value_term(e, loop->size).text, loop->head);
    }
}
