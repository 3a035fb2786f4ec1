/* NVRTC, found and opened at run time. */
#ifndef IG_BACKEND_CUDA_RUNTIME_NVRTC_H
#define IG_BACKEND_CUDA_RUNTIME_NVRTC_H

#include "backend/cuda/runtime.h"
#include "backend/cuda/runtime/abi_types.h"
#include "base/hash.h"

typedef struct {
    IG_NVRTC_CALLS(IG_CALL_SLOT)
    IG_OPTIONAL_NVRTC_CALLS(IG_CALL_SLOT)
    void *handle; /* NULL until it is open */
    int major, minor;
    bool makes_cubin; /* else PTX, which the driver compiles as it loads it */
    char architecture_option[32];
} ig_nvrtc;

/* The best NVRTC for this card and driver; it stays loaded. `driver_version` is 0 for any. */
ingot_status ig_nvrtc_open(const ig_cuda_card *card, int driver_version, ig_nvrtc *out,
                           ingot_error *error);
/* Covers all that the code depends on. */
ig_digest ig_nvrtc_key(const ig_nvrtc *nvrtc, const char *source);
ingot_status ig_nvrtc_compile(const ig_nvrtc *nvrtc, const char *source, ig_blob **code,
                              ingot_error *error);

#endif
