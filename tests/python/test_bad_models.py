"""A file that cannot be built gets one clear message and exit status 1, and leaves nothing."""

import gzip
import io
import json
import pickle
import shutil
import struct
import zipfile

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import support
from onnx_support import Model

EXTERNAL_CASE = support.ROOT / "tests" / "cases" / "external_data"


def good_model():
    m = Model()
    m.out("Conv", m.input([1, 3, 8, 8]), m.values(4, 3, 3, 3))
    return m.proto()


def archive(member):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as file:
        file.writestr(zipfile.ZipInfo(member), b"contents")
    return buffer.getvalue()


def with_json_header(length_format, body):
    header = json.dumps({"names": ["person"]}).encode()
    return struct.pack(length_format, len(header)) + header + body


OTHER_FILES = {
    "empty": (b"", "empty"),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
    "page": (b"\n\n<!DOCTYPE html>\n<html><body>Sign in</body></html>", "web page"),
    "checkpoint": (archive("best/data.pkl"), "PyTorch checkpoint"),
    "old checkpoint": (pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2), "PyTorch checkpoint"),
    "pickle": (pickle.dumps({"weights": [1.0]}), "torch.onnx.export"),
    "zip": (archive("model.onnx"), "ZIP"),
    "plan": (b"ptrt" + bytes(60), "TensorRT plan"),
    "newer plan": (b"ftrt" + bytes(60), "TensorRT plan"),
    "ultralytics plan": (with_json_header("<I", b"ftrt" + bytes(60)), "TensorRT plan"),
    "tflite": (b"\x1c\0\0\0TFL3" + bytes(60), "TensorFlow Lite"),
    "keras": (b"\x89HDF\r\n\x1a\n" + bytes(60), "Keras"),
    "metagraph": (b"\n\0\x12\x12\n\x10\n\x01x\x12\x0bPlaceholder", "TensorFlow checkpoint"),
    "gzip": (gzip.compress(b"model", mtime=0), "gunzip"),
    "safetensors": (with_json_header("<Q", bytes(60)), "safetensors header"),
    "picture": (b"\xff\xd8\xff\xe0" + bytes(60), "picture"),
    "tensor": (numpy_helper.from_array(np.ones((2, 3))).SerializeToString(), "ONNX tensor"),
    "text": (b"person\nbicycle\n", "text file"),
    "zeroes": (bytes(4096), "not an ONNX model"),
}


@pytest.mark.parametrize("kind", OTHER_FILES)
def test_other_files_are_named(refuses, kind):
    refuses(*OTHER_FILES[kind])


def test_missing_file(refuses, tmp_path):
    refuses(tmp_path / "absent.onnx", "No such file")


@pytest.mark.parametrize("kept", [1, 2, 100, -7, -1])
def test_truncated_model(refuses, kept):
    refuses(good_model().SerializeToString()[:kept], "truncated")


def test_model_truncated_between_fields(refuses):
    model = good_model()
    model.ClearField("opset_import")
    refuses(model, "truncated", "opset_import")


def test_all_unsupported_operators_are_listed(refuses):
    m = Model()
    x = m.op("Relu", m.input([4, 4]))
    for i in range(5):
        x = m.op("RegexFullMatch", x, name=f"match{i}")
    x = m.op("Conv", x, domain="com.example", name="custom")
    unnamed = m.out("StringNormalizer", x)
    refuses(
        m.proto(), "RegexFullMatch: 5", "match0", "2 more", "com.example.Conv", "custom", unnamed
    )


def test_long_names_crowd_out_no_operator(refuses):
    m = Model()
    x = m.input([4])
    kinds = [f"Custom{i}Layer" for i in range(40)]
    for kind in kinds:
        x = m.out(kind, x, name=kind * 20)
    refuses(m.proto(), *(f"{kind}: 1" for kind in kinds))


ONES = np.ones(2, np.float32)
BAD_NODES = {
    "tf_crop_and_resize": (
        "Resize",
        [None, [1, 1, 0.5, 0.5]],
        {"coordinate_transformation_mode": "tf_crop_and_resize"},
    ),
    "training_mode": ("Dropout", [0.5, True], {}),
    "'slope' is not supported": ("Relu", [], {"slope": 0.1}),
    "'alpha' must be a float": ("Elu", [], {"alpha": 1}),
    "index 2 is out of range": ("Gather", [[0, 2]], {"axis": 1}),
    "axis 4 is out of range": ("Softmax", [], {"axis": 4}),
    "number of elements": ("Reshape", [[5, -1]], {}),
    "do not broadcast": ("Add", [np.ones(3, np.float32)], {}),
    "float32 and int64": ("Add", [1], {}),
    "input 1 is missing": ("Conv", [], {}),
    "'strides' has an entry of 0": ("MaxPool", [], {"kernel_shape": [2, 2], "strides": [0, 1]}),
    "rank 9": ("Unsqueeze", [[0, 1, 2, 3, 4]], {}),
    "string": ("Cast", [], {"to": TensorProto.STRING}),
    "'absent', which nothing defines": ("Add", ["absent"], {}),
    "cycle": ("Add", ["Add_0_0"], {}),
}


@pytest.mark.parametrize("words", BAD_NODES)
def test_bad_node_is_named_with_its_cause(refuses, words):
    op_type, operands, attributes = BAD_NODES[words]
    m = Model(19)
    m.out(op_type, m.input([1, 2, 4, 4]), *operands, name="culprit", **attributes)
    refuses(m.proto(), "culprit", words)


@pytest.mark.parametrize("order", [[0, 1, 1], [0, 1], [0, 1, 3]])
def test_bad_permutation(refuses, order):
    m = Model()
    m.out("Transpose", m.input([2, 3, 4]), perm=order, name="culprit")
    refuses(m.proto(), "culprit", "Transpose", "perm", str(order), "[2, 3, 4]")


def test_old_opset(refuses):
    m = Model(6)
    m.out("Add", m.input([2, 3]), m.values(2), broadcast=1, axis=0, name="culprit")
    refuses(m.proto(), "culprit", "opset 6", "version_converter")


@pytest.mark.parametrize(
    "name", ["string", "complex64", "float8e4m3fn", "float8e5m2", "int4", "uint4", "float4e2m1"]
)
def test_port_of_a_type_out_of_scope(refuses, name):
    m = Model(21)
    x = m.input([2])
    m.out("Identity", x)
    m.graph.input[0].type.tensor_type.elem_type = getattr(TensorProto, name.upper())
    refuses(m.proto(), f"'{x}'", f"({name})")


def test_sequence_ports(refuses):
    m = Model()
    result = m.out("SequenceConstruct", m.input([2]))
    refuses(m.proto(), f"output '{result}' is a sequence")
    m.graph.input.append(helper.make_tensor_sequence_value_info("list", TensorProto.FLOAT, [2]))
    refuses(m.proto(), "input 'list' is a sequence")


def test_wrong_declared_output_type(refuses):
    model = good_model()
    output = model.graph.output[0]
    output.CopyFrom(helper.make_tensor_value_info(output.name, TensorProto.INT32, None))
    refuses(model, output.name, "int32", "float32")


def test_weights_of_the_wrong_size(refuses):
    model = good_model()
    model.graph.initializer[0].dims[0] = 5
    refuses(model, "'c0'", "432 bytes", "540")


@pytest.fixture
def external(tmp_path):
    """A copy of a model with external data."""
    return shutil.copytree(EXTERNAL_CASE, tmp_path / "external") / "model.onnx"


def test_missing_external_data(refuses, external):
    external.with_name("fc2.weight").unlink()
    refuses(external, "fc2.weight", "beside the model")


def test_short_external_data(refuses, external):
    external.with_name("fc2.weight").write_bytes(bytes(8))
    refuses(external, "fc2.weight", "too short")


@pytest.mark.parametrize("way", ["relative", "absolute", "link"])
def test_external_data_outside_the_folder(refuses, external, tmp_path, way):
    outside = external.with_name("fc2.weight").rename(tmp_path / "outside.bin")
    external.with_name("link").symlink_to(outside)
    location = {"relative": "../outside.bin", "absolute": str(outside), "link": "link"}[way]
    model = onnx.load(external, load_external_data=False)
    for entry in (entry for tensor in model.graph.initializer for entry in tensor.external_data):
        if entry.value == "fc2.weight":
            entry.value = location
    external.write_bytes(model.SerializeToString())
    refuses(external, location, "outside the model's folder")
