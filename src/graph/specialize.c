/* Copying a graph into a new pool, with some of its symbols made constants. */
#include "graph/binding.h"
#include "graph/building.h"
#include "graph/dims_pool.h"
#include "graph/shapes.h"

#include <string.h>

#define NOT_YET UINT32_MAX

typedef struct {
    const ig_graph *from;
    ig_builder b;
    ig_arena arena;
    int64_t *bound;    /* by old handle: the symbols' values */
    ig_dim *dims;      /* by old handle */
    ig_dim *pending;   /* a stack of old handles */
    ig_value **values; /* by old id */
    ig_reg *registers; /* by old instruction */
} specializer;

static ig_dim rebuild(ig_dims *pool, const ig_dim_formula *formula, ig_dim a, ig_dim b)
{
    switch (formula->kind) {
    case IG_DIM_SUM: return ig_dim_add(pool, a, ig_dim_affine(pool, b, formula->value, 0));
    case IG_DIM_LONG_SUM: return ig_dim_add(pool, a, b);
    case IG_DIM_PRODUCT:
    case IG_DIM_LONG_PRODUCT: return ig_dim_mul(pool, a, b);
    case IG_DIM_DIV: return ig_dim_div(pool, a, b);
    case IG_DIM_MOD: return ig_dim_mod(pool, a, b);
    case IG_DIM_MIN: return ig_dim_min(pool, a, b);
    case IG_DIM_MAX: return ig_dim_max(pool, a, b);
    case IG_DIM_BROADCAST: return ig_dim_broadcast(pool, a, b);
    default: return ig_dim_const(pool, formula->value);
    }
}

/* On demand, because an expression that nothing needs may overflow. */
static ig_dim map_dim(specializer *s, ig_dim dim)
{
    size_t depth = 0;
    if (s->dims[dim] == NOT_YET) s->pending[depth++] = dim;
    while (depth > 0) {
        ig_dim top = s->pending[depth - 1];
        const ig_dim_formula *formula = &s->from->dims->entries[top].formula;
        ig_dim a = s->dims[formula->a], b = s->dims[formula->b];
        if (a == NOT_YET || b == NOT_YET) {
            s->pending[depth++] = a == NOT_YET ? formula->a : formula->b;
        } else {
            s->dims[top] = rebuild(s->b.dims, formula, a, b);
            depth--;
        }
    }
    return s->dims[dim];
}

static void map_symbols(specializer *s)
{
    const ig_dims *old = s->from->dims;
    memset(s->dims, 0xFF, old->count * sizeof *s->dims);
    s->dims[IG_ZERO] = IG_ZERO;
    for (int i = 0; i < old->symbol_count; i++) {
        ig_dim dim = old->symbols[i].dim;
        s->dims[dim] = ig_dim_symbol(s->b.dims, old->symbols[i].name, ig_dim_low(old, dim),
                                     ig_dim_high(old, dim));
        if (s->bound[dim] != IG_UNBOUND) s->dims[dim] = ig_dim_const(s->b.dims, s->bound[dim]);
    }
}

static ig_type map_type(specializer *s, const ig_type *type)
{
    ig_type mapped = *type;
    for (int axis = 0; axis < type->rank; axis++) mapped.dims[axis] = map_dim(s, type->dims[axis]);
    return mapped;
}

static void *scratch(specializer *s, size_t count, size_t size)
{
    void *memory = ig_arena_array(&s->arena, count, size);
    if (!memory) ig_builder_fail(&s->b, INGOT_OUT_OF_MEMORY, "out of memory");
    return memory;
}

static ig_value **map_values(specializer *s, ig_value *const *values, int count)
{
    ig_value **mapped = scratch(s, count, sizeof *mapped);
    for (int i = 0; mapped && i < count; i++) mapped[i] = s->values[values[i]->id];
    return mapped;
}

static ig_formula map_program(specializer *s, ig_program program, ig_value **inputs, ig_expr *e)
{
    *e = (ig_expr){.b = &s->b};
    if (program.count == 0) return (ig_formula){0};
    for (int i = 0; i < program.count; i++) {
        ig_instr instr = program.instrs[i];
        for (int k = 0; k < instr.arg_count; k++) instr.args[k] = s->registers[instr.args[k]];
        if (instr.op == IG_DIM) instr.dim = map_dim(s, instr.dim);
        s->registers[i] = instr.op == IG_LOAD    ? ig_expr_load(e, inputs[instr.input])
                          : instr.op == IG_FETCH ? ig_expr_fetch(e, inputs[instr.input], instr.args)
                                                 : ig_expr_instr(e, &instr, instr.args);
    }
    return (ig_formula){e, s->registers[program.count - 1]};
}

static ig_value *map_dims_node(specializer *s, const ig_node *node, const ig_type *type)
{
    size_t count = ig_static_count(s->b.dims, type);
    ig_dim *contents = scratch(s, count, sizeof *contents);
    for (size_t i = 0; contents && i < count; i++) contents[i] = map_dim(s, node->contents[i]);
    return contents ? ig_dims_tensor(&s->b, type, contents) : &s->b.placeholder;
}

/* `node` has its new inputs, regions and attributes. */
static ig_value *emit_mapped(specializer *s, const ig_node *node, const ig_type *types)
{
    if (node->op == IG_OP_DIMS) return map_dims_node(s, node, types);
    if (node->op == IG_OP_VIEW)
        return ig_view_of(&s->b, node->inputs[0], &node->view, types->rank, types->dims);
    if (node->epilogue.count == 0) return ig_emit(&s->b, node, types);
    ig_expr before, after;
    ig_formula prologue = map_program(s, node->prologue, node->inputs, &before);
    return ig_emit_with(&s->b, node, types, prologue,
                        map_program(s, node->epilogue, node->inputs, &after));
}

static void map_nodes(specializer *s, const ig_region *region);

static ig_region *map_region(specializer *s, const ig_region *region)
{
    ig_region *mapped = ig_begin_region(&s->b);
    for (int i = 0; i < region->argument_count; i++) {
        ig_type type = map_type(s, &region->arguments[i]->type);
        s->values[region->arguments[i]->id] = ig_region_argument(&s->b, &type);
    }
    map_nodes(s, region);
    ig_end_region(&s->b, map_values(s, region->results, region->result_count),
                  region->result_count);
    return mapped;
}

static void map_node(specializer *s, const ig_node *old)
{
    ig_node node = *old;
    for (int k = 0; k < 2 && old->regions[k]; k++) node.regions[k] = map_region(s, old->regions[k]);
    s->b.origin = old->origin;
    node.inputs = map_values(s, old->inputs, old->input_count);
    ig_type *types = scratch(s, old->output_count, sizeof *types);
    if (!types || !node.inputs || !ig_builder_ok(&s->b)) return;
    for (int i = 0; i < old->output_count; i++) types[i] = map_type(s, &old->outputs[i]->type);
    ig_dim *dims[IG_MAX_ATTRIBUTE_DIMS];
    for (int i = ig_attribute_dims(&node, dims); i-- > 0;) *dims[i] = map_dim(s, *dims[i]);
    ig_value *first = emit_mapped(s, &node, types);
    for (int i = 0; i < old->output_count && ig_builder_ok(&s->b); i++)
        s->values[old->outputs[i]->id] = i == 0 ? first : first->node->outputs[i];
}

static void map_nodes(specializer *s, const ig_region *region)
{
    for (int i = 0; i < region->node_count && ig_builder_ok(&s->b); i++)
        map_node(s, region->nodes[i]);
}

static void map_guard(specializer *s, const ig_guard *guard)
{
    s->b.origin = guard->origin;
    ig_type first = map_type(s, &guard->shapes[0]), second = map_type(s, &guard->shapes[1]);
    ig_dim left = map_dim(s, guard->left), right = map_dim(s, guard->right);
    ig_add_guard(&s->b, guard->kind, left, right, guard->problem, &first, &second);
    if (s->b.error.status == INGOT_INVALID_ARGUMENT)
        ig_blame_inputs(&s->b.error, s->from, (ig_dim[]){guard->left, guard->right}, 2, s->bound);
}

static ingot_status specialize(specializer *s, const ingot_shape *const *shapes, ingot_error *error)
{
    const ig_graph *from = s->from;
    ig_builder *b = &s->b;
    if (!s->bound || !s->dims || !s->pending || !s->values || !s->registers)
        return IG_NO_MEMORY(error);
    ig_unbind_symbols(from->dims, s->bound);
    for (int i = 0; shapes && i < from->input_count; i++)
        if (shapes[i]) IG_TRY(ig_bind_input(from, i, shapes[i], true, s->bound, error));
    map_symbols(s);
    ig_inherit_labels(b, from);
    /* Guards come first, since they explain what would otherwise be a negative size. */
    for (int i = 0; i < from->guard_count && ig_builder_ok(b); i++) map_guard(s, &from->guards[i]);
    map_nodes(s, &from->body);
    IG_TRY(ig_builder_status(b, error));
    for (int i = 0; i < from->input_count; i++)
        ig_name_input(b, from->inputs[i].name, s->values[from->inputs[i].value->id]);
    for (int i = 0; i < from->output_count; i++)
        ig_add_output(b, from->outputs[i].name, s->values[from->outputs[i].value->id]);
    for (int i = 0; i < from->name_count; i++)
        ig_add_name(b, from->names[i].name, s->values[from->names[i].value->id]);
    return ig_builder_status(b, error);
}

ingot_status ig_specialize(const ig_graph *graph, const ingot_shape *const *shapes, ig_graph **out,
                           ingot_error *error)
{
    if (graph->buffer_count)
        return IG_FAIL(error, INGOT_INTERNAL, "a placed graph cannot be specialized");
    ig_graph *copy = ig_graph_create(NULL);
    if (!copy) return IG_NO_MEMORY(error);
    specializer s = {.from = graph};
    ig_builder_init(&s.b, copy);
    size_t dim_count = ig_dims_count(graph->dims);
    s.bound = IG_ARENA_NEW(&s.arena, int64_t, dim_count);
    s.dims = IG_ARENA_NEW(&s.arena, ig_dim, dim_count);
    s.pending = IG_ARENA_NEW(&s.arena, ig_dim, dim_count);
    s.values = IG_ARENA_NEW(&s.arena, ig_value *, graph->value_count);
    s.registers = IG_ARENA_NEW(&s.arena, ig_reg, IG_MAX_INSTRS);
    ingot_status status = specialize(&s, shapes, error);
    ig_arena_free(&s.arena);
    if (status == INGOT_OK)
        *out = copy;
    else
        ig_graph_release(copy);
    return status;
}
