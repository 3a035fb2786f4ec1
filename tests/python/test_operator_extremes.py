"""Operators at the ends of their ranges, against NumPy and Python's own integers."""

import numpy as np
import pytest

from onnx_support import Model, assert_matches


def check(device, m, inputs, expected, **tolerances):
    outputs = device.run(m.proto(), inputs, "--precision", "fp32")
    for port, got, want in zip(m.graph.output, outputs, expected, strict=True):
        assert_matches(got, want, m.descriptions[port.name], **tolerances)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_trigonometry_is_accurate_at_every_size(device, dtype):
    limits = np.finfo(dtype)
    near_one = [1 - limits.eps, 1, 1 + limits.eps]
    sizes = [0, *np.logspace(-30, 30, 121), *near_one, 89.2, 710.3, limits.max, np.inf, np.nan]
    x = np.concatenate([sizes, np.negative(sizes)]).astype(dtype)
    m = Model(22)
    port = m.input(x.shape, dtype)
    names = ["Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh"]
    for name in names:
        m.out(name, port)
    functions = [getattr(np, name.replace("A", "arc").lower()) for name in names]
    with np.errstate(all="ignore"):
        expected = [function(x.astype(np.float64)).astype(dtype) for function in functions]
    check(device, m, [x], expected, rtol=8 * limits.eps, atol=0)


def test_powers_and_shifts_are_exact(device):
    pairs = [(3, 39), (-2, 63), (0, 0), (0, 64), (-1, 129), (-1, -3), (-1, -4), (1, -1), (2, -1)]
    counts = [0, 1, 37, 63, 64, 65, 2**40]
    bits = 2**64 - 3
    m = Model()
    m.out("Pow", *(m.input([len(pairs)], np.int64) for _ in range(2)))
    shifts = m.input([len(counts)], np.uint64)
    for direction in ("LEFT", "RIGHT"):
        m.out("BitShift", np.uint64(bits), shifts, direction=direction)
    inputs = [*np.array(pairs).T.copy(), np.array(counts, np.uint64)]
    expected = [
        np.array([int(base**exponent) for base, exponent in pairs]),
        np.array([(bits << min(count, 64)) % 2**64 for count in counts], np.uint64),
        np.array([bits >> count for count in counts], np.uint64),
    ]
    check(device, m, inputs, expected)


def test_reductions_of_infinities_and_nans(device):
    inf, nan = np.inf, np.nan
    x = np.array([[-inf, -inf, -inf], [1, inf, inf], [1, nan, nan], [900, -inf, 0]], np.float32)
    m = Model()
    port = m.input(x.shape)
    for name in ("ArgMax", "ArgMin"):
        m.out(name, port, axis=1, keepdims=0)
    m.out("ReduceLogSumExp", port, axes=[1], keepdims=0)
    check(device, m, [x], [x.argmax(1), x.argmin(1), np.float32([-inf, inf, nan, 900])])
