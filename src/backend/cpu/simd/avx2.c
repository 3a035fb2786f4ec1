#include "backend/cpu/isa.h"

#ifdef __x86_64__
#include "backend/cpu/simd/avx2.h"

#include "backend/cpu/simd/routines.h"

const ig_isa ig_isa_avx2 = {.name = "avx2", ROUTINES};
#endif
