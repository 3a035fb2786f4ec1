/* Layers of convolutional networks that take several nodes, for those who build one by hand. */
#ifndef IG_GRAPH_NEURAL_H
#define IG_GRAPH_NEURAL_H

#include "graph/builder.h"

/* x * scale + shift, each with a value for every index of axis 1. Either may be NULL. */
ig_value *ig_scale_channels(ig_builder *b, ig_value *x, ig_value *scale, ig_value *shift);
/* The vector [C], lined up with axis 1 of x. */
ig_value *ig_along_channels(ig_builder *b, const ig_value *x, ig_value *vector);
/* `parameters` are the scale, the shift, the mean and the variance. Nothing is folded yet, so each
 * can still be refitted. */
ig_value *ig_batch_norm(ig_builder *b, ig_value *x, ig_value *const parameters[4], double epsilon);
/* Pads with zeroes, or crops, the axes after the first two to the sizes of `like`. The smaller half
 * of each difference goes before. */
ig_value *ig_pad_like(ig_builder *b, ig_value *x, const ig_type *like);

#endif
