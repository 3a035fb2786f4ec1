"""Operators against ONNX Runtime, and the forms that a model file can take."""

from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper

import numeric_models  # noqa: F401 (it adds to FAMILIES)
import sampling_models  # noqa: F401 (likewise)
import support
from onnx_support import Model, assert_matches, reference
from operator_models import FAMILIES, IMAGE, size_of

SIZES = [{"N": 2, "H": 7, "W": 10}, {"N": 1, "H": 10, "W": 5}]
# The stand-in compiles each kernel on the host, which is slow.
QUICK_ON_STANDIN = ["attribute_forms-7"]


def check(device, m, program, inputs, **tolerances):
    """`program` is m's ModelProto, or an engine built from it."""
    flags = [] if isinstance(program, Path) else ["--precision", "fp32"]
    outputs = device.run(program, inputs, *flags)
    for port, got, want in zip(m.graph.output, outputs, reference(m.proto(), inputs), strict=True):
        assert_matches(got, want, m.descriptions.get(port.name, port.name), **tolerances)


def family_model(name):
    build, opset = FAMILIES[name]
    m = Model(opset)
    build(m)
    return m


def runs():
    for device in support.DEVICE_NAMES:
        for name in FAMILIES:
            slow = device == "standin" and name not in QUICK_ON_STANDIN
            yield pytest.param(device, name, marks=[pytest.mark.slow] if slow else [])


@pytest.mark.parametrize(("device", "name"), list(runs()), indirect=["device"])
def test_family_with_dynamic_sizes(device, name):
    m = family_model(name)
    engine = device.build(m.proto(), "--precision", "fp32")
    for sizes in SIZES:
        check(device, m, engine, m.sample(sizes))


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("device", support.REAL_DEVICE_NAMES, indirect=True)
def test_family_with_fixed_sizes(device, name):
    m = family_model(name)
    for dim in (dim for port in m.graph.input for dim in port.type.tensor_type.shape.dim):
        dim.dim_value = SIZES[0].get(dim.dim_param, dim.dim_value)
    check(device, m, m.proto(), m.sample({}))


def test_scaled_sizes_round_as_fp32_does(cpu):
    """90 * 1.3f is just under 117, while 10 * 0.7f is 7."""
    m = Model()
    x = m.input([1, 1, "H", "H"])
    m.out("Shape", m.op("Resize", x, None, [1.0, 1.0, 0.7, 1.3]))
    engine = cpu.build(m.proto())
    for size, expected in {10: [7, 13], 90: [63, 116], 101: [70, 131]}.items():
        assert cpu.run(engine, m.sample({"H": size}))[0][2:].tolist() == expected


def test_scales_computed_from_shapes(cpu):
    m = Model(9)
    x, like = m.input(IMAGE), m.input([1, 1, "P", "Q"])
    own, wanted = (
        m.op("Cast", m.op("Slice", m.op("Shape", t), starts=[2], ends=[4]), to=TensorProto.FLOAT)
        for t in (x, like)
    )
    m.out("Upsample", x, m.op("Concat", [1.0, 1.0], m.op("Div", wanted, own), axis=0))
    check(cpu, m, cpu.build(m.proto()), m.sample({"N": 1, "H": 4, "W": 2, "P": 6, "Q": 8}))


def test_symbolic_reshape_entry_may_be_zero(cpu):
    m = Model()
    x, other = m.input([4, 6]), m.input(["K"])
    m.out("Reshape", x, m.op("Concat", size_of(m, other, 0), [-1], axis=0))
    engine = cpu.build(m.proto())
    for size in (0, 3):
        check(cpu, m, engine, m.sample({"K": size}))


def test_empty_batch(device):
    m = Model()
    features = m.op("GlobalAveragePool", m.op("Conv", m.input(IMAGE), m.values(5, 4, 3, 3)))
    m.out("Gemm", m.op("Flatten", features), m.values(5, 2))
    (output,) = device.run(device.build(m.proto()), m.sample({"N": 0, "H": 5, "W": 5}))
    assert output.shape == (0, 2)


def test_fp16_sums_outgrow_fp16(device):
    m = Model()
    x = m.input([1, 2, 40, 40], np.float16)
    m.out("GlobalAveragePool", x)
    m.out("ReduceL2", x, axes=[2, 3])
    mean, length = device.run(m.proto(), [np.full((1, 2, 40, 40), 300, np.float16)])
    assert mean.ravel().tolist() == [300, 300]
    assert length.ravel().tolist() == [12000, 12000]


def test_group_parameters_of_opset_18(cpu):
    m = Model(18)
    scale, shift = m.values(2), m.values(2)
    m.out("GroupNormalization", m.input([2, 4, 3]), scale, shift, num_groups=2, epsilon=0.0)
    (x,) = m.sample({})
    groups = x.reshape(2, 2, 6)
    normal = (groups - groups.mean(2, keepdims=True)) / groups.std(2, keepdims=True)
    want = (normal * scale[:, None] + shift[:, None]).reshape(x.shape)
    assert_matches(cpu.run(m.proto(), [x])[0], want, "GroupNormalization")


def test_typed_fields_hold_weights(cpu):
    m = Model()
    dtypes = "float32 float16 float64 int8 uint8 int16 uint16 int32 uint32 int64 uint64 bool"
    arrays = [m.values(2, 3, dtype=np.dtype(name)) for name in dtypes.split()]
    for array in arrays:
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        m.graph.initializer.append(helper.make_tensor(array.dtype.name, element, [2, 3], array))
        m.out("Identity", array.dtype.name)
    for got, want in zip(cpu.run(m.proto(), []), arrays, strict=True):
        assert_matches(got, want, want.dtype.name, rtol=0, atol=0)


def test_unsorted_nodes_and_odd_outputs(cpu):
    m = Model()
    x, weights = m.input([3]), m.values(3)
    result = m.out("Neg", m.op("Add", m.op("Relu", x), weights))
    m.graph.node.reverse()
    for name in (x, m.graph.initializer[0].name, result):
        m.graph.output.add().name = name
    (value,) = m.sample({})
    negated = -(np.maximum(value, 0) + weights)
    outputs = cpu.run(m.proto(), [value])
    for got, want in zip(outputs, [negated, value, weights, negated], strict=True):
        assert_matches(got, want, "an output")


@pytest.mark.parametrize("unknown", ["?", "None", None, -1])
def test_placeholder_dimensions_are_unrelated(cpu, unknown):
    m = Model()
    m.out("Transpose", m.input([unknown, unknown]))
    x = m.values(2, 3)
    assert_matches(cpu.run(cpu.build(m.proto()), [x])[0], x.T, "Transpose")


def test_external_data_through_a_hub_cache(cpu, tmp_path):
    """Such a cache links each file of a model to a shared folder of blobs."""
    case = support.ROOT / "tests" / "cases" / "external_data"
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshot"
    blobs.mkdir()
    snapshot.mkdir()
    for i, file in enumerate(path for path in case.iterdir() if path.is_file()):
        (blobs / str(i)).write_bytes(file.read_bytes())
        (snapshot / file.name).symlink_to(blobs / str(i))
    x = np.ones((1, 8), np.float32)
    (want,) = reference(case / "model.onnx", [x])
    assert_matches(cpu.run(snapshot / "model.onnx", [x])[0], want, "the output")
