#include "backend/cpu/isa.h"

#include <string.h>

static const char *const level_names[] = {"baseline", "avx2", "avx512"};

#ifdef __x86_64__
#include <cpuid.h>

static bool has_f16c(void)
{
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}

static const ig_isa *best_up_to(size_t level)
{
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && has_f16c();
    if (level >= 2 && avx2 && __builtin_cpu_supports("avx512f")) return &ig_isa_avx512;
    return level >= 1 && avx2 ? &ig_isa_avx2 : &ig_isa_baseline;
}
#else
static const ig_isa *best_up_to(size_t level)
{
    (void)level;
    return &ig_isa_baseline;
}
#endif

ingot_status ig_choose_isa(const char *cap, const ig_isa **out, ingot_error *error)
{
    for (size_t level = IG_COUNT(level_names); level-- > 0;) {
        if (!cap || !*cap || strcmp(cap, level_names[level]) == 0) {
            *out = best_up_to(level);
            return INGOT_OK;
        }
    }
    return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                   "INGOT_CPU_ISA is '%.64s', but must be baseline, avx2 or avx512", cap);
}
