/* Options for building and loading engines. Wherever they are taken, NULL means the defaults.
 * Setters copy their strings, and options may be freed once the call that took them returns. */
#ifndef INGOT_OPTIONS_H
#define INGOT_OPTIONS_H

#include "ingot/types.h"

typedef struct ingot_options ingot_options;

/* A CPU computes floats in FP32, or in BF16 where it has instructions for that. Float sums are FP32
 * everywhere. */
typedef enum {
    INGOT_PRECISION_DEFAULT =
        0, /* the model's own types, with TF32 products where a GPU has them */
    INGOT_PRECISION_FP32 = 1,
    INGOT_PRECISION_TF32 = 2,
    INGOT_PRECISION_FP16 = 3,
    INGOT_PRECISION_BF16 = 4,
    INGOT_PRECISION_INT8 = 5 /* needs a calibration, or a model that has its own scales */
} ingot_precision;

/* The kernels that a GPU may use. A tier is a ceiling: a card that lacks it takes its own best. */
typedef enum {
    INGOT_TIER_BEST = 0,
    INGOT_TIER_MMA = 1,    /* mma.sync with cp.async and 99 KB of shared memory: Ampere and Ada */
    INGOT_TIER_TURING = 2, /* mma.sync without cp.async, and 64 KB */
    INGOT_TIER_PLAIN = 3   /* plain cores, and 48 KB */
} ingot_cuda_tier;

/* "best", "mma", "turing" or "plain". */
INGOT_API ingot_status ingot_cuda_tier_from_name(const char *name, ingot_cuda_tier *out,
                                                 ingot_error *error);

typedef enum { INGOT_LOG_WARNING = 1, INGOT_LOG_INFO = 2, INGOT_LOG_DEBUG = 3 } ingot_log_level;

/* Both are called on the thread that builds or loads, and only during that call. */
typedef void (*ingot_log_fn)(void *user, ingot_log_level level, const char *message);
/* Return false to cancel the build. */
typedef bool (*ingot_progress_fn)(void *user, const char *stage, size_t done, size_t total);

INGOT_API ingot_status ingot_options_create(ingot_options **out, ingot_error *error);
INGOT_API void ingot_options_free(ingot_options *options);

/* ---- For building and loading ---- */

/* "auto" (the default: a GPU where one is usable, else the CPU), "cpu", "cuda" or "cuda:N". */
INGOT_API ingot_status ingot_options_set_device(ingot_options *options, const char *device,
                                                ingot_error *error);
/* The default is the name in $INGOT_CUDA_TIER, else the best. A plan is for one tier. */
INGOT_API ingot_status ingot_options_set_cuda_tier(ingot_options *options, ingot_cuda_tier tier,
                                                   ingot_error *error);
/* CPU threads; 0 (the default) means one for each core that the process may use. */
INGOT_API ingot_status ingot_options_set_threads(ingot_options *options, int threads,
                                                 ingot_error *error);
/* Where compiled kernels, a GPU's timings and rebuilt plans are kept; "" keeps none. The default is
 * $INGOT_CACHE_DIR, else $XDG_CACHE_HOME/ingot, else ~/.cache/ingot. */
INGOT_API ingot_status ingot_options_set_cache_dir(ingot_options *options, const char *path,
                                                   ingot_error *error);
INGOT_API void ingot_options_set_log(ingot_options *options, ingot_log_fn log, void *user);
INGOT_API void ingot_options_set_progress(ingot_options *options, ingot_progress_fn progress,
                                          void *user);

/* For loading an engine from a stranger: its plans, which hold compiled GPU code, are ignored and
 * one is built from its graph. Saving the engine then leaves them out. */
INGOT_API void ingot_options_set_rebuild(ingot_options *options, bool rebuild);

/* ---- For choosing tactics, whenever a plan is built ---- */

/* 0 times nothing and takes the cost model's choice; 1 times its best few; 2, the default, all that
 * are likely to win; 3 all that there are. */
INGOT_API ingot_status ingot_options_set_optimization_level(ingot_options *options, int level,
                                                            ingot_error *error);
/* A file of the tactics that won their timings, on any devices. A build takes what it finds there,
 * and adds what it times; the file need not exist yet. "" (the default) for none. */
INGOT_API ingot_status ingot_options_set_timing_cache(ingot_options *options, const char *path,
                                                      ingot_error *error);
/* Leaves out the tactics that need more scratch memory than this at the shapes they are chosen for.
 * A layer that has no other is an error. The default is SIZE_MAX. */
INGOT_API void ingot_options_set_workspace_limit(ingot_options *options, size_t bytes);

/* ---- For building; an engine remembers them ---- */

INGOT_API ingot_status ingot_options_set_precision(ingot_options *options,
                                                   ingot_precision precision, ingot_error *error);
/* Gives all floating inputs and outputs this type. INGOT_NO_DTYPE keeps the model's.
 * INGOT_INT8 is for the inputs alone, and needs a calibration: see ingot_engine_input_scale. */
INGOT_API ingot_status ingot_options_set_io_type(ingot_options *options, ingot_dtype dtype,
                                                 ingot_error *error);
/* Fixes an input's shape; an INGOT_DYNAMIC entry stays as the model has it. Tactics are timed for
 * the layers whose shapes are fixed, and chosen by a cost model for the others. */
INGOT_API ingot_status ingot_options_set_shape(ingot_options *options, const char *input,
                                               const ingot_shape *shape, ingot_error *error);
/* Gives an input a range of shapes. The shapes and ranges given so far are a profile, and the
 * engine takes only shapes within one of its profiles. At a profile's opt shapes it runs as an
 * engine built for those alone, and a context reserves memory for the max shapes. The model must
 * take all three. */
INGOT_API ingot_status ingot_options_set_shape_range(ingot_options *options, const char *input,
                                                     const ingot_shape_range *range,
                                                     ingot_error *error);
/* Later shapes and ranges go into a new profile. One that names no input takes any shapes. */
INGOT_API ingot_status ingot_options_next_profile(ingot_options *options, ingot_error *error);
/* Makes the named tensors the outputs, in the order added, in place of the model's own. */
INGOT_API ingot_status ingot_options_add_output(ingot_options *options, const char *tensor,
                                                ingot_error *error);
/* Leaves out the portable graph. The file is smaller, and loads only where its plan fits. */
INGOT_API void ingot_options_set_strip(ingot_options *options, bool strip);

#endif
