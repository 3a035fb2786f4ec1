#include "backend/cpu/isa.h"

#ifdef __x86_64__
#include "backend/cpu/simd/avx512.h"

#include "backend/cpu/simd/routines.h"

const ig_isa ig_isa_avx512 = {
    .name = "avx512", .half = &ig_isa_avx2, .bf16_strips = ig_bf16_strips_avx512, ROUTINES};
#endif
