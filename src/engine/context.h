/* A context redoes only what a change calls for: new shapes, sizes (context_shapes.c); new sizes or
 * bindings, addresses (context_memory.c); new addresses, the launches that use them. */
#ifndef IG_ENGINE_CONTEXT_H
#define IG_ENGINE_CONTEXT_H

#include "engine/engine.h"
#include "engine/memory_plan.h"
#include "engine/replay_cache.h"
#include "ingot/context.h"

/* An input or an output. */
typedef struct {
    const ingot_tensor_info *info;
    bool is_output;
    int buffer;
    size_t bytes; /* at the current shapes */
    /* As bound. */
    void *data;
    size_t room;
    ingot_memory memory;
    /* Kernels use `staging` in place of memory that they cannot reach, or that is misaligned. */
    bool staged;
    ig_area staging;
} ig_port;

struct ingot_context {
    ig_arena arena;
    ingot_engine *engine;
    ig_device *device;
    const ig_plan *plan;
    ig_port *ports; /* the inputs, then the outputs */
    size_t port_count;

    ingot_shape *shapes; /* of the inputs; with INGOT_DYNAMIC in it until one is set */
    bool sized;          /* the rest of this group follows from `shapes` */
    int64_t *dim_values;
    ig_block *blocks;
    int *block_buffers;
    size_t block_count;
    size_t workspace_offset, activation_bytes;

    bool addressed; /* the rest of this group follows from the sizes and bindings */
    ig_area scratch;
    void **addresses; /* for each buffer */
    ig_digest key;

    ig_launch *launches;
    bool launches_sized, launches_current;
    void **launch_addresses; /* what the launches were bound to */
    ig_tensor *tensors;      /* room for any one step's */

    ig_queue queue;
    ig_replay_cache replays;
    ig_event *last_run;
    bool pending; /* `last_run` may not have been reached */

    ingot_layer_info layer;
    ig_tactic_info layer_tactic;
    ig_text layer_nodes;
};

/* Once, when the context is made: finds when each scratch buffer is alive. */
ingot_status ig_context_find_lifetimes(ingot_context *context, ingot_error *error);
/* Each of these three does nothing if nothing changed, and needs the one before it. The last two
 * are called with the device entered. `may_grow` allows waiting and allocating. */
ingot_status ig_context_size(ingot_context *context, ingot_error *error);
ingot_status ig_context_address(ingot_context *context, bool may_grow, ingot_error *error);
ingot_status ig_context_bind_launches(ingot_context *context, ingot_error *error);
/* Until the runs that were queued have ended. */
ingot_status ig_context_wait(ingot_context *context, ingot_error *error);

#endif
