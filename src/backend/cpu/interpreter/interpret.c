#include "backend/cpu/interpreter/interpret.h"

#include "base/sizes.h"

typedef struct {
    ig_bound_program bound;
    const ig_patch *patch;
    ig_tile *values; /* one an instruction */
    char *slots, *spare;
} machine;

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
    const ig_tensor *tensor = &m->bound.bindings[i].tensor;
    ig_index indices[INGOT_MAX_RANK];
    for (int a = 0; a < tensor->rank; a++) {
        const ig_index_form form = instrs[i].indices[a];
        indices[a] = (ig_index){.is_wide = true, .axis = form.axis};
        if (form.arg < 0) continue;
        const ig_reg arg = instrs[i].instr.args[form.arg];
        indices[a].values = m->values[arg];
        indices[a].is_wide = instrs[arg].instr.type != INGOT_INT32;
    }
    return ig_fetch(tensor, indices, m->patch, m->spare);
}

/* Field by field: a copy of the whole would stall on the stores that have just made it. */
static inline void set_tile(ig_tile *tile, void *data, int64_t row, int64_t col)
{
    tile->data = data;
    tile->row = row;
    tile->col = col;
}

/* For an instruction that is no operation. Returns the dtype of the value, which may still need
 * converting or gathering before an operation can take it. */
static inline ingot_dtype read_source(const machine *m, int i)
{
    const ig_instr *instr = &m->bound.program->instrs[i].instr;
    ig_binding *binding = &m->bound.bindings[i];
    ig_tile tile = {binding, 0, 0};
    switch (instr->op) {
    case IG_LOAD: tile = ig_patch_of(&binding->tensor, m->patch); break;
    case IG_FETCH: tile = fetched(m, i); break;
    case IG_ACC: tile = m->patch->acc; break;
    case IG_COORD: tile = coordinates(m, i); break;
    default: break;
    }
    set_tile(&m->values[i], tile.data, tile.row, tile.col);
    bool reads_tensor = instr->op == IG_LOAD || instr->op == IG_FETCH;
    return reads_tensor ? binding->tensor.dtype : ig_held_type(instr->type);
}

static void convert(const machine *m, int i, ingot_dtype dtype)
{
    const ig_tile from = m->values[i];
    ig_extent size;
    m->values[i] = in_register(m, i, from, &size);
    ig_move(ig_loader(m->bound.program->isa, dtype), m->values[i], from, size);
}

/* Makes a value of this dtype fit for operations. */
static inline void hold(const machine *m, int i, ingot_dtype dtype)
{
    ig_tile *value = &m->values[i];
    if (m->patch->size.rows == 1) value->row = 0;
    if (m->patch->size.cols == 1) value->col = 0;
    bool adjacent = value->col == 1 || (value->col == 0 && (value->row == 0 || value->row == 1));
    bool is_spare = m->bound.program->fetches && value->data == m->spare;
    if (!adjacent || is_spare || !is_held_as_stored(dtype)) convert(m, i, dtype);
}

/* The stride of the tile as one row, or -1 if operations cannot take it so. */
static int64_t flat_stride(const ig_tile *tile, ig_extent size)
{
    if (size.cols == 1) return tile->row == 0 || tile->row == 1 ? tile->row : -1;
    return tile->row == tile->col * size.cols ? tile->col : -1;
}

void ig_apply(const ig_operation *operation, const ig_tile *out, const ig_tile *args,
              ig_extent size)
{
    ig_tile flat[3];
    bool flattens = size.rows > 1 && flat_stride(out, size) == 1;
    for (int a = 0; flattens && a < operation->arg_count; a++) {
        set_tile(&flat[a], args[a].data, 0, flat_stride(&args[a], size));
        flattens = flat[a].col >= 0;
    }
    if (flattens) {
        operation->run(operation, &(ig_tile){out->data, 0, 1}, flat,
                       (ig_extent){1, size.rows * size.cols});
    } else {
        operation->run(operation, out, args, size);
    }
}

/* Into `*place` if there is one, and the result fills it. */
static inline void operate(const machine *m, int i, const ig_tile *place)
{
    const ig_cpu_instr *lowered = &m->bound.program->instrs[i];
    ig_tile args[3], like = {0};
    for (int a = 0; a < lowered->operation.arg_count; a++) {
        const ig_tile *arg = &m->values[lowered->instr.args[a]];
        set_tile(&args[a], arg->data, arg->row, arg->col);
        like.row |= arg->row;
        like.col |= arg->col;
    }
    ig_extent size;
    const ig_tile own = in_register(m, i, like, &size), *out = &own;
    if (place && size.rows == m->patch->size.rows && size.cols == m->patch->size.cols) out = place;
    set_tile(&m->values[i], out->data, out->row, out->col);
    ig_apply(&lowered->operation, &m->values[i], args, size);
}

static inline void evaluate(const machine *m, int i)
{
    if (m->bound.program->instrs[i].operation.run)
        operate(m, i, NULL);
    else
        hold(m, i, read_source(m, i));
}

static void run_all_but_last(machine *m, ig_bound_program bound, const ig_patch *patch,
                             void *registers)
{
    char *slots = (char *)registers + table_bytes(bound.program);
    *m =
        (machine){bound, patch, registers, slots, slots + bound.program->slots * IG_REGISTER_BYTES};
    for (int i = 0; i < bound.program->count - 1; i++) evaluate(m, i);
}

ig_tile ig_interpret(ig_bound_program bound, const ig_patch *patch, void *registers)
{
    machine m;
    run_all_but_last(&m, bound, patch, registers);
    evaluate(&m, bound.program->count - 1);
    return m.values[bound.program->count - 1];
}

void ig_interpret_into(ig_bound_program bound, const ig_patch *patch, const ig_tensor *output,
                       void *registers)
{
    machine m;
    run_all_but_last(&m, bound, patch, registers);
    const int last = bound.program->count - 1;
    const ig_tile to = ig_patch_of(output, patch), *result = &m.values[last];
    if (bound.program->instrs[last].operation.run) {
        operate(&m, last, to.col == 1 && is_held_as_stored(output->dtype) ? &to : NULL);
        if (result->data == to.data) return;
    } else {
        ingot_dtype dtype = read_source(&m, last);
        if (dtype == output->dtype) {
            ig_move(ig_copier(ingot_dtype_size(dtype)), to, *result, patch->size);
            return;
        }
        if (!is_held_as_stored(dtype)) hold(&m, last, dtype);
    }
    ig_move(ig_storer(bound.program->isa, output->dtype), to, *result, patch->size);
}
