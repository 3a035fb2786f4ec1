/* From frames to the model's input: colours, values, and where each frame goes. */
#include "side_step.h"

#include <stdio.h>
#include <string.h>

enum { TABLE_INPUT, SIZE_INPUT };

typedef struct {
    float scale, mean[3], std[3];
} normalisation;

ingot_fit ig_vision_fit(ingot_vision_task task, const ingot_vision_options *options)
{
    if (task == INGOT_TASK_SEGMENT_VOLUME) return INGOT_FIT_STRETCH;
    if (options->has_fit) return options->fit;
    if (task == INGOT_TASK_DETECT) return INGOT_FIT_LETTERBOX;
    return task == INGOT_TASK_SEGMENT ? INGOT_FIT_STRETCH : INGOT_FIT_CROP;
}

/* Ultralytics' classifiers, the only ones that name their task, do without ImageNet's customs. */
static bool follows_imagenet(const ingot_vision *vision, const setting *from)
{
    return vision->info.task == INGOT_TASK_CLASSIFY && vision->model.axes.channels == 3 &&
           !ig_vision_metadata_is(from->engine, "task", "classify");
}

static void choose_fit(ingot_vision *vision, const setting *from, ingot_frame_target *target)
{
    const ingot_vision_options *options = from->options;
    float custom = follows_imagenet(vision, from) ? 224.0F / 256 : 1;
    vision->crop_fraction = options->crop_fraction != 0 ? options->crop_fraction : custom;
    target->fill = vision->darknet && !options->has_fill ? 127.5F : (float)options->fill;
    target->sampling = vision->darknet ? INGOT_SAMPLE_CORNERS : INGOT_SAMPLE_EDGES;
    const char *source =
        vision->darknet && !options->has_fit ? "as in Darknet" : origin(options->has_fit, false);
    if (vision->fit == INGOT_FIT_STRETCH)
        ig_vision_assume(vision, "fit: stretch (%s)", source);
    else if (vision->fit == INGOT_FIT_CROP)
        ig_vision_assume(vision, "fit: centre crop of %.4g%% (%s)", 100 * vision->crop_fraction,
                         origin(options->has_fit || options->crop_fraction != 0, false));
    else
        ig_vision_assume(vision, "fit: centred letterbox, filled with %g (%s)", target->fill,
                         source);
}

static ingot_status choose_colours(ingot_vision *vision, const setting *from,
                                   ingot_pixel_format *order, ingot_error *error)
{
    static const char *const names[] = {"RGB", "BGR", "grey"}, key[] = "Image.BitmapPixelFormat";
    const ingot_vision_options *options = from->options;
    bool grey = vision->model.axes.channels == 1;
    bool bgr = ig_vision_metadata_is(from->engine, key, "Bgr8");
    bool stated = bgr || ig_vision_metadata_is(from->engine, key, "Rgb8");
    *order = grey ? INGOT_PIXELS_GREY : bgr ? INGOT_PIXELS_BGR : INGOT_PIXELS_RGB;
    if (options->has_colour_order) *order = options->colour_order;
    if (grey != (*order == INGOT_PIXELS_GREY))
        return INVALID(error, "the colour order is set to %s, but the model takes %s",
                       names[*order], grey ? "one channel" : "three channels");
    ig_vision_assume(vision, "colour order: %s (%s)", names[*order],
                     grey ? "the model's" : origin(options->has_colour_order, stated));
    return INGOT_OK;
}

static const normalisation *stated_normalisation(const ingot_engine *engine)
{
    static const struct {
        const char *key, *value;
        normalisation meaning;
    } statements[] = {
        {"Image.NominalPixelRange", "NominalRange_0_255", {1, {0}, {1, 1, 1}}},
        {"Image.NominalPixelRange", "Normalized_0_1", {1 / 255.0F, {0}, {1, 1, 1}}},
        {"Image.NominalPixelRange", "Normalized_1_1", {2 / 255.0F, {1, 1, 1}, {1, 1, 1}}},
        {"Image.NominalPixelRange",
         "NominalRange_16_235",
         {219 / 255.0F, {-16, -16, -16}, {1, 1, 1}}},
        {"framework", "darknet", {1 / 255.0F, {0}, {1, 1, 1}}},
        {"author", "Ultralytics", {1 / 255.0F, {0}, {1, 1, 1}}},
    };
    for (size_t i = 0; i < COUNT(statements); i++)
        if (ig_vision_metadata_is(engine, statements[i].key, statements[i].value))
            return &statements[i].meaning;
    return NULL;
}

static void append_channels(char *text, size_t room, const char *name, const float *values,
                            float neutral, int channels)
{
    bool matters = false;
    for (int c = 0; c < channels; c++) matters |= values[c] != neutral;
    if (matters) ig_vision_append(text, room, ", %s", name);
    for (int c = 0; matters && c < channels; c++) ig_vision_append(text, room, " %g", values[c]);
}

static normalisation choose_normalisation(ingot_vision *vision, const setting *from,
                                          ingot_pixel_format order)
{
    static const normalisation imagenet[] = {
        [INGOT_PIXELS_RGB] = {1 / 255.0F, {0.485F, 0.456F, 0.406F}, {0.229F, 0.224F, 0.225F}},
        [INGOT_PIXELS_BGR] = {1 / 255.0F, {0.406F, 0.456F, 0.485F}, {0.225F, 0.224F, 0.229F}},
    };
    const ingot_vision_options *options = from->options;
    bool set = sets_normalisation(options), bytes = vision->model.input.dtype == INGOT_UINT8;
    const normalisation *stated = set || bytes ? NULL : stated_normalisation(from->engine);
    normalisation n = {.scale = options->scale != 0 ? options->scale : bytes ? 1 : 1 / 255.0F};
    memcpy(n.mean, options->mean, sizeof n.mean);
    memcpy(n.std, options->std, sizeof n.std);
    if (!set && !bytes && follows_imagenet(vision, from)) n = imagenet[order == INGOT_PIXELS_BGR];
    if (stated) n = *stated;

    char text[192];
    bool divided = fabsf(n.scale) < 1;
    snprintf(text, sizeof text, "byte %c %g", divided ? '/' : '*', divided ? 1 / n.scale : n.scale);
    append_channels(text, sizeof text, "minus", n.mean, 0, vision->model.axes.channels);
    append_channels(text, sizeof text, "divided by", n.std, 1, vision->model.axes.channels);
    ig_vision_assume(vision, "values: %s (%s)", text, origin(set, stated));
    return n;
}

static void make_pre(sketch *s, const void *target)
{
    const vision_model *model = &s->vision->model;
    ingot_tensor *table = ig_vision_add_frame_table(s);
    ingot_tensor *size =
        ig_vision_add_size_input(s, model->stride ? INGOT_DYNAMIC : model->size[HEIGHT],
                                 model->stride ? INGOT_DYNAMIC : model->size[WIDTH]);
    ingot_tensor *x = ingot_add_frames(s->net, table, size, target);
    ingot_network_add_output(s->net, "input", ig_vision_to_input_order(s, x));
}

ingot_status ig_vision_set_up_frames(ingot_vision *vision, const setting *from, ingot_error *error)
{
    const model_tensor *input = &vision->model.input;
    if (input->dtype != INGOT_UINT8 && (!is_float(input->dtype) || input->dtype == INGOT_FLOAT64))
        return UNSUPPORTED(error,
                           "the model's input '%s' is %s; pictures can become float32, float16, "
                           "bfloat16 or uint8",
                           input->name, ingot_dtype_name(input->dtype));
    ingot_frame_target target = {.dtype = input->dtype};
    choose_fit(vision, from, &target);
    TRY(choose_colours(vision, from, &target.channels, error));
    normalisation n = choose_normalisation(vision, from, target.channels);
    for (int c = 0; c < 3; c++) {
        target.scale[c] = n.scale / n.std[c];
        target.shift[c] = -n.mean[c] / n.std[c];
    }
    return ig_vision_build_step(vision, from, &vision->pre, make_pre, &target, error);
}

/* Ties go to the even size, as in Ultralytics' letterbox. Darknet rounds down. */
static void scale_frame(const ingot_vision *vision, ingot_frame_row *row)
{
    double across = vision->model.size[WIDTH] / (double)row->width;
    double down = vision->model.size[HEIGHT] / (double)row->height;
    if (vision->fit == INGOT_FIT_CROP)
        across = down = fmax(across, down) / vision->crop_fraction;
    else if (vision->fit != INGOT_FIT_STRETCH)
        across = down = fmin(across, down);
    double less = vision->darknet ? 0.5 - 1e-7 : 0;
    row->scaled_width = llrint(fmax(1, (double)row->width * across - less));
    row->scaled_height = llrint(fmax(1, (double)row->height * down - less));
}

/* The least multiple of the stride that holds all the frames. */
static int padded_side(const vision_model *model, const batch_slot *slot, int side)
{
    if (!model->stride ||
        model->input.declared.dims[side_axis(&model->axes, side)] != INGOT_DYNAMIC)
        return model->size[side];
    int64_t most = 0;
    for (const ingot_frame_row *row = slot->rows; row < slot->rows + slot->count; row++) {
        int64_t scaled = side == WIDTH ? row->scaled_width : row->scaled_height;
        if (scaled > most) most = scaled;
    }
    int padded = (int)round_up((size_t)most, (size_t)model->stride);
    return padded < model->size[side] ? padded : model->size[side];
}

ingot_status ig_vision_place_frames(ingot_vision *vision, batch_slot *slot, ingot_error *error)
{
    vision_model *model = &vision->model;
    for (size_t i = 0; i < slot->count; i++) scale_frame(vision, &slot->rows[i]);
    for (int side = WIDTH; side <= HEIGHT; side++)
        slot->size[side] = padded_side(model, slot, side);
    if (ig_vision_shape_model(model, slot->padded_count, slot->size, NULL) != INGOT_OK) {
        if (!vision->told_of_refusal)
            ig_vision_warn(vision, "the model refuses %zu frames of %dx%d, and gets %zu of %dx%d",
                           slot->padded_count, slot->size[WIDTH], slot->size[HEIGHT],
                           vision->info.batch, model->size[WIDTH], model->size[HEIGHT]);
        vision->told_of_refusal = true;
        slot->padded_count = vision->info.batch;
        memcpy(slot->size, model->size, sizeof slot->size);
        TRY(ig_vision_shape_model(model, slot->padded_count, slot->size, error));
    }
    for (ingot_frame_row *row = slot->rows; row < slot->rows + slot->count; row++) {
        row->left = (slot->size[WIDTH] - row->scaled_width) / 2;
        row->top = (slot->size[HEIGHT] - row->scaled_height) / 2;
    }
    return INGOT_OK;
}

ingot_status ig_vision_enqueue_pre(ingot_vision *vision, batch_slot *slot, ingot_error *error)
{
    ingot_context *context = vision->pre.context;
    TRY(ig_vision_bind_frame_table(&vision->pre, TABLE_INPUT, slot, error));
    TRY(ig_vision_set_size_input(&vision->pre, SIZE_INPUT, slot->size[HEIGHT], slot->size[WIDTH],
                                 error));
    return ingot_context_enqueue(context, vision->stream, error);
}
