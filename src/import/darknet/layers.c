/* Every kind of section but [net] and [yolo]. */
#include "import/darknet/network.h"
#include "import/onnx/operators/activations.h"

#include <inttypes.h>
#include <string.h>

static const double BATCH_NORM_EPSILON = 1e-5;

static ig_value *activate(ig_darknet *net, ig_value *x, const char *otherwise)
{
    static const struct {
        const char *name, *formula;
        float factors[2], most;
    } KINDS[] = {{"leaky", "LeakyRelu", {0.1F}, 0}, {"logistic", "Sigmoid", {0}, 0},
                 {"relu", "Relu", {0}, 0},          {"relu6", "Relu", {0}, 6},
                 {"swish", "Swish", {1}, 0},        {"mish", "Mish", {0}, 0},
                 {"tanh", "Tanh", {1, 1}, 0},       {"elu", "Elu", {1}, 0}};
    const char *name = ig_darknet_word(net, "activation", otherwise);
    if (strcmp(name, "linear") == 0) return x;
    for (size_t i = 0; i < IG_COUNT(KINDS); i++) {
        if (strcmp(name, KINDS[i].name) != 0) continue;
        ig_expr e = {.b = &net->b};
        ig_reg y = ig_onnx_activation_named(KINDS[i].formula)
                       ->formula(&e, ig_expr_load(&e, x), KINDS[i].factors);
        if (KINDS[i].most != 0) y = ig_expr_with(&e, IG_MIN, y, KINDS[i].most);
        return ig_map(&e, y, &x->type);
    }
    return ig_darknet_fail(net, INGOT_UNSUPPORTED, "activation",
                           "is not supported; Ingot knows linear, leaky, logistic, relu, relu6, "
                           "swish, mish, tanh and elu");
}

static ig_window square_window(ig_darknet *net, int64_t size, int64_t dilation, int64_t before,
                               int64_t after)
{
    int64_t stride = ig_darknet_whole(net, "stride", 1, 1);
    ig_dim first = ig_dim_const(net->b.dims, before), last = ig_dim_const(net->b.dims, after);
    return (ig_window){2,
                       {size, size},
                       {ig_darknet_whole(net, "stride_y", stride, 1),
                        ig_darknet_whole(net, "stride_x", stride, 1)},
                       {dilation, dilation},
                       {first, first},
                       {last, last}};
}

static ig_value *by_channel(ig_builder *b, ig_value *values)
{
    return ig_reshape(b, values, 3, (ig_dim[]){values->type.dims[0], IG_ONE, IG_ONE});
}

static ig_value *add_convolution(ig_darknet *net)
{
    ig_builder *b = &net->b;
    ig_value *x = ig_darknet_previous(net);
    int64_t filters = ig_darknet_whole(net, "filters", 1, 1),
            groups = ig_darknet_whole(net, "groups", 1, 1),
            size = ig_darknet_whole(net, "size", 1, 1), channels = ig_darknet_size(net, x, 1);
    int64_t dilation = size == 1 ? 1 : ig_darknet_whole(net, "dilation", 1, 1);
    int64_t padding =
        dilation *
        (ig_darknet_whole(net, "pad", 0, 0) ? size / 2 : ig_darknet_whole(net, "padding", 0, 0));
    if (channels % groups || filters % groups)
        return ig_darknet_fail(net, INGOT_INVALID_FILE, "groups",
                               "must divide the %" PRId64 " channels and the %" PRId64 " filters",
                               channels, filters);
    ig_conv conv = {.window = square_window(net, size, dilation, padding, padding),
                    .groups = groups};
    int64_t kernel[] = {filters, channels / groups, size, size};
    ig_value *bias = ig_darknet_take_weights(net, "biases", 1, &filters);
    if (!ig_darknet_whole(net, "batch_normalize", 0, 0) && !ig_darknet_whole(net, "cbn", 0, 0)) {
        ig_value *weights = ig_darknet_take_weights(net, "weights", 4, kernel);
        return activate(net, ig_convolve(b, x, weights, bias, &conv), "logistic");
    }
    ig_value *scale = ig_darknet_take_weights(net, "scales", 1, &filters);
    ig_value *mean = ig_darknet_take_weights(net, "rolling_mean", 1, &filters);
    ig_value *variance = ig_darknet_take_weights(net, "rolling_variance", 1, &filters);
    ig_value *y =
        ig_convolve(b, x, ig_darknet_take_weights(net, "weights", 4, kernel), NULL, &conv);
    variance = ig_binary(b, IG_ADD, variance, ig_const_real(b, INGOT_FLOAT32, BATCH_NORM_EPSILON));
    scale = ig_binary(b, IG_DIV, scale, ig_unary(b, IG_SQRT, variance));
    bias = ig_binary(b, IG_SUB, bias, ig_binary(b, IG_MUL, mean, scale));
    y = ig_binary(b, IG_MUL, y, by_channel(b, scale));
    return activate(net, ig_binary(b, IG_ADD, y, by_channel(b, bias)), "logistic");
}

static ig_value *add_max_pool(ig_darknet *net)
{
    int64_t size = ig_darknet_whole(net, "size", ig_darknet_whole(net, "stride", 1, 1), 1);
    int64_t total = ig_darknet_whole(net, "padding", size - 1, 0);
    ig_pool pool = {IG_POOL_MAX, square_window(net, size, 1, total / 2, total - total / 2)};
    return ig_pool_over(&net->b, ig_darknet_previous(net), &pool, false);
}

static ig_value *add_global_mean(ig_darknet *net)
{
    ig_value *x = ig_darknet_previous(net);
    ig_pool pool = {.kind = IG_POOL_MEAN,
                    .window = {.rank = 2,
                               .taps = {ig_darknet_size(net, x, 2), ig_darknet_size(net, x, 3)},
                               .stride = {1, 1},
                               .dilation = {1, 1}}};
    return ig_pool_over(&net->b, x, &pool, false);
}

static ig_value *channels_of(ig_darknet *net, ig_value *x, int64_t first, int64_t count)
{
    ig_dims *pool = net->b.dims;
    return ig_slice(&net->b, x, 1, ig_dim_const(pool, first), ig_dim_const(pool, count), 1);
}

static bool check_same_grid(ig_darknet *net, const char *key, const ig_value *x, const ig_value *y)
{
    if (x->type.dims[2] != y->type.dims[2] || x->type.dims[3] != y->type.dims[3])
        ig_darknet_fail(net, INGOT_INVALID_FILE, key,
                        "joins maps of %" PRId64 "x%" PRId64 " and %" PRId64 "x%" PRId64
                        "; check that the width and the height in [net] are multiples of the "
                        "network's stride, which is usually 32",
                        ig_darknet_size(net, x, 3), ig_darknet_size(net, x, 2),
                        ig_darknet_size(net, y, 3), ig_darknet_size(net, y, 2));
    return ig_builder_ok(&net->b);
}

static ig_value *add_route(ig_darknet *net)
{
    int64_t groups = ig_darknet_whole(net, "groups", 1, 1),
            group = ig_darknet_whole(net, "group_id", 0, 0);
    if (group >= groups)
        return ig_darknet_fail(net, INGOT_INVALID_FILE, "group_id", "must be less than 'groups'");
    ig_value **parts;
    int count = ig_darknet_listed_layers(net, "layers", &parts);
    for (int i = 0; i < count && check_same_grid(net, "layers", parts[0], parts[i]); i++) {
        int64_t channels = ig_darknet_size(net, parts[i], 1);
        if (channels % groups)
            return ig_darknet_fail(net, INGOT_INVALID_FILE, "groups",
                                   "must divide the %" PRId64 " channels", channels);
        parts[i] = channels_of(net, parts[i], channels / groups * group, channels / groups);
    }
    if (!count) return &net->b.placeholder;
    return count == 1 ? parts[0] : ig_concat(&net->b, parts, count, 1);
}

/* Where the widths differ, only the leading channels that both have are added. */
static ig_value *add_shortcut(ig_darknet *net)
{
    ig_builder *b = &net->b;
    ig_value *y = ig_darknet_previous(net), **others;
    int count = ig_darknet_listed_layers(net, "from", &others);
    for (int i = 0; i < count && check_same_grid(net, "from", y, others[i]); i++) {
        int64_t own = ig_darknet_size(net, y, 1), other = ig_darknet_size(net, others[i], 1);
        int64_t shared = own < other ? own : other;
        ig_value *sum = ig_binary(b, IG_ADD, channels_of(net, y, 0, shared),
                                  channels_of(net, others[i], 0, shared));
        y = shared == own
                ? sum
                : ig_concat(b, (ig_value *[]){sum, channels_of(net, y, shared, own - shared)}, 2,
                            1);
    }
    return activate(net, y, "linear");
}

/* The layer before gates another: by channel for [scale_channels], and by element for [sam]. */
static ig_value *add_gate(ig_darknet *net)
{
    ig_value *gate = ig_darknet_previous(net), **gated;
    if (ig_darknet_listed_layers(net, "from", &gated) != 1)
        return ig_darknet_fail(net, INGOT_INVALID_FILE, "from", "must name one layer");
    ig_type wanted = gated[0]->type;
    if (strcmp(net->section->name, "sam") != 0) wanted.dims[2] = wanted.dims[3] = IG_ONE;
    if (!ig_same_shape(&gate->type, &wanted))
        return ig_darknet_fail(net, INGOT_INVALID_FILE, "from",
                               "names a layer that does not fit the one before");
    return activate(net, ig_binary(&net->b, IG_MUL, gated[0], gate), "linear");
}

static ig_value *add_upsample(ig_darknet *net)
{
    ig_builder *b = &net->b;
    if (ig_darknet_real(net, "stride", 2) < 0)
        return ig_darknet_fail(net, INGOT_UNSUPPORTED, "stride",
                               "would scale down, which is not supported");
    ig_value *x = ig_darknet_previous(net);
    int64_t stride = ig_darknet_whole(net, "stride", 2, 1);
    ig_resize resize = {.mode = IG_RESIZE_NEAREST,
                        .mapping = IG_ASYMMETRIC,
                        .rounding = IG_ROUND_DOWN,
                        .axes = 1 << 2 | 1 << 3,
                        .scales = {[2] = (float)stride, [3] = (float)stride}};
    ig_type type = x->type;
    for (int axis = 2; axis < 4; axis++)
        type.dims[axis] = ig_dim_affine(b->dims, type.dims[axis], stride, 0);
    ig_value *y = ig_resize_to(b, x, &resize, type.dims);
    double scale = ig_darknet_real(net, "scale", 1);
    return scale == 1 ? y : ig_binary(b, IG_MUL, y, ig_const_real(b, INGOT_FLOAT32, scale));
}

ig_value *ig_darknet_add_layer(ig_darknet *net)
{
    static const struct {
        const char *name, *alias;
        ig_value *(*add)(ig_darknet *);
    } KINDS[] = {{"convolutional", "conv", add_convolution},
                 {"maxpool", "max", add_max_pool},
                 {"avgpool", "avg", add_global_mean},
                 {"route", NULL, add_route},
                 {"shortcut", NULL, add_shortcut},
                 {"scale_channels", NULL, add_gate},
                 {"sam", NULL, add_gate},
                 {"upsample", NULL, add_upsample},
                 {"dropout", NULL, ig_darknet_previous},
                 {"yolo", NULL, ig_darknet_add_head}};
    const char *name = net->section->name;
    for (size_t i = 0; i < IG_COUNT(KINDS); i++)
        if (strcmp(name, KINDS[i].name) == 0 ||
            (KINDS[i].alias && strcmp(name, KINDS[i].alias) == 0)) {
            ig_darknet_check_keys(net, KINDS[i].name);
            return KINDS[i].add(net);
        }
    return ig_darknet_fail(net, INGOT_UNSUPPORTED, NULL,
                           "is not supported; Ingot knows convolutional, maxpool, avgpool, route, "
                           "shortcut, scale_channels, sam, upsample, dropout and yolo");
}
