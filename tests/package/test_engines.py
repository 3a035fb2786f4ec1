"""Loading engines in Python, and calling them."""

import gc
import logging
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx import helper

import cli_models as models
import ingot
import int8_models
import support
from ingot import _native
from support import relative_error


def test_every_declaration_of_the_headers_is_understood(tmp_path):
    assert all(
        callable(getattr(_native.api, name.removeprefix("ingot_")))
        for name in _native._FUNCTIONS
        if name != "ingot_plugin_entry"
    )
    names = [name for name in _native._STRUCTS if "plugin" not in name]
    checks = [f"sizeof({name}) == {_native.ctypes.sizeof(_native.struct(name))}" for name in names]
    checks += [
        f"offsetof({name}, {field}) == {getattr(_native.struct(name), field).offset}"
        for name in names
        for field, _ in _native.struct(name)._fields_
    ]
    checks += [f"INGOT_{name} == {value}" for name, value in _native.CONSTANTS.items()]
    source = tmp_path / "check.c"
    source.write_text(
        '#include "ingot/vision.h"\n' + "".join(f'_Static_assert({c}, "{c}");\n' for c in checks)
    )
    support.succeeded(
        support.execute(
            "cc", "-fsyntax-only", "-I", _native.HEADERS, source, env={"LD_PRELOAD": ""}
        )
    )


def test_a_model_an_engine_and_their_bytes(where, tmp_path):
    model = models.conv_relu(tmp_path, metadata={"maker": "test"})
    ingot.load(model, precision="fp32", **where).save(saved := tmp_path / "engine")
    for source in (model, str(saved), model.read_bytes(), saved.read_bytes()):
        engine = ingot.load(source, precision="fp32", **where)
        assert engine.inputs == (ingot.TensorInfo("x", "float32", ("batch", 2, 6, 6)),)
        assert engine.metadata == {"maker": "test"} and engine.device.startswith(where["device"])
        for batch in (1, 3, 0, 1):
            x = models.random(batch, 2, 6, 6)
            assert relative_error(engine(x)["y"], models.convolved(x).clip(0)) < 1e-6


def test_inputs_by_position_or_name(tmp_path):
    engine = ingot.load(models.difference_and_sum(tmp_path, a="a:0", b="self"), device="cpu")
    a, b = models.random(2, 3), np.ones((3, 2), np.float32).T
    results = [
        engine(a, b),
        engine(a, self=b),
        engine({"self": b, "a:0": a}),
        engine(a.astype(">f4"), b.tolist()),
    ]
    for result in results:
        assert list(result) == ["less", "more"] and np.array_equal(result["less"], a - b)
    assert results[0]["less"] is not results[1]["less"]


def test_errors_are_exceptions_with_the_whole_message(tmp_path):
    engine, x = ingot.load(models.conv_relu(tmp_path), device="cpu"), models.random(1, 2, 6, 6)
    for call, kind, words in [
        (lambda: engine(x.astype(np.float64)), ValueError, "'x' takes float32, not float64"),
        (lambda: engine(x[:, :1]), ingot.InvalidArgumentError, "'x'"),
        (lambda: engine(y=x), ValueError, "the inputs are 'x', but it got 'y'"),
        (lambda: engine(x, x), ValueError, "2 by position"),
        (lambda: ingot.load(tmp_path / "absent.onnx"), OSError, "absent.onnx.*No such file"),
        (lambda: ingot.load(b"<!DOCTYPE html>"), ingot.InvalidFileError, "web page"),
        (lambda: ingot.load(b"", precision="half"), ingot.IngotError, "empty"),
        (lambda: ingot.load(tmp_path / "model.onnx", precision="half"), ValueError, "fp16"),
        (lambda: ingot.load(tmp_path / "model.onnx", fp16=True), TypeError, "no option 'fp16'"),
    ]:
        with pytest.raises(kind, match=words):
            call()
    assert relative_error(engine(x)["y"], models.convolved(x).clip(0)) < 1e-6


def test_profiles(tmp_path):
    low, usual, high = ((batch, 2, 6, 6) for batch in (1, 2, 4))
    engine = ingot.build(
        models.conv_relu(tmp_path),
        device="cpu",
        shapes=[{"x": (low, usual, high)}, {"x": (8, 2, 6, 6)}],
    )
    assert engine.profiles == [{"x": (low, usual, high)}, {"x": ((8, 2, 6, 6),) * 3}]
    assert engine(models.random(8, 2, 6, 6))["y"].shape == (8, 4, 6, 6)
    assert [layer.flops for layer in engine.context.layers() if layer.kind == "conv"] == [
        2 * 8 * 36 * 72
    ]
    with pytest.raises(ingot.InvalidArgumentError, match="profile"):
        engine(models.random(5, 2, 6, 6))


def test_outputs_that_the_data_sizes(where, tmp_path):
    nodes = [helper.make_node("NonZero", ["x"], ["y"])]
    model = models.save(
        tmp_path, nodes, [models.tensor("x", (5,))], [models.tensor("y", (1, "n"), np.int64)]
    )
    engine = ingot.load(model, **where)
    assert [engine(x)["y"].tolist() for x in ([0, 1, 0, 2, 3], [0] * 5)] == [[[1, 3, 4]], [[]]]


def test_threads_share_an_engine(tmp_path):
    engine = ingot.load(models.conv_relu(tmp_path), device="cpu")

    def worst_error(batch):
        x = models.random(batch, 2, 6, 6)
        return max(relative_error(engine(x)["y"], models.convolved(x).clip(0)) for _ in range(20))

    with ThreadPoolExecutor(4) as pool:
        assert max(pool.map(worst_error, range(1, 9))) < 1e-6


class Foreign:
    """Another library's tensor."""

    def __init__(self, inner):
        self.__dlpack__, self.__dlpack_device__ = inner.__dlpack__, inner.__dlpack_device__


def test_dlpack_on_the_host(tmp_path):
    model, x = models.identity(tmp_path, (2, 3)), models.random(3, 2).T
    assert np.array_equal(ingot.load(model, device="cpu")(Foreign(x))["y"], x)
    network = ingot.Network()
    network.output("y", network.cast(network.input("x", (2, 3)), "bfloat16"))
    narrow = ingot.build(network, device="cpu")(np.round(x))["y"]
    again = ingot.load(model, device="cpu", io_type="bf16")(narrow)["y"]
    assert again.dtype == "bfloat16" and np.array_equal(again.numpy(), np.round(x))


@pytest.mark.parametrize(
    "device", [name for name in support.DEVICE_NAMES if name != "cpu"], indirect=True
)
def test_dlpack_stays_on_the_device(where, tmp_path):
    model = models.difference_and_sum(tmp_path)
    engine, x = ingot.load(model, **where), models.random(2, 3)
    on_device = ingot.Array(engine, (2, 3), "float32", True)
    _native.api.device_write(engine.handle, on_device.address, x.ctypes.data, x.nbytes)
    twice = engine(Foreign(on_device), x)["more"]
    thrice = engine(twice, on_device)["more"]
    with pytest.raises(ingot.InvalidArgumentError, match="on cuda:0, but the engine is on cpu"):
        ingot.load(model, device="cpu")(twice, x)
    del engine, twice, on_device
    gc.collect()
    assert thrice.__dlpack_device__() == (2, 0) and np.allclose(thrice.numpy(), 3 * x)


def test_a_build_can_be_cancelled(tmp_path, caplog):
    model = models.conv_relu(tmp_path)
    with pytest.raises(ZeroDivisionError):
        ingot.build(model, device="cpu", progress=lambda *_: 1 / 0)
    with pytest.raises(KeyboardInterrupt):
        ingot.build(model, device="cpu", progress=lambda *_: os.kill(os.getpid(), signal.SIGINT))
    with caplog.at_level(logging.DEBUG, "ingot"):
        ingot.build(model, device="cpu")
    assert "conv" in caplog.text


def test_int8(tmp_path):
    network = ingot.Network(int8_models.residual_net(tmp_path))
    samples = [int8_models.samples(2, seed) for seed in range(4)]
    calibration = ingot.calibrate(network, samples, device="cpu", calibration_method="min-max")
    assert {layer.choice for layer in calibration.layers} == {
        "int8"
    } and 0 < calibration.error < 0.1
    calibration.save(tmp_path / "cache")
    for ranges in (calibration, ingot.calibrate(network, tmp_path / "cache")):
        engine = ingot.build(network, device="cpu", precision="int8", calibration=ranges)
        assert engine.verify(samples).first_fault is None
    assert engine.verify(samples, tolerance=1e-6).first_fault.verdict == "drifts"
    assert engine.input_scales == {}
    engine = ingot.build(
        network, device="cpu", precision="int8", calibration=ranges, io_type="int8"
    )
    assert engine.input_scales == {"x0": pytest.approx(np.abs(samples).max() / 127, rel=0.01)}
    with pytest.raises(ingot.InvalidArgumentError, match="it got 'other'"):
        ingot.calibrate(network, [{"other": samples[0]}], device="cpu")


def test_the_package_carries_the_command():
    env = {**os.environ, "PYTHONPATH": str(support.ROOT / "python")}
    printed = subprocess.check_output(
        [sys.executable, "-m", "ingot", "--version"], env=env, text=True
    )
    assert printed.split() == ["ingot", ingot.__version__]


def test_limits_cancellation_and_rebuilding(tmp_path):
    model, x = models.conv_relu(tmp_path), models.random(1, 2, 6, 6)
    ingot.set_limit("nodes", 1)
    try:
        with pytest.raises(ingot.UnsupportedError, match="limit of 1;"):
            ingot.load(model)
    finally:
        ingot.set_limit("nodes", 4 << 20)
    ingot.load(model, device="cpu").save(tmp_path / "model.engine")
    engine = ingot.load(tmp_path / "model.engine", device="cpu", rebuild=True)
    engine.context.cancel()
    with pytest.raises(ingot.CancelledError, match="cancelled"):
        engine(x)
    engine.context.set_timeout(1e-9)
    with pytest.raises(ingot.CancelledError, match="timeout"):
        engine(x)
    engine.context.set_timeout(0)
    (y,) = engine(x).values()
    assert relative_error(y, models.convolved(x).clip(0)) < 1e-5
