#include "import/tensorflow/pattern.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_IDENTITIES = 64 };

ig_tf_edge ig_tf_source(ig_tf_edge edge)
{
    for (int i = 0; i < MAX_IDENTITIES && edge.index == 0 && edge.node->input_count == 1; i++) {
        bool invariant = ig_tf_is(edge.node, "Enter") && ig_tf_int(edge.node, "is_constant", 0);
        if (!invariant && !ig_tf_is(edge.node, "Identity")) break;
        edge = edge.node->inputs[0];
    }
    return edge;
}

bool ig_tf_same(ig_tf_edge a, ig_tf_edge b)
{
    a = ig_tf_source(a);
    b = ig_tf_source(b);
    return a.node == b.node && a.index == b.index;
}

const ig_value *ig_tf_constant(ig_tf_lowering *op, ig_tf_edge edge)
{
    edge = ig_tf_source(edge);
    /* What only steps a loop's counter is no ancestor of an output. */
    bool unread = edge.node->state == IG_TF_WAITING && ig_tf_is(edge.node, "Const");
    ig_value *x = unread ? ig_tf_tensor(op, edge.node) : ig_tf_value(edge);
    return x && ig_builder_ok(op->b) ? ig_onnx_constant(op->onnx, x) : NULL;
}

bool ig_tf_uniform(ig_tf_lowering *op, ig_tf_edge edge, double *value)
{
    const ig_value *x = ig_tf_constant(op, edge);
    int64_t count = x ? ig_onnx_count(op->b->dims, &x->type) : 0;
    for (int64_t i = 0; i < count; i++) {
        double element = ig_get_real(x->node->constant.data, x->type.dtype, i);
        if (i && element != *value) return false;
        *value = element;
    }
    return count > 0;
}

typedef struct {
    ig_tf_lowering *op;
    const char *at;
    ig_tf_captures captures;
} matcher;

static bool match(matcher *m, ig_tf_edge edge);

static bool match_inputs(matcher *m, const ig_tf_node *node, int count, bool swapped)
{
    for (int i = 0; i < count; i++)
        if (*m->at++ != (i ? ',' : '(') || !match(m, node->inputs[swapped ? 1 - i : i]))
            return false;
    return *m->at++ == ')';
}

static bool is_commutative(const ig_tf_node *node)
{
    static const char *const OPS[] = {"Add", "Mul", "Minimum", "Maximum", "LogicalAnd", "Merge"};
    for (size_t i = 0; i < IG_COUNT(OPS); i++)
        if (ig_tf_is(node, OPS[i])) return node->input_count == 2;
    return false;
}

static bool match_node(matcher *m, ig_tf_edge edge)
{
    char name[32] = "";
    size_t length = strcspn(m->at, ":(");
    memcpy(name, m->at, length);
    m->at += length;
    int index = 0, count = edge.node->input_count;
    if (*m->at == ':') {
        index = m->at[1] - '0';
        m->at += 2;
    }
    if (edge.index != index || !ig_tf_is(edge.node, name)) return false;
    double axis;
    if (ig_tf_is(edge.node, "GatherV2") &&
        (count-- != 3 || !ig_tf_uniform(m->op, edge.node->inputs[2], &axis) || axis != 0 ||
         ig_tf_int(edge.node, "batch_dims", 0)))
        return false;
    matcher start = *m;
    if (count && match_inputs(m, edge.node, count, false)) return true;
    *m = start;
    return is_commutative(edge.node) && match_inputs(m, edge.node, count, true);
}

static bool match(matcher *m, ig_tf_edge edge)
{
    edge = ig_tf_source(edge);
    char first = *m->at;
    if (isupper((unsigned char)first)) return match_node(m, edge);
    if (first == '-' || isdigit((unsigned char)first)) {
        char *end;
        double wanted = (double)strtol(m->at, &end, 10), value;
        m->at = end;
        return ig_tf_uniform(m->op, edge, &value) && value == wanted;
    }
    m->at++;
    if (first == '_') return true;
    ig_tf_edge *captured = &IG_TF_CAPTURED(m->captures, first);
    if (captured->node && !ig_tf_same(*captured, edge)) return false;
    *captured = edge;
    if (*m->at != '=') return true;
    m->at++;
    return match(m, edge);
}

bool ig_tf_match(ig_tf_lowering *op, ig_tf_edge edge, const char *pattern, ig_tf_captures *captures)
{
    matcher m = {op, pattern, *captures};
    if (!match(&m, edge)) return false;
    *captures = m.captures;
    return true;
}
