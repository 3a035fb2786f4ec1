/* Optimizes each segment of a graph alone, and joins the results into one placed graph.
 *
 * What passes from one segment to another, or through a control node, lies dense in a held buffer
 * of its own, or else in an input or an output. */
#include "passes/segments.h"

#include "graph/building.h"
#include "graph/control.h"
#include "graph/verify.h"
#include "passes/outline.h"
#include "passes/pass_list.h"
#include "passes/strides.h"

typedef struct {
    const ig_graph *old;
    ig_pass_options options; /* of the segments */
    ig_builder b;            /* of the joined graph */
    ig_arena arena;
    ig_cut cut;
    ig_value **copies; /* by old id, in the segment being extracted */
} joiner;

static void *scratch(joiner *j, size_t count, size_t size)
{
    void *memory = ig_arena_array(&j->arena, count, size);
    if (!memory) ig_builder_fail(&j->b, INGOT_OUT_OF_MEMORY, "out of memory");
    return memory;
}

/* Emits the node on the copies of its inputs, and notes the copies of its results. */
static const ig_node *copy_node(joiner *j, ig_builder *b, const ig_node *node, ig_value **copies)
{
    ig_node copy = *node;
    copy.inputs = scratch(j, node->input_count, sizeof *copy.inputs);
    ig_type *types = scratch(j, node->output_count, sizeof *types);
    if (!copy.inputs || !types) return NULL;
    for (int i = 0; i < node->input_count; i++) copy.inputs[i] = copies[node->inputs[i]->id];
    for (int i = 0; i < node->output_count; i++) types[i] = node->outputs[i]->type;
    b->origin = node->origin;
    const ig_node *emitted = ig_emit(b, &copy, types)->node;
    for (int i = 0; i < node->output_count; i++)
        copies[node->outputs[i]->id] = emitted ? emitted->outputs[i] : &b->placeholder;
    return emitted;
}

static ig_value *as_dtype(ig_builder *b, ig_value *value, ingot_dtype dtype)
{
    return value->type.dtype == dtype ? value : ig_copy(b, value, dtype);
}

static ingot_status extract(joiner *j, const ig_part *part, ig_graph *segment, ingot_error *error)
{
    ig_builder b;
    ig_builder_init(&b, segment);
    segment->is_segment = true;
    ig_inherit_labels(&b, j->old);
    for (int i = 0; i < part->import_count; i++) {
        const ig_value *old = part->imports[i];
        ig_value *input = ig_emit(&b, &(ig_node){.op = IG_OP_INPUT, .output_count = 1},
                                  &j->cut.twins[old->id]->type);
        ig_name_input(&b, "", input);
        j->copies[old->id] = as_dtype(&b, input, old->type.dtype);
    }
    for (int i = 0; i < part->node_count && ig_builder_ok(&j->b); i++)
        copy_node(j, &b, part->nodes[i], j->copies);
    IG_TRY(ig_builder_status(&j->b, error));
    for (int i = 0; i < part->export_count; i++) {
        const ig_export *export = &part->exports[i];
        ig_add_output(&b, "", as_dtype(&b, j->copies[export->value->id], export->dtype));
    }
    return ig_builder_status(&b, error);
}

static int add_buffer(joiner *j, ig_buffer buffer)
{
    IG_APPEND(&j->b, j->b.graph->buffers, j->b.graph->buffer_count, buffer);
    return j->b.graph->buffer_count - 1;
}

static int join_buffer(joiner *j, const ig_part *part, ig_buffer buffer)
{
    if (buffer.kind == IG_BUFFER_INPUT)
        return j->cut.twins[part->imports[buffer.index]->id]->place.buffer;
    if (buffer.kind == IG_BUFFER_OUTPUT) {
        buffer.index = part->exports[buffer.index].output;
        if (buffer.index < 0) buffer.kind = IG_BUFFER_HELD;
    }
    return add_buffer(j, buffer);
}

static void join_segment(joiner *j, const ig_part *part, const ig_graph *placed)
{
    int *buffers = scratch(j, placed->buffer_count, sizeof *buffers);
    ig_value **copies = scratch(j, placed->value_count, sizeof *copies);
    if (!buffers || !copies) return;
    for (int i = 0; i < placed->buffer_count; i++)
        buffers[i] = join_buffer(j, part, placed->buffers[i]);
    for (int i = 0; i < placed->input_count; i++)
        copies[placed->inputs[i].value->id] = j->cut.twins[part->imports[i]->id];
    for (int n = 0; n < placed->body.node_count; n++) {
        const ig_node *node = placed->body.nodes[n];
        if (node->op == IG_OP_INPUT) continue;
        const ig_node *copy = copy_node(j, &j->b, node, copies);
        if (!copy) return;
        for (int i = 0; i < node->output_count; i++) {
            copy->outputs[i]->place = node->outputs[i]->place;
            copy->outputs[i]->place.buffer = buffers[node->outputs[i]->place.buffer];
        }
    }
    for (int i = 0; i < placed->output_count; i++)
        *part->exports[i].twin = copies[placed->outputs[i].value->id];
}

static void add_segment(joiner *j, const ig_part *part)
{
    if (part->export_count == 0) return;
    ingot_error error;
    ig_graph *segment = ig_graph_create(j->b.dims), *placed = NULL;
    ingot_status status = segment ? extract(j, part, segment, &error) : IG_NO_MEMORY(&error);
    if (status == INGOT_OK) status = ig_optimize_straight(segment, &j->options, &placed, &error);
    if (status == INGOT_OK)
        join_segment(j, part, placed);
    else
        j->b.error = error;
    j->b.origin = (ig_origin){0}; /* it lies in the segment's memory */
    ig_graph_release(placed);
    ig_graph_release(segment);
}

static ig_value *give_buffer(joiner *j, ig_value *value, ig_buffer buffer)
{
    ig_layout layout = ig_row_major(value->type.rank);
    value->place = ig_place_whole(j->b.dims, &value->type, &layout,
                                  j->options.target.pixel_alignment, &buffer.bytes);
    value->place.buffer = add_buffer(j, buffer);
    return value;
}

static ig_value *hold(joiner *j, ig_value *value)
{
    return give_buffer(j, value, (ig_buffer){IG_BUFFER_HELD, -1, IG_ZERO});
}

static ig_value **join_operands(joiner *j, const ig_part *part, ig_value *const *old, int count)
{
    ig_value **values = scratch(j, count, sizeof *values);
    for (int i = 0; values && i < count && ig_builder_ok(&j->b); i++) {
        ig_dim size;
        ig_node known = {.op = IG_OP_DIMS, .output_count = 1, .contents = &size};
        if (part->operands[i])
            values[i] = *part->operands[i];
        else if (ig_is_known_size(j->b.dims, old[i], &size))
            values[i] = hold(j, ig_emit(&j->b, &known, &old[i]->type));
    }
    return values;
}

static void join_parts(joiner *j, const ig_outline *outline);

static ig_region *join_region(joiner *j, const ig_outline *outline)
{
    const ig_region *old = outline->region;
    ig_region *region = ig_open_region(&j->b, old->entered);
    for (int i = 0; i < old->argument_count; i++)
        j->cut.twins[old->arguments[i]->id] =
            hold(j, ig_region_argument(&j->b, &old->arguments[i]->type));
    join_parts(j, outline);
    const ig_part *last = &outline->parts[outline->part_count - 1];
    ig_end_region(&j->b, join_operands(j, last, old->results, old->result_count),
                  old->result_count);
    return region;
}

static void join_control(joiner *j, const ig_part *part)
{
    const ig_node *old = part->control;
    ig_node node = *old;
    node.inputs = join_operands(j, part, old->inputs, old->input_count);
    for (int k = 0; k < 2 && part->regions[k]; k++)
        node.regions[k] = join_region(j, part->regions[k]);
    ig_type *types = scratch(j, old->output_count, sizeof *types);
    for (int i = 0; types && i < old->output_count; i++) types[i] = old->outputs[i]->type;
    j->b.origin = old->origin;
    const ig_node *joined = ig_emit(&j->b, &node, types)->node;
    for (int i = 0; joined && i < old->output_count; i++)
        j->cut.twins[old->outputs[i]->id] = hold(j, joined->outputs[i]);
}

static void join_parts(joiner *j, const ig_outline *outline)
{
    for (int i = 0; i < outline->part_count && ig_builder_ok(&j->b); i++) {
        add_segment(j, &outline->parts[i]);
        if (outline->parts[i].control && ig_builder_ok(&j->b)) join_control(j, &outline->parts[i]);
    }
}

static ingot_status join(joiner *j, ingot_dtype io_type, ingot_error *error)
{
    const ig_graph *old = j->old;
    j->copies = scratch(j, old->value_count, sizeof *j->copies);
    if (!j->copies || !ig_cut_graph(old, io_type, &j->arena, &j->cut)) return IG_NO_MEMORY(error);
    ig_inherit(&j->b, old);
    for (int i = 0; i < old->input_count; i++) {
        ig_type type = old->inputs[i].value->type;
        type.dtype = ig_io_dtype(io_type, type.dtype);
        j->cut.twins[old->inputs[i].value->id] =
            give_buffer(j, ig_input(&j->b, old->inputs[i].name, &type),
                        (ig_buffer){IG_BUFFER_INPUT, i, IG_ZERO});
    }
    join_parts(j, j->cut.body);
    for (int i = 0; i < old->output_count && ig_builder_ok(&j->b); i++)
        ig_add_output(&j->b, old->outputs[i].name, *j->cut.outputs[i]);
    IG_TRY(ig_builder_status(&j->b, error));
    return ig_verify(j->b.graph, error);
}

ingot_status ig_optimize_segments(ig_graph *graph, const ig_pass_options *options, ig_graph **out,
                                  ingot_error *error)
{
    ig_graph *joined = ig_graph_create(graph->dims);
    if (!joined) return IG_NO_MEMORY(error);
    joiner j = {.old = graph, .options = *options};
    j.options.io_type = INGOT_NO_DTYPE;
    ig_builder_init(&j.b, joined);
    ingot_status status = join(&j, options->io_type, error);
    ig_arena_free(&j.arena);
    if (status == INGOT_OK)
        *out = joined;
    else
        ig_graph_release(joined);
    return status;
}
