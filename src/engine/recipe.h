/* The options that decide what an engine computes. An engine file keeps them. */
#ifndef IG_ENGINE_RECIPE_H
#define IG_ENGINE_RECIPE_H

#include "base/arena.h"
#include "base/file.h"
#include "base/text.h"
#include "passes/passes.h"

typedef struct {
    const char *input;
    size_t profile;
    ingot_shape_range range;
} ig_input_range;

/* Zeroes are the defaults. */
typedef struct {
    ig_arena arena;
    ingot_precision precision;
    ingot_dtype io_type;
    bool strip, timing_only;
    ig_input_range *shapes; /* in the order of their profiles */
    const char **outputs;
    ig_layer_range *ranges;
    float *input_scales; /* of the calibration; 0 where an input has none */
    uint32_t *wide;      /* as in ig_pass_options */
    size_t shape_count, output_count, range_count, wide_count, input_scale_count, last_profile;
} ig_recipe;

const char *ig_precision_name(ingot_precision precision);

ingot_status ig_recipe_set_precision(ig_recipe *recipe, ingot_precision precision,
                                     ingot_error *error);
ingot_status ig_recipe_set_io_type(ig_recipe *recipe, ingot_dtype dtype, ingot_error *error);
/* In the last profile. */
ingot_status ig_recipe_set_range(ig_recipe *recipe, const char *input,
                                 const ingot_shape_range *range, ingot_error *error);
ingot_status ig_recipe_next_profile(ig_recipe *recipe, ingot_error *error);
/* NULL if the profile does not name the input. */
const ingot_shape_range *ig_recipe_range(const ig_recipe *recipe, size_t profile,
                                         const char *input);
bool ig_shapes_equal(const ingot_shape *a, const ingot_shape *b);
ingot_status ig_recipe_add_output(ig_recipe *recipe, const char *tensor, ingot_error *error);
/* Copies the means, which may lie at any alignment. */
ingot_status ig_recipe_add_range(ig_recipe *recipe, ig_layer_range range, ingot_error *error);
ingot_status ig_recipe_add_wide(ig_recipe *recipe, uint32_t source, ingot_error *error);
/* For the next input. */
ingot_status ig_recipe_add_input_scale(ig_recipe *recipe, float scale, ingot_error *error);
/* 0 unless the engine takes that input as INT8 in place of floats. */
float ig_recipe_input_scale(const ig_recipe *recipe, size_t input);

void ig_recipe_encode(const ig_recipe *recipe, ig_text *out);
/* Into a zeroed recipe, which the caller frees whatever the result. */
ingot_status ig_recipe_decode(ig_bytes bytes, ig_recipe *recipe, ingot_error *error);
void ig_recipe_free(ig_recipe *recipe);

#endif
