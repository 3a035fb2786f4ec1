/* What this machine offers: its CPU, its GPUs, the driver and NVRTC. */
#ifndef INGOT_SYSTEM_H
#define INGOT_SYSTEM_H

#include "ingot/engine.h"

typedef struct ingot_system ingot_system;

/* Versions are CUDA's numbers, such as 12040 for 12.4, and 0 for what is missing. A reason is NULL
 * where all is well, and else says what to do. */
typedef struct {
    const char *cpu_name; /* with the instruction set that Ingot uses, as an engine has it */
    int threads;
    const char *cache_dir; /* "" for none */
    int driver_version;
    size_t gpu_count;
    const char *why_no_gpu;
} ingot_system_info;

typedef struct {
    const char *why_unusable; /* with this, the rest is zeroes */
    const char *name;
    int compute_capability; /* such as 90 */
    int multiprocessors;
    size_t memory_bytes, free_bytes;
    ingot_peak_rates peak;
    const char *nvrtc_path; /* of the NVRTC that suits this card */
    int nvrtc_version;
    const char *why_no_nvrtc;
} ingot_gpu_info;

/* Opens each GPU in turn, which may take a second each. A missing driver, card or NVRTC is a
 * finding and not an error. Of the options the threads, the tier and the cache folder count. */
INGOT_API ingot_status ingot_system_survey(const ingot_options *options, ingot_system **out,
                                           ingot_error *error);
INGOT_API void ingot_system_free(ingot_system *system);

INGOT_API const ingot_system_info *ingot_system_get_info(const ingot_system *system);
/* That of "cuda:N"; NULL past the end. */
INGOT_API const ingot_gpu_info *ingot_system_gpu(const ingot_system *system, size_t index);

#endif
