#include "box_layout.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    ingot_vision *vision;
    const setting *from;
    const model_tensor *outputs;
    size_t output_count;
    int64_t batch;
    int64_t extra;   /* fields after the classes: a segmentation export's mask coefficients */
    int64_t classes; /* by the metadata's names, else the caller's; 0 if there are none */
    bool by_metadata;
} evidence;

static bool is_batch_of_floats(const evidence *e, size_t output, int rank)
{
    const model_tensor *tensor = &e->outputs[output];
    return is_float(tensor->dtype) && tensor->shape.rank == rank &&
           tensor->shape.dims[0] == e->batch;
}

/* The count of outputs if there is none. */
static size_t first_of_rank(const evidence *e, int rank)
{
    size_t i = 0;
    while (i < e->output_count && !is_batch_of_floats(e, i, rank)) i++;
    return i;
}

/* ---- Each of these says whether the outputs can be read so, and how ---- */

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

/* One box for each cell at the strides 8, 16 and 32, as the heads without anchors give. */
static bool is_cell_count(const evidence *e, int64_t count)
{
    const int *size = e->vision->model.size;
    int64_t cells = 0;
    for (int stride = 8; stride <= 32; stride *= 2)
        cells +=
            (int64_t)((size[WIDTH] + stride - 1) / stride) * ((size[HEIGHT] + stride - 1) / stride);
    return count == cells;
}

static int yolov8_field_axis(const evidence *e, const int64_t *dims)
{
    for (int axis = 1; axis <= 2; axis++)
        if (e->classes && dims[axis] == 4 + e->classes + e->extra) return axis;
    return dims[1] <= dims[2] || is_cell_count(e, dims[2]) ? 1 : 2;
}

static bool read_yolov8(const evidence *e, box_layout *out)
{
    size_t table = first_of_rank(e, 3);
    return table < e->output_count &&
           read_table(e, yolov8_field_axis(e, e->outputs[table].shape.dims), 4, out);
}

static bool read_end_to_end(const evidence *e, box_layout *out)
{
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
};

static bool read_as(const evidence *e, ingot_box_layout layout, box_layout *out)
{
    *out = (box_layout){.layout = layout};
    return readers[layout].read(e, out);
}

/* ---- Choosing among them ---- */

static ingot_status ask(const model_tensor *table, const char *choices, ingot_error *error)
{
    return INVALID(error, "the layout of output '%s' %s is ambiguous: set the layout to %s",
                   table->name, ig_vision_shape_text(&table->shape).text, choices);
}

/* YOLOv5 of one class, or an end-to-end export. */
static ingot_status guess_six_fields(evidence *e, const model_tensor *table,
                                     ingot_box_layout *layout, ingot_error *error)
{
    bool ultralytics = *ig_vision_metadata(e->from->engine, "task");
    if (!ultralytics && !e->from->named_classes && e->classes <= 1)
        return ask(table,
                   "yolov5 (x, y, w, h, objectness and one class) or end-to-end (x1, y1, x2, y2, "
                   "score, class)",
                   error);
    e->by_metadata = ultralytics || e->from->named_classes;
    *layout = ultralytics || e->classes > 1 ? INGOT_LAYOUT_END_TO_END : INGOT_LAYOUT_YOLOV5;
    return INGOT_OK;
}

static ingot_status guess_table(evidence *e, const model_tensor *table, ingot_box_layout *layout,
                                ingot_error *error)
{
    const int64_t *dims = table->shape.dims, named = e->classes ? e->classes + e->extra : -8;
    const ingot_engine *engine = e->from->engine;
    if (e->vision->darknet) {
        e->by_metadata = true;
        *layout = INGOT_LAYOUT_YOLOV5;
        return INGOT_OK;
    }
    if (ig_vision_metadata_is(engine, "end2end", "True") ||
        strstr(ig_vision_metadata(engine, "args"), "'nms': True")) {
        e->by_metadata = true;
        *layout = INGOT_LAYOUT_END_TO_END;
        return INGOT_OK;
    }
    if (dims[1] != 4 + named && dims[2] == 6 + e->extra)
        return guess_six_fields(e, table, layout, error);
    bool yolov8 = dims[1] == 4 + named || dims[2] == 4 + named;
    if (dims[2] == 5 + named)
        yolov8 = false;
    else if (yolov8 && dims[1] != 4 + named && !e->from->named_classes &&
             !is_cell_count(e, dims[1]))
        return ask(table, "yolov5 (a name too many) or yolov8 (transposed)", error);
    else if (!yolov8 && dims[1] > dims[2] && is_cell_count(e, dims[1]))
        return ask(table, "yolov5 (with objectness) or yolov8 (without, transposed)", error);
    else if (!yolov8)
        yolov8 = yolov8_field_axis(e, dims) == 1;
    *layout = yolov8 ? INGOT_LAYOUT_YOLOV8 : INGOT_LAYOUT_YOLOV5;
    return INGOT_OK;
}

static ingot_status guess(evidence *e, box_layout *out, ingot_error *error)
{
    if (read_as(e, INGOT_LAYOUT_FOUR_TENSORS, out)) return INGOT_OK;
    size_t table = first_of_rank(e, 3), tables = 0;
    for (size_t i = 0; i < e->output_count; i++) tables += is_batch_of_floats(e, i, 3);
    if (tables == 1) {
        ingot_box_layout layout;
        TRY(guess_table(e, &e->outputs[table], &layout, error));
        if (read_as(e, layout, out)) return INGOT_OK;
    } else if (!tables && (read_as(e, INGOT_LAYOUT_YOLOV5_RAW, out) ||
                           read_as(e, INGOT_LAYOUT_YOLOV7_END_TO_END, out))) {
        return INGOT_OK;
    }
    char known[512] = "";
    for (size_t i = INGOT_LAYOUT_YOLOV5; i < COUNT(readers); i++)
        ig_vision_append(known, sizeof known, "%s%s is %s", *known ? "; " : "",
                         ingot_box_layout_name((ingot_box_layout)i), readers[i].form);
    return UNSUPPORTED(error, "the model's outputs, %s, are in no known layout of boxes (%s)",
                       ig_vision_outputs_text(&e->vision->model).text, known);
}

/* The fields that follow the classes in the exports for masks and for poses. */
static int64_t count_extra_fields(const evidence *e)
{
    size_t prototypes = first_of_rank(e, 4), table = first_of_rank(e, 3);
    if (prototypes < e->output_count) return e->outputs[prototypes].shape.dims[1];
    if (table == e->output_count || !e->classes ||
        !ig_vision_metadata_is(e->from->engine, "task", "pose"))
        return 0;
    const int64_t *dims = e->outputs[table].shape.dims;
    int64_t extra = dims[1] < dims[2] ? dims[1] - 4 - e->classes : dims[2] - 6;
    return extra > 0 ? extra : 0;
}

static ingot_status check_anchors(const evidence *e, const box_layout *found, ingot_error *error)
{
    int64_t anchors = 0;
    for (size_t i = 0; i < found->output_count; i++)
        anchors += e->outputs[found->outputs[i]].shape.dims[1];
    size_t given = e->from->options->anchor_numbers / 2;
    if (given == (size_t)anchors) return INGOT_OK;
    return INVALID(error,
                   "the model gives raw heads, which need %" PRId64
                   " anchors, and %zu are set: set "
                   "the anchors to a width and a height for each, from the finest head on",
                   anchors, given);
}

ingot_status ig_vision_find_layout(ingot_vision *vision, const setting *from, box_layout *out,
                                   ingot_error *error)
{
    evidence e = {.vision = vision,
                  .from = from,
                  .outputs = vision->model.outputs,
                  .output_count = vision->model.output_count,
                  .batch = (int64_t)vision->info.batch,
                  .classes =
                      (int64_t)(from->named_classes ? from->named_classes : vision->names.count)};
    if (ig_vision_metadata_is(from->engine, "task", "obb"))
        return UNSUPPORTED(error, "the model gives oriented boxes, which are not supported");
    e.extra = count_extra_fields(&e);
    ingot_box_layout set = from->options->layout;
    if (set == INGOT_LAYOUT_AUTO)
        TRY(guess(&e, out, error));
    else if (!read_as(&e, set, out))
        return INVALID(error,
                       "the layout is set to %s, which is %s, but the model's outputs are %s",
                       ingot_box_layout_name(set), readers[set].form,
                       ig_vision_outputs_text(&vision->model).text);
    if (out->layout == INGOT_LAYOUT_YOLOV5_RAW) TRY(check_anchors(&e, out, error));
    ig_vision_assume(vision, "layout: %s, %s (%s)", ingot_box_layout_name(out->layout),
                     readers[out->layout].form,
                     set || e.by_metadata ? origin(set, true) : "from the outputs' shapes");
    if (e.extra)
        ig_vision_assume(vision, "the last %" PRId64 " fields are masks or poses, and are not used",
                         e.extra);
    return INGOT_OK;
}
