/* The CPU as a device: its memory is the host's, and all work is done before a call returns. */
#include "backend/cpu/kernel.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define HUGE_PAGE ((size_t)2 << 20)
/* Beyond this a head's keys and values leave the cache, and two blocked products are faster. */
#define MOST_ATTENTION_ROW 256
/* About a core's share of the last level. */
#define CACHE_BYTES_A_THREAD (INT64_C(2) << 20)

struct ingot_event {
    struct timespec time;
};

static ingot_status enter(ig_device *device, ingot_error *error)
{
    (void)device, (void)error;
    return INGOT_OK;
}

static void leave(ig_device *device)
{
    (void)device;
}

static void close_device(ig_device *device)
{
    ig_cpu_device *cpu = (ig_cpu_device *)device;
    ig_thread_pool_free(cpu->pool);
    free(cpu);
}

static ingot_status allocate(ig_device *device, size_t bytes, void **out, ingot_error *error)
{
    (void)device;
    bool large = bytes >= HUGE_PAGE;
    if (bytes > PTRDIFF_MAX / 2 ||
        posix_memalign(out, large ? HUGE_PAGE : IG_DEVICE_ALIGNMENT, bytes ? bytes : 1) != 0) {
        *out = NULL;
        return IG_FAIL(error, INGOT_OUT_OF_MEMORY, "out of memory: %zu bytes are needed", bytes);
    }
#ifdef MADV_HUGEPAGE
    if (large) madvise(*out, bytes - bytes % HUGE_PAGE, MADV_HUGEPAGE); /* only a hint */
#endif
    return INGOT_OK;
}

static void release(ig_device *device, void *data)
{
    (void)device;
    free(data);
}

static bool is_pinned(ig_device *device, const void *address)
{
    (void)device, (void)address;
    return true;
}

static ingot_status copy(ig_device *device, void *to, const void *from, size_t bytes,
                         ig_copy_kind kind, void *stream, ingot_error *error)
{
    (void)device, (void)kind, (void)stream, (void)error;
    if (bytes) memmove(to, from, bytes);
    return INGOT_OK;
}

static ingot_status stream_create(ig_device *device, void **out, ingot_error *error)
{
    (void)device, (void)error;
    *out = NULL;
    return INGOT_OK;
}

static void stream_free(ig_device *device, void *stream)
{
    (void)device, (void)stream;
}

static ingot_status synchronize(ig_device *device, void *stream, ingot_error *error)
{
    (void)device, (void)stream, (void)error;
    return INGOT_OK;
}

static ingot_status event_create(ig_device *device, ig_event **out, ingot_error *error)
{
    (void)device;
    *out = calloc(1, sizeof **out);
    return *out ? INGOT_OK : IG_NO_MEMORY(error);
}

static void event_free(ig_device *device, ig_event *event)
{
    release(device, event);
}

static ingot_status event_record(ig_device *device, ig_event *event, void *stream,
                                 ingot_error *error)
{
    (void)device, (void)stream, (void)error;
    clock_gettime(CLOCK_MONOTONIC, &event->time);
    return INGOT_OK;
}

static ingot_status event_wait(ig_device *device, ig_event *start, ig_event *end,
                               double *milliseconds, ingot_error *error)
{
    (void)device, (void)error;
    if (start && milliseconds)
        *milliseconds = (double)(end->time.tv_sec - start->time.tv_sec) * 1e3 +
                        (double)(end->time.tv_nsec - start->time.tv_nsec) / 1e6;
    return INGOT_OK;
}

static ingot_status stream_wait(ig_device *device, void *stream, ig_event *event,
                                ingot_error *error)
{
    (void)device, (void)stream, (void)event, (void)error;
    return INGOT_OK;
}

static const ig_device_calls device_calls = {
    .enter = enter,
    .leave = leave,
    .close = close_device,
    .alloc = allocate,
    .free = release,
    .pinned_alloc = allocate,
    .pinned_free = release,
    .is_pinned = is_pinned,
    .copy = copy,
    .stream_create = stream_create,
    .stream_free = stream_free,
    .synchronize = synchronize,
    .event_create = event_create,
    .event_free = event_free,
    .event_record = event_record,
    .event_wait = event_wait,
    .stream_wait = stream_wait,
};

ingot_status ig_cpu_open(const ig_device_options *options, ig_device **out, ingot_error *error)
{
    *out = NULL;
    ig_isa isa;
    IG_TRY(ig_choose_isa(getenv("INGOT_CPU_ISA"), &isa, error));
    ig_cpu_device *cpu = calloc(1, sizeof *cpu);
    if (!cpu) return IG_NO_MEMORY(error);
    if (options->threads > 1 && !(cpu->pool = ig_thread_pool_create(options->threads))) {
        free(cpu);
        return IG_FAIL(error, INGOT_OUT_OF_MEMORY, "cannot start %d threads", options->threads);
    }
    cpu->chosen = isa;
    cpu->isa = &cpu->chosen;
    cpu->device = (ig_device){
        .calls = &device_calls,
        .kernels = &ig_cpu_kernel_calls,
        .kind = INGOT_DEVICE_CPU,
        .threads = options->threads,
        .sweep_bytes = CACHE_BYTES_A_THREAD * options->threads,
        .target = {.narrow_types = isa.bf16 ? 1u << INGOT_BFLOAT16 : 0,
                   .has_wide_matmul = true,
                   .fuses_after_normalize = true,
                   .attention_types = 1u << INGOT_FLOAT32 | 1u << INGOT_BFLOAT16,
                   .max_attention_row = MOST_ATTENTION_ROW,
                   .updates_in_place = true,
                   .pixel_alignment = 4,
                   .max_conv_results = 1,
                   .runs_whole = ig_cpu_runs_whole},
    };
    snprintf(cpu->device.name, sizeof cpu->device.name, "CPU (%s)", isa.name);
    bool same = strcmp(isa.name, isa.integers->name) == 0;
    snprintf(cpu->device.plan_key, sizeof cpu->device.plan_key, "cpu-%s%s%s%s", isa.name,
             same ? "" : "-", same ? "" : isa.integers->name, isa.bf16 ? "-bf16" : "");
    *out = &cpu->device;
    return INGOT_OK;
}
