#include "backend/cuda/emit/epilogue.h"

#include "backend/cuda/emit/program.h"
#include "backend/cuda/sources.h"
#include "base/sizes.h"

#define POSITION "const Operands &o, Item row, int column, int count"

typedef struct {
    ig_emitter *e;
    const ig_node *node;
    ig_loops rows;
    ig_point point;
    int padding;
} product;

static ig_term first_column(const product *p, int result)
{
    if (result == 0) return (ig_term){"0"};
    int64_t first = 0;
    for (int i = 0; i < result; i++)
        first += ig_round_up(ig_dim_const_or(p->e->pool, p->node->outputs[i]->type.dims[1], 0),
                             p->padding);
    return ig_value_term(p->e, (ig_kernel_value){.factor = first, .subject = p->node});
}

/* Opens the branch for one result, in which `cN` is the column within it. */
static void open_result(const product *p, int result)
{
    ig_term first = first_column(p, result);
    if (result) ig_code(p->e, "    if (column >= (int)%s)\n", first.text);
    ig_code(p->e, "    {\n    const int c%d = column - (int)%s;\n", p->point.lane_axis, first.text);
}

static void emit_live_lanes(const product *p)
{
    ig_emitter *e = p->e;
    int axis = p->point.lane_axis;
    ig_code(e, "INLINE int live_lanes(const Operands &o, int column)\n{\n");
    for (int i = p->node->output_count - 1; i >= 0; i--) {
        const ig_dim *columns = &p->node->outputs[i]->type.dims[axis];
        bool whole =
            p->point.lane_multiple == e->lanes && ig_dim_is_multiple(e->pool, *columns, e->lanes);
        open_result(p, i);
        ig_code(e, "    const int left = (int)%s - c%d;\n    return %s;\n    }\n",
                ig_dim_term(e, *columns, columns).text, axis,
                whole ? "left > 0 ? LANES : 0" : "smaller(left, LANES)");
    }
    ig_code(e, "}\n");
}

static void open_function(const product *p, const char *name, const char *parameters)
{
    ig_code(p->e, "INLINE void %s(" POSITION ", %s)\n{\n", name, parameters);
    ig_emit_coordinates(p->e, &p->rows, "row");
}

static bool is_early_load(const product *p, const ig_instr *instr)
{
    return instr->op == IG_LOAD && ig_is_read_early(p->node->inputs[instr->input], &p->point);
}

/* Inputs such as a residual come from far away, so a kernel may ask for them well before use. */
static void emit_early_reads(const product *p)
{
    ig_emitter *e = p->e;
    ig_program program = p->node->epilogue;
    bool reads_late = false;
    ig_code(e, "struct Early {\n");
    for (const ig_instr *instr = program.instrs; instr < program.instrs + program.count; instr++) {
        if (is_early_load(p, instr))
            ig_code(e, "    Lanes<%s> input%d;\n",
                    ig_storage_name(p->node->inputs[instr->input]->type.dtype), instr->input);
        else
            reads_late |= instr->op == IG_LOAD || instr->op == IG_FETCH;
    }
    ig_code(e, "};\n");
    ig_define(e, "READS_LATE", reads_late);
    open_function(p, "read_early", "Early &early");
    open_result(p, 0);
    for (const ig_instr *instr = program.instrs; instr < program.instrs + program.count; instr++) {
        if (!is_early_load(p, instr)) continue;
        ig_code(e, "    early.input%d = ", instr->input);
        ig_emit_read(e, p->node->inputs[instr->input], &p->point);
        ig_code(e, ";\n");
    }
    ig_code(e, "    }\n}\n");
}

void ig_emit_product_epilogue(ig_emitter *e, int padding, int column_multiple)
{
    const ig_node *node = e->step->node;
    const ig_type *type = &node->outputs[0]->type;
    int lane_axis = node->op == IG_OP_CONV ? 1 : type->rank - 1, order[INGOT_MAX_RANK], count = 0;
    for (int axis = type->rank - 1; axis >= 0; axis--)
        if (axis != lane_axis && type->dims[axis] != IG_ONE) order[count++] = axis;
    product p = {e, node, ig_make_loops(e->step, type, order, count, -1), .padding = padding};
    p.point = (ig_point){type, ig_loop_heads(&p.rows) | 1u << lane_axis, lane_axis, column_multiple,
                         true};

    ig_code(e, "typedef u32 Item;\ntypedef i32 Offset;\ntypedef %s Input;\ntypedef %s Result;\n",
            ig_storage_name(node->inputs[0]->type.dtype), ig_register_name(type->dtype));
    emit_live_lanes(&p);
    emit_early_reads(&p);
    open_function(&p, "compute", "const Early &early, const float *sums, Result *results");
    open_result(&p, 0);
    ig_emit_program(e, node->epilogue, &p.point);
    ig_code(e, "    }\n}\n");
    open_function(&p, "store", "const Result *results");
    for (int i = node->output_count - 1; i >= 0; i--) {
        open_result(&p, i);
        ig_emit_write(e, node->outputs[i], &p.point);
        ig_code(e, "    return;\n    }\n");
    }
    ig_code(e, "}\n");
    ig_include(e, ig_cuda_source_arguments);
    ig_include(e, ig_cuda_source_product);
}
