#include "backend/cpu/interpreter/interpret.h"

#include "base/sizes.h"

typedef struct {
    ig_bound_program bound;
    const ig_patch *patch;
    ig_tile *values; /* one an instruction */
    char *slots, *spare;
} machine;

/* Elements that may still need converting or gathering before an operation can take them. */
typedef struct {
    ig_tile tile;
    ingot_dtype dtype;
} stored_tile;

static ig_scalar integer_as(ingot_dtype type, int64_t value)
{
    return ig_scalar_apply(IG_CAST, type, INGOT_INT64, &(ig_scalar){.integer = value});
}

void ig_bind_program(ig_bound_program bound, const ig_tensor *inputs, const int64_t *dim_values)
{
    for (int i = 0; i < bound.program->count; i++) {
        const ig_instr *instr = &bound.program->instrs[i].instr;
        ig_binding *binding = &bound.bindings[i];
        if (instr->op == IG_LOAD || instr->op == IG_FETCH) binding->tensor = inputs[instr->input];
        if (instr->op == IG_CONST) ig_write_held(binding, instr->type, instr->constant);
        if (instr->op == IG_DIM)
            ig_write_held(binding, instr->type, integer_as(instr->type, dim_values[instr->dim]));
    }
}

static size_t table_bytes(const ig_cpu_program *program)
{
    return ig_round_up(program->count * (int64_t)sizeof(ig_tile), 64);
}

size_t ig_register_bytes(const ig_cpu_program *program)
{
    size_t registers = program->slots + (program->fetches ? IG_FETCH_REGISTERS : 0);
    return table_bytes(program) + registers * IG_REGISTER_BYTES;
}

static bool is_held_as_stored(ingot_dtype dtype)
{
    return dtype == INGOT_FLOAT32 || dtype == INGOT_INT32 || dtype == INGOT_FLOAT64 ||
           dtype == INGOT_INT64 || dtype == INGOT_UINT64;
}

/* A dense tile in the register, of only the size that it takes to vary as `like` does. */
static ig_tile in_register(const machine *m, int i, ig_tile like, ig_extent *size)
{
    *size = (ig_extent){like.row ? m->patch->size.rows : 1, like.col ? m->patch->size.cols : 1};
    char *slot = m->slots + m->bound.program->instrs[i].slot * IG_REGISTER_BYTES;
    return (ig_tile){slot, size->rows > 1 ? size->cols : 0, size->cols > 1};
}

ig_tile ig_patch_of(const ig_tensor *tensor, const ig_patch *patch)
{
    int64_t offset = 0;
    for (int axis = 0; axis < tensor->rank; axis++)
        offset += patch->origin[axis] * tensor->strides[axis];
    return (ig_tile){(char *)tensor->data + offset * (int64_t)ingot_dtype_size(tensor->dtype),
                     ig_stride_on(tensor, patch->row_axis), ig_stride_on(tensor, patch->col_axis)};
}

static ig_tile coordinates(const machine *m, int i)
{
    const ig_instr *instr = &m->bound.program->instrs[i].instr;
    const ig_patch *patch = m->patch;
    ig_tile like = {NULL, instr->axis == patch->row_axis, instr->axis == patch->col_axis};
    ig_extent size;
    ig_tile tile = in_register(m, i, like, &size);
    int64_t first = patch->origin[instr->axis], count = size.rows * size.cols;
    if (instr->type == INGOT_INT64) {
        for (int64_t k = 0; k < count; k++) ((int64_t *)tile.data)[k] = first + k;
    } else if (instr->type == INGOT_INT32) {
        for (int64_t k = 0; k < count; k++) ((uint32_t *)tile.data)[k] = (uint32_t)(first + k);
    } else if (instr->type == INGOT_FLOAT32) {
        for (int64_t k = 0; k < count; k++) ((float *)tile.data)[k] = (float)(first + k);
    } else {
        size_t bytes = ingot_dtype_size(ig_held_type(instr->type));
        for (int64_t k = 0; k < count; k++)
            ig_write_held((char *)tile.data + k * bytes, instr->type,
                          integer_as(instr->type, first + k));
    }
    return tile;
}

static ig_tile fetched(const machine *m, int i)
{
    const ig_cpu_instr *instrs = m->bound.program->instrs;
    ig_tile indices[INGOT_MAX_RANK];
    ingot_dtype types[INGOT_MAX_RANK];
    for (int a = 0; a < instrs[i].instr.arg_count; a++) {
        indices[a] = m->values[instrs[i].instr.args[a]];
        types[a] = instrs[instrs[i].instr.args[a]].instr.type;
    }
    return ig_fetch(&m->bound.bindings[i].tensor, indices, types, m->patch->size, m->spare);
}

/* For an instruction that is no operation. */
static stored_tile read_source(const machine *m, int i)
{
    const ig_instr *instr = &m->bound.program->instrs[i].instr;
    ig_binding *binding = &m->bound.bindings[i];
    switch (instr->op) {
    case IG_LOAD:
        return (stored_tile){ig_patch_of(&binding->tensor, m->patch), binding->tensor.dtype};
    case IG_FETCH: return (stored_tile){fetched(m, i), binding->tensor.dtype};
    case IG_ACC: return (stored_tile){m->patch->acc, ig_held_type(instr->type)};
    case IG_COORD: return (stored_tile){coordinates(m, i), ig_held_type(instr->type)};
    default: return (stored_tile){{binding, 0, 0}, ig_held_type(instr->type)};
    }
}

static ig_tile hold(const machine *m, int i, stored_tile source)
{
    ig_tile from = source.tile;
    if (m->patch->size.rows == 1) from.row = 0;
    if (m->patch->size.cols == 1) from.col = 0;
    bool adjacent = from.col == 1 || (from.col == 0 && (from.row == 0 || from.row == 1));
    bool is_spare = m->bound.program->fetches && from.data == m->spare;
    if (adjacent && !is_spare && is_held_as_stored(source.dtype)) return from;
    ig_extent size;
    ig_tile to = in_register(m, i, from, &size);
    ig_move(ig_loader(m->bound.program->isa, source.dtype), to, from, size);
    return to;
}

/* The stride of the tile as one row, or -1 if operations cannot take it so. */
static int64_t flat_stride(ig_tile tile, ig_extent size)
{
    if (size.cols == 1) return tile.row == 0 || tile.row == 1 ? tile.row : -1;
    return tile.row == tile.col * size.cols ? tile.col : -1;
}

void ig_apply(const ig_operation *operation, ig_tile out, const ig_tile *args, ig_extent size)
{
    ig_tile flat[3];
    bool flattens = size.rows > 1 && flat_stride(out, size) == 1;
    for (int a = 0; flattens && a < operation->arg_count; a++) {
        flat[a] = (ig_tile){args[a].data, 0, flat_stride(args[a], size)};
        flattens = flat[a].col >= 0;
    }
    if (flattens) {
        ig_tile row = {out.data, 0, 1};
        operation->run(operation, row, flat, (ig_extent){1, size.rows * size.cols});
    } else {
        operation->run(operation, out, args, size);
    }
}

/* Into `*place` if there is one, and the result fills it. */
static ig_tile operate(const machine *m, int i, const ig_tile *place)
{
    const ig_cpu_instr *lowered = &m->bound.program->instrs[i];
    ig_tile args[3], like = {0};
    for (int a = 0; a < lowered->instr.arg_count; a++) {
        args[a] = m->values[lowered->instr.args[a]];
        like.row |= args[a].row;
        like.col |= args[a].col;
    }
    ig_extent size;
    ig_tile out = in_register(m, i, like, &size);
    if (place && size.rows == m->patch->size.rows && size.cols == m->patch->size.cols) out = *place;
    ig_apply(&lowered->operation, out, args, size);
    return out;
}

static ig_tile evaluate(const machine *m, int i)
{
    if (m->bound.program->instrs[i].operation.run) return operate(m, i, NULL);
    return hold(m, i, read_source(m, i));
}

static machine run_all_but_last(ig_bound_program bound, const ig_patch *patch, void *registers)
{
    char *slots = (char *)registers + table_bytes(bound.program);
    machine m = {bound, patch, registers, slots, slots + bound.program->slots * IG_REGISTER_BYTES};
    for (int i = 0; i < bound.program->count - 1; i++) m.values[i] = evaluate(&m, i);
    return m;
}

ig_tile ig_interpret(ig_bound_program bound, const ig_patch *patch, void *registers)
{
    machine m = run_all_but_last(bound, patch, registers);
    return evaluate(&m, bound.program->count - 1);
}

void ig_interpret_into(ig_bound_program bound, const ig_patch *patch, const ig_tensor *output,
                       void *registers)
{
    machine m = run_all_but_last(bound, patch, registers);
    int last = bound.program->count - 1;
    ig_tile to = ig_patch_of(output, patch), result;
    if (bound.program->instrs[last].operation.run) {
        result = operate(&m, last, to.col == 1 && is_held_as_stored(output->dtype) ? &to : NULL);
        if (result.data == to.data) return;
    } else {
        stored_tile source = read_source(&m, last);
        if (source.dtype == output->dtype) {
            ig_move(ig_copier(ingot_dtype_size(source.dtype)), to, source.tile, patch->size);
            return;
        }
        result = is_held_as_stored(source.dtype) ? source.tile : hold(&m, last, source);
    }
    ig_move(ig_storer(bound.program->isa, output->dtype), to, result, patch->size);
}
