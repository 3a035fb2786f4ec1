import json
import struct

import numpy as np
import pytest

import int8_models as models
from int8_models import report, samples, saved
from onnx_support import Model
from support import assert_fails, succeeded


@pytest.fixture
def inputs(tmp_path):
    return saved(tmp_path / "samples.npy", samples(4))


def first_fault(result):
    found = json.loads(result.stdout)
    return found["tensors"][found["first_fault"]]


def test_a_sound_engine_agrees(device, tmp_path, inputs):
    engine = device.build(models.residual_net(tmp_path), "--precision", "fp16")
    found = report(device, "verify", engine, inputs)
    readers = ["stem", "block.narrow", "block.wide", "down", "mix", "head", ""]
    assert [tensor["read_by"] for tensor in found["tensors"]] == readers
    assert found["first_fault"] is None and max(t["error"] for t in found["tensors"]) < 5e-3


def test_an_overflow_in_fp16_is_named(device, tmp_path, inputs):
    m = Model()
    x = m.op("Relu", models.conv(m, m.input([1, *models.SHAPE]), 3, 8, 3, gain=300, name="calm"))
    x = m.op("Relu", models.conv(m, x, 8, 8, 1, gain=1000, name="loud"), name="loud.relu")
    m.out("Identity", models.conv(m, x, 8, 8, 1, gain=1e-3, name="quiet"))
    model = models.save(m, tmp_path)
    result = device.ingot("verify", model, inputs, "--precision", "fp16", "--json")
    assert_fails(result, "'loud.relu'", "overflows", "bf16")
    assert first_fault(result)["read_by"] == "quiet"
    succeeded(device.ingot("verify", model, inputs, "--precision", "bf16"))


@pytest.mark.parametrize("factor", [100, 0.05])
def test_a_wrong_scale_is_named(cpu, tmp_path, inputs, factor):
    model, cache = models.residual_net(tmp_path), tmp_path / "net.cache"
    int8 = "--precision", "int8", "--calibrate"
    layers = report(cpu, "verify", model, inputs, *int8, inputs, "--save-calibration", cache)
    (tensor,) = (t["name"] for t in layers["tensors"] if t["read_by"] == "block.wide")
    scales = dict(line.partition(": ")[::2] for line in cache.read_text().splitlines()[1:])
    scales[tensor] = struct.pack(
        ">f", factor * struct.unpack(">f", bytes.fromhex(scales[tensor]))[0]
    ).hex()
    cache.write_text(
        "TRT-10300-MinMaxCalibration\n" + "".join(f"{k}: {v}\n" for k, v in scales.items())
    )
    result = cpu.ingot("verify", cpu.build(model, *int8, cache), inputs, "--json")
    assert_fails(result, f"'{tensor}'", "scale is wrong")


def test_the_tolerance_can_be_set(cpu, tmp_path, inputs):
    engine = cpu.build(models.residual_net(tmp_path), "--precision", "int8", "--calibrate", inputs)
    assert "All agree" in succeeded(cpu.ingot("verify", engine, inputs)).stdout
    assert_fails(cpu.ingot("verify", engine, inputs, "--tolerance", "1e-4"), "first to drift")


def test_what_cannot_be_verified(cpu, tmp_path, inputs):
    model = models.residual_net(tmp_path)
    assert_fails(cpu.ingot("verify", model), "no SAMPLE", status=2)
    assert_fails(cpu.ingot("verify", cpu.build(model, "--strip"), inputs), "stripped")
    assert_fails(cpu.ingot("verify", model, saved(inputs, np.zeros((2, 5)))), "takes the shape")
