/* Einsum, as a matrix product for each further operand. */
#include "graph/phrase.h"
#include "import/onnx/operators.h"

#include <string.h>

/* A label is a letter's place in ASCII order, or after them an axis of the ellipsis. */
enum { LETTERS = 52, LABELS = LETTERS + INGOT_MAX_RANK };
typedef uint64_t label_set;

typedef struct {
    ig_value *value;
    int rank, labels[INGOT_MAX_RANK];
} term;

static label_set only(int label)
{
    return (label_set)1 << label;
}

static label_set labels_of(const term *t)
{
    label_set set = 0;
    for (int i = 0; i < t->rank; i++) set |= only(t->labels[i]);
    return set;
}

static int axis_of(const term *t, int label)
{
    for (int i = 0; i < t->rank; i++)
        if (t->labels[i] == label) return i;
    return -1;
}

static void append(ig_lowering *op, term *t, int label)
{
    if (ig_onnx_check_result_rank(op, t->rank + 1)) t->labels[t->rank++] = label;
}

/* Those of `from` that are in the set, in its order. */
static void append_from(ig_lowering *op, term *t, const term *from, label_set set)
{
    for (int i = 0; i < from->rank; i++)
        if (set & only(from->labels[i])) append(op, t, from->labels[i]);
}

static int letter_of(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' : c >= 'a' && c <= 'z' ? c - 'a' + LETTERS / 2 : -1;
}

/* Reads up to a comma, an arrow or the end. An ellipsis stands for `hidden` axes. */
static term read_term(ig_lowering *op, const char **text, int hidden)
{
    term t = {0};
    bool has_ellipsis = false;
    for (const char *end = *text + strcspn(*text, ",-"); *text < end; ++*text) {
        if (letter_of(**text) >= 0) {
            append(op, &t, letter_of(**text));
        } else if (!has_ellipsis && strncmp(*text, "...", 3) == 0) {
            for (int i = 0; i < hidden; i++) append(op, &t, LABELS - hidden + i);
            has_ellipsis = true;
            *text += 2;
        } else if (**text != ' ') {
            IG_INVALID(op, "the equation cannot be read from '%s' on", *text);
        }
    }
    return t;
}

static term read_operand(ig_lowering *op, const char **text, int index)
{
    ig_value *x = op->inputs[index];
    const char *ahead = *text;
    term t = read_term(op, text, x->type.rank - read_term(op, &ahead, 0).rank);
    if (t.rank != x->type.rank)
        IG_INVALID(op, "the equation gives input %d %d axes, and its shape is %s", index, t.rank,
                   ig_shape_phrase(op->b->dims, &x->type).text);
    t.value = x;
    return t;
}

/* Without an arrow: the ellipsis, then the letters that occur once. */
static term read_result(ig_lowering *op, const char *text, const term *terms, int count)
{
    label_set seen = 0, repeated = 0;
    for (int i = 0; i < count; i++) {
        for (int k = 0; k < terms[i].rank; k++) {
            repeated |= seen & only(terms[i].labels[k]);
            seen |= only(terms[i].labels[k]);
        }
    }
    bool has_arrow = strncmp(text, "->", 2) == 0;
    if (has_arrow) text += 2;
    const char *ellipsis = "...";
    term t = read_term(op, has_arrow ? &text : &ellipsis, __builtin_popcountll(seen >> LETTERS));
    for (int label = 0; !has_arrow && label < LETTERS; label++)
        if (seen & ~repeated & only(label)) append(op, &t, label);
    if (*text) IG_INVALID(op, "the equation cannot be read from '%s' on", text);
    if (labels_of(&t) & ~seen || __builtin_popcountll(labels_of(&t)) != t.rank)
        IG_INVALID(op, "the equation's result repeats a letter, or has one that no input has");
    return t;
}

/* Leaves one axis for a label that has several. */
static term take_diagonals(ig_lowering *op, term t)
{
    if (__builtin_popcountll(labels_of(&t)) == t.rank) return t;
    const ig_type *from = &t.value->type;
    term result = {0};
    ig_type type = {.dtype = from->dtype};
    ig_expr e = {.b = op->b};
    ig_reg at[INGOT_MAX_RANK];
    for (int i = 0; i < t.rank; i++) {
        int axis = axis_of(&result, t.labels[i]);
        if (axis < 0) {
            axis = result.rank++;
            result.labels[axis] = t.labels[i];
            type.dims[type.rank++] = from->dims[i];
        }
        ig_add_guard(op->b, IG_GUARD_EQUAL, from->dims[i], type.dims[axis],
                     "axes with the same letter differ in size", from, NULL);
        at[i] = ig_expr_coord(&e, INGOT_INT64, axis);
    }
    result.value = ig_map(&e, ig_expr_fetch(&e, t.value, at), &type);
    return result;
}

static term sum_all_but(ig_lowering *op, term t, label_set kept)
{
    unsigned axes = 0;
    for (int i = 0; i < t.rank; i++)
        if (!(kept & only(t.labels[i]))) axes |= 1U << i;
    if (!axes) return t;
    term result = {.value = ig_reduce_axes(op->b, IG_REDUCE_SUM, t.value, axes, false)};
    append_from(op, &result, &t, kept);
    return result;
}

/* t's value with its axes in the order of `wanted`, which has the same labels. */
static ig_value *arrange(ig_builder *b, const term *t, const term *wanted)
{
    if (!ig_builder_ok(b)) return t->value;
    int order[INGOT_MAX_RANK];
    for (int i = 0; i < wanted->rank; i++) order[i] = axis_of(t, wanted->labels[i]);
    return ig_transpose(b, t->value, order);
}

/* t as [batch..., rows, columns]. The three sets are in the order of the terms that go with them,
 * and `sizes` has an entry for each label. */
static ig_value *as_matrices(ig_lowering *op, const term *t, const term *const order[3],
                             const label_set sets[3], const ig_dim *sizes)
{
    term wanted = {0};
    int ends[3];
    for (int part = 0; part < 3; part++) {
        append_from(op, &wanted, order[part], sets[part]);
        ends[part] = wanted.rank;
    }
    if (!ig_onnx_check_result_rank(op, ends[0] + 2)) return t->value;
    ig_dim dims[INGOT_MAX_RANK];
    for (int i = 0; i < wanted.rank; i++) dims[i] = sizes[wanted.labels[i]];
    ig_value *x = ig_broadcast(op->b, arrange(op->b, t, &wanted), wanted.rank, dims);
    ig_dim rows = ig_dim_product(op->b->dims, dims + ends[0], ends[1] - ends[0]);
    dims[ends[0] + 1] = ig_dim_product(op->b->dims, dims + ends[1], ends[2] - ends[1]);
    dims[ends[0]] = rows;
    return ig_reshape(op->b, x, ends[0] + 2, dims);
}

/* Widens the size of each of t's labels; as in NumPy, a size of 1 broadcasts. */
static void note_sizes(ig_dims *pool, const term *t, ig_dim *sizes)
{
    for (int i = 0; i < t->rank; i++) {
        ig_dim own = t->value->type.dims[i], *size = &sizes[t->labels[i]];
        if (ig_dim_const_or(pool, *size, 1) != 1 || *size == own) continue;
        bool decides = *size == IG_ONE || ig_dim_const_or(pool, own, 1) != 1;
        *size = decides ? own : ig_dim_broadcast(pool, *size, own);
    }
}

static term multiply(ig_lowering *op, term x, term y, label_set kept)
{
    x = sum_all_but(op, x, kept | labels_of(&y));
    y = sum_all_but(op, y, kept | labels_of(&x));
    label_set shared = labels_of(&x) & labels_of(&y), batch = shared & kept, inner = shared & ~kept;
    ig_dim sizes[LABELS], dims[INGOT_MAX_RANK];
    for (int label = 0; label < LABELS; label++) sizes[label] = IG_ONE;
    note_sizes(op->b->dims, &x, sizes);
    note_sizes(op->b->dims, &y, sizes);
    ig_value *left = as_matrices(op, &x, (const term *[]){&x, &x, &x},
                                 (label_set[]){batch, ~shared, inner}, sizes);
    ig_value *right = as_matrices(op, &y, (const term *[]){&x, &x, &y},
                                  (label_set[]){batch, inner, ~shared}, sizes);
    term result = {0};
    append_from(op, &result, &x, batch);
    append_from(op, &result, &x, ~shared);
    append_from(op, &result, &y, ~shared);
    for (int i = 0; i < result.rank; i++) dims[i] = sizes[result.labels[i]];
    ig_value *product =
        inner ? ig_matmul(op->b, left, right) : ig_binary(op->b, IG_MUL, left, right);
    result.value = ig_reshape(op->b, product, result.rank, dims);
    return result;
}

static ig_value *lower_einsum(ig_lowering *op)
{
    const ig_onnx_attribute *equation = ig_onnx_find(op, "equation", IG_ONNX_STRING);
    if (!equation) return IG_INVALID(op, "attribute 'equation' is missing");
    int count = op->node->input_count;
    term *terms = ig_onnx_alloc(op, (size_t)count, sizeof *terms);
    label_set *later = ig_onnx_alloc(op, (size_t)count, sizeof *later); /* needed after each term */
    if (!terms || !later) return op->inputs[0];
    const char *text = equation->string;
    for (int i = 0; i < count; i++) {
        ig_onnx_check_same_type(op, op->inputs[0], op->inputs[i]);
        terms[i] = read_operand(op, &text, i);
        if ((*text == ',') != (i < count - 1))
            return IG_INVALID(op, "the equation does not have a term for each of %d inputs", count);
        text += *text == ',';
    }
    term result = read_result(op, text, terms, count);
    if (!ig_builder_ok(op->b)) return op->inputs[0];
    later[count - 1] = labels_of(&result);
    for (int i = count - 1; i > 0; i--) later[i - 1] = later[i] | labels_of(&terms[i]);
    term t = take_diagonals(op, terms[0]);
    for (int i = 1; i < count; i++) t = multiply(op, t, take_diagonals(op, terms[i]), later[i]);
    t = sum_all_but(op, t, labels_of(&result));
    ig_value *y = arrange(op->b, &t, &result);
    ingot_dtype dtype = op->inputs[0]->type.dtype;
    return y->type.dtype == dtype ? y : ig_copy(op->b, y, dtype);
}

const ig_onnx_operator ig_onnx_einsum[] = {
    {"Einsum", lower_einsum, 1, IG_VARIADIC, IG_TAKES_NUMBER, 0},
    {0},
};
