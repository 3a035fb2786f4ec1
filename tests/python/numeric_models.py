"""More families for operator_models: functions, searches, norms, quantization and patterns."""

from itertools import product

import numpy as np
from onnx import TensorProto

from operator_models import IMAGE, family, size_of, with_axes


@family(18)
def functions_and_bits(m):
    x = m.input(IMAGE)
    for name in [
        "Sin",
        "Cos",
        "Tan",
        "Asin",
        "Acos",
        "Atan",
        "Sinh",
        "Cosh",
        "Asinh",
        "Acosh",
        "Atanh",
        "Shrink",
    ]:
        m.out(name, x)
    infinite = m.op("Div", x, m.op("Round", x))
    for positive, negative in product((0, 1), repeat=2):
        m.out("IsInf", infinite, detect_positive=positive, detect_negative=negative)
    i, j = m.input(["H", "W"], np.int32), m.input(["W"], np.int32)
    for name in ("BitwiseAnd", "BitwiseOr", "BitwiseXor"):
        m.out(name, i, m.op("BitwiseNot", j))
    m.out("Shrink", i, bias=1.5, lambd=2.5)
    m.out("Pow", i, m.op("Abs", j))
    u, v = m.input(["H", "W"], np.uint32), m.input(["W"], np.uint32)
    m.out("BitShift", m.op("BitShift", u, np.uint32(29), direction="LEFT"), v, direction="RIGHT")


@family(11, 18)
def searches_and_losses(m):
    x = m.input(IMAGE)
    tied = m.op("Round", x)
    m.out("ArgMax", tied)
    m.out("ArgMin", tied, axis=1, keepdims=0)
    m.out("Hardmax", tied)
    m.out("Hardmax", tied, axis=2)
    with_axes(m, 18, "ReduceLogSum", m.op("Abs", x), [1, -1])
    with_axes(m, 18, "ReduceLogSumExp", m.op("Mul", x, 100.0), [2], keepdims=0)
    if m.opset < 12:
        return
    for name in ("ArgMax", "ArgMin"):
        m.out(name, tied, axis=-1, select_last_index=1)
    labels, weights = m.op("ArgMax", m.input(IMAGE), axis=1, keepdims=0), np.abs(m.values(4))
    for reduction in ("none", "sum", "mean"):
        m.out("NegativeLogLikelihoodLoss", x, labels, weights, reduction=reduction, ignore_index=2)
    m.out("SoftmaxCrossEntropyLoss", x, labels, outputs=2)


@family(18)
def lp_and_local_norms(m):
    x = m.input(IMAGE)
    for p in (1, 2):
        m.out("LpNormalization", m.op("Relu", x), axis=p, p=p)
    m.out("GlobalLpPool", x, p=3)
    m.out("LpPool", x, kernel_shape=[2, 3], auto_pad="SAME_LOWER", strides=[2, 1], p=1)
    m.out("LpPool", x, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 1, 0], ceil_mode=1)
    m.out("LRN", x, size=3, alpha=0.5, bias=2.0)
    m.out("MeanVarianceNormalization", x)
    m.out("MeanVarianceNormalization", x, axes=[2, 3])


@family(23)
def rms_norm(m):
    x = m.input(IMAGE)
    m.out("RMSNormalization", x, m.input(["W"]))
    m.out("RMSNormalization", x, m.input(["H", "W"]), axis=2, epsilon=0.5)


@family(10, 21)
def quantization(m):
    x = m.input(IMAGE)
    m.out("DequantizeLinear", m.out("QuantizeLinear", m.op("Floor", x), 2.0, np.int8(127)), 0.3)
    m.out("DequantizeLinear", m.input(["W"], np.int32), 0.25)
    if m.opset == 10:
        return
    m.out("DequantizeLinear", *m.out("DynamicQuantizeLinear", x, outputs=3))
    m.out("DynamicQuantizeLinear", m.op("Mul", x, 0.0), outputs=3)
    by_channel = np.abs(m.values(4)) / 50, m.values(4, dtype=np.int8)
    m.out("DequantizeLinear", m.out("QuantizeLinear", x, *by_channel), *by_channel)
    rows, blocks = m.input(["H", 5]), {"axis": -1, "block_size": 2}
    by_block = m.op("Abs", m.input(["H", 3])), m.input(["H", 3], np.int16)
    quantized = m.out("QuantizeLinear", rows, *by_block, **blocks)
    m.out("DequantizeLinear", quantized, *by_block, **blocks)


@family(10)
def integer_products(m):
    x, zero = m.input(IMAGE, np.uint8), np.uint8(3)
    weights, window = m.values(6, 2, 3, 2, dtype=np.uint8), {"group": 2, "pads": [1, 0, 2, 1]}
    m.out("ConvInteger", x, weights, m.input([], np.uint8), zero, strides=[2, 1], **window)
    scales, zeroes, bias = np.abs(m.values(6)), np.full(6, zero), m.values(6, dtype=np.int32)
    m.out("QLinearConv", x, 0.3, zero, weights, scales, zeroes, 0.11, zero, bias, **window)
    y, zeroes = m.input(["W", 6], np.uint8), m.values(6, dtype=np.uint8)
    m.out("MatMulInteger", x, y)
    m.out("MatMulInteger", x, y, zero, zeroes)
    m.out("QLinearMatMul", x, 0.3, zero, y, scales, zeroes, 0.11, np.uint8(100))


@family(17)
def patterns(m):
    x, matrix = m.input(IMAGE), m.input(["H", "W"], np.int64)
    width = m.op("Squeeze", size_of(m, x, 3))
    m.out("EyeLike", matrix)
    m.out("EyeLike", matrix, k=-2, dtype=TensorProto.FLOAT)
    m.out("Trilu", x)
    m.out("Trilu", matrix, m.input([], np.int64), upper=0)
    m.out("OneHot", matrix, width, m.input([2]), axis=1)
    m.out("OneHot", matrix, 4, [2, 7])
    for name, periodic in product(("HannWindow", "HammingWindow", "BlackmanWindow"), (0, 1)):
        m.out(name, width, periodic=periodic)
    m.out("MelWeightMatrix", width, 64, 8000, 20.0, 3800.0)
    m.out("MelWeightMatrix", 40, 64, 16000, 0.0, 8000.0)


def recurrent_layer(m, op_type, x, lengths=None, given="B", **attributes):
    """`given` names the optional inputs: B, h, c and P."""
    gates, states = {"RNN": (1, 1), "GRU": (3, 1), "LSTM": (4, 2)}[op_type]
    hidden, ways = 5, 2 if attributes.get("direction") == "bidirectional" else 1
    weights = [m.values(ways, gates * hidden, size) / 3 for size in (4, hidden)]
    biases = m.values(ways, 2 * gates * hidden) if "B" in given else None
    first = [m.input([ways, "W", hidden]) if name in given else None for name in "hc"[:states]]
    peepholes = [m.values(ways, 3 * hidden)] if "P" in given else []
    operands = [x, *weights, biases, lengths, *first, *peepholes]
    m.out(op_type, *operands, hidden_size=hidden, outputs=1 + states, **attributes)


@family(7, 14)
def recurrent_layers(m):
    x, both = m.input(["H", "W", 4]), {"direction": "bidirectional"}
    draws = m.op("Cast", m.input(["W"], np.uint8), to=TensorProto.FLOAT)
    lengths = m.op("Cast", m.op("Mul", draws, 0.7), to=TensorProto.INT32)
    if m.opset == 7:
        for op_type in ("RNN", "GRU", "LSTM"):
            recurrent_layer(m, op_type, x, given="")
        return
    # For an empty sequence, ONNX Runtime 1.24's RNN gives a stale state. Its later releases give 0.
    not_empty = m.op("Max", lengths, np.int32(1))
    recurrent_layer(m, "RNN", x, not_empty, "Bh", activations=["Relu", "Softsign"], **both)
    recurrent_layer(m, "GRU", x, lengths, "Bh", linear_before_reset=1, **both)
    recurrent_layer(m, "GRU", x, direction="reverse", clip=0.5)
    recurrent_layer(m, "LSTM", x, lengths, "BhcP", **both)
    recurrent_layer(m, "LSTM", x, given="Bc", input_forget=1, clip=0.7)
    names = ["HardSigmoid", "Softsign", "ScaledTanh", "Sigmoid", "LeakyRelu", "Affine"]
    factors = {"activation_alpha": [0.3, 0.9, 0.1, 0.5], "activation_beta": [0.4, 1.2, 0.1]}
    recurrent_layer(m, "LSTM", x, activations=names, **factors, **both)


@family(17)
def determinants(m):
    m.out("Det", m.input(["N", 2, "W", "W"]))
    m.out("Det", m.op("Round", m.input(["H", 3, 3])))
    m.out("Det", m.input([1, 1]))


@family(15)
def batch_statistics(m):
    parameters = [m.values(4), m.values(4), m.values(4), np.abs(m.values(4))]
    for shape in (IMAGE, ["H", 4]):
        x = m.input(shape)
        m.out("BatchNormalization", x, *parameters, training_mode=1, momentum=0.7, outputs=3)
