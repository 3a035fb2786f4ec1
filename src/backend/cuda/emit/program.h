/* Scalar programs, loads and stores as CUDA. An instruction that does not depend on the lane is
 * computed once for all of them. The code needs the loops' variables and `count` in scope. */
#ifndef IG_BACKEND_CUDA_EMIT_PROGRAM_H
#define IG_BACKEND_CUDA_EMIT_PROGRAM_H

#include "backend/cuda/emit/loops.h"

typedef struct {
    const ig_type *domain;
    unsigned heads;    /* the axes that have variables */
    int lane_axis;     /* or -1 */
    int lane_multiple; /* that the first lane's coordinate is certain to be of */
    bool reads_early;  /* loads that differ from row to row are already in `early` */
} ig_point;

/* How many elements the address of the first lane is a multiple of; 1 unless lanes are adjacent. */
int ig_lane_alignment(const ig_dims *pool, const ig_value *tensor, const ig_point *point);
bool ig_is_read_early(const ig_value *tensor, const ig_point *point);
/* The expression that gives the tensor's Lanes at the point. */
void ig_emit_read(ig_emitter *e, const ig_value *tensor, const ig_point *point);
/* Statements that set `results`; ACC is `sums`. */
void ig_emit_program(ig_emitter *e, ig_program program, const ig_point *point);
/* A statement that stores `results`. */
void ig_emit_write(ig_emitter *e, const ig_value *tensor, const ig_point *point);
/* Defines compute() and store() for an `Item item` of the loops; compute takes `parameters` too. */
void ig_emit_item_epilogue(ig_emitter *e, const ig_loops *loops, const char *parameters);
void ig_emit_constant(ig_emitter *e, ingot_dtype dtype, ig_scalar value);

#endif
