/* Copying a graph into a new pool, with some of its symbols narrowed or made constants. */
#include "base/sizes.h"
#include "graph/binding.h"
#include "graph/building.h"
#include "graph/control.h"
#include "graph/dims_pool.h"
#include "graph/evaluate.h"
#include "graph/shapes.h"

#include <string.h>

#define NOT_YET UINT32_MAX

typedef struct {
    const ig_graph *from;
    ig_builder b;
    ig_arena arena;
    int64_t *low, *high, *bound; /* by old handle: the symbols' ranges, and the fixed values */
    ig_dim *dims;                /* by old handle */
    ig_dim *pending;             /* a stack of old handles */
    ig_value **values;           /* by old id */
    ig_reg *registers;           /* by old instruction */
} specializer;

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
            s->dims[top] = ig_dim_rebuild(s->b.dims, formula, a, b);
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
        if (ig_dim_stage(old, dim) != IG_ZERO) continue;
        int64_t low = s->low[dim] == IG_UNBOUND ? ig_dim_low(old, dim) : s->low[dim];
        int64_t high = s->high[dim] == IG_UNBOUND ? ig_dim_high(old, dim) : s->high[dim];
        s->dims[dim] = low == high ? ig_dim_const(s->b.dims, low)
                                   : ig_dim_symbol(s->b.dims, old->symbols[i].name, low, high);
        s->bound[dim] = low == high ? low : IG_UNBOUND;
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

static void map_guard(specializer *s, const ig_guard *guard)
{
    s->b.origin = guard->origin;
    ig_type first = map_type(s, &guard->shapes[0]), second = map_type(s, &guard->shapes[1]);
    ig_dim left = map_dim(s, guard->left), right = map_dim(s, guard->right);
    ig_add_guard(&s->b, guard->kind, left, right, guard->problem, &first, &second);
    if (s->b.error.status == INGOT_INVALID_ARGUMENT)
        ig_blame_inputs(&s->b.error, s->from, (ig_dim[]){guard->left, guard->right}, 2, s->bound);
}

/* Guards come before nodes, since they explain what would otherwise be a negative size. */
static void map_guards(specializer *s, ig_dim stage)
{
    ig_origin origin = s->b.origin;
    for (int i = 0; i < s->from->guard_count && ig_builder_ok(&s->b); i++)
        if (s->from->guards[i].stage == stage) map_guard(s, &s->from->guards[i]);
    s->b.origin = origin;
}

static void define(specializer *s, ig_dim symbol, ig_dim as)
{
    if (s->dims[symbol] != NOT_YET) return;
    s->dims[symbol] = as;
    map_guards(s, symbol);
}

static ig_dim symbol_like(specializer *s, ig_dim symbol)
{
    const ig_dims *old = s->from->dims;
    return ig_dim_local_symbol(s->b.dims, old->symbols[ig_dim_symbol_index(old, symbol)].name,
                               ig_dim_low(old, symbol), ig_dim_high(old, symbol));
}

/* As a constant where it has become one. */
static ig_value *settled(specializer *s, const ig_value *old)
{
    ig_value *value = s->values[old->id], *folded = ig_fold(&s->b, value);
    return folded ? folded : value;
}

static void map_sizes(specializer *s, const ig_node *old)
{
    ig_value *x = s->values[old->outputs[0]->id] = settled(s, old->inputs[0]);
    const ig_node *constant = ig_made_by(x, IG_OP_CONST);
    size_t count = ig_static_count(s->b.dims, &x->type);
    ig_dim *sizes = scratch(s, count, sizeof *sizes);
    if (!sizes || !ig_builder_ok(&s->b)) return;
    for (size_t i = 0; i < count; i++) {
        ig_dim symbol = old->contents[i];
        int64_t low = ig_dim_low(s->from->dims, symbol), high = ig_dim_high(s->from->dims, symbol);
        int64_t value =
            constant ? ig_get_integer(constant->constant.data, INGOT_INT64, (int64_t)i) : 0;
        sizes[i] = constant ? ig_dim_const(s->b.dims, ig_max(low, ig_min(value, high)))
                            : symbol_like(s, symbol);
    }
    if (!constant) ig_emit_on(&s->b, &(ig_node){.op = IG_OP_SIZES, .contents = sizes}, x, &x->type);
    for (size_t i = 0; i < count; i++) define(s, old->contents[i], sizes[i]);
}

static void map_nodes(specializer *s, const ig_region *region);

static ig_region *map_region(specializer *s, const ig_node *owner, const ig_region *region)
{
    ig_region *mapped = ig_begin_region(&s->b);
    define(s, region->entered, IG_ONE);
    for (int i = 0; i < region->argument_count; i++) {
        const ig_type *old = &region->arguments[i]->type;
        for (int axis = 0; axis < old->rank; axis++)
            if (ig_defines_size(s->from->dims, owner, old->dims[axis]))
                define(s, old->dims[axis], symbol_like(s, old->dims[axis]));
        ig_type type = map_type(s, old);
        s->values[region->arguments[i]->id] = ig_region_argument(&s->b, &type);
    }
    map_nodes(s, region);
    if (ig_builder_ok(&s->b) && owner->op == IG_OP_LOOP)
        s->values[region->results[0]->id] = settled(s, region->results[0]);
    ig_end_region(&s->b, map_values(s, region->results, region->result_count),
                  region->result_count);
    s->b.origin = owner->origin;
    return mapped;
}

static void define_results(specializer *s, const ig_node *old, ig_value *const *results)
{
    for (int i = 0; results && i < old->output_count && ig_builder_ok(&s->b); i++) {
        const ig_type *type = &old->outputs[i]->type;
        for (int axis = 0; axis < type->rank; axis++)
            if (ig_defines_size(s->from->dims, old, type->dims[axis]))
                define(s, type->dims[axis], results[i]->type.dims[axis]);
        ig_type mapped = map_type(s, type);
        s->values[old->outputs[i]->id] =
            ig_coerce(&s->b, results[i], mapped.dims,
                      (ig_complaint){"the results differ in shape", &results[i]->type, &mapped});
    }
}

/* A branch that these shapes do not suit is an error only for a run that takes it. */
static void map_if(specializer *s, const ig_node *old)
{
    ig_value *condition = settled(s, old->inputs[0]);
    ig_dim known;
    if (ig_is_known_size(s->b.dims, condition, &known) && ig_dim_is_const(s->b.dims, known, NULL)) {
        const ig_region *taken = old->regions[known == IG_ZERO];
        define(s, taken->entered, IG_ONE);
        map_nodes(s, taken);
        define_results(s, old, map_values(s, taken->results, taken->result_count));
        return;
    }
    ig_region *branches[2] = {0};
    ingot_error why = {0};
    for (int k = 0; k < 2 && ig_builder_ok(&s->b); k++) {
        branches[k] = map_region(s, old, old->regions[k]);
        if (!ig_builder_ok(&s->b) && why.status == INGOT_OK &&
            ig_abandon_region(&s->b, branches[k], &why))
            branches[k] = NULL;
    }
    for (int k = 0; k < 2 && ig_builder_ok(&s->b); k++)
        if (!branches[k]) branches[k] = ig_failing_branch(&s->b, why.message, branches[!k]);
    if (!ig_builder_ok(&s->b)) return;
    const ig_value *first = ig_if(&s->b, condition, branches[0], branches[1]);
    if (first->node) define_results(s, old, first->node->outputs);
}

static void map_loop(specializer *s, const ig_node *old)
{
    ig_value *limit = settled(s, old->inputs[0]), *start = settled(s, old->inputs[1]);
    ig_value **carried = map_values(s, old->inputs + 2, old->input_count - 2);
    ig_region *body = map_region(s, old, old->regions[0]);
    if (!ig_builder_ok(&s->b)) return;
    const ig_value *first = ig_loop(&s->b, limit, start, carried, old->input_count - 2, body);
    if (first->node) define_results(s, old, first->node->outputs);
}

static void map_plain_node(specializer *s, const ig_node *old)
{
    ig_node node = *old;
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
    for (int i = 0; i < region->node_count && ig_builder_ok(&s->b); i++) {
        const ig_node *old = region->nodes[i];
        s->b.origin = old->origin;
        switch (old->op) {
        case IG_OP_SIZES: map_sizes(s, old); break;
        case IG_OP_IF: map_if(s, old); break;
        case IG_OP_LOOP: map_loop(s, old); break;
        default: map_plain_node(s, old);
        }
    }
}

static ingot_status bind_limits(specializer *s, const ingot_shape *const *shapes, int64_t *limits,
                                ingot_error *error)
{
    ig_unbind_symbols(s->from->dims, limits);
    for (int i = 0; shapes && i < s->from->input_count; i++)
        if (shapes[i]) IG_TRY(ig_bind_input(s->from, i, shapes[i], true, limits, error));
    return INGOT_OK;
}

static ingot_status specialize(specializer *s, const ingot_shape *const *least,
                               const ingot_shape *const *most, ingot_error *error)
{
    const ig_graph *from = s->from;
    ig_builder *b = &s->b;
    if (!s->low || !s->high || !s->bound || !s->dims || !s->pending || !s->values || !s->registers)
        return IG_NO_MEMORY(error);
    ig_unbind_symbols(from->dims, s->bound);
    IG_TRY(bind_limits(s, least, s->low, error));
    IG_TRY(bind_limits(s, most, s->high, error));
    map_symbols(s);
    ig_inherit_labels(b, from);
    map_guards(s, IG_ZERO);
    map_nodes(s, &from->body);
    IG_TRY(ig_builder_status(b, error));
    for (int i = 0; i < from->input_count; i++)
        ig_name_input(b, from->inputs[i].name, s->values[from->inputs[i].value->id]);
    for (int i = 0; i < from->output_count; i++)
        ig_add_output(b, from->outputs[i].name, s->values[from->outputs[i].value->id]);
    for (int i = 0; i < from->name_count; i++)
        if (s->values[from->names[i].value->id])
            ig_add_name(b, from->names[i].name, s->values[from->names[i].value->id]);
    return ig_builder_status(b, error);
}

ingot_status ig_specialize(const ig_graph *graph, const ingot_shape *const *shapes, ig_graph **out,
                           ingot_error *error)
{
    return ig_narrow(graph, shapes, shapes, out, error);
}

ingot_status ig_narrow(const ig_graph *graph, const ingot_shape *const *least,
                       const ingot_shape *const *most, ig_graph **out, ingot_error *error)
{
    if (graph->buffer_count)
        return IG_FAIL(error, graph->is_stored ? INGOT_INVALID_FILE : INGOT_INTERNAL,
                       "the graph is a plan's, and cannot be built from");
    ig_graph *copy = ig_graph_create(NULL);
    if (!copy) return IG_NO_MEMORY(error);
    copy->is_stored = graph->is_stored;
    specializer s = {.from = graph};
    ig_builder_init(&s.b, copy);
    size_t dim_count = ig_dims_count(graph->dims);
    s.low = IG_ARENA_NEW(&s.arena, int64_t, dim_count);
    s.high = IG_ARENA_NEW(&s.arena, int64_t, dim_count);
    s.bound = IG_ARENA_NEW(&s.arena, int64_t, dim_count);
    s.dims = IG_ARENA_NEW(&s.arena, ig_dim, dim_count);
    s.pending = IG_ARENA_NEW(&s.arena, ig_dim, dim_count);
    s.values = IG_ARENA_NEW(&s.arena, ig_value *, graph->value_count);
    s.registers = IG_ARENA_NEW(&s.arena, ig_reg, IG_MAX_INSTRS);
    ingot_status status = specialize(&s, least, most, error);
    ig_arena_free(&s.arena);
    if (status == INGOT_OK)
        *out = copy;
    else
        ig_graph_release(copy);
    return status;
}
