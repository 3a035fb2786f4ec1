#include "import/onnx/branches.h"

#include "graph/control.h"
#include "graph/phrase.h"
#include "import/onnx/merging.h"

#include <string.h>

/* Ways that need no region still take room on the stack. */
enum { MAX_DEPTH = 4 * IG_MAX_NESTING };

ig_value *ig_onnx_condition_of(ig_builder *b, ig_dim truth)
{
    return ig_dims_tensor(b, &(ig_type){.dtype = INGOT_BOOL}, &truth);
}

ig_value *ig_onnx_condition(ig_lowering *op, ig_value *x)
{
    if (!ig_onnx_check_kind(op, x, IG_ONNX_ONE_TENSOR, "the condition")) return &op->b->placeholder;
    if (x->type.dtype != INGOT_BOOL || ig_onnx_count(op->b->dims, &x->type) > 1)
        return IG_INVALID(op, "the condition must be one bool, not %s %s",
                          ingot_dtype_name(x->type.dtype),
                          ig_shape_phrase(op->b->dims, &x->type).text);
    x = ig_reshape(op->b, x, 0, NULL);
    int count;
    const ig_number *known = ig_onnx_known_numbers(op, x, &count);
    if (!known) return x;
    if (known->kind == IG_NUMBER_RATIO) return ig_onnx_condition_of(op->b, known->over);
    return ig_const_integer(op->b, INGOT_BOOL, known->constant.integer);
}

bool ig_onnx_is_certain(ig_lowering *op, const ig_value *condition, bool way)
{
    const ig_dim *noted = ig_contents_recall(op->contents, condition);
    ig_dim truth;
    if (noted)
        truth = *noted;
    else if (!ig_is_known_size(op->b->dims, condition, &truth))
        return false;
    return truth == (way ? IG_ONE : IG_ZERO);
}

static void assume(ig_lowering *op, const ig_value *condition, bool way)
{
    static const ig_dim TRUTHS[] = {IG_ZERO, IG_ONE};
    ig_contents_note(op->contents, condition, &TRUTHS[way]);
}

static void lower_way(ig_lowering *op, const ig_onnx_ways *ways, bool way, ig_value **results)
{
    ig_origin origin = op->b->origin;
    memset(results, 0, (size_t)ways->count * sizeof *results);
    if (++op->effort->depth > MAX_DEPTH)
        IG_REFUSE(op, "it depends on more than %d conditions at once", MAX_DEPTH);
    if (ig_onnx_spend(op, 1)) ways->lower(op, ways->context, way, results);
    op->effort->depth--;
    op->b->origin = origin;
}

/* Whether the builder's error is one that only a run that comes this way need meet. */
static bool is_this_ways_fault(const ig_lowering *op, const ig_onnx_ways *ways)
{
    ingot_status status = op->b->error.status;
    if (op->files->failed || op->effort->steps_left < 0) return false;
    return status == INGOT_INVALID_ARGUMENT || status == INGOT_INVALID_FILE ||
           (status == INGOT_UNSUPPORTED && ways->speculative);
}

/* Drops the region, which failed, and makes its error that of any run that would have entered it.
 */
static void forbid(ig_lowering *op, const ig_region *region, ig_value *condition, bool way)
{
    ig_builder *b = op->b;
    ingot_error why, lead = {0};
    if (!ig_abandon_region(b, region, &why)) return;
    /* The guard names this node itself. */
    ig_blame_origin(&lead, b->graph, b->origin);
    size_t length = strlen(lead.message);
    if (strncmp(why.message, lead.message, length) != 0) {
        ig_error_prefix(&why, "the branch taken cannot run");
        length = 0;
    }
    ig_dim truth;
    if (!ig_is_known_size(b->dims, condition, &truth)) {
        const ig_dim *read = ig_read_sizes(b, condition, "condition", 0, 1);
        truth = read ? *read : IG_ZERO;
    }
    ig_add_guard(b, IG_GUARD_EQUAL, truth, way ? IG_ZERO : IG_ONE, why.message + length, NULL,
                 NULL);
    assume(op, condition, !way);
}

/* False if the condition has become certain instead, or the builder has failed. */
static bool lower_both(ig_lowering *op, const ig_onnx_ways *ways, ig_onnx_fork *fork)
{
    ig_builder *b = op->b;
    for (int way = 1; way >= 0; way--) {
        fork->results[way] = ig_onnx_alloc(op, (size_t)ways->count, sizeof(ig_value *));
        if (!ig_builder_ok(b)) return false;
        fork->regions[way] = ig_begin_region(b);
        assume(op, fork->condition, way);
        lower_way(op, ways, way, fork->results[way]);
        if (!ig_builder_ok(b)) {
            /* Dropping the first region drops the second too. */
            if (is_this_ways_fault(op, ways)) forbid(op, fork->regions[1], fork->condition, way);
            return false;
        }
        /* It ends once the other's results are known. */
        b->region = fork->regions[way]->parent;
    }
    return true;
}

void ig_onnx_branch(ig_lowering *op, ig_value *condition, const ig_onnx_ways *ways,
                    ig_value **results)
{
    ig_onnx_fork fork = {.condition = condition,
                         .first_id = op->b->graph->value_count,
                         .count = ways->count,
                         .merges_shapes = ways->merges_shapes};
    bool is_open =
        !ig_onnx_is_certain(op, condition, true) && !ig_onnx_is_certain(op, condition, false);
    if (is_open && lower_both(op, ways, &fork))
        ig_onnx_merge(op, &fork, results);
    else
        lower_way(op, ways, ig_onnx_is_certain(op, condition, true), results);
}

typedef struct {
    ig_dim key;
    const int64_t *keys;
    int first, count;
    ig_onnx_case *lower;
    void *context;
} cases;

static void lower_cases(ig_lowering *op, cases *range, ig_value **results);

static void lower_half(ig_lowering *op, void *context, bool is_lower, ig_value **results)
{
    cases half = *(const cases *)context;
    int below = half.count / 2;
    half.first += is_lower ? 0 : below;
    half.count = is_lower ? below : half.count - below;
    lower_cases(op, &half, results);
}

static void lower_cases(ig_lowering *op, cases *range, ig_value **results)
{
    if (range->count == 1) {
        range->lower(op, range->context, range->first, results);
        return;
    }
    int middle = range->first + range->count / 2;
    ig_dim bound = ig_dim_const(op->b->dims, range->keys ? range->keys[middle] : middle);
    ig_value *is_lower = ig_onnx_condition_of(op->b, ig_dim_less(op->b->dims, range->key, bound));
    ig_onnx_ways halves = {.lower = lower_half, .context = range, .count = op->node->output_count};
    ig_onnx_branch(op, is_lower, &halves, results);
}

void ig_onnx_switch(ig_lowering *op, ig_dim key, const int64_t *keys, int count,
                    ig_onnx_case *lower, void *context)
{
    if (ig_builder_ok(op->b))
        lower_cases(op, &(cases){key, keys, 0, count, lower, context}, op->outputs);
}

ig_value *ig_onnx_narrow(ig_lowering *op, ig_value *x)
{
    while (ig_onnx_kind_of(x) == IG_ONNX_EITHER) {
        const ig_onnx_bundle *either = ig_onnx_bundle_of(x);
        bool way = ig_onnx_is_certain(op, either->condition, true);
        if (!way && !ig_onnx_is_certain(op, either->condition, false)) break;
        x = either->ways[way];
    }
    return x;
}

/* A bit for each rank that x can have as a tensor. */
static unsigned possible_ranks(ig_lowering *op, ig_value *x)
{
    x = ig_onnx_narrow(op, x);
    if (ig_onnx_kind_of(x) == IG_ONNX_ONE_TENSOR) return 1U << x->type.rank;
    if (ig_onnx_kind_of(x) != IG_ONNX_EITHER) return 0;
    const ig_onnx_bundle *either = ig_onnx_bundle_of(x);
    return possible_ranks(op, either->ways[0]) | possible_ranks(op, either->ways[1]);
}

typedef struct {
    ig_value *x;
    int rank;
    const char *what;
} decision;

static void keep_rank(ig_lowering *op, void *context, bool way, ig_value **result)
{
    (void)way; /* narrowing finds it */
    decision d = *(const decision *)context;
    *result = d.x = ig_onnx_narrow(op, d.x);
    if (ig_onnx_kind_of(d.x) == IG_ONNX_EITHER)
        ig_onnx_branch(op, ig_onnx_bundle_of(d.x)->condition,
                       &(ig_onnx_ways){keep_rank, &d, 1, .merges_shapes = true}, result);
    else if (ig_onnx_check_kind(op, d.x, IG_ONNX_ONE_TENSOR, d.what) && d.x->type.rank != d.rank)
        IG_INVALID(op,
                   "%s has rank %d here, and the engine was built for rank %d; export the "
                   "model with this rank declared, or with the sizes that decide it fixed",
                   d.what, d.x->type.rank, d.rank);
}

ig_value *ig_onnx_decide(ig_lowering *op, ig_value *x, int rank, const char *what)
{
    x = ig_onnx_narrow(op, x);
    if (ig_onnx_kind_of(x) != IG_ONNX_EITHER) return x;
    unsigned ranks = possible_ranks(op, x);
    if (!ranks)
        return IG_REFUSE(op, "%s is a sequence or an optional whose form only a run decides", what);
    if (rank < 0 || rank > INGOT_MAX_RANK || !(ranks >> rank & 1)) rank = 31 - __builtin_clz(ranks);
    ig_value *result = NULL;
    keep_rank(op, &(decision){x, rank, what}, true, &result);
    return result && ig_builder_ok(op->b) ? result : &op->b->placeholder;
}
