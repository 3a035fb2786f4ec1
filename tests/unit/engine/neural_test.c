/* The layers of neural networks, and named weights, against values worked out by hand. They are the
 * importer's nodes, which the harness runs on every device. */
#include "trial.h"

#include <math.h>

#define FLOATS(t, shape, ...)                                                                      \
    ingot_add_constant((t).net, INGOT_FLOAT32, &(shape), (float[]){__VA_ARGS__})

static ingot_tensor *flat(trial *t, ingot_tensor **parts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        parts[i] = ingot_add_reshape(t->net, parts[i], &SHAPE(0, -1));
    return ingot_add_concat(t->net, parts, count, 1);
}
#define OUTPUT_FLAT(t, ...)                                                                        \
    output(&(t), flat(&(t), (ingot_tensor *[]){__VA_ARGS__},                                       \
                      sizeof((ingot_tensor *[]){__VA_ARGS__}) / sizeof(ingot_tensor *)))

static ingot_tensor *counting(trial *t, ingot_shape shape)
{
    return input(t, INGOT_FLOAT32, shape, (float[]){1, 2, 3, 4, 5, 6, 7, 8, 9});
}

static void activations(void **state)
{
    trial t = begin(state);
    ingot_tensor *x = input(&t, INGOT_FLOAT32, SHAPE(1, 3), (float[]){-1, 2, 7}), *parts[10];
    for (int kind = 0; kind < 8; kind++) parts[kind] = ingot_add_activation(t.net, kind, x);
    parts[8] = ingot_add_leaky_relu(t.net, x, 0.25F);
    parts[9] =
        ingot_add_prelu(t.net, ingot_add_unary(t.net, INGOT_NEG, x), FLOATS(t, SHAPE(3), 9, 2, 3));
    output(&t, flat(&t, parts, IG_COUNT(parts)));
    run(&t);
    EXPECT(&t.outputs[0], 0, 2, 7, 0, 2, 6, -0.2689, 1.7616, 6.9936, -0.3034, 1.9440, 7, -0.1587,
           1.9545, 7, 0.3133, 2.1269, 7.0009, 0.3333, 0.8333, 1, -0.3333, 1.6667, 7, -0.25, 2, 7, 1,
           -4, -21);
}

static void products(void **state)
{
    trial t = begin(state);
    ingot_tensor *x = counting(&t, SHAPE(1, 2, 4));
    ingot_tensor *taps = FLOATS(t, SHAPE(2, 1, 2), 1, 10, -1, 1);
    ingot_window window = {1, .size = {2}, .stride = {2}, .dilation = {2}, .pad_before = {1}};
    output(&t, ingot_add_conv(t.net, x, taps, FLOATS(t, SHAPE(2), 0.5F, 0), window, 2));
    window = (ingot_window){1, {2}, {2}, {1}, .pad_before = {1}, .pad_after = {-1}};
    output(&t, ingot_add_transposed_conv(t.net, x, taps, NULL, window, 1));
    OUTPUT_FLAT(t,
                ingot_add_linear(t.net, x, FLOATS(t, SHAPE(2, 4), 1, 0, 0, 1, 0, 1, 0, 0),
                                 FLOATS(t, SHAPE(2), 10, 20)),
                ingot_add_matmul(t.net, x, ingot_add_transpose(t.net, x, (int[]){0, 2, 1})));
    run(&t);
    EXPECT(&t.outputs[0], 20.5, 42.5, 6, 2);
    EXPECT(&t.outputs[1], 15, -4, 26, -4, 37, -4, 48, 0);
    EXPECT(&t.outputs[2], 15, 22, 23, 26, 30, 70, 70, 174);
}

static void pools_and_norms(void **state)
{
    trial t = begin(state);
    ingot_tensor *x = counting(&t, SHAPE(1, 2, 2, 2)), *pools[6];
    for (int op = 0; op < 3; op++) {
        pools[op] = ingot_add_pool(t.net, op, x, ingot_square_window(3, 2, 1));
        pools[3 + op] = ingot_add_global_pool(t.net, op, x);
    }
    output(&t, flat(&t, pools, IG_COUNT(pools)));
    ingot_tensor *pair = FLOATS(t, SHAPE(2), 2, 3), *variance = FLOATS(t, SHAPE(2), 3, 8);
    OUTPUT_FLAT(t, ingot_add_scale(t.net, x, pair, NULL),
                ingot_add_batch_norm(t.net, x, pair, variance, pair, variance, 1));
    OUTPUT_FLAT(t, ingot_add_norm(t.net, x, -1, 0), ingot_add_group_norm(t.net, x, 2, 2.75F),
                ingot_add_reduce(t.net, INGOT_REDUCE_MEAN, x, 1));
    run(&t);
    EXPECT(&t.outputs[0], 4, 8, 2.5, 6.5, 10.0 / 9, 26.0 / 9, 4, 8, 2.5, 6.5, 2.5, 6.5);
    EXPECT(&t.outputs[1], 2, 4, 6, 8, 15, 18, 21, 24, 2, 3, 4, 5, 10, 11, 12, 13);
    EXPECT(&t.outputs[2], -1, 1, -1, 1, -1, 1, -1, 1, -0.75, -0.25, 0.25, 0.75, -0.75, -0.25, 0.25,
           0.75, 3, 4, 5, 6);
}

static void padding_and_resizing(void **state)
{
    trial t = begin(state);
    ingot_tensor *x = counting(&t, SHAPE(1, 1, 3)), *parts[5];
    for (int mode = 0; mode < 3; mode++)
        parts[mode] = ingot_add_pad(t.net, mode, x, (int64_t[]){0, 0, 2}, (int64_t[]){0, 0, -1});
    ingot_tensor *ends = ingot_add_strided_slice(t.net, x, -1, 0, 2);
    ingot_tensor *five = ingot_add_resize(t.net, INGOT_RESIZE_NEAREST, ends, (int64_t[]){5});
    parts[3] = ingot_add_pad_like(t.net, ends, five);
    parts[4] = ingot_add_resize_like(t.net, INGOT_RESIZE_LINEAR_ALIGN_CORNERS, ends, five);
    output(&t, flat(&t, parts, 5));
    output(&t, five);
    for (int mode = 0; mode < 5; mode++) parts[mode] = ingot_add_upsample(t.net, mode, ends, 2);
    output(&t, flat(&t, parts, 5));
    run(&t);
    EXPECT(&t.outputs[0], 0, 0, 1, 2, 1, 1, 1, 2, 3, 2, 1, 2, 0, 1, 3, 0, 0, 1, 1.5, 2, 2.5, 3);
    EXPECT(&t.outputs[1], 1, 1, 1, 3, 3);
    EXPECT(&t.outputs[2], 1, 1, 3, 3, 1, 1.5, 2.5, 3, 1, 1.6667, 2.3333, 3, 0.7891, 1.4531, 2.5469,
           3.2109, 1, 1.6296, 2.3704, 3);
}

static void operators_of_onnx(void **state)
{
    trial t = begin(state);
    ingot_tensor *x = counting(&t, SHAPE(1, 4, 1, 2)), *results[2];
    ingot_attribute shuffle[] = {{"blocksize", INGOT_INT64, {0}, (int64_t[]){2}},
                                 {"mode", INGOT_UINT8, {1, {3}}, "CRD"}};
    ingot_add_operator(t.net, "DepthToSpace", 13, &x, 1, shuffle, 2, results, 1);
    output(&t, results[0]);
    ingot_tensor *operands[] = {counting(&t, SHAPE(1, 1, 1)), FLOATS(t, SHAPE(1, 4, 1), 0, 0, 0, 1),
                                FLOATS(t, SHAPE(1, 4, 1), 0, 0, 0, 0), NULL};
    ingot_attribute cell[] = {
        {"hidden_size", INGOT_INT64, {0}, (int64_t[]){1}},
        {"activations", INGOT_UINT8, {2, {3, 8}}, (char[][8]){"Sigmoid", "Tanh", "Relu"}}};
    ingot_add_operator(t.net, "LSTM", 14, operands, 4, cell, 2, results, 2);
    output(&t, results[1]);
    run(&t);
    EXPECT(&t.outputs[0], 1, 3, 2, 4, 5, 7, 6, 8);
    EXPECT(&t.outputs[1], tanh(1) / 4);

    ingot_add_operator(t.net, "Relu", 14, &x, 1, cell, 1, results, 1);
    FAILS(ingot_network_status(t.net, &err), INGOT_UNSUPPORTED, "attribute 'hidden_size'");
    assert_null(results[0]);
    t = begin(state);
    ingot_add_operator(t.net, "Guess", 14, NULL, 0, NULL, 0, results, 1);
    FAILS(ingot_network_status(t.net, &err), INGOT_UNSUPPORTED, "(Guess): Ingot has no such");
}

static void a_window_has_no_default_stride(void **state)
{
    trial t = begin(state);
    ingot_window window = {2, .size = {2, 2}, .dilation = {1, 1}};
    assert_null(ingot_add_pool(t.net, INGOT_POOL_MAX, counting(&t, SHAPE(1, 2, 2, 2)), window));
    FAILS(ingot_network_status(t.net, &err), INGOT_INVALID_ARGUMENT, "strides must be from 1");
}

static void named_weights(void **state)
{
    trial t = begin(state);
    const char text[] = "2\nfc.weight 4 3f800000 40000000 40400000 40800000\nfc.bias 0\n";
    write_file(t.f->path, text, sizeof text - 1);
    ingot_weights *weights;
    OK(ingot_weights_load(t.f->path, &weights, &err));
    OK(ingot_weights_set(weights, "fc.bias", INGOT_FLOAT64, &SHAPE(2), (double[]){10, 20}, &err));
    assert_int_equal(ingot_weights_count(weights), 2);
    assert_int_equal(ingot_weights_at(weights, 0)->count, 4);
    assert_true(ingot_weights_find(weights, "fc.bias")->has_shape);
    ingot_tensor *matrix = ingot_add_weight(t.net, weights, "fc.weight", &SHAPE(-1, 2));
    assert_int_equal(ingot_tensor_shape(t.net, matrix).dims[0], 2);
    output(&t, ingot_add_linear(t.net, counting(&t, SHAPE(1, 2)), matrix,
                                ingot_add_weight(t.net, weights, "fc.bias", NULL)));
    run(&t);
    EXPECT(&t.outputs[0], 15, 31);
    ingot_add_linear(t.net, counting(&t, SHAPE(1, 3)), matrix, NULL);
    FAILS(ingot_network_status(t.net, &err), INGOT_INVALID_ARGUMENT, "node 'fc' (linear)");

    OK(ingot_weights_set(weights, "fc.bias", INGOT_FLOAT32, &SHAPE(2), (float[]){0, 1}, &err));
    ingot_engine *refitted;
    OK(ingot_engine_refit(t.f->engine, weights, NULL, &refitted, &err));
    ingot_context *context;
    float y[2];
    OK(ingot_context_create(refitted, &context, &err));
    ingot_engine_free(refitted);
    OK(ingot_context_set_shape(context, 0, &SHAPE(1, 2), &err));
    OK(ingot_context_bind_input(context, 0, t.inputs[0].data, sizeof y, INGOT_MEMORY_HOST, &err));
    OK(ingot_context_bind_output(context, 0, y, sizeof y, INGOT_MEMORY_HOST, &err));
    OK(ingot_context_run(context, &err));
    ingot_context_free(context);
    assert_true(y[0] == 5 && y[1] == 12);
    OK(ingot_context_run(t.f->context, &err));
    EXPECT(&t.outputs[0], 15, 31);

    t = begin(state);
    assert_null(ingot_add_weight(t.net, weights, "fc.weight", &SHAPE(3, -1)));
    FAILS(ingot_network_status(t.net, &err), INGOT_INVALID_ARGUMENT,
          "'fc.weight' has 4 values, but the shape [3, -1] needs a multiple of 3");
    ingot_weights_free(weights);
    write_file(t.f->path, relu_model.data, relu_model.size);
    FAILS(ingot_weights_load(t.f->path, &weights, &err), INGOT_INVALID_FILE, "it is an ONNX model");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(activations),          TEST(products),          TEST(pools_and_norms),
        TEST(padding_and_resizing), TEST(operators_of_onnx), TEST(a_window_has_no_default_stride),
        TEST(named_weights),
    };
    return run_on_the_cpu(tests, IG_COUNT(tests));
}
