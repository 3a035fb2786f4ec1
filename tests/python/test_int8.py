"""Calibration, its guard and its caches, and models that bring their own scales."""

import struct

import numpy as np
import pytest
from onnxruntime import quantization
from PIL import Image

import int8_models as models
import vision_support
from int8_models import int8_share, report, samples, saved
from onnx_support import Model, reference
from support import assert_fails, relative_error, succeeded

INT8 = "--precision", "int8"


@pytest.fixture
def net(tmp_path):
    return models.residual_net(tmp_path)


@pytest.fixture
def calibrate(tmp_path):
    return [*INT8, "--calibrate", saved(tmp_path / "samples.npy", samples(12))]


def calibration(device, model, *flags):
    engine = device.scratch / "calibrated.engine"
    found = report(device, "build", model, "-o", engine, *flags)["calibration"]
    return engine, found, {layer["name"]: layer for layer in found["layers"]}


def error_of(device, engine, model, count=4):
    x = samples(count, seed=1)
    return relative_error(device.run(engine, [x])[0], reference(model, [x])[0])


def test_a_calibrated_engine_is_near_its_model(device, net, calibrate):
    engine, found, _ = calibration(device, net, *calibrate)
    assert found["samples"] == 12 and 0 < found["error"] <= found["budget"]
    assert 1e-3 < error_of(device, engine, net) < 0.05


@pytest.mark.parametrize("method", ["least-error", "entropy", "percentile", "min-max"])
def test_methods(cpu, net, calibrate, method):
    engine, _, layers = calibration(cpu, net, *calibrate, "--calibration-method", method)
    x, stem = samples(12), layers["stem"]
    if method == "min-max":
        assert (stem["low"], stem["high"]) == pytest.approx((x.min(), x.max()))
    assert x.min() - 1e-6 <= stem["low"] < -2.5 and 2.5 < stem["high"] <= x.max() + 1e-6
    assert layers["block.narrow"]["low"] == 0 and error_of(cpu, engine, net) < 0.06


def test_entropy_clips_no_tail_for_the_sake_of_a_spike(cpu, net, tmp_path):
    x = samples(12)
    x[:, :, ::2] = 0.01
    np.save(tmp_path / "spiked.npy", x)
    flags = *INT8, "--calibrate", tmp_path / "spiked.npy", "--calibration-method", "entropy"
    stem = calibration(cpu, net, *flags)[2]["stem"]
    assert np.mean((x < stem["low"]) | (x > stem["high"])) <= 1e-4


def test_tensors_stay_bytes_between_layers(device, net, calibrate):
    layers = report(device, "inspect", net, *calibrate, "--opt-level", 0)["layers"]
    assert [layer["precision"] for layer in layers if layer["kind"] == "conv"] == ["int8"] * 6
    assert {layer["dtype"] for layer in layers[:-1]} == {"uint8"}


def convolutions(device, engine):
    return [row for row in report(device, "inspect", engine)["layers"] if row["kind"] == "conv"]


@pytest.mark.parametrize("stride", [1, 2, 3])
def test_a_shortcut_joins_the_layer_that_it_is_added_to(device, calibrate, tmp_path, stride):
    net = models.shortcut_net(tmp_path, stride)
    engine, _, _ = calibration(device, net, *calibrate)
    assert [layer["dtype"] for layer in convolutions(device, engine)] == ["uint8"] * 3 + ["float32"]
    assert error_of(device, engine, net) < 0.04


def test_a_shortcut_that_would_lose_its_weights_stays_apart(device, calibrate, tmp_path):
    net = models.shortcut_net(tmp_path, 1, narrow=4, gain=0.01)
    engine, _, _ = calibration(device, net, *calibrate)
    handed_on = "float32" if device.name == "cpu" else "bfloat16"
    assert [layer["dtype"] for layer in convolutions(device, engine)][2:4] == [handed_on, "uint8"]
    assert error_of(device, engine, net) < 0.04


def test_what_a_depthwise_layer_reads_is_narrow_on_a_gpu(device, tmp_path, calibrate):
    m = Model()
    x = m.op("Relu", models.conv(m, m.input(["batch", *models.SHAPE]), 3, 16, 1))
    x = m.op("Relu", models.conv(m, x, 1, 16, 3, group=16))
    m.out("Identity", models.conv(m, x, 16, 4, 1))
    model = models.save(m, tmp_path)
    engine = device.build(model, *calibrate, "--opt-level", 0)
    layers = report(device, "inspect", engine)["layers"]
    between = "float32" if device.name == "cpu" else "bfloat16"
    assert [layer["dtype"] for layer in layers if layer["kind"] == "conv"][:2] == [between, "uint8"]
    assert error_of(device, engine, model) < 0.05


def test_a_large_padded_window_with_a_zero_point(device, tmp_path, calibrate):
    m = Model()
    m.out("Identity", models.conv(m, m.input([1, *models.SHAPE]), 3, 2, 13))
    model = models.save(m, tmp_path)
    assert error_of(device, device.build(model, *calibrate, "--opt-level", 0), model, 1) < 0.03


def test_a_zero_point_under_padding_that_follows_the_size(device, tmp_path, calibrate):
    m = Model()
    x = m.input([1, 3, "height", "width"])
    for channels in 3, 8:
        x = m.op("Conv", x, m.values(8, channels, 5, 5) / 8, auto_pad="SAME_UPPER", strides=[2, 2])
    m.out("Identity", x)
    model = models.save(m, tmp_path)
    engine = device.build(model, *calibrate)
    for height, width in (16, 16), (13, 6), (1, 3):
        x = samples(1, seed=1)[..., :height, :width]
        assert relative_error(device.run(engine, [x])[0], reference(model, [x])[0]) < 0.05


def test_every_instruction_set_gives_the_same_result(cpu, net, calibrate, monkeypatch):
    engine, x, results = cpu.build(net, *calibrate), samples(2), []
    for isa in ("baseline", "avx2", "avxvnni", "avx512", "amx"):
        monkeypatch.setenv("INGOT_CPU_ISA", isa)
        results.append(cpu.run(engine, [x])[0])
    assert all(relative_error(result, results[0]) < 2e-3 for result in results)


def test_the_guard_keeps_the_frail_layer_float(cpu, tmp_path, calibrate):
    model = models.lopsided_net(tmp_path)
    engine, found, layers = calibration(cpu, model, *calibrate)
    assert {name: layer["choice"] for name, layer in layers.items()} == {
        "first": "int8",
        "frail": "sensitive",
        "last": "int8",
    }
    assert found["unguarded_error"] > 0.3 and error_of(cpu, engine, model, 1) < 0.05
    notes = succeeded(cpu.ingot("build", model, "-o", engine, *calibrate)).stderr
    assert "'frail' stays float" in notes and "within the budget" in notes

    engine, _, _ = calibration(cpu, model, *calibrate, "--error-budget", "inf")
    assert error_of(cpu, engine, model, 1) > 0.3
    forced = cpu.ingot("build", model, "-o", engine, *calibrate, "--layer-precision", "frail=int8")
    assert "over the budget" in succeeded(forced).stderr


def test_layers_are_set_by_name(cpu, net, calibrate):
    rules = "--layer-precision", "block.*=fp32", "--layer-precision", "*wide=int8"
    engine, _, layers = calibration(cpu, net, *calibrate, *rules)
    assert [name for name, layer in layers.items() if layer["choice"] != "int8"] == ["block.narrow"]
    kernels = report(cpu, "inspect", engine)["layers"]
    (floats,) = (k for k in kernels if k["kind"] == "conv" and k["precision"] == "fp32")
    assert "block.narrow" in floats["nodes"]
    result = cpu.ingot("inspect", net, *calibrate, "--layer-precision", "neck=fp32")
    assert_fails(result, "no layer", "'neck'")


def test_bias_correction_removes_the_mean_error_of_rounded_weights(cpu, tmp_path):
    m = Model()
    weights = np.full((4, 64, 1, 1), 0.4 / 127, np.float32)  # which round to zero
    weights[:, 0] = 1
    m.out("Conv", m.input([1, 64, 8, 8]), weights)
    model = models.save(m, tmp_path)
    x = np.random.default_rng(0).random((8, 64, 8, 8), np.float32)
    flags = *INT8, "--calibrate", saved(tmp_path / "x.npy", x), "--error-budget", "inf"
    (got,), (want,) = cpu.run(model, [x[:1]], *flags), reference(model, [x[:1]])
    assert abs((got - want).mean()) < 0.005  # 0.1 without it


def test_samples_may_be_stacked_or_in_a_folder(cpu, tmp_path):
    model, x = models.residual_net(tmp_path, batch=2), samples(6)
    (tmp_path / "folder").mkdir()
    for index, pair in enumerate(x.reshape(3, 2, *models.SHAPE)):
        saved(tmp_path / f"folder/{index}.npy", pair)
    stacked = saved(tmp_path / "stacked.npy", x.reshape(3, 2, *models.SHAPE).astype(np.float64))
    paths = saved(tmp_path / "joined.npy", x), stacked, tmp_path / "folder"
    found = [calibration(cpu, model, *INT8, "--calibrate", path)[1] for path in paths]
    assert found[0]["samples"] == 3 and found[0] == found[1] == found[2]


def test_each_input_has_its_samples(cpu, tmp_path):
    m = Model()
    first, second = m.input([1, 8]), m.input([1, 8])
    products = (m.op("MatMul", x, m.values(8, 8), name=x) for x in (first, second))
    m.out("Add", *products)
    model, rows = models.save(m, tmp_path), m.values(20, 8)
    small, large = saved(tmp_path / "a.npy", rows), saved(tmp_path / "b.npy", 50 * rows)
    flags = *INT8, "--calibrate", f"x1={large}", "--calibrate", f"x0={small}"
    layers = calibration(cpu, model, *flags)[2]
    assert layers["x1"]["high"] == pytest.approx(50 * layers["x0"]["high"], rel=1e-3)
    assert_fails(cpu.ingot("inspect", model, *flags[:4]), "no .npy file for input 'x0'")
    saved(small, rows[:5])
    assert_fails(cpu.ingot("inspect", model, *flags), "5 samples for input 'x0'", "20 for 'x1'")


def test_pictures_are_prepared_as_the_command_would(cpu, tmp_path):
    model, folder = vision_support.detector(tmp_path), tmp_path / "pictures"
    folder.mkdir()
    Image.new("RGB", (64, 64), (200, 0, 100)).save(folder / "one.png")
    flags = *INT8, "--calibrate", folder, "--calibration-method", "min-max"
    (layer,) = calibration(cpu, model, *flags)[2].values()
    assert (layer["low"], layer["high"]) == pytest.approx((0, 200 / 255), rel=1e-4)
    (layer,) = calibration(cpu, model, *flags, "--scale", "1", "--mean", "50")[2].values()
    assert (layer["low"], layer["high"]) == pytest.approx((-50, 150), rel=1e-4)
    assert "as `ingot detect` does" in succeeded(cpu.ingot("inspect", model, *flags)).stderr
    (folder / "two.png").write_bytes((folder / "one.png").read_bytes()[:60])
    assert_fails(cpu.ingot("inspect", model, *flags), "two.png")


def test_bad_calibration_data_is_refused(cpu, net, tmp_path):
    (tmp_path / "empty").mkdir()
    with_nan = samples(3)
    with_nan[1, 0, 0, 0] = np.nan
    cases = [
        ([], "calibrate it"),
        ([tmp_path / "empty"], "no pictures"),
        ([tmp_path / "absent.npy"], "No such file"),
        ([saved(tmp_path / "none.npy", samples(0))], "no samples"),
        ([saved(tmp_path / "turned.npy", samples(3).transpose(0, 2, 3, 1))], "[3, 16, 16, 3]"),
        ([saved(tmp_path / "bytes.npy", samples(3).astype(np.int8))], "takes float32"),
        ([saved(tmp_path / "nan.npy", with_nan)], "sample 2 of 3: input 'x0' has NaN"),
    ]
    for paths, words in cases:
        flags = ["--calibrate", *paths] if paths else []
        assert_fails(cpu.ingot("build", net, "-o", tmp_path / "out", *INT8, *flags), words)
        assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--calibrate", "x.npy"], "is for --precision int8"),
        ([*INT8, "--error-budget", "0.1"], "is for --calibrate"),
        ([*INT8, "--calibrate", "x", "--error-budget", "5%"], "such as 0.05"),
        ([*INT8, "--calibrate", "x", "--calibration-method", "best"], "entropy"),
        ([*INT8, "--calibrate", "x", "--layer-precision", "stem"], "NAME=PRECISION"),
        ([*INT8, "--layer-precision", "stem=fp32"], "is for --calibrate"),
        (["--precision", "fp16", "--calibrate", "x", "--error-budget", "1"], "--precision int8"),
        (["--bgr"], "pictures of --calibrate"),
    ],
)
def test_wrong_usage(cpu, flags, words):
    assert_fails(cpu.ingot("inspect", "model.onnx", *flags), words, status=2)


@pytest.fixture
def cache(cpu, net, calibrate, tmp_path):
    path = tmp_path / "net.cache"
    cpu.build(net, *calibrate, "--save-calibration", path, "--calibration-method", "min-max")
    return path


def test_a_cache_has_tensorrts_form_and_builds_again(cpu, net, cache):
    header, first, *_ = cache.read_text().splitlines()
    name, digits = first.split(": ")
    (scale,) = struct.unpack(">f", bytes.fromhex(digits))
    assert header.startswith("TRT-") and name == "x0"
    assert scale == pytest.approx(np.abs(samples(12)).max() / 127, rel=0.01)
    engine = cpu.build(net, *INT8, "--calibrate", cache)
    assert int8_share(cpu, engine) == 1 and error_of(cpu, engine, net) < 0.1


def test_a_cache_reads_the_same_however_it_was_saved(cpu, net, cache):
    text, expected = cache.read_text(), calibration(cpu, net, *INT8, "--calibrate", cache)[1]
    crlf = text.replace("\n", "\r\n")
    for content in crlf.encode("utf-8-sig"), crlf.encode("utf-16"), f"\n{text}  \n\n".encode():
        cache.write_bytes(content)
        assert calibration(cpu, net, *INT8, "--calibrate", cache)[1] == expected


def test_bad_caches_are_refused(cpu, net, cache):
    header, *lines = cache.read_text().splitlines()
    cases = [
        ([f"other.{line}" for line in lines], "another model"),
        ([lines[0], lines[1][:-3]], "line 3"),
        (["x0: 7fc00000"], "the scale of 'x0' is nan"),
        ([], "no scale"),
    ]
    for body, words in cases:
        cache.write_text("\n".join([header, *body]))
        assert_fails(cpu.ingot("inspect", net, *INT8, "--calibrate", cache), cache.name, words)


class Reader(quantization.CalibrationDataReader):
    def __init__(self):
        self.rows = iter(samples(8))

    def get_next(self):
        row = next(self.rows, None)
        return None if row is None else {"x0": row[None]}


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
@pytest.mark.parametrize(("levels", "per_channel"), [("QUInt8", True), ("QInt8", False)])
def test_onnx_runtimes_quantized_models(device, net, tmp_path, form, levels, per_channel):
    model, x = tmp_path / "quantized.onnx", samples(3, seed=1)
    quantization.quantize_static(
        net,
        model,
        Reader(),
        quant_format=quantization.QuantFormat[form],
        activation_type=quantization.QuantType[levels],
        per_channel=per_channel,
        reduce_range=True,  # or else its own kernels saturate, on AVX2
    )
    engine = device.build(model, "--opt-level", 0)
    (got,), (want,) = device.run(engine, [x]), reference(model, [x])
    # A sum that rounds the other way moves a level.
    assert np.abs(got - want).max() <= 2.01 * np.ptp(want) / 200
    assert relative_error(got, want) < 0.01
    assert int8_share(device, engine) == 1
    result = device.ingot("inspect", model, *INT8, "--calibrate", saved(tmp_path / "x.npy", x))
    assert_fails(result, "quantized already")
