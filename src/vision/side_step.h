/* Building and running the small networks around the model. */
#ifndef IG_VISION_SIDE_STEP_H
#define IG_VISION_SIDE_STEP_H

#include "state.h"

#include <math.h>

typedef struct {
    ingot_vision *vision;
    const setting *from;
    side_step *step;
    ingot_network *net;
} sketch;

/* Adds the layers. Errors of the network itself need no checking. */
typedef void (*layer_maker)(sketch *s, const void *details);

ingot_status ig_vision_build_step(ingot_vision *vision, const setting *from, side_step *step,
                                  layer_maker make, const void *details, ingot_error *error);
void ig_vision_free_step(side_step *step);

typedef struct {
    int fixed_axis; /* one that never changes, whatever the model declares; 0 for none */
    int family;     /* sources of one family have equal sizes on equal axes */
    bool one_frame;
} source_form;

/* One of the model's outputs, as an input. These come before any other input. */
ingot_tensor *ig_vision_add_source(sketch *s, size_t output, source_form form);
/* An input of an ingot_frame_row for each frame of the batch. */
ingot_tensor *ig_vision_add_frame_table(sketch *s);
ingot_status ig_vision_bind_frame_table(const side_step *step, size_t input, const batch_slot *slot,
                                        ingot_error *error);
/* An empty input [0, height, width]; a side of INGOT_DYNAMIC is set for each run. */
ingot_tensor *ig_vision_add_size_input(sketch *s, int64_t height, int64_t width);
ingot_status ig_vision_set_size_input(const side_step *step, size_t input, int64_t height,
                                      int64_t width, ingot_error *error);
/* `x` has the mask's axes, with or without one of channels; the result has them at axis 1. */
ingot_tensor *ig_vision_channels_first(sketch *s, ingot_tensor *x);
ingot_tensor *ig_vision_to_input_order(sketch *s, ingot_tensor *x);
/* Of FP32 x with a batch of one: whether all lie in 0..1, as a bool [1]. */
ingot_tensor *ig_vision_all_probabilities(sketch *s, ingot_tensor *x);
/* One of the two, by the score kind, or by `looks_like_probabilities` if that is auto. */
ingot_tensor *ig_vision_by_score_kind(sketch *s, ingot_tensor *looks_like_probabilities,
                                      ingot_tensor *for_probabilities, ingot_tensor *for_logits);
const char *ig_vision_score_kind_text(const ingot_vision_options *options);

/* Shapes and binds the sources, whole or for one frame. */
enum { WHOLE_BATCH = -1 };
ingot_status ig_vision_bind_sources(const ingot_vision *vision, const side_step *step, int frame,
                                    ingot_error *error);

/* For a `post` that takes the whole batch: its outputs lie side by side in one block. */
ingot_status ig_vision_lay_out_parts(ingot_vision *vision, ingot_error *error);
ingot_status ig_vision_plan_parts(ingot_vision *vision, batch_slot *slot, ingot_error *error);
ingot_status ig_vision_enqueue_parts(ingot_vision *vision, batch_slot *slot, ingot_error *error);

static inline const void *result_part(const ingot_vision *vision, const batch_slot *slot, int part)
{
    return slot->results.host + vision->part_offsets[part];
}

/* ---- Shorthands ---- */

static inline ingot_tensor *number(sketch *s, double value)
{
    return ingot_add_scalar(s->net, INGOT_FLOAT32, value);
}

static inline ingot_tensor *as_float(sketch *s, ingot_tensor *x)
{
    return ingot_add_cast(s->net, x, INGOT_FLOAT32);
}

static inline ingot_tensor *apply(sketch *s, ingot_tensor *x, ingot_binary_op op, ingot_tensor *y)
{
    return ingot_add_binary(s->net, op, x, y);
}

static inline ingot_tensor *sigmoid(sketch *s, ingot_tensor *x)
{
    return ingot_add_unary(s->net, INGOT_SIGMOID, x);
}

#define RESHAPE(s, x, rank, ...) ingot_add_reshape((s)->net, x, &(ingot_shape){rank, {__VA_ARGS__}})

/* Infinite at 0 and 1. */
static inline double logit(double probability)
{
    return log(probability) - log1p(-probability);
}

#endif
