#include "import/tensorflow/loops.h"

#include "graph/building.h"

#define GOT(letter) IG_TF_CAPTURED(c, letter)

enum { MAX_STEPS_TO_ENTER = 4096, MAX_CONDITIONS = 4 };

ig_value *ig_tf_refuse_loop(ig_tf_lowering *op, const ig_tf_node *within, const char *why)
{
    const ig_tf_node *node = within;
    for (int i = 0; i < MAX_STEPS_TO_ENTER && !ig_tf_is(node, "Enter") && node->input_count; i++) {
        const ig_tf_node *next = node->inputs[0].node;
        for (int k = 0; !ig_tf_is(node, "Merge") && k < node->input_count; k++)
            if (node->inputs[k].node->state == IG_TF_PER_TRIP) next = node->inputs[k].node;
        if (ig_tf_is(next, "NextIteration") && node->input_count > 1) next = node->inputs[1].node;
        node = next;
    }
    op->b->origin = (ig_origin){0};
    return IG_REFUSE(op,
                     "the loop '%s' is not supported: at node '%s' (%s), %s. Ingot takes the loops "
                     "that resize each picture of a batch or run the Object Detection API's NMS on "
                     "it; convert other graphs with tf2onnx",
                     ig_tf_string(op, node, "frame_name", node->name), within->name, within->op,
                     why);
}

static bool is_size(ig_tf_lowering *op, ig_tf_edge edge, ig_dim *size)
{
    ig_value *x = ig_tf_value(ig_tf_source(edge));
    if (!x || ig_onnx_count(op->b->dims, &x->type) != 1) return false;
    const ig_dim *items = ig_tf_sizes(op, x, "size", 1);
    if (items) *size = *items;
    return items != NULL;
}

static bool is_trip_count(ig_tf_lowering *op, const ig_tf_loop *loop, ig_tf_edge edge)
{
    ig_dim size;
    return is_size(op, edge, &size) && size == loop->trips;
}

/* Whether the Merge counts this loop's trips from 0. */
static bool is_counter(ig_tf_lowering *op, const ig_tf_loop *loop, ig_tf_edge merge)
{
    ig_tf_captures c = {0};
    GOT('c').node = loop->condition;
    return ig_tf_match(op, merge, "m=Merge(Enter(0),NextIteration(Add(Switch:1(m,c),1)))", &c);
}

static bool is_trip_number(ig_tf_lowering *op, const ig_tf_loop *loop, ig_tf_edge edge)
{
    ig_tf_captures c = {0};
    return ig_tf_match(op, edge, "Switch:1(m,_)", &c) && is_counter(op, loop, GOT('m'));
}

static bool stops_after_the_batch(ig_tf_lowering *op, const ig_tf_loop *loop, ig_tf_edge test,
                                  int depth)
{
    ig_tf_captures c = {0};
    if (depth < MAX_CONDITIONS && ig_tf_match(op, test, "LogicalAnd(a,b)", &c))
        return stops_after_the_batch(op, loop, GOT('a'), depth + 1) &&
               stops_after_the_batch(op, loop, GOT('b'), depth + 1);
    return ig_tf_match(op, test, "Less(m,n)", &c) && is_counter(op, loop, GOT('m')) &&
           is_trip_count(op, loop, GOT('n'));
}

static bool lists_every_trip(ig_tf_lowering *op, const ig_tf_loop *loop, ig_tf_edge indices)
{
    ig_tf_captures c = {0};
    if (ig_tf_match(op, indices, "Range(0,n,1)", &c)) return is_trip_count(op, loop, GOT('n'));
    const ig_value *list = ig_tf_constant(op, indices);
    if (!list || list->type.rank != 1 || list->type.dims[0] != loop->trips) return false;
    for (int64_t i = 0; i < ig_onnx_count(op->b->dims, &list->type); i++)
        if (ig_get_integer(list->node->constant.data, list->type.dtype, i) != i) return false;
    return true;
}

ig_value *ig_tf_whole_batch(ig_tf_lowering *op, const ig_tf_loop *loop, ig_tf_edge edge)
{
    ig_tf_captures c = {0};
    if (!ig_tf_match(op, edge, "TensorArrayRead(a,i,TensorArrayScatter(a,r,x,_))", &c) ||
        !is_trip_number(op, loop, GOT('i')))
        return NULL;
    ig_value *x = ig_tf_value(GOT('x'));
    if (!x || x->type.rank == 0) return NULL;
    ig_tf_loop over_rows = {loop->condition, x->type.dims[0]};
    if (!lists_every_trip(op, &over_rows, GOT('r'))) return NULL;
    ig_type type = x->type;
    type.dims[0] = loop->trips;
    return ig_coerce(op->b, x, type.dims,
                     (ig_complaint){"a loop's inputs differ in their batch", &x->type, &type});
}

/* Whether a Squeeze drops the first axis alone, of a result whose other axes are x's. */
static bool drops_first_axis(ig_tf_lowering *op, ig_tf_node *squeeze, const ig_value *x)
{
    ig_tf_lowering of = *op;
    of.node = squeeze;
    ig_tf_list axes = ig_tf_ints(&of, "squeeze_dims");
    for (int axis = 1; !axes.count && axis < x->type.rank; axis++)
        if (ig_dim_low(op->b->dims, x->type.dims[axis]) < 2) return false;
    return !axes.count || (axes.count == 1 && axes.items[0] == 0);
}

/* A row of a tensor, resized or not; else NULL. */
static ig_value *lower_pictures(ig_tf_lowering *op, const ig_tf_loop *loop, ig_tf_edge edge)
{
    ig_tf_captures c = {0};
    if (!ig_tf_match(op, edge, "q=Squeeze(ExpandDims(x,0))", &c) &&
        !ig_tf_match(op, edge, "q=Squeeze(r=ResizeBilinear(ExpandDims(x,0),s))", &c) &&
        !ig_tf_match(op, edge, "q=Squeeze(r=ResizeNearestNeighbor(ExpandDims(x,0),s))", &c))
        return ig_tf_whole_batch(op, loop, edge);
    ig_value *x = ig_tf_whole_batch(op, loop, GOT('x'));
    if (x && GOT('r').node) {
        if (!ig_tf_value(GOT('s'))) return NULL;
        x = ig_tf_resize(op, GOT('r').node, x, ig_tf_value(GOT('s')));
        op->detector->height = ig_dim_const_or(op->b->dims, x->type.dims[1], 0);
        op->detector->width = ig_dim_const_or(op->b->dims, x->type.dims[2], 0);
    }
    return x && drops_first_axis(op, GOT('q').node, x) ? x : NULL;
}

static ig_value *for_every_trip(ig_tf_lowering *op, const ig_tf_loop *loop, ig_value *x)
{
    ig_dim dims[1 + INGOT_MAX_RANK] = {loop->trips};
    for (int axis = 0; axis < x->type.rank; axis++) dims[1 + axis] = x->type.dims[axis];
    if (!ig_onnx_check_result_rank(op->onnx, x->type.rank + 1)) return x;
    return ig_broadcast(op->b, x, x->type.rank + 1, dims);
}

static ig_value *lower_stack(ig_tf_lowering *op, ig_dim size)
{
    ig_tf_captures c = {0};
    ig_tf_node *last = ig_tf_source(op->node->inputs[op->node->input_count - 1]).node;
    if (!ig_tf_match(op, (ig_tf_edge){op->node, 0},
                     "TensorArrayGather(a,r,Exit(Switch(m=Merge(Enter(_),NextIteration("
                     "TensorArrayWrite(a,i,x,Switch:1(m,c)))),c=LoopCond(t))))",
                     &c))
        return ig_tf_refuse_loop(op, last, "its results are not one for each trip");
    ig_tf_loop loop = {GOT('c').node, size};
    if (!stops_after_the_batch(op, &loop, GOT('t'), 0) || !is_trip_number(op, &loop, GOT('i')) ||
        !lists_every_trip(op, &loop, GOT('r')))
        return ig_tf_refuse_loop(op, loop.condition, "its trips are not one for each picture");
    ig_tf_edge result = GOT('x');
    if (ig_tf_value(result)) return for_every_trip(op, &loop, ig_tf_value(result));
    ig_value *whole = lower_pictures(op, &loop, result);
    if (!whole) whole = ig_tf_lower_detections(op, &loop, result);
    return whole ? whole : ig_tf_refuse_loop(op, result.node, "it computes something else");
}

ig_value *ig_tf_lower_array(ig_tf_lowering *op)
{
    ig_tf_captures c = {0};
    ig_dim size;
    if (!ig_tf_match(op, op->node->inputs[0], "a=TensorArray(n)", &c) ||
        ig_tf_int(GOT('a').node, "dynamic_size", 0) || !is_size(op, GOT('n'), &size))
        return ig_tf_refuse_loop(op, op->node->inputs[op->node->input_count - 1].node,
                                 "the number of its results is not known beforehand");
    return ig_tf_is(op->node, "TensorArraySize") ? ig_tf_value(GOT('n')) : lower_stack(op, size);
}
