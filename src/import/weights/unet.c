/* The U-Net of the Pytorch-UNet project, of any depth and widths. */
#include "graph/neural.h"
#include "import/weights/assembler.h"

enum { MAX_DEPTH = 16, TAPS = 3 };
static const double EPSILON = 1e-5;

/* Twice a convolution, a batch norm and a ReLU; `owner` is the name that its result gets. */
static ig_value *double_conv(ig_assembler *a, const char *owner, const char *inner, ig_value *x)
{
    for (int first = 0; first <= 3; first += 3) {
        const char *conv = ig_key(a, "%s%s.double_conv.%d", owner, inner, first);
        const char *norm = ig_key(a, "%s%s.double_conv.%d", owner, inner, first + 1);
        x = ig_conv_module(a, conv, x, ig_key_count(a, norm, "weight"),
                           ig_module_window(a, TAPS, 1, 1));
        x = ig_activate(&a->b, ig_norm_module(a, norm, x, EPSILON), "Relu", 0);
    }
    ig_add_name(&a->b, owner, x);
    return x;
}

static ig_value *down(ig_assembler *a, int level, ig_value *x)
{
    const char *module = ig_key(a, "down%d", level);
    ig_begin_source(&a->b, module, "MaxPool2d");
    x = ig_pool_over(&a->b, x, &(ig_pool){IG_POOL_MAX, ig_module_window(a, 2, 2, 0)}, false);
    return double_conv(a, module, ".maxpool_conv.1", x);
}

static ig_value *enlarge(ig_assembler *a, const char *module, ig_value *x, bool transposed)
{
    ig_begin_source(&a->b, module, transposed ? "ConvTranspose2d" : "Upsample");
    if (!transposed) return ig_doubled(a, x, IG_RESIZE_LINEAR, IG_ALIGN_CORNERS);
    int64_t filters = ig_key_count(a, module, "bias");
    ig_value *weights =
        ig_key_value(a, module, "weight", (ingot_shape){4, {ig_channels_of(a, x), filters, 2, 2}});
    ig_value *bias = ig_key_value(a, module, "bias", (ingot_shape){1, {filters}});
    ig_conv conv = {.window = ig_module_window(a, 2, 2, 0), .groups = 1, .transposed = true};
    return ig_convolve(&a->b, x, weights, bias, &conv);
}

static ig_value *up(ig_assembler *a, int level, ig_value *x, ig_value *skip, bool transposed)
{
    x = enlarge(a, ig_key(a, "up%d.up", level), x, transposed);
    x = ig_concat(&a->b, (ig_value *[]){skip, ig_pad_like(&a->b, x, &skip->type)}, 2, 1);
    return double_conv(a, ig_key(a, "up%d", level), ".conv", x);
}

static int find_depth(ig_assembler *a)
{
    int depth = MAX_DEPTH;
    while (depth > 1 && !ig_has_key(a, ig_key(a, "up%d", depth), "conv.double_conv.0.weight") &&
           !ig_has_key(a, ig_key(a, "down%d", depth), "maxpool_conv.1.double_conv.0.weight"))
        depth--;
    return depth;
}

/* The blocks' convolutions all have a bias, or none has; one that is lost must not pass for 0. */
static void require_biases_alike(ig_assembler *a, int depth)
{
    const char *with = NULL, *without = NULL;
    for (int i = 0; i < 2 * (2 * depth + 1); i++) {
        int block = i / 2;
        const char *owner = block == 0       ? "inc"
                            : block <= depth ? ig_key(a, "down%d.maxpool_conv.1", block)
                                             : ig_key(a, "up%d.conv", block - depth);
        const char *conv = ig_key(a, "%s.double_conv.%d", owner, i % 2 * 3);
        *(ig_has_key(a, conv, "bias") ? &with : &without) = conv;
    }
    if (with && without) ig_key_count(a, without, "bias");
}

void ig_assemble_unet(ig_assembler *a)
{
    ig_builder *b = &a->b;
    int depth = find_depth(a);
    bool transposed = ig_has_key(a, "up1.up", "weight") || ig_has_key(a, "up1.up", "bias");
    int64_t channels = ig_key_count(a, "inc.double_conv.0", "weight") / TAPS / TAPS /
                       ig_key_count(a, "inc.double_conv.1", "weight");
    ig_value *x = ig_picture_input(a, channels ? channels : 1), *skips[MAX_DEPTH];
    for (int axis = 2; axis < 4; axis++)
        ig_add_guard(b, IG_GUARD_AT_MOST, ig_dim_const(b->dims, 1 << depth), x->type.dims[axis],
                     ig_key(a, "this U-Net needs at least %d pixels a side", 1 << depth), &x->type,
                     NULL);
    x = double_conv(a, "inc", "", x);
    for (int level = 1; level <= depth; level++) {
        skips[level - 1] = x;
        x = down(a, level, x);
    }
    for (int level = 1; level <= depth; level++)
        x = up(a, level, x, skips[depth - level], transposed);
    x = ig_conv_module(a, "outc.conv", x, ig_key_count(a, "outc.conv", "bias"),
                       ig_module_window(a, 1, 1, 0));
    require_biases_alike(a, depth);
    ig_ignore_key(a, "", "mask_values");
    ig_add_output(b, "logits", x);
    ig_add_metadata(b, "architecture", transposed ? "U-Net, transposed" : "U-Net, bilinear");
}
