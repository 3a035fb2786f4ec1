#include "backend/cpu/simd/baseline.h"

#include "backend/cpu/simd/routines.h"

const ig_isa ig_isa_baseline = {.name = "baseline", ROUTINES};
