/* Lowering something in two ways, between which a condition chooses. */
#ifndef IG_IMPORT_ONNX_BRANCHES_H
#define IG_IMPORT_ONNX_BRANCHES_H

#include "import/onnx/bundles.h"

typedef struct {
    /* Fills `count` results, which start as NULL and may stay so. It may be called again. */
    void (*lower)(ig_lowering *op, void *context, bool way, ig_value **results);
    void *context;
    int count;
    bool speculative;   /* a way may be nonsense, so a refusal in it is not the model's */
    bool merges_shapes; /* tensors of one rank never become an either */
} ig_onnx_ways;

/* A bool of one element as a scalar: a const or dims node, if constants and shapes decide it. */
ig_value *ig_onnx_condition(ig_lowering *op, ig_value *x);
/* For a dimension that is 0 or 1. */
ig_value *ig_onnx_condition_of(ig_builder *b, ig_dim truth);
/* Whether a condition is known to be `way` wherever new nodes run. */
bool ig_onnx_is_certain(ig_lowering *op, const ig_value *condition, bool way);

/* Lowers only the way taken, if that is known. A way that cannot be lowered for these shapes
 * becomes a guard against taking it. Results that no one type fits become eithers. */
void ig_onnx_branch(ig_lowering *op, ig_value *condition, const ig_onnx_ways *ways,
                    ig_value **results);

/* Fills the node's outputs for choice `index`. */
typedef void ig_onnx_case(ig_lowering *op, void *context, int index, ig_value **results);
/* A balanced tree of branches. `key` must be one of the keys, which ascend; NULL counts from 0. */
void ig_onnx_switch(ig_lowering *op, ig_dim key, const int64_t *keys, int count,
                    ig_onnx_case *lower, void *context);

/* What is left of an either where its condition is known; else x, which may be NULL. */
ig_value *ig_onnx_narrow(ig_lowering *op, ig_value *x);
/* An either as one tensor, of `rank` if it can have it and else of its highest. A run in which it
 * has another fails. Anything but an either is left as it is. `what` names it. */
ig_value *ig_onnx_decide(ig_lowering *op, ig_value *x, int rank, const char *what);

#endif
