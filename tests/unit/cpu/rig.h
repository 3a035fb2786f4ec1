/* Runs one node on the CPU device, on tensors with random layouts, against the evaluator. */
#ifndef IG_TESTS_UNIT_CPU_RIG_H
#define IG_TESTS_UNIT_CPU_RIG_H

#include "support.h"

#include "backend/backend.h"
#include "graph/expr.h"

typedef struct {
    ig_builder b;
    ig_arena arena;
    uint64_t seed, random;
    double centre; /* of the inputs' values, which lie within 1 of it */
} rig;

/* A node that is loaded and bound, with all of its memory. */
typedef struct {
    ig_device *device;
    ig_kernel *kernel;
    void *launch;
    ig_tensor result;
    void *blocks[16];
    int block_count;
} rig_step;

void rig_begin(rig *r, uint64_t seed);
void rig_end(rig *r);
/* Inclusive. */
int64_t rig_between(rig *r, int64_t low, int64_t high);
#define RIG_PICK(r, ...)                                                                           \
    ((const int64_t[]){                                                                            \
        __VA_ARGS__})[rig_between(r, 0, (int64_t)IG_COUNT(((const int64_t[]){__VA_ARGS__})) - 1)]

ig_type rig_type(rig *r, ingot_dtype dtype, int rank, const int64_t *sizes);
ig_value *rig_input(rig *r, ingot_dtype dtype, int rank, const int64_t *sizes);
/* Random values of at most `scale`. */
ig_value *rig_const(rig *r, ingot_dtype dtype, int rank, const int64_t *sizes, double scale);

ig_device *rig_open(const char *isa, int threads);
/* Gives the node's tensors their places, and its inputs their values. */
void rig_lay_out(rig *r, const ig_node *node, ig_tensor *inputs);
rig_step rig_bind(rig *r, ig_device *device, const ig_node *node, const ig_tensor *inputs);
ingot_status rig_launch(const rig_step *step);
void rig_unbind(rig_step *step);
/* On every instruction set. The tolerance is of each element, over 1 plus its size. */
void rig_check(rig *r, const ig_value *result, double tolerance);

#endif
