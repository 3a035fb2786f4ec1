/* A stand-in for the CUDA driver of version 10.2 or later, with one small card. It does all work at
 * once, under one lock, and is stricter than a real driver: it says on standard error what it finds
 * wrong. $INGOT_STANDIN_NO_CARD takes the card away. */
#ifndef STANDIN_DRIVER_H
#define STANDIN_DRIVER_H

#include "backend/cuda/runtime/abi_types.h"
#include "standin/export.h"
#include "standin/kernel_abi.h"

#include <stdbool.h>

IG_DRIVER_CALLS(STANDIN_EXPORT)
IG_SUPERSEDED_DRIVER_CALLS(STANDIN_EXPORT)
STANDIN_EXPORT(cuLaunchKernelEx, const CUlaunchConfig *, CUfunction, void **, void **)
/* For tests: the allocations, streams, events, graphs and modules that have not been freed. */
STANDIN_EXPORT(standin_live_objects, void)
/* Fails one allocation of device or pinned memory, after `spared` others; a negative number for
 * none. Returns what was left of the last such count. */
STANDIN_EXPORT(standin_fail_allocation, int spared)

enum {
    CUDA_ERROR_INVALID_VALUE = 1,
    CUDA_ERROR_INVALID_DEVICE = 101,
    CUDA_ERROR_INVALID_CONTEXT = 201,
    CUDA_ERROR_INVALID_HANDLE = 400,
    CUDA_ERROR_ILLEGAL_STATE = 401,
    CUDA_ERROR_NOT_FOUND = 500,
    CUDA_ERROR_ILLEGAL_ADDRESS = 700,
    CUDA_ERROR_MISALIGNED_ADDRESS = 716,
    CUDA_ERROR_LAUNCH_FAILED = 719,
    CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED = 900,
    CUDA_ERROR_STREAM_CAPTURE_INVALIDATED = 901,
};

enum {
    MAX_THREADS = 1024,
    SHARED_BYTES = 48 << 10,
    MMA_SHARED_BYTES = 99 << 10,
    HOPPER_SHARED_BYTES = 227 << 10,
    MAX_ARGUMENT_BYTES = 4096
};
/* NaN in every float type. */
#define POISON 0xFF

#define TRY(call)                                                                                  \
    do {                                                                                           \
        CUresult tried_ = (call);                                                                  \
        if (tried_ != CUDA_SUCCESS) return tried_;                                                 \
    } while (0)

/* Prints the reason and returns the result. */
__attribute__((format(printf, 2, 3))) CUresult refuse(CUresult result, const char *format, ...);

bool lock_driver(void);
void unlock_driver(const bool *locked);
CUresult check_context(const char *call);
/* A kernel's fault fails most later calls, until the context is released. */
extern CUresult kernel_fault;

#define LOCK_UNTIL_RETURN()                                                                        \
    __attribute__((cleanup(unlock_driver), unused)) bool locked_ = lock_driver()
/* Freeing goes on after a fault, so that a fault is not also a leak. */
#define BEGIN_FREEING()                                                                            \
    LOCK_UNTIL_RETURN();                                                                           \
    TRY(check_context(__func__))
#define BEGIN_CALL()                                                                               \
    BEGIN_FREEING();                                                                               \
    TRY(kernel_fault)

/* The first member of all that a handle points at. */
typedef struct object {
    struct object *next;
} object;
typedef enum { ALLOCATION, PINNED, STREAM, EVENT, GRAPH, MODULE, FUNCTION, KIND_COUNT } object_kind;
extern object *objects[KIND_COUNT];

/* Zeroed. */
void *object_create(object_kind kind, size_t size);
CUresult object_check(object_kind kind, const void *handle);
void object_free(object_kind kind, void *handle);

struct CUfunc_st {
    object base;
    CUmodule module;
    standin_state *state;
    const standin_kernel *kernel;
    char name[128];
};

/* A launch or a copy. */
typedef struct {
    CUfunction function; /* NULL for a copy */
    standin_dim3 grid, block;
    unsigned shared_bytes, cluster;
    void *to;
    const void *from; /* a launch's arguments */
    size_t bytes;
    bool to_device, from_device;
} work;

/* Does it, or adds it to the graph that the stream is capturing. */
CUresult submit(CUstream stream, const work *item);
/* For calls that a thread may not make while it captures; they spoil the capture. */
CUresult check_not_capturing(const char *call);

CUresult check_copy(const work *copy);
/* Whether the bytes between each allocation and its guard page are as they were. */
bool margins_are_intact(void);
/* Runs every thread; returns the fault, if there is one. */
CUresult execute(const work *launch);
int most_shared_bytes(void);

#endif
