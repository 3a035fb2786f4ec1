#include "side_step.h"

#include <stdio.h>

static ingot_status build(const sketch *s, ingot_options *options, ingot_error *error)
{
    const char *cache_dir = s->from->options->cache_dir;
    TRY(ingot_network_status(s->net, error));
    TRY(ingot_options_share_device(options, s->from->engine, error));
    TRY(ingot_options_set_precision(options, INGOT_PRECISION_FP32, error));
    if (cache_dir) TRY(ingot_options_set_cache_dir(options, cache_dir, error));
    ingot_options_set_strip(options, true);
    TRY(ingot_engine_build(s->net, options, &s->step->engine, error));
    return ingot_context_create(s->step->engine, &s->step->context, error);
}

ingot_status ig_vision_build_step(ingot_vision *vision, const setting *from, side_step *step,
                                  layer_maker make, const void *details, ingot_error *error)
{
    sketch s = {vision, from, step, NULL};
    ingot_options *options = NULL;
    ingot_status status = ingot_network_create(&s.net, error);
    if (status == INGOT_OK) status = ingot_options_create(&options, error);
    if (status == INGOT_OK) {
        make(&s, details);
        status = build(&s, options, error);
    }
    ingot_options_free(options);
    ingot_network_free(s.net);
    return ig_vision_explain(
        status, step == &vision->pre ? "building pre-processing" : "building post-processing",
        error);
}

void ig_vision_free_step(side_step *step)
{
    ingot_context_free(step->context);
    ingot_engine_free(step->engine);
}

ingot_tensor *ig_vision_add_source(sketch *s, size_t output, source_form form)
{
    const vision_model *model = &s->vision->model;
    const model_tensor *tensor = &model->outputs[output];
    char name[32], dim_names[INGOT_MAX_RANK][32];
    snprintf(name, sizeof name, "output%zu", output);
    ingot_tensor_info info = {name, tensor->dtype, tensor->shape, {NULL}};
    for (int axis = 0; axis < info.shape.rank; axis++) {
        if (tensor->shape.dims[axis] == INGOT_DYNAMIC) {
            snprintf(dim_names[axis], sizeof dim_names[axis], "found%d_%d", form.family, axis);
            info.dim_names[axis] = dim_names[axis];
            continue;
        }
        bool changes = axis ? model->stride && axis != form.fixed_axis : !form.one_frame;
        if (!changes || tensor->declared.dims[axis] != INGOT_DYNAMIC) continue;
        snprintf(dim_names[axis], sizeof dim_names[axis], "size%d_%d", form.family, axis);
        info.shape.dims[axis] = INGOT_DYNAMIC;
        info.dim_names[axis] = axis ? dim_names[axis] : "batch";
    }
    if (form.one_frame) info.shape.dims[0] = 1;
    s->step->sources[s->step->source_count++] = output;
    return ingot_add_input(s->net, &info);
}

ingot_tensor *ig_vision_add_frame_table(sketch *s)
{
    int64_t batch = s->vision->model.input.declared.dims[0];
    ingot_tensor_info rows = {"frames", INGOT_INT64, {2, {batch, INGOT_FRAME_FIELDS}}, {NULL}};
    if (batch == INGOT_DYNAMIC) rows.dim_names[0] = "batch";
    s->step->reads_frames = true;
    return ingot_add_input(s->net, &rows);
}

ingot_status ig_vision_bind_frame_table(const side_step *step, size_t input, const batch_slot *slot,
                                        ingot_error *error)
{
    ingot_shape rows = {2, {(int64_t)slot->padded_count, INGOT_FRAME_FIELDS}};
    TRY(ingot_context_set_shape(step->context, input, &rows, error));
    return ingot_context_bind_input(step->context, input, slot->table.device,
                                    slot->table.device_bytes, INGOT_MEMORY_DEVICE, error);
}

ingot_tensor *ig_vision_add_size_input(sketch *s, int64_t height, int64_t width)
{
    ingot_tensor_info info = {"size", INGOT_UINT8, {3, {0, height, width}}, {NULL}};
    if (height == INGOT_DYNAMIC) info.dim_names[1] = "height";
    if (width == INGOT_DYNAMIC) info.dim_names[2] = "width";
    return ingot_add_input(s->net, &info);
}

ingot_status ig_vision_set_size_input(const side_step *step, size_t input, int64_t height,
                                      int64_t width, ingot_error *error)
{
    return ingot_context_set_shape(step->context, input, &(ingot_shape){3, {0, height, width}},
                                   error);
}

ingot_tensor *ig_vision_channels_first(sketch *s, ingot_tensor *x)
{
    const input_axes *axes = &s->vision->mask_axes;
    if (!axes->channels_last) return x;
    ingot_shape with_channels = {.rank = axes->sides + 2};
    with_channels.dims[axes->sides + 1] = axes->channels;
    const int order[] = {0, axes->sides + 1, 1, 2, 3};
    return ingot_add_transpose(s->net, ingot_add_reshape(s->net, x, &with_channels), order);
}

ingot_tensor *ig_vision_to_input_order(sketch *s, ingot_tensor *x)
{
    const input_axes *axes = &s->vision->model.axes;
    const int order[] = {0, 2, 3, axes->sides == 2 ? 1 : 4, 1};
    return axes->channels_last ? ingot_add_transpose(s->net, x, order) : x;
}

ingot_tensor *ig_vision_all_probabilities(sketch *s, ingot_tensor *x)
{
    ingot_tensor *centred = apply(s, RESHAPE(s, x, 1, -1), INGOT_SUB, number(s, 0.5));
    ingot_tensor *reach =
        ingot_add_reduce(s->net, INGOT_REDUCE_MAX, ingot_add_unary(s->net, INGOT_ABS, centred), 0);
    return apply(s, reach, INGOT_LESS, number(s, 0.502)); /* with room for FP16's rounding */
}

ingot_tensor *ig_vision_by_score_kind(sketch *s, ingot_tensor *looks_like_probabilities,
                                      ingot_tensor *for_probabilities, ingot_tensor *for_logits)
{
    ingot_score_kind kind = s->from->options->score_kind;
    if (kind != INGOT_SCORES_AUTO)
        return kind == INGOT_SCORES_LOGITS ? for_logits : for_probabilities;
    return ingot_add_select(s->net, looks_like_probabilities, for_probabilities, for_logits);
}

const char *ig_vision_score_kind_text(const ingot_vision_options *options)
{
    static const char *const texts[] = {
        "probabilities where the values could be, else logits (assumed)", "logits (as set)",
        "probabilities (as set)"};
    return texts[options->score_kind];
}

ingot_status ig_vision_bind_sources(const ingot_vision *vision, const side_step *step, int frame,
                                    ingot_error *error)
{
    for (size_t i = 0; i < step->source_count; i++) {
        const model_tensor *tensor = &vision->model.outputs[step->sources[i]];
        ingot_shape shape;
        TRY(ig_vision_output_shape(&vision->model, step->sources[i], &shape, error));
        if (frame != WHOLE_BATCH) shape.dims[0] = 1;
        TRY(ingot_context_set_shape(step->context, i, &shape, error));
        size_t bytes = ig_vision_bytes_of(tensor->dtype, &shape);
        const uint8_t *data = frame > 0 ? tensor->data + bytes * (size_t)frame : tensor->data;
        TRY(ingot_context_bind_input(step->context, i, data, data ? bytes : 0, INGOT_MEMORY_DEVICE,
                                     error));
    }
    return INGOT_OK;
}

static ingot_status bind_post_inputs(const ingot_vision *vision, const batch_slot *slot,
                                     ingot_error *error)
{
    const side_step *post = &vision->post;
    if (post->reads_frames) TRY(ig_vision_bind_frame_table(post, post->source_count, slot, error));
    return ig_vision_bind_sources(vision, post, WHOLE_BATCH, error);
}

ingot_status ig_vision_lay_out_parts(ingot_vision *vision, ingot_error *error)
{
    const side_step *post = &vision->post;
    TRY(bind_post_inputs(vision, &(batch_slot){.padded_count = vision->info.batch}, error));
    for (size_t i = 0; i < ingot_engine_output_count(post->engine); i++) {
        ingot_shape shape;
        TRY(ingot_context_output_shape(post->context, i, &shape, error));
        size_t bytes = ig_vision_bytes_of(ingot_engine_output(post->engine, i)->dtype, &shape);
        vision->part_offsets[i + 1] = vision->part_offsets[i] + aligned(bytes);
    }
    return INGOT_OK;
}

ingot_status ig_vision_plan_parts(ingot_vision *vision, batch_slot *slot, ingot_error *error)
{
    (void)error;
    slot->result_bytes = vision->part_offsets[ingot_engine_output_count(vision->post.engine)];
    return INGOT_OK;
}

ingot_status ig_vision_enqueue_parts(ingot_vision *vision, batch_slot *slot, ingot_error *error)
{
    const side_step *post = &vision->post;
    const size_t *offsets = vision->part_offsets;
    TRY(bind_post_inputs(vision, slot, error));
    for (size_t i = 0; i < ingot_engine_output_count(post->engine); i++)
        TRY(ingot_context_bind_output(post->context, i, slot->results.device + offsets[i],
                                      offsets[i + 1] - offsets[i], INGOT_MEMORY_DEVICE, error));
    return ingot_context_enqueue(post->context, vision->post_stream, error);
}
