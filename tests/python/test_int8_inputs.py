"""Engines that take their floating inputs as INT8."""

import numpy as np
import pytest
from PIL import Image

import int8_models as models
from int8_models import int8_share, report, samples, saved
from onnx_support import Model, reference
from support import assert_fails, relative_error, succeeded

INT8 = "--precision", "int8", "--io-type", "int8"


@pytest.fixture
def calibrate(tmp_path):
    path = saved(tmp_path / "samples.npy", samples(12))
    return [*INT8, "--calibrate", path, "--calibration-method", "min-max"]


def normalizing_net(folder):
    """No layer reads its input as it is."""
    m = Model()
    x = m.op("Sigmoid", m.input([1, *models.SHAPE]))
    m.out("Relu", models.conv(m, x, 3, 8, 3))
    return models.save(m, folder)


def test_levels_and_floats_give_the_same_result(device, tmp_path, calibrate):
    net, x = models.residual_net(tmp_path), samples(2, seed=1) * np.float32(1.3)
    engine = device.build(net, *calibrate)
    shown = report(device, "inspect", engine)
    (given,), (result,) = shown["inputs"], shown["outputs"]
    assert (given["dtype"], result["dtype"]) == ("int8", "float32")
    assert given["scale"] == pytest.approx(np.abs(samples(12)).max() / 127, rel=0.01)
    levels = np.rint(x / np.float64(given["scale"])).clip(-128, 127).astype(np.int8)
    (y,) = device.run(engine, [levels])
    assert np.array_equal(device.run(engine, [x])[0], y)
    assert relative_error(y, reference(net, [x])[0]) < 0.08
    assert int8_share(device, engine) == 1


def test_the_first_layer_reads_the_inputs_own_levels(cpu, tmp_path, calibrate):
    m, weights = Model(), np.eye(3, dtype=np.float32).reshape(3, 3, 1, 1)
    m.out("Conv", m.op("Transpose", m.input([1, *models.SHAPE]), perm=[0, 1, 3, 2]), weights)
    engine = cpu.build(models.save(m, tmp_path), *calibrate)
    scale = report(cpu, "inspect", engine)["inputs"][0]["scale"]
    levels = np.arange(768).astype(np.int8).reshape(1, *models.SHAPE)
    assert cpu.run(engine, [levels])[0] == pytest.approx(levels.swapaxes(2, 3) * scale, abs=1e-5)
    assert int8_share(cpu, engine) == 1


def test_a_cache_keeps_the_scale_of_an_input_that_no_layer_reads(cpu, tmp_path, calibrate):
    net, cache, x = normalizing_net(tmp_path), tmp_path / "net.cache", samples(1, seed=1)
    first = report(cpu, "inspect", net, *calibrate, "--save-calibration", cache)
    again = report(cpu, "inspect", net, *INT8, "--calibrate", cache)
    assert again["inputs"] == first["inputs"]
    (y,) = cpu.run(net, [x], *INT8, "--calibrate", cache)
    assert relative_error(y, reference(net, [x])[0]) < 0.03
    cache.write_text("".join(cache.read_text().splitlines(keepends=True)[:-1]))
    assert_fails(cpu.ingot("inspect", net, *INT8, "--calibrate", cache), "'x0'", "no calibrated")


def test_verify_takes_floats_and_pictures(cpu, tmp_path):
    picture = tmp_path / "picture.png"
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8)).save(picture)
    engine = cpu.build(models.residual_net(tmp_path), *INT8, "--calibrate", picture)
    succeeded(cpu.ingot("verify", engine, picture))
    far = cpu.ingot("verify", engine, saved(tmp_path / "far.npy", 100 * samples(1)))
    assert far.returncode == 1 and "drift" in far.stdout + far.stderr


def test_what_has_no_levels_is_refused(cpu, tmp_path, calibrate):
    net = normalizing_net(tmp_path)
    assert_fails(cpu.ingot("inspect", net, "--io-type", "int8"), "calibration")
    engine = cpu.build(net, *calibrate)
    for x, words in (samples(1) * np.nan, "NaN"), (samples(1).astype(np.int32), "float32"):
        assert_fails(cpu.ingot("run", engine, saved(tmp_path / "x.npy", x)), "'x0'", words)
