/* What the stand-in driver and a compiled source share. It is both C and C++, without headers. */
#ifndef STANDIN_KERNEL_ABI_H
#define STANDIN_KERNEL_ABI_H

typedef struct {
    unsigned x, y, z;
} standin_dim3;

enum { STANDIN_MAX_CLUSTER = 4, STANDIN_SHARED_PITCH = 228 << 10, STANDIN_SCRATCH_BYTES = 8 << 10 };

/* What a tensor map's 128 bytes hold. Axes are innermost first. */
typedef struct {
    const char *data;
    unsigned long long unused; /* the library clears a bit here, for real drivers */
    unsigned long long byte_strides[5];
    unsigned dims[5];
    unsigned short box[5]; /* for im2col: channels, then pixels */
    short lower[3], upper[3];
    unsigned char steps[3], swizzle_bytes, rounds_to_tf32;
} standin_tensor_map;

/* Each compiled source exports one, as `standin_module`. */
typedef struct {
    char *shared_begin, *shared_end;
    /* The driver sets the rest before a thread runs. */
    standin_dim3 thread, block, block_size, grid_size;
    char *dynamic_shared;
    unsigned (*exchange)[8]; /* words for each thread of the block, which a warp's lanes show one
                                another */
    char *cluster_shared;    /* of its first block; the others follow STANDIN_SHARED_PITCH apart */
    unsigned cluster_size;
    void *scratch; /* zeroed for each cluster */
    void (*barrier)(void);
    void (*wait_while)(const unsigned char *byte, unsigned char value);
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
