/* What the stand-in driver and a compiled source share. It is both C and C++, without headers. */
#ifndef STANDIN_KERNEL_ABI_H
#define STANDIN_KERNEL_ABI_H

typedef struct {
    unsigned x, y, z;
} standin_dim3;

/* Each compiled source exports one, as `standin_module`. */
typedef struct {
    char *shared_begin, *shared_end;
    /* The driver sets the rest before a thread runs. */
    standin_dim3 thread, block, block_size, grid_size;
    char *dynamic_shared;
    unsigned (*exchange)[8]; /* words for each thread of the block, which a warp's lanes show one
                                another */
    void (*barrier)(void);
    unsigned long long (*shuffle)(unsigned lanes, unsigned long long value, unsigned source_lane);
} standin_state;

/* Kernel NAME is exported as `standin_kernel_NAME`. */
typedef struct {
    void (*run_thread)(const void *arguments);
    unsigned argument_bytes, max_threads;
    int cooperates; /* its threads may wait for one another */
    int neighbours; /* kernels in the source, among which the shared memory is divided */
} standin_kernel;

#endif
