/* A family of CUDA kernels: one source file, and the host code that knows its tactics. */
#ifndef IG_BACKEND_CUDA_FAMILY_H
#define IG_BACKEND_CUDA_FAMILY_H

#include "backend/cuda/emit/emitter.h"
#include "backend/cuda/runtime.h"

/* The tactics proposed so far. */
typedef struct {
    const ig_cuda_card *card;
    const ig_step *step;
    const int64_t *dim_values;
    int32_t family;
    ig_tactic *tactics;
    size_t count;
} ig_proposal;

/* Adds a tactic of the current family with these knobs, unless it is there already. */
#define ig_propose(proposal, ...) ig_add_tactic(proposal, (ig_tactic){.knobs = {__VA_ARGS__}})
void ig_add_tactic(ig_proposal *proposal, ig_tactic tactic);
/* Makes the latest tactic the best guess. */
void ig_prefer_latest(ig_proposal *proposal);

/* What `bind` works from, and fills in. */
typedef struct {
    ig_device *device;
    const ig_step *step;
    const ig_tactic *tactic;
    const ig_operands *operands;
    void *arguments; /* zeroed: the fixed part, which the Operands follow */
    int entry;
    int64_t blocks;
    unsigned threads, cluster;
    /* A family of several launches is bound for pass 0, 1... while it says that it goes on. One of
     * no blocks is left out. */
    int pass;
    bool goes_on;
} ig_binding;

typedef struct {
    void (*propose)(ig_proposal *);
    void (*describe)(const ig_step *, const ig_tactic *, ig_tactic_info *);
    void (*write)(ig_emitter *, const ig_cuda_card *, const ig_tactic *);
    /* Both NULL for a family without weights. */
    size_t (*packed_bytes)(const ig_step *);
    void (*pack)(const ig_step *, void *packed);
    size_t fixed_argument_bytes;
    int further_passes; /* at most, after the first */
    ingot_status (*bind)(ig_binding *, ingot_error *);
    /* NULL for none. */
    size_t (*workspace_bytes)(const ig_step *, const ig_tactic *, const int64_t *dim_values);
    int tile_count; /* if the first knob is an index into a table */
} ig_cuda_family;

extern const ig_cuda_family ig_cuda_map, ig_cuda_reduce, ig_cuda_conv_wgmma, ig_cuda_conv_depthwise,
    ig_cuda_conv_halo, ig_cuda_conv_mma, ig_cuda_conv_plain, ig_cuda_matmul_plain,
    ig_cuda_normalize, ig_cuda_attention, ig_cuda_vision, ig_cuda_prefix, ig_cuda_sort;

#endif
