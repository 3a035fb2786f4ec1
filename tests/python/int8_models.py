"""Small networks to quantize, and ways to look at the result."""

import json

import numpy as np
import onnx

import support
from onnx_support import Model

SHAPE = 3, 16, 16


def conv(m, x, channels, filters, taps, gain=1.0, **attributes):
    weights = m.values(filters, channels, taps, taps) * gain / np.sqrt(channels * taps * taps)
    operands = weights.astype(np.float32), m.values(filters) * np.float32(0.1)
    return m.op("Conv", x, *operands, pads=[taps // 2] * 4, **attributes)


def save(m, folder, name="model"):
    path = folder / f"{name}.onnx"
    onnx.save(onnx.shape_inference.infer_shapes(m.proto()), path)
    return path


def residual_net(folder, batch="batch"):
    """Bytes can pass through its residual, its pool and its concatenation."""
    m = Model()
    x = m.op("Relu", conv(m, m.input([batch, *SHAPE]), 3, 16, 3, name="stem"))
    inner = m.op("Relu", conv(m, x, 16, 8, 1, name="block.narrow"))
    x = m.op("Relu", m.op("Add", conv(m, inner, 8, 16, 3, name="block.wide"), x))
    pooled = m.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    strided = m.op("Relu", conv(m, x, 16, 8, 3, strides=[2, 2], name="down"))
    x = m.op("Relu", conv(m, m.op("Concat", pooled, strided, axis=1), 24, 12, 1, name="mix"))
    m.out("Gemm", m.op("Flatten", x), m.values(768, 10) / np.float32(28), m.values(10), name="head")
    return save(m, folder)


def lopsided_net(folder):
    """One channel of `frail`'s input is huge and ignored, so 8 bits lose all the others."""
    m = Model()
    x = conv(m, m.input([1, *SHAPE]), 3, 8, 3, name="first")
    gains = np.array([1000, *[1] * 7], np.float32).reshape(8, 1, 1)
    x = m.op("Mul", m.op("Relu", x), gains)
    x = m.op("Conv", x, m.values(8, 8, 1, 1) * (gains == 1), name="frail")
    m.out("Identity", conv(m, m.op("Relu", x), 8, 4, 1, name="last"))
    return save(m, folder, "lopsided")


def samples(count, seed=0):
    return np.random.default_rng(seed).standard_normal((count, *SHAPE)).astype(np.float32)


def saved(path, array):
    np.save(path, array)
    return path


def report(device, command, *args):
    return json.loads(support.succeeded(device.ingot(command, *args, "--json")).stdout)


def int8_share(device, model, *flags):
    flops = report(device, "inspect", model, *flags)["flops_by_precision"]
    return flops.get("int8", 0) / sum(flops.values())


def shortcut_net(folder, stride, narrow=8, gain=1.0):
    """A block that ends in the sum of two 1x1 layers, whose inputs have different zero points."""
    m = Model()
    x = conv(m, m.input(["batch", *SHAPE]), 3, 40, 3, name="stem")
    inner = m.op("Relu", conv(m, x, 40, narrow, 3, strides=[stride] * 2, name="narrow"))
    shortcut = conv(m, x, 40, 32, 1, gain, strides=[stride] * 2, name="shortcut")
    x = m.op("Relu", m.op("Add", conv(m, inner, narrow, 32, 1, name="wide"), shortcut))
    m.out("Identity", conv(m, x, 32, 4, 1, name="last"))
    return save(m, folder, "shortcut")
