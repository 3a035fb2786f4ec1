"""On the CPU a depthwise layer and the pointwise one after it run together, band by band."""

import numpy as np
import pytest

import cli_models
import support
from onnx_support import Model, reference


def depthwise(m, x, channels, rank=2, stride=1):
    weights = m.values(channels, 1, *[3] * rank), m.values(channels)
    window = {"pads": [1] * 2 * rank, "strides": [stride] * rank}
    return m.op("Conv", x, *weights, group=channels, **window)


def pointwise(m, x, channels, filters, rank=2, stride=1):
    weights = m.values(filters, channels, *[1] * rank) / channels, m.values(filters)
    return m.op("Conv", x, *weights, strides=[stride] * rank)


def check(cpu, m, folder):
    engine, inputs = cpu.build(m.proto(), "--precision", "fp32"), m.sample({})
    words = engine, cli_models.npy(folder, inputs[0]), "-o", folder
    results = []
    for threads in 1, 3:
        support.succeeded(cpu.ingot("run", *words, "--threads", threads))
        results.append(support.load_outputs(folder))
    for one, several, wanted in zip(*results, reference(m.proto(), inputs), strict=True):
        assert support.relative_error(several, wanted) < 1e-5
        assert np.array_equal(one, several)


@pytest.mark.parametrize(
    ("shape", "stride", "filters"),
    [
        ([2, 16, 48, 48], 1, 40),
        ([1, 4, 128, 128], 1, 4),  # neighbouring pixels are joined
        ([1, 8, 130, 131], 1, 7),  # a vector of the pointwise layer holds several pixels
        ([2, 24, 101, 83], 2, 19),
        ([1, 260, 59, 61], 1, 200),  # the weights do not stay in the cache
        ([1, 1030, 29, 31], 1, 32),  # more channels than a block has
        ([1, 8, 7, 9], 1, 32),  # too few pixels for a chain
        ([3, 20, 1500], 1, 32),
        ([1, 20, 15, 16, 17], 1, 32),
    ],
)
def test_shapes(cpu, tmp_path, shape, stride, filters):
    m, channels, rank = Model(), shape[1], len(shape) - 2
    x = m.op("Relu", m.input(shape))
    for _ in range(2):
        x = m.op("Relu", depthwise(m, x, channels, rank, stride))
        x, channels, stride = pointwise(m, x, channels, filters, rank), filters, 1
    m.out("Tanh", x)
    check(cpu, m, tmp_path)


FORMS = {
    "the sum with the block's input": lambda m, x, between, y: m.op("Add", y, x),
    "the sum with the tensor between": lambda m, x, between, y: m.op("Add", y, between),
    "a later reader of that tensor": lambda m, x, between, y: m.op(
        "Mul", depthwise(m, y, 32), between
    ),
    "an epilogue for the interpreter": lambda m, x, between, y: m.op("Softsign", y),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("first_adds", [False, True])
def test_no_tensor_is_overwritten_while_it_is_needed(cpu, tmp_path, form, first_adds):
    m = Model()
    source = m.input([1, 32, 64, 65])
    x = pointwise(m, source, 32, 32)
    between = depthwise(m, x, 32)
    if first_adds:
        between = m.op("Add", between, m.op("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4))
    y = FORMS[form](m, x, between, pointwise(m, between, 32, 32))
    m.out("Relu", pointwise(m, depthwise(m, y, 32), 32, 32, stride=2))
    check(cpu, m, tmp_path)
