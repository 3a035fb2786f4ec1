/* The end of the Object Detection API's NMS loop: the lists that the classes keep are joined,
 * sorted by score, cut to a limit and padded to it. */
#include "graph/building.h"
#include "import/tensorflow/loops.h"

#include <inttypes.h>
#include <stdio.h>

#define GOT(letter) IG_TF_CAPTURED(c, letter)

ig_tf_edge ig_tf_counted(ig_tf_lowering *op, ig_tf_edge edge)
{
    ig_tf_captures c = {0};
    bool counts = ig_tf_match(op, edge, "s=StridedSlice(Shape(x),0,1,1)", &c) &&
                  ig_tf_int(GOT('s').node, "shrink_axis_mask", 0) == 1;
    return counts ? GOT('x') : (ig_tf_edge){0};
}

static bool counts(ig_tf_lowering *op, ig_tf_edge edge, ig_tf_edge list)
{
    ig_tf_edge counted = ig_tf_counted(op, edge);
    return counted.node && ig_tf_same(counted, list);
}

/* The list that is cut or padded with zeroes to `length` here; else a NULL node. */
static ig_tf_edge before_padding(ig_tf_lowering *op, ig_tf_edge edge, double *length)
{
    ig_tf_captures c = {0};
    if (!ig_tf_match(
            op, edge,
            "Merge(ConcatV2(Switch(x,p=Greater(k,n)),Fill(_,0),0),Gather(Switch:1(x,p),_))", &c) ||
        !counts(op, GOT('k'), GOT('x')) || !ig_tf_uniform(op, GOT('n'), length))
        return (ig_tf_edge){0};
    return GOT('x');
}

/* Which field a class's list holds, given the list of its scores; IG_TF_FIELDS for none. */
static ig_tf_field field_of(ig_tf_lowering *op, ig_tf_edge list, ig_tf_edge scores, int class)
{
    if (ig_tf_same(list, scores)) return IG_TF_SCORES;
    ig_tf_captures c = {0};
    if (!ig_tf_match(op, scores, "s=Gather(_,k)", &c)) return IG_TF_FIELDS;
    if (ig_tf_match(op, list, "Gather(b,k)", &c))
        return ig_tf_same(GOT('b'), GOT('k').node->inputs[0]) ? IG_TF_BOXES : IG_TF_FIELDS;
    double number = 0;
    bool numbered =
        ig_tf_match(op, list, "ZerosLike(s)", &c) ||
        (ig_tf_match(op, list, "Add(ZerosLike(s),n)", &c) && ig_tf_uniform(op, GOT('n'), &number));
    return numbered && number == class ? IG_TF_CLASSES : IG_TF_FIELDS;
}

/* One class needs no concatenation. */
static bool read_parts(ig_tf_lowering *op, ig_tf_edge *joined, ig_tf_lists *lists)
{
    const ig_tf_node *node = joined->node;
    double axis;
    *lists = (ig_tf_lists){joined, 1};
    if (!ig_tf_is(node, "ConcatV2")) return true;
    *lists = (ig_tf_lists){node->inputs, node->input_count - 1};
    return lists->count > 0 && ig_tf_uniform(op, node->inputs[lists->count], &axis) && axis == 0;
}

static ig_tf_field field_of_all(ig_tf_lowering *op, ig_tf_edge joined, ig_tf_lists scores)
{
    ig_tf_lists lists;
    if (!read_parts(op, &joined, &lists) || lists.count != scores.count) return IG_TF_FIELDS;
    ig_tf_field field = field_of(op, lists.of_class[0], scores.of_class[0], 0);
    for (int i = 1; i < lists.count; i++)
        if (field_of(op, lists.of_class[i], scores.of_class[i], i) != field) return IG_TF_FIELDS;
    return field;
}

/* Whether the ranking takes in every row, and the cut keeps up to a limit of them. */
static bool read_limit(ig_tf_lowering *op, ig_tf_captures c, ig_tf_lists scores, double *limit)
{
    ig_tf_edge ranked = ig_tf_counted(op, GOT('k'));
    if (!ranked.node || field_of_all(op, ranked, scores) == IG_TF_FIELDS ||
        !ig_tf_match(op, GOT('c'), "Range(0,Minimum(l,n=StridedSlice(Shape(Gather(_,r)),_,_,_)),1)",
                     &c))
        return false;
    return ig_tf_counted(op, GOT('n')).node && ig_tf_uniform(op, GOT('l'), limit) && *limit >= 1 &&
           *limit <= INT32_MAX;
}

ig_value *ig_tf_lower_detections(ig_tf_lowering *op, const ig_tf_loop *loop, ig_tf_edge edge)
{
    double length = 0, limit;
    ig_tf_edge list = ig_tf_counted(op, edge);
    bool is_count = list.node != NULL;
    if (!is_count) list = before_padding(op, edge, &length);
    ig_tf_captures c = {0};
    if (!list.node || !ig_tf_match(op, list, "Gather(Gather(j,r=TopKV2:1(s,k)),c)", &c))
        return NULL;
    ig_tf_lists scores;
    ig_tf_detector *d = op->detector;
    if (!read_parts(op, &GOT('s'), &scores)) return NULL;
    if (!d->ranking.node || !ig_tf_same(d->ranking, GOT('r')) || !ig_tf_same(d->cut, GOT('c'))) {
        if (!ig_tf_read_classes(op, loop, scores, &d->nms)) return &op->b->placeholder;
        if (!read_limit(op, c, scores, &limit))
            return ig_tf_refuse_loop(op, list.node, "the detections are not cut to a fixed limit");
        d->nms.limit = (int64_t)limit;
        d->found = ig_lower_multiclass_nms(op->b, &d->nms);
        d->ranking = GOT('r');
        d->cut = GOT('c');
    }
    ig_tf_field field = is_count ? IG_TF_COUNTS : field_of_all(op, GOT('j'), scores);
    if (field == IG_TF_FIELDS)
        return ig_tf_refuse_loop(op, GOT('j').node, "a result is not the boxes, scores or classes");
    if (!is_count && length != (double)d->nms.limit)
        return ig_tf_refuse_loop(op, edge.node, "the detections are not padded to their limit");
    ig_value *const results[] = {d->found.boxes, d->found.scores, d->found.classes,
                                 d->found.counts};
    ingot_dtype dtype = is_count ? INGOT_INT32 : d->nms.scores->type.dtype;
    return ig_cast(op->b, results[field], dtype);
}

/* The output that only maps of one input make of the value; else NULL. */
static const char *output_from(const ig_graph *graph, const ig_value *value)
{
    for (int i = 0; i < graph->output_count; i++) {
        const ig_value *x = graph->outputs[i].value;
        while (x != value && ig_made_by(x, IG_OP_MAP) && x->node->input_count == 1)
            x = x->node->inputs[0];
        if (x == value) return graph->outputs[i].name;
    }
    return NULL;
}

void ig_tf_describe_detector(ig_tf_lowering *op)
{
    const ig_tf_detector *d = op->detector;
    char text[256];
    if (d->height && d->width) {
        snprintf(text, sizeof text, "[%" PRId64 ", %" PRId64 "]", d->height, d->width);
        ig_add_metadata(op->b, "imgsz", text);
    }
    if (!d->ranking.node || !ig_builder_ok(op->b)) return;
    const ig_multiclass_nms *nms = &d->nms;
    snprintf(text, sizeof text, "%" PRId64,
             ig_dim_const_or(op->b->dims, nms->scores->type.dims[2], 0));
    ig_add_metadata(op->b, "classes", text);
    snprintf(text, sizeof text,
             "scores over %g, %sIoU up to %g, at most %" PRId64 " of a class and %" PRId64
             " in all",
             nms->min_score, nms->window ? "boxes clipped first, " : "", nms->max_iou,
             nms->class_limit, nms->limit);
    ig_add_metadata(op->b, "nms", text);
    const char *scores = output_from(op->b->graph, d->found.scores);
    if (scores) ig_add_metadata(op->b, "scores_output", scores);
}
