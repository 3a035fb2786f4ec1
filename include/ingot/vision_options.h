/* Options for libingot-vision. What is not set comes from the model's metadata, else from the
 * task's custom, and ingot_vision_info says which. NULL options set nothing. Setters copy what they
 * are given, and a task ignores the options of the others. */
#ifndef INGOT_VISION_OPTIONS_H
#define INGOT_VISION_OPTIONS_H

#include "ingot/ingot.h"

typedef struct ingot_vision_options ingot_vision_options;

INGOT_API ingot_status ingot_vision_options_create(ingot_vision_options **out, ingot_error *error);
INGOT_API void ingot_vision_options_free(ingot_vision_options *options);

/* ---- Running ---- */

/* Called on the caller's thread, for as long as the ingot_vision lives. */
INGOT_API void ingot_vision_options_set_log(ingot_vision_options *options, ingot_log_fn log,
                                            void *user);
/* As ingot_options_set_cache_dir, for the kernels of the steps around the model. */
INGOT_API ingot_status ingot_vision_options_set_cache_dir(ingot_vision_options *options,
                                                          const char *path, ingot_error *error);
/* Frames a run of a model whose batch is dynamic: 4 on a GPU, and 1 on the CPU. */
INGOT_API ingot_status ingot_vision_options_set_batch(ingot_vision_options *options, int frames,
                                                      ingot_error *error);

/* ---- From a frame to the model's input ---- */

typedef enum {
    /* Keeps the proportions, and centres. Where the model's height and width are dynamic, pads only
     * to a multiple of its stride. The custom for detection. */
    INGOT_FIT_LETTERBOX = 0,
    INGOT_FIT_FULL_LETTERBOX = 1, /* always pads to the whole input size */
    INGOT_FIT_STRETCH = 2,        /* the custom for segmentation */
    INGOT_FIT_CROP = 3            /* takes the centre; the custom for classification */
} ingot_fit;

INGOT_API ingot_status ingot_vision_options_set_fit(ingot_vision_options *options, ingot_fit fit,
                                                    ingot_error *error);
/* The share of the frame's tighter side that a crop keeps; the rest is margin. 224/256 for
 * classification in colour, else 1. */
INGOT_API ingot_status ingot_vision_options_set_crop_fraction(ingot_vision_options *options,
                                                              float fraction, ingot_error *error);
/* The byte around a letterboxed frame: 114. */
INGOT_API ingot_status ingot_vision_options_set_fill(ingot_vision_options *options, int byte,
                                                     ingot_error *error);
/* For a model whose size is dynamic: 640 to detect, 512 to segment, 224 to classify, and windows
 * of 128 for volumes. `depth` is 0 for frames. */
INGOT_API ingot_status ingot_vision_options_set_size(ingot_vision_options *options, int width,
                                                     int height, int depth, ingot_error *error);
/* What the model takes: INGOT_PIXELS_RGB (the custom), BGR or GREY. */
INGOT_API ingot_status ingot_vision_options_set_colour_order(ingot_vision_options *options,
                                                             ingot_pixel_format order,
                                                             ingot_error *error);

/* The model gets (byte * scale - mean) / std, with the channels in its own order. The custom is
 * byte / 255, with ImageNet's mean and std for classification in colour. Setting any of the three
 * leaves the others at a scale of 1/255, a mean of 0 and a std of 1. For UINT8 inputs and for
 * volumes the scale starts at 1. */
INGOT_API ingot_status ingot_vision_options_set_scale(ingot_vision_options *options, float scale,
                                                      ingot_error *error);
INGOT_API ingot_status ingot_vision_options_set_mean(ingot_vision_options *options,
                                                     const float mean[3], ingot_error *error);
INGOT_API ingot_status ingot_vision_options_set_std(ingot_vision_options *options,
                                                    const float std[3], ingot_error *error);

/* ---- Reading the outputs ---- */

INGOT_API ingot_status ingot_vision_options_set_class_names(ingot_vision_options *options,
                                                            const char *const *names, size_t count,
                                                            ingot_error *error);

/* What a segmenter's or a classifier's output holds. */
typedef enum {
    INGOT_SCORES_AUTO = 0, /* probabilities where a frame's values could be, else logits */
    INGOT_SCORES_LOGITS = 1,
    INGOT_SCORES_PROBABILITIES = 2
} ingot_score_kind;

INGOT_API ingot_status ingot_vision_options_set_score_kind(ingot_vision_options *options,
                                                           ingot_score_kind kind,
                                                           ingot_error *error);
/* Labels for each frame: 5. */
INGOT_API ingot_status ingot_vision_options_set_top_k(ingot_vision_options *options, int k,
                                                      ingot_error *error);
/* The probability over which a mask of one channel is class 1: 0.5. */
INGOT_API ingot_status ingot_vision_options_set_mask_threshold(ingot_vision_options *options,
                                                               float threshold, ingot_error *error);

/* ---- Detection ---- */

typedef enum {
    INGOT_LAYOUT_AUTO = 0,
    INGOT_LAYOUT_YOLOV5 = 1,     /* [N, boxes, 5 + classes]: x, y, w, h, objectness; v7's too */
    INGOT_LAYOUT_YOLOV5_RAW = 2, /* heads of logits [N, anchors, h, w, 5 + classes] */
    INGOT_LAYOUT_YOLOV8 = 3,     /* [N, 4 + classes, boxes]: x, y, w, h; 11's too */
    INGOT_LAYOUT_END_TO_END = 4, /* [N, boxes, 6]: x1, y1, x2, y2, score, class; as v10 */
    INGOT_LAYOUT_YOLOV7_END_TO_END = 5, /* [boxes, 7]: frame, x1, y1, x2, y2, class, score */
    INGOT_LAYOUT_FOUR_TENSORS = 6,      /* counts, boxes as corners, scores and classes */
    INGOT_LAYOUT_LISTS = 7, /* the same without counts; the scores may be the boxes' fifth field */
    INGOT_LAYOUT_SSD = 8,   /* [N, 1, boxes, 7]: frame, class, score, x1, y1, x2, y2 */
    INGOT_LAYOUT_MLPERF_SSD = 9, /* [N, 7 * boxes + 1]: frame, y1, x1, y2, x2, score, class */
    INGOT_LAYOUT_TENSORFLOW = 10 /* four tensors, with y before x and classes from 1 */
} ingot_box_layout;

/* "auto", "yolov5", "yolov5-raw", "yolov8", "end-to-end", "yolov7-end-to-end", "four-tensors",
 * "lists", "ssd", "mlperf-ssd" or "tensorflow", as messages spell them; NULL past the last. */
INGOT_API const char *ingot_box_layout_name(ingot_box_layout layout);
INGOT_API ingot_status ingot_vision_options_set_layout(ingot_vision_options *options,
                                                       ingot_box_layout layout, ingot_error *error);
/* For raw heads: `count` numbers, a width and a height for each anchor in the input's pixels, from
 * the finest head to the coarsest. */
INGOT_API ingot_status ingot_vision_options_set_anchors(ingot_vision_options *options,
                                                        const float *sizes, size_t count,
                                                        ingot_error *error);
/* A detection must score more: 0.25. */
INGOT_API ingot_status ingot_vision_options_set_min_score(ingot_vision_options *options,
                                                          float score, ingot_error *error);
/* A box that overlaps a better one by more is dropped: 0.45. End-to-end layouts drop none. */
INGOT_API ingot_status ingot_vision_options_set_max_iou(ingot_vision_options *options, float iou,
                                                        ingot_error *error);
/* Whether only boxes of one class drop each other: true. */
INGOT_API void ingot_vision_options_set_per_class(ingot_vision_options *options, bool per_class);
/* For each frame: 300. */
INGOT_API ingot_status ingot_vision_options_set_max_detections(ingot_vision_options *options,
                                                               int limit, ingot_error *error);

/* ---- Volumes ---- */

/* Worked out for each channel of each volume, and applied before the scale, and the first mean and
 * std. The custom is INGOT_INTENSITY_MIN_MAX, or INGOT_INTENSITY_AS_IS once one of those is set. */
typedef enum {
    INGOT_INTENSITY_MIN_MAX = 0, /* to 0..1 */
    INGOT_INTENSITY_Z_SCORE = 1, /* to a mean of 0 and a standard deviation of 1 */
    INGOT_INTENSITY_AS_IS = 2
} ingot_intensity;

INGOT_API ingot_status ingot_vision_options_set_intensity(ingot_vision_options *options,
                                                          ingot_intensity intensity,
                                                          ingot_error *error);
/* The least share of a window that the next one covers too: 0.25. */
INGOT_API ingot_status ingot_vision_options_set_overlap(ingot_vision_options *options,
                                                        float overlap, ingot_error *error);

#endif
