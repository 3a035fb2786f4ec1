"""Operators that move and sample elements: empty tensors, bad operands, and the forms that ONNX
Runtime lacks. Their other forms are families in test_operators.py."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import support
from onnx_support import Model, assert_matches, reference
from operator_models import IMAGE
from test_operators import SIZES, check, family_model

real_devices = pytest.mark.parametrize("device", support.REAL_DEVICE_NAMES, indirect=True)


def deformed_convolutions(m):
    x = m.input(IMAGE)
    weights, offsets = m.values(3, 4, 3, 3), m.input(["N", 18, "H", "W"])
    m.out("DeformConv", x, weights, offsets, pads=[1] * 4)
    operands = m.values(4, 2, 2, 2), m.input([2, 16, 2, 3]), m.values(4), m.input([2, 8, 2, 3])
    how = {"group": 2, "offset_group": 2, "strides": [2, 1], "dilations": [1, 2]}
    m.out("DeformConv", m.input([2, 4, 5, 5]), *operands, **how)


def caches(m):
    starts = m.op("Mod", m.input(["N"], np.int64), 3)
    keys, rows = m.input(["N", 2, "W", 6]), m.input(["N", "H", 3])
    m.out("TensorScatter", keys, m.input(["N", 2, 2, 6]), starts)
    m.out("TensorScatter", rows, m.input(["N", 4, 3]), m.op("Mul", starts, 6), mode="circular")
    m.out("TensorScatter", keys, m.input(["N", 2, "W", 1]), axis=-1)
    queries, counts = m.input(["N", 4, "H", 6]), m.op("Add", starts, 2)
    m.out("Attention", queries, keys, keys, m.input(["N", 1, "H", 4]), None, None, counts)
    m.out("Attention", queries, keys, m.input(["N", 2, "W", 3], np.float16))


def rarities(m):
    m.out("Col2Im", m.input(["N", 8, 8]), [3, 4, 3], [2, 1, 2], strides=[1, 1, 2])
    m.out("Einsum", m.input([]), m.input(["H", "W"]), equation=",ij->ij")
    m.out("Einsum", m.input(["H", "W"]), m.input(["W", 2]), equation="ab,bC")
    x, grid = m.input([1, 2, 4, 5]), m.input([1, 3, 4, 2])
    m.out("GridSample", x, grid, mode="cubic")


@real_devices
@pytest.mark.parametrize("build", [deformed_convolutions, caches, rarities])
def test_against_onnx_reference(device, build):
    m = Model(24)
    build(m)
    inputs = m.sample({"N": 2, "H": 4, "W": 5})
    feeds = {port.name: x for port, x in zip(m.graph.input, inputs, strict=True)}
    wanted = ReferenceEvaluator(m.proto()).run(None, feeds)
    outputs = device.run(device.build(m.proto(), "--precision", "fp32"), inputs)
    for port, got, want in zip(m.graph.output, outputs, wanted, strict=True):
        assert_matches(got, want, m.descriptions[port.name])


def test_wrapping_comes_after_cropping(cpu):
    m = Model(19)
    m.out("Pad", m.input([4], np.int64), [-1, 2], mode="wrap")
    assert cpu.run(m.proto(), [np.arange(4)])[0].tolist() == [1, 2, 3, 1, 2]


def test_bytes_are_antialiased_as_floats_and_rounded(cpu):
    m = Model(19)
    x = m.input([1, 1, 9, 8], np.uint8)
    for source in (x, m.op("Cast", x, to=1)):
        m.out("Resize", source, None, None, [1, 1, 4, 3], mode="linear", antialias=1)
    whole, real = cpu.run(m.proto(), m.sample({}))
    assert_matches(whole, real.round().astype(np.uint8), "Resize")


@real_devices
@pytest.mark.parametrize(
    "name",
    [
        "attentions-23",
        "einsums-12",
        "gathers-13",
        "grid_samples-20",
        "pads-19",
        "picks-18",
        "resamplings-19",
        "reshaping-18",
        "resizes-19",
        "run_time_resizes-19",
        "windows-18",
    ],
)
def test_empty_batch_gives_empty_results(device, name):
    """Each size is linear in N, so two other batches say what it must be."""
    m = family_model(name)
    engine = device.build(m.proto(), "--precision", "fp32")
    one, two = (reference(m.proto(), m.sample({**SIZES[0], "N": n})) for n in (1, 2))
    outputs = device.run(engine, m.sample({**SIZES[0], "N": 0}))
    for port, got, first, second in zip(m.graph.output, outputs, one, two, strict=True):
        want = tuple(2 * a - b for a, b in zip(first.shape, second.shape, strict=True))
        assert got.shape == want, m.descriptions[port.name]


@real_devices
def test_sums_over_nothing_are_zero(device):
    m = Model(23)
    m.out("Einsum", m.input([2, "K"]), m.input(["K", 3]), equation="ij,jk")
    keys = m.input([1, 1, "K", 4])
    m.out("Attention", m.input([1, 2, 3, 4]), keys, keys)
    product, attended = device.run(device.build(m.proto()), m.sample({"K": 0}))
    assert_matches(product, np.zeros((2, 3), np.float32), "Einsum")
    assert_matches(attended, np.zeros((1, 2, 3, 4), np.float32), "Attention")


@real_devices
def test_regions_of_any_number_and_size(device):
    m = Model(16)
    x, rois = m.input([1, 3, 6, 8]), m.input(["K", 5])
    kept = m.op("Slice", rois, [0], m.input([1], np.int64))
    boxes = m.op("Slice", kept, [1], [5], [1])
    pictures = m.op("Cast", m.op("Gather", kept, 0, axis=1), to=7)
    for ratio in (0, 2):
        m.out("RoiAlign", x, boxes, pictures, output_height=2, output_width=2, sampling_ratio=ratio)
    m.out("MaxRoiPool", x, kept, pooled_shape=[2, 2])
    engine, picture = device.build(m.proto(), "--precision", "fp32"), m.values(1, 3, 6, 8)
    table = np.array([[0, 1, 1, 6, 4], [0, 2, 2, 2, 2], [0, -1e9, -1e9, 1e9, 1e9]], np.float32)
    check(device, m, engine, [picture, table, np.array([2])])
    for count in (0, 3):
        outputs = device.run(engine, [picture, table, np.array([count])])
        assert [output.shape for output in outputs] == [(count, 3, 2, 2)] * 3
    assert np.abs(outputs[0][2]).max() < 1e-6


# The operator, its operands after x [2, 3, 4, 4] with ... for the one that comes during a run, its
# attributes, a good value of that operand, and bad ones by the words of their errors.
RUN_TIME = {
    "Reshape": (
        [...],
        {},
        [0, -1],
        {"more than one -1": [-1, -1], "below -1": [-2, -48], "number of elements": [5, -1]},
    ),
    "Tile": ([...], {}, [1, 1, 2, 1], {"'repeats' is negative": [1, -1, -1, 1]}),
    "Slice": ([[0], [9], [1], ...], {}, [2], {"a step is 0": [0]}),
    "Split": (
        [...],
        {"axis": 1, "outputs": 2},
        [1, 2],
        {"negative size": [5, -2], "do not add up": [2, 2]},
    ),
    "Pad": (
        [..., None, [3]],
        {"mode": "reflect"},
        [1, 2],
        {"removes more than there is": [-5, 9], "more than 2^30": [-(2**62), 2**62]},
    ),
    "Resize": (
        [None, ...],
        {"axes": [2, 3]},
        [2.0, 0.5],
        {"not positive": [1.0, np.nan], "64 bits|too large": [np.inf, 1e30]},
    ),
    "CenterCropPad": ([...], {"axes": [2]}, [7], {"negative size": [-1]}),
}


@pytest.mark.parametrize("op_type", RUN_TIME)
def test_bad_operand_in_a_run_is_explained(cpu, tmp_path, op_type):
    operands, attributes, good, bad = RUN_TIME[op_type]
    m = Model(19)
    dtype = np.float32 if isinstance(good[0], float) else np.int64
    x, late = m.input([2, 3, 4, 4]), m.input([len(good)], dtype)
    m.out(op_type, x, *(late if v is ... else v for v in operands), name="culprit", **attributes)
    engine, data = cpu.build(m.proto()), m.values(2, 3, 4, 4)
    check(cpu, m, engine, [data, np.array(good, dtype)])
    np.save(tmp_path / "x.npy", data)
    for words, value in bad.items():
        np.save(tmp_path / "late.npy", np.array(value, dtype))
        result = cpu.ingot("run", engine, tmp_path / "x.npy", tmp_path / "late.npy")
        support.assert_fails(result, "culprit", op_type)
        assert any(word in result.stderr for word in words.split("|")), result.stderr


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


INVALID = [
    ("Transpose", [], {"perm": [0, 1, 1, 2]}, "[0, 1, 1, 2], which is not a permutation"),
    ("Transpose", [], {"perm": [0, 1, 2, 4]}, "not a permutation"),
    ("Transpose", [], {"perm": [1, 0]}, "not a permutation"),
    ("Tile", [[1, 2]], {}, "'repeats' has 2 entries"),
    ("Pad", [[1, 2]], {}, "'pads' has 2 entries"),
    ("Resize", [None, [1.0, 2.0]], {}, "'scales' has 2 entries"),
    ("DepthToSpace", [], {"blocksize": 2}, "'blocksize' squared"),
    ("SpaceToDepth", [], {"blocksize": 3}, "multiples of 'blocksize'"),
    ("MaxPool", [], {"kernel_shape": [2], "outputs": 2}, "'kernel_shape' has 1 entries"),
    ("Einsum", [], {"equation": "ij->i"}, "gives input 0 2 axes"),
    ("Einsum", [], {"equation": "iijk->k"}, "differ in size"),
    ("GatherND", [zeros(1, 5, dtype=np.int64)], {}, "do not fit data"),
    ("GatherElements", [np.full((1, 1, 1, 1), 2)], {}, "out of range"),
    ("GridSample", [zeros(2, 1, 1, 3)], {}, "the grid does not fit"),
    ("Col2Im", [[4, 4], [2, 2]], {}, "its rank must be 3"),
    ("TensorScatter", [zeros(2, 3, 5, 4)], {}, "does not fit the cache"),
    ("Attention", [zeros(2, 2, 4, 4)] * 2, {}, "do not divide"),
    ("DeformConv", [zeros(1, 3, 2, 2), zeros(2, 7, 3, 3)], {}, "do not fit the result"),
]


@pytest.mark.parametrize(("op_type", "operands", "attributes", "words"), INVALID)
def test_invalid_node_is_explained(cpu, tmp_path, op_type, operands, attributes, words):
    m = Model(24)
    m.out(op_type, m.input([2, 3, 4, 4]), *operands, name="culprit", **attributes)
    (tmp_path / "model.onnx").write_bytes(m.proto().SerializeToString())
    result = cpu.ingot("build", tmp_path / "model.onnx", "-o", tmp_path / "model.engine")
    blamed = {"GridSample": "[2, 1, 1, 3]", "DeformConv": "[2, 7, 3, 3]"}
    support.assert_fails(result, "culprit", op_type, words, blamed.get(op_type, "[2, 3, 4, 4]"))


def test_a_soft_cap_keeps_masked_keys_hidden(cpu):
    m = Model(23)
    heads = [m.input([1, 1, 3, 4]) for _ in range(3)]
    for mode in (2, 1):
        m.out("Attention", *heads, is_causal=1, softcap=2.0, qk_matmul_output_mode=mode, outputs=4)
    queries, keys, values = m.sample({})
    capped = 2 * np.tanh(queries @ keys.swapaxes(2, 3) / 4)
    scores = np.where(np.tri(3), capped, -np.inf)
    weights = np.exp(scores) / np.exp(scores).sum(3, keepdims=True)
    outputs = cpu.run(m.proto(), [queries, keys, values])
    assert_matches(outputs[0], weights @ values, "the result")
    assert_matches(outputs[3], scores, "the scores")
    assert_matches(outputs[7], capped, "the scores before the mask")


def test_sizes_of_either_sign_round_as_float32_does(cpu):
    m = Model()
    offsets = np.arange(-50, 50, 5)
    sizes = m.op("Add", m.op("Shape", m.input(["N"])), offsets)
    scaled = m.op("Mul", m.op("Cast", sizes, to=1), 0.7)
    for rounding in ("Floor", "Ceil"):
        m.out("Cast", m.op(rounding, scaled), to=7)
    floors, ceilings = cpu.run(cpu.build(m.proto()), m.sample({"N": 10}))
    exact = (10 + offsets).astype(np.float32) * np.float32(0.7)
    assert (floors.tolist(), ceilings.tolist()) == (
        np.floor(exact).tolist(),
        np.ceil(exact).tolist(),
    )
