#include "import/onnx/contents.h"

#include "base/sizes.h"

enum { MAX_ELEMENTS = 64 };

typedef struct ig_known {
    bool from_shapes;         /* and constants; false for a region's argument */
    const ig_number *numbers; /* NULL for a leaf, and for what is large or not followed */
    const ig_dim *noted;
    const ig_region *noted_in;
} known;

typedef struct {
    int64_t at[INGOT_MAX_RANK];
} point;

static const ig_number UNKNOWN = {.kind = IG_NUMBER_UNKNOWN};

int64_t ig_onnx_count(const ig_dims *pool, const ig_type *type)
{
    ingot_shape shape;
    int64_t count;
    bool counted =
        ig_static_shape(pool, type, &shape) && ig_checked_product(shape.dims, shape.rank, &count);
    return counted ? count : -1;
}

static bool is_small(const ig_contents *c, const ig_type *type)
{
    int64_t count = ig_onnx_count(c->b->dims, type);
    return count >= 0 && count <= MAX_ELEMENTS;
}

static int64_t size_of(const ig_contents *c, const ig_type *type, int axis)
{
    return ig_dim_const_or(c->b->dims, type->dims[axis], 0);
}

static point point_of(const ig_contents *c, const ig_type *type, int64_t index)
{
    point p = {{0}};
    for (int axis = type->rank - 1; axis >= 0; axis--) {
        int64_t size = ig_max(size_of(c, type, axis), 1);
        p.at[axis] = index % size;
        index /= size;
    }
    return p;
}

static ig_scalar get_scalar(const void *data, ingot_dtype dtype, int64_t index)
{
    if (ig_dtype_is_float(dtype)) return (ig_scalar){.real = ig_get_real(data, dtype, index)};
    return (ig_scalar){.integer = ig_get_integer(data, dtype, index)};
}

static void set_scalar(void *data, ingot_dtype dtype, int64_t index, ig_scalar value)
{
    if (ig_dtype_is_float(dtype))
        ig_set_real(data, dtype, index, value.real);
    else
        ig_set_integer(data, dtype, index, value.integer);
}

static ig_number element(const ig_contents *c, const ig_value *x, int64_t index)
{
    if (!x->node || index >= ig_onnx_count(c->b->dims, &x->type)) return UNKNOWN;
    if (x->node->op == IG_OP_CONST)
        return ig_number_of_scalar(get_scalar(x->node->constant.data, x->type.dtype, index));
    if (x->node->op == IG_OP_DIMS)
        return ig_number_of_dim(c->b->dims, x->type.dtype, x->node->contents[index]);
    const ig_number *numbers = x->id < c->value_count ? c->known[x->id].numbers : NULL;
    return numbers ? numbers[index] : UNKNOWN;
}

static ig_number element_at(const ig_contents *c, const ig_value *x, point p)
{
    if (ig_onnx_count(c->b->dims, &x->type) < 0) return UNKNOWN;
    int64_t index = 0;
    for (int axis = 0; axis < x->type.rank; axis++) {
        int64_t size = size_of(c, &x->type, axis);
        if (p.at[axis] < 0 || p.at[axis] >= size) return UNKNOWN;
        index = index * size + p.at[axis];
    }
    return element(c, x, index);
}

static ig_number fetch(const ig_contents *c, const ig_value *x, const ig_number *indices)
{
    point p = {{0}};
    for (int axis = 0; axis < x->type.rank; axis++) {
        if (indices[axis].kind != IG_NUMBER_CONSTANT) return UNKNOWN;
        p.at[axis] = indices[axis].constant.integer;
    }
    return element_at(c, x, p);
}

/* `registers` has room for the longer of the node's programs. */
static ig_number run(const ig_contents *c, const ig_node *node, ig_program program, point p,
                     ig_number accumulator, ig_number *registers)
{
    ig_dims *pool = c->b->dims;
    for (int i = 0; i < program.count; i++) {
        const ig_instr *instr = &program.instrs[i];
        ig_number args[INGOT_MAX_RANK] = {0}, *result = &registers[i];
        ingot_dtype arg_type = INGOT_NO_DTYPE;
        for (int k = 0; k < instr->arg_count; k++) {
            args[k] = registers[instr->args[k]];
            arg_type = program.instrs[instr->args[k]].type;
        }
        switch (instr->op) {
        case IG_CONST: *result = ig_number_of_scalar(instr->constant); break;
        case IG_COORD:
            *result = ig_number_of_dim(pool, instr->type, ig_dim_const(pool, p.at[instr->axis]));
            break;
        case IG_DIM: *result = ig_number_of_dim(pool, instr->type, instr->dim); break;
        case IG_ACC: *result = accumulator; break;
        case IG_LOAD: *result = element_at(c, node->inputs[instr->input], p); break;
        case IG_FETCH: *result = fetch(c, node->inputs[instr->input], args); break;
        default:
            *result =
                ig_number_apply(pool, instr->op, instr->type, arg_type, args, instr->arg_count);
        }
    }
    return registers[program.count - 1];
}

static ig_number viewed(const ig_contents *c, const ig_node *node, point p)
{
    const ig_view *view = &node->view;
    point source = {{0}};
    for (int axis = 0; axis < node->inputs[0]->type.rank; axis++)
        if (!ig_dim_is_const(c->b->dims, view->start[axis], &source.at[axis])) return UNKNOWN;
    for (int axis = 0; axis < node->outputs[0]->type.rank; axis++) {
        int64_t step;
        if (view->source[axis] < 0) continue;
        if (!ig_dim_is_const(c->b->dims, view->step[axis], &step)) return UNKNOWN;
        source.at[view->source[axis]] += step * p.at[axis];
    }
    return element_at(c, node->inputs[0], source);
}

static ig_number concatenated(const ig_contents *c, const ig_node *node, point p)
{
    int64_t *along = &p.at[node->concat_axis];
    for (int i = 0; i < node->input_count; i++) {
        int64_t size;
        if (!ig_dim_is_const(c->b->dims, node->inputs[i]->type.dims[node->concat_axis], &size))
            break;
        if (*along < size) return element_at(c, node->inputs[i], p);
        *along -= size;
    }
    return UNKNOWN;
}

static ig_number reduced(const ig_contents *c, const ig_node *node, int64_t index,
                         ig_number *registers)
{
    static const ig_scalar_op COMBINE[] = {[IG_REDUCE_SUM] = IG_ADD,
                                           [IG_REDUCE_PRODUCT] = IG_MUL,
                                           [IG_REDUCE_MAX] = IG_MAX,
                                           [IG_REDUCE_MIN] = IG_MIN};
    const ig_type *type = &node->outputs[0]->type;
    ig_type domain = ig_reduce_domain(node);
    if (!is_small(c, &domain)) return UNKNOWN;
    int64_t terms = ig_onnx_count(c->b->dims, &domain) / ig_onnx_count(c->b->dims, type);
    ingot_dtype dtype = node->prologue.instrs[node->prologue.count - 1].type;
    ig_number pair[2] = {UNKNOWN, UNKNOWN};
    if (terms == 0 && node->reduce.kind == IG_REDUCE_PRODUCT)
        pair[0] = ig_number_of_dim(c->b->dims, dtype, IG_ONE);
    for (int64_t i = 0; i < terms; i++) {
        point p = point_of(c, &domain, index * terms + i);
        pair[1] = run(c, node, node->prologue, p, UNKNOWN, registers);
        pair[0] = i ? ig_number_apply(c->b->dims, COMBINE[node->reduce.kind], dtype, dtype, pair, 2)
                    : pair[1];
    }
    return run(c, node, node->epilogue, point_of(c, type, index), pair[0], registers);
}

static ig_number stored(const ig_contents *c, ig_number x, ingot_dtype dtype)
{
    if (!ig_dtype_is_narrow(dtype)) return x;
    return ig_number_apply(c->b->dims, dtype == INGOT_FLOAT16 ? IG_ROUND_F16 : IG_ROUND_BF16,
                           INGOT_FLOAT32, INGOT_FLOAT32, &x, 1);
}

static ig_number computed(const ig_contents *c, const ig_node *node, int64_t index,
                          ig_number *registers)
{
    const ig_type *type = &node->outputs[0]->type;
    point p = point_of(c, type, index);
    switch (node->op) {
    case IG_OP_MAP:
        return stored(c, run(c, node, node->epilogue, p, UNKNOWN, registers), type->dtype);
    case IG_OP_REDUCE: return stored(c, reduced(c, node, index, registers), type->dtype);
    case IG_OP_RESHAPE: return element(c, node->inputs[0], index);
    case IG_OP_VIEW: return viewed(c, node, p);
    case IG_OP_CONCAT: return concatenated(c, node, p);
    default: return UNKNOWN;
    }
}

static const ig_number *compute(ig_contents *c, const ig_node *node)
{
    int64_t count = ig_onnx_count(c->b->dims, &node->outputs[0]->type);
    int64_t longest = ig_max(node->prologue.count, node->epilogue.count);
    ig_number *numbers = IG_ARENA_NEW(c->arena, ig_number, (size_t)(count + longest));
    if (!numbers) ig_builder_fail(c->b, INGOT_OUT_OF_MEMORY, "out of memory");
    for (int64_t i = 0; numbers && i < count; i++)
        numbers[i] = computed(c, node, i, numbers + count);
    return numbers;
}

static void follow(ig_contents *c, const ig_node *node)
{
    bool from_shapes = node->op != IG_OP_INPUT && !ig_is_control(node);
    for (int i = 0; i < node->input_count; i++)
        from_shapes &= c->known[node->inputs[i]->id].from_shapes;
    bool is_leaf = node->op == IG_OP_CONST || node->op == IG_OP_DIMS;
    for (int i = 0; i < node->output_count; i++)
        c->known[node->outputs[i]->id].from_shapes = from_shapes;
    if (from_shapes && !is_leaf && node->output_count == 1 && is_small(c, &node->outputs[0]->type))
        c->known[node->outputs[0]->id].numbers = compute(c, node);
}

/* The regions around it come first. Returns its depth. */
static int follow_region(ig_contents *c, const ig_region *region)
{
    int depth = region->parent ? follow_region(c, region->parent) + 1 : 0;
    int *followed = &c->open[depth].node_count;
    if (c->open[depth].region != region) *followed = 0;
    c->open[depth].region = region;
    while (ig_builder_ok(c->b) && *followed < region->node_count)
        follow(c, region->nodes[(*followed)++]);
    return depth;
}

/* Follows the nodes that are new since the last call. False if the builder has failed. */
static bool catch_up(ig_contents *c)
{
    const ig_graph *graph = c->b->graph;
    for (; c->value_count < graph->value_count; c->value_count++) {
        known *grown = ig_arena_grow(c->arena, c->known, c->value_count, sizeof *grown);
        if (!grown) {
            ig_builder_fail(c->b, INGOT_OUT_OF_MEMORY, "out of memory");
            return false;
        }
        c->known = grown;
    }
    follow_region(c, c->b->region);
    return ig_builder_ok(c->b);
}

bool ig_contents_from_data(ig_contents *contents, const ig_value *x)
{
    return !catch_up(contents) || !contents->known[x->id].from_shapes;
}

ig_number ig_contents_at(ig_contents *contents, const ig_value *x, int64_t index)
{
    return catch_up(contents) ? element(contents, x, index) : UNKNOWN;
}

static ig_value *as_constant(ig_builder *b, const ig_type *type, const ig_number *numbers,
                             int count)
{
    void *data;
    ig_value *value = ig_const_new(b, type, &data);
    for (int i = 0; data && i < count; i++) set_scalar(data, type->dtype, i, numbers[i].constant);
    return value;
}

ig_value *ig_contents_settle(ig_contents *contents, ig_value *x)
{
    if (!catch_up(contents) || !contents->known[x->id].numbers) return x;
    ig_builder *b = contents->b;
    const ig_number *numbers = contents->known[x->id].numbers;
    int count = (int)ig_onnx_count(b->dims, &x->type), constants = 0;
    for (int i = 0; i < count; i++) constants += numbers[i].kind == IG_NUMBER_CONSTANT;
    if (constants == count) return as_constant(b, &x->type, numbers, count);
    if (x->type.dtype != INGOT_INT64 && x->type.dtype != INGOT_INT32) return x;

    ig_dim dims[MAX_ELEMENTS];
    for (int i = 0; i < count; i++) {
        ig_number n = numbers[i];
        if (n.kind == IG_NUMBER_UNKNOWN) return x;
        if (n.kind == IG_NUMBER_CONSTANT && n.constant.integer == IG_DIM_OVERFLOW) return x;
        dims[i] = n.kind == IG_NUMBER_RATIO ? n.over : ig_dim_const(b->dims, n.constant.integer);
    }
    return ig_dims_tensor(b, &x->type, dims);
}

void ig_contents_note(ig_contents *contents, const ig_value *x, const ig_dim *elements)
{
    if (!catch_up(contents)) return;
    contents->known[x->id].noted = elements;
    contents->known[x->id].noted_in = contents->b->region;
}

const ig_dim *ig_contents_recall(const ig_contents *contents, const ig_value *x)
{
    if (x->id >= contents->value_count) return NULL;
    for (const ig_region *region = contents->b->region; region; region = region->parent)
        if (contents->known[x->id].noted_in == region) return contents->known[x->id].noted;
    return NULL;
}
