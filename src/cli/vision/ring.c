#include "ring.h"

#include "cli/console.h"

#include <stdlib.h>

ingot_status cli_ring_create(cli_ring *ring, size_t size, ingot_error *error)
{
    *ring = (cli_ring){.lock = PTHREAD_MUTEX_INITIALIZER, .size = size};
    for (cli_stage stage = 0; stage < CLI_STAGES; stage++)
        ring->ready[stage] = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    ring->awaits = calloc(size, sizeof *ring->awaits);
    return ring->awaits ? INGOT_OK : CLI_NO_MEMORY(error);
}

void cli_ring_free(cli_ring *ring)
{
    free(ring->awaits);
}

static bool is_over(const cli_ring *ring, cli_stage stage)
{
    return ring->stopped || (ring->closed && ring->taken[stage] == ring->taken[CLI_DECODING]);
}

static bool has_turn(const cli_ring *ring, cli_stage stage)
{
    return is_over(ring, stage) || ring->awaits[ring->taken[stage] % ring->size] == stage;
}

/* One thread at a time is woken, and wakes the next if there is more to do. */
static void wake(cli_ring *ring, cli_stage stage)
{
    if (has_turn(ring, stage)) pthread_cond_signal(&ring->ready[stage]);
}

bool cli_ring_take(cli_ring *ring, cli_stage stage, size_t *slot)
{
    pthread_mutex_lock(&ring->lock);
    while (!has_turn(ring, stage)) pthread_cond_wait(&ring->ready[stage], &ring->lock);
    bool taken = !is_over(ring, stage);
    if (taken) {
        *slot = ring->taken[stage]++ % ring->size;
        ring->awaits[*slot] = CLI_STAGES;
    }
    wake(ring, stage);
    pthread_mutex_unlock(&ring->lock);
    return taken;
}

void cli_ring_pass(cli_ring *ring, size_t slot, cli_stage next)
{
    pthread_mutex_lock(&ring->lock);
    ring->awaits[slot] = next;
    wake(ring, next);
    pthread_mutex_unlock(&ring->lock);
}

static void end(cli_ring *ring, const ingot_error *cause)
{
    pthread_mutex_lock(&ring->lock);
    if (cause && !ring->stopped) ring->cause = *cause;
    ring->stopped |= cause != NULL;
    ring->closed = true;
    for (cli_stage stage = 0; stage < CLI_STAGES; stage++) wake(ring, stage);
    pthread_mutex_unlock(&ring->lock);
}

void cli_ring_close(cli_ring *ring)
{
    end(ring, NULL);
}

void cli_ring_stop(cli_ring *ring, const ingot_error *cause)
{
    end(ring, cause);
}

ingot_status cli_ring_outcome(cli_ring *ring, ingot_error *error)
{
    pthread_mutex_lock(&ring->lock);
    ingot_status status = ring->stopped ? CLI_FAIL(error, "%s", ring->cause.message) : INGOT_OK;
    pthread_mutex_unlock(&ring->lock);
    return status;
}
