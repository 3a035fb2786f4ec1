/* Each reader says whether the outputs can be read in its layout, and how. */
#include "box_readers.h"

#include <string.h>

/* [N, boxes, fields] or [N, fields, boxes], with `leading` fields before the classes. */
static bool read_table(const evidence *e, int field_axis, int leading, box_layout *out)
{
    size_t table = first_of_rank(e, 3);
    if (table == e->output_count) return false;
    out->outputs[out->output_count++] = table;
    out->field_axis = field_axis;
    out->classes = e->outputs[table].shape.dims[field_axis] - leading - e->extra;
    return out->classes > 0;
}

static bool read_yolov5(const evidence *e, box_layout *out)
{
    return read_table(e, 2, 5, out);
}

static bool read_yolov8(const evidence *e, box_layout *out)
{
    size_t table = first_of_rank(e, 3);
    return table < e->output_count &&
           read_table(e, yolov8_field_axis(e, e->outputs[table].shape.dims), 4, out);
}

static bool read_end_to_end(const evidence *e, box_layout *out)
{
    const model_tensor *rows = e->outputs;
    if (is_float(rows->dtype) && rows->shape.rank == 2 && rows->shape.dims[1] == 6) {
        out->output_count = 1;
        out->field_axis = 1;
        return out->lacks_batch = true;
    }
    bool fits = read_table(e, 2, 5, out) && out->classes == 1;
    out->classes = 0;
    return fits;
}

static bool read_raw_heads(const evidence *e, box_layout *out)
{
    for (size_t i = 0; i < e->output_count; i++) {
        if (!is_batch_of_floats(e, i, 5)) continue;
        const int64_t *dims = e->outputs[i].shape.dims;
        int64_t classes = dims[4] - 5 - e->extra;
        if (out->output_count == MAX_SOURCES || (out->output_count && classes != out->classes) ||
            dims[1] * dims[2] * dims[3] == 0)
            return false;
        out->classes = classes;
        size_t at = out->output_count++;
        for (; at && e->outputs[out->outputs[at - 1]].shape.dims[3] < dims[3]; at--)
            out->outputs[at] = out->outputs[at - 1];
        out->outputs[at] = i;
    }
    out->field_axis = 4;
    return out->classes > 0;
}

static bool read_yolov7_end_to_end(const evidence *e, box_layout *out)
{
    const model_tensor *rows = e->outputs;
    out->output_count = 1;
    out->field_axis = 1;
    return is_float(rows->dtype) && rows->shape.rank == 2 && rows->shape.dims[1] == 7;
}

static bool holds_classes(const model_tensor *tensor)
{
    return !is_float(tensor->dtype) || strcasestr(tensor->name, "class") ||
           strcasestr(tensor->name, "label");
}

static bool read_four_tensors(const evidence *e, box_layout *out)
{
    size_t boxes = first_of_rank(e, 3), lists[3], list_count = 0;
    if (e->output_count != 4 || boxes == 4 || e->outputs[boxes].shape.dims[2] != 4) return false;
    bool counted = false;
    for (size_t i = 0; i < 4; i++) {
        const ingot_shape *shape = &e->outputs[i].shape;
        if (i == boxes) continue;
        if (shape->rank < 1 || shape->rank > 2 || shape->dims[0] != e->batch) return false;
        if (!counted && (shape->rank == 1 || shape->dims[1] == 1)) {
            out->outputs[COUNTS_OUTPUT] = i;
            counted = true;
        } else if (shape->rank == 2 && shape->dims[1] == e->outputs[boxes].shape.dims[1]) {
            lists[list_count++] = i;
        }
    }
    if (!counted || list_count != 2) return false;
    bool classes_first = holds_classes(&e->outputs[lists[0]]);
    out->outputs[BOXES_OUTPUT] = boxes;
    out->outputs[SCORES_OUTPUT] = lists[classes_first];
    out->outputs[CLASSES_OUTPUT] = lists[!classes_first];
    out->output_count = 4;
    return is_float(e->outputs[lists[classes_first]].dtype);
}

/* The importer says which list holds the scores, since their shapes are the same. */
static bool read_tensorflow(const evidence *e, box_layout *out)
{
    if (!read_four_tensors(e, out)) return false;
    size_t *outputs = out->outputs, other = outputs[CLASSES_OUTPUT];
    if (ig_vision_metadata_is(e->from->engine, "scores_output",
                              ingot_engine_output(e->from->engine, other)->name)) {
        outputs[CLASSES_OUTPUT] = outputs[SCORES_OUTPUT];
        outputs[SCORES_OUTPUT] = other;
    }
    return true;
}

/* Boxes [N, count, 4] with two lists [N, count], or [N, count, 5] with one; or all without N. */
static bool read_lists(const evidence *e, box_layout *out)
{
    size_t boxes = 0, lists[2], list_count = 0;
    if (e->output_count != 2 && e->output_count != 3) return false;
    for (size_t i = 1; i < e->output_count; i++)
        if (e->outputs[i].shape.rank > e->outputs[boxes].shape.rank) boxes = i;
    const ingot_shape *shape = &e->outputs[boxes].shape;
    out->lacks_batch = shape->rank == 2;
    out->field_axis = shape->rank - 1;
    if (!(out->lacks_batch ? is_float(e->outputs[boxes].dtype) : is_batch_of_floats(e, boxes, 3)) ||
        shape->dims[out->field_axis] != (e->output_count == 2 ? 5 : 4))
        return false;
    for (size_t i = 0; i < e->output_count; i++) {
        if (i == boxes) continue;
        const ingot_shape *list = &e->outputs[i].shape;
        if (list->rank != out->field_axis ||
            memcmp(list->dims, shape->dims, (size_t)list->rank * sizeof *list->dims) != 0)
            return false;
        lists[list_count++] = i;
    }
    bool classes_first = list_count == 1 || holds_classes(&e->outputs[lists[0]]);
    out->outputs[BOXES_OUTPUT] = boxes;
    out->outputs[SCORES_OUTPUT] = list_count == 1 ? boxes : lists[classes_first];
    out->outputs[CLASSES_OUTPUT] = lists[!classes_first];
    return is_float(e->outputs[out->outputs[SCORES_OUTPUT]].dtype);
}

static bool read_ssd(const evidence *e, box_layout *out)
{
    const int64_t *dims = e->outputs->shape.dims;
    out->output_count = 1;
    out->field_axis = 3;
    return is_batch_of_floats(e, 0, 4) && dims[1] == 1 && dims[3] == 7;
}

static bool read_mlperf_ssd(const evidence *e, box_layout *out)
{
    const int64_t *dims = e->outputs->shape.dims;
    out->output_count = 1;
    out->field_axis = 1;
    return is_batch_of_floats(e, 0, 2) && dims[1] > 1 && dims[1] % 7 == 1;
}

static const struct {
    bool (*read)(const evidence *, box_layout *);
    const char *form;
} readers[] = {
    [INGOT_LAYOUT_YOLOV5] = {read_yolov5, "[N, boxes, 5 + classes]"},
    [INGOT_LAYOUT_YOLOV5_RAW] = {read_raw_heads, "heads [N, anchors, h, w, 5 + classes]"},
    [INGOT_LAYOUT_YOLOV8] = {read_yolov8, "[N, 4 + classes, boxes]"},
    [INGOT_LAYOUT_END_TO_END] = {read_end_to_end, "[N, boxes, 6]"},
    [INGOT_LAYOUT_YOLOV7_END_TO_END] = {read_yolov7_end_to_end, "[boxes, 7]"},
    [INGOT_LAYOUT_FOUR_TENSORS] = {read_four_tensors, "counts, boxes, scores and classes"},
    [INGOT_LAYOUT_LISTS] = {read_lists, "boxes, scores and classes"},
    [INGOT_LAYOUT_SSD] = {read_ssd, "[N, 1, boxes, 7]"},
    [INGOT_LAYOUT_MLPERF_SSD] = {read_mlperf_ssd, "[N, 7 * boxes + 1]"},
    [INGOT_LAYOUT_TENSORFLOW] = {read_tensorflow, "four-tensors with y first"},
};

bool ig_vision_read_as(const evidence *e, ingot_box_layout layout, box_layout *out)
{
    *out = (box_layout){.layout = layout};
    return readers[layout].read(e, out);
}

const char *ig_vision_layout_form(ingot_box_layout layout)
{
    return (size_t)layout < COUNT(readers) ? readers[layout].form : NULL;
}
