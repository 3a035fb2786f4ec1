"""Operators at the ends of their ranges, against NumPy and Python's own integers."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from onnx_support import Model, assert_matches
from support import DEVICE_NAMES, assert_fails

# The stand-in compiles each kernel on the host.
slow_on_standin = pytest.mark.parametrize(
    "device",
    [
        pytest.param(name, marks=[pytest.mark.slow] if name == "standin" else [])
        for name in DEVICE_NAMES
    ],
    indirect=True,
)


def check(device, m, inputs, expected, **tolerances):
    outputs = device.run(m.proto(), inputs, "--precision", "fp32")
    for port, got, want in zip(m.graph.output, outputs, expected, strict=True):
        assert_matches(got, want, m.descriptions[port.name], **tolerances)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@slow_on_standin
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


@slow_on_standin
def test_reductions_of_infinities_and_nans(device):
    inf, nan = np.inf, np.nan
    x = np.array([[-inf, -inf, -inf], [1, inf, inf], [1, nan, nan], [900, -inf, 0]], np.float32)
    m = Model()
    port = m.input(x.shape)
    for name in ("ArgMax", "ArgMin"):
        m.out(name, port, axis=1, keepdims=0)
    m.out("ReduceLogSumExp", port, axes=[1], keepdims=0)
    check(device, m, [x], [x.argmax(1), x.argmin(1), np.float32([-inf, inf, nan, 900])])


def test_bit_casts_keep_every_number(device):
    m, inputs, expected = Model(26), [], []
    for real, whole in (("f2", "u2"), ("f4", "i4"), ("f8", "u8")):
        limits = np.finfo(real)
        sizes = [0, limits.smallest_subnormal, limits.tiny, 1 / 3, limits.max, np.inf]
        values = np.array([*sizes, *np.negative(sizes)], real)
        if real == "f2":
            values = np.arange(2**16, dtype=whole).view(real)
            values = values[~np.isnan(values)]
        for x, to in ((values, whole), (values.view(whole), real)):
            element = helper.np_dtype_to_tensor_dtype(np.dtype(to))
            m.out("BitCast", m.input(x.shape, x.dtype), to=element)
            inputs.append(x)
            expected.append(x.view(to))
    brain = m.op("BitCast", m.input([2], np.int16), to=TensorProto.BFLOAT16)
    m.out("Cast", brain, to=TensorProto.FLOAT)
    m.out("BitCast", m.op("Neg", brain), to=TensorProto.UINT16)
    inputs.append(np.uint16([0x3FC0, 0xC120]).view(np.int16))
    expected += [np.float32([1.5, -10]), np.uint16([0xBFC0, 0x4120])]
    for got, want in zip(device.run(m.proto(), inputs), expected, strict=True):
        assert (got.dtype, got.tobytes()) == (want.dtype, want.tobytes())


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@slow_on_standin
def test_integer_products_are_exact_in_any_precision(device, precision):
    """Sums under 2^24, over it, and over it even for the weights' digits."""
    m, inputs, expected = Model(), [], []
    for depth in (250, 1001, 4801):
        x, weights = 255 - m.values(3, depth, dtype=np.uint8), np.full((depth, 8), 255, np.uint8)
        weights[::97] -= m.values(8, dtype=np.uint8)
        m.out("MatMulInteger", m.input(x.shape, np.uint8), weights)
        inputs.append(x)
        expected.append(x.astype(np.int32) @ weights.astype(np.int32))
    for got, want in zip(
        device.run(m.proto(), inputs, "--precision", precision), expected, strict=True
    ):
        assert_matches(got, want, "MatMulInteger")


def test_requantized_products_saturate(cpu):
    m, zero = Model(21), np.int8(0)
    weights = np.int8([[100, -100, 1]])
    m.out("QLinearMatMul", m.input([1, 1], np.int8), 1.0, zero, weights, 1.0, zero, 1.0, zero)
    check(cpu, m, [np.int8([[3]])], [np.int8([[127, -128, 3]])])


def parts(z):
    return np.stack([z.real, z.imag], -1).astype(np.float32)


@pytest.mark.parametrize("length", [10, "L"])
@slow_on_standin
def test_fourier_transforms(device, length):
    m = Model(20)
    port, window = m.input([2, length, 3, 2]), m.values(4)
    reals = m.op("Slice", port, [0], [1], [3])
    m.out("DFT", port, None, 1)
    m.out("DFT", port, 5, inverse=1)
    m.out("DFT", reals, 7, -3, onesided=1)
    m.out("DFT", port, None, 1, inverse=1, onesided=1)
    m.out("DFT", port, 7, 1, inverse=1, onesided=1)
    m.out("STFT", m.op("Gather", port, 0, axis=2), 3, window, onesided=0)
    x = m.values(2, 10, 3, 2)
    z = x[..., 0] + 1j * x[..., 1]
    frames = np.lib.stride_tricks.sliding_window_view(z[..., 0], 4, 1)[:, ::3]
    expected = [
        parts(np.fft.fft(z, axis=1)),
        parts(np.fft.ifft(z, 5)),
        parts(np.fft.rfft(z.real, 7, 1)),
        *(parts(np.fft.irfft(z, size, 1))[..., :1] for size in (None, 7)),
        parts(np.fft.fft(frames * window)),
    ]
    outputs = device.run(device.build(m.proto(), "--precision", "fp32"), [x])
    for port, got, want in zip(m.graph.output, outputs, expected, strict=True):
        assert_matches(got, want, m.descriptions[port.name])


def test_random_tensors_have_their_distributions_and_repeat(device):
    m, count = Model(), 20000
    port = m.input(["N", 100])
    m.out("RandomUniformLike", port, low=2.0, high=6.0)
    m.out("RandomNormalLike", port, mean=1.0, scale=3.0)
    for seed in ({}, {}, {"seed": 1.0}, {"seed": 1.0}):
        m.out("RandomNormal", shape=[count], dtype=TensorProto.DOUBLE, **seed)
    engine, x = device.build(m.proto()), np.zeros((count // 100, 100), np.float32)
    outputs = device.run(engine, [x])
    uniform, normal, first, second, seeded, same = (output.ravel() for output in outputs)
    assert uniform.min() >= 2 and uniform.max() <= 6
    assert np.quantile(uniform, [0.1, 0.5, 0.9]) == pytest.approx([2.4, 4, 5.6], abs=0.05)
    assert np.quantile(normal, [0.1587, 0.5, 0.9772]) == pytest.approx([-2, 1, 7], abs=0.2)
    unrelated = np.corrcoef([uniform, np.roll(uniform, 1), normal, first, second, seeded])
    assert np.abs(unrelated - np.eye(6)).max() < 0.03
    assert np.array_equal(seeded, same)
    assert all(map(np.array_equal, outputs, device.run(engine, [x])))


@slow_on_standin
def test_determinants_of_awkward_matrices(device):
    swap, huge = np.eye(3)[[1, 0, 2]], np.diag([1e30, 1e30, 1e-30])
    x = np.float32([swap, np.zeros((3, 3)), np.ones((3, 3)), huge, np.diag([1, np.nan, 1])])
    m = Model()
    m.out("Det", m.input(x.shape))
    check(device, m, [x], [np.float32([-1, 0, 0, 1e30, np.nan])])


def test_a_layer_without_time_or_batch(cpu):
    m = Model()
    x, first = m.input(["N", "T", 2]), m.input(["N", 1, 3])
    m.out("GRU", x, m.values(1, 9, 2), m.values(1, 9, 3), None, None, first, layout=1, outputs=2)
    engine = cpu.build(m.proto())
    for batch, time in ((2, 0), (0, 4)):
        inputs = m.sample({"N": batch, "T": time})
        history, last = cpu.run(engine, inputs)
        assert history.shape == (batch, time, 1, 3)
        assert_matches(last, inputs[1], "the last state")


def test_sizes_from_the_data(cpu, tmp_path):
    m = Model()
    m.out("Range", *(m.input([], np.int32) for _ in range(3)))
    m.out("HannWindow", m.input([], np.int64))
    engine = cpu.build(m.proto())
    billion = 10**9
    steps, window = cpu.run(engine, [*np.int32([-2 * billion, 2 * billion, billion]), np.int64(4)])
    assert steps.tolist() == [-2 * billion, -billion, 0, billion]
    assert window == pytest.approx([0, 0.5, 1, 0.5])
    for delta, size, problem in ((0, 4, "endless"), (1, -1, "negative")):
        files = [tmp_path / f"{i}.npy" for i in range(4)]
        for file, value in zip(files, [*np.int32([0, 5, delta]), np.int64(size)], strict=True):
            np.save(file, value)
        assert_fails(cpu.ingot("run", engine, *files), problem)


W, R = np.ones((1, 3, 2), np.float32), np.ones((1, 3, 3), np.float32)
BAD_NODES = {
    "W does not fit": ("RNN", [W[..., :1], R], {}),
    "R does not fit": ("RNN", [W, R[..., :2]], {"hidden_size": 3}),
    "B does not fit": ("RNN", [W, R, W[0]], {}),
    "'sequence_lens' does not fit": ("RNN", [W, R, None, np.int32([1])], {}),
    "an initial state does not fit": ("RNN", [W, R, None, None, R], {}),
    "'Mish' is not an activation": ("RNN", [W, R], {"activations": ["Mish"]}),
    "has 1 entries, and must have 3": ("LSTM", [W, R], {"activations": ["Tanh"]}),
    "must be a list of strings": ("GRU", [W, R], {"activations": "Tanh"}),
    "not square": ("Det", [], {}),
    "last axis holds the parts": ("DFT", [None, -1], {}),
    "length must be positive": ("DFT", [0], {}),
    "shorter than a frame": ("STFT", [1, None, 6], {}),
    "'frame_step' must be positive": ("STFT", [0, None, 2], {}),
    "window does not fit": ("STFT", [1, [1.0, 1.0], 3], {}),
    "different widths": ("BitCast", [], {"to": TensorProto.INT8}),
    "float type": ("RandomNormalLike", [], {"dtype": TensorProto.INT8}),
}


@pytest.mark.parametrize("words", BAD_NODES)
def test_bad_node_is_named_with_its_cause(cpu, tmp_path, words):
    op_type, operands, attributes = BAD_NODES[words]
    m = Model(26)
    m.out(op_type, m.input([4, 5, 2]), *operands, name="culprit", **attributes)
    (tmp_path / "m.onnx").write_bytes(m.proto().SerializeToString())
    assert_fails(cpu.ingot("build", tmp_path / "m.onnx", "-o", tmp_path / "e"), "culprit", words)
