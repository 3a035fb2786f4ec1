"""Operators that scatter, accumulate, sort and select, with ties, duplicates and empty tensors."""

from itertools import product

import numpy as np
import pytest
from onnx import save

import support
from onnx_support import Model, assert_matches, reference

END = 2**63 - 1
SIZES = [{"N": 2, "H": 7, "W": 10}, {"N": 1, "H": 70, "W": 3}, {"N": 0, "H": 4, "W": 3}]
CUBE = ["N", "H", "W"]


def size_of(m, x, axis):
    return m.op("Gather", m.op("Shape", x), [axis])


def within(m, indices, x, axis):
    """Indices of either sign that fit an axis of x."""
    return m.op("Mod", indices, size_of(m, x, axis), fmod=1)


def scatters(m):
    x, indices, updates = m.input(CUBE), m.input(CUBE, np.int64), m.input(CUBE)
    for axis, reduction in zip([1, -1, 2, 1, 2], ["none", "add", "mul", "max", "min"], strict=True):
        at = within(m, indices, x, axis)
        m.out("ScatterElements", x, at, updates, axis=axis, reduction=reduction)
    short = m.op("Slice", within(m, indices, x, 1), [1, 0], [3, 2], [1, 2])
    m.out("ScatterElements", indices, m.op("Cast", short, to=6), short, axis=1)
    data = m.input(["H", 3, "W"], np.int32)
    for depth, reduction in product([1, 2], ["none", "add"]):
        at = m.op("Mod", m.input(["N", 2, depth], np.int64), 3, fmod=1)
        rows = m.input(["N", 2, 3, "W"] if depth == 1 else ["N", 2, "W"], np.int32)
        m.out("ScatterND", data, at, rows, reduction=reduction)
    m.out("ScatterND", m.values(3, 2), [[2, -1], [0, 0]], m.input([2]))
    m.out("ScatterND", m.input([3, "H"], np.bool_), [[1]], m.input([1, "H"], np.bool_))


def old_forms(m):
    columns = m.op("Cast", m.input(["N", "H", 2], np.bool_), to=7)
    m.out("Scatter", m.input(CUBE), columns, m.input(["N", "H", 2]), axis=2)
    m.out("TopK", m.input(["H", "W"]), k=2, axis=0, outputs=2)
    pooled = m.input([1, 2, 2, 3])
    at = m.random.permutation(12).reshape(1, 2, 2, 3)
    m.out("MaxUnpool", pooled, at, kernel_shape=[2, 3], strides=[2, 2], pads=[0, 1, 1, 0])


def sums(m):
    x = m.input(CUBE)
    for axis, exclusive, reverse in [(0, 0, 0), (1, 1, 0), (-1, 0, 1), (1, 1, 1)]:
        m.out("CumSum", x, axis, exclusive=exclusive, reverse=reverse)
    m.out("CumSum", m.op("Mul", m.input(CUBE, np.int64), 2**53 + 1), np.int32(1))
    m.out("CumSum", m.input(["H"], np.float64), 0, reverse=1)


def rankings(m):
    tied = m.op("Round", m.input(["H", 2, "W"]))
    for axis, largest in product([0, -1], [0, 1]):
        m.out("TopK", tied, [3], axis=axis, largest=largest, outputs=2)
    m.out("TopK", tied, size_of(m, tied, 0), axis=0, outputs=2)
    m.out("TopK", tied, m.op("Abs", m.op("Mod", m.input([1], np.int64), 3)), outputs=2)
    m.out("TopK", tied, [0], axis=1, outputs=2)
    m.out("TopK", m.op("Add", m.input(["H"], np.int64), 2**60), [4], outputs=2)
    m.out("TopK", m.input(["H"], np.int32), [4], largest=0, outputs=2)


def selections(m):
    x = m.input(CUBE)
    m.out("NonZero", m.op("Relu", x))
    m.out("NonZero", m.input(["H"], np.bool_))
    m.out("NonZero", m.op("Greater", x, 100.0))
    m.out("NonZero", m.values(3, 4, dtype=np.int64))
    m.out("Compress", x, m.input(["H"], np.bool_), axis=1)
    m.out("Compress", x, m.input([2], np.bool_), axis=-1)
    m.out("Compress", m.input(["H", "W"], np.int64), m.input(["H"], np.bool_))


def uniques(m):
    rows = m.op("Mod", m.input([2, "H", 2], np.int64), 2)
    for ordered in (0, 1):
        m.out("Unique", m.op("Round", m.input(CUBE)), sorted=ordered, outputs=4)
        m.out("Unique", rows, axis=1, sorted=ordered, outputs=4)
    m.out("Unique", m.input(["H"], np.int8))


def suppressions(m):
    boxes = m.input(["N", "H", 4])
    scores = m.op("Round", m.op("Mul", m.input(["N", 3, "H"]), 3.0))
    overlap = m.op("Sigmoid", m.input([1]))
    m.out("NonMaxSuppression", boxes, scores, [END], overlap, m.input([1]))
    m.out("NonMaxSuppression", boxes, scores, m.op("Abs", m.input([1], np.int64)), [0.1])
    m.out("NonMaxSuppression", boxes, scores, 5, 0.05, -1.0, center_point_box=1)
    m.out("NonMaxSuppression", boxes, scores, [3], [0.5], [100.0])
    m.out("NonMaxSuppression", boxes, scores, [2])
    m.out("NonMaxSuppression", boxes, scores)


OPSETS = {
    scatters: 18,
    old_forms: 9,
    sums: 14,
    rankings: 17,
    selections: 17,
    uniques: 17,
    suppressions: 17,
}
DEVICES = [
    pytest.param(name, marks=[pytest.mark.slow] if name == "standin" else [])
    for name in support.DEVICE_NAMES
]
on_each_device = pytest.mark.parametrize("device", DEVICES, indirect=True)


def check(device, m, engine, inputs, wanted=None):
    wanted = reference(m.proto(), inputs) if wanted is None else wanted
    for port, got, want in zip(m.graph.output, device.run(engine, inputs), wanted, strict=True):
        assert_matches(got, want, m.descriptions[port.name])


@on_each_device
@pytest.mark.parametrize("build", OPSETS)
def test_family_with_dynamic_sizes(device, build):
    m = Model(OPSETS[build])
    build(m)
    engine = device.build(m.proto(), "--precision", "fp32")
    for sizes in SIZES:
        check(device, m, engine, m.sample(sizes))


@on_each_device
def test_updates_out_of_range_are_dropped(device):
    m = Model(18)
    x = m.input([2, 3])
    m.out("ScatterElements", x, m.input([2, 3], np.int64), np.ones((2, 3), np.float32), axis=1)
    m.out("ScatterND", x, m.input([4, 2], np.int64), np.ones(4, np.float32), reduction="add")
    along = np.array([[3, -4, -1], [END, -END - 1, 2**32]])
    points = np.array([[0, 3], [1, -4], [2**62, 0], [-1, 0]])
    wanted = np.array([[[0, 0, 1], [0, 0, 0]], [[0, 0, 0], [1, 0, 0]]], np.float32)
    check(device, m, m.proto(), [np.zeros((2, 3), np.float32), along, points], wanted)


@on_each_device
def test_running_products(device):
    m = Model(26)
    x = m.input(["N", "H"])
    m.out("CumProd", x, 1)
    m.out("CumProd", x, 0, exclusive=1, reverse=1)
    x = np.array([[0] + [1e30] * 99, [-1] * 100], np.float32)
    check(device, m, m.proto(), [x], [x.cumprod(1), np.stack([x[1], np.ones_like(x[0])])])


@on_each_device
def test_nan_is_one_value_above_the_rest(device):
    m = Model()
    x = m.input([6])
    m.out("TopK", x, [6], outputs=2)
    m.out("Unique", x)
    x = np.array([-0.0, np.nan, np.inf, 0.0, -np.nan, -np.inf], np.float32)
    order = np.array([1, 4, 2, 0, 3, 5])
    check(device, m, m.proto(), [x], [x[order], order, x[[5, 0, 2, 1]]])


@pytest.mark.parametrize("device", support.REAL_DEVICE_NAMES, indirect=True)
def test_sizes_of_a_detector(device):
    m = Model(18)
    anchors, boxes = m.input([1, "A"]), m.input([1, "B", 4])
    m.out("TopK", anchors, [4000], outputs=2)
    m.out("TopK", anchors, size_of(m, anchors, 1), largest=0, outputs=2)
    m.out("NonZero", m.op("Greater", anchors, 1.0))
    m.out(
        "ScatterElements",
        m.input([1, 10]),
        m.input([1, "A"], np.int64),
        anchors,
        axis=1,
        reduction="add",
    )
    m.out("NonMaxSuppression", boxes, m.input([1, 2, "B"]), [END], [0.5])
    engine = device.build(m.proto(), "--precision", "fp32")
    for sizes in ({"A": 200_000, "B": 3000}, {"A": 4000, "B": 0}):
        check(device, m, engine, m.sample(sizes))


BAD = {
    "an index is out of range": ("ScatterND", [[3, 0]], [1.0]),
    "the updates do not fit": ("ScatterND", [[0]], [[1.0]]),
    "longer than the data's rank": ("ScatterND", [[0, 0, 0]], [1.0]),
    "differ in shape": ("ScatterElements", [[0]], [[1.0, 2.0]]),
    "axis 2 is out of range": ("CumSum", 2),
    "K is more than the axis holds": ("TopK", [5]),
    "must be bool": ("Compress", [1, 0]),
    "rank must be 3": ("NonMaxSuppression", [1.0]),
    "Multinomial": ("Multinomial",),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_operands_are_named(cpu, tmp_path, message):
    m = Model(18)
    m.out(BAD[message][0], m.input([3, 4]), *BAD[message][1:])
    save(m.proto(), tmp_path / "model.onnx")
    result = cpu.ingot("build", tmp_path / "model.onnx", "-o", tmp_path / "model.engine")
    support.assert_fails(result, BAD[message][0], message)
