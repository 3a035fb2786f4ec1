/* Turning a value that does not vary into a constant. */
#include "base/limits.h"
#include "graph/evaluate.h"
#include "graph/pointer_map.h"
#include "graph/reference.h"

#include <math.h>

/* An ancestor of the value. */
typedef struct visit {
    const ig_node *node;
    struct visit *caller;  /* what waits for it, while its inputs are being found */
    struct visit *later;   /* in running order */
    struct visit **makers; /* of its inputs */
    ig_held *results;
    int inputs_found, uses;
} visit;

typedef struct {
    ig_arena arena;
    ig_pointer_map numbers; /* from a node to its place in `visits`, plus 1 */
    visit **visits;
    size_t count;
    visit *first;
    ingot_error error;
} folder;

/* `*is_new` says whether this is the first call for the node. NULL when memory runs out. */
static visit *visit_of(folder *f, const ig_node *node, bool *is_new)
{
    size_t *number = ig_pointer_map_at(&f->numbers, node, 0);
    if (!number) return NULL;
    *is_new = *number == 0;
    if (*number) return f->visits[*number - 1];
    visit **visits = ig_arena_grow(&f->arena, f->visits, f->count, sizeof *visits);
    visit *v = IG_ARENA_NEW(&f->arena, visit, 1);
    if (!visits || !v) return NULL;
    v->node = node;
    v->makers = IG_ARENA_NEW(&f->arena, visit *, node->input_count);
    v->results = IG_ARENA_NEW(&f->arena, ig_held, node->output_count);
    if (!v->makers || !v->results) return NULL;
    f->visits = visits;
    visits[f->count] = v;
    *number = ++f->count;
    return v;
}

/* Lists the node's ancestors and then the node, which it returns. */
static visit *list_ancestors(folder *f, const ig_node *node)
{
    bool is_new;
    visit *root = visit_of(f, node, &is_new), **tail = &f->first;
    for (visit *v = root; v;) {
        if (v->inputs_found == v->node->input_count) {
            *tail = v;
            tail = &v->later;
            v = v->caller;
            continue;
        }
        visit *maker = visit_of(f, v->node->inputs[v->inputs_found]->node, &is_new);
        if (!maker) return NULL;
        v->makers[v->inputs_found++] = maker;
        maker->uses++;
        if (is_new) {
            maker->caller = v;
            v = maker;
        }
    }
    return root;
}

static ig_held *result_for(const visit *maker, const ig_value *value)
{
    int result = 0;
    while (maker->node->outputs[result] != value) result++;
    return &maker->results[result];
}

static void release_results(visit *v)
{
    for (int i = 0; i < v->node->output_count; i++) ig_held_release(&v->results[i]);
}

static ingot_status run(folder *f, const ig_dims *pool, visit *v)
{
    const ig_node *node = v->node;
    const ig_held **inputs = IG_ARENA_NEW(&f->arena, const ig_held *, node->input_count);
    ig_held **outputs = IG_ARENA_NEW(&f->arena, ig_held *, node->output_count);
    if (!inputs || !outputs) return IG_NO_MEMORY(&f->error);
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = result_for(v->makers[i], node->inputs[i]);
    for (int i = 0; i < node->output_count; i++) outputs[i] = &v->results[i];
    IG_TRY(ig_evaluate_held((ig_job){.node = node, .pool = pool, .error = &f->error}, inputs,
                            outputs));
    for (int i = 0; i < node->input_count; i++)
        if (--v->makers[i]->uses == 0) release_results(v->makers[i]);
    return INGOT_OK;
}

static double product_of(const ig_dims *pool, const ig_dim *dims, int count)
{
    double product = 1;
    for (int i = 0; i < count; i++) product *= (double)ig_dim_const_or(pool, dims[i], 0);
    return product;
}

static double count_from(const ig_dims *pool, const ig_value *x, int axis)
{
    return product_of(pool, x->type.dims + axis, x->type.rank - axis);
}

double ig_folding_steps(const ig_dims *pool, const ig_node *node)
{
    double count = count_from(pool, node->outputs[0], 0);
    ig_value *const *inputs = node->inputs;
    switch (node->op) {
    case IG_OP_CONST:
    case IG_OP_VIEW: return 0;
    case IG_OP_REDUCE: return count * product_of(pool, node->reduce.extents, node->reduce.rank);
    case IG_OP_MATMUL: return count * count_from(pool, inputs[0], inputs[0]->type.rank - 1);
    case IG_OP_CONV: return count * count_from(pool, inputs[1], 1);
    case IG_OP_ATTENTION: return count * count_from(pool, inputs[1], inputs[1]->type.rank - 2);
    case IG_OP_POOL:
        for (int i = 0; i < node->pool.window.rank; i++) count *= (double)node->pool.window.taps[i];
        return count;
    default: return node->input_count ? fmax(count, count_from(pool, inputs[0], 0)) : count;
    }
}

static ingot_status check_limits(folder *f, const ig_dims *pool, const visit *root)
{
    double steps = 0;
    for (const visit *v = f->first; v; v = v->later) {
        const ig_node *node = v->node;
        steps += ig_folding_steps(pool, node);
        if (node->op == IG_OP_CONST || (node->op == IG_OP_VIEW && v != root)) continue;
        const ig_value *result = node->outputs[0];
        double bytes = count_from(pool, result, 0) * (double)ingot_dtype_size(result->type.dtype);
        IG_TRY(ig_check_limit(INGOT_LIMIT_CONSTANT_BYTES, bytes, &f->error));
    }
    return ig_check_limit(INGOT_LIMIT_FOLDING_STEPS, steps, &f->error);
}

static ingot_status fold(folder *f, ig_builder *b, const ig_value *x, ig_value **out)
{
    visit *root = list_ancestors(f, x->node);
    if (!root) return IG_NO_MEMORY(&f->error);
    IG_TRY(check_limits(f, b->dims, root));
    for (visit *v = f->first; v; v = v->later) IG_TRY(run(f, b->dims, v));
    ig_held *result = result_for(root, x);
    IG_TRY(ig_make_dense(result, &f->error));
    *out = ig_const_in(b, &x->type, result->owner, result->tensor.data);
    return INGOT_OK;
}

ig_value *ig_fold(ig_builder *b, ig_value *x)
{
    if (x->varies || !ig_builder_ok(b)) return NULL;
    if (ig_made_by(x, IG_OP_CONST)) return x;
    folder f = {0};
    ig_value *constant = NULL;
    ingot_status status = fold(&f, b, x, &constant);
    if (status != INGOT_OK) ig_builder_fail(b, status, "%s", f.error.message);
    for (size_t i = 0; i < f.count; i++) release_results(f.visits[i]);
    ig_pointer_map_free(&f.numbers);
    ig_arena_free(&f.arena);
    return ig_builder_ok(b) ? constant : NULL;
}
