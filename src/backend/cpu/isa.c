#include "backend/cpu/isa.h"

#include <string.h>

enum { BASELINE, AVX2, AVX_VNNI, AVX512 };
static const char *const level_names[] = {"baseline", "avx2", "avxvnni", "avx512"};

static ig_isa paired(const ig_isa *floats, const ig_integer_isa *integers)
{
    ig_isa isa = *floats;
    isa.integers = integers;
    return isa;
}

#ifdef __x86_64__
#include <cpuid.h>

static bool has_f16c(void)
{
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}

static bool has_avx_vnni(void)
{
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && (eax & bit_AVXVNNI);
}

static ig_isa best_up_to(size_t level)
{
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && has_f16c();
    if (level < AVX2 || !avx2) return paired(&ig_isa_baseline, &ig_integers_baseline);
    bool avx512 = level >= AVX512 && __builtin_cpu_supports("avx512f");
    if (avx512 && __builtin_cpu_supports("avx512vnni"))
        return paired(&ig_isa_avx512, &ig_integers_avx512vnni);
    return paired(avx512 ? &ig_isa_avx512 : &ig_isa_avx2,
                  level >= AVX_VNNI && has_avx_vnni() ? &ig_integers_avxvnni : &ig_integers_avx2);
}
#else
static ig_isa best_up_to(size_t level)
{
    (void)level;
    return paired(&ig_isa_baseline, &ig_integers_baseline);
}
#endif

ingot_status ig_choose_isa(const char *cap, ig_isa *out, ingot_error *error)
{
    for (size_t level = IG_COUNT(level_names); level-- > 0;) {
        if (!cap || !*cap || strcmp(cap, level_names[level]) == 0) {
            *out = best_up_to(level);
            return INGOT_OK;
        }
    }
    return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                   "INGOT_CPU_ISA is '%.64s', but must be baseline, avx2, avxvnni or avx512", cap);
}
