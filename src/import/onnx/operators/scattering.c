/* Operators that write elements at given indices. Of several updates of one element, the last
 * wins or each is folded in turn. One whose index is out of range is dropped. */
#include "graph/irregular.h"
#include "import/onnx/fetching.h"
#include "import/onnx/operators.h"

/* A row-major index, an axis at a time. */
typedef struct {
    ig_reg at, inside;
} flat_index;

static flat_index first_element(ig_expr *e)
{
    return (flat_index){ig_expr_integer(e, INGOT_INT64, 0), ig_expr_integer(e, INGOT_BOOL, 1)};
}

static void add_coordinate(ig_expr *e, flat_index *flat, ig_reg index, ig_dim size)
{
    ig_reg start = ig_expr_binary(e, IG_MUL, flat->at, ig_expr_dim(e, INGOT_INT64, size));
    flat->at = ig_expr_binary(e, IG_ADD, start, index);
}

/* One from the model, which may be negative or out of range. */
static void add_index(ig_expr *e, flat_index *flat, ig_reg index, ig_dim size)
{
    index = ig_onnx_wrap_index(e, index, size);
    ig_reg last = ig_expr_dim(e, INGOT_INT64, ig_dim_affine(e->b->dims, size, 1, -1));
    ig_reg inside = ig_onnx_within(e, index, ig_expr_integer(e, INGOT_INT64, 0), last);
    flat->inside = ig_expr_binary(e, IG_AND, flat->inside, inside);
    add_coordinate(e, flat, index, size);
}

/* The list of the indices over a domain, with -1 for those out of range. */
static ig_value *list_rows(ig_expr *e, flat_index flat, ig_type domain)
{
    ig_reg row = ig_expr_select(e, flat.inside, ig_expr_cast(e, INGOT_INT32, flat.at),
                                ig_expr_integer(e, INGOT_INT32, -1));
    domain.dtype = INGOT_INT32;
    return ig_onnx_flatten(e->b, ig_map(e, row, &domain));
}

/* `rows` count over the first `depth` axes of x. */
static ig_value *scatter(ig_lowering *op, ig_value *x, int depth, ig_value *rows, ig_value *updates)
{
    static const char *const REDUCTIONS[] = {"none", "add", "mul", "max", "min", NULL};
    static const ig_reduce_kind FOR_NUMBERS[] = {IG_REDUCE_SUM, IG_REDUCE_PRODUCT, IG_REDUCE_MAX,
                                                 IG_REDUCE_MIN};
    static const ig_reduce_kind FOR_BOOLS[] = {IG_REDUCE_MAX, IG_REDUCE_MIN, IG_REDUCE_MAX,
                                               IG_REDUCE_MIN};
    ig_builder *b = op->b;
    const ig_type *type = &x->type;
    int reduction = ig_onnx_choice(op, "reduction", REDUCTIONS);
    ig_dim columns = ig_dim_product(b->dims, type->dims + depth, type->rank - depth);
    x = ig_reshape(b, x, 2, (ig_dim[]){ig_dim_product(b->dims, type->dims, depth), columns});
    updates = ig_reshape(b, updates, 2, (ig_dim[]){rows->type.dims[0], columns});
    const ig_reduce_kind *kinds = type->dtype == INGOT_BOOL ? FOR_BOOLS : FOR_NUMBERS;
    x = reduction ? ig_scatter_fold(b, kinds[reduction - 1], x, rows, updates)
                  : ig_scatter(b, x, rows, updates);
    return ig_reshape(b, x, type->rank, type->dims);
}

static ig_value *lower_scatter_elements(ig_lowering *op)
{
    ig_value *x = op->inputs[0], *indices = op->inputs[1], *updates = op->inputs[2];
    int rank = x->type.rank, axis = ig_onnx_axis(op, ig_onnx_int(op, "axis", 0), rank);
    if (!ig_onnx_check_indices(op, indices) || !ig_onnx_check_rank(op, indices, rank, rank) ||
        !ig_onnx_check_same_type(op, x, updates) ||
        !ig_onnx_check_shape(op, updates, rank, indices->type.dims,
                             "the updates and the indices differ in shape"))
        return x;
    ig_onnx_guard_indices(op, x, indices, axis, 1);
    ig_expr e = {.b = op->b};
    flat_index flat = first_element(&e);
    for (int i = 0; i < rank; i++) {
        if (i == axis) {
            add_index(&e, &flat, ig_expr_load(&e, indices), x->type.dims[i]);
            continue;
        }
        ig_add_guard(op->b, IG_GUARD_AT_MOST, indices->type.dims[i], x->type.dims[i],
                     "the indices are larger than the data on another axis", &indices->type,
                     &x->type);
        add_coordinate(&e, &flat, ig_expr_coord(&e, INGOT_INT64, i), x->type.dims[i]);
    }
    return scatter(op, x, rank, list_rows(&e, flat, indices->type), updates);
}

static ig_value *lower_scatter_nd(ig_lowering *op)
{
    ig_value *x = op->inputs[0], *indices = op->inputs[1], *updates = op->inputs[2];
    if (!ig_onnx_check_indices(op, indices) || !ig_onnx_check_same_type(op, x, updates) ||
        !ig_onnx_check_rank(op, indices, 1, INGOT_MAX_RANK))
        return x;
    ig_type domain = indices->type;
    int outer = --domain.rank, axes[INGOT_MAX_RANK];
    int64_t depth = ig_onnx_fixed(op, domain.dims[outer], "the last axis of the indices");
    if (depth > x->type.rank)
        return IG_INVALID(op, "the last axis of the indices is longer than the data's rank, %d",
                          x->type.rank);
    int rank = outer + x->type.rank - (int)depth;
    if (!ig_onnx_check_rank(op, updates, rank, rank)) return x;
    ig_dim dims[INGOT_MAX_RANK];
    for (int i = 0; i < rank; i++)
        dims[i] = i < outer ? domain.dims[i] : x->type.dims[i - outer + depth];
    ig_onnx_check_shape(op, updates, rank, dims, "the updates do not fit the indices and the data");
    ig_onnx_guard_indices(op, x, indices, 0, (int)depth);
    for (int i = 0; i < INGOT_MAX_RANK; i++) axes[i] = i < outer ? i : -1;
    ig_expr e = {.b = op->b};
    flat_index flat = first_element(&e);
    for (int i = 0; i < depth; i++)
        add_index(&e, &flat, ig_onnx_load_entry(&e, indices, outer, i, axes, &domain),
                  x->type.dims[i]);
    return scatter(op, x, (int)depth, list_rows(&e, flat, domain), updates);
}

/* The smallest input that the pool could have had. */
static ig_type unpooled_type(ig_lowering *op)
{
    ig_dims *pool = op->b->dims;
    ig_type type = op->inputs[0]->type;
    ig_window window = ig_onnx_forward_window(op, NULL);
    for (int i = 0; i < window.rank && ig_builder_ok(op->b); i++) {
        ig_dim covered = ig_dim_affine(pool, type.dims[2 + i], window.stride[i],
                                       window.taps[i] - window.stride[i]);
        ig_dim size =
            ig_dim_sub(pool, covered, ig_dim_add(pool, window.before[i], window.after[i]));
        type.dims[2 + i] = ig_dim_max(pool, size, IG_ZERO);
    }
    return type;
}

/* As ONNX defines it, the indices count in the smallest shape, and 'output_shape' pads that. */
static ig_value *lower_max_unpool(ig_lowering *op)
{
    ig_builder *b = op->b;
    ig_value *x = op->inputs[0], *indices = op->inputs[1];
    ig_type type = unpooled_type(op);
    ig_onnx_list shape = ig_onnx_integers(op, "output_shape", op->inputs[2]);
    if (shape.given && shape.count != type.rank)
        return IG_INVALID(op, "'output_shape' has %d entries for %d axes", shape.count, type.rank);
    if (!ig_onnx_check_indices(op, indices) ||
        !ig_onnx_check_shape(op, indices, type.rank, x->type.dims,
                             "the indices and the input differ in shape"))
        return x;
    ig_dim count = ig_dim_product(b->dims, type.dims, type.rank), after[INGOT_MAX_RANK];
    ig_expr e = {.b = b};
    flat_index flat = first_element(&e);
    add_index(&e, &flat, ig_expr_load(&e, indices), count);
    ig_value *zeroes = ig_broadcast(b, ig_const_real(b, type.dtype, 0), 1, &count);
    ig_value *y = scatter(op, zeroes, 1, list_rows(&e, flat, indices->type), x);
    y = ig_reshape(b, y, type.rank, type.dims);
    if (!shape.given) return y;
    for (int i = 0; i < type.rank; i++) {
        ig_add_guard(b, IG_GUARD_AT_MOST, type.dims[i], shape.items[i],
                     "'output_shape' is smaller than the unpooled input", &type, NULL);
        after[i] = ig_dim_sub(b->dims, shape.items[i], type.dims[i]);
    }
    return ig_pad_by(b, y, &(ig_pad){.mode = IG_PAD_CONSTANT}, after);
}

const ig_onnx_operator ig_onnx_scattering[] = {
    {"MaxUnpool", lower_max_unpool, 2, 3, IG_TAKES_FLOAT, 0},
    {"Scatter", lower_scatter_elements, 3, 3, IG_TAKES_ANY, 0},
    {"ScatterElements", lower_scatter_elements, 3, 3, IG_TAKES_ANY, 0},
    {"ScatterND", lower_scatter_nd, 3, 3, IG_TAKES_ANY, 0},
    {0},
};
