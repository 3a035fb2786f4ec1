/* What a lowering sees of its node, and helpers that the families share.
 *
 * Like the builder's calls, the helpers return harmless values after a failure. A lowering that
 * indexes by a rank or a count checks ig_builder_ok first. */
#ifndef IG_IMPORT_ONNX_LOWERING_H
#define IG_IMPORT_ONNX_LOWERING_H

#include "graph/expr.h"
#include "import/onnx/contents.h"
#include "import/onnx/external.h"

/* The most inputs of an operator that is not variadic. */
#define IG_ONNX_MAX_INPUTS 9

typedef struct ig_onnx_scope ig_onnx_scope;

/* A node may be lowered many times over, so the work of an import is counted. */
typedef struct {
    int64_t steps_left;
    int depth; /* of the branches being lowered */
} ig_onnx_effort;

typedef struct {
    ig_builder *b;
    ig_arena *scratch;
    ig_contents *contents;
    ig_onnx_files *files;
    ig_onnx_effort *effort;
    const ig_onnx_scope *scope;
    int64_t opset;
    const ig_onnx_node *node;
    int variant;        /* from the operator's row */
    ig_value **inputs;  /* at least IG_ONNX_MAX_INPUTS; NULL for one that is left out */
    ig_value **outputs; /* a lowering returns the first, and puts any others here */
    const bool *wanted; /* whether anything reads each output */
} ig_lowering;

/* Both fail the builder and yield its placeholder: for what ONNX forbids, and what it allows. */
#define IG_INVALID(op, ...) ig_builder_fail((op)->b, INGOT_INVALID_FILE, __VA_ARGS__)
#define IG_REFUSE(op, ...) ig_builder_fail((op)->b, INGOT_UNSUPPORTED, __VA_ARGS__)

/* Zeroed scratch memory; NULL, and the builder fails, when there is none. */
void *ig_onnx_alloc(ig_lowering *op, size_t count, size_t size);
/* Counts work, of which lowering a node is one step. False if the builder has failed, as it does
 * when there has been too much. */
bool ig_onnx_spend(ig_lowering *op, int64_t steps);
bool ig_onnx_wants(const ig_lowering *op, int output);

/* ---- Attributes. One that no lowering reads is refused afterwards. ---- */

/* NULL if absent. */
const ig_onnx_attribute *ig_onnx_find(ig_lowering *op, const char *name,
                                      ig_onnx_attribute_type type);
/* For one that cannot change the results. */
void ig_onnx_ignore(ig_lowering *op, const char *name);
int64_t ig_onnx_int(ig_lowering *op, const char *name, int64_t otherwise);
int64_t ig_onnx_required_int(ig_lowering *op, const char *name);
float ig_onnx_float(ig_lowering *op, const char *name, float otherwise);
/* `otherwise` if it is absent or undefined. */
ingot_dtype ig_onnx_dtype_attribute(ig_lowering *op, const char *name, ingot_dtype otherwise);
/* The order "p" of a norm: positive, and 2 if absent. */
double ig_onnx_norm_order(ig_lowering *op);
/* The index of a string among `choices`, which end with NULL; 0 if absent. */
int ig_onnx_choice(ig_lowering *op, const char *name, const char *const *choices);
void ig_onnx_refuse_unread(ig_lowering *op);

/* ---- Operands that must be known when shapes are set ---- */

/* Constants beyond this are cut to it, so that sums with sizes cannot overflow. */
#define IG_ONNX_ENDLESS (INT64_C(1) << 61)

typedef struct {
    bool given;
    int count;
    const ig_dim *items;
} ig_onnx_list;

/* x as a const node, or NULL if it is not a constant of modest size. */
ig_value *ig_onnx_constant(ig_lowering *op, ig_value *x);
/* The elements of x, if constants and shapes decide them all; else NULL. */
const ig_number *ig_onnx_known_numbers(ig_lowering *op, ig_value *x, int *count);
/* The same, or a refusal. `name` is the operand's, for errors. */
const ig_number *ig_onnx_numbers(ig_lowering *op, ig_value *x, const char *name, int *count);
/* Integers, from the attribute `name` if there is one, else from x, which may be NULL. Those that
 * only a run can know are read then, as symbols of either sign. */
ig_onnx_list ig_onnx_integers(ig_lowering *op, const char *name, ig_value *x);
ig_onnx_list ig_onnx_required_integers(ig_lowering *op, const char *name, ig_value *x);
/* An item that must not depend on sizes. */
int64_t ig_onnx_fixed(ig_lowering *op, ig_dim item, const char *name);
/* Counts a negative axis from the end. */
int ig_onnx_axis(ig_lowering *op, int64_t axis, int rank);
/* Fills `axes` with distinct axes, 0 to `count` - 1 if the list is not given. Returns how many. */
int ig_onnx_axes(ig_lowering *op, ig_onnx_list list, int count, int rank, int *axes);
/* A bit for each axis in the list. */
unsigned ig_onnx_axis_mask(ig_lowering *op, ig_onnx_list list, int rank);
/* A bit for each axis of x from `first` on. */
unsigned ig_onnx_axes_from(const ig_value *x, int first);

/* ---- Checks, which fail the builder and return false ---- */

bool ig_onnx_check_rank(ig_lowering *op, const ig_value *x, int least, int most);
bool ig_onnx_check_result_rank(ig_lowering *op, int rank);
bool ig_onnx_check_same_type(ig_lowering *op, const ig_value *x, const ig_value *y);

/* ---- Building blocks ---- */

/* The window of a convolution over the first input, from the attributes; no weights for a pool. */
ig_window ig_onnx_forward_window(ig_lowering *op, const ig_value *weights);
/* Broadcasts the values and loads each; a lone constant becomes an immediate. Returns the type of
 * a map over them, with the first one's dtype. */
ig_type ig_onnx_load(ig_expr *e, ig_value *const *values, int count, ig_reg *loaded);
/* `x op y`, stored as `dtype`. The operands may be stored as different float types. */
ig_value *ig_onnx_combine(ig_builder *b, ig_scalar_op op, ig_value *x, ig_value *y,
                          ingot_dtype dtype);
/* x as `dtype`. Unlike a cast's, its rounding to a narrow float may be fused away. */
ig_value *ig_onnx_stored_as(ig_builder *b, ig_value *x, ingot_dtype dtype);
/* |x| to the power p, of x's register type. */
ig_value *ig_onnx_power(ig_builder *b, ig_value *x, double p);
ig_value *ig_onnx_log_softmax(ig_builder *b, ig_value *x, unsigned axes);
/* As MatMul, and as Conv or ConvTranspose with the node's attributes. x has the shape of input 0.
 */
ig_value *ig_onnx_matmul(ig_lowering *op, ig_value *x, ig_value *y);
ig_value *ig_onnx_convolve(ig_lowering *op, ig_value *x, ig_value *weights, ig_value *bias,
                           bool transposed);
/* Stored as `dtype`; a narrow float's sum is narrowed only after the division. */
ig_value *ig_onnx_mean(ig_builder *b, ig_value *x, unsigned axes, bool keep_axes,
                       ingot_dtype dtype);

#endif
