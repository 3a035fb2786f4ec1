/* The types and constants that abi.h names, in place of the toolkit's headers. */
#ifndef IG_BACKEND_CUDA_RUNTIME_ABI_TYPES_H
#define IG_BACKEND_CUDA_RUNTIME_ABI_TYPES_H

#include "backend/cuda/runtime/abi.h"

#define IG_ENUMERATOR(name, value) name = (value),
enum { IG_CUDA_CONSTANTS(IG_ENUMERATOR) };

typedef int CUdevice, CUresult, CUdevice_attribute, CUfunction_attribute, CUpointer_attribute,
    CUstreamCaptureMode, CUstreamCaptureStatus, CUtensorMapDataType, CUtensorMapInterleave,
    CUtensorMapSwizzle, CUtensorMapL2promotion, CUtensorMapFloatOOBfill, nvrtcResult;
typedef void *CUdeviceptr; /* a 64-bit integer to the driver */
typedef struct CUctx_st *CUcontext;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
typedef struct CUgraph_st *CUgraph;
typedef struct CUgraphNode_st *CUgraphNode;
typedef struct CUgraphExec_st *CUgraphExec;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct nvrtc_program *nvrtcProgram;
typedef ig_launch_config CUlaunchConfig;
typedef void CUtensorMap;

_Static_assert(sizeof(CUdeviceptr) == 8, "the CUDA back end needs 64-bit pointers");

/* For a table of the calls of a list. */
#define IG_CALL_SLOT(name, ...) int (*name)(__VA_ARGS__);

#endif
