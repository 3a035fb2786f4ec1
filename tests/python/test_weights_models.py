"""Files of weights as models. test_weights_pytorch.py has the full sizes."""

import json
import re
import struct

import numpy as np
import onnx
import pytest

import support
from onnx_support import assert_matches
from support import assert_fails, succeeded
from weights_support import (
    ANCHORS,
    SLOW_ON_THE_STANDIN,
    UNET,
    safetensors_bytes,
    shaped_unet_weights,
    tiny_yolo_weights,
    unet_sample,
    unet_weights,
    write,
    wts_text,
    yolo_config,
    yolo_modules,
)

PICTURE = np.random.default_rng(1).random((1, 3, 64, 96), np.float32)


@pytest.mark.parametrize("name", SLOW_ON_THE_STANDIN)
def test_the_unet_case_at_both_sizes(name, tmp_path):
    device = support.Device(name, tmp_path)
    engine = device.build(UNET / "model.wts", "--precision", "fp32")
    for x, want in map(unet_sample, (0, 1)):
        assert_matches(device.run(engine, [x])[0], want, "logits")


def test_the_example_builds_the_same_unet(cpu, tmp_path):
    program, engine = support.BUILD_DIR / "examples/build_unet", tmp_path / "unet.engine"
    no_gpu = {"INGOT_CUDA_DRIVER": str(tmp_path / "absent.so")}
    succeeded(support.execute(program, UNET / "model.wts", engine, env=no_gpu))
    x, want = unet_sample(1)
    assert_matches(cpu.run(engine, [x])[0], want, "logits")
    weights = unet_weights()
    del weights["up2.conv.double_conv.4.bias"]
    result = support.execute(program, write(tmp_path / "less.wts", weights), engine)
    assert result.returncode == 1 and "'up2.conv.double_conv.4.bias' is missing" in result.stderr


def without_leading_zeroes(text):
    return re.sub(r" ([0-9a-f]{8})\b", lambda word: f" {int(word[1], 16):#x}", text)


SPELLINGS = {
    "windows": lambda text: ("\ufeff" + text.replace("\n", "\r\n") + "\x1a").encode(),
    "old mac": lambda text: text.replace("\n", "\r"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "loose": lambda text: "\n" + text.replace(" ", " \t").replace("\n", " \n\n").rstrip(),
    "capitals": lambda text: re.sub(r" [0-9a-f]{8}", lambda word: word[0].upper(), text),
    "0x": without_leading_zeroes,
    "wrapped": lambda text: re.sub(r"(( [0-9a-f]{8}){8}) ", "\\1\n", text),
    "duplicate": lambda text: text.replace("128\n", "129\noutc.conv.bias 1 42280000\n", 1),
    "no counts": lambda _: wts_text(unet_weights(), counted=False),
    "data parallel": lambda _: wts_text({f"module.{k}": x for k, x in unet_weights().items()}),
    "safetensors": lambda _: safetensors_bytes(shaped_unet_weights(), {"note": '"é"\n😀'}),
    "doubles": lambda _: safetensors_bytes(
        {name: x.astype(np.float64) for name, x in shaped_unet_weights().items()}
    ),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_read_the_same(cpu, tmp_path, spelling):
    model = write(tmp_path / "model", SPELLINGS[spelling]((UNET / "model.wts").read_text()))
    x, want = unet_sample()
    assert_matches(cpu.run(model, [x])[0], want, "logits")


def changed(weights, **changes):
    """Keys are given with __ for their dots, and None removes one."""
    merged = weights | {name.replace("__", "."): x for name, x in changes.items()}
    return {name: x for name, x in merged.items() if x is not None}


def with_header(header):
    return struct.pack("<Q", len(header)) + header + bytes(8)


TWO = "2\na.weight 2 3f800000 40000000\na.bias 1 40400000\n"
ENTRY = b'{"a":{"dtype":"%s","shape":[2],"data_offsets":[0,%d]}}'
DAMAGED = {
    "cut between values": (TWO[:22], "line 2", "truncated", "1 of the 2 values of 'a.weight'"),
    "cut within the last value": (TWO[:-3], "line 3", "truncated", "'a.bias'"),
    "cut between entries": (TWO[:31], "truncated", "1 of its 2 entries"),
    "cut within a name": (TWO[:35], "line 3", "truncated", "'a.bi'"),
    "count too high": (TWO.replace("t 2", "t 3"), "line 2", "has 2 values, but declares 3"),
    "count too low": (TWO.replace("t 2", "t 1"), "line 2", "has 2 values, but declares 1"),
    "absurd count": (TWO.replace("s 1", "s 99999999999999"), "line 3", "truncated"),
    "no count": (TWO.replace("s 1", "s x"), "line 3", "'a.bias' is followed by 'x'"),
    "more entries": ("1" + TWO[1:], "line 3", "'a.bias' is one more"),
    "decimals": (TWO.replace("40000000", "2.000000"), "line 2", "value 2 of 'a.weight'"),
    "not hex": (TWO.replace("40000000", "4000000g"), "line 2", "'4000000g'"),
    "unknown": (TWO, "unknown architecture", "2 keys ('a.weight', 'a.bias')", "ONNX"),
    "cut header": (with_header(ENTRY % (b"F32", 8))[:20], "truncated", "header"),
    "cut data": (with_header(ENTRY % (b"F64", 16)), "truncated", "'a'"),
    "wrong size": (with_header(ENTRY % (b"F16", 8)), "'a' is damaged"),
    "odd type": (with_header(ENTRY % (b"F8_E4M3", 2)), "'a'", "F8_E4M3"),
    "bad json": (with_header(b'{"a":{"shape":[2,]}}'), "damaged at byte 25"),
}


@pytest.mark.parametrize("kind", DAMAGED)
def test_damage_is_named(cpu, tmp_path, kind):
    contents, *words = DAMAGED[kind]
    assert_fails(cpu.ingot("inspect", write(tmp_path / "model", contents)), *words)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"up3__conv__double_conv__1__running_var": None}, "1.running_var' is missing"),
        ({"inc__double_conv__0__weight": None}, "'inc.double_conv.0.weight' is missing"),
        ({"up1__conv__double_conv__3__bias": None}, "'up1.conv.double_conv.3.bias' is missing"),
        ({"inc__double_conv__3__weight": np.ones(140)}, "140 values, but the shape [4, 4, 3, 3]"),
        ({"outc__conv__bias": np.ones(0)}, "'outc.conv.bias' is empty"),
        ({"up2__attention__weight": np.ones(3)}, "'up2.attention.weight' has no place"),
    ],
)
def test_keys_that_do_not_fit_a_unet(cpu, tmp_path, changes, words):
    model = write(tmp_path / "model.wts", changed(unet_weights(), **changes))
    assert_fails(cpu.ingot("inspect", model), "U-Net", words)


def test_a_shape_is_checked_where_the_file_has_one(cpu, tmp_path):
    weights, key = shaped_unet_weights(), "inc.double_conv.3.weight"
    weights[key] = weights[key].transpose(2, 3, 1, 0)
    result = cpu.ingot("inspect", write(tmp_path / "model.safetensors", weights))
    assert_fails(result, key, "[3, 3, 4, 4], but [4, 4, 3, 3]")


def test_sizes_that_the_networks_cannot_take(cpu, tmp_path):
    result = cpu.ingot("inspect", UNET / "model.wts", "--shape", "data=1x3x15x64")
    assert_fails(result, "at least 16 pixels")
    model = write(tmp_path / "yolo.wts", tiny_yolo_weights(yolo_modules()))
    assert_fails(cpu.ingot("inspect", model, "--shape", "data=1x3x64x80"), "multiples of 32")


@pytest.mark.parametrize("focus", [False, True])
def test_a_config_gives_what_the_keys_do(cpu, tmp_path, focus):
    rows = yolo_modules(focus)
    weights = write(tmp_path / "yolo.weights", tiny_yolo_weights(rows))
    (want,) = cpu.run(weights, [PICTURE])
    assert want.shape == (1, 3 * (96 + 24 + 6), 6)
    config = write(tmp_path / "yolo.cfg", yolo_config(rows).replace("\n", "\r\n"))
    assert np.array_equal(cpu.run(config, [PICTURE])[0], want)
    rows[2] = ("C3", [-1], [False])
    write(config, yolo_config(rows))
    assert not np.allclose(cpu.run(weights, [PICTURE])[0], want)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("[SPPF]", "[C3TR]", ["line 54 ", "[C3TR] is not a module"]),
        ("from=-1, 6", "from=-1, 60", ["line 70 ", "names no earlier module"]),
        ("args=64, 3, 2", "args=64, 3, 2, 1, 4", ["line 17 ", "'args' of [Conv]"]),
        ("args=64, False", "args=64, Flase", ["line 77 ", "'args' of [C3]"]),
        ("args=64, False", "args=", ["line 77 ", "'args' of [C3]"]),
        ("'nearest'", "'bilinear'", ["'args' of [nn.Upsample]"]),
        ("args=64, 3, 2", "args=64, 5, 2", ["'model.1.conv.weight' has 144 values"]),
        ("[C3]", "[BottleneckCSP]", ["activation=hardswish"]),
        ("nc=1", "activation=elu", ["'elu' is not one of"]),
    ],
)
def test_a_config_that_does_not_fit(cpu, tmp_path, old, new, words):
    write(tmp_path / "yolo.weights", tiny_yolo_weights(yolo_modules()))
    config = write(tmp_path / "yolo.cfg", yolo_config(yolo_modules()).replace(old, new))
    assert_fails(cpu.ingot("inspect", config), *words)


def test_keys_that_do_not_fit_a_yolo(cpu, tmp_path):
    weights = tiny_yolo_weights(yolo_modules())
    for changes, words in [
        ({"model__24__anchors": None}, "'model.24.anchors' is missing"),
        ({"model__24__anchors": np.ones(24)}, "each of 4 anchors"),
        ({"model__24__strides": [8, 16, 64]}, "64 for head 2"),
        ({"model__24__proto__cv1__conv__weight": [1]}, "proto.cv1.conv.weight' has no place"),
    ]:
        model = write(tmp_path / "yolo.wts", changed(weights, **changes))
        assert_fails(cpu.ingot("inspect", model), "YOLOv5", words)
    assert_fails(cpu.ingot("inspect", write(tmp_path / "a.cfg", yolo_config([]))), "a.weights")


def test_a_yolo_of_one_class_detects_with_no_options(cpu, tmp_path):
    weights = safetensors_bytes(tiny_yolo_weights(yolo_modules()), {"names": "['café']"})
    picture = write(tmp_path / "grey.pgm", b"P5 64 64 255\n" + bytes(64 * 64))
    flags = ["--size", 64, "--score", 0.001, "--json"]
    result = succeeded(cpu.ingot("detect", write(tmp_path / "model", weights), picture, *flags))
    assert "layout: yolov5" in result.stderr
    assert {box["label"] for box in json.loads(result.stdout)["detections"]} == {"café"}


@pytest.mark.slow
@pytest.mark.parametrize("name", support.REAL_DEVICE_NAMES)
def test_trained_yolov5n_finds_what_its_export_does(name, data, tmp_path):
    export, device = data / "yolo/yolov5n_fp16.onnx", support.Device(name, tmp_path)
    weights = {x.name: onnx.numpy_helper.to_array(x) for x in onnx.load(export).graph.initializer}
    weights["model.24.anchor_grid"] = np.float16(ANCHORS).reshape(3, 3, 2)

    def detect(model):
        flags = [data / "photos/dog.jpg", "--resize", "full-letterbox", "--json"]
        found = json.loads(succeeded(device.ingot("detect", model, *flags)).stdout)["detections"]
        return np.array([[box["class"], 100 * box["score"], *box["box"]] for box in found])

    got, want = detect(write(tmp_path / "yolov5n.safetensors", weights)), detect(export)
    assert set(got[:3, 0]) == {1, 2, 16}  # bicycle, car and dog
    np.testing.assert_allclose(got, want, atol=1.5)
