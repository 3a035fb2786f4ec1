/* The Object Detection API writes out a chain of nodes for each class: the boxes whose scores pass
 * are clipped, those with no area are dropped, and the rest go through NMS. Every step of every
 * chain is checked, so a graph that does anything else is refused and not misread. */
#include "graph/building.h"
#include "import/tensorflow/loops.h"

#include <math.h>

#define GOT(letter) IG_TF_CAPTURED(c, letter)

typedef struct {
    ig_tf_edge boxes, scores; /* of all classes, as a trip reads them */
    ig_tf_edge window[4];     /* NULL nodes if the boxes are not clipped */
    double min_score, max_iou, limit;
} chain;

/* Each class has its own constants, and its own nodes to unpack the window. */
static bool same_number(ig_tf_lowering *op, ig_tf_edge a, ig_tf_edge b)
{
    double first, second;
    if (ig_tf_same(a, b)) return true;
    if (ig_tf_uniform(op, a, &first)) return ig_tf_uniform(op, b, &second) && first == second;
    return ig_tf_is(a.node, "Unpack") && ig_tf_is(b.node, "Unpack") && a.index == b.index &&
           a.node->input_count == 1 && b.node->input_count == 1 &&
           ig_tf_same(a.node->inputs[0], b.node->inputs[0]);
}

/* Of the indices at which a test holds, the test; else a NULL node. */
static ig_tf_edge test_of(ig_tf_lowering *op, ig_tf_edge indices)
{
    ig_tf_captures c = {0};
    if (!ig_tf_match(op, indices, "Cast(Reshape(Where(t),-1))", &c))
        ig_tf_match(op, indices, "Reshape(Where(t),-1)", &c);
    return GOT('t');
}

/* ---- Each reads a step, from the last to the first, and returns what is wrong or NULL ---- */

static const char *read_nms(ig_tf_lowering *op, ig_tf_edge kept, chain *out)
{
    ig_tf_captures c = {0};
    out->min_score = -INFINITY;
    if (!ig_tf_match(op, kept, "Gather(s,NonMaxSuppressionV2(b,s,m,i))", &c) &&
        !(ig_tf_match(op, kept, "Gather(s,NonMaxSuppressionV3(b,s,m,i,t))", &c) &&
          ig_tf_uniform(op, GOT('t'), &out->min_score)))
        return "a class's scores do not come from NonMaxSuppressionV2 or V3";
    out->boxes = GOT('b');
    out->scores = GOT('s');
    ig_tf_edge limit = GOT('m');
    if (ig_tf_match(op, limit, "Minimum(l,n=StridedSlice(Shape(b),_,_,_))", &c) &&
        ig_tf_counted(op, GOT('n')).node)
        limit = GOT('l');
    bool fixed =
        ig_tf_uniform(op, limit, &out->limit) && ig_tf_uniform(op, GOT('i'), &out->max_iou);
    return fixed && out->limit >= 1 && out->limit <= INT32_MAX && out->max_iou >= 0 &&
                   out->max_iou <= 1
               ? NULL
               : "the limit or the IoU of a class is not a fit constant";
}

static const char *read_clipping(ig_tf_lowering *op, chain *out)
{
    ig_tf_captures c = {0};
    if (!ig_tf_match(op, out->boxes, "Gather(k=ConcatV2(a,b,c,d,1),i)", &c)) return NULL;
    ig_tf_edge test = test_of(op, GOT('i'));
    if (!test.node || !ig_tf_match(op, out->scores, "Gather(s,i)", &c) ||
        !ig_tf_match(
            op, test,
            "Greater(Squeeze(Mul(Sub(Split:2(1,k),Split(1,k)),Sub(Split:3(1,k),Split:1(1,k)))),0)",
            &c))
        return "the boxes of a class are not filtered by their area";
    static const char *const EDGES[] = {
        "Maximum(Minimum(Split(1,g),y),w)", "Maximum(Minimum(Split:1(1,g),z),x)",
        "Maximum(Minimum(Split:2(1,g),y),w)", "Maximum(Minimum(Split:3(1,g),z),x)"};
    for (int i = 0; i < 4; i++) {
        ig_tf_captures own = {0};
        IG_TF_CAPTURED(own, 'g') = GOT('g');
        if (!ig_tf_match(op, GOT('a' + i), EDGES[i], &own))
            return "the boxes of a class are not clipped to a window";
        GOT('g') = IG_TF_CAPTURED(own, 'g');
        for (int end = 0; end < 2; end++) {
            ig_tf_edge *side = &out->window[2 * end + i % 2],
                       found = IG_TF_CAPTURED(own, 'w' + 2 * end + i % 2);
            if (side->node && !same_number(op, *side, found))
                return "the boxes of a class are not clipped to one window";
            *side = found;
        }
    }
    out->boxes = GOT('g');
    out->scores = GOT('s');
    return NULL;
}

static const char *read_threshold(ig_tf_lowering *op, chain *out)
{
    ig_tf_captures c = {0};
    if (!ig_tf_match(op, out->scores, "Gather(s,i)", &c)) return NULL;
    ig_tf_edge test = test_of(op, GOT('i'));
    double threshold;
    if (!test.node || !ig_tf_match(op, out->boxes, "Gather(b,i)", &c) ||
        !ig_tf_match(op, test, "Greater(s,t)", &c) || !ig_tf_uniform(op, GOT('t'), &threshold))
        return "the boxes of a class are not filtered by a fixed threshold";
    out->min_score = fmax(out->min_score, threshold);
    out->boxes = GOT('b');
    out->scores = GOT('s');
    return NULL;
}

static bool is_pair(ig_tf_lowering *op, ig_tf_edge edge, int64_t first, int64_t second)
{
    const ig_value *x = ig_tf_constant(op, edge);
    return x && ig_onnx_count(op->b->dims, &x->type) == 2 &&
           ig_get_integer(x->node->constant.data, x->type.dtype, 0) == first &&
           ig_get_integer(x->node->constant.data, x->type.dtype, 1) == second;
}

static const char *read_columns(ig_tf_lowering *op, int class, chain *out)
{
    static const char OTHER[] = "a class does not take its own column of the scores and boxes";
    ig_tf_captures c = {0};
    if (!ig_tf_match(op, out->scores, "Reshape(Slice(s,f,z),-1)", &c) ||
        !is_pair(op, GOT('f'), 0, class))
        return OTHER;
    if (!is_pair(op, GOT('z'), -1, 1) &&
        !(ig_tf_match(op, GOT('z'), "Pack(n=StridedSlice(Shape(s),_,_,_),1)", &c) &&
          ig_tf_counted(op, GOT('n')).node))
        return OTHER;
    const ig_tf_node *unpack = out->boxes.node;
    if (!ig_tf_is(unpack, "Unpack") || unpack->input_count != 1 ||
        ig_tf_int(unpack, "axis", 0) != 1)
        return OTHER;
    if (out->boxes.index != (ig_tf_int(unpack, "num", 0) == 1 ? 0 : class)) return OTHER;
    out->boxes = unpack->inputs[0];
    out->scores = GOT('s');
    return NULL;
}

static const char *read_chain(ig_tf_lowering *op, ig_tf_edge kept, int class, chain *out)
{
    *out = (chain){0};
    const char *problem = read_nms(op, kept, out);
    if (!problem) problem = read_clipping(op, out);
    if (!problem) problem = read_threshold(op, out);
    return problem ? problem : read_columns(op, class, out);
}

static bool agree(ig_tf_lowering *op, const chain *a, const chain *b)
{
    for (int i = 0; i < 4; i++)
        if (a->window[i].node ? !b->window[i].node || !same_number(op, a->window[i], b->window[i])
                              : b->window[i].node != NULL)
            return false;
    return ig_tf_same(a->boxes, b->boxes) && ig_tf_same(a->scores, b->scores) &&
           a->min_score == b->min_score && a->max_iou == b->max_iou && a->limit == b->limit;
}

/* ---- From what a trip reads to the whole batch; NULL where that is not plain ---- */

/* Whether the count of valid rows that a trip reads is always `rows`. */
static bool is_always(ig_tf_lowering *op, ig_tf_edge count, int64_t rows)
{
    ig_tf_captures c = {0};
    double value;
    if (!ig_tf_match(op, count, "TensorArrayRead(_,_,TensorArrayScatter(_,_,x,_))", &c))
        return false;
    ig_tf_edge number = ig_tf_match(op, GOT('x'), "Mul(Fill(_,1),n)", &c) ? GOT('n') : GOT('x');
    return ig_tf_uniform(op, number, &value) && value == (double)rows;
}

/* The loop cuts each list to its valid rows, and then states its shape. */
static ig_value *all_rows(ig_tf_lowering *op, const ig_tf_loop *loop, ig_tf_edge list, int rank)
{
    ig_tf_captures c = {0};
    if (!ig_tf_match(op, list,
                     rank == 3 ? "Reshape(Slice(x,0,Pack(n,-1)),s)"
                               : "Reshape(Slice(x,0,Pack(n,-1,-1)),s)",
                     &c))
        return NULL;
    ig_value *x = ig_tf_whole_batch(op, loop, GOT('x'));
    const ig_value *shape = ig_tf_constant(op, GOT('s'));
    if (!x || x->type.rank != rank || !shape ||
        ig_onnx_count(op->b->dims, &shape->type) != rank - 1 ||
        !is_always(op, GOT('n'), ig_dim_const_or(op->b->dims, x->type.dims[1], -1)))
        return NULL;
    for (int axis = 2; axis < rank; axis++)
        if (ig_get_integer(shape->node->constant.data, shape->type.dtype, axis - 1) !=
            ig_dim_const_or(op->b->dims, x->type.dims[axis], -2))
            return NULL;
    return x;
}

/* [N, 1] */
static ig_value *side_of_window(ig_tf_lowering *op, const ig_tf_loop *loop, ig_tf_edge side)
{
    ig_value *x = ig_tf_value(side);
    if (x) return ig_broadcast(op->b, x, 2, (ig_dim[]){loop->trips, IG_ONE});
    if (!ig_tf_is(side.node, "Unpack") || side.node->input_count != 1 || side.index > 3)
        return NULL;
    x = ig_tf_whole_batch(op, loop, side.node->inputs[0]);
    if (!x || x->type.rank != 2 || ig_dim_const_or(op->b->dims, x->type.dims[1], 0) != 4)
        return NULL;
    return ig_slice(op->b, x, 1, ig_dim_const(op->b->dims, side.index), IG_ONE, 1);
}

static const char *read_operands(ig_tf_lowering *op, const ig_tf_loop *loop, const chain *first,
                                 int classes, ig_multiclass_nms *nms)
{
    nms->boxes = all_rows(op, loop, first->boxes, 4);
    nms->scores = all_rows(op, loop, first->scores, 3);
    if (!nms->boxes || !nms->scores) return "NMS does not take all the boxes of a picture";
    if (ig_dim_const_or(op->b->dims, nms->scores->type.dims[2], 0) != classes)
        return "NMS does not take all the classes";
    if (!first->window[0].node) return NULL;
    ig_value *sides[4];
    for (int i = 0; i < 4; i++)
        if (!(sides[i] = side_of_window(op, loop, first->window[i])))
            return "the window for the boxes is computed within the loop";
    nms->window = ig_concat(op->b, sides, 4, 1);
    return NULL;
}

bool ig_tf_read_classes(ig_tf_lowering *op, const ig_tf_loop *loop, ig_tf_lists scores,
                        ig_multiclass_nms *nms)
{
    chain first = {0}, next;
    const char *problem = NULL;
    const ig_tf_node *at = NULL;
    for (int class = 0; !problem && class < scores.count; class ++) {
        at = scores.of_class[class].node;
        problem = read_chain(op, scores.of_class[class], class, class ? &next : &first);
        if (!problem && class && !agree(op, &first, &next))
            problem = "the classes differ in their thresholds, limits or inputs";
    }
    *nms = (ig_multiclass_nms){.min_score = (float)first.min_score,
                               .max_iou = (float)first.max_iou,
                               .class_limit = problem ? 0 : (int64_t)first.limit};
    if (!problem) problem = read_operands(op, loop, &first, scores.count, nms);
    if (problem) ig_tf_refuse_loop(op, at, problem);
    return ig_builder_ok(op->b);
}
