#include "harness/harness.h"

#include "engine/device.h"
#include "engine/step.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { HANG_SECONDS = 20 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ig_area image, weights;
static ig_text hang_message;
static atomic_bool lost;

bool device_is_lost(void)
{
    return lost;
}

static void report_hang(int signal_number)
{
    (void)signal_number;
    _exit(write(STDOUT_FILENO, hang_message.data, hang_message.size) < 0 ? 2 : 1);
}

/* A kernel that waits for ever would hold the device until somebody looked. */
static void start_watchdog(const step_trials *step, const trial *tactic)
{
    ig_text_free(&hang_message);
    ig_text_printf(&hang_message, "FAIL ");
    describe_trial(step->variant, step, tactic, &hang_message);
    ig_text_printf(&hang_message, ": it did not end in %d s\n", HANG_SECONDS);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = report_hang}, NULL);
    alarm(HANG_SECONDS);
}

static void *on_device(const trial_memory *memory, const void *host)
{
    return host ? image.data + ((const uint8_t *)host - memory->images[0]) : NULL;
}

static ingot_status bind(ig_device *device, const step_trials *step, const ig_launch *launch,
                         const trial_memory *memory, ig_arena *arena, ingot_error *error)
{
    IG_TRY(ig_area_reserve(device, &image, memory->image_bytes, error));
    IG_TRY(ig_area_reserve(device, &weights, memory->packed.size, error));
    IG_TRY(ig_copy_now(device, weights.data, memory->packed.data, memory->packed.size, IG_TO_DEVICE,
                       error));
    int count = ig_step_value_count(step->step);
    ig_tensor *tensors = kit_need(ig_arena_copy(arena, memory->tensors, count, sizeof *tensors));
    for (int i = 0; i < count; i++) tensors[i].data = on_device(memory, tensors[i].data);
    ig_operands operands = {
        .dim_values = step->variant->dim_values,
        .inputs = tensors,
        .packed = memory->packed.size ? weights.data : NULL,
        .workspace = on_device(memory, memory->workspace),
    };
    return ig_launch_bind(device, launch, operands, error);
}

static ingot_status run_on_each_image(ig_device *device, const step_trials *step,
                                      const trial *tactic, const trial_memory *memory,
                                      ig_arena *arena, ingot_error *error)
{
    ig_launch launch;
    IG_TRY(ig_launch_init(device, step->step, tactic->kernel, arena, &launch, error));
    IG_TRY(bind(device, step, &launch, memory, arena, error));
    for (size_t run = 0; run < IG_COUNT(memory->images); run++) {
        uint8_t *host = memory->images[run];
        IG_TRY(ig_copy_now(device, image.data, host, memory->image_bytes, IG_TO_DEVICE, error));
        IG_TRY(ig_batch_run(device, &(ig_batch){.launches = &launch, .count = 1, .repeats = 1},
                            NULL, error));
        IG_TRY(ig_copy_now(device, host, image.data, memory->image_bytes, IG_TO_HOST, error));
    }
    return INGOT_OK;
}

ingot_status run_trial(ig_device *device, const step_trials *step, const trial *tactic,
                       const trial_memory *memory, ingot_error *error)
{
    pthread_mutex_lock(&lock);
    ingot_status status = lost ? INGOT_CANCELLED : device->calls->enter(device, error);
    if (status == INGOT_OK) {
        ig_arena arena = {0};
        start_watchdog(step, tactic);
        status = run_on_each_image(device, step, tactic, memory, &arena, error);
        if (status != INGOT_OK) lost = device->calls->synchronize(device, NULL, NULL) != INGOT_OK;
        alarm(0);
        ig_arena_free(&arena);
        device->calls->leave(device);
    }
    pthread_mutex_unlock(&lock);
    return status;
}

void release_device_memory(ig_device *device)
{
    ig_text_free(&hang_message);
    if (!image.data || device->calls->enter(device, NULL) != INGOT_OK) return;
    ig_area_free(device, &image);
    ig_area_free(device, &weights);
    device->calls->leave(device);
}
