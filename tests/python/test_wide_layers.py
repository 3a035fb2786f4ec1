"""Layers of an FP16 or BF16 engine that stay in FP32: by name, or because they would overflow."""

import numpy as np
import pytest

import int8_models as models
from int8_models import report, samples, saved
from onnx_support import Model, reference
from support import assert_fails, relative_error, succeeded

FP16 = "--precision", "fp16", "--opt-level", 0


@pytest.fixture
def inputs(tmp_path):
    return saved(tmp_path / "samples.npy", samples(3))


def loud_net(folder):
    """What `loud` makes passes 65504, and reaches `quiet` through a pool and a concatenation."""
    m = Model()
    calm = models.conv(m, m.input([1, *models.SHAPE]), 3, 8, 3, gain=300, name="calm")
    x = m.op("Relu", models.conv(m, calm, 8, 8, 1, gain=1000, name="loud"), name="loud.relu")
    x = m.op("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4, name="pool")
    x = m.op("Concat", x, calm, axis=1, name="join")
    x = models.conv(m, x, 16, 8, 1, gain=1e-3, name="quiet")
    m.out("Identity", models.conv(m, m.op("Relu", x), 8, 8, 1, name="last"))
    return models.save(m, folder)


def error_of(device, engine, model):
    x = samples(1, seed=1)
    return relative_error(device.run(engine, [x])[0], reference(model, [x])[0])


def test_calibration_keeps_wide_what_would_overflow(device, tmp_path, inputs):
    model, engine = loud_net(tmp_path), tmp_path / "wide.engine"
    found = report(device, "build", model, "-o", engine, *FP16, "--calibrate", inputs)
    layers = {layer["name"]: layer for layer in found["calibration"]["layers"]}
    assert list(layers) == ["loud", "loud.relu", "pool", "join", "quiet"]
    assert layers["quiet"]["choice"] == "overflows" and layers["quiet"]["high"] > 65504
    assert error_of(device, engine, model) < 5e-3
    succeeded(device.ingot("verify", engine, inputs))
    if device.name != "cpu":
        assert error_of(device, device.build(model, *FP16), model) > 0.1
        assert "float16" in {x["dtype"] for x in report(device, "inspect", engine)["layers"]}


def test_a_calm_model_stays_narrow(cpu, tmp_path, inputs):
    flags = *FP16, "--calibrate", inputs
    found = report(cpu, "build", models.residual_net(tmp_path), "-o", tmp_path / "out", *flags)
    assert (found["calibration"]["samples"], found["calibration"]["layers"]) == (3, [])


def test_layers_are_kept_wide_by_name(device, tmp_path, inputs):
    model = loud_net(tmp_path)
    rules = "--layer-precision", "*=fp32", "--layer-precision", "last=fp16"
    engine = device.build(model, *FP16, *rules)
    assert error_of(device, engine, model) < 5e-3
    succeeded(device.ingot("verify", engine, inputs))
    undone = *FP16, "--calibrate", inputs, "--layer-precision", "quiet=fp16"
    assert_fails(device.ingot("verify", model, inputs, *undone), "overflows")


def test_attention_on_large_values_is_not_fused(device, tmp_path):
    m = Model()
    x = m.input([1, 16, 16])
    weights = m.op("Softmax", m.op("MatMul", x, m.op("Transpose", x, perm=[0, 2, 1])), axis=-1)
    m.out("MatMul", weights, m.op("Mul", x, np.float32(1e6)))
    model, (x,) = models.save(m, tmp_path), m.sample({})
    flags = *FP16, "--calibrate", saved(tmp_path / "x.npy", x), "-o", tmp_path
    succeeded(
        device.ingot("run", model, tmp_path / "x.npy", *flags, env={"INGOT_STANDIN_CARD": "86"})
    )
    assert relative_error(np.load(tmp_path / "output_0.npy"), reference(model, [x])[0]) < 1e-2


def test_rules_that_cannot_hold_are_refused(cpu, tmp_path):
    model = loud_net(tmp_path)
    for rule, words in ("lound=fp32", "no node is named 'lound'"), ("loud=int8", "which is fp16"):
        assert_fails(cpu.ingot("inspect", model, *FP16, "--layer-precision", rule), words)
    engine = cpu.build(model, *FP16)
    assert_fails(cpu.ingot("inspect", engine, "--layer-precision", "loud=fp32"), "takes its model")
