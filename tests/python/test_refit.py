"""`ingot refit`."""

import json

import numpy as np
import pytest
from onnx import helper, numpy_helper

import support
from cli_models import save, tensor
from support import assert_fails, succeeded
from weights_support import SLOW_ON_THE_STANDIN, UNET, unet_sample, unet_weights, write

X = np.random.default_rng(0).normal(size=(2, 3, 6, 6)).astype(np.float32)
NORM = ["scale", "shift", "mean", "variance"]


def seeded(seed, filters=8, dtype=np.float32):
    shapes = {"w": (filters, 3, 3, 3), "b": filters, "dense": (5, filters * 16), "gain": ()}
    shapes |= dict.fromkeys(NORM, filters)
    rng = np.random.default_rng(seed)
    return {name: rng.uniform(0.1, 1, shape).astype(dtype) for name, shape in shapes.items()}


def model_of(folder, weights):
    """Most of its weights are folded, transposed or packed by a build."""
    kind = helper.np_dtype_to_tensor_dtype(weights["w"].dtype)
    nodes = [
        helper.make_node("Cast", ["x"], ["cast"], to=kind),
        helper.make_node("Conv", ["cast", "w", "b"], ["conv"]),
        helper.make_node("BatchNormalization", ["conv", *NORM], ["norm"]),
        helper.make_node("Flatten", ["norm"], ["flat"]),
        helper.make_node("Gemm", ["flat", "dense"], ["sums"], transB=1),
        helper.make_node("Mul", ["sums", "gain"], ["scaled"]),
        helper.make_node("Cast", ["scaled"], ["y"], to=1),
    ]
    constants = [numpy_helper.from_array(x, name) for name, x in weights.items()]
    folder.mkdir()
    return save(folder, nodes, [tensor("x", ["n", 3, 6, 6])], [tensor("y", ["n", 5])], constants)


def refit(device, engine, source, env=None):
    result = engine.with_name("refitted.engine")
    succeeded(device.ingot("refit", engine, source, "-o", result, env=env))
    return result


def tactics(device, engine):
    report = json.loads(succeeded(device.ingot("inspect", engine, "--json")).stdout)
    return [layer["tactic"] for layer in report["layers"]]


@pytest.mark.parametrize("flags", [["--strip"], ["--shape", "x=1x3x6x6,2x3x6x6,4x3x6x6"]])
@pytest.mark.parametrize("name", SLOW_ON_THE_STANDIN)
def test_from_a_model(name, tmp_path, flags):
    device = support.Device(name, tmp_path)
    engine = device.build(model_of(tmp_path / "old", seeded(0)), "--precision", "fp32", *flags)
    new = model_of(tmp_path / "new", seeded(1))
    refitted = refit(device, engine, new)
    want = device.run(new, [X], "--precision", "fp32")[0]
    assert support.relative_error(device.run(refitted, [X])[0], want) < 1e-6
    assert support.relative_error(device.run(engine, [X])[0], want) > 1e-2
    assert tactics(device, refitted) == tactics(device, engine)


@pytest.mark.parametrize("dtype", [pytest.param(np.float32, marks=pytest.mark.slow), np.float16])
def test_some_weights_by_name_with_no_compiler(device, tmp_path, dtype):
    old, new = seeded(0, dtype=dtype), seeded(1, dtype=dtype)
    given = {name: new[name] for name in ("b", "variance", "dense")}
    engine = device.build(model_of(tmp_path / "old", old), "--shape", "x=2x3x6x6")
    source = write(tmp_path / "new.safetensors", {k: np.float32(x) for k, x in given.items()})
    env = {"INGOT_NVRTC": str(tmp_path / "absent.so"), "INGOT_CACHE_DIR": str(tmp_path / "empty")}
    refitted = refit(device, engine, source, env)
    want = device.run(model_of(tmp_path / "new", old | given), [X])[0]
    assert support.relative_error(device.run(refitted, [X])[0], want) < 2e-3
    assert support.relative_error(device.run(engine, [X])[0], want) > 1e-2


@pytest.mark.parametrize("flags", [[], ["--strip"]])
def test_a_unet_from_its_wts_in_place(cpu, tmp_path, flags):
    untrained = {name: np.ones_like(x) for name, x in unet_weights().items()}
    engine = cpu.build(write(tmp_path / "untrained.wts", untrained), *flags)
    succeeded(cpu.ingot("refit", engine, UNET / "model.wts", "-o", engine))
    x, want = unet_sample(1)
    assert support.relative_error(cpu.run(engine, [x])[0], want) < 1e-5


def test_what_would_not_take_effect_is_refused(cpu, tmp_path):
    engine, result = cpu.build(model_of(tmp_path / "old", seeded(0))), tmp_path / "new.engine"
    new = seeded(1)
    for weights, words in [
        ({"b": new["b"], "conv.weight": new["w"]}, "no weight named 'conv.weight'"),
        ({"dense": new["dense"].T}, "'dense' has the shape [128, 5], but [5, 128]"),
        ({"b": np.int32(new["b"])}, "'b' holds int32"),
        ({"gain": new["gain"]}, "'gain' cannot change by itself"),
        ({}, "none of the engine's weights"),
    ]:
        source = write(tmp_path / "new.safetensors", weights)
        assert_fails(cpu.ingot("refit", engine, source, "-o", result), words)
    wider = model_of(tmp_path / "wider", seeded(0, filters=9))
    assert_fails(cpu.ingot("refit", engine, wider, "-o", result), "not the engine's", "Conv")
    assert_fails(cpu.ingot("refit", wider, wider, "-o", result), "not an Ingot engine")
    assert_fails(cpu.ingot("refit", engine, wider, "-o", wider), "would overwrite")
    assert_fails(cpu.ingot("refit", engine, "-o", result), "two files", status=2)
    assert not result.exists()
