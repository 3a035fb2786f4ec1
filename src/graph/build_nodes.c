/* Appending nodes as they are: any node, and the leaves. */
#include "base/limits.h"
#include "graph/building.h"

/* How far back to look for a blob that is already held. Holding one twice does no harm. */
enum { RECENT_BLOBS = 8 };

ig_type ig_type_of(ingot_dtype dtype, int rank, const ig_dim *dims)
{
    ig_type type = {.dtype = dtype, .rank = rank};
    for (int axis = 0; axis < rank; axis++) type.dims[axis] = dims[axis];
    return type;
}

static bool check_type(ig_builder *b, const ig_type *type)
{
    if (!ig_check_rank(b, type->rank)) return false;
    const char *problem = ig_type_problem(b->dims, type);
    if (problem)
        ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "a tensor of shape %s %s",
                        ig_shape_phrase(b->dims, type).text, problem);
    return !problem;
}

static bool check_limit(ig_builder *b, ingot_limit limit, double amount)
{
    if (ig_within_limit(limit, amount)) return true;
    ingot_error error = {0};
    ingot_status status = ig_check_limit(limit, amount, &error);
    ig_builder_fail(b, status, "%s", error.message);
    return false;
}

ig_value *ig_new_value(ig_builder *b, const ig_type *type, ig_node *node, bool varies)
{
    bool fits = check_type(b, type) && check_limit(b, INGOT_LIMIT_NODES, b->graph->value_count + 1);
    ig_value *value = fits ? ig_builder_alloc(b, 1, sizeof *value) : NULL;
    if (!value) return &b->placeholder;
    *value = (ig_value){.id = b->graph->value_count++,
                        .varies = varies || !ig_static_shape(b->dims, type, NULL),
                        .type = ig_type_of(type->dtype, type->rank, type->dims),
                        .node = node};
    return value;
}

static void hold_blob(ig_builder *b, ig_blob *blob)
{
    ig_graph *graph = b->graph;
    for (int i = graph->blob_count - 1; i >= 0 && i >= graph->blob_count - RECENT_BLOBS; i--)
        if (graph->blobs[i] == blob) return;
    if (IG_APPEND(b, graph->blobs, graph->blob_count, blob)) ig_blob_retain(blob);
}

static ig_program copy_program(ig_builder *b, ig_program program)
{
    if (program.count == 0) return (ig_program){0};
    return (ig_program){ig_builder_copy(b, program.instrs, program.count, sizeof *program.instrs),
                        program.count};
}

static bool program_varies(const ig_dims *pool, ig_program program)
{
    for (int i = 0; i < program.count; i++)
        if (program.instrs[i].op == IG_DIM && !ig_dim_is_const(pool, program.instrs[i].dim, NULL))
            return true;
    return false;
}

static bool all_const(const ig_dims *pool, const ig_dim *dims, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!ig_dim_is_const(pool, dims[i], NULL)) return false;
    return true;
}

static bool node_varies(const ig_dims *pool, ig_node *node, size_t content_count)
{
    if (node->op == IG_OP_INPUT || ig_is_control(node)) return true;
    if (node->op == IG_OP_DIMS) return !all_const(pool, node->contents, content_count);
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i]->varies) return true;
    ig_dim *dims[IG_MAX_ATTRIBUTE_DIMS];
    for (int i = ig_attribute_dims(node, dims); i-- > 0;)
        if (!ig_dim_is_const(pool, *dims[i], NULL)) return true;
    return program_varies(pool, node->prologue) || program_varies(pool, node->epilogue);
}

ig_value *ig_emit(ig_builder *b, const ig_node *prototype, const ig_type *types)
{
    ig_node *node = ig_builder_ok(b) ? ig_builder_copy(b, prototype, 1, sizeof *node) : NULL;
    if (!node) return &b->placeholder;
    node->origin = ig_merge_origins(b, b->origin, (ig_origin){0});
    node->inputs = ig_builder_copy(b, node->inputs, node->input_count, sizeof *node->inputs);
    node->outputs = ig_builder_alloc(b, node->output_count, sizeof *node->outputs);
    node->prologue = copy_program(b, node->prologue);
    node->epilogue = copy_program(b, node->epilogue);
    if (node->op == IG_OP_CONST && node->constant.owner) hold_blob(b, node->constant.owner);
    if (node->op == IG_OP_PLUGIN) {
        node->plugin.name = ig_builder_string(b, node->plugin.name);
        node->plugin.state = ig_builder_copy(b, node->plugin.state, node->plugin.state_bytes, 1);
    }
    size_t content_count = 0;
    if ((node->op == IG_OP_DIMS || node->op == IG_OP_SIZES) && check_type(b, types)) {
        content_count = ig_static_count(b->dims, types);
        node->contents = ig_builder_copy(b, node->contents, content_count, sizeof *node->contents);
    }
    if (!node->outputs || !ig_builder_ok(b)) return &b->placeholder;
    bool varies = node->op == IG_OP_PLUGIN || node_varies(b->dims, node, content_count);
    for (int i = 0; i < node->output_count; i++)
        node->outputs[i] = ig_new_value(b, &types[i], node, varies);
    bool added = IG_APPEND(b, b->region->nodes, b->region->node_count, node);
    return added && node->output_count > 0 ? node->outputs[0] : &b->placeholder;
}

ig_value *ig_emit_on(ig_builder *b, const ig_node *prototype, ig_value *x, const ig_type *type)
{
    ig_node node = *prototype;
    node.inputs = &x;
    node.input_count = node.output_count = 1;
    return ig_emit(b, &node, type);
}

ig_value *ig_input(ig_builder *b, const char *name, const ig_type *type)
{
    if (!check_type(b, type)) return &b->placeholder;
    if (!ig_suits_input(b->dims, type))
        return ig_fail_on_shapes(b, "an input's sizes must be numbers or plain symbols", type,
                                 NULL);
    ig_value *value = ig_emit(b, &(ig_node){.op = IG_OP_INPUT, .output_count = 1}, type);
    ig_name_input(b, name, value);
    return value;
}

static bool check_static(ig_builder *b, const ig_type *type, size_t *bytes)
{
    if (!check_type(b, type)) return false;
    if (ig_static_bytes(b->dims, type, bytes)) return true;
    ig_fail_on_shapes(b, "a constant must have a fixed shape", type, NULL);
    return false;
}

ig_value *ig_const_in(ig_builder *b, const ig_type *type, ig_blob *owner, const void *data)
{
    size_t bytes;
    if (!check_static(b, type, &bytes)) return &b->placeholder;
    return ig_emit(b, &(ig_node){.op = IG_OP_CONST, .output_count = 1, .constant = {owner, data}},
                   type);
}

ig_value *ig_const_new(ig_builder *b, const ig_type *type, void **data)
{
    *data = NULL;
    size_t bytes;
    if (!check_static(b, type, &bytes) ||
        !check_limit(b, INGOT_LIMIT_CONSTANT_BYTES, (double)bytes))
        return &b->placeholder;
    ig_blob *blob = ig_blob_create(bytes);
    if (!blob)
        return ig_builder_fail(b, INGOT_OUT_OF_MEMORY, "out of memory for a constant of shape %s",
                               ig_shape_phrase(b->dims, type).text);
    ig_value *value = ig_const_in(b, type, blob, blob->data);
    if (ig_builder_ok(b)) *data = blob->data;
    ig_blob_release(blob);
    return value;
}

ig_value *ig_const_real(ig_builder *b, ingot_dtype dtype, double value)
{
    void *data;
    ig_value *constant = ig_const_new(b, &(ig_type){.dtype = dtype}, &data);
    if (data) ig_set_real(data, dtype, 0, value);
    return constant;
}

ig_value *ig_const_integer(ig_builder *b, ingot_dtype dtype, int64_t value)
{
    void *data;
    ig_value *constant = ig_const_new(b, &(ig_type){.dtype = dtype}, &data);
    if (data) ig_set_integer(data, dtype, 0, value);
    return constant;
}

ig_value *ig_dims_tensor(ig_builder *b, const ig_type *type, const ig_dim *contents)
{
    size_t bytes;
    if (!check_static(b, type, &bytes)) return &b->placeholder;
    size_t count = ig_static_count(b->dims, type);
    if (!all_const(b->dims, contents, count))
        return ig_emit(b, &(ig_node){.op = IG_OP_DIMS, .output_count = 1, .contents = contents},
                       type);
    void *data;
    ig_value *constant = ig_const_new(b, type, &data);
    for (size_t i = 0; data && i < count; i++)
        ig_set_integer(data, type->dtype, (int64_t)i, ig_dim_const_or(b->dims, contents[i], 0));
    return constant;
}
