/* From a segmenter's output to a mask of the frame's size. Frames differ, so each has its own run.
 */
#include "side_step.h"

#include <inttypes.h>
#include <string.h>

enum { REGION_INPUT = 1, SIZE_INPUT };
enum { MASK_OUTPUT, FARTHEST_OUTPUT };

/* Whether the sides, taken by these axes, have about the proportions of the input's. */
static bool is_like_input(const vision_model *model, const ingot_shape *shape,
                          const input_axes *axes)
{
    double across = (double)shape->dims[side_axis(axes, WIDTH)] / model->size[WIDTH];
    for (int side = HEIGHT; side < axes->sides; side++) {
        double ratio = (double)shape->dims[side_axis(axes, side)] / model->size[side];
        if (ratio > 1.25 * across || across > 1.25 * ratio) return false;
    }
    return across > 0;
}

static bool read_mask_axes(ingot_vision *vision, const model_tensor *output, int64_t *channels)
{
    const vision_model *model = &vision->model;
    const ingot_shape *shape = &output->shape;
    input_axes *axes = &vision->mask_axes;
    bool bare = shape->rank == model->axes.sides + 1;
    if ((!bare && shape->rank != model->axes.sides + 2) ||
        shape->dims[0] != (int64_t)vision->info.batch)
        return false;
    *axes = model->axes;
    if (bare || !is_like_input(model, shape, axes))
        axes->channels_last = bare || !axes->channels_last;
    *channels = bare ? 1 : shape->dims[axes->channels_last ? shape->rank - 1 : 1];
    if (!is_like_input(model, shape, axes) || *channels < 1) return false;
    /* A classifier's [N, classes, 1, 1] is no mask. */
    bool one_pixel = shape->dims[side_axis(axes, WIDTH)] == 1 && model->size[WIDTH] > 1;
    return !one_pixel && (is_float(output->dtype) || *channels == 1);
}

static bool has_instance_masks(const vision_model *model)
{
    return model->output_count == 2 && model->outputs[0].shape.rank == 3 &&
           model->outputs[1].shape.rank == 4;
}

ingot_status ig_vision_find_mask(ingot_vision *vision, const setting *from, size_t *output,
                                 ingot_error *error)
{
    const vision_model *model = &vision->model;
    int64_t channels = 0;
    for (*output = 0; *output < model->output_count; ++*output)
        if (read_mask_axes(vision, &model->outputs[*output], &channels)) break;
    if (*output == model->output_count)
        return UNSUPPORTED(error,
                           "the model's outputs, %s, hold no mask in the input's proportions",
                           ig_vision_outputs_text(model).text);
    if (*output && has_instance_masks(model))
        return UNSUPPORTED(error, "the model gives a mask for each detection, which is not "
                                  "supported; as a detector it gives its boxes");
    const model_tensor *mask = &model->outputs[*output];
    if (channels > MAX_MASK_CLASSES)
        return UNSUPPORTED(error,
                           "output '%s' has %" PRId64 " classes, but a mask holds at most %d",
                           mask->name, channels, MAX_MASK_CLASSES);
    vision->mask_axes.channels = (int)channels;
    if (is_float(mask->dtype)) vision->info.class_count = channels == 1 ? 2 : (size_t)channels;
    if (!is_float(mask->dtype))
        ig_vision_assume(vision, "mask: the class numbers in '%s'", mask->name);
    else if (channels > 1)
        ig_vision_assume(vision, "mask: the best of the %" PRId64 " classes in '%s'", channels,
                         mask->name);
    else
        ig_vision_assume(vision, "mask: a probability over %g in '%s', read as %s",
                         from->options->mask_threshold, mask->name,
                         ig_vision_score_kind_text(from->options));
    return INGOT_OK;
}

/* For each pixel of `like`, the index on an axis of x of the pixel that its centre falls in. */
static ingot_tensor *nearest(sketch *s, ingot_tensor *x, ingot_tensor *region, ingot_tensor *like,
                             int side)
{
    ingot_network *net = s->net;
    int axis = 3 - side;
    ingot_tensor *start = ingot_add_slice(net, region, 0, side, 1);
    ingot_tensor *span = apply(s, ingot_add_slice(net, region, 0, side + 2, 1), INGOT_SUB, start);
    ingot_tensor *step = apply(s, span, INGOT_DIV, ingot_add_size(net, like, axis, INGOT_FLOAT32));
    ingot_tensor *centre =
        apply(s, ingot_add_indices(net, like, axis, INGOT_FLOAT32), INGOT_ADD, number(s, 0.5));
    ingot_tensor *position = apply(s, start, INGOT_ADD, apply(s, centre, INGOT_MUL, step));
    ingot_tensor *last =
        apply(s, ingot_add_size(net, x, axis, INGOT_FLOAT32), INGOT_SUB, number(s, 1));
    return ingot_add_cast(net, apply(s, position, INGOT_MIN, last), INGOT_INT32);
}

/* Class numbers cannot be interpolated. `like` gives only the shape. */
static ingot_tensor *pick_classes(sketch *s, ingot_tensor *x, ingot_tensor *region,
                                  ingot_tensor *like)
{
    ingot_tensor *row = apply(s, nearest(s, x, region, like, HEIGHT), INGOT_MUL,
                              ingot_add_size(s->net, x, 3, INGOT_INT32));
    ingot_tensor *index = apply(s, row, INGOT_ADD, nearest(s, x, region, like, WIDTH));
    return ingot_add_take(s->net, RESHAPE(s, x, 4, 1, 1, 1, -1), index, 3);
}

/* The largest distance from the middle of 0..255, which shows a class that a byte cannot hold. */
static ingot_tensor *farthest_class(sketch *s, ingot_tensor *x)
{
    ingot_tensor *off = apply(s, RESHAPE(s, x, 1, -1), INGOT_SUB, number(s, UINT8_MAX / 2.0));
    return ingot_add_reduce(s->net, INGOT_REDUCE_MAX, ingot_add_unary(s->net, INGOT_ABS, off), 0);
}

static void make_post(sketch *s, const void *details)
{
    ingot_network *net = s->net;
    size_t output = *(const size_t *)details;
    const input_axes *axes = &s->vision->mask_axes;
    bool holds_scores = is_float(s->vision->model.outputs[output].dtype);
    source_form form = {.fixed_axis = axes->channels_last ? 3 : 1, .one_frame = true};
    ingot_tensor *x =
        as_float(s, ig_vision_channels_first(s, ig_vision_add_source(s, output, form)));
    ingot_tensor *region =
        ingot_add_input(net, &(ingot_tensor_info){"region", INGOT_FLOAT32, {1, {4}}, {NULL}});
    ingot_tensor *mask = ingot_add_resample(
        net, x, region, ig_vision_add_size_input(s, INGOT_DYNAMIC, INGOT_DYNAMIC));
    double threshold = s->from->options->mask_threshold;
    if (!holds_scores)
        mask = pick_classes(s, x, region, mask);
    else if (axes->channels > 1)
        mask = ingot_add_argmax(net, mask, 1);
    else
        mask = apply(s, mask, INGOT_GREATER,
                     ig_vision_by_score_kind(s, ig_vision_all_probabilities(s, x),
                                             number(s, threshold), number(s, logit(threshold))));
    ingot_network_add_output(net, "mask", ingot_add_cast(net, mask, INGOT_UINT8));
    if (!holds_scores) ingot_network_add_output(net, "farthest", farthest_class(s, x));
}

static ingot_status set_up(ingot_vision *vision, const setting *from, ingot_error *error)
{
    if (vision->fit == INGOT_FIT_CROP)
        return INVALID(error, "a mask covers the whole frame: set the fit to stretch or letterbox");
    size_t output;
    TRY(ig_vision_find_mask(vision, from, &output, error));
    return ig_vision_build_step(vision, from, &vision->post, make_post, &output, error);
}

static bool reports_farthest(const ingot_vision *vision)
{
    return ingot_engine_output_count(vision->post.engine) > FARTHEST_OUTPUT;
}

static size_t mask_bytes(const ingot_frame_row *row)
{
    return (size_t)(row->width * row->height);
}

/* In the results, each frame has its farthest class and then its mask. */
static size_t result_offset(const batch_slot *slot, size_t index)
{
    size_t offset = 0;
    for (size_t i = 0; i < index; i++)
        offset += aligned(sizeof(float)) + aligned(mask_bytes(&slot->rows[i]));
    return offset;
}

static size_t region_offset(const ingot_vision *vision, size_t index)
{
    return aligned(vision->info.batch * sizeof(ingot_frame_row)) + index * sizeof(float[4]);
}

static ingot_status plan(ingot_vision *vision, batch_slot *slot, ingot_error *error)
{
    ingot_shape shape;
    TRY(ingot_context_output_shape(vision->model.context, vision->post.sources[0], &shape, error));
    double across = (double)shape.dims[side_axis(&vision->mask_axes, WIDTH)] / slot->size[WIDTH];
    double down = (double)shape.dims[side_axis(&vision->mask_axes, HEIGHT)] / slot->size[HEIGHT];
    for (size_t i = 0; i < slot->count; i++) {
        const ingot_frame_row *row = &slot->rows[i];
        const float region[] = {(float)((double)row->left * across),
                                (float)((double)row->top * down),
                                (float)((double)(row->left + row->scaled_width) * across),
                                (float)((double)(row->top + row->scaled_height) * down)};
        memcpy(slot->table.host + region_offset(vision, i), region, sizeof region);
    }
    slot->result_bytes = result_offset(slot, slot->count);
    return INGOT_OK;
}

static ingot_status enqueue(ingot_vision *vision, batch_slot *slot, ingot_error *error)
{
    const side_step *post = &vision->post;
    for (size_t i = 0; i < slot->count; i++) {
        const ingot_frame_row *row = &slot->rows[i];
        uint8_t *result = slot->results.device + result_offset(slot, i);
        TRY(ig_vision_bind_sources(vision, post, (int)i, error));
        TRY(ingot_context_bind_input(post->context, REGION_INPUT,
                                     slot->table.device + region_offset(vision, i),
                                     sizeof(float[4]), INGOT_MEMORY_DEVICE, error));
        TRY(ig_vision_set_size_input(post, SIZE_INPUT, row->height, row->width, error));
        TRY(ingot_context_bind_output(post->context, MASK_OUTPUT, result + aligned(sizeof(float)),
                                      mask_bytes(row), INGOT_MEMORY_DEVICE, error));
        if (reports_farthest(vision))
            TRY(ingot_context_bind_output(post->context, FARTHEST_OUTPUT, result, sizeof(float),
                                          INGOT_MEMORY_DEVICE, error));
        TRY(ingot_context_enqueue(post->context, vision->post_stream, error));
    }
    return INGOT_OK;
}

static size_t kept_bytes(const ingot_vision *vision, size_t pixels)
{
    (void)vision;
    return pixels;
}

static ingot_status unpack(const ingot_vision *vision, const batch_slot *slot, size_t index,
                           void *keep, ingot_frame_result *result, ingot_error *error)
{
    const uint8_t *bytes = slot->results.host + result_offset(slot, index);
    float farthest = 0;
    if (reports_farthest(vision)) memcpy(&farthest, bytes, sizeof farthest);
    if (farthest > UINT8_MAX / 2.0)
        return UNSUPPORTED(error, "the model gave a class outside the 0 to 255 that a mask holds");
    result->mask = memcpy(keep, bytes + aligned(sizeof(float)), mask_bytes(&slot->rows[index]));
    return INGOT_OK;
}

const task_calls ig_vision_segmentation = {set_up, plan, enqueue, kept_bytes, unpack};
