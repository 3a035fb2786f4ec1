/* Padding and resizing. */
#include "engine/layer.h"

#include "graph/neural.h"

#include <inttypes.h>

enum { FIRST_SPATIAL_AXIS = 2 };

static ig_dim size_within(ig_builder *b, const char *what, int64_t size, int64_t least)
{
    if (size >= least && size <= INT32_MAX) return ig_dim_const(b->dims, size);
    ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "%s cannot be %" PRId64, what, size);
    return IG_ONE;
}

ingot_tensor *ingot_add_pad(ingot_network *network, ingot_pad_mode mode, ingot_tensor *x,
                            const int64_t *before, const int64_t *after)
{
    static const ig_pad_mode modes[] = {[INGOT_PAD_ZEROES] = IG_PAD_CONSTANT,
                                        [INGOT_PAD_EDGE] = IG_PAD_EDGE,
                                        [INGOT_PAD_REFLECT] = IG_PAD_REFLECT};
    ig_builder *b = IG_BEGIN_LAYER(network, "pad", x, before, after);
    if (!b || !ig_check_choice(b, (int)mode, IG_COUNT(modes))) return NULL;
    ig_pad pad = {.mode = modes[mode]};
    ig_dim ends[INGOT_MAX_RANK] = {0};
    for (int axis = 0; axis < ig_value_of(x)->type.rank; axis++) {
        pad.before[axis] = size_within(b, "the padding", before[axis], INT32_MIN);
        ends[axis] = size_within(b, "the padding", after[axis], INT32_MIN);
    }
    return ig_end_layer(b, ig_pad_by(b, ig_value_of(x), &pad, ends));
}

ingot_tensor *ingot_add_pad_like(ingot_network *network, ingot_tensor *x, ingot_tensor *like)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "pad", x, like);
    return b ? ig_end_layer(b, ig_pad_like(b, ig_value_of(x), &ig_value_of(like)->type)) : NULL;
}

/* To the sizes of `target` after its first two. `factor` is 0 where there is no common one. */
static ingot_tensor *resize(ig_builder *b, ingot_resize_mode mode, ig_value *x, ig_type target,
                            int64_t factor)
{
    static const ig_resize ways[] = {
        [INGOT_RESIZE_NEAREST] = {.mode = IG_RESIZE_NEAREST, .mapping = IG_ASYMMETRIC},
        [INGOT_RESIZE_LINEAR] = {.mode = IG_RESIZE_LINEAR, .mapping = IG_HALF_PIXEL},
        [INGOT_RESIZE_LINEAR_ALIGN_CORNERS] = {.mode = IG_RESIZE_LINEAR,
                                               .mapping = IG_ALIGN_CORNERS},
        [INGOT_RESIZE_CUBIC] = {.mode = IG_RESIZE_CUBIC, .mapping = IG_HALF_PIXEL},
        [INGOT_RESIZE_CUBIC_ALIGN_CORNERS] = {.mode = IG_RESIZE_CUBIC,
                                              .mapping = IG_ALIGN_CORNERS}};
    if (!ig_check_choice(b, (int)mode, IG_COUNT(ways)) ||
        !ig_resolve_axis(b, x, &(int){FIRST_SPATIAL_AXIS}))
        return NULL;
    if (target.rank != x->type.rank)
        ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "the tensors differ in rank");
    ig_resize way = ways[mode];
    way.rounding = IG_ROUND_DOWN;
    way.cubic_a = -0.75F;
    for (int axis = 0; axis < x->type.rank; axis++) {
        if (axis < FIRST_SPATIAL_AXIS) target.dims[axis] = x->type.dims[axis];
        if (target.dims[axis] == x->type.dims[axis]) continue;
        way.axes |= 1U << axis;
        way.scales[axis] = (float)factor;
    }
    return ig_end_layer(b, ig_resize_to(b, x, &way, target.dims));
}

ingot_tensor *ingot_add_upsample(ingot_network *network, ingot_resize_mode mode, ingot_tensor *x,
                                 int64_t factor)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "upsample", x);
    if (!b) return NULL;
    ig_type target = ig_value_of(x)->type;
    ig_dim times = size_within(b, "the factor", factor, 1);
    for (int axis = FIRST_SPATIAL_AXIS; axis < target.rank; axis++)
        target.dims[axis] = ig_dim_mul(b->dims, target.dims[axis], times);
    return resize(b, mode, ig_value_of(x), target, factor);
}

ingot_tensor *ingot_add_resize(ingot_network *network, ingot_resize_mode mode, ingot_tensor *x,
                               const int64_t *sizes)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "resize", x, sizes);
    if (!b) return NULL;
    ig_type target = ig_value_of(x)->type;
    for (int axis = FIRST_SPATIAL_AXIS; axis < target.rank; axis++)
        target.dims[axis] = size_within(b, "a size", sizes[axis - FIRST_SPATIAL_AXIS], 1);
    return resize(b, mode, ig_value_of(x), target, 0);
}

ingot_tensor *ingot_add_resize_like(ingot_network *network, ingot_resize_mode mode, ingot_tensor *x,
                                    ingot_tensor *like)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "resize", x, like);
    return b ? resize(b, mode, ig_value_of(x), ig_value_of(like)->type, 0) : NULL;
}
