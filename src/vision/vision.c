/* Making and freeing an ingot_vision. */
#include "side_step.h"

#include <stdlib.h>
#include <string.h>

static ingot_status choose_names(ingot_vision *vision, setting *from, ingot_error *error)
{
    const char *literal = ig_vision_metadata(from->engine, "names");
    ingot_status status =
        *literal ? ig_vision_parse_names(&vision->names, literal, NULL) : INGOT_OK;
    if (status == INGOT_OUT_OF_MEMORY) return NO_MEMORY(error);
    if (status != INGOT_OK)
        ig_vision_warn(vision, "the model's `names` are not a dict or a list, and are ignored");
    from->named_classes = vision->names.count;
    const class_names *given = &from->options->names;
    if (!given->count) return INGOT_OK;
    return ig_vision_copy_names(&vision->names, (const char *const *)given->items, given->count,
                                error);
}

static void report_names(ingot_vision *vision, const setting *from)
{
    size_t names = vision->names.count, classes = vision->info.class_count;
    if (!names) return;
    ig_vision_assume(vision, "class names: %zu (%s)", names,
                     origin(from->options->names.count, true));
    if (!classes)
        vision->info.class_count = names;
    else if (names != classes)
        ig_vision_warn(vision, "there are %zu class names, but the model has %zu classes", names,
                       classes);
}

/* The Object Detection API numbers classes from 1, and COCO's by their ids, which have gaps. */
static ingot_status number_names_from_one(ingot_vision *vision, const setting *from,
                                          ingot_error *error)
{
    enum { COCO_NAMES = 80, COCO_IDS = 90 };
    static const char unused_ids[] = {12, 26, 29, 30, 45, 66, 68, 69, 71, 83};
    class_names *names = &vision->names;
    size_t count = names->count;
    size_t classes = strtoul(ig_vision_metadata(from->engine, "classes"), NULL, 10);
    vision->info.class_count = classes ? classes + 1 : 0;
    if (!count) return INGOT_OK;
    bool coco = count == COCO_NAMES && classes == COCO_IDS;
    size_t first = (classes && count == classes + 1) ||
                           (names->items[0] && strcasestr(names->items[0], "background"))
                       ? 0
                       : 1;
    ig_vision_assume(vision, "class names: %zu, %s (%s)", count,
                     coco    ? "for COCO's ids from 1 to 90"
                     : first ? "from class 1"
                             : "from the background",
                     origin(from->options->names.count, true));
    if (classes && !coco && first + count != classes + 1)
        ig_vision_warn(vision, "there are %zu class names, but the model has %zu classes", count,
                       classes);
    size_t total = coco ? COCO_IDS + 1 : first + count;
    if (!classes) vision->info.class_count = total;
    const char **items = (const char **)calloc(total, sizeof *items);
    if (!items) return NO_MEMORY(error);
    for (size_t id = first, next = 0; id < total && next < count; id++)
        if (!coco || !memchr(unused_ids, (int)id, sizeof unused_ids))
            items[id] = names->items[next++];
    ingot_status status = ig_vision_copy_names(names, items, total, error);
    free((void *)items);
    return status;
}

static ingot_status set_up(ingot_vision *vision, setting *from, ingot_error *error)
{
    static const task_calls *const tasks[] = {&ig_vision_detection, &ig_vision_segmentation,
                                              &ig_vision_classification, NULL};
    TRY(choose_names(vision, from, error));
    TRY(ig_vision_open_model(vision, from, error));
    vision->task = vision->only_prepares ? NULL : tasks[vision->info.task];
    if (vision->only_prepares) {
        TRY(ig_vision_set_up_frames(vision, from, error));
    } else if (vision->task) {
        TRY(ig_vision_set_up_frames(vision, from, error));
        TRY(vision->task->set_up(vision, from, error));
    } else {
        TRY(ig_vision_set_up_volumes(vision, from, error));
    }
    if (vision->info.layout == INGOT_LAYOUT_TENSORFLOW)
        TRY(number_names_from_one(vision, from, error));
    else if (!vision->only_prepares)
        report_names(vision, from);
    vision->device = vision->pre.engine;
    TRY(ig_vision_bind_model(vision, error));
    return ig_vision_open_slots(vision, error);
}

static ingot_status create(const ingot_engine *engine, ingot_vision_task task, bool only_prepares,
                           const ingot_vision_options *options, ingot_vision **out,
                           ingot_error *error)
{
    ingot_vision *vision = calloc(1, sizeof *vision);
    if (!vision) return NO_MEMORY(error);
    vision->only_prepares = only_prepares;
    setting from = {engine, ig_vision_options_or_defaults(options), 0};
    vision->info = (ingot_vision_info){
        .task = task, .in_flight = SLOT_COUNT, .assumptions = vision->assumptions};
    vision->log = from.options->log;
    vision->log_user = from.options->log_user;
    vision->gpu = ingot_engine_get_info(engine)->device_kind != INGOT_DEVICE_CPU;
    vision->fit = ig_vision_fit(task, from.options);
    vision->darknet = ig_vision_metadata_is(engine, "framework", "darknet");
    if (vision->darknet && !from.options->has_fit)
        vision->fit = ig_vision_metadata_is(engine, "letter_box", "1") ? INGOT_FIT_FULL_LETTERBOX
                                                                       : INGOT_FIT_STRETCH;
    if (task == INGOT_TASK_DETECT && !from.options->has_fit &&
        ig_vision_metadata_is(engine, "framework", "tensorflow"))
        vision->fit = INGOT_FIT_STRETCH;
    ingot_status status = set_up(vision, &from, error);
    if (status == INGOT_OK)
        *out = vision;
    else
        ingot_vision_free(vision);
    return status;
}

ingot_status ingot_vision_create(const ingot_engine *engine, ingot_vision_task task,
                                 const ingot_vision_options *options, ingot_vision **out,
                                 ingot_error *error)
{
    REQUIRE(error, out);
    *out = NULL;
    REQUIRE(error, engine);
    return create(engine, task, false, options, out, error);
}

ingot_status ingot_vision_create_preparer(const ingot_engine *engine, ingot_vision_task task,
                                          const ingot_vision_options *options, ingot_vision **out,
                                          ingot_error *error)
{
    REQUIRE(error, out);
    *out = NULL;
    REQUIRE(error, engine);
    if (task == INGOT_TASK_SEGMENT_VOLUME) return INVALID(error, "only frames can be prepared");
    return create(engine, task, true, options, out, error);
}

void ingot_vision_free(ingot_vision *vision)
{
    if (!vision) return;
    ig_vision_close_slots(vision);
    ig_vision_close_model(vision);
    ig_vision_free_step(&vision->volume.scores);
    ig_vision_free_step(&vision->post);
    ig_vision_free_step(&vision->pre);
    ig_vision_free_names(&vision->names);
    free(vision->kept);
    free(vision);
}

const ingot_vision_info *ingot_vision_get_info(const ingot_vision *vision)
{
    return vision ? &vision->info : NULL;
}

const char *ingot_vision_class_name(const ingot_vision *vision, int32_t class_id)
{
    if (!vision || class_id < 0 || (size_t)class_id >= vision->names.count) return NULL;
    return vision->names.items[class_id];
}
