#include "import/onnx/choices.h"

#include "import/onnx/branches.h"
#include "import/onnx/operators.h"

#include <string.h>

enum { MAX_CHOICES = 128 };

typedef struct {
    const char *prefix; /* of the operator's name */
    int input;
    bool is_ordered; /* other operands have an entry for each axis */
    bool adds_axes;  /* they are the result's */
} axes_operand;

static const axes_operand OPERANDS[] = {{"Cum", 1, true, false},      {"DFT", 2, true, false},
                                        {"Pad", 3, true, false},      {"Reduce", 1, false, false},
                                        {"Slice", 3, true, false},    {"Squeeze", 1, false, false},
                                        {"Unsqueeze", 1, false, true}};

/* A choice's key has a bit for each axis, or if they are ordered a digit, to the base of the rank.
 */
typedef struct {
    const axes_operand *operand;
    int rank, length, count;
    int64_t keys[MAX_CHOICES];
} choices;

static bool is_named(const ig_onnx_node *node, const char *prefix)
{
    return strncmp(node->op_type, prefix, strlen(prefix)) == 0;
}

static const axes_operand *operand_of(const ig_onnx_node *node)
{
    for (size_t i = 0; i < IG_COUNT(OPERANDS); i++)
        if (is_named(node, OPERANDS[i].prefix)) return &OPERANDS[i];
    return NULL;
}

/* False unless the key stands for the right number of distinct axes. */
static bool decode(const choices *c, int64_t key, int *axes)
{
    unsigned seen = 0;
    if (c->operand->is_ordered) {
        for (int i = 0; i < c->length; i++, key /= c->rank) {
            axes[i] = (int)(key % c->rank);
            seen |= 1U << axes[i];
        }
    } else {
        seen = (unsigned)key;
        for (int axis = 0, count = 0; axis < c->rank; axis++)
            if (seen >> axis & 1) axes[count++] = axis;
    }
    return __builtin_popcount(seen) == c->length;
}

static void list_choices(ig_lowering *op, choices *c)
{
    int total = 1, axes[INGOT_MAX_RANK];
    for (int i = 0; i < c->length; i++)
        total = total * (c->rank - i) / (c->operand->is_ordered ? 1 : i + 1);
    if (total > MAX_CHOICES)
        IG_REFUSE(op,
                  "its axes come at run time and can be chosen in %d ways, and the limit is %d; "
                  "export the model with them fixed",
                  total, MAX_CHOICES);
    for (int64_t key = 0; total <= MAX_CHOICES && c->count < total; key++)
        if (decode(c, key, axes)) c->keys[c->count++] = key;
}

/* Guards that the axes are in range and distinct. */
static ig_dim key_of(ig_lowering *op, const choices *c, const ig_dim *items)
{
    ig_dims *pool = op->b->dims;
    const ig_type *x = &op->inputs[0]->type;
    ig_dim rank = ig_dim_const(pool, c->rank), axes[INGOT_MAX_RANK], key = IG_ZERO;
    int64_t weight = 1;
    for (int i = 0; i < c->length; i++, weight *= c->rank) {
        const char *problem = "an axis is out of range for the input";
        ig_add_guard(op->b, IG_GUARD_AT_MOST, ig_dim_const(pool, -c->rank), items[i], problem, x,
                     NULL);
        ig_add_guard(op->b, IG_GUARD_AT_MOST, items[i], ig_dim_const(pool, c->rank - 1), problem, x,
                     NULL);
        axes[i] = ig_dim_mod(pool, items[i], rank);
        for (int k = 0; k < i; k++)
            ig_add_guard(op->b, IG_GUARD_EQUAL, ig_dim_equal(pool, axes[k], axes[i]), IG_ZERO,
                         "an axis is listed twice", NULL, NULL);
        ig_dim term = c->operand->is_ordered ? ig_dim_affine(pool, axes[i], weight, 0) : IG_ONE;
        /* 2^n is 1 plus the powers below it. */
        for (int bit = 0; !c->operand->is_ordered && bit < c->rank - 1; bit++) {
            ig_dim is_below = ig_dim_less(pool, ig_dim_const(pool, bit), axes[i]);
            term = ig_dim_add(pool, term, ig_dim_affine(pool, is_below, INT64_C(1) << bit, 0));
        }
        key = ig_dim_add(pool, key, term);
    }
    return key;
}

static void lower_with(ig_lowering *op, int input, ig_value *operand, ig_value **results)
{
    ig_value *inputs[IG_ONNX_MAX_INPUTS];
    memcpy(inputs, op->inputs, sizeof inputs);
    inputs[input] = operand;
    ig_lowering fixed = *op;
    fixed.inputs = inputs;
    fixed.outputs = results;
    ig_onnx_lower(&fixed);
}

static void lower_choice(ig_lowering *op, void *context, int index, ig_value **results)
{
    const choices *c = context;
    int axes[INGOT_MAX_RANK] = {0};
    ig_dim items[INGOT_MAX_RANK];
    decode(c, c->keys[index], axes);
    for (int i = 0; i < c->length; i++) items[i] = ig_dim_const(op->b->dims, axes[i]);
    int input = c->operand->input;
    lower_with(op, input, ig_dims_tensor(op->b, &op->inputs[input]->type, items), results);
}

static void lower_length(ig_lowering *op, void *context, int length, ig_value **results)
{
    int input = *(const int *)context;
    ig_dim size = ig_dim_const(op->b->dims, length);
    ig_value *list = ig_reshape(op->b, op->inputs[input], 1, &size);
    lower_with(op, input, length ? list : ig_onnx_zeroes(op->b, &list->type), results);
}

static bool is_open_list(const ig_lowering *op, const ig_value *x)
{
    return x && x->type.rank == 1 && !ig_dim_is_const(op->b->dims, x->type.dims[0], NULL);
}

static bool lower_each_length(ig_lowering *op)
{
    static const struct {
        const char *prefix;
        int input;
        bool is_shape; /* else it has no more entries than the first input has axes */
    } LISTS[] = {{"ConstantOfShape", 0, true},
                 {"Expand", 1, true},
                 {"Reduce", 1, false},
                 {"Reshape", 1, true},
                 {"Slice", 1, false},
                 {"Squeeze", 1, false},
                 {"Tile", 1, false}};
    for (size_t i = 0; i < IG_COUNT(LISTS); i++) {
        int input = LISTS[i].input;
        if (!is_named(op->node, LISTS[i].prefix) || !is_open_list(op, op->inputs[input])) continue;
        const ig_type *list = &op->inputs[input]->type;
        int most = LISTS[i].is_shape ? INGOT_MAX_RANK : op->inputs[0]->type.rank;
        ig_add_guard(op->b, IG_GUARD_AT_MOST, list->dims[0], ig_dim_const(op->b->dims, most),
                     "a list has more entries than there can be axes", list, NULL);
        ig_onnx_switch(op, list->dims[0], NULL, most + 1, lower_length, &input);
        return true;
    }
    return false;
}

bool ig_onnx_lower_each_choice(ig_lowering *op)
{
    if (op->node->input_count > IG_ONNX_MAX_INPUTS) return false;
    if (lower_each_length(op)) return true;
    choices c = {.operand = operand_of(op->node)};
    if (!c.operand || !op->inputs[c.operand->input]) return false;
    ig_onnx_list list = ig_onnx_integers(op, "axes", op->inputs[c.operand->input]);
    bool is_fixed = true;
    for (int i = 0; i < list.count; i++)
        is_fixed &= ig_dim_is_const(op->b->dims, list.items[i], NULL);
    if (is_fixed) return !ig_builder_ok(op->b);
    c.length = list.count;
    c.rank = op->inputs[0]->type.rank + (c.operand->adds_axes ? list.count : 0);
    if (c.length > c.rank)
        IG_INVALID(op, "it names %d axes of a tensor of rank %d", c.length, c.rank);
    if (!ig_onnx_check_result_rank(op, c.rank)) return true;
    list_choices(op, &c);
    ig_onnx_switch(op, key_of(op, &c, list.items), c.keys, c.count, lower_choice, &c);
    return true;
}
