/* NVTX ranges, which name each step's launches in Nsight's tools. */
#ifndef IG_ENGINE_NVTX_H
#define IG_ENGINE_NVTX_H

#include "backend/backend.h"

/* False, and nothing is to be popped, unless a tool is listening. */
bool ig_nvtx_push(const ig_step *step);
void ig_nvtx_pop(void);

#endif
