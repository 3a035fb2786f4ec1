#include "options.h"

#include "errors.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_BATCH = 4096, MAX_RESULTS = 1000000 };

static const ingot_vision_options defaults = {
    .fill = 114,
    .std = {1, 1, 1},
    .top_k = 5,
    .mask_threshold = 0.5F,
    .min_score = 0.25F,
    .max_iou = 0.45F,
    .per_class = true,
    .max_detections = 300,
    .overlap = 0.25F,
};

/* Ends a setter of one number. */
#define SET_WITHIN(member, value, low, high, what)                                                 \
    REQUIRE(error, options);                                                                       \
    TRY(check_within(value, low, high, what, error));                                              \
    options->member = value

static ingot_status check_within(double value, double low, double high, const char *what,
                                 ingot_error *error)
{
    if (value >= low && value <= high) return INGOT_OK;
    return INVALID(error, "%s is %.7g, but must be from %.7g to %.7g", what, value, low, high);
}

const ingot_vision_options *ig_vision_options_or_defaults(const ingot_vision_options *options)
{
    return options ? options : &defaults;
}

ingot_status ingot_vision_options_create(ingot_vision_options **out, ingot_error *error)
{
    REQUIRE(error, out);
    if (!(*out = malloc(sizeof **out))) return NO_MEMORY(error);
    **out = defaults;
    return INGOT_OK;
}

void ingot_vision_options_free(ingot_vision_options *options)
{
    if (!options) return;
    free(options->cache_dir);
    ig_vision_free_names(&options->names);
    free(options);
}

void ingot_vision_options_set_log(ingot_vision_options *options, ingot_log_fn log, void *user)
{
    if (!options) return;
    options->log = log;
    options->log_user = user;
}

ingot_status ingot_vision_options_set_cache_dir(ingot_vision_options *options, const char *path,
                                                ingot_error *error)
{
    REQUIRE(error, options);
    REQUIRE(error, path);
    char *copy = strdup(path);
    if (!copy) return NO_MEMORY(error);
    free(options->cache_dir);
    options->cache_dir = copy;
    return INGOT_OK;
}

ingot_status ingot_vision_options_set_batch(ingot_vision_options *options, int frames,
                                            ingot_error *error)
{
    SET_WITHIN(batch, frames, 1, MAX_BATCH, "the batch");
    return INGOT_OK;
}

ingot_status ingot_vision_options_set_fit(ingot_vision_options *options, ingot_fit fit,
                                          ingot_error *error)
{
    SET_WITHIN(fit, fit, 0, INGOT_FIT_CROP, "the fit");
    options->has_fit = true;
    return INGOT_OK;
}

ingot_status ingot_vision_options_set_crop_fraction(ingot_vision_options *options, float fraction,
                                                    ingot_error *error)
{
    SET_WITHIN(crop_fraction, fraction, 0.01F, 1, "the crop fraction");
    return INGOT_OK;
}

ingot_status ingot_vision_options_set_fill(ingot_vision_options *options, int byte,
                                           ingot_error *error)
{
    SET_WITHIN(fill, byte, 0, 255, "the fill");
    options->has_fill = true;
    return INGOT_OK;
}

ingot_status ingot_vision_options_set_size(ingot_vision_options *options, int width, int height,
                                           int depth, ingot_error *error)
{
    TRY(check_within(height, 1, INGOT_MAX_FRAME_SIDE, "the input's height", error));
    TRY(check_within(depth, 0, INGOT_MAX_FRAME_SIDE, "the input's depth", error));
    SET_WITHIN(size[0], width, 1, INGOT_MAX_FRAME_SIDE, "the input's width");
    options->size[1] = height;
    options->size[2] = depth;
    return INGOT_OK;
}

ingot_status ingot_vision_options_set_colour_order(ingot_vision_options *options,
                                                   ingot_pixel_format order, ingot_error *error)
{
    REQUIRE(error, options);
    if ((unsigned)order > INGOT_PIXELS_GREY)
        return INVALID(error, "the colour order must be RGB, BGR or grey");
    options->colour_order = order;
    options->has_colour_order = true;
    return INGOT_OK;
}

ingot_status ingot_vision_options_set_scale(ingot_vision_options *options, float scale,
                                            ingot_error *error)
{
    REQUIRE(error, options);
    if (!isnormal(scale)) return INVALID(error, "the scale is %g; it must be finite, not 0", scale);
    options->scale = scale;
    return INGOT_OK;
}

ingot_status ingot_vision_options_set_mean(ingot_vision_options *options, const float mean[3],
                                           ingot_error *error)
{
    REQUIRE(error, options);
    REQUIRE(error, mean);
    for (int c = 0; c < 3; c++)
        if (!isfinite(mean[c])) return INVALID(error, "a mean is %g; it must be finite", mean[c]);
    memcpy(options->mean, mean, sizeof options->mean);
    options->has_mean = true;
    return INGOT_OK;
}

ingot_status ingot_vision_options_set_std(ingot_vision_options *options, const float std[3],
                                          ingot_error *error)
{
    REQUIRE(error, options);
    REQUIRE(error, std);
    for (int c = 0; c < 3; c++)
        if (!isnormal(std[c]) || std[c] < 0)
            return INVALID(error, "a std is %g; it must be finite and over 0", std[c]);
    memcpy(options->std, std, sizeof options->std);
    options->has_std = true;
    return INGOT_OK;
}

ingot_status ingot_vision_options_set_class_names(ingot_vision_options *options,
                                                  const char *const *names, size_t count,
                                                  ingot_error *error)
{
    REQUIRE(error, options);
    REQUIRE(error, names || !count);
    return ig_vision_copy_names(&options->names, names, count, error);
}

ingot_status ingot_vision_options_set_score_kind(ingot_vision_options *options,
                                                 ingot_score_kind kind, ingot_error *error)
{
    SET_WITHIN(score_kind, kind, 0, INGOT_SCORES_PROBABILITIES, "the score kind");
    return INGOT_OK;
}

ingot_status ingot_vision_options_set_top_k(ingot_vision_options *options, int k,
                                            ingot_error *error)
{
    SET_WITHIN(top_k, k, 1, MAX_RESULTS, "the number of labels");
    return INGOT_OK;
}

ingot_status ingot_vision_options_set_mask_threshold(ingot_vision_options *options, float threshold,
                                                     ingot_error *error)
{
    SET_WITHIN(mask_threshold, threshold, 0, 1, "the mask threshold");
    return INGOT_OK;
}

const char *ingot_box_layout_name(ingot_box_layout layout)
{
    static const char *const names[] = {
        "auto",         "yolov5", "yolov5-raw", "yolov8",     "end-to-end", "yolov7-end-to-end",
        "four-tensors", "lists",  "ssd",        "mlperf-ssd", "tensorflow"};
    return (size_t)layout < COUNT(names) ? names[layout] : NULL;
}

ingot_status ingot_vision_options_set_layout(ingot_vision_options *options, ingot_box_layout layout,
                                             ingot_error *error)
{
    SET_WITHIN(layout, layout, 0, INGOT_LAYOUT_TENSORFLOW, "the layout");
    return INGOT_OK;
}

ingot_status ingot_vision_options_set_anchors(ingot_vision_options *options, const float *sizes,
                                              size_t count, ingot_error *error)
{
    REQUIRE(error, options);
    REQUIRE(error, sizes);
    if (!count || count % 2 || count > MAX_ANCHOR_NUMBERS)
        return INVALID(error, "the anchors are %zu numbers; give a width and a height for 1 to %d",
                       count, MAX_ANCHOR_NUMBERS / 2);
    for (size_t i = 0; i < count; i++)
        if (!isnormal(sizes[i]) || sizes[i] < 0)
            return INVALID(error, "an anchor's size is %g; it must be finite and over 0", sizes[i]);
    memcpy(options->anchors, sizes, count * sizeof *sizes);
    options->anchor_numbers = count;
    return INGOT_OK;
}

ingot_status ingot_vision_options_set_min_score(ingot_vision_options *options, float score,
                                                ingot_error *error)
{
    SET_WITHIN(min_score, score, 0, 1, "the score threshold");
    return INGOT_OK;
}

ingot_status ingot_vision_options_set_max_iou(ingot_vision_options *options, float iou,
                                              ingot_error *error)
{
    SET_WITHIN(max_iou, iou, 0, 1, "the IoU threshold");
    return INGOT_OK;
}

void ingot_vision_options_set_per_class(ingot_vision_options *options, bool per_class)
{
    if (options) options->per_class = per_class;
}

ingot_status ingot_vision_options_set_max_detections(ingot_vision_options *options, int limit,
                                                     ingot_error *error)
{
    SET_WITHIN(max_detections, limit, 1, MAX_RESULTS, "the limit on detections");
    return INGOT_OK;
}

ingot_status ingot_vision_options_set_intensity(ingot_vision_options *options,
                                                ingot_intensity intensity, ingot_error *error)
{
    SET_WITHIN(intensity, intensity, 0, INGOT_INTENSITY_AS_IS, "the intensity rule");
    options->has_intensity = true;
    return INGOT_OK;
}

ingot_status ingot_vision_options_set_overlap(ingot_vision_options *options, float overlap,
                                              ingot_error *error)
{
    SET_WITHIN(overlap, overlap, 0, 0.9F, "the overlap of windows");
    return INGOT_OK;
}
