#include "graph/dump.h"

#include "base/hash.h"
#include "graph/attributes.h"

#include <inttypes.h>

/* Larger constants are not shown. */
enum { SHOWN_ELEMENTS = 8 };

typedef struct {
    const ig_graph *graph;
    const ig_dims *pool;
    ig_text *out;
    bool signature;
} dumper;

#define PUT(d, ...) ig_text_printf((d)->out, __VA_ARGS__)

static void put_dim(const dumper *d, ig_dim dim)
{
    if (dim >= ig_dims_count(d->pool))
        PUT(d, "?");
    else if (d->signature)
        ig_dim_print_nameless(d->pool, dim, d->out);
    else
        ig_dim_print(d->pool, dim, d->out);
}

static void put_dims(const dumper *d, const char *label, const ig_dim *dims, size_t count)
{
    PUT(d, "%s[", label);
    for (size_t i = 0; i < count; i++) {
        if (i) PUT(d, ", ");
        put_dim(d, dims[i]);
    }
    PUT(d, "]");
}

static void put_integers(const dumper *d, const char *label, const int64_t *values, int count)
{
    PUT(d, "%s[", label);
    for (int i = 0; i < count; i++) PUT(d, "%s%" PRId64, i ? ", " : "", values[i]);
    PUT(d, "]");
}

static void put_axes(const dumper *d, unsigned axes)
{
    int64_t list[INGOT_MAX_RANK];
    int count = 0;
    for (int axis = 0; axis < INGOT_MAX_RANK; axis++)
        if (axes >> axis & 1) list[count++] = axis;
    put_integers(d, " axes=", list, count);
}

/* With enough digits to tell any two values apart. */
static void put_scalar(const dumper *d, ingot_dtype dtype, ig_scalar value)
{
    if (ig_dtype_is_float(dtype))
        PUT(d, "%.*g", dtype == INGOT_FLOAT64 ? 17 : 9, value.real);
    else if (dtype == INGOT_UINT64)
        PUT(d, "%" PRIu64, (uint64_t)value.integer);
    else
        PUT(d, "%" PRId64, value.integer);
}

static void put_type_and_place(const dumper *d, const ig_value *value)
{
    put_dims(d, ingot_dtype_name(value->type.dtype), value->type.dims, value->type.rank);
    if (!d->signature && d->graph->buffer_count == 0) return;
    if (!d->signature) PUT(d, " buffer=%d", value->place.buffer);
    PUT(d, " offset=");
    put_dim(d, value->place.offset);
    put_dims(d, " strides=", value->place.strides, value->type.rank);
}

static void put_values(const dumper *d, ig_value *const *values, int count, bool defining)
{
    for (int i = 0; i < count; i++) {
        if (i) PUT(d, ", ");
        if (!d->signature) PUT(d, "%%%" PRIu32 "%s", values[i]->id, defining ? ": " : "");
        if (d->signature || defining) put_type_and_place(d, values[i]);
    }
}

static void put_instr(const dumper *d, const ig_instr *instr)
{
    PUT(d, "%s.%s", ig_scalar_op_name(instr->op), ingot_dtype_name(instr->type));
    if (instr->op == IG_CONST || instr->op == IG_DIM) PUT(d, " ");
    if (instr->op == IG_CONST) put_scalar(d, instr->type, instr->constant);
    if (instr->op == IG_DIM) put_dim(d, instr->dim);
    if (instr->op == IG_COORD) PUT(d, " %d", instr->axis);
    if (instr->op == IG_LOAD || instr->op == IG_FETCH) PUT(d, " in%d", instr->input);
    for (int i = 0; i < instr->arg_count; i++) PUT(d, " r%d", instr->args[i]);
}

static void put_program(const dumper *d, ig_program program)
{
    for (int i = 0; i < program.count; i++) {
        PUT(d, "%sr%d = ", i ? "; " : " {", i);
        put_instr(d, &program.instrs[i]);
    }
    if (program.count) PUT(d, "}");
}

static void put_constant(const dumper *d, const ig_node *node)
{
    const ig_type *type = &node->outputs[0]->type;
    size_t count = ig_static_count(d->pool, type);
    if (d->signature || !node->constant.data || count > SHOWN_ELEMENTS) return;
    PUT(d, " [");
    for (int64_t i = 0; i < (int64_t)count; i++) {
        ig_scalar value = {.integer = ig_get_integer(node->constant.data, type->dtype, i)};
        if (ig_dtype_is_float(type->dtype))
            value.real = ig_get_real(node->constant.data, type->dtype, i);
        if (i) PUT(d, ", ");
        put_scalar(d, type->dtype, value);
    }
    PUT(d, "]");
}

static void put_view(const dumper *d, const ig_node *node)
{
    int rank = node->outputs[0]->type.rank;
    int64_t sources[INGOT_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) sources[axis] = node->view.source[axis];
    put_integers(d, " source=", sources, rank);
    put_dims(d, " step=", node->view.step, rank);
    put_dims(d, " start=", node->view.start, node->inputs[0]->type.rank);
}

static void put_window(const dumper *d, const ig_window *window)
{
    put_integers(d, " taps=", window->taps, window->rank);
    put_integers(d, " stride=", window->stride, window->rank);
    put_integers(d, " dilation=", window->dilation, window->rank);
    put_dims(d, " before=", window->before, window->rank);
    put_dims(d, " after=", window->after, window->rank);
}

static void put_pad(const dumper *d, const ig_pad *pad, const ig_type *type)
{
    PUT(d, " %s", ig_enum_name(&ig_pad_mode_names, (int)pad->mode));
    put_dims(d, " before=", pad->before, type->rank);
    if (pad->mode != IG_PAD_CONSTANT) return;
    PUT(d, " fill=");
    put_scalar(d, type->dtype, pad->fill);
}

static void put_resize(const dumper *d, const ig_resize *resize)
{
    PUT(d, " %s %s", ig_enum_name(&ig_resize_mode_names, (int)resize->mode),
        ig_enum_name(&ig_resize_mapping_names, (int)resize->mapping));
    if (resize->mode == IG_RESIZE_NEAREST)
        PUT(d, " %s", ig_enum_name(&ig_resize_rounding_names, (int)resize->rounding));
    if (resize->mode == IG_RESIZE_CUBIC) PUT(d, " a=%.9g", resize->cubic_a);
    if (resize->exclude_outside) PUT(d, " exclude_outside");
    put_axes(d, resize->axes);
    PUT(d, " scales=[");
    for (int axis = 0, shown = 0; axis < INGOT_MAX_RANK; axis++)
        if (resize->axes >> axis & 1) PUT(d, "%s%.9g", shown++ ? ", " : "", resize->scales[axis]);
    PUT(d, "]");
}

static void put_frames(const dumper *d, const ingot_frame_target *target)
{
    PUT(d, " %s fill=%.9g",
        target->channels == INGOT_PIXELS_RGB   ? "rgb"
        : target->channels == INGOT_PIXELS_BGR ? "bgr"
                                               : "grey",
        target->fill);
    for (int channel = 0; channel < 3; channel++)
        PUT(d, " *%.9g%+.9g", target->scale[channel], target->shift[channel]);
    if (target->sampling == INGOT_SAMPLE_CORNERS) PUT(d, " align_corners");
}

static void put_attributes(const dumper *d, const ig_node *node)
{
    switch (node->op) {
    case IG_OP_CONST: put_constant(d, node); break;
    case IG_OP_DIMS:
    case IG_OP_SIZES:
        put_dims(d, " ", node->contents, ig_static_count(d->pool, &node->outputs[0]->type));
        break;
    case IG_OP_REDUCE:
        PUT(d, " %s", ig_enum_name(&ig_reduce_kind_names, (int)node->reduce.kind));
        put_dims(d, " extents=", node->reduce.extents, node->reduce.rank);
        break;
    case IG_OP_VIEW: put_view(d, node); break;
    case IG_OP_CONCAT: PUT(d, " axis=%d", node->concat_axis); break;
    case IG_OP_CONV:
        PUT(d, "%s groups=%" PRId64, node->conv.transposed ? " transposed" : "", node->conv.groups);
        if (node->conv.quantized) PUT(d, " zero_point=%d", node->conv.zero_point);
        put_window(d, &node->conv.window);
        break;
    case IG_OP_PAD: put_pad(d, &node->pad, &node->outputs[0]->type); break;
    case IG_OP_SOFTMAX: put_axes(d, node->normalize.axes); break;
    case IG_OP_NORM:
        put_axes(d, node->normalize.axes);
        PUT(d, " epsilon=%.9g", node->normalize.epsilon);
        break;
    case IG_OP_POOL:
        PUT(d, " %s", ig_enum_name(&ig_pool_kind_names, (int)node->pool.kind));
        put_window(d, &node->pool.window);
        break;
    case IG_OP_RESIZE: put_resize(d, &node->resize); break;
    case IG_OP_NMS:
        PUT(d, node->overlap.format == INGOT_BOX_CENTRE ? " centre" : " corners");
        if (node->overlap.distance_power != 0)
            PUT(d, " distance_power=%.9g", node->overlap.distance_power);
        break;
    case IG_OP_SCATTER:
    case IG_OP_PREFIX:
        PUT(d, " %s",
            node->irregular.replaces
                ? "replace"
                : ig_enum_name(&ig_reduce_kind_names, (int)node->irregular.kind));
        break;
    case IG_OP_SORT: PUT(d, node->irregular.descending ? " descending" : " ascending"); break;
    case IG_OP_PLUGIN:
        PUT(d, " %s state=%016" PRIx64, node->plugin.name,
            ig_hash(node->plugin.state, node->plugin.state_bytes, node->plugin.state_version));
        break;
    case IG_OP_FRAMES: put_frames(d, &node->frames); break;
    default: break;
    }
}

static void put_node(const dumper *d, const ig_node *node)
{
    put_values(d, node->outputs, node->output_count, true);
    PUT(d, " = %s(", ig_op_name(node->op));
    put_values(d, node->inputs, node->input_count, false);
    PUT(d, ")");
    put_attributes(d, node);
    put_program(d, node->prologue);
    put_program(d, node->epilogue);
}

static void put_nodes(const dumper *d, const ig_region *region, int indent);

static void put_region(const dumper *d, const ig_region *region, int indent)
{
    PUT(d, "%*sregion(", indent, "");
    put_values(d, region->arguments, region->argument_count, true);
    PUT(d, ")\n");
    put_nodes(d, region, indent + 2);
    PUT(d, "%*syield ", indent + 2, "");
    put_values(d, region->results, region->result_count, false);
    PUT(d, "\n");
}

static void put_nodes(const dumper *d, const ig_region *region, int indent)
{
    for (int i = 0; i < region->node_count; i++) {
        const ig_node *node = region->nodes[i];
        PUT(d, "%*s", indent, "");
        put_node(d, node);
        if (node->origin.count > 0) {
            PUT(d, "  # ");
            ig_dump_origin(d->graph, node->origin, d->out);
        }
        if (node->origin.count > 1) PUT(d, " and %d more", node->origin.count - 1);
        PUT(d, "\n");
        for (int k = 0; k < 2 && node->regions[k]; k++) put_region(d, node->regions[k], indent + 2);
    }
}

static void put_named(const dumper *d, const char *label, const ig_named *list, int count)
{
    for (int i = 0; i < count; i++)
        PUT(d, "%s '%s' %%%" PRIu32 "\n", label, list[i].name, list[i].value->id);
}

void ig_dump_graph(const ig_graph *graph, ig_text *out)
{
    const dumper d = {graph, graph->dims, out, false};
    put_named(&d, "input", graph->inputs, graph->input_count);
    for (int i = 0; i < graph->guard_count; i++) {
        const ig_guard *guard = &graph->guards[i];
        PUT(&d, "guard %s", ig_enum_name(&ig_guard_kind_names, (int)guard->kind));
        put_dims(&d, " ", (ig_dim[]){guard->left, guard->right}, 2);
        PUT(&d, "  # %s\n", guard->problem);
    }
    for (int i = 0; i < graph->buffer_count; i++) {
        const ig_buffer *buffer = &graph->buffers[i];
        PUT(&d, "buffer %d: %s", i, ig_enum_name(&ig_buffer_kind_names, (int)buffer->kind));
        if (buffer->kind == IG_BUFFER_INPUT || buffer->kind == IG_BUFFER_OUTPUT)
            PUT(&d, " %d", buffer->index);
        PUT(&d, " bytes=");
        put_dim(&d, buffer->bytes);
        PUT(&d, "\n");
    }
    put_nodes(&d, &graph->body, 0);
    put_named(&d, "output", graph->outputs, graph->output_count);
}

void ig_dump_signature(const ig_graph *graph, const ig_node *node, ig_text *out)
{
    put_node(&(dumper){graph, graph->dims, out, true}, node);
}

void ig_dump_shape(const ig_dims *pool, const ig_type *type, ig_text *out)
{
    put_dims(&(dumper){.pool = pool, .out = out}, "", type->dims, type->rank);
}

void ig_dump_origin(const ig_graph *graph, ig_origin origin, ig_text *out)
{
    if (origin.count < 1 || origin.sources[0] >= (uint32_t)graph->source_count) {
        ig_text_printf(out, "an unnamed node");
        return;
    }
    const ig_source *source = &graph->sources[origin.sources[0]];
    if (*source->name)
        ig_text_printf(out, "node '%s' (%s)", source->name, source->op_type);
    else
        ig_text_printf(out, "an unnamed node (%s)", source->op_type);
}
