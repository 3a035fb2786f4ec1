#include "harness/harness.h"

#include "backend/cuda/runtime.h"
#include "engine/device.h"
#include "engine/parallel.h"
#include "engine/twins.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { EXIT_USAGE = 2, EXIT_SKIPPED = 77, CPU_THREADS = 2 };

static const char usage[] =
    "usage: ingot_harness (--device cpu|cuda | --compile-only ARCH) [OPTION...]\n"
    "  --compile-only ARCH  compile for a card such as 75 or 90, with no GPU\n"
    "  --tier NAME          best, mma, turing or plain; by default $INGOT_CUDA_TIER\n"
    "  --small              a short set, for compute-sanitizer and the stand-in driver\n"
    "  --tactic TEXT        only tactics whose names contain TEXT\n"
    "  --filter TEXT        only cases such as \"conv 3x3 (fp16, symbolic)\" that contain TEXT\n";

typedef struct {
    step_trials *step;
    trial *trial;
} compilation;

typedef struct {
    const char *device_name, *filter, *tactic, *tier;
    int architecture; /* 0 to run */
    bool small;

    ig_arena arena;
    ig_device *device;
    variant *variants;
    step_trials **steps;
    compilation *compilations;
    size_t variant_count, step_count, compilation_count;
} harness;

#define APPEND(h, array, count, item)                                                              \
    ((array) = kit_need(ig_arena_grow(&(h)->arena, array, count, sizeof *(array))),                \
     (array)[(count)++] = (item))

static bool parse_arguments(harness *h, int count, char **arguments)
{
    for (int i = 1; i < count; i++) {
        const char *option = arguments[i];
        if (strcmp(option, "--small") == 0)
            h->small = true;
        else if (++i < count && strcmp(option, "--device") == 0)
            h->device_name = arguments[i];
        else if (i < count && strcmp(option, "--filter") == 0)
            h->filter = arguments[i];
        else if (i < count && strcmp(option, "--tactic") == 0)
            h->tactic = arguments[i];
        else if (i < count && strcmp(option, "--tier") == 0)
            h->tier = arguments[i];
        else if (i < count && strcmp(option, "--compile-only") == 0)
            h->architecture = (int)strtol(arguments[i], NULL, 10);
        else
            return false;
    }
    if (!h->device_name) return h->architecture >= 53 && h->architecture <= 90;
    return !h->architecture &&
           (strcmp(h->device_name, "cpu") == 0 || strcmp(h->device_name, "cuda") == 0);
}

static ig_cuda_card typical_card(int architecture, ingot_cuda_tier tier)
{
    int shared_kilobytes = architecture >= 90 ? 227 : architecture >= 80 ? 99 : 48;
    if (architecture == 75) shared_kilobytes = 64;
    ig_cuda_card card = {architecture, architecture >= 90 ? 132 : 40, shared_kilobytes << 10,
                         .hopper = architecture == 90};
    ig_cuda_hold_to_tier(&card, tier);
    return card;
}

static ingot_status open_device(harness *h, ingot_error *error)
{
    char room[PATH_MAX];
    const ingot_options *defaults = ig_options_or_defaults(NULL);
    ig_device_options options = {.threads = CPU_THREADS,
                                 .cache_dir = ig_cache_folder(defaults, room)};
    IG_TRY(h->tier ? ingot_cuda_tier_from_name(h->tier, &options.tier, error)
                   : ig_chosen_tier(defaults, &options.tier, error));
    ig_cuda_card card = typical_card(h->architecture, options.tier);
    if (h->architecture)
        IG_TRY(ig_cuda_open_offline(&card, &options, &h->device, error));
    else if (strcmp(h->device_name, "cuda") == 0)
        IG_TRY(ig_cuda_open(&options, &h->device, error));
    else
        IG_TRY(ig_cpu_open(&options, &h->device, error));
    return ig_can_build(h->device, NULL, error);
}

static void add_variant(harness *h, const test_case *test, unsigned precision_flag, bool symbolic)
{
    variant v = {.test = test, .symbolic = symbolic};
    v.precision = INGOT_PRECISION_FP32 + __builtin_ctz(precision_flag);
    snprintf(v.name, sizeof v.name, "%s (%s, %s)", test->name, ig_precision_name(v.precision),
             symbolic ? "symbolic" : "static");
    if (!h->filter || strstr(v.name, h->filter)) APPEND(h, h->variants, h->variant_count, v);
}

static void add_variants(harness *h, const test_case *test)
{
    if (h->small && !(test->flags & SMALL)) return;
    unsigned offered = FP32 | INT8;
    if (h->device->kind == INGOT_DEVICE_CUDA) offered |= TF32;
    if (h->device->target.narrow_types >> INGOT_FLOAT16 & 1) offered |= FP16;
    if (h->device->target.narrow_types >> INGOT_BFLOAT16 & 1) offered |= BF16;
    unsigned fixed = test->flags & offered ? test->flags & offered : FP32;
    /* Where BF16 is the only narrow type, it stands in for FP16. */
    if (test->flags & FP16 & ~offered && offered & BF16) fixed |= FP32 | BF16;
    unsigned symbolic = fixed & FP16 ? FP16 : fixed & -fixed;
    if (test->flags & HEAVY) symbolic = 0;
    if (h->small && !h->architecture) fixed = fixed & TF32 ? TF32 : fixed & ~symbolic & FP32;
    for (unsigned flag = FP32; flag <= INT8; flag *= 2) {
        if (fixed & flag) add_variant(h, test, flag, false);
        if (symbolic == flag) add_variant(h, test, flag, true);
    }
}

static void list_variants(harness *h)
{
    const case_table tables[] = {conv_cases,      fusion_cases, matmul_cases,    scalar_cases,
                                 movement_cases,  reduce_cases, pool_cases,      pad_cases,
                                 resize_cases,    row_cases,    attention_cases, vision_cases,
                                 irregular_cases, integer_cases};
    for (const case_table *table = tables; table < tables + IG_COUNT(tables); table++)
        for (size_t i = 0; i < table->count; i++)
            add_variants(h, (const test_case *)((const char *)table->first + i * table->stride));
}

/* Whether the case already has a tactic of this family, op and precision. */
static bool is_represented(const harness *h, const step_trials *step, const trial *t)
{
    for (size_t i = h->compilation_count; i-- > 0;) {
        const compilation *other = &h->compilations[i];
        if (other->step->variant->test != step->variant->test) return false;
        if (other->trial->tactic.family == t->tactic.family &&
            other->step->step->node->op == step->step->node->op &&
            strcmp(other->trial->info.precision, t->info.precision) == 0)
            return true;
    }
    return false;
}

static void list_work(harness *h)
{
    for (variant *v = h->variants; v < h->variants + h->variant_count; v++) {
        for (size_t i = 0; i < v->step_count; i++) {
            step_trials *step = &v->steps[i];
            size_t before = h->compilation_count;
            for (trial *t = step->trials; t < step->trials + step->count; t++) {
                t->dropped = (h->tactic && !strstr(t->info.name, h->tactic)) ||
                             (h->small && h->architecture && is_represented(h, step, t));
                if (!t->dropped)
                    APPEND(h, h->compilations, h->compilation_count, ((compilation){step, t}));
            }
            if (h->compilation_count > before) APPEND(h, h->steps, h->step_count, step);
        }
    }
}

static void prepare_task(void *user, size_t index)
{
    harness *h = user;
    prepare_variant(&h->variants[index], h->device);
}

static void compile_task(void *user, size_t index)
{
    const harness *h = user;
    const step_trials *step = h->compilations[index].step;
    trial *t = h->compilations[index].trial;
    ingot_error error;
    ig_blob *code = NULL;
    t->dropped =
        h->device->kernels->compile(h->device, step->step, &t->tactic, &code, &error) != INGOT_OK;
    if (t->dropped) {
        report_failure(step->variant, step, t, error.message);
        return;
    }
    t->code = code;
    if (h->architecture) report_pass();
}

static void check_task(void *user, size_t index)
{
    const harness *h = user;
    if (index < h->step_count)
        check_step(h->steps[index], h->device);
    else
        check_graph(&h->variants[index - h->step_count]);
}

static size_t count_kernels(harness *h)
{
    ig_digest *digests = KIT_NEW(&h->arena, ig_digest, h->compilation_count);
    size_t count = 0, distinct = 0;
    for (size_t i = 0; i < h->compilation_count; i++) {
        const ig_blob *code = h->compilations[i].trial->code;
        if (code) digests[count++] = ig_digest_of(code->data, code->size);
    }
    const size_t *first = kit_need(ig_first_twins(digests, count, &h->arena));
    for (size_t i = 0; i < count; i++) distinct += first[i] == i;
    return distinct;
}

static void run(harness *h)
{
    time_t start = time(NULL);
    list_variants(h);
    ig_parallel_for(h->variant_count, prepare_task, h, NULL, NULL, NULL);
    list_work(h);
    printf("%s: %zu graphs, %zu steps, %zu tactics\n", h->device->name, h->variant_count,
           h->step_count, h->compilation_count);
    fflush(stdout);
    if (h->device->kernels->compile) {
        ig_parallel_for(h->compilation_count, compile_task, h, NULL, NULL, NULL);
        printf("%zu distinct kernels, compiled in %.0f s\n", count_kernels(h),
               difftime(time(NULL), start));
        fflush(stdout);
    }
    if (!h->architecture)
        ig_parallel_for(h->step_count + (h->tactic ? 0 : h->variant_count), check_task, h, NULL,
                        NULL, NULL);
    for (size_t i = 0; i < h->variant_count; i++) free_variant(&h->variants[i], h->device);
    release_device_memory(h->device);
}

/* Returns 0 to go on, or the exit status. */
static int check_setting(harness *h)
{
    ingot_error error;
    ingot_status status = open_device(h, &error);
    if (status != INGOT_OK) {
        puts(error.message);
        bool may_skip = h->architecture && status == INGOT_UNAVAILABLE && !getenv("CI");
        return may_skip ? EXIT_SKIPPED : EXIT_FAILURE;
    }
    const char *isa = getenv("INGOT_CPU_ISA");
    if (h->device->kind != INGOT_DEVICE_CPU || !isa || strstr(h->device->plan_key, isa)) return 0;
    printf("this processor lacks %s\n", isa);
    return EXIT_SKIPPED;
}

int main(int count, char **arguments)
{
    harness h = {0};
    if (!parse_arguments(&h, count, arguments)) {
        fputs(usage, stderr);
        return EXIT_USAGE;
    }
    int status = check_setting(&h);
    if (status == 0) {
        run(&h);
        status = report_totals() ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    if (h.device) h.device->calls->close(h.device);
    ig_arena_free(&h.arena);
    return status;
}
