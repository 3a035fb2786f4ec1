/* Kernels, the families that run them, and jobs: kernels bound to their operands. */
#ifndef IG_BACKEND_CPU_KERNEL_H
#define IG_BACKEND_CPU_KERNEL_H

#include "backend/backend.h"
#include "backend/cpu/interpreter/space.h"
#include "backend/cpu/thread_pool.h"
#include "base/sizes.h"

typedef struct {
    ig_device device;
    ig_isa chosen;
    const ig_isa *isa;    /* that one */
    ig_thread_pool *pool; /* NULL for one thread */
} ig_cpu_device;

typedef struct ig_family ig_family;

/* A composite gets programs that carry its operand and its result between their own types and
 * strides and those that its family computes on. */
struct ig_kernel {
    ig_cpu_device *cpu;
    const ig_family *family;
    ig_step step;
    ig_cpu_program prologue, epilogue;
    ig_arena arena;
};

/* One thread's part of the workspace. Both are aligned to a cache line. */
typedef struct {
    void *registers; /* for either program */
    void *scratch;   /* the family's */
    int64_t *kept;   /* its own note of what a task left there for the next; -1 at first */
} ig_worker;

/* The first member of each family's own struct. */
typedef struct ig_job ig_job;
struct ig_job {
    const ig_kernel *kernel;
    ig_bound_program prologue, epilogue;
    ig_tensor output;
    ig_space space;
    char *workers; /* `worker_bytes` for each thread */
    size_t worker_bytes, register_bytes;
    const ig_job *before; /* to run first; may be NULL */

    /* Tasks are independent, and neighbours share data. */
    void (*run)(const ig_job *job, int64_t task, const ig_worker *worker);
    int64_t task_count;
    double cycles; /* a rough guess for all of the tasks */
    /* If not NULL, it runs jobs of its own in the tasks' place. */
    void (*run_in_stages)(const ig_job *job);
};

struct ig_family {
    const char *name;
    size_t job_bytes;
    bool reads_narrow; /* a composite that takes BF16 and UINT8 as they lie */
    /* NULL without weights. */
    size_t (*packed_bytes)(const ig_isa *, const ig_step *);
    void (*pack)(const ig_isa *, const ig_step *, float *packed);
    /* For one thread; NULL for none. */
    size_t (*scratch_bytes)(const ig_kernel *, const int64_t *dim_values);
    /* For all threads, at ig_after_workers; NULL for none. */
    size_t (*shared_bytes)(const ig_kernel *, const int64_t *dim_values);
    /* Fills in `space`, the tasks and its own members. A composite's operand is FP32 unless it
     * reads narrow ones, and is adjacent along ig_adjacent_axis. */
    void (*bind)(ig_job *, const ig_operands *);
};

extern const ig_family ig_map_family, ig_reduce_family, ig_conv_family, ig_depthwise_family,
    ig_planar_family, ig_winograd_2_family, ig_winograd_4_family, ig_attention_family,
    ig_matmul_family, ig_pool_family, ig_resize_family, ig_rows_family, ig_masked_max_family,
    ig_top_k_family, ig_nms_family, ig_frames_family, ig_scatter_family, ig_prefix_family,
    ig_sort_family, ig_compact_family;
extern const ig_kernel_calls ig_cpu_kernel_calls;

bool ig_cpu_runs_whole(const ig_node *composite);
bool ig_is_depthwise(const ig_step *step);
/* The channels of a conv, pool or resize; else the last axis. */
int ig_adjacent_axis(const ig_node *node);
/* Copies part of a constant of any float type to FP32. `from` has its strides, and no data. */
void ig_pack_floats(const ig_isa *isa, ig_tile to, const ig_value *constant, int64_t first,
                    ig_tile from, ig_extent size);
/* Gives the tensor dense strides, with this axis innermost. */
void ig_make_adjacent(ig_tensor *x, int adjacent);
/* Returns when all tasks are done. They run with denormals as zeroes. */
void ig_run_job(const ig_job *job);

static inline char *ig_after_workers(const ig_job *job)
{
    return job->workers + job->kernel->cpu->device.threads * job->worker_bytes;
}

static inline ig_space_users ig_users_of(const ig_job *job)
{
    return (ig_space_users){job->prologue, job->epilogue, &job->output};
}

/* Room for so many floats in an odd number of cache lines, so that rows do not compete for a set.
 */
static inline int64_t ig_odd_lines(int64_t floats)
{
    return (ig_ceil_div(floats, IG_LINE_FLOATS) | 1) * IG_LINE_FLOATS;
}

/* A size that the IR promises is a constant, such as one of a conv's weights. */
static inline int64_t ig_fixed_size(const ig_graph *graph, const ig_value *value, int axis)
{
    return ig_dim_const_or(graph->dims, value->type.dims[axis], 0);
}

#endif
