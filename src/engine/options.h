#ifndef IG_ENGINE_OPTIONS_H
#define IG_ENGINE_OPTIONS_H

#include "backend/backend.h"
#include "engine/recipe.h"
#include "ingot/calibration.h"

#include <limits.h>

typedef enum { IG_CHOOSE_AUTO, IG_CHOOSE_CPU, IG_CHOOSE_CUDA } ig_device_choice;

enum { IG_UNTIMED_LEVEL, IG_QUICK_LEVEL, IG_USUAL_LEVEL, IG_THOROUGH_LEVEL };

typedef struct {
    const char *pattern;
    ingot_precision precision;
} ig_layer_rule;

/* Zeroes are the defaults. */
struct ingot_options {
    ig_recipe recipe;
    ig_device_choice device;
    int device_index, threads;
    ingot_cuda_tier tier;
    bool has_tier, rebuild;
    ig_device *shared_device; /* wins over all those */
    char *cache_dir;          /* NULL for the default */
    char *timing_cache;       /* NULL or "" for none */
    int extra_level;          /* above IG_USUAL_LEVEL */
    size_t workspace_limit;
    bool limits_workspace;
    ingot_calibration_method method;
    double error_budget;
    bool has_error_budget;
    ingot_precision calibrated_for; /* the default where there is no calibration */
    uint64_t calibrated_model;
    ig_layer_rule *rules; /* in the recipe's arena */
    size_t rule_count;
    ig_logger logger;
    ingot_progress_fn progress;
    void *progress_user;
};

const ingot_options *ig_options_or_defaults(const ingot_options *options);
/* The folder, which may be written into `room`; "" for none. */
const char *ig_cache_folder(const ingot_options *options, char room[PATH_MAX]);
/* The option, or else $INGOT_CUDA_TIER. */
ingot_status ig_chosen_tier(const ingot_options *options, ingot_cuda_tier *out, ingot_error *error);
/* Tells the caller's callback, and fails with INGOT_CANCELLED if that says so. */
ingot_status ig_report_progress(const ingot_options *options, const char *stage, size_t done,
                                size_t total, ingot_error *error);

#endif
