"""The node tests that ship with the onnx package, for the operators that Ingot has."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto

import support
from onnx_support import assert_matches, read_tensors, reference

pytestmark = pytest.mark.slow

NODE_TESTS = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
FIRST_OPSET = 7
# The first input of each operator whose later inputs set a shape. Those become initializers.
SHAPE_OPERANDS = {
    **dict.fromkeys(["ConstantOfShape", "Range"], 0),
    **dict.fromkeys(["BlackmanWindow", "HammingWindow", "HannWindow", "MelWeightMatrix"], 0),
    "OneHot": 1,
    **dict.fromkeys(["Dropout", "Expand", "Pad", "Reshape", "Resize", "Slice", "Split"], 1),
    **dict.fromkeys(["Squeeze", "Tile", "Unsqueeze", "Upsample", "Reduce"], 1),
}
# What Ingot declines by name. Any other error fails the test.
REFUSALS = re.compile(
    r"unsupported operators|has element type|Ingot takes tensors|training_mode|'Indices'"
    r"|antialias|tf_crop_and_resize|half_pixel_symmetric|'pads' depends on the values of an input"
)
# These align the corners of a size before its rounding. ONNX Runtime and PyTorch do not.
DISPUTED = re.compile(r"test_resize_downsample_scales_\w+_align_corners")


def fix_shape_operands(model, inputs):
    """Returns the inputs that remain."""
    fixed = set()
    for node in model.graph.node:
        first = SHAPE_OPERANDS.get("Reduce" if node.op_type.startswith("Reduce") else node.op_type)
        fixed.update(node.input[first:] if first is not None else [])
    for port, tensor in zip(model.graph.input, inputs, strict=True):
        if port.name in fixed:
            model.graph.initializer.append(onnx.numpy_helper.from_array(tensor, port.name))
    return [x for port, x in zip(model.graph.input, inputs, strict=True) if port.name not in fixed]


@pytest.mark.parametrize("device", support.REAL_DEVICE_NAMES, indirect=True)
@pytest.mark.parametrize("name", sorted(path.name for path in NODE_TESTS.glob("test_*")))
def test_node(device, tmp_path, name):
    model = onnx.load(NODE_TESTS / name / "model.onnx")
    ports = [*model.graph.input, *model.graph.output]
    if not all(0 < port.type.tensor_type.elem_type < TensorProto.COMPLEX64 for port in ports):
        pytest.skip("a type that .npy files do not hold")
    for opset in model.opset_import:
        opset.version = max(opset.version, FIRST_OPSET)
    data_set = NODE_TESTS / name / "test_data_set_0"
    inputs = fix_shape_operands(model, read_tensors(data_set, "input"))
    onnx.save(model, tmp_path / "model.onnx")
    engine = tmp_path / "model.engine"
    built = device.ingot("build", tmp_path / "model.onnx", "-o", engine, "--precision", "fp32")
    if built.returncode == 1 and REFUSALS.search(built.stderr):
        pytest.skip("refused by name")
    support.succeeded(built)
    disputed = DISPUTED.fullmatch(name)
    expected = reference(model, inputs) if disputed else read_tensors(data_set, "output")
    for got, want in zip(device.run(engine, inputs), expected, strict=True):
        assert_matches(got, want, name, rtol=1e-2 if want.dtype == np.float16 else 1e-3)
