/* A bounded ring of slots that pass through the stages in order. It holds their states alone. */
#ifndef CLI_VISION_RING_H
#define CLI_VISION_RING_H

#include "ingot/types.h"

#include <pthread.h>

typedef enum { CLI_DECODING, CLI_INFERRING, CLI_WRITING, CLI_REPORTING, CLI_STAGES } cli_stage;

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t ready[CLI_STAGES];
    cli_stage *awaits;        /* for each slot; CLI_STAGES while a thread holds it */
    size_t size;              /* slots */
    size_t taken[CLI_STAGES]; /* by each stage so far */
    bool closed, stopped;
    ingot_error cause; /* of the stop */
} cli_ring;

ingot_status cli_ring_create(cli_ring *ring, size_t size, ingot_error *error);
void cli_ring_free(cli_ring *ring);

/* Waits for the stage's next slot. False once there will be none. */
bool cli_ring_take(cli_ring *ring, cli_stage stage, size_t *slot);
/* Slots may be passed on in any order. */
void cli_ring_pass(cli_ring *ring, size_t slot, cli_stage next);
/* Nothing more will be decoded; the other stages finish. */
void cli_ring_close(cli_ring *ring);
/* All stages give up. The first cause is kept. */
void cli_ring_stop(cli_ring *ring, const ingot_error *cause);
/* Fails with that cause once the ring is stopped. */
ingot_status cli_ring_outcome(cli_ring *ring, ingot_error *error);

#endif
