"""Graphs that TensorFlow itself makes and runs."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow.python.grappler import tf_optimizer

v1 = tf.compat.v1
RNG = np.random.default_rng(0)


def freeze(function, shape):
    """The file's bytes, and a function that gives TensorFlow's own outputs."""
    traced = tf.function(function, autograph=False).get_concrete_function(tf.TensorSpec(shape))
    frozen = convert_variables_to_constants_v2(traced)
    graph = frozen.graph.as_graph_def().SerializeToString()
    return graph, lambda x: [y.numpy() for y in tf.nest.flatten(frozen(tf.constant(x)))]


def run(graph, feed, x, outputs):
    with tf.Graph().as_default():
        tf.import_graph_def(v1.GraphDef.FromString(graph), name="")
        with v1.Session() as session:
            return session.run([f"{name}:0" for name in outputs], {f"{feed}:0": x})


def tidied(graph, outputs):
    """As tools leave a graph: with its constants folded and its identities taken out."""
    with tf.Graph().as_default() as imported:
        tf.import_graph_def(v1.GraphDef.FromString(graph), name="")
        for name in outputs:
            imported.add_to_collection("train_op", imported.get_operation_by_name(name))
        config = v1.ConfigProto()
        config.graph_options.rewrite_options.optimizers.extend(["constfold", "dependency"])
        return tf_optimizer.OptimizeGraph(config, v1.train.export_meta_graph()).SerializeToString()


def weights(*shape):
    return tf.constant(RNG.standard_normal(shape, np.float32))


def with_statistics(model):
    """Keras starts biases and batch norms at values that do nothing."""
    for variable in model.weights:
        if len(variable.shape) == 1:
            variable.assign(variable + RNG.uniform(-0.3, 0.3, variable.shape).astype(np.float32))
    return model


def classifier(name, pictures):
    """Its batch norms are fitted to the pictures, which would else fade away with depth."""
    keras.utils.set_random_seed(0)
    options = {"weights": None, "input_shape": (96, 96, 3), "classes": 10}
    model = with_statistics(
        getattr(keras.applications, name)(classifier_activation=None, **options)
    )
    for layer in model.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
    model(pictures, training=True)
    return model


def segmenter():
    """An encoder, a pyramid of dilated convolutions and a decoder, for any size."""
    keras.utils.set_random_seed(0)

    def block(x, layer):
        return layers.ReLU(6)(layers.BatchNormalization()(layer(x)))

    picture = keras.Input((None, None, 3))
    fine = block(picture, layers.Conv2D(8, 3, padding="same"))
    x = block(layers.MaxPooling2D()(fine), layers.SeparableConv2D(16, 3, 2, padding="same"))
    x = x + block(x, layers.DepthwiseConv2D(3, padding="same", dilation_rate=2))
    pyramid = [block(x, layers.Conv2D(8, 3, padding="same", dilation_rate=r)) for r in (1, 3, 6)]
    x = layers.Dropout(0.1)(layers.Concatenate()(pyramid))
    x = block(x, layers.Conv2DTranspose(8, 3, 2, padding="same"))
    both = [layers.UpSampling2D(interpolation=kind)(x) for kind in ("bilinear", "nearest")]
    x = layers.Conv2D(5, 1, activation="softmax")(layers.Concatenate()([*both, fine]))
    return with_statistics(keras.Model(picture, x))


def elements(x):
    names = (
        "abs ceil cos erf erfc exp floor negative rint round sigmoid sign sin softplus square tanh"
    )
    y, whole = x[..., :1], tf.cast(x * 9, tf.int32)
    return [
        *(getattr(tf.math, name)(x) for name in names.split()),
        *(
            f(x)
            for f in (tf.nn.elu, tf.nn.selu, tf.nn.softsign, tf.nn.silu, tf.nn.gelu, tf.nn.relu)
        ),
        *(f(x * x + 1) for f in (tf.math.rsqrt, tf.math.log, tf.sqrt, tf.math.reciprocal)),
        tf.nn.relu6(9 * x),
        tf.nn.leaky_relu(x, 0.3),
        tf.clip_by_value(x, -0.5, 0.2),
        tf.raw_ops.ClipByValue(t=x, clip_value_min=-0.5, clip_value_max=0.2),
        tf.math.squared_difference(x, y),
        tf.add_n([x, x, x * y]),
        tf.abs(x) ** y,
        tf.math.divide_no_nan(x, tf.round(y)),
        whole // -4,
        whole % -4,
        whole // 3,
        x // 0.25,
        tf.where((x > y) & ~(x >= 1) | (x <= -1), x, y),
        tf.not_equal(whole, 2),
        tf.ones_like(x),
        v1.where(x[:, 0, 0, 0] < x[0, 0, 0, 0] + 0.01, x, tf.zeros_like(x)),
        tf.cast(tf.cast(x, tf.float16), tf.float32),
    ]


def reductions(x):
    scale, shift, mean, variance = weights(4), weights(4), weights(4), tf.exp(weights(4))
    rows = tf.reshape(x, [-1, 4])
    return [
        *(f(x, [1, -2]) for f in (tf.reduce_mean, tf.reduce_sum, tf.reduce_max, tf.reduce_min)),
        tf.reduce_prod(x, 3, keepdims=True),
        tf.reduce_sum(x, []),
        tf.reduce_mean(x),
        tf.reduce_all(x > -1, 3),
        tf.reduce_any(x > 1, 1),
        tf.argmax(x, 3),
        tf.argmin(x, 1, tf.int32),
        tf.nn.softmax(x),
        tf.nn.log_softmax(x, 1),
        *tf.math.top_k(x, 2),
        v1.nn.fused_batch_norm(x, scale, shift, mean, variance, is_training=False)[0],
        v1.nn.fused_batch_norm(x, scale, shift)[0],
        tf.nn.lrn(x, 1, 2.0, 0.3, 0.75),
        tf.nn.bias_add(tf.transpose(x, [0, 3, 1, 2]), shift, "NCHW"),
        tf.nn.l2_normalize(x, -1),
        tf.matmul(rows, weights(3, 4), transpose_b=True),
        tf.matmul(rows, rows, transpose_a=True),
        tf.matmul(x, x, adjoint_b=True),
        tf.einsum("nhwc,cd->nhd", x, weights(4, 3)),
    ]


def moves(x):
    pads, size = [[0, 0], [1, 2], [3, 0], [0, 1]], tf.shape(x)
    blocks = tf.space_to_batch(x, [2, 3], [[1, 1], [0, 3]])
    return [
        x[:, 1:-1, ::2],
        x[..., ::-1],
        x[-1, None, ..., 1],
        x[:, 4:1:-2, -3:],
        x[:, : size[1] // 2],
        tf.slice(x, [0, 1, 2, 0], [-1, 2, -1, 3]),
        tf.reverse(x, [1, -1]),
        tf.gather(x, [3, 0, 1], axis=2),
        *tf.unstack(x, axis=3),
        *tf.split(x, 2, 3),
        *tf.split(x, [1, -1, 1], 3),
        tf.stack([x, -x], -2),
        tf.concat([x, x], -1),
        tf.tile(x, [1, 2, 1, 3]),
        tf.squeeze(x[:, :1], 1),
        tf.expand_dims(x, -1),
        tf.reshape(x, [size[0], -1]),
        tf.transpose(x),
        tf.broadcast_to(x[:, :1], size),
        tf.pad(x, pads),
        tf.pad(x, pads, constant_values=2),
        tf.pad(x, pads, "REFLECT"),
        tf.pad(x, pads, "SYMMETRIC"),
        tf.nn.depth_to_space(x, 2),
        tf.nn.space_to_depth(x, 3),
        blocks,
        tf.batch_to_space(blocks, [3, 2], [[0, 1], [1, 0]]),
        *tf.identity_n([x + 1, x + 2]),
        tf.range(size[1]),
        tf.fill(size[:2], 3.0),
        tf.size(x) + tf.rank(x),
        tf.stop_gradient(x) * 2,
    ]


def windows(x):
    found, volume = [], tf.reshape(x, [-1, 3, 2, 9, 4])
    for padding in ("SAME", "VALID"):
        found += [
            tf.nn.conv2d(x, weights(3, 2, 4, 5), [2, 3], padding),
            tf.nn.conv2d(x, weights(1, 1, 4, 5), 2, padding),
            tf.nn.conv2d(x, weights(3, 3, 2, 6), 1, padding),
            tf.nn.conv2d(x, weights(2, 3, 4, 5), 1, padding, dilations=[2, 1]),
            tf.nn.atrous_conv2d(x, weights(2, 3, 4, 5), 3, padding),
            tf.nn.depthwise_conv2d(x, weights(3, 3, 4, 2), [1, 2, 2, 1], padding),
            tf.nn.conv1d(x[:, 0], weights(3, 4, 2), 2, padding),
            tf.nn.conv3d(volume, weights(2, 2, 3, 4, 3), [1, 1, 1, 2, 1], padding),
            *(f(x, [3, 2], 2, padding) for f in (tf.nn.max_pool2d, tf.nn.avg_pool2d)),
            *(f(volume, 2, 2, padding) for f in (tf.nn.max_pool3d, tf.nn.avg_pool3d)),
        ]
    batch = tf.shape(x)[0]
    for kernel, height, width, padding in [
        (3, 12, 17, "SAME"),
        (1, 12, 17, "SAME"),
        (4, 14, 21, "VALID"),
    ]:
        kernels = weights(kernel, kernel, 3, 4)
        found.append(tf.nn.conv2d_transpose(x, kernels, [batch, height, width, 3], 2, padding))
    return [
        *found,
        tf.nn.conv2d(x, weights(3, 3, 4, 2), 1, [[0, 0], [0, 2], [1, 3], [0, 0]]),
        tf.nn.conv3d_transpose(volume, weights(2, 2, 2, 3, 4), [batch, 6, 4, 18, 3], 2),
    ]


def resizes(x):
    return [
        resize(x, size, align_corners=corners, half_pixel_centers=centres)
        for resize in (v1.image.resize_bilinear, v1.image.resize_nearest_neighbor)
        for size in ([12, 18], [14, 33], [5, 1], [6, 9], [11, 17])
        for corners, centres in [(False, False), (True, False), (False, True)]
    ]
