/* A context joins the caller's shapes and memory to a runner for each variant of the plan. */
#ifndef IG_ENGINE_CONTEXT_H
#define IG_ENGINE_CONTEXT_H

#include "engine/engine.h"
#include "engine/runner.h"
#include "ingot/context.h"

/* An input or an output. */
typedef struct {
    const ingot_tensor_info *info;
    bool is_output, sized_by_data;
    const ig_value *value; /* in the current variant */
    size_t bytes;      /* at the current shapes; for one that is sized by data, in the last run */
    size_t most_bytes; /* at the profiles' max shapes */
    /* As bound. */
    void *data;
    size_t room;
    ingot_memory memory;
    bool kept; /* in place of a binding */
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
    ig_runner *runners;

    ingot_shape *shapes; /* of the inputs; with INGOT_DYNAMIC in it until one is set */
    bool sized;          /* `runner` and the ports' sizes follow from `shapes` */
    ig_runner *runner;
    bool has_run; /* to its end, at these shapes */

    ig_area scratch;
    ingot_shape *max_shapes;   /* room for one profile's */
    size_t most_scratch_bytes; /* at the profiles' max shapes */
    int64_t *readback;

    ig_queue queue;
    ig_stop stop;
    ig_event *last_run;
    bool pending; /* `last_run` may not have been reached */

    ingot_layer_info layer;
    ig_tactic_info layer_tactic;
    ig_text layer_nodes;
    size_t *layer_sources; /* made when first needed, with room for any variant's steps */
};

/* Finds what the profiles' max shapes take. The context must be sized again afterwards. */
void ig_context_measure_profiles(ingot_context *context);
/* Chooses the variant, and sizes all that comes before its first control node. It does nothing if
 * the shapes have not changed, and never touches the device. */
ingot_status ig_context_size(ingot_context *context, ingot_error *error);
/* With INGOT_DYNAMIC for sizes that the data decides, unless they are `known`. */
ingot_shape ig_context_shape_of(const ingot_context *context, const ig_value *value, bool known);

/* Before and after a run: from the caller's memory to the runner's addresses, and back. */
ingot_status ig_context_take_inputs(ingot_context *context, const ig_run *run, ingot_error *error);
ingot_status ig_context_give_outputs(ingot_context *context, const ig_run *run, ingot_error *error);
/* Until the runs that were queued have ended. */
ingot_status ig_context_wait(ingot_context *context, ingot_error *error);

#endif
