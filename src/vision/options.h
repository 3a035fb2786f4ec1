#ifndef IG_VISION_OPTIONS_H
#define IG_VISION_OPTIONS_H

#include "ingot/vision.h"
#include "names.h"

enum { MAX_ANCHOR_NUMBERS = 128 };

/* Where an option has no fixed default, 0 or its `has_` flag says that it is not set. */
struct ingot_vision_options {
    ingot_log_fn log;
    void *log_user;
    char *cache_dir;
    int batch;

    bool has_fit, has_fill, has_colour_order, has_mean, has_std, has_intensity;
    ingot_fit fit;
    float crop_fraction;
    int fill;
    int size[3]; /* width, height, depth */
    ingot_pixel_format colour_order;
    float scale, mean[3], std[3];

    class_names names;
    ingot_score_kind score_kind;
    int top_k;
    float mask_threshold;

    ingot_box_layout layout;
    float anchors[MAX_ANCHOR_NUMBERS];
    size_t anchor_numbers;
    float min_score, max_iou;
    bool per_class;
    int max_detections;

    ingot_intensity intensity;
    float overlap;
};

const ingot_vision_options *ig_vision_options_or_defaults(const ingot_vision_options *options);

static inline bool sets_normalisation(const ingot_vision_options *options)
{
    return options->scale != 0 || options->has_mean || options->has_std;
}

#endif
