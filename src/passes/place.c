/* Gives every value a place in a buffer, so that views, reshapes and concatenations cost nothing.
 *
 * Going backwards, outputs and concatenations claim their inputs: the kernel that makes one then
 * writes straight to where it is wanted. Going forwards, the unclaimed views follow their sources,
 * and a copy is added wherever a claim was refused or the strides do not fit. */
#include "passes/pass_list.h"
#include "passes/strides.h"

typedef struct {
    ig_place place;
    bool placed;
    bool feeds_conv;
    ig_value *for_convs; /* the copy that convolutions read, where they need one */
} slot;

typedef struct {
    const ig_layout *layouts;
    slot *slots;          /* by old id */
    ig_place *of_outputs; /* by index */
} placement;

static ig_place new_buffer(ig_rewriter *rw, ig_buffer_kind kind, int index, const ig_type *type,
                           ig_layout layout)
{
    ig_graph *graph = rw->b.graph;
    ig_buffer buffer = {kind, index, IG_ZERO};
    ig_place place = ig_place_whole(rw->b.dims, type, &layout, rw->options->target.pixel_alignment,
                                    &buffer.bytes);
    ig_buffer *buffers =
        ig_arena_grow(&graph->arena, graph->buffers, graph->buffer_count, sizeof buffer);
    if (!buffers) {
        ig_builder_fail(&rw->b, INGOT_OUT_OF_MEMORY, "out of memory");
        return place;
    }
    graph->buffers = buffers;
    place.buffer = graph->buffer_count++;
    buffers[place.buffer] = buffer;
    return place;
}

static slot *slot_of(const ig_rewriter *rw, const ig_value *old)
{
    return &((placement *)rw->state)->slots[old->id];
}

static void set_place(ig_rewriter *rw, const ig_value *old, ig_place place)
{
    slot_of(rw, old)->place = place;
    slot_of(rw, old)->placed = true;
}

static bool conv_can_read(const ig_rewriter *rw, const ig_type *type, const ig_place *place)
{
    return ig_lies_in_rows(rw->b.dims, type, place, 1, rw->options->target.pixel_alignment);
}

/* Row-major from the start of its buffer, as a plugin takes its tensors. */
static bool is_plain(const ig_rewriter *rw, const ig_type *type, const ig_place *place)
{
    ig_layout layout = ig_row_major(type->rank);
    ig_place plain = ig_place_whole(rw->b.dims, type, &layout, 1, &(ig_dim){IG_ZERO});
    bool same = place->offset == IG_ZERO;
    for (int axis = 0; axis < type->rank; axis++)
        same &= place->strides[axis] == plain.strides[axis];
    return same;
}

/* Where a view's or a reshape's source must lie, for the result to lie at `place`. */
static bool place_of_source(ig_rewriter *rw, const ig_node *node, const ig_place *place,
                            ig_place *source)
{
    if (node->op == IG_OP_VIEW) return ig_place_under_view(rw->b.dims, node, place, source);
    return ig_place_reshaped(rw->b.dims, &node->outputs[0]->type, place, &node->inputs[0]->type,
                             source);
}

static void claim(ig_rewriter *rw, const ig_value *value, ig_place place)
{
    const slot *s = slot_of(rw, value);
    ig_op op = value->node->op;
    ig_place source;
    if (s->placed || op == IG_OP_CONST ||
        (op == IG_OP_PLUGIN && !is_plain(rw, &value->type, &place)) ||
        (s->feeds_conv && !conv_can_read(rw, &value->type, &place)))
        return;
    if ((op == IG_OP_VIEW || op == IG_OP_RESHAPE) &&
        !place_of_source(rw, value->node, &place, &source))
        return;
    set_place(rw, value, place);
}

/* Where an input of a placed concatenation, view or reshape must lie. Call it for each in turn. */
static ig_place place_of_input(ig_rewriter *rw, const ig_node *old, int input, ig_dim *start)
{
    ig_place whole = slot_of(rw, old->outputs[0])->place, place;
    if (old->op != IG_OP_CONCAT) return place_of_source(rw, old, &whole, &place) ? place : whole;
    const ig_type *part = &old->inputs[input]->type;
    place = ig_place_of_part(rw->b.dims, &whole, part, old->concat_axis, *start);
    *start = ig_dim_add(rw->b.dims, *start, part->dims[old->concat_axis]);
    return place;
}

static void place_backwards(ig_rewriter *rw, const ig_node *node)
{
    const placement *p = rw->state;
    for (int i = 0; i < node->output_count && (ig_is_kernel(node) || node->op == IG_OP_CONCAT);
         i++) {
        const ig_value *result = node->outputs[i];
        if (!slot_of(rw, result)->placed)
            set_place(rw, result,
                      new_buffer(rw, IG_BUFFER_SCRATCH, 0, &result->type, p->layouts[result->id]));
    }
    if (ig_is_kernel(node) || !slot_of(rw, node->outputs[0])->placed) return;
    ig_dim start = IG_ZERO;
    for (int i = 0; i < node->input_count; i++)
        claim(rw, node->inputs[i], place_of_input(rw, node, i, &start));
}

static void make_claims(ig_rewriter *rw)
{
    const ig_graph *old = rw->old;
    placement *p = rw->state = ig_scratch(rw, 1, sizeof *p);
    if (!p) return;
    p->layouts = ig_choose_layouts(rw);
    p->slots = ig_scratch(rw, old->value_count, sizeof *p->slots);
    p->of_outputs = ig_scratch(rw, old->output_count, sizeof *p->of_outputs);
    if (!p->layouts || !p->slots || !p->of_outputs) return;
    for (int n = 0; n < old->body.node_count; n++)
        if (old->body.nodes[n]->op == IG_OP_CONV)
            slot_of(rw, old->body.nodes[n]->inputs[0])->feeds_conv = true;
    for (int i = 0; i < old->input_count; i++) {
        const ig_value *input = old->inputs[i].value;
        set_place(rw, input,
                  new_buffer(rw, IG_BUFFER_INPUT, i, &input->type, ig_row_major(input->type.rank)));
    }
    for (int i = 0; i < old->output_count; i++) {
        const ig_value *output = old->outputs[i].value;
        p->of_outputs[i] =
            new_buffer(rw, IG_BUFFER_OUTPUT, i, &output->type, ig_row_major(output->type.rank));
        claim(rw, output, p->of_outputs[i]);
    }
    for (int n = old->body.node_count - 1; n >= 0; n--)
        if (ig_is_live(rw, old->body.nodes[n])) place_backwards(rw, old->body.nodes[n]);
}

/* The value if it already lies there, else a copy that does. */
static ig_value *at_place(ig_rewriter *rw, ig_value *value, ig_place place)
{
    bool there = value->place.buffer == place.buffer && value->place.offset == place.offset;
    for (int axis = 0; axis < value->type.rank; axis++)
        there &= value->place.strides[axis] == place.strides[axis];
    if (there) return value;
    ig_expr e = {.b = &rw->b};
    ig_node map = {.op = IG_OP_MAP, .output_count = 1};
    ig_value *copy = ig_emit_with(&rw->b, &map, &value->type, (ig_formula){0},
                                  (ig_formula){&e, ig_expr_load(&e, value)});
    copy->place = place;
    return copy;
}

/* An unclaimed reshape lies where its source does, or failing that in a buffer of its own. */
static void follow_reshape(ig_rewriter *rw, const ig_node *node)
{
    const ig_value *x = node->inputs[0], *old = node->outputs[0];
    ig_place place, source;
    if (ig_place_reshaped(rw->b.dims, &x->type, &x->place, &old->type, &place)) {
        set_place(rw, old, place);
        return;
    }
    ig_layout layout = ((placement *)rw->state)->layouts[old->id];
    ig_dim bytes;
    place = ig_place_whole(rw->b.dims, &old->type, &layout, rw->options->target.pixel_alignment,
                           &bytes);
    if (!place_of_source(rw, node, &place, &source)) layout = ig_row_major(old->type.rank);
    set_place(rw, old, new_buffer(rw, IG_BUFFER_SCRATCH, 0, &old->type, layout));
    node->inputs[0] =
        at_place(rw, node->inputs[0], place_of_input(rw, rw->visit, 0, &(ig_dim){IG_ZERO}));
}

static void place_for_conv(ig_rewriter *rw, const ig_node *conv)
{
    ig_value *x = conv->inputs[0], **copy = &slot_of(rw, rw->visit->inputs[0])->for_convs;
    if (conv_can_read(rw, &x->type, &x->place)) return;
    if (!*copy)
        *copy = at_place(
            rw, x, new_buffer(rw, IG_BUFFER_SCRATCH, 0, &x->type, ig_channels_last(x->type.rank)));
    conv->inputs[0] = *copy;
}

static void place_operands(ig_rewriter *rw, const ig_node *node)
{
    for (int i = 0; i < ig_operand_count(node); i++) {
        ig_value *x = node->inputs[i];
        if (node->op == IG_OP_PLUGIN
                ? is_plain(rw, &x->type, &x->place)
                : ig_lies_in_rows(rw->b.dims, &x->type, &x->place, x->type.rank - 1,
                                  rw->options->target.pixel_alignment))
            continue;
        node->inputs[i] = at_place(
            rw, x, new_buffer(rw, IG_BUFFER_SCRATCH, 0, &x->type, ig_row_major(x->type.rank)));
    }
}

static ig_value *place_forwards(ig_rewriter *rw, const ig_node *node)
{
    const ig_value *old = node->outputs[0];
    if (node->op == IG_OP_CONST) {
        set_place(rw, old,
                  new_buffer(rw, IG_BUFFER_CONST, 0, &old->type, ig_row_major(old->type.rank)));
    } else if (node->op == IG_OP_CONV) {
        place_for_conv(rw, node);
    } else if (node->op == IG_OP_PLUGIN || node->op == IG_OP_ATTENTION) {
        place_operands(rw, node);
    } else if (!slot_of(rw, old)->placed) {
        if (node->op == IG_OP_RESHAPE)
            follow_reshape(rw, node);
        else
            set_place(rw, old, ig_place_of_view(rw->b.dims, node, &node->inputs[0]->place));
    } else if (!ig_is_kernel(node)) {
        ig_dim start = IG_ZERO;
        for (int i = 0; i < node->input_count; i++)
            node->inputs[i] =
                at_place(rw, node->inputs[i], place_of_input(rw, rw->visit, i, &start));
    }
    ig_value *first = ig_keep(rw, node, NULL);
    for (int i = 0; i < node->output_count && ig_builder_ok(&rw->b); i++)
        first->node->outputs[i]->place = slot_of(rw, node->outputs[i])->place;
    return first;
}

static ig_value *place_output(ig_rewriter *rw, int index, ig_value *value)
{
    return at_place(rw, value, ((placement *)rw->state)->of_outputs[index]);
}

const ig_pass ig_pass_place = {"place", make_claims, place_forwards, place_output, NULL};
