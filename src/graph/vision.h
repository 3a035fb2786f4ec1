/* The ops that take pictures in and choose among results. ingot/layers.h says what each means.
 * Their floats are FP32, FP16 or BF16, and their indices INT32. */
#ifndef IG_GRAPH_VISION_H
#define IG_GRAPH_VISION_H

#include "graph/builder.h"

#include <math.h>
#include <string.h>

enum { IG_NO_SUPPRESSION = 2 };
/* The most elements on an axis, and the most candidates of an NMS. */
enum { IG_MAX_CHOICES = 1 << 30 };

/* Each returns its first result; the others are in its node. */
/* Values and indices [A, B]. */
ig_value *ig_masked_max(ig_builder *b, ig_value *x, ig_value *mask);
/* Values and indices [A, B, k]. */
ig_value *ig_top_k(ig_builder *b, ig_value *x, ig_dim k);
/* Indices, counts, and whether the limit cut any. With scores [batch, count, labels], each score is
 * a candidate, numbered box * labels + label; the classes broadcast to the scores, and the boxes
 * may be [batch, count, labels or 1, 4]. A most IoU of IG_NO_SUPPRESSION compares no boxes. The
 * node always has boxes of rank 4, and scores and classes of rank 3. */
ig_value *ig_nms_by(ig_builder *b, ig_value *const operands[5], ig_overlap overlap, ig_dim limit);
/* Only among the boxes for which `mask` [batch, count] is true; the others' scores are not read. */
ig_value *ig_nms_among(ig_builder *b, ig_value *const operands[5], ig_value *mask,
                       ig_overlap overlap, ig_dim limit);
/* By plain IoU. */
ig_value *ig_nms(ig_builder *b, ig_value *const operands[5], ingot_box_format format, ig_dim limit);
ig_value *ig_frames(ig_builder *b, ig_value *table, ig_dim height, ig_dim width,
                    const ingot_frame_target *target);

bool ig_is_vision_op(ig_op op);
/* What is wrong with a node of one of these ops, or NULL. */
const char *ig_vision_problem(const ig_dims *pool, const ig_node *node);

/* A number that is larger for what ranks first: the larger value, any value over NaN, then the
 * smaller index. */
static inline uint64_t ig_rank_key(float value, uint32_t index)
{
    uint32_t bits;
    value += 0.0f; /* minus zero is zero */
    memcpy(&bits, &value, sizeof bits);
    bits = value != value ? 0 : bits >> 31 ? ~bits : bits | 0x80000000u;
    return (uint64_t)bits << 32 | (uint32_t)~index;
}

static inline uint32_t ig_key_index(uint64_t key)
{
    return ~(uint32_t)key;
}

/* Of two boxes as corners: the squared distance between their centres, over the squared diagonal of
 * the box around both. */
static inline float ig_box_distance(const float *a, const float *b)
{
    float apart = 0, diagonal = 0;
    for (int axis = 0; axis < 2; axis++) {
        float gap = (a[axis] + a[2 + axis] - (b[axis] + b[2 + axis])) / 2;
        float side = fmaxf(a[2 + axis], b[2 + axis]) - fminf(a[axis], b[axis]);
        apart += gap * gap;
        diagonal += side * side;
    }
    return diagonal > 0 ? apart / diagonal : 0;
}

/* Where pixel `at` of `scaled` lies among `size` pixels, whose centres are at whole numbers. */
static inline float ig_sample_position(ingot_sampling sampling, int64_t at, int64_t size,
                                       int64_t scaled)
{
    if (sampling == INGOT_SAMPLE_CORNERS)
        return (float)at * ((float)(size - 1) / (float)(scaled > 1 ? scaled - 1 : 1));
    return ((float)at + 0.5f) * ((float)size / (float)scaled) - 0.5f;
}

/* From Y, U and V less their zero levels, to R, G and B. */
typedef struct {
    float black, luma, red_v, green_u, green_v, blue_u;
} ig_colour_matrix;

/* For one of the NV12 formats. */
ig_colour_matrix ig_colour_matrix_of(ingot_pixel_format format);
/* Whether the row has pixels that can be read. */
bool ig_frame_is_present(const ingot_frame_row *row);

#endif
