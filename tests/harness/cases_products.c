#include "harness/cases.h"

#include <math.h>

typedef struct {
    test_case head;
    const char *input;
    kit_conv conv;
} conv_case;

static ig_value *convolve_input(kit *k, const test_case *head)
{
    const conv_case *self = (const conv_case *)head;
    return kit_convolve(k, kit_input(k, INGOT_FLOAT32, self->input), &self->conv);
}

static void inner(kit *k, const test_case *self)
{
    kit_finish_inside(k, kit_relu(k, convolve_input(k, self)));
}

static void last(kit *k, const test_case *self)
{
    kit_output(k, convolve_input(k, self));
}

#define WINDOW(...) .window = {__VA_ARGS__}
#define PADDED .own_padding = true

// clang-format off
static const conv_case convs[] = {
    {{"conv many tiles", TF32 | FP16 | HEAVY, inner}, "5 16 127 129", {32, WINDOW(.taps = {1})}},
    {{"conv deep 3x3", EVERY | HEAVY, inner}, "1 512 7 7", {64, WINDOW(.taps = {3})}},
    {{"conv deep 1x1", TF32 | FP16 | HEAVY, inner}, "1 2048 7 7", {136, WINDOW(.taps = {1})}},
    {{"conv 3x3", EVERY | SMALL, inner}, "?2 16 ?7 ?5", {32, WINDOW(.taps = {3})}},
    {{"conv for mma tiles", TF32 | FP16 | SMALL, last}, "?1 21 ?5 ?4", {37, WINDOW(.taps = {3})}},
    {{"conv many squares", FP16 | HEAVY, inner}, "3 8 250 203", {24, WINDOW(.taps = {3})}},
    {{"conv many pairs", FP16 | HEAVY, inner}, "2 8 117 115", {130, WINDOW(.taps = {1})}},
    {{"conv wide 3x3", FP16, inner}, "?2 72 ?11 ?10", {384, WINDOW(.taps = {3})}},
    {{"conv wide 3-D", FP16, inner}, "?1 32 ?3 ?9 ?5", {256, WINDOW(.taps = {3})}},
    {{"conv 1 pixel", FP32 | FP16, inner}, "?1 320 1 1", {255, WINDOW(.taps = {1})}},
    {{"conv 63 pixels", FP32 | TF32 | FP16, inner}, "?1 64 ?7 ?9", {272, WINDOW(.taps = {1})}},
    {{"conv 64 pixels", FP16, inner}, "?1 128 ?8 ?8", {64, WINDOW(.taps = {1})}},
    {{"conv 65 pixels", FP32 | TF32 | FP16, inner}, "?1 72 ?5 ?13", {255, WINDOW(.taps = {1})}},
    {{"conv 127 pixels", FP16, inner}, "?1 24 1 ?127", {7, WINDOW(.taps = {3})}},
    {{"conv 129 pixels", FP16, inner}, "?3 32 ?43 1", {64, WINDOW(.taps = {3, 1})}},
    {{"conv 256 pixels", FP32 | TF32 | FP16, inner}, "?4 5 ?8 ?8", {32, WINDOW(.taps = {3})}},
    {{"conv 259 pixels", FP32, inner}, "?1 320 ?7 ?37", {7, WINDOW(.taps = {1})}},
    {{"conv 3x3 of 64", FP32 | TF32 | FP16, inner}, "?2 64 ?9 ?8", {32, WINDOW(.taps = {3})}},
    {{"conv 3x3 of 72", FP32 | TF32 | FP16, inner}, "?1 72 ?6 ?5", {64, WINDOW(.taps = {3})}},
    {{"conv 3x3 of 1", FP16, inner}, "?2 1 ?12 ?11", {7, WINDOW(.taps = {3})}},
    {{"conv 1 filter", FP16, inner}, "?2 128 ?9 ?10", {1, WINDOW(.taps = {3})}},
    {{"conv 1x1 stride 2", FP32 | TF32 | FP16, inner}, "?2 64 ?13 ?14", {64, WINDOW(.stride = {2})}},
    {{"conv 3x3 stride 2", FP32 | TF32 | FP16, inner}, "?2 32 ?15 ?16", {32, WINDOW(.taps = {3}, .stride = {2})}},
    {{"conv dilated", FP32 | TF32 | FP16, inner}, "?1 24 ?13 ?11", {32, WINDOW(.taps = {3}, .dilation = {2, 3})}},
    {{"conv dilated past the edges", FP16, inner}, "?1 16 ?9 ?10", {7, WINDOW(.taps = {3}, .dilation = {36})}},
    {{"conv stride 9", FP16, inner}, "?1 16 ?30 ?21", {7, WINDOW(.taps = {2}, .stride = {9, 1})}},
    {{"conv uneven padding", FP32 | TF32 | FP16, inner}, "?2 24 ?11 ?14",
     {32, WINDOW(.taps = {2, 5}, .stride = {3, 2}, PADDED, .before = {0, 3}, .after = {2, 1})}},
    {{"conv padded 1x1", FP16, inner}, "?2 32 ?5 ?6", {32, WINDOW(PADDED, .before = {1, 2}, .after = {2, 0})}},
    {{"conv unpadded", FP16, inner}, "?1 16 ?12 ?13", {32, WINDOW(.taps = {5, 3}, PADDED)}},
    {{"conv 1-D", FP32 | FP16, inner}, "?2 24 ?141", {32, WINDOW(.taps = {5}, .stride = {2}, .dilation = {2})}},
    {{"conv 3-D", FP32 | FP16, inner}, "?2 16 ?5 ?6 ?7", {7, WINDOW(.taps = {3}, .stride = {1, 2, 1})}},
    {{"conv 3-D dilated", FP16, inner}, "?1 5 ?9 ?8 ?7", {5, WINDOW(.taps = {3}, .dilation = {4})}},
    {{"conv 3-D of 1", FP32, inner}, "?1 1 ?6 ?8 ?9", {5, WINDOW(.taps = {3})}},
    {{"conv 3-D of 19", FP32, inner}, "?2 19 ?3 ?6 ?9", {21, WINDOW(.taps = {2, 3, 3}, .stride = {2, 1, 1})}},
    {{"conv 3x3 in blocks", FP32 | HEAVY, inner}, "2 16 23 26", {70, WINDOW(.taps = {3}, PADDED, .before = {2, 0}, .after = {0, 3})}},
    {{"conv output dilated", FP32, last}, "?1 16 ?11 ?14", {9, WINDOW(.taps = {3}, .dilation = {3, 2})}},
    {{"conv long narrow rows", FP32 | HEAVY, inner}, "2 3 7 300", {11, WINDOW(.taps = {3, 2}, .stride = {2, 1}, .dilation = {2, 5})}},
    {{"conv narrow in the padding", FP32, last}, "?1 6 ?5 ?4", {4, WINDOW(.taps = {2}, PADDED, .before = {3, 7}, .after = {0, 9})}},
    {{"conv output", FP32 | TF32 | FP16, last}, "?2 32 ?9 ?7", {255, WINDOW(.taps = {1})}},
    {{"conv output 3x3", FP32 | FP16, last}, "?2 16 ?12 ?8", {1, WINDOW(.taps = {3})}},
    {{"conv 2 groups", FP16, inner}, "?1 128 ?6 ?7", {64, WINDOW(.taps = {3}), .groups = 2}},
    {{"conv 8 groups", FP32 | FP16, inner}, "?2 32 ?7 ?6", {32, WINDOW(.taps = {3}), .groups = 8}},
    {{"conv odd groups", FP32, inner}, "?2 15 ?7 ?6", {21, WINDOW(.taps = {3}, .stride = {2}), .groups = 3}},
    {{"conv 1x1 of 8", FP32, inner}, "?2 8 ?23 ?27", {8, WINDOW(.taps = {1})}},
    {{"conv 1x1 of 3 to 4", FP32, inner}, "?1 3 ?7 ?19", {4, WINDOW(.taps = {1})}},
    {{"conv 1x1 of 2 to 1", FP32, last}, "?3 2 ?9 ?11", {1, WINDOW(.taps = {1})}},
    {{"conv 1x1 of 5 as output", FP32, last}, "?2 5 ?6 ?9", {3, WINDOW(.taps = {1})}},
    {{"conv 1x1 of 4 stride 2", FP32, inner}, "?2 4 ?6 ?9", {4, WINDOW(.stride = {2})}},
    {{"depthwise long rows", FP16, inner}, "?2 40 ?3 ?35", {40, WINDOW(.taps = {3}), .groups = 40}},
    {{"depthwise long rows of 8", FP32, inner}, "?1 8 ?4 ?50", {8, WINDOW(.taps = {5}, .stride = {2}), .groups = 8}},
    {{"depthwise of 8 as output", FP32, last}, "?1 8 ?2 ?40",
     {8, WINDOW(.taps = {5}, PADDED, .before = {2, 3}, .after = {2, 0}), .groups = 8}},
    {{"depthwise long rows as output", FP32, last}, "?1 19 ?2 ?33", {19, WINDOW(.taps = {5}), .groups = 19}},
    {{"depthwise of many channels", FP16 | HEAVY, inner}, "1 1100 2 20", {1100, WINDOW(.taps = {3}), .groups = 1100}},
    {{"depthwise in the padding", FP32, inner}, "?1 16 ?2 ?3",
     {16, WINDOW(.taps = {3}, PADDED, .before = {4, 13}, .after = {3, 21}), .groups = 16}},
    {{"depthwise 3x3", EVERY | SMALL, inner}, "?2 24 ?7 ?6", {24, WINDOW(.taps = {3}), .groups = 24}},
    {{"depthwise 5x5 stride 2", FP32 | FP16, inner}, "?1 72 ?15 ?18", {72, WINDOW(.taps = {5}, .stride = {2}), .groups = 72}},
    {{"depthwise large", FP32 | FP16, inner}, "?2 20 45 ?81", {20, WINDOW(.taps = {3}, .stride = {2}, .dilation = {2, 1}), .groups = 20}},
    {{"depthwise of 8", FP16, inner}, "?2 8 ?5 ?32", {8, WINDOW(.taps = {3, 5}, .dilation = {1, 3}), .groups = 8}},
    {{"depthwise 7x7", FP16, inner}, "?2 16 ?9 ?14", {16, WINDOW(.taps = {7}), .groups = 16}},
    {{"depthwise uneven padding", FP16, inner}, "?1 32 ?20 ?22",
     {32, WINDOW(.taps = {3}, .stride = {2}, PADDED, .after = {1, 1}), .groups = 32}},
    {{"depthwise dilated output", FP32, last}, "?2 5 ?9 ?11", {5, WINDOW(.taps = {3}, .dilation = {2}), .groups = 5}},
    {{"depthwise multiplier", FP32 | FP16, inner}, "?1 16 ?9 ?8", {48, WINDOW(.taps = {3}), .groups = 16}},
    {{"depthwise 1-D", FP16, inner}, "?2 16 ?33", {16, WINDOW(.taps = {7}), .groups = 16}},
    {{"depthwise 3-D", FP16, inner}, "?1 16 ?4 ?5 ?6", {16, WINDOW(.taps = {3}), .groups = 16}},
    {{"transposed 2x2", FP16, inner}, "?2 32 ?5 ?6", {16, WINDOW(.taps = {2}, .stride = {2}), .transposed = true}},
    {{"transposed 4x4", FP16, inner}, "?1 24 ?5 ?6", {7, WINDOW(.taps = {4}, .stride = {2}), .transposed = true}},
    {{"transposed 3x3 with taps of zeroes", FP32, inner}, "?1 48 ?5 ?6", {40, WINDOW(.taps = {3}, .stride = {2}), .transposed = true}},
    {{"transposed with a panel to a phase", FP32 | BF16, inner}, "?1 64 ?4 ?5", {32, WINDOW(.taps = {3}, .stride = {2}), .transposed = true}},
    {{"transposed with phases of zeroes", FP32, inner}, "?2 32 ?9", {64, WINDOW(.taps = {2}, .stride = {3}, .dilation = {4}), .transposed = true}},
    {{"transposed 3x3 with output padding", FP32, last}, "?2 5 ?4 ?6",
     {7, WINDOW(.taps = {3}, .stride = {2, 3}, PADDED, .before = {1, 0}, .after = {0, -1}), .transposed = true}},
    {{"transposed groups dilated", FP32, last}, "?1 16 ?9",
     {6, WINDOW(.taps = {3}, .stride = {2}, .dilation = {2}), .groups = 2, .transposed = true}},
    {{"transposed 3-D", FP16, inner}, "?1 16 ?3 ?4 ?5", {8, WINDOW(.taps = {2}, .stride = {2}), .transposed = true}},
    {{"stem 7x7/2", FP32 | TF32 | FP16, inner}, "?2 3 ?23 ?26", {64, WINDOW(.taps = {7}, .stride = {2})}},
    {{"stem 6x6/2", FP16, inner}, "?1 3 ?24 ?28", {32, WINDOW(.taps = {6}, .stride = {2})}},
    {{"stem 3x3/1", FP16, inner}, "?2 3 ?13 ?15", {64, WINDOW(.taps = {3})}},
    {{"stem 3x3/2", FP16 | SMALL, inner}, "?1 3 ?11 ?14", {16, WINDOW(.taps = {3}, .stride = {2})}},
    {{"stem 16x16/16", FP16, inner}, "?2 3 ?48 ?35", {64, WINDOW(.taps = {16}, .stride = {16}, PADDED)}},
};
// clang-format on
const case_table conv_cases = CASE_TABLE(convs);

static ig_value *features(kit *k)
{
    return kit_input(k, INGOT_FLOAT32, "?2 24 ?9 ?8");
}

static ig_value *silu(kit *k, ig_value *x)
{
    return ig_binary(k->b, IG_MUL, x, ig_unary(k->b, IG_SIGMOID, x));
}

static void residual(kit *k, const test_case *self)
{
    (void)self;
    ig_value *x = features(k);
    kit_finish_inside(k, kit_relu(k, ig_binary(k->b, IG_ADD, kit_pointwise(k, x, 24), x)));
}

static ig_value *hard_swish(kit *k, ig_value *x)
{
    ig_value *gate = kit_with(k, IG_MIN, kit_relu(k, kit_with(k, IG_ADD, x, 0.5)), 1);
    return ig_binary(k->b, IG_MUL, x, gate);
}

static void hard_swishes(kit *k, const test_case *self)
{
    (void)self;
    ig_value *x = kit_input(k, k->real, "?2 88 ?7 ?9");
    x = hard_swish(k, kit_pointwise(k, x, 88));
    ig_value *y = hard_swish(k, ig_binary(k->b, IG_ADD, kit_pointwise(k, x, 88), x));
    kit_conv depthwise = {88, {.taps = {5}}, .groups = 88};
    kit_finish_inside(k, hard_swish(k, kit_convolve(k, y, &depthwise)));
}

static void silu_then_residual(kit *k, const test_case *self)
{
    (void)self;
    ig_value *x = kit_relu(k, kit_pointwise(k, features(k), 72));
    kit_finish_inside(k, ig_binary(k->b, IG_ADD, silu(k, kit_pointwise(k, x, 72)), x));
}

static void gelu(kit *k, const test_case *self)
{
    (void)self;
    ig_value *x = kit_with(k, IG_MUL, kit_pointwise(k, features(k), 40), 3);
    ig_value *gate =
        kit_with(k, IG_ADD, ig_unary(k->b, IG_ERF, kit_with(k, IG_DIV, x, M_SQRT2)), 1);
    kit_finish_inside(k, kit_with(k, IG_MUL, ig_binary(k->b, IG_MUL, x, gate), 0.5));
}

static void depthwise_residual(kit *k, const test_case *self)
{
    (void)self;
    ig_value *x = features(k);
    ig_value *y = kit_convolve(k, x, &(kit_conv){24, WINDOW(.taps = {3}), .groups = 24});
    kit_finish_inside(k, ig_binary(k->b, IG_ADD, silu(k, y), x));
}

/* Residuals that are finished in registers, and those that are not. */
static void thin_residuals(kit *k, const test_case *self)
{
    (void)self;
    for (int channels = 2; channels <= 16; channels *= 2) {
        ig_value *x =
            kit_relu(k, kit_pointwise(k, kit_input(k, INGOT_FLOAT32, "?2 3 ?3 ?29"), channels));
        kit_conv depthwise = {channels, WINDOW(.taps = {3}), .groups = channels};
        x = kit_relu(k, ig_binary(k->b, IG_ADD, kit_pointwise(k, x, channels), x));
        x = ig_binary(k->b, IG_ADD, kit_convolve(k, x, &depthwise), x);
        kit_finish_inside(k, ig_binary(k->b, IG_ADD, silu(k, kit_pointwise(k, x, channels)), x));
    }
}

/* A slope for each channel, then a gate for each picture and channel. */
static void per_channel(kit *k, const test_case *self)
{
    (void)self;
    ig_value *y = kit_pointwise(k, features(k), 39);
    ig_value *sloped = ig_binary(k->b, IG_MUL, y, kit_constant(k, 3, (int64_t[]){39, 1, 1}, 1));
    ig_value *gate = kit_input(k, INGOT_FLOAT32, "?2 39 1 1");
    kit_finish_inside(k, ig_binary(k->b, IG_MUL, ig_binary(k->b, IG_MAX, y, sloped), gate));
}

static void coordinates(kit *k, const test_case *self)
{
    (void)self;
    ig_value *y = kit_pointwise(k, features(k), 21);
    ig_expr e = {.b = k->b};
    ig_reg sum = ig_expr_load(&e, y);
    for (int axis = 0; axis < y->type.rank; axis++) {
        ig_reg coordinate = ig_expr_coord(&e, INGOT_FLOAT32, axis);
        sum =
            ig_expr_binary(&e, IG_ADD, sum, ig_expr_with(&e, IG_MUL, coordinate, 0.1 * (axis + 1)));
    }
    kit_output(k, ig_map(&e, sum, &y->type));
}

/* As a quantized convolution: whole operands, whose sums every precision must give exactly. */
static void whole_sums(kit *k, const test_case *self)
{
    (void)self;
    ig_value *x = ig_unary(k->b, IG_ROUND, kit_with(k, IG_MUL, features(k), 255));
    ig_value *weights =
        ig_unary(k->b, IG_ROUND, kit_constant(k, 4, (int64_t[]){40, 24, 3, 3}, 255));
    ig_conv conv = {.window = kit_window_of(k, &(kit_window){.taps = {3}}, x), .groups = 1};
    kit_output(k, ig_cast(k->b, ig_convolve(k->b, x, weights, NULL, &conv), INGOT_INT32));
}

/* As a step of a recurrent layer: a product, plus a row that is chosen at run time. */
static void fetched_addend(kit *k, const test_case *self)
{
    (void)self;
    ig_value *y = kit_pointwise(k, kit_input(k, INGOT_FLOAT32, "?3 24"), 24);
    ig_value *table = kit_input(k, INGOT_FLOAT32, "?5 ?3 24");
    ig_value *row = ig_broadcast(k->b, kit_input(k, INGOT_INT64, "1"), 2, y->type.dims);
    ig_expr e = {.b = k->b};
    ig_reg at[3] = {ig_expr_load(&e, row)};
    for (int axis = 0; axis < 2; axis++) at[1 + axis] = ig_expr_coord(&e, INGOT_INT64, axis);
    ig_reg addend = ig_expr_fetch(&e, table, at);
    kit_output(k, ig_map(&e, ig_expr_binary(&e, IG_ADD, ig_expr_load(&e, y), addend), &y->type));
}

static void concat_in_place(kit *k, const test_case *self)
{
    (void)self;
    ig_value *parts[3];
    parts[0] = kit_relu(k, kit_pointwise(k, kit_input(k, INGOT_FLOAT32, "?1 16 ?7 ?5"), 24));
    parts[1] = kit_relu(k, kit_pointwise(k, parts[0], 8));
    parts[2] = kit_relu(k, kit_pointwise(k, parts[1], 13));
    kit_finish_inside(k, ig_concat(k->b, parts, 3, 1));
}

static void concat_misaligned(kit *k, const test_case *self)
{
    (void)self;
    ig_value *parts[3] = {features(k)};
    parts[1] = kit_relu(k, kit_pointwise(k, parts[0], 7));
    parts[2] = kit_relu(k, kit_pointwise(k, parts[1], 32));
    kit_finish_inside(k, ig_concat(k->b, parts, 3, 1));
}

static void concat_output(kit *k, const test_case *self)
{
    (void)self;
    ig_value *parts[2] = {kit_pointwise(k, features(k), 7)};
    parts[1] = kit_pointwise(k, parts[0], 32);
    kit_output(k, ig_concat(k->b, parts, 2, 1));
}

static void siblings(kit *k, const test_case *self)
{
    (void)self;
    ig_value *x = features(k);
    ig_value *left = silu(k, kit_pointwise(k, x, 64)), *right = silu(k, kit_pointwise(k, x, 32));
    ig_value *parts[] = {kit_relu(k, kit_pointwise(k, left, 16)), right};
    kit_finish_inside(k, ig_concat(k->b, parts, 2, 1));
}

static void channel_slice(kit *k, const test_case *self)
{
    (void)self;
    ig_value *y = kit_relu(k, kit_pointwise(k, features(k), 64));
    ig_value *aligned = ig_slice(k->b, y, 1, kit_dim(k, 16), kit_dim(k, 24), 1);
    kit_finish_inside(k, kit_relu(k, kit_pointwise(k, aligned, 8)));
    kit_finish_inside(k, ig_slice(k->b, y, 1, kit_dim(k, 3), kit_dim(k, 20), 2));
}

static void narrow_model(kit *k, const test_case *self)
{
    (void)self;
    ig_value *x = ig_cast(k->b, kit_input(k, INGOT_FLOAT16, "?2 24 ?9 ?8"), INGOT_FLOAT32);
    kit_output(k, ig_copy(k->b, kit_pointwise(k, x, 19), INGOT_FLOAT16));
}

static const test_case fusions[] = {
    {"epilogue residual", FP32 | TF32 | FP16 | SMALL, residual},
    {"epilogue hard swish", FP32 | FP16, hard_swishes},
    {"epilogue silu and residual", FP16, silu_then_residual},
    {"epilogue gelu", FP16, gelu},
    {"epilogue depthwise residual", FP16, depthwise_residual},
    {"epilogue thin residuals", FP32 | BF16, thin_residuals},
    {"epilogue per channel", FP32 | FP16, per_channel},
    {"epilogue coordinates", FP16, coordinates},
    {"epilogue whole sums", EVERY | EXACT, whole_sums},
    {"epilogue fetch", FP32 | TF32 | FP16, fetched_addend},
    {"concat in place", FP32 | FP16 | SMALL, concat_in_place},
    {"concat misaligned", FP16, concat_misaligned},
    {"concat output", FP32, concat_output},
    {"siblings", FP16, siblings},
    {"conv of a channel slice", FP16, channel_slice},
    {"conv with fp16 ends", FP16, narrow_model},
};
const case_table fusion_cases = CASE_TABLE(fusions);

typedef struct {
    test_case head;
    const char *left, *right; /* as stored; a NULL `right` is a constant with `columns` */
    int columns;
    bool left_transposed, right_transposed, with_epilogue;
} matmul_case;

static void product(kit *k, const test_case *head)
{
    const matmul_case *self = (const matmul_case *)head;
    ig_value *left = kit_input(k, INGOT_FLOAT32, self->left), *right;
    if (self->left_transposed) left = ig_swap_last_axes(k->b, left);
    if (self->right) {
        right = kit_input(k, INGOT_FLOAT32, self->right);
    } else {
        int64_t depth = ig_dim_const_or(k->b->dims, left->type.dims[left->type.rank - 1], 0);
        int64_t dims[2];
        dims[self->right_transposed] = depth;
        dims[!self->right_transposed] = self->columns;
        right = kit_constant(k, 2, dims, 3 / sqrt((double)depth));
    }
    ig_value *y =
        ig_matmul(k->b, left, self->right_transposed ? ig_swap_last_axes(k->b, right) : right);
    if (self->with_epilogue) {
        ig_value *bias = kit_constant(k, 1, &(int64_t){self->columns}, 1);
        y = kit_relu(k, ig_binary(k->b, IG_ADD, y, bias));
    }
    kit_output(k, y);
}

// clang-format off
static const matmul_case matmuls[] = {
    {{"matmul constant", FP32 | FP16, product}, "?67 72", .columns = 130},
    {{"matmul classifier", FP32 | FP16, product}, "?1 512", .columns = 250, .right_transposed = true, .with_epilogue = true},
    {{"matmul constant batched", FP16, product}, "?3 ?11 37", .columns = 24},
    {{"matmul constant left transposed", FP32, product}, "40 ?19", .columns = 33, .left_transposed = true},
    {{"matmul run-time", EVERY | SMALL, product}, "?19 ?21", .right = "?21 ?17"},
    {{"matmul run-time large", FP32, product}, "?130 ?67", .right = "?67 ?129"},
    {{"matmul run-time transposed", FP16, product}, "?2 3 32 ?21", .right = "?2 3 ?70 32", .left_transposed = true, .right_transposed = true},
    {{"matmul broadcast batch", FP32, product}, "?2 1 ?9 16", .right = "3 16 24", .columns = 24, .with_epilogue = true},
    {{"matmul vector", FP16, product}, "?45 300", .right = "300 1"},
    {{"matmul of depth 0", FP32, product}, "?3 ?0", .right = "?0 5"},
};
// clang-format on
const case_table matmul_cases = CASE_TABLE(matmuls);
