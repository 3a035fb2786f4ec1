/* From a classifier's scores to its best labels. */
#include "side_step.h"

enum { SCORES_PART, CLASSES_PART };

/* How far from 1 the sum of probabilities in half precision may be. */
static const double sum_tolerance = 0.02;

/* The size of the one axis after the batch that is not 1; 0 if the output is no list of scores. */
static int64_t count_classes(const model_tensor *output, size_t batch)
{
    const ingot_shape *shape = &output->shape;
    if (!is_float(output->dtype) || shape->rank < 1 || shape->dims[0] != (int64_t)batch) return 0;
    int64_t classes = 1;
    for (int axis = 1; axis < shape->rank; axis++) {
        if (shape->dims[axis] == 1) continue;
        if (classes != 1) return 0;
        classes = shape->dims[axis];
    }
    return classes;
}

static void make_post(sketch *s, const void *output)
{
    ingot_network *net = s->net;
    int64_t classes = (int64_t)s->vision->info.class_count;
    ingot_tensor *source = ig_vision_add_source(s, *(const size_t *)output, (source_form){0});
    ingot_tensor *x = as_float(s, RESHAPE(s, source, 2, 0, classes));
    ingot_tensor *sum = ingot_add_reduce(net, INGOT_REDUCE_SUM, x, 1);
    ingot_tensor *least = ingot_add_reduce(net, INGOT_REDUCE_MIN, x, 1);
    ingot_tensor *plausible = apply(s, apply(s, least, INGOT_GREATER, number(s, -1e-6)), INGOT_AND,
                                    apply(s, sum, INGOT_LESS, number(s, 1 + sum_tolerance)));
    if (classes > 1)
        plausible = apply(s, plausible, INGOT_AND,
                          apply(s, sum, INGOT_GREATER, number(s, 1 - sum_tolerance)));
    ingot_tensor *from_logits = classes > 1 ? ingot_add_softmax(net, x, 1) : sigmoid(s, x);
    /* Logits give the order, since small probabilities all round to 0. */
    ingot_choice best = ingot_add_top_k(net, x, (int64_t)s->vision->limit);
    ingot_network_add_output(
        net, "scores",
        ig_vision_by_score_kind(s, plausible, best.values,
                                ingot_add_take(net, from_logits, best.indices, 1)));
    ingot_network_add_output(net, "classes", best.indices);
}

static ingot_status set_up(ingot_vision *vision, const setting *from, ingot_error *error)
{
    const vision_model *model = &vision->model;
    for (size_t i = 0; i < model->output_count; i++) {
        size_t classes = (size_t)count_classes(&model->outputs[i], vision->info.batch);
        if (!classes) continue;
        size_t wanted = (size_t)from->options->top_k;
        vision->info.class_count = classes;
        vision->limit = wanted < classes ? wanted : classes;
        ig_vision_assume(vision, "scores: %zu classes in '%s', as %s", classes,
                         model->outputs[i].name, ig_vision_score_kind_text(from->options));
        TRY(ig_vision_build_step(vision, from, &vision->post, make_post, &i, error));
        return ig_vision_lay_out_parts(vision, error);
    }
    return UNSUPPORTED(error, "the model's outputs, %s, hold no class scores: floats [N, classes]",
                       ig_vision_outputs_text(model).text);
}

static size_t kept_bytes(const ingot_vision *vision, size_t pixels)
{
    (void)pixels;
    return vision->limit * sizeof(ingot_label);
}

static ingot_status unpack(const ingot_vision *vision, const batch_slot *slot, size_t index,
                           void *keep, ingot_frame_result *result, ingot_error *error)
{
    (void)error;
    const float *scores = result_part(vision, slot, SCORES_PART);
    const int32_t *classes = result_part(vision, slot, CLASSES_PART);
    ingot_label *labels = keep;
    for (size_t i = 0, at = index * vision->limit; i < vision->limit; i++, at++)
        labels[i] = (ingot_label){classes[at], scores[at]};
    result->labels = labels;
    result->label_count = vision->limit;
    return INGOT_OK;
}

const task_calls ig_vision_classification = {set_up, ig_vision_plan_parts, ig_vision_enqueue_parts,
                                             kept_bytes, unpack};
