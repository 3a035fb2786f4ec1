/* A pass reads a graph and writes a new one, node by node. Dead nodes are dropped on the way. */
#ifndef IG_PASSES_REWRITE_H
#define IG_PASSES_REWRITE_H

#include "graph/expr.h"
#include "passes/passes.h"

typedef struct {
    ig_builder b; /* of the new graph */
    const ig_graph *old;
    const ig_pass_options *options;
    ig_arena scratch;     /* lasts as long as the pass */
    const ig_node *visit; /* the old node being rewritten */
    bool changed;         /* set by rules whose pass runs until nothing changes */
    void *state;          /* the pass's own */

    ig_value **mapped; /* by old id */
    uint32_t *users;   /* by old id: live nodes and graph outputs that read it */
    bool *shared;      /* by new id */
    size_t shared_count;
} ig_rewriter;

typedef struct {
    const char *name;
    /* Optional: looks at the old graph first. */
    void (*prepare)(ig_rewriter *rw);
    /* Gets the old node with its inputs already new. Returns what stands for its first result, or
     * NULL to keep the node as it is. */
    ig_value *(*rule)(ig_rewriter *rw, const ig_node *node);
    /* Optional: what to give as a graph output, in place of `value`. */
    ig_value *(*output)(ig_rewriter *rw, int index, ig_value *value);
    /* Optional: false leaves the pass out. */
    bool (*applies)(const ig_pass_options *options);
} ig_pass;

ingot_status ig_rewrite(const ig_graph *graph, const ig_pass *pass, const ig_pass_options *options,
                        ig_graph **out, bool *changed, ingot_error *error);

/* Zeroed scratch memory; NULL, and the pass fails, when there is none. */
void *ig_scratch(ig_rewriter *rw, size_t count, size_t size);
bool ig_is_live(const ig_rewriter *rw, const ig_node *old);
/* Whether anything but the node being rewritten will read this new value. */
bool ig_is_shared(const ig_rewriter *rw, const ig_value *value);
/* Sets what stands for an old value, for rules that replace more than a node's first result. */
void ig_replace(ig_rewriter *rw, const ig_value *old, ig_value *value);
/* The later results of `first`'s node stand for those of `node`. Returns `first`. */
ig_value *ig_replace_results(ig_rewriter *rw, const ig_node *node, ig_value *first);
/* Emits the node unchanged, or with `dtypes` for its results, and returns the first. */
ig_value *ig_keep(ig_rewriter *rw, const ig_node *node, const ingot_dtype *dtypes);
/* What is emitted from now on also comes from this node. */
void ig_absorb(ig_rewriter *rw, const ig_node *node);

#endif
