#include "box_readers.h"

#include <inttypes.h>
#include <string.h>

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
    if (e->vision->darknet || ig_vision_metadata_is(engine, "architecture", "YOLOv5")) {
        e->by_metadata = true;
        *layout = INGOT_LAYOUT_YOLOV5;
        return INGOT_OK;
    }
    if (dims[1] == INGOT_DYNAMIC && dims[2] == 6 + e->extra) {
        *layout = INGOT_LAYOUT_END_TO_END;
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
    /* A classifier's scores could have the shape of MLPerf's rows, so the importer marks those. */
    e->by_metadata = ig_vision_metadata_is(e->from->engine, "layout", "mlperf-ssd") &&
                     ig_vision_read_as(e, INGOT_LAYOUT_MLPERF_SSD, out);
    if (*ig_vision_metadata(e->from->engine, "scores_output"))
        e->by_metadata = ig_vision_read_as(e, INGOT_LAYOUT_TENSORFLOW, out);
    if (e->by_metadata || ig_vision_read_as(e, INGOT_LAYOUT_FOUR_TENSORS, out) ||
        ig_vision_read_as(e, INGOT_LAYOUT_LISTS, out) ||
        ig_vision_read_as(e, INGOT_LAYOUT_SSD, out))
        return INGOT_OK;
    size_t table = first_of_rank(e, 3), tables = 0;
    for (size_t i = 0; i < e->output_count; i++) tables += is_batch_of_floats(e, i, 3);
    if (tables == 1) {
        ingot_box_layout layout;
        TRY(guess_table(e, &e->outputs[table], &layout, error));
        if (ig_vision_read_as(e, layout, out)) return INGOT_OK;
    } else if (!tables && (ig_vision_read_as(e, INGOT_LAYOUT_YOLOV5_RAW, out) ||
                           ig_vision_read_as(e, INGOT_LAYOUT_YOLOV7_END_TO_END, out) ||
                           ig_vision_read_as(e, INGOT_LAYOUT_END_TO_END, out))) {
        return INGOT_OK;
    }
    char known[512] = "";
    for (size_t i = INGOT_LAYOUT_YOLOV5; ig_vision_layout_form((ingot_box_layout)i); i++)
        ig_vision_append(known, sizeof known, "%s%s is %s", *known ? "; " : "",
                         ingot_box_layout_name((ingot_box_layout)i),
                         ig_vision_layout_form((ingot_box_layout)i));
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
    else if (!ig_vision_read_as(&e, set, out))
        return INVALID(error,
                       "the layout is set to %s, which is %s, but the model's outputs are %s",
                       ingot_box_layout_name(set), ig_vision_layout_form(set),
                       ig_vision_outputs_text(&vision->model).text);
    if (out->lacks_batch && e.batch > 1)
        return INVALID(error,
                       "the model's outputs, %s, do not say which frame a box is in, so set the "
                       "size of a batch to 1",
                       ig_vision_outputs_text(&vision->model).text);
    if (out->layout == INGOT_LAYOUT_YOLOV5_RAW) TRY(check_anchors(&e, out, error));
    ig_vision_assume(vision, "layout: %s, %s (%s)", ingot_box_layout_name(out->layout),
                     ig_vision_layout_form(out->layout),
                     set || e.by_metadata ? origin(set, true) : "from the outputs' shapes");
    if (e.extra)
        ig_vision_assume(vision, "the last %" PRId64 " fields are masks or poses, and are not used",
                         e.extra);
    return INGOT_OK;
}
