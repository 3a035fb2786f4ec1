#include "graph/irregular.h"
#include "harness/cases.h"

typedef struct {
    test_case base;
    ingot_dtype dtype; /* INGOT_NO_DTYPE for the precision's */
    const char *shape, *other_shape;
    int number; /* a kind, or k */
} irregular_case;

enum { REPLACE = -1, WHOLE = 0 };

static ig_value *input_of(kit *k, const irregular_case *c, const char *shape)
{
    return kit_input(k, c->dtype ? c->dtype : k->real, shape);
}

static ig_value *transposed(kit *k, ig_value *x)
{
    return ig_transpose(k->b, x, x->type.rank == 2 ? (int[]){1, 0} : (int[]){2, 1, 0});
}

/* The kit's integers repeat, and many are out of range on either side. */
static void scatter(kit *k, const test_case *self)
{
    const irregular_case *c = (const irregular_case *)self;
    ig_value *x = transposed(k, input_of(k, c, c->shape));
    ig_value *updates = input_of(k, c, c->other_shape), *rows = kit_input(k, INGOT_INT32, "?9001");
    rows = ig_slice(k->b, rows, 0, IG_ZERO, updates->type.dims[0], 2);
    kit_output(k, c->number == REPLACE
                      ? ig_scatter(k->b, x, rows, updates)
                      : ig_scatter_fold(k->b, (ig_reduce_kind)c->number, x, rows, updates));
}

static void prefix(kit *k, const test_case *self)
{
    const irregular_case *c = (const irregular_case *)self;
    ig_value *x = input_of(k, c, c->shape);
    if (c->number == IG_REDUCE_PRODUCT && !ig_dtype_is_float(x->type.dtype))
        x = kit_with(k, IG_OR, x, 1); /* or else they soon stay 0 */
    kit_output(k, ig_prefix(k->b, (ig_reduce_kind)c->number, x));
    kit_output(k, ig_prefix(k->b, (ig_reduce_kind)c->number, transposed(k, x)));
}

/* A negative k is for the descending order. */
static void sort(kit *k, const test_case *self)
{
    const irregular_case *c = (const irregular_case *)self;
    ig_value *x = input_of(k, c, c->shape);
    ig_dim count =
        c->number == WHOLE ? x->type.dims[1] : kit_dim(k, c->number < 0 ? -c->number : c->number);
    kit_output(k, ig_sort(k->b, x, count, c->number < 0));
}

/* NaNs of either sign, infinities, and zeroes of either sign. */
static void sort_specials(kit *k, const test_case *self)
{
    const irregular_case *c = (const irregular_case *)self;
    ig_value *x = ig_unary(k->b, IG_ROUND, input_of(k, c, c->shape));
    x = ig_binary(k->b, IG_DIV, x, ig_unary(k->b, IG_ROUND, input_of(k, c, c->shape)));
    kit_output(k, ig_sort(k->b, x, x->type.dims[1], true));
}

static void compact(kit *k, const test_case *self)
{
    const irregular_case *c = (const irregular_case *)self;
    ig_value *indices = ig_compact(k->b, input_of(k, c, c->shape));
    kit_output(k, indices);
    kit_output(k, indices->node->outputs[1]);
}

#define REAL INGOT_NO_DTYPE
#define SUM IG_REDUCE_SUM
#define PRODUCT IG_REDUCE_PRODUCT

static const irregular_case cases[] = {
    {{"scatter", EVERY, scatter}, REAL, "?5 ?9", "?300 ?5", REPLACE},
    {{"scatter many", FP32 | SMALL, scatter}, INGOT_INT16, "?2 ?9", "?4500 ?2", REPLACE},
    {{"scatter nothing", FP32, scatter}, REAL, "?5 ?9", "?0 ?5", REPLACE},
    {{"scatter bools", FP32, scatter}, INGOT_BOOL, "1 ?9", "?20 1", IG_REDUCE_MAX},
    {{"scatter sum", FP32 | FP16 | SMALL, scatter}, REAL, "?3 ?9", "?70 ?3", SUM},
    {{"scatter sum of wide rows", FP32, scatter}, INGOT_FLOAT64, "?1100 ?9", "?20 ?1100", SUM},
    {{"scatter sum of many", FP32, scatter}, INGOT_INT64, "1 ?9", "?4500 1", SUM},
    {{"scatter product", FP32, scatter}, INGOT_INT8, "?3 ?9", "?30 ?3", PRODUCT},
    {{"scatter max", FP32, scatter}, INGOT_UINT64, "?3 ?9", "?30 ?3", IG_REDUCE_MAX},
    {{"scatter min", FP32, scatter}, INGOT_UINT32, "?3 ?9", "?30 ?3", IG_REDUCE_MIN},
    {{"prefix sum", FP32 | FP16 | SMALL, prefix}, REAL, "?2 ?1100 ?3", NULL, SUM},
    {{"prefix sum of a long line", FP32, prefix}, INGOT_INT64, "1 ?40000 1", NULL, SUM},
    {{"prefix sum of many lines", FP32, prefix}, INGOT_UINT8, "?500 ?33 ?132", NULL, SUM},
    {{"prefix product", FP32, prefix}, INGOT_FLOAT64, "?2 ?40 ?70", NULL, PRODUCT},
    {{"prefix product of integers", FP32, prefix}, INGOT_INT32, "?2 ?70 ?3", NULL, PRODUCT},
    {{"sort", EVERY, sort}, REAL, "?3 ?1000 1", NULL, WHOLE},
    {{"sort for the first few", FP32 | SMALL, sort}, REAL, "?2 ?4200 1", NULL, -7},
    {{"sort for the first many", FP32, sort}, INGOT_FLOAT64, "?2 ?21000 1", NULL, -4000},
    {{"sort long rows", FP32, sort}, INGOT_INT64, "?2 ?9000 1", NULL, WHOLE},
    {{"sort short rows", FP32, sort}, INGOT_INT8, "?700 ?5 1", NULL, -2},
    {{"sort single elements", FP32, sort}, INGOT_UINT16, "?3 ?1 1", NULL, WHOLE},
    {{"sort tuples", FP32 | SMALL, sort}, INGOT_UINT64, "?3 ?100 ?2", NULL, WHOLE},
    {{"sort many tuples", FP32, sort}, INGOT_BOOL, "?2 ?2500 ?9", NULL, -2400},
    {{"sort empty tuples", FP32, sort}, INGOT_INT32, "?2 ?5 ?0", NULL, WHOLE},
    {{"sort special floats", EVERY, sort_specials}, REAL, "?2 ?200 1", NULL, WHOLE},
    {{"compact", FP32 | SMALL, compact}, INGOT_BOOL, "?1100", NULL, 0},
    {{"compact nothing", FP32, compact}, INGOT_BOOL, "?0", NULL, 0},
};
const case_table irregular_cases = CASE_TABLE(cases);
