/* What the engine asks of a back end: memory and streams, and kernels for the steps of a plan. */
#ifndef IG_BACKEND_BACKEND_H
#define IG_BACKEND_BACKEND_H

#include "base/file.h"
#include "base/log.h"
#include "graph/target.h"
#include "graph/tensor.h"
#include "ingot/system.h"

#define IG_MAX_TACTICS 48
/* Of device allocations, packed weights, workspaces and launches. */
#define IG_DEVICE_ALIGNMENT 256

typedef struct ig_device ig_device;
typedef struct ig_kernel ig_kernel;
typedef struct ig_recording ig_recording;
typedef struct ingot_event ig_event;

/* One kernel node of a placed graph. */
typedef struct {
    const ig_graph *graph;
    const ig_node *node;
    bool allow_tf32;
    bool every_tactic; /* for tests: propose those too that are not worth timing at this size */
} ig_step;

/* A way to run a step. The numbers are the back end's own; plans store them as they are. */
typedef struct {
    int32_t family;
    int32_t knobs[7];
} ig_tactic;

typedef struct {
    char name[64];
    const char *precision; /* as in ingot_layer_info */
    /* Tactics of one step with the same id, other than 0, pack the same bytes. */
    uint64_t packing_id;
} ig_tactic_info;

/* A step's operands at one set of shapes. A conv's weights and bias come only as `packed`: their
 * tensors have NULL data. */
typedef struct {
    const int64_t *dim_values;
    const ig_tensor *inputs, *outputs;
    const void *packed;
    void *workspace; /* shared by all steps, so nothing in it lasts */
} ig_operands;

/* Ordered from once a build to once a run. All may be called from several threads at once. */
typedef struct {
    /* Up to IG_MAX_TACTICS, best guess first, each right for every value of the symbols.
     * `dim_values` are typical ones. Two steps with one signature get the same list and code. */
    size_t (*propose)(ig_device *, const ig_step *, const int64_t *dim_values, ig_tactic *out);
    ig_tactic_info (*describe)(ig_device *, const ig_step *, const ig_tactic *);
    /* NULL if kernels need no code. Code that the device has compiled before comes back at once. */
    ingot_status (*compile)(ig_device *, const ig_step *, const ig_tactic *, ig_blob **code,
                            ingot_error *);
    /* 0 for a step without weights. `pack` fills zeroed host memory, aligned to 64 bytes. */
    size_t (*packed_bytes)(ig_device *, const ig_step *, const ig_tactic *);
    void (*pack)(ig_device *, const ig_step *, const ig_tactic *, void *packed);

    /* Reads no constant's data. The graph outlives the kernel; the code need not. */
    ingot_status (*load)(ig_device *, const ig_step *, const ig_tactic *, ig_bytes code,
                         ig_kernel **out, ingot_error *);
    void (*unload)(ig_device *, ig_kernel *);

    size_t (*workspace_bytes)(const ig_kernel *, const int64_t *dim_values);
    /* `bind` works out all that a run needs into `launch_bytes` of the caller's host memory. It
     * allocates nothing and keeps no pointer to `operands`, its tensors or its values. The engine
     * neither binds nor launches a step whose results are empty. */
    size_t (*launch_bytes)(const ig_kernel *);
    ingot_status (*bind)(const ig_kernel *, const ig_operands *operands, void *launch,
                         ingot_error *);
    ingot_status (*launch)(const ig_kernel *, const void *launch, void *stream, ingot_error *);

    /* Both may be NULL. `second` alone reads the result of `first`, as its first operand. A chain
     * does the work of both bound launches, but leaves that result undefined. The engine keeps the
     * result of `second` apart from all that `first` reads. */
    bool (*may_chain)(const ig_kernel *first, const ig_kernel *second);
    void (*launch_chain)(const void *first, const void *second);
} ig_kernel_calls;

typedef enum { IG_TO_DEVICE, IG_TO_HOST, IG_ON_DEVICE } ig_copy_kind;

/* Every call that touches the device, kernel calls too, is made between `enter` and `leave`, on
 * the thread that entered; those that only propose, describe, compile and pack need not be. */
typedef struct {
    ingot_status (*enter)(ig_device *, ingot_error *);
    void (*leave)(ig_device *);
    void (*close)(ig_device *); /* outside enter and leave */
    ingot_status (*alloc)(ig_device *, size_t bytes, void **out, ingot_error *);
    void (*free)(ig_device *, void *data);
    /* Page-locked host memory. */
    ingot_status (*pinned_alloc)(ig_device *, size_t bytes, void **out, ingot_error *);
    void (*pinned_free)(ig_device *, void *data);
    bool (*is_pinned)(ig_device *, const void *address);
    /* In stream order. */
    ingot_status (*copy)(ig_device *, void *to, const void *from, size_t bytes, ig_copy_kind,
                         void *stream, ingot_error *);
    ingot_status (*stream_create)(ig_device *, void **out, ingot_error *);
    void (*stream_free)(ig_device *, void *stream);
    ingot_status (*synchronize)(ig_device *, void *stream, ingot_error *);

    ingot_status (*event_create)(ig_device *, ig_event **out, ingot_error *);
    void (*event_free)(ig_device *, ig_event *);
    ingot_status (*event_record)(ig_device *, ig_event *, void *stream, ingot_error *);
    /* Waits for `end`. `start` and `milliseconds` may both be NULL, only to wait. */
    ingot_status (*event_wait)(ig_device *, ig_event *start, ig_event *end, double *milliseconds,
                               ingot_error *);
    /* Later work on the stream waits for the event. */
    ingot_status (*stream_wait)(ig_device *, void *stream, ig_event *, ingot_error *);

    /* Launches as one CUDA graph. All NULL where the device has no such thing. */
    bool (*is_recording)(ig_device *, void *stream);
    ingot_status (*record_begin)(ig_device *, void *stream, ingot_error *);
    ingot_status (*record_end)(ig_device *, void *stream, ig_recording **out, ingot_error *);
    ingot_status (*replay)(ig_device *, ig_recording *, void *stream, ingot_error *);
    void (*recording_free)(ig_device *, ig_recording *);
} ig_device_calls;

/* The first member of each back end's own struct. */
struct ig_device {
    const ig_device_calls *calls;
    const ig_kernel_calls *kernels;
    ingot_device_kind kind;
    int index, threads;
    char name[128];    /* for people */
    char plan_key[64]; /* plans move between devices with the same key, such as "cuda-sm_90" */
    ig_target target;
    /* If not 0, the cache that engine/sweeps.h plans for. Such a device makes no recordings, and
     * binds a map, conv, attention or composite to tensors whose first axis is shorter than its
     * dimension. */
    int64_t sweep_bytes;
    ingot_peak_rates peak;
    ingot_error why_no_gpu; /* with no message unless a GPU was sought first */
    double driver_seconds;  /* that a GPU took to open */
    _Atomic int sharers;    /* owners besides the first */
};

typedef struct {
    int index, threads;    /* threads > 0 */
    const char *cache_dir; /* copied; may be NULL */
    ingot_cuda_tier tier;
} ig_device_options;

static inline const char *ig_tier_name(ingot_cuda_tier tier)
{
    static const char *const names[] = {"best", "mma", "turing", "plain"};
    return names[tier];
}

/* $INGOT_CPU_ISA caps the instruction set. */
ingot_status ig_cpu_open(const ig_device_options *options, ig_device **out, ingot_error *error);
/* Needs the driver alone. INGOT_UNAVAILABLE says what is missing and how to get it. */
ingot_status ig_cuda_open(const ig_device_options *options, ig_device **out, ingot_error *error);
/* The same for NVRTC, which building needs. */
ingot_status ig_cuda_check_compiler(ig_device *device, ingot_error *error);
/* Fails if there are none. The version is given even so, where there is a driver. */
ingot_status ig_cuda_count_cards(int *driver_version, int *count, ingot_error *error);
/* Fills in the card's numbers, and its NVRTC's if ig_cuda_check_compiler found one. */
ingot_status ig_cuda_survey(ig_device *device, ingot_gpu_info *info, ingot_error *error);

#endif
