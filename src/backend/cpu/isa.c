#include "backend/cpu/isa.h"

#include <string.h>

const ig_finish ig_only_store = {.dtype = INGOT_FLOAT32, .bytes = sizeof(float), .is_simple = true};

static ig_isa joined(const ig_isa *floats, const ig_word_isa *integers, const ig_word_isa *bf16)
{
    ig_isa isa = *floats;
    isa.integers = integers;
    isa.bf16 = bf16;
    return isa;
}

#ifdef __x86_64__
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { BASELINE, AVX2, AVX_VNNI, AVX512, AMX };
static const char *const level_names[] = {"baseline", "avx2", "avxvnni", "avx512", "amx"};
#define LEVEL_LIST "baseline, avx2, avxvnni, avx512 or amx"

typedef struct {
    unsigned eax, ebx, ecx, edx;
} features;

static features features_at(unsigned leaf, unsigned subleaf)
{
    features f = {0};
    __get_cpuid_count(leaf, subleaf, &f.eax, &f.ebx, &f.ecx, &f.edx);
    return f;
}

/* Linux lends a process the matrix unit's registers only if it asks. */
static bool may_use_amx(void)
{
    enum { BF16_TILES_AND_INT8 = 1 << 22 | 3 << 24, REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
    return (features_at(7, 0).edx & BF16_TILES_AND_INT8) == BF16_TILES_AND_INT8 &&
           syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0;
}

static ig_isa best_up_to(size_t level)
{
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                features_at(1, 0).ecx & bit_F16C;
    if (level < AVX2 || !avx2) return joined(&ig_isa_baseline, &ig_integers_baseline, NULL);
    bool avx512 = level >= AVX512 && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    if (avx512 && __builtin_cpu_supports("avx512vnni")) {
        bool bf16 = __builtin_cpu_supports("avx512bf16");
        if (bf16 && level >= AMX && may_use_amx())
            return joined(&ig_isa_avx512, &ig_integers_amx, &ig_bf16_amx);
        return joined(&ig_isa_avx512, &ig_integers_avx512vnni, bf16 ? &ig_bf16_avx512 : NULL);
    }
    bool vnni = level >= AVX_VNNI && features_at(7, 1).eax & bit_AVXVNNI;
    return joined(avx512 ? &ig_isa_avx512 : &ig_isa_avx2,
                  vnni ? &ig_integers_avxvnni : &ig_integers_avx2, NULL);
}
#elif defined(__aarch64__)
#include <sys/auxv.h>

enum { BASELINE, DOTPROD };
static const char *const level_names[] = {"baseline", "dotprod"};
#define LEVEL_LIST "baseline or dotprod"

static ig_isa best_up_to(size_t level)
{
    bool dots = level >= DOTPROD && getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
    return joined(&ig_isa_baseline, dots ? &ig_integers_dotprod : &ig_integers_baseline, NULL);
}
#else
static const char *const level_names[] = {"baseline"};
#define LEVEL_LIST "baseline"

static ig_isa best_up_to(size_t level)
{
    (void)level;
    return joined(&ig_isa_baseline, &ig_integers_baseline, NULL);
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
                   "INGOT_CPU_ISA is '%.64s', but must be " LEVEL_LIST, cap);
}
