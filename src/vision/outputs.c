/* Outputs whose size depends on the data, such as the boxes that a model's own NMS keeps. An empty
 * one is handed on as a row of zeroes, whose score passes no threshold. */
#include "state.h"

static void raise_to_one(const model_tensor *tensor, ingot_shape *shape)
{
    for (int axis = 0; axis < shape->rank; axis++)
        if (tensor->shape.dims[axis] == INGOT_DYNAMIC && shape->dims[axis] < 1)
            shape->dims[axis] = 1;
}

ingot_status ig_vision_output_shape(const vision_model *model, size_t output, ingot_shape *shape,
                                    ingot_error *error)
{
    TRY(ingot_context_output_shape(model->context, output, shape, error));
    raise_to_one(&model->outputs[output], shape);
    return INGOT_OK;
}

static ingot_status write_zeroes(const ingot_engine *device, uint8_t *data, size_t bytes,
                                 ingot_error *error)
{
    static const uint8_t zeroes[1024];
    for (size_t at = 0; at < bytes; at += sizeof zeroes)
        TRY(ingot_device_write(device, data + at, zeroes,
                               bytes - at < sizeof zeroes ? bytes - at : sizeof zeroes, error));
    return INGOT_OK;
}

static ingot_status fetch(ingot_vision *vision, size_t output, ingot_error *error)
{
    model_tensor *tensor = &vision->model.outputs[output];
    ingot_shape shape;
    TRY(ingot_context_output_shape(vision->model.context, output, &shape, error));
    bool empty = ig_vision_bytes_of(tensor->dtype, &shape) == 0;
    raise_to_one(tensor, &shape);
    size_t bytes = ig_vision_bytes_of(tensor->dtype, &shape);
    /* The batch before may still be reading this memory. */
    TRY(ingot_stream_synchronize(vision->device, vision->stream, error));
    if (bytes > tensor->bytes) {
        ingot_device_free(vision->device, tensor->data);
        tensor->data = NULL;
        tensor->bytes = 0;
        TRY(ingot_device_alloc(vision->device, 2 * bytes, (void **)&tensor->data, error));
        tensor->bytes = 2 * bytes;
    }
    if (empty) return write_zeroes(vision->device, tensor->data, bytes, error);
    return ingot_context_read_output(vision->model.context, output, tensor->data, tensor->bytes,
                                     INGOT_MEMORY_DEVICE, error);
}

ingot_status ig_vision_fetch_outputs(ingot_vision *vision, ingot_error *error)
{
    const side_step *post = &vision->post;
    for (size_t i = 0; i < post->source_count; i++)
        if (vision->model.outputs[post->sources[i]].sized_by_data)
            TRY(fetch(vision, post->sources[i], error));
    return INGOT_OK;
}
