/* Scalar programs: what a node computes for one point of its domain.
 *
 * A program is a list of instructions in SSA form, and its result is the last one. Registers are
 * bool, integers, FP32 or FP64. FP16 and BF16 are types of storage only: a load widens them and
 * the node's store rounds, so fusing nodes or narrowing a tensor changes no program. */
#ifndef IG_GRAPH_SCALAR_H
#define IG_GRAPH_SCALAR_H

#include "graph/dims.h"

/* X(NAME, name, arguments, accepted types). Arguments share one type, which is also the result's,
 * except where noted. Integers wrap. */
#define IG_SCALAR_OPS(X)                                                                           \
    X(CONST, constant, 0, ANY)                                                                     \
    X(COORD, coord, 0, NUMBER) /* the point's coordinate on `axis` */                              \
    X(DIM, dim, 0, NUMBER)                                                                         \
    X(ACC, acc, 0, ANY)     /* in an epilogue: the reduction or product, bias included */          \
    X(LOAD, load, 0, ANY)   /* an input of the domain's shape, at the point */                     \
    X(FETCH, fetch, 0, ANY) /* an input at one INT32 or INT64 argument an axis, each clamped */    \
    X(CAST, cast, 1, ANY)   /* to the instruction's type, by the rules of base/dtype.h */          \
    X(ROUND_F16, round_f16, 1, FLOAT)                                                              \
    X(ROUND_BF16, round_bf16, 1, FLOAT)                                                            \
    X(NEG, neg, 1, NUMBER)                                                                         \
    X(ABS, abs, 1, NUMBER)                                                                         \
    X(FLOOR, floor, 1, FLOAT)                                                                      \
    X(CEIL, ceil, 1, FLOAT)                                                                        \
    X(ROUND, round, 1, FLOAT) /* halves to even */                                                 \
    X(SQRT, sqrt, 1, FLOAT)                                                                        \
    X(EXP, exp, 1, FLOAT)                                                                          \
    X(LOG, log, 1, FLOAT)                                                                          \
    X(TANH, tanh, 1, FLOAT)                                                                        \
    X(ERF, erf, 1, FLOAT)                                                                          \
    X(SIGMOID, sigmoid, 1, FLOAT)                                                                  \
    X(SIN, sin, 1, FLOAT)                                                                          \
    X(COS, cos, 1, FLOAT)                                                                          \
    X(ATAN, atan, 1, FLOAT)                                                                        \
    X(NOT, not, 1, BITS)                                                                           \
    X(ADD, add, 2, NUMBER)                                                                         \
    X(SUB, sub, 2, NUMBER)                                                                         \
    X(MUL, mul, 2, NUMBER)                                                                         \
    X(DIV, div, 2, NUMBER) /* integers truncate, and give 0 for a divisor of 0 */                  \
    X(REM, rem, 2, NUMBER) /* with the dividend's sign; integers give 0 for a divisor of 0 */      \
    X(POW, pow, 2, FLOAT)                                                                          \
    X(MIN, min, 2, NUMBER) /* NaN wins */                                                          \
    X(MAX, max, 2, NUMBER) /* NaN wins */                                                          \
    X(AND, and, 2, BITS)                                                                           \
    X(OR, or, 2, BITS)                                                                             \
    X(XOR, xor, 2, BITS)                                                                           \
    X(EQUAL, equal, 2, ANY) /* the three comparisons give a bool */                                \
    X(LESS, less, 2, NUMBER)                                                                       \
    X(LESS_EQUAL, less_equal, 2, NUMBER)                                                           \
    X(SELECT, select, 3, ANY)      /* a bool, the result if it is true, the result if not */       \
    X(BITCAST, bitcast, 1, NUMBER) /* between a float and the signed integer of its size */

typedef enum {
#define X(NAME, name, arguments, types) IG_##NAME,
    IG_SCALAR_OPS(X)
#undef X
        IG_SCALAR_OP_COUNT
} ig_scalar_op;

/* FP32 is held as the double of the same value, and an integer extended by its own sign rule. */
typedef union {
    double real;
    int64_t integer;
} ig_scalar;

/* The number of an instruction in its program. */
typedef uint16_t ig_reg;

typedef struct {
    ig_scalar_op op;
    ingot_dtype type;
    int arg_count;
    ig_reg args[INGOT_MAX_RANK];
    union {
        ig_scalar constant;
        int axis;
        ig_dim dim;
        int input; /* of the node */
    };
} ig_instr;

typedef struct {
    const ig_instr *instrs;
    int count;
} ig_program;

#define IG_MAX_INSTRS 4096

const char *ig_scalar_op_name(ig_scalar_op op);
bool ig_scalar_op_compares(ig_scalar_op op);
/* What BITCAST makes of a register type; INGOT_NO_DTYPE if it does not take it. */
ingot_dtype ig_bitcast_type(ingot_dtype type);
/* A value as a register of this type, by the rules of base/dtype.h. */
ig_scalar ig_scalar_from_real(ingot_dtype type, double value);
ig_scalar ig_scalar_from_integer(ingot_dtype type, int64_t value);
/* The reference meaning of CAST and of every op after it. `arg_type` is the last argument's. */
ig_scalar ig_scalar_apply(ig_scalar_op op, ingot_dtype type, ingot_dtype arg_type,
                          const ig_scalar *args);
/* Whether its type, and the number and types of its arguments among `earlier`, suit its op. */
bool ig_instr_is_well_typed(const ig_instr *instr, const ig_instr *earlier);
bool ig_instr_equal(const ig_instr *a, const ig_instr *b);
bool ig_program_uses(ig_program program, ig_scalar_op op);
/* Whether the program has this op (LOAD or FETCH) on this input. */
bool ig_reads(ig_program program, ig_scalar_op op, int input);
bool ig_program_equal(ig_program a, ig_program b);

#endif
