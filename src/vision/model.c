/* The model's input and outputs: their axes, sizes and memory. */
#include "state.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GPU_BATCH = 4, USUAL_STRIDE = 32, LARGEST_USUAL_STRIDE = 64 };
enum { MOST_SLOT_OUTPUT_BYTES = 32 << 20 };

static const char *const side_names[] = {"width", "height", "depth"};

size_t ig_vision_bytes_of(ingot_dtype dtype, const ingot_shape *shape)
{
    size_t bytes = ingot_dtype_size(dtype);
    for (int axis = 0; axis < shape->rank; axis++) bytes *= (size_t)shape->dims[axis];
    return bytes;
}

outputs_text ig_vision_outputs_text(const vision_model *model)
{
    outputs_text out = {""};
    for (size_t i = 0; i < model->output_count; i++)
        ig_vision_append(out.text, sizeof out.text, "%s'%s' %s", i ? ", " : "",
                         model->outputs[i].name,
                         ig_vision_shape_text(&model->outputs[i].shape).text);
    return out;
}

static bool could_be_channels(int64_t size, int sides)
{
    return sides == 2 ? size == 1 || size == 3 : size >= 1 && size <= 4;
}

static ingot_status find_axes(const ingot_tensor_info *input, size_t input_count,
                              ingot_vision_task task, const ingot_vision_options *options,
                              input_axes *axes, ingot_error *error)
{
    if ((unsigned)task > INGOT_TASK_SEGMENT_VOLUME)
        return INVALID(error, "%d is not a task", (int)task);
    if (input_count != 1)
        return UNSUPPORTED(error, "the model has %zu inputs, but must have one", input_count);
    int sides = task == INGOT_TASK_SEGMENT_VOLUME ? 3 : 2;
    const ingot_shape *shape = &input->shape;
    if (shape->rank == sides + 2) {
        int64_t first = shape->dims[1], last = shape->dims[sides + 1];
        bool channels_last = !could_be_channels(first, sides) && could_be_channels(last, sides);
        int64_t channels = channels_last ? last : first;
        bool grey = sides == 3 || options->colour_order == INGOT_PIXELS_GREY;
        if (channels == INGOT_DYNAMIC) channels = grey ? 1 : 3;
        *axes = (input_axes){channels_last, sides, (int)channels};
        if (could_be_channels(channels, sides) ||
            (sides == 3 && channels > 0 && channels <= INGOT_MAX_FRAME_SIDE))
            return INGOT_OK;
    }
    return UNSUPPORTED(error, "the model's input '%s' is %s, but %s", input->name,
                       ig_vision_shape_text(shape).text,
                       sides == 3 ? "volumes need [N, C, D, H, W] or [N, D, H, W, C]"
                                  : "pictures need [N, C, H, W] or [N, H, W, C], with C 1 or 3");
}

static ingot_status check_fixed(int64_t fixed, int wanted, const char *what, ingot_error *error)
{
    if (fixed == INGOT_DYNAMIC) return INGOT_OK;
    if (fixed < 1 || fixed > INGOT_MAX_FRAME_SIDE)
        return UNSUPPORTED(error, "the model's input has a %s of %" PRId64, what, fixed);
    if (!wanted || wanted == fixed) return INGOT_OK;
    return INVALID(error, "a %s of %d is set, but the model's is fixed at %" PRId64, what, wanted,
                   fixed);
}

static ingot_status check_options(const ingot_shape *shape, const input_axes *axes,
                                  const ingot_vision_options *options, ingot_error *error)
{
    TRY(check_fixed(shape->dims[0], options->batch, "batch", error));
    for (int side = 0; side < axes->sides; side++)
        TRY(check_fixed(shape->dims[side_axis(axes, side)], options->size[side], side_names[side],
                        error));
    return INGOT_OK;
}

static void set_channels(ingot_shape *shape, const input_axes *axes)
{
    shape->dims[axes->channels_last ? axes->sides + 1 : 1] = axes->channels;
}

ingot_status ingot_vision_input_shape(const ingot_network *network, ingot_vision_task task,
                                      const ingot_vision_options *options, ingot_shape *shape,
                                      ingot_error *error)
{
    REQUIRE(error, network);
    REQUIRE(error, shape);
    options = ig_vision_options_or_defaults(options);
    const ingot_tensor_info *input = ingot_network_input(network, 0);
    input_axes axes;
    TRY(find_axes(input, ingot_network_input_count(network), task, options, &axes, error));
    TRY(check_options(&input->shape, &axes, options, error));
    *shape = input->shape;
    set_channels(shape, &axes);
    if (options->batch) shape->dims[0] = options->batch;
    if (ig_vision_fit(task, options) == INGOT_FIT_LETTERBOX) return INGOT_OK;
    for (int side = 0; side < axes.sides; side++)
        if (options->size[side]) shape->dims[side_axis(&axes, side)] = options->size[side];
    return INGOT_OK;
}

ingot_shape ig_vision_shape_of_input(const vision_model *model, size_t batch, const int *size)
{
    ingot_shape shape = {model->axes.sides + 2, {(int64_t)batch}};
    set_channels(&shape, &model->axes);
    for (int side = 0; side < model->axes.sides; side++)
        shape.dims[side_axis(&model->axes, side)] = size[side];
    return shape;
}

ingot_status ig_vision_shape_model(vision_model *model, size_t batch, const int *size,
                                   ingot_error *error)
{
    ingot_shape shape = ig_vision_shape_of_input(model, batch, size);
    TRY(ingot_context_set_shape(model->context, 0, &shape, error));
    return ingot_context_output_shape(model->context, 0, &shape, error);
}

static bool side_is_dynamic(const vision_model *model, int side)
{
    return model->input.declared.dims[side_axis(&model->axes, side)] == INGOT_DYNAMIC;
}

/* The numbers of a literal such as "[480, 640]" or "32"; 0 where there is none. */
static void read_numbers(const char *literal, int numbers[2])
{
    for (int i = 0; i < 2; i++) {
        char *end;
        long number = strtol(literal + strspn(literal, "[(, "), &end, 10);
        numbers[i] = number > 0 && number <= INGOT_MAX_FRAME_SIDE ? (int)number : 0;
        literal = end;
    }
}

static void choose_size(ingot_vision *vision, const setting *from)
{
    static const int customs[] = {640, 512, 224, 128};
    vision_model *model = &vision->model;
    int stated[2];
    read_numbers(ig_vision_metadata(from->engine, "imgsz"), stated);
    const int in_metadata[] = {stated[1] ? stated[1] : stated[0], stated[0], stated[0]};
    bool dynamic = false;
    for (int side = 0; side < model->axes.sides && side <= DEPTH; side++) {
        int size = from->options->size[side] ? from->options->size[side] : in_metadata[side];
        if (!size) size = customs[vision->info.task];
        dynamic |= side_is_dynamic(model, side);
        if (!side_is_dynamic(model, side))
            size = (int)model->input.declared.dims[side_axis(&model->axes, side)];
        model->size[side] = size;
    }
    vision->info.width = model->size[WIDTH];
    vision->info.height = model->size[HEIGHT];
    vision->info.depth = model->size[DEPTH];
    char depth[16] = "";
    if (model->size[DEPTH]) snprintf(depth, sizeof depth, "x%d", model->size[DEPTH]);
    ig_vision_assume(vision, "input size: %dx%d%s (%s)", model->size[WIDTH], model->size[HEIGHT],
                     depth,
                     dynamic ? origin(from->options->size[WIDTH], stated[0]) : "the model's");
}

static ingot_status choose_batch(ingot_vision *vision, const setting *from, ingot_error *error)
{
    vision_model *model = &vision->model;
    int64_t fixed = model->input.declared.dims[0];
    size_t batch = fixed != INGOT_DYNAMIC ? (size_t)fixed : (size_t)from->options->batch;
    if (!batch) {
        /* Some exports declare a dynamic batch, and then reshape to a batch of one. */
        ingot_shape shape;
        bool many = vision->gpu && model->axes.sides == 2 &&
                    ig_vision_shape_model(model, GPU_BATCH, model->size, NULL) == INGOT_OK &&
                    ingot_context_output_shape(model->context, 0, &shape, NULL) == INGOT_OK &&
                    shape.dims[0] >= GPU_BATCH;
        batch = many ? GPU_BATCH : 1;
    }
    vision->info.batch = batch;
    model->input.shape = ig_vision_shape_of_input(model, batch, model->size);
    char context[320];
    snprintf(context, sizeof context,
             "the model refuses an input of %s; set the size and batch that it was made for",
             ig_vision_shape_text(&model->input.shape).text);
    return ig_vision_explain(ig_vision_shape_model(model, batch, model->size, error), context,
                             error);
}

/* Whether some dynamic side can be one stride shorter, and the model refuses none. */
static bool takes_rectangles(vision_model *model, size_t batch, int stride)
{
    bool shorter = false;
    for (int side = WIDTH; side <= HEIGHT; side++) {
        int size[3] = {model->size[WIDTH], model->size[HEIGHT]};
        if (!side_is_dynamic(model, side) || size[side] <= stride) continue;
        size[side] = (size[side] - 1) / stride * stride;
        if (ig_vision_shape_model(model, batch, size, NULL) != INGOT_OK) return false;
        shorter = true;
    }
    return shorter;
}

static void choose_stride(ingot_vision *vision, const setting *from)
{
    vision_model *model = &vision->model;
    if (vision->fit != INGOT_FIT_LETTERBOX ||
        !(side_is_dynamic(model, WIDTH) || side_is_dynamic(model, HEIGHT)))
        return;
    int stated[2];
    read_numbers(ig_vision_metadata(from->engine, "stride"), stated);
    const int strides[] = {stated[0] && !stated[1] ? stated[0] : USUAL_STRIDE,
                           LARGEST_USUAL_STRIDE};
    for (size_t i = 0; i < COUNT(strides) && !model->stride; i++)
        if (takes_rectangles(model, vision->info.batch, strides[i])) model->stride = strides[i];
    if (model->stride)
        ig_vision_assume(vision, "padding: only to a multiple of %d (%s)", model->stride,
                         origin(false, model->stride == stated[0]));
    else
        ig_vision_assume(vision, "padding: to the full size, since the model declares a dynamic "
                                 "size but refuses a smaller rectangle");
}

static void describe(model_tensor *tensor, const ingot_tensor_info *info)
{
    snprintf(tensor->name, sizeof tensor->name, "%s", info->name);
    tensor->dtype = info->dtype;
    tensor->declared = info->shape;
}

ingot_status ig_vision_open_model(ingot_vision *vision, const setting *from, ingot_error *error)
{
    vision_model *model = &vision->model;
    const ingot_tensor_info *input = ingot_engine_input(from->engine, 0);
    TRY(find_axes(input, ingot_engine_input_count(from->engine), vision->info.task, from->options,
                  &model->axes, error));
    TRY(check_options(&input->shape, &model->axes, from->options, error));
    describe(&model->input, input);
    /* Samples are floats, whatever the engine makes of them. */
    if (vision->only_prepares && ingot_engine_input_scale(from->engine, 0) > 0)
        model->input.dtype = INGOT_FLOAT32;
    TRY(ingot_context_create(from->engine, &model->context, error));
    choose_size(vision, from);
    TRY(choose_batch(vision, from, error));
    choose_stride(vision, from);
    TRY(ig_vision_shape_model(model, vision->info.batch, model->size, error));
    size_t count = ingot_engine_output_count(from->engine);
    if (!(model->outputs = calloc(count, sizeof *model->outputs))) return NO_MEMORY(error);
    model->output_count = count;
    for (size_t i = 0; i < count; i++) {
        describe(&model->outputs[i], ingot_engine_output(from->engine, i));
        TRY(ingot_context_output_shape(model->context, i, &model->outputs[i].shape, error));
        model->outputs[i].sized_by_data = ingot_engine_output_is_sized_by_data(from->engine, i);
        if (model->outputs[i].sized_by_data && vision->info.task != INGOT_TASK_DETECT)
            return UNSUPPORTED(error,
                               "the size of output '%s' depends on the data, as only a detector's "
                               "may; build the model with its other outputs alone",
                               model->outputs[i].name);
    }
    return INGOT_OK;
}

/* Only where it is cheap: the network is recorded again for each slot, at each of its sizes. */
static bool affords_outputs_by_slot(const ingot_vision *vision)
{
    const vision_model *model = &vision->model;
    size_t bytes = 0;
    for (size_t i = 0; i < model->output_count; i++) {
        if (model->outputs[i].sized_by_data) return false;
        bytes += model->outputs[i].bytes;
    }
    return vision->gpu && vision->task && !model->stride && bytes <= MOST_SLOT_OUTPUT_BYTES;
}

ingot_status ig_vision_bind_model(ingot_vision *vision, ingot_error *error)
{
    vision_model *model = &vision->model;
    model_tensor *input = &model->input;
    input->bytes = ig_vision_bytes_of(input->dtype, &input->shape);
    TRY(ingot_device_alloc(vision->device, input->bytes, (void **)&input->data, error));
    TRY(ingot_context_bind_output(vision->pre.context, 0, input->data, input->bytes,
                                  INGOT_MEMORY_DEVICE, error));
    TRY(ingot_context_bind_input(model->context, 0, input->data, input->bytes, INGOT_MEMORY_DEVICE,
                                 error));
    for (model_tensor *x = model->outputs; x < model->outputs + model->output_count; x++)
        if (!x->sized_by_data) x->bytes = ig_vision_bytes_of(x->dtype, &x->shape);
    model->outputs_by_slot = affords_outputs_by_slot(vision);
    return ig_vision_bind_slot_outputs(vision, 0, error);
}

ingot_status ig_vision_bind_slot_outputs(ingot_vision *vision, size_t slot, ingot_error *error)
{
    vision_model *model = &vision->model;
    for (size_t i = 0; i < model->output_count; i++) {
        model_tensor *output = &model->outputs[i];
        if (output->sized_by_data) continue;
        uint8_t **data = &output->of_slots[model->outputs_by_slot ? slot : 0];
        if (!*data) TRY(ingot_device_alloc(vision->device, output->bytes, (void **)data, error));
        output->data = *data;
        TRY(ingot_context_bind_output(model->context, i, output->data, output->bytes,
                                      INGOT_MEMORY_DEVICE, error));
    }
    return INGOT_OK;
}

void ig_vision_close_model(ingot_vision *vision)
{
    vision_model *model = &vision->model;
    ingot_context_free(model->context);
    ingot_device_free(vision->device, model->input.data);
    for (size_t i = 0; i < model->output_count; i++) {
        const model_tensor *output = &model->outputs[i];
        if (output->sized_by_data) ingot_device_free(vision->device, output->data);
        for (size_t slot = 0; slot < SLOT_COUNT; slot++)
            ingot_device_free(vision->device, output->of_slots[slot]);
    }
    free(model->outputs);
}
