"""Ranges of shapes on the command line, and shapes that a model cannot take."""

import json

import numpy as np
import pytest

import cli_models as models
from support import assert_fails, relative_error, succeeded

X = models.random(9, 2, 6, 6)
Y = models.convolved(X).clip(0)
TWO_PROFILES = [
    *("--shape", "x=1x2x6x6,2x2x6x6,3x2x6x6"),
    *("--next-profile", "--shape", "x=8x2x6x6"),
]


@pytest.fixture
def model(tmp_path):
    return models.conv_relu(tmp_path)


def test_an_engine_takes_what_its_profiles_take(device, model, tmp_path):
    engine = device.build(model, "--precision", "fp32", *TWO_PROFILES)
    for batch in (1, 2, 3, 8):
        assert relative_error(device.run(engine, [X[:batch]])[0], Y[:batch]) < 1e-5
    np.save(tmp_path / "x.npy", X[:5])
    refused = device.ingot("run", engine, tmp_path / "x.npy")
    assert_fails(refused, "every profile", "[5, 2, 6, 6]", "[1 to 3, 2, 6, 6]", "[8, 2, 6, 6]")


def test_reports_assume_the_opt_shapes(cpu, model):
    for words in ([model, *TWO_PROFILES], [cpu.build(model, *TWO_PROFILES)]):
        report = json.loads(succeeded(cpu.ingot("bench", *words, "--duration=0", "--json")).stdout)
        assert report["inputs"][0]["shape"] == [2, 2, 6, 6]
        report = json.loads(succeeded(cpu.ingot("inspect", *words, "--json")).stdout)
        assert report["assumed_shapes"] == {"x": [2, 2, 6, 6]}
        assert report["profiles"][0]["x"]["max"] == [3, 2, 6, 6]
        assert report["profiles"][1]["x"]["min"] == [8, 2, 6, 6]


@pytest.mark.parametrize(
    ("shape", "words"),
    [
        ("x=1x2x6,2x2x6,3x2x6", ["'x'", "[2, 2, 6]", "4 axes"]),
        ("x=1x2x6,2x2x6x6,3x2x6x6", ["'x'", "ranks differ"]),
        ("x=4x2x6x6,2x2x6x6,1x2x6x6", ["'x'", "min is above max on axis 0"]),
        ("x=1x2x6x6,2x2x6x6,3x5x6x6", ["max shapes", "axis 1 must be 2"]),
        ("image=1x2x6x6,2x2x6x6,3x2x6x6", ["no input named 'image'", "'x'"]),
    ],
)
def test_a_bad_profile_is_explained(cpu, model, tmp_path, shape, words):
    assert_fails(cpu.ingot("build", model, "-o", tmp_path / "e", "--shape", shape), *words)
    assert not (tmp_path / "e").exists()


@pytest.mark.parametrize("shape", ["1x3x800x800", "1x3x640x640,1x3x640x640,1x3x800x800"])
def test_baked_grids_name_the_node_and_the_dimension(cpu, data, tmp_path, shape):
    model = data / "yolo" / "yolov5n_fp16_dynamic.onnx"
    refused = cpu.ingot("build", model, "-o", tmp_path / "e", "--shape", f"images={shape}")
    assert_fails(refused, "node '/model/model.24/", "100, 100", "80, 80", "of input 'images'")
