#include "harness/cases.h"

/* Between two convolutions a composite sees adjacent channels; alone, the model's own layout. */
typedef struct {
    test_case head;
    const char *input;
    int channels_between_convs; /* 0 for alone */
} composite_case;

static ig_value *begin(kit *k, const composite_case *self)
{
    if (!self->channels_between_convs) return kit_input(k, k->real, self->input);
    ig_value *x = kit_input(k, INGOT_FLOAT32, self->input);
    return kit_relu(k, kit_pointwise(k, x, self->channels_between_convs));
}

static void end(kit *k, const composite_case *self, ig_value *y)
{
    if (self->channels_between_convs)
        kit_finish_inside(k, y);
    else
        kit_output(k, y);
}

typedef struct {
    composite_case base;
    ig_pool_kind kind;
    kit_window window;
    bool ceil_mode;
} pool_case;

static void pool(kit *k, const test_case *head)
{
    const pool_case *self = (const pool_case *)head;
    ig_value *x = begin(k, &self->base);
    ig_pool attributes = {self->kind, kit_window_of(k, &self->window, x)};
    end(k, &self->base, ig_pool_over(k->b, x, &attributes, self->ceil_mode));
}

// clang-format off
static const pool_case pools[] = {
    {{{"pool max 3x3/2", FP16, pool}, "?2 16 ?13 ?14", 64}, IG_POOL_MAX, .window = {.taps = {3}, .stride = {2}}},
    {{{"pool max 5x5", FP16, pool}, "?1 16 ?9 ?7", 21}, IG_POOL_MAX, .window = {.taps = {5}}},
    {{{"pool max ceil", FP32 | FP16 | SMALL, pool}, "?2 3 ?10 ?11", 0}, IG_POOL_MAX, {.taps = {3}, .stride = {2}, .own_padding = true}, true},
    {{{"pool max dilated 1-D", FP32, pool}, "?2 5 ?31", 0}, IG_POOL_MAX, .window = {.taps = {3}, .dilation = {2}}},
    {{{"pool mean", FP16, pool}, "?2 16 ?9 ?8", 24}, IG_POOL_MEAN, .window = {.taps = {3}, .stride = {1, 2}}},
    {{{"pool mean with padding", FP32, pool}, "?1 5 ?10 ?8", 0}, IG_POOL_MEAN_WITH_PADDING, {.taps = {3}, .stride = {2}}, true},
    {{{"pool mean 3-D", FP16, pool}, "?1 16 ?4 ?6 ?7", 8}, IG_POOL_MEAN, .window = {.taps = {2}, .stride = {2}}},
};
// clang-format on
const case_table pool_cases = CASE_TABLE(pools);

typedef struct {
    composite_case base;
    ig_pad_mode mode;
    int before[4], after[4];
} pad_case;

static void pad(kit *k, const test_case *head)
{
    const pad_case *self = (const pad_case *)head;
    ig_pad attributes = {.mode = self->mode, .fill.real = 1.5};
    ig_dim after[INGOT_MAX_RANK] = {0};
    for (size_t axis = 0; axis < IG_COUNT(self->before); axis++) {
        attributes.before[axis] = kit_dim(k, self->before[axis]);
        after[axis] = kit_dim(k, self->after[axis]);
    }
    end(k, &self->base, ig_pad_by(k->b, begin(k, &self->base), &attributes, after));
}

// clang-format off
static const pad_case pads[] = {
    {{{"pad constant", FP32 | FP16, pad}, "?2 3 ?6 ?7", 0}, IG_PAD_CONSTANT, {0, 1, 2, -1}, {1, 0, -2, 3}},
    {{{"pad edge", FP32, pad}, "?2 3 ?6 ?7", 0}, IG_PAD_EDGE, {0, 0, 2, 1}, {0, 0, 1, 9}},
    {{{"pad reflect", FP16, pad}, "?2 16 ?6 ?7", 16}, IG_PAD_REFLECT, {0, 0, 3, 1}, {0, 0, 2, 4}},
    {{{"pad wrap", FP32, pad}, "?2 3 ?6 ?7", 0}, IG_PAD_WRAP, {0, 1, 2, 0}, {0, 0, 1, 5}},
};
// clang-format on
const case_table pad_cases = CASE_TABLE(pads);

typedef struct {
    composite_case base;
    ig_resize resize;
    int numerator, denominator; /* of the scale on the axes after the channels */
} resize_case;

static void resize(kit *k, const test_case *head)
{
    const resize_case *self = (const resize_case *)head;
    ig_value *x = begin(k, &self->base);
    ig_resize attributes = self->resize;
    ig_type type = x->type;
    for (int axis = 2; axis < type.rank; axis++) {
        attributes.axes |= 1U << axis;
        if (self->denominator == 1) attributes.scales[axis] = (float)self->numerator;
        ig_dim stretched = ig_dim_affine(k->b->dims, type.dims[axis], self->numerator, 0);
        type.dims[axis] = ig_dim_div(k->b->dims, stretched, kit_dim(k, self->denominator));
    }
    end(k, &self->base, ig_resize_to(k->b, x, &attributes, type.dims));
}

// clang-format off
static const resize_case resizes[] = {
    {{{"resize nearest x2", FP16, resize}, "?2 16 ?5 ?6", 32}, {.mapping = IG_ASYMMETRIC, .rounding = IG_ROUND_DOWN}, 2, 1},
    {{{"resize nearest down", FP32, resize}, "?1 3 ?17 ?13", 0}, {.mapping = IG_HALF_PIXEL, .rounding = IG_HALF_UP}, 2, 3},
    {{{"resize linear x2", FP16, resize}, "?2 16 ?5 ?6", 20}, {IG_RESIZE_LINEAR, .mapping = IG_HALF_PIXEL}, 2, 1},
    {{{"resize linear corners", FP32 | FP16, resize}, "?1 3 ?7 ?9", 0}, {IG_RESIZE_LINEAR, .mapping = IG_ALIGN_CORNERS}, 7, 3},
    {{{"resize linear 3-D", FP32, resize}, "?1 2 ?3 ?4 ?5", 0}, {IG_RESIZE_LINEAR, .mapping = IG_PYTORCH_HALF_PIXEL}, 3, 2},
    {{{"resize cubic", FP32, resize}, "?1 2 ?6 ?7", 0}, {IG_RESIZE_CUBIC, .cubic_a = -0.75F, .exclude_outside = true}, 5, 2},
};
// clang-format on
const case_table resize_cases = CASE_TABLE(resizes);

typedef struct {
    composite_case base;
    unsigned axes;
} row_case;

static void softmax(kit *k, const test_case *head)
{
    const row_case *self = (const row_case *)head;
    end(k, &self->base, ig_softmax(k->b, begin(k, &self->base), self->axes));
}

static void norm(kit *k, const test_case *head)
{
    const row_case *self = (const row_case *)head;
    end(k, &self->base, ig_norm(k->b, begin(k, &self->base), self->axes, 1e-5F));
}

/* A scale and a shift for each channel, and an activation, as its epilogue. */
static void affine_norm(kit *k, const test_case *head)
{
    const row_case *self = (const row_case *)head;
    ig_value *x = begin(k, &self->base), *y = ig_norm(k->b, x, self->axes, 1e-5F);
    int64_t dims[] = {ig_dim_const_or(k->b->dims, x->type.dims[1], 0), 1, 1, 1};
    y = ig_binary(k->b, IG_MUL, y, kit_constant(k, x->type.rank - 1, dims, 1));
    end(k, &self->base,
        kit_relu(k, ig_binary(k->b, IG_ADD, y, kit_constant(k, x->type.rank - 1, dims, 1))));
}

static const row_case rows[] = {
    {{{"softmax inner", FP32 | FP16 | SMALL, softmax}, "?3 ?77", 0}, 2},
    {{{"softmax of pairs", FP32, softmax}, "?301 2", 0}, 2},
    {{{"softmax long", FP32, softmax}, "2 ?9001", 0}, 2},
    {{{"softmax channels", FP32 | FP16, softmax}, "?2 5 ?9 ?11", 0}, 2},
    {{{"norm inner", FP32 | BF16, norm}, "?2 ?5 96", 0}, 4},
    {{{"norm instance", FP16, norm}, "?2 16 ?11 ?12", 24}, 12},
    {{{"norm with epilogue", FP32 | FP16 | SMALL, affine_norm}, "?3 20", 0}, 2},
    {{{"norm of channels", FP16, affine_norm}, "?2 16 ?5 ?7", 192}, 2},
    {{{"norm of a volume", FP16, affine_norm}, "?1 8 ?17 ?20 ?19", 21}, 28},
    {{{"norm across a kept axis", FP32, norm}, "?6 5 ?33", 0}, 5},
    {{{"norm of one element", FP32, norm}, "1 1", 0}, 2},
    {{{"softmax outer long", FP32, softmax}, "?5003 3", 0}, 1},
};
const case_table row_cases = CASE_TABLE(rows);
