#include "candidates.h"

#include <string.h>

static ingot_tensor *fields(sketch *s, ingot_tensor *rows, int64_t first, int64_t count)
{
    return ingot_add_slice(s->net, rows, -1, first, count);
}

/* Of rows [N, count, fields], as FP32 [N, count]. */
static ingot_tensor *field(sketch *s, ingot_tensor *rows, int64_t index)
{
    return as_float(s, RESHAPE(s, fields(s, rows, index, 1), 2, 0, 0));
}

static ingot_tensor *as_classes(sketch *s, ingot_tensor *x)
{
    return ingot_add_cast(s->net, x, INGOT_INT32);
}

/* A score of 0 passes no threshold. */
static ingot_tensor *only_where(sketch *s, ingot_tensor *condition, ingot_tensor *scores)
{
    return ingot_add_select(s->net, condition, scores, number(s, 0));
}

/* A score is at most the objectness, so the classes are read only where that passes. */
static candidates weigh_by_objectness(sketch *s, ingot_tensor *rows, int64_t classes, bool logits)
{
    double least = s->from->options->min_score;
    ingot_tensor *objectness = field(s, rows, 4);
    ingot_tensor *passes =
        apply(s, objectness, INGOT_GREATER, number(s, logits ? logit(least) : least));
    ingot_choice best = ingot_add_masked_max(s->net, fields(s, rows, 5, classes), passes);
    if (logits) {
        objectness = sigmoid(s, objectness);
        best.values = sigmoid(s, best.values);
    }
    return (candidates){fields(s, rows, 0, 4),
                        only_where(s, passes, apply(s, objectness, INGOT_MUL, best.values)),
                        best.indices};
}

/* Centres are (cell + 2 sigmoid - 0.5) * stride, and sizes (2 sigmoid)^2 * anchor. */
static ingot_tensor *decode_head(sketch *s, ingot_tensor *head, const ingot_shape *shape,
                                 const float *anchors)
{
    const int *size = s->vision->model.size;
    float units[MAX_ANCHOR_NUMBERS / 2][4];
    for (int64_t a = 0; a < shape->dims[1]; a++) {
        units[a][0] = (float)size[WIDTH] / (float)shape->dims[3];
        units[a][1] = (float)size[HEIGHT] / (float)shape->dims[2];
        memcpy(&units[a][2], &anchors[2 * a], sizeof(float[2]));
    }
    ingot_tensor *unit = ingot_add_constant(s->net, INGOT_FLOAT32,
                                            &(ingot_shape){4, {shape->dims[1], 1, 1, 4}}, units);
    ingot_tensor *t =
        apply(s, sigmoid(s, as_float(s, fields(s, head, 0, 4))), INGOT_MUL, number(s, 2));
    ingot_tensor *which = ingot_add_indices(s->net, t, 4, INGOT_FLOAT32);
    ingot_tensor *cell = ingot_add_select(s->net, apply(s, which, INGOT_LESS, number(s, 1)),
                                          ingot_add_indices(s->net, t, 3, INGOT_FLOAT32),
                                          ingot_add_indices(s->net, t, 2, INGOT_FLOAT32));
    ingot_tensor *centre = apply(s, cell, INGOT_ADD, apply(s, t, INGOT_SUB, number(s, 0.5)));
    ingot_tensor *box = ingot_add_select(s->net, apply(s, which, INGOT_LESS, number(s, 2)), centre,
                                         apply(s, t, INGOT_MUL, t));
    return RESHAPE(s, apply(s, box, INGOT_MUL, unit), 3, 0, -1, 4);
}

static candidates from_raw_heads(sketch *s, const box_layout *found)
{
    ingot_tensor *boxes[MAX_SOURCES], *scores[MAX_SOURCES], *classes[MAX_SOURCES];
    const float *anchors = s->from->options->anchors;
    size_t count = found->output_count;
    for (size_t i = 0; i < count; i++) {
        const ingot_shape *shape = &s->vision->model.outputs[found->outputs[i]].shape;
        ingot_tensor *head = ig_vision_add_source(s, found->outputs[i],
                                                  (source_form){.fixed_axis = 4, .family = (int)i});
        candidates part = weigh_by_objectness(s, RESHAPE(s, head, 3, 0, -1, shape->dims[4]),
                                              found->classes, true);
        boxes[i] = decode_head(s, head, shape, anchors);
        scores[i] = part.scores;
        classes[i] = part.classes;
        anchors += 2 * shape->dims[1];
    }
    return (candidates){ingot_add_concat(s->net, boxes, count, 1),
                        ingot_add_concat(s->net, scores, count, 1),
                        ingot_add_concat(s->net, classes, count, 1)};
}

/* Each frame gets all the rows, with scores for its own alone. */
static candidates from_shared_rows(sketch *s, ingot_tensor *list)
{
    ingot_tensor *rows = RESHAPE(s, list, 3, 1, -1, 7);
    for (size_t copies = 1; copies < s->vision->info.batch; copies *= 2)
        rows = ingot_add_concat(s->net, (ingot_tensor *[]){rows, rows}, 2, 0);
    ingot_tensor *frames = field(s, rows, 0);
    ingot_tensor *own =
        apply(s, frames, INGOT_EQUAL, ingot_add_indices(s->net, frames, 0, INGOT_FLOAT32));
    return (candidates){fields(s, rows, 1, 4), only_where(s, own, field(s, rows, 6)),
                        as_classes(s, field(s, rows, 5))};
}

static ingot_tensor *with_x_first(sketch *s, ingot_tensor *rows, int64_t first)
{
    ingot_tensor *edges[4];
    for (int i = 0; i < 4; i++) edges[i] = fields(s, rows, first + (i ^ 1), 1);
    return ingot_add_concat(s->net, edges, 4, 2);
}

static candidates from_four_tensors(sketch *s, const box_layout *found)
{
    ingot_tensor *parts[4];
    for (int i = 0; i < 4; i++)
        parts[i] = ig_vision_add_source(s, found->outputs[i],
                                        (source_form){.fixed_axis = i == COUNTS_OUTPUT ? 1 : 2});
    ingot_tensor *scores = as_float(s, parts[SCORES_OUTPUT]);
    ingot_tensor *counted =
        apply(s, ingot_add_indices(s->net, scores, 1, INGOT_FLOAT32), INGOT_LESS,
              as_float(s, RESHAPE(s, parts[COUNTS_OUTPUT], 2, 0, 1)));
    if (found->layout == INGOT_LAYOUT_TENSORFLOW)
        parts[BOXES_OUTPUT] = with_x_first(s, parts[BOXES_OUTPUT], 0);
    return (candidates){parts[BOXES_OUTPUT], only_where(s, counted, scores),
                        as_classes(s, parts[CLASSES_OUTPUT])};
}

static ingot_tensor *add_batch_of(sketch *s, const box_layout *found, size_t output)
{
    ingot_tensor *x =
        ig_vision_add_source(s, output, (source_form){.fixed_axis = found->field_axis});
    if (!found->lacks_batch) return x;
    const ingot_shape *shape = &s->vision->model.outputs[output].shape;
    return RESHAPE(s, x, shape->rank + 1, 1, -1, shape->dims[1]);
}

static candidates from_lists(sketch *s, const box_layout *found)
{
    const size_t *outputs = found->outputs;
    ingot_tensor *rows = add_batch_of(s, found, outputs[BOXES_OUTPUT]);
    ingot_tensor *scores = outputs[SCORES_OUTPUT] == outputs[BOXES_OUTPUT]
                               ? field(s, rows, 4)
                               : as_float(s, add_batch_of(s, found, outputs[SCORES_OUTPUT]));
    return (candidates){fields(s, rows, 0, 4), scores,
                        as_classes(s, add_batch_of(s, found, outputs[CLASSES_OUTPUT]))};
}

static candidates from_ssd(sketch *s, ingot_tensor *list)
{
    ingot_tensor *rows = RESHAPE(s, list, 3, 0, -1, 7);
    return (candidates){fields(s, rows, 3, 4), field(s, rows, 2), as_classes(s, field(s, rows, 1))};
}

/* The last word is a count, which is not needed: unused rows score 0. */
static candidates from_mlperf_ssd(sketch *s, ingot_tensor *words)
{
    int64_t count = s->vision->model.outputs->shape.dims[1] / 7;
    ingot_tensor *rows = RESHAPE(s, fields(s, words, 0, 7 * count), 3, 0, count, 7);
    return (candidates){with_x_first(s, rows, 1), field(s, rows, 5),
                        as_classes(s, field(s, rows, 6))};
}

candidates ig_vision_find_candidates(sketch *s, const box_layout *found)
{
    if (found->layout == INGOT_LAYOUT_YOLOV5_RAW) return from_raw_heads(s, found);
    if (found->layout == INGOT_LAYOUT_FOUR_TENSORS || found->layout == INGOT_LAYOUT_TENSORFLOW)
        return from_four_tensors(s, found);
    if (found->layout == INGOT_LAYOUT_LISTS) return from_lists(s, found);
    ingot_tensor *rows = add_batch_of(s, found, found->outputs[0]);
    if (found->layout == INGOT_LAYOUT_SSD) return from_ssd(s, rows);
    if (found->layout == INGOT_LAYOUT_MLPERF_SSD) return from_mlperf_ssd(s, rows);
    if (found->layout == INGOT_LAYOUT_YOLOV7_END_TO_END) return from_shared_rows(s, rows);
    if (found->layout == INGOT_LAYOUT_YOLOV5)
        return weigh_by_objectness(s, rows, found->classes, false);
    if (found->layout == INGOT_LAYOUT_END_TO_END)
        return (candidates){fields(s, rows, 0, 4), field(s, rows, 4),
                            as_classes(s, field(s, rows, 5))};
    if (found->field_axis == 1) rows = ingot_add_transpose(s->net, rows, (const int[]){0, 2, 1});
    ingot_choice best = ingot_add_masked_max(s->net, fields(s, rows, 4, found->classes), NULL);
    return (candidates){fields(s, rows, 0, 4), best.values, best.indices};
}
