/* Scalar programs, made ready for the tile interpreter. */
#ifndef IG_BACKEND_CPU_INTERPRETER_PROGRAM_H
#define IG_BACKEND_CPU_INTERPRETER_PROGRAM_H

#include "backend/cpu/isa.h"
#include "base/arena.h"

/* One index of a FETCH: a coordinate, an argument, or their sum. Either may be -1 for none. Such
 * coordinates are never spelled out in a register. */
typedef struct {
    int8_t axis, arg;
} ig_index_form;

typedef struct {
    ig_instr instr;
    ig_index_form indices[INGOT_MAX_RANK];
    ig_operation operation; /* `run` is NULL for what comes before CAST in IG_SCALAR_OPS */
    int slot;               /* the register of its result, which none of its arguments has */
} ig_cpu_instr;

typedef struct {
    const ig_isa *isa;
    ig_cpu_instr *instrs;
    int count, slots;
    unsigned coord_axes; /* a bit for each axis whose coordinate is read */
    bool fetches;
} ig_cpu_program;

/* Fuses activations, drops what is then unused and assigns registers. False without memory. */
bool ig_lower_program(const ig_isa *isa, ig_program program, ig_arena *arena, ig_cpu_program *out);
/* An op from CAST on. `arg_type` is the last argument's. */
ig_operation ig_make_operation(const ig_isa *isa, ig_scalar_op op, ingot_dtype type,
                               ingot_dtype arg_type, int arg_count);
/* A loop without vector code for any operation. */
ig_operation_fn ig_plain_operation(const ig_operation *operation);
/* The activation of `*x` that `reg` computes, or one of kind IG_UNFUSED. */
ig_activation ig_match_activation(ig_program program, ig_reg reg, ig_reg *x);

/* An element of a register type, in its held type. */
ig_scalar ig_read_held(const void *element, ingot_dtype type);
void ig_write_held(void *element, ingot_dtype type, ig_scalar value);

#endif
