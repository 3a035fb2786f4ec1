/* Matches parts of a graph by their operators and edges, whatever their names. */
#ifndef IG_IMPORT_TENSORFLOW_PATTERN_H
#define IG_IMPORT_TENSORFLOW_PATTERN_H

#include "import/tensorflow/lowering.h"

typedef struct {
    ig_tf_edge of['z' - 'a' + 1];
} ig_tf_captures;

#define IG_TF_CAPTURED(captures, letter) ((captures).of[(letter) - 'a'])

/* A pattern is one of:
 *   Op(pattern,...)   output 0 of such a node, with exactly these inputs; Op:2(...) for output 2
 *   x                 anything, which the letter captures; or what it has captured before
 *   x=pattern         both
 *   -1                a constant whose elements all have this value
 *   _                 anything
 * Identities are seen through, the inputs of commutative operators come in either order, and
 * Gather is on the first axis. A failure leaves the captures as they were. */
bool ig_tf_match(ig_tf_lowering *op, ig_tf_edge edge, const char *pattern,
                 ig_tf_captures *captures);
/* Past identities, and the Enters of what a loop does not change. */
ig_tf_edge ig_tf_source(ig_tf_edge edge);
bool ig_tf_same(ig_tf_edge a, ig_tf_edge b);
/* The elements of a constant of modest size, and their type; NULL for anything else. */
const ig_value *ig_tf_constant(ig_tf_lowering *op, ig_tf_edge edge);
/* Whether it is a constant whose elements all have one value, and then that. */
bool ig_tf_uniform(ig_tf_lowering *op, ig_tf_edge edge, double *value);

#endif
