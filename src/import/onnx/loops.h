/* Lowering a body that runs again and again. */
#ifndef IG_IMPORT_ONNX_LOOPS_H
#define IG_IMPORT_ONNX_LOOPS_H

#include "import/onnx/bundles.h"

typedef struct {
    bool unchanged; /* the body gives it back as it is */
    bool is_joined; /* a sequence that will be concatenated, along `axis` */
    int64_t axis;
} ig_onnx_carried;

typedef struct {
    /* Gives a condition for going on, the next state, and the tensors to stack. It may be called
     * any number of times. */
    void (*trip)(ig_lowering *op, void *context, ig_value *number, ig_value *const *state,
                 ig_value **results);
    void *context;
    ig_value *limit; /* an INT64 scalar */
    const ig_onnx_carried *carried;
    int carried_count, stack_count;
} ig_onnx_loop;

/* `start` is as ig_onnx_condition gives. The outputs are the last state, then the stacks. */
void ig_onnx_run_loop(ig_lowering *op, const ig_onnx_loop *loop, ig_value *start,
                      ig_value *const *state, ig_value **outputs);

/* ---- For loops.c, which takes single trips apart, and rolling.c, which makes the node ---- */

typedef struct {
    int64_t trip;
    ig_value *go_on;
    ig_value *const *state;
} ig_onnx_progress;

/* The body's results, checked; NULL on failure. */
ig_value **ig_onnx_take_trip(ig_lowering *op, const ig_onnx_loop *loop, ig_value *number,
                             ig_value *const *state);
/* The remaining trips as one node. Returns -1, or else emits nothing and returns a carried value
 * whose rank or kind the next trip changes. */
int ig_onnx_roll(ig_lowering *op, const ig_onnx_loop *loop, const ig_onnx_progress *from,
                 ig_value **outputs);

#endif
