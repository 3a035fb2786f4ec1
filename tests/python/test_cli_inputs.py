"""How `run` reads its inputs, and what it says about wrong ones."""

import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper, numpy_helper

import cli_models as models
from support import assert_fails, load_outputs, succeeded

DTYPES = ["bool", "uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64"]
DTYPES += ["float16", "float32", "float64"]
X = models.random(2, 3)


def npy_bytes(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def proto_bytes(**fields):
    return TensorProto(**{"data_type": TensorProto.FLOAT, **fields}).SerializeToString()


def file_of(folder, name, content):
    (folder / name).write_bytes(content)
    return folder / name


@pytest.mark.parametrize("dtype", DTYPES)
def test_each_type_as_npy_and_as_typed_fields(cpu, tmp_path, dtype):
    x = np.array([[0, 1, -2], [100, -100, 7]]).astype(dtype)
    typed = helper.make_tensor("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape, x.ravel())
    assert not typed.raw_data
    model = models.identity(tmp_path, x.shape, dtype)
    for given in (x, file_of(tmp_path, "x.pb", typed.SerializeToString())):
        assert_array_equal(cpu.run(model, [given])[0], x, strict=True)


CUBE = models.random(2, 3, 4)
CUBE_FILES = {
    "version2.npy": npy_bytes(CUBE, (2, 0)),
    "version3.npy": npy_bytes(CUBE, (3, 0)),
    "fortran.npy": npy_bytes(np.asfortranarray(CUBE)),
    "big_endian.npy": npy_bytes(CUBE.astype(">f4")),
    "npy_by_content.pb": npy_bytes(CUBE),
    "raw_data.pb": numpy_helper.from_array(CUBE, "any name").SerializeToString(),
    "proto_by_content.dat": numpy_helper.from_array(CUBE).SerializeToString(),
    "unpacked.pb": proto_bytes(dims=CUBE.shape) + b"".join(b"%" + v.tobytes() for v in CUBE.flat),
    "raw.bin": CUBE.tobytes(),
}


@pytest.mark.parametrize("name", CUBE_FILES)
def test_forms_of_one_tensor(cpu, tmp_path, name):
    model = models.identity(tmp_path, ("n", 3, 4))
    assert_array_equal(cpu.run(model, [file_of(tmp_path, name, CUBE_FILES[name])])[0], CUBE)


@pytest.mark.parametrize("shape", [(), (1,), (0, 3), (1, 2, 1, 2, 1, 2, 1, 2)])
def test_odd_shapes_come_back_as_they_are(cpu, tmp_path, shape):
    x = np.full(shape, 2.5, np.float32)
    assert_array_equal(cpu.run(models.identity(tmp_path, shape), [x])[0], x, strict=True)


def test_raw_bytes_need_a_shape_for_two_dynamic_sizes(cpu, tmp_path):
    model, raw = models.identity(tmp_path, ("h", "w")), file_of(tmp_path, "x.raw", X.tobytes())
    assert_fails(cpu.ingot("run", model, raw), "[h, w]", "--shape")
    assert_array_equal(cpu.run(model, [raw], "--shape", "x=2x3")[0], X)
    assert_array_equal(cpu.run(model, [raw], "--shape", "x=-1x2")[0], X.reshape(3, 2))


def test_a_bfloat16_input_takes_float32_and_rounds_to_even(cpu, tmp_path):
    x = np.float32([1 + 2**-8, 1 + 3 * 2**-8, -3, np.inf, np.nan])
    (y,) = cpu.run(models.identity(tmp_path, x.shape), [x], "--io-type", "bf16")
    assert_array_equal(y, np.float32([1, 1 + 2**-6, -3, np.inf, np.nan]), strict=True)


def test_named_inputs_may_hold_colons_and_equal_signs(cpu, tmp_path):
    model = models.difference_and_sum(tmp_path, ("n", 3), "in:0", "in:0=b")
    first, second = models.npy(tmp_path, X, "k=1.npy"), models.npy(tmp_path, 3 * X, "k=2.npy")
    for words in (
        ["--input", f"in:0=b={second}", f"--input=in:0={first}", "--shape=in:0=b=2x3"],
        [second, "--input", f"in:0={first}"],
    ):
        succeeded(cpu.ingot("run", model, *words, "-o", tmp_path / "out"))
        assert_array_equal(load_outputs(tmp_path / "out"), [X - 3 * X, X + 3 * X])


@pytest.mark.parametrize("built", [False, True], ids=["model", "engine"])
def test_inputs_that_do_not_fit(cpu, tmp_path, built):
    model = models.difference_and_sum(tmp_path, ("n", 3))
    model = cpu.build(model) if built else model
    good = models.npy(tmp_path, X)
    doubles = models.npy(tmp_path, X.astype(np.float64), "doubles.npy")
    for words, causes in [
        ([good], ["no file", "'b'", "float32 [n, 3]"]),
        ([good, good, good], ["one input too many"]),
        ([good, "--input", f"c={good}"], ["no input named 'c'", "'a'", "'b'"]),
        (["--input", f"a={good}", "--input", f"a={good}"], ["'a' is given twice"]),
        ([good, doubles], ["'b' takes float32", "holds float64", 'astype("float32")']),
        ([good, models.npy(tmp_path, X.T, "turned.npy")], ["'b'", "[n, 3]", "[3, 2]"]),
        ([good, models.npy(tmp_path, X[0], "row.npy")], ["'b'", "[n, 3]", "[3]"]),
        ([good, models.npy(tmp_path, np.vstack([X, X]), "tall.npy")], ["'b'"]),
        ([good, good, "--shape", "a=5x3"], ["'a'", "[5, 3]", "[2, 3]"]),
        ([good, good, "--shape", "a=2x4"], ["'a'", "[n, 3]", "[2, 4]"]),
        ([good, good, "--shape", "z=2x3"], ["no input named 'z'"]),
        ([good, tmp_path / "absent.npy"], ["absent.npy", "No such file"]),
        ([good, tmp_path], ["folder"]),
    ]:
        assert_fails(cpu.ingot("run", model, *words, "-o", tmp_path / "out"), *causes)
        assert not (tmp_path / "out").exists()


def test_inputs_are_checked_before_the_build(cpu, tmp_path):
    result = cpu.ingot("run", models.conv_relu(tmp_path), models.npy(tmp_path, X), "--verbose")
    assert_fails(result, "takes the shape")
    assert result.stderr.count("\n") == 1  # a build would have logged more


DAMAGED_FILES = {
    "empty.npy": (b"", "empty"),
    "text.npy": (b"1, 2, 3, 4, 5, 6, 7, 8,\n", "does not start as a .npy"),
    "cut_magic.npy": (npy_bytes(X)[:8], "truncated"),
    "cut_header.npy": (npy_bytes(X)[:40], "truncated"),
    "cut_values.npy": (npy_bytes(X)[:-1], "truncated"),
    "long.npy": (npy_bytes(X) + b"\0", "too long"),
    "version9.npy": (b"\x93NUMPY\x09" + npy_bytes(X)[7:], "version 9"),
    "no_order.npy": (npy_bytes(X).replace(b"False", b"Maybe"), "header is damaged"),
    "negative.npy": (npy_bytes(X).replace(b"(2, 3)", b"(-2,3)"), "no shape"),
    "huge.npy": (npy_bytes(X).replace(b"3), }" + b" " * 18, b"4611686018427387904), }"), "large"),
    "rank9.npy": (npy_bytes(np.zeros([1] * 9)), "at most 8"),
    "complex.npy": (npy_bytes(X.astype(np.complex64)), "'<c8'"),
    "objects.npy": (npy_bytes(X.astype(object)), "'|O'"),
    "records.npy": (npy_bytes(np.zeros(3, "f4,f4")), "not plain numbers"),
    "cut.pb": (numpy_helper.from_array(X).SerializeToString()[:-1], "not an ONNX TensorProto"),
    "few.pb": (proto_bytes(dims=[2, 3], float_data=[1] * 5), "6 values"),
    "many.pb": (proto_bytes(dims=[2, 3], float_data=[1] * 7), "6 values"),
    "short_raw.pb": (proto_bytes(dims=[2, 3], raw_data=b"1234"), "6 values"),
    "huge.pb": (proto_bytes(dims=[2**50, 3]), "does not hold"),
    "strings.pb": (proto_bytes(data_type=TensorProto.STRING), "type 8"),
    "external.pb": (proto_bytes(data_location=TensorProto.EXTERNAL), "another file"),
    "short.raw": (X.tobytes()[:-4], "20 raw bytes, but float32 [n, 3] takes a multiple of 12"),
    "photo.jpg": (b"\xff\xd8\xff".ljust(24), "JPEG picture"),
    "arrays.npz": (b"PK\3\4".ljust(24), "zip archive"),
}


@pytest.mark.parametrize("name", DAMAGED_FILES)
def test_damaged_input_files(cpu, tmp_path, name):
    content, cause = DAMAGED_FILES[name]
    result = cpu.ingot("run", models.identity(tmp_path, ("n", 3)), file_of(tmp_path, name, content))
    assert_fails(result, name, "input 'x'", cause)
