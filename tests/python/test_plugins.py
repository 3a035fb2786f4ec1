"""The example's plugin, through the command line."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

from cli_models import WEIGHTS, convolved, npy, random, report, save, tensor
from support import BUILD_DIR, assert_fails, relative_error

PLUGIN = ["--plugin", BUILD_DIR / "examples/libslopes.so"]


def slopes(x, lag=1, gain=1):
    peaks = np.abs(x).max(-1, keepdims=True).clip(1)
    return gain * (x[..., lag:] - x[..., :-lag]) / peaks


def slopes_node(source, result, **attributes):
    name = f"make_{result}"
    return helper.make_node("Slopes", [source], [result], name, domain="example", **attributes)


def alone(folder, **attributes):
    ports = [tensor("x", ["rows", "length"])], [helper.make_empty_tensor_value_info("y")]
    return save(folder, [slopes_node("x", "y", **attributes)], *ports)


def check_among_layers_that_lie_otherwise(device, tmp_path, precision):
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["sums"], pads=[1] * 4),
        slopes_node("sums", "first", lag=2, gain=0.5),
        slopes_node("first", "second"),
        helper.make_node("Concat", ["first", "second"], ["y"], axis=3),
        slopes_node("w", "of_weights"),
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in ("y", "of_weights")]
    weights = [numpy_helper.from_array(WEIGHTS, "w")]
    model = save(tmp_path, nodes, [tensor("x", [2, 2, 5, 7])], outputs, weights)
    x = random(2, 2, 5, 7)
    y, of_weights = device.run(model, [x], *PLUGIN, "--precision", precision)
    first = slopes(convolved(x), 2, 0.5)
    want = np.concatenate([first, slopes(first)], 3)
    assert relative_error(y, want) < (1e-5 if precision == "fp32" else 3e-3)
    assert relative_error(of_weights, slopes(WEIGHTS)) < 1e-6


def test_a_plugin_gets_dense_tensors(cpu, tmp_path):
    check_among_layers_that_lie_otherwise(cpu, tmp_path, "fp32")


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_a_plugin_gets_its_own_types_in_any_precision(device, tmp_path, precision):
    check_among_layers_that_lie_otherwise(device, tmp_path, precision)


def test_an_engine_keeps_the_state_and_the_rule_for_shapes(cpu, device, tmp_path):
    engine = cpu.build(alone(tmp_path, lag=3, gain=2.0), *PLUGIN)
    for x in (random(200, 9), random(1, 3)):
        (y,) = device.run(engine, [x], *PLUGIN, *PLUGIN)
        assert relative_error(y, slopes(x, 3, 2)) < 1e-6
    result = device.ingot("run", engine, npy(tmp_path, random(4, 2)), *PLUGIN)
    assert_fails(result, "make_y", "shorter than the lag", "[4, 2]")
    (layer,) = report(
        device, "bench", engine, *PLUGIN, "--shape", "x=4x8", "--profile", "--duration", "0.01"
    )["layers"]
    assert (layer["kind"], layer["tactic"]) == ("plugin", "example.Slopes")


def test_a_missing_plugin_is_named(device, tmp_path):
    model, x = alone(tmp_path), npy(tmp_path, random(2, 5))
    for file in (model, device.build(model, *PLUGIN), device.build(model, *PLUGIN, "--strip")):
        assert_fails(device.ingot("run", file, x), "example.Slopes", "make_y", "--plugin")


def test_a_plugins_own_error_names_the_node(cpu, tmp_path):
    assert_fails(
        cpu.ingot("inspect", alone(tmp_path, lag=0), *PLUGIN), "make_y", "'lag' must be positive"
    )


def test_what_is_no_plugin_is_refused(cpu, tmp_path):
    model = alone(tmp_path)
    for path, word in [
        (tmp_path / "absent.so", "No such file"),
        (model, "cannot load the plugin"),
        (BUILD_DIR / "libingot.so", "no ingot_plugin_entry"),
    ]:
        assert_fails(cpu.ingot("inspect", model, "--plugin", path), path.name, word, status=2)
