/* The part of the driver's and NVRTC's interfaces that Ingot uses, as lists. The names are
 * NVIDIA's, so that a test can expand the lists against the toolkit's own headers. */
#ifndef IG_BACKEND_CUDA_RUNTIME_ABI_H
#define IG_BACKEND_CUDA_RUNTIME_ABI_H

#include <stddef.h>
#include <stdint.h>

/* Every driver from CUDA 10.2 on has these. */
#define IG_DRIVER_CALLS(X)                                                                         \
    X(cuGetErrorName, CUresult, const char **)                                                     \
    X(cuGetErrorString, CUresult, const char **)                                                   \
    X(cuInit, unsigned)                                                                            \
    X(cuDriverGetVersion, int *)                                                                   \
    X(cuDeviceGetCount, int *)                                                                     \
    X(cuDeviceGet, CUdevice *, int)                                                                \
    X(cuDeviceGetName, char *, int, CUdevice)                                                      \
    X(cuDeviceGetAttribute, int *, CUdevice_attribute, CUdevice)                                   \
    X(cuDevicePrimaryCtxRetain, CUcontext *, CUdevice)                                             \
    X(cuCtxPushCurrent_v2, CUcontext)                                                              \
    X(cuCtxPopCurrent_v2, CUcontext *)                                                             \
    X(cuMemGetInfo_v2, size_t *, size_t *)                                                         \
    X(cuMemAlloc_v2, CUdeviceptr *, size_t)                                                        \
    X(cuMemFree_v2, CUdeviceptr)                                                                   \
    X(cuMemAllocHost_v2, void **, size_t)                                                          \
    X(cuMemFreeHost, void *)                                                                       \
    X(cuPointerGetAttribute, void *, CUpointer_attribute, CUdeviceptr)                             \
    X(cuMemcpyHtoDAsync_v2, CUdeviceptr, const void *, size_t, CUstream)                           \
    X(cuMemcpyDtoHAsync_v2, void *, CUdeviceptr, size_t, CUstream)                                 \
    X(cuMemcpyDtoDAsync_v2, CUdeviceptr, CUdeviceptr, size_t, CUstream)                            \
    X(cuStreamCreate, CUstream *, unsigned)                                                        \
    X(cuStreamDestroy_v2, CUstream)                                                                \
    X(cuStreamSynchronize, CUstream)                                                               \
    X(cuStreamWaitEvent, CUstream, CUevent, unsigned)                                              \
    X(cuStreamIsCapturing, CUstream, CUstreamCaptureStatus *)                                      \
    X(cuStreamBeginCapture_v2, CUstream, CUstreamCaptureMode)                                      \
    X(cuStreamEndCapture, CUstream, CUgraph *)                                                     \
    X(cuEventCreate, CUevent *, unsigned)                                                          \
    X(cuEventDestroy_v2, CUevent)                                                                  \
    X(cuEventRecord, CUevent, CUstream)                                                            \
    X(cuEventSynchronize, CUevent)                                                                 \
    X(cuEventElapsedTime, float *, CUevent, CUevent)                                               \
    X(cuGraphDestroy, CUgraph)                                                                     \
    X(cuGraphLaunch, CUgraphExec, CUstream)                                                        \
    X(cuGraphExecDestroy, CUgraphExec)                                                             \
    X(cuModuleLoadData, CUmodule *, const void *)                                                  \
    X(cuModuleUnload, CUmodule)                                                                    \
    X(cuModuleGetFunction, CUfunction *, CUmodule, const char *)                                   \
    X(cuFuncGetAttribute, int *, CUfunction_attribute, CUfunction)                                 \
    X(cuFuncSetAttribute, CUfunction, CUfunction_attribute, int)                                   \
    X(cuLaunchKernel, CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,      \
      unsigned, CUstream, void **, void **)

/* So it has these, which are called only where it lacks their successors. */
#define IG_SUPERSEDED_DRIVER_CALLS(X)                                                              \
    X(cuDevicePrimaryCtxRelease, CUdevice)                                                         \
    X(cuGraphInstantiate, CUgraphExec *, CUgraph, CUgraphNode *, char *, size_t)

#define IG_OPTIONAL_DRIVER_CALLS(X)                                                                \
    X(cuDevicePrimaryCtxRelease_v2, CUdevice)                                                      \
    X(cuGraphInstantiateWithFlags, CUgraphExec *, CUgraph, unsigned long long)                     \
    X(cuLaunchKernelEx, const CUlaunchConfig *, CUfunction, void **, void **)                      \
    X(cuTensorMapEncodeTiled, CUtensorMap *, CUtensorMapDataType, uint32_t, void *,                \
      const uint64_t *, const uint64_t *, const uint32_t *, const uint32_t *,                      \
      CUtensorMapInterleave, CUtensorMapSwizzle, CUtensorMapL2promotion, CUtensorMapFloatOOBfill)  \
    X(cuTensorMapEncodeIm2col, CUtensorMap *, CUtensorMapDataType, uint32_t, void *,               \
      const uint64_t *, const uint64_t *, const int *, const int *, uint32_t, uint32_t,            \
      const uint32_t *, CUtensorMapInterleave, CUtensorMapSwizzle, CUtensorMapL2promotion,         \
      CUtensorMapFloatOOBfill)

#define IG_NVRTC_CALLS(X)                                                                          \
    X(nvrtcVersion, int *, int *)                                                                  \
    X(nvrtcCreateProgram, nvrtcProgram *, const char *, const char *, int, const char *const *,    \
      const char *const *)                                                                         \
    X(nvrtcDestroyProgram, nvrtcProgram *)                                                         \
    X(nvrtcCompileProgram, nvrtcProgram, int, const char *const *)                                 \
    X(nvrtcGetProgramLogSize, nvrtcProgram, size_t *)                                              \
    X(nvrtcGetProgramLog, nvrtcProgram, char *)                                                    \
    X(nvrtcGetPTXSize, nvrtcProgram, size_t *)                                                     \
    X(nvrtcGetPTX, nvrtcProgram, char *)

#define IG_OPTIONAL_NVRTC_CALLS(X)                                                                 \
    X(nvrtcGetNumSupportedArchs, int *)                                                            \
    X(nvrtcGetSupportedArchs, int *)                                                               \
    X(nvrtcGetCUBINSize, nvrtcProgram, size_t *)                                                   \
    X(nvrtcGetCUBIN, nvrtcProgram, char *)

#define IG_CUDA_CONSTANTS(X)                                                                       \
    X(CUDA_SUCCESS, 0)                                                                             \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2)                                                                 \
    X(CUDA_ERROR_NO_DEVICE, 100)                                                                   \
    X(CUDA_ERROR_INVALID_IMAGE, 200)                                                               \
    X(CUDA_ERROR_NO_BINARY_FOR_GPU, 209)                                                           \
    X(CUDA_ERROR_INVALID_PTX, 218)                                                                 \
    X(CUDA_ERROR_JIT_COMPILER_NOT_FOUND, 221)                                                      \
    X(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 222)                                                     \
    X(CUDA_ERROR_INVALID_SOURCE, 300)                                                              \
    X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 8)                                          \
    X(CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 13)                                                          \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                                                \
    X(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 36)                                                   \
    X(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 37)                                             \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                            \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                            \
    X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)                                   \
    X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                                                         \
    X(CU_MEMORYTYPE_HOST, 1)                                                                       \
    X(CU_MEMORYTYPE_DEVICE, 2)                                                                     \
    X(CU_STREAM_NON_BLOCKING, 1)                                                                   \
    X(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, 1)                                                      \
    X(CU_STREAM_CAPTURE_STATUS_NONE, 0)                                                            \
    X(CU_EVENT_DEFAULT, 0)                                                                         \
    X(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)                                          \
    X(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, 4)                                                    \
    X(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, 6)                                    \
    X(CU_TENSOR_MAP_DATA_TYPE_UINT8, 0)                                                            \
    X(CU_TENSOR_MAP_DATA_TYPE_UINT16, 1)                                                           \
    X(CU_TENSOR_MAP_DATA_TYPE_UINT32, 2)                                                           \
    X(CU_TENSOR_MAP_DATA_TYPE_UINT64, 4)                                                           \
    X(CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 6)                                                          \
    X(CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 9)                                                         \
    X(CU_TENSOR_MAP_DATA_TYPE_TFLOAT32, 11)                                                        \
    X(CU_TENSOR_MAP_INTERLEAVE_NONE, 0)                                                            \
    X(CU_TENSOR_MAP_SWIZZLE_NONE, 0)                                                               \
    X(CU_TENSOR_MAP_SWIZZLE_32B, 1)                                                                \
    X(CU_TENSOR_MAP_SWIZZLE_64B, 2)                                                                \
    X(CU_TENSOR_MAP_SWIZZLE_128B, 3)                                                               \
    X(CU_TENSOR_MAP_L2_PROMOTION_L2_128B, 2)                                                       \
    X(CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE, 0)                                                        \
    X(NVRTC_SUCCESS, 0)                                                                            \
    X(NVRTC_ERROR_OUT_OF_MEMORY, 1)                                                                \
    X(NVRTC_ERROR_BUILTIN_OPERATION_FAILURE, 7)

typedef struct {
    unsigned id;
    _Alignas(8) unsigned value[16];
} ig_launch_attribute;

typedef struct {
    unsigned grid[3], block[3], shared_bytes;
    void *stream;
    ig_launch_attribute *attributes;
    unsigned attribute_count;
} ig_launch_config;

#endif
