/* Builds Pytorch-UNet layer by layer from its weights, and saves an engine that takes any size.
 * `ingot build` knows this network already; start from here for one that it does not know.
 *
 *     build_unet WEIGHTS ENGINE */
#include <ingot/ingot.h>

#include <stdio.h>

enum { DEPTH = 4, KEY_BYTES = 128 };

static ingot_network *net;
static ingot_weights *weights;

/* NULL if the file has no such entry. */
static const ingot_weight_info *entry(const char *module, const char *field)
{
    char key[2 * KEY_BYTES];
    snprintf(key, sizeof key, "%s.%s", module, field);
    return ingot_weights_find(weights, key);
}

static ingot_tensor *weight(const char *module, const char *field, const ingot_shape *shape)
{
    char key[2 * KEY_BYTES];
    snprintf(key, sizeof key, "%s.%s", module, field);
    return ingot_add_weight(net, weights, key, shape);
}

static int64_t channels(ingot_tensor *x)
{
    return ingot_tensor_shape(net, x).dims[1];
}

static ingot_tensor *conv(const char *module, ingot_tensor *x, int size)
{
    /* A .wts file has no shapes. The -1 stands for as many filters as there are values for. */
    ingot_tensor *filters =
        weight(module, "weight", &(ingot_shape){4, {-1, channels(x), size, size}});
    ingot_tensor *bias = entry(module, "bias") ? weight(module, "bias", NULL) : NULL;
    return ingot_add_conv(net, x, filters, bias, ingot_square_window(size, 1, size / 2), 1);
}

static ingot_tensor *double_conv(const char *block, ingot_tensor *x)
{
    for (int first = 0; first <= 3; first += 3) {
        char module[KEY_BYTES];
        snprintf(module, sizeof module, "%s.double_conv.%d", block, first);
        x = conv(module, x, 3);
        snprintf(module, sizeof module, "%s.double_conv.%d", block, first + 1);
        x = ingot_add_batch_norm(net, x, weight(module, "weight", NULL),
                                 weight(module, "bias", NULL), weight(module, "running_mean", NULL),
                                 weight(module, "running_var", NULL), 1e-5F);
        x = ingot_add_activation(net, INGOT_RELU, x);
    }
    return x;
}

static ingot_tensor *enlarge(const char *module, ingot_tensor *x)
{
    if (!entry(module, "weight"))
        return ingot_add_upsample(net, INGOT_RESIZE_LINEAR_ALIGN_CORNERS, x, 2);
    ingot_tensor *filters = weight(module, "weight", &(ingot_shape){4, {channels(x), -1, 2, 2}});
    return ingot_add_transposed_conv(net, x, filters, weight(module, "bias", NULL),
                                     ingot_square_window(2, 2, 0), 1);
}

/* No call needs checking: the network keeps its first error for the build. */
static void add_layers(void)
{
    ingot_tensor_info picture = {"data",
                                 INGOT_FLOAT32,
                                 {4, {INGOT_DYNAMIC, 3, INGOT_DYNAMIC, INGOT_DYNAMIC}},
                                 {"batch", NULL, "height", "width"}};
    ingot_tensor *x = double_conv("inc", ingot_add_input(net, &picture)), *skips[DEPTH];
    char block[KEY_BYTES / 2];
    for (int level = 1; level <= DEPTH; level++) {
        skips[level - 1] = x;
        snprintf(block, sizeof block, "down%d.maxpool_conv.1", level);
        x = double_conv(block,
                        ingot_add_pool(net, INGOT_POOL_MAX, x, ingot_square_window(2, 2, 0)));
    }
    for (int level = 1; level <= DEPTH; level++) {
        ingot_tensor *skip = skips[DEPTH - level];
        snprintf(block, sizeof block, "up%d.up", level);
        x = ingot_add_pad_like(net, enlarge(block, x), skip);
        snprintf(block, sizeof block, "up%d.conv", level);
        x = double_conv(block, ingot_add_concat(net, (ingot_tensor *[]){skip, x}, 2, 1));
    }
    ingot_network_add_output(net, "logits", conv("outc.conv", x, 1));
}

int main(int argc, char **argv)
{
    ingot_error error = {INGOT_INVALID_ARGUMENT, "usage: build_unet WEIGHTS ENGINE"};
    ingot_engine *engine = NULL;
    ingot_status status = argc == 3 ? ingot_weights_load(argv[1], &weights, &error) : error.status;
    if (status == INGOT_OK) status = ingot_network_create(&net, &error);
    if (status == INGOT_OK) add_layers();
    if (status == INGOT_OK) status = ingot_engine_build(net, NULL, &engine, &error);
    if (status == INGOT_OK) status = ingot_engine_save(engine, argv[2], &error);
    if (status != INGOT_OK) fprintf(stderr, "build_unet: %s\n", error.message);
    ingot_engine_free(engine);
    ingot_network_free(net);
    ingot_weights_free(weights);
    return status != INGOT_OK;
}
