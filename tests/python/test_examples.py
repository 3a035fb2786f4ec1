import re

import numpy as np
import onnxruntime
import pytest

import support
from support import BUILD_DIR, ROOT, execute, succeeded

SHAPES = ROOT / "examples/demo/shapes.onnx"
FASTEST = [name for name in support.DEVICE_NAMES if name != "standin"]


@pytest.fixture(params=FASTEST)
def auto_env(request, tmp_path):
    """The examples take the GPU if there is one."""
    return {"INGOT_CUDA_DRIVER": str(tmp_path / "absent.so")} if request.param == "cpu" else {}


def test_the_demo_finds_the_shapes(auto_env, tmp_path):
    engine = tmp_path / "shapes.engine"
    succeeded(support.ingot("build", SHAPES, "-o", engine, env=auto_env))
    text = succeeded(execute(BUILD_DIR / "examples/demo", engine, env=auto_env)).stdout
    everywhere, in_shapes = map(float, re.findall(r"([\d.]+)%", text))
    assert everywhere > 95 and in_shapes > 90
    assert "oooooo" in text and "######" in text and "^^^^^^" in text


def test_the_demo_ends_in_a_picture(auto_env, tmp_path):
    engine, picture = tmp_path / "shapes.engine", tmp_path / "shapes.pgm"
    succeeded(support.ingot("build", SHAPES, "-o", engine, env=auto_env))
    succeeded(execute(BUILD_DIR / "examples/demo", engine, 1, picture, env=auto_env))
    flags = ["--names", SHAPES.with_suffix(".names"), "-o", tmp_path]
    text = succeeded(support.ingot("segment", engine, picture, *flags, env=auto_env)).stdout
    shares = dict(re.findall(r"(\w+) ([\d.]+)%", text))
    assert all(3 < float(shares[name]) < 25 for name in ("disc", "square", "triangle"))
    assert (tmp_path / "shapes.png").exists()


def test_run_model(auto_env):
    text = succeeded(execute(BUILD_DIR / "examples/run_model", SHAPES, env=auto_env)).stdout
    ones = np.ones((1, 1, 36, 36), np.float32)
    (want,) = onnxruntime.InferenceSession(SHAPES).run(None, {"picture": ones})
    got = [float(word) for word in text.partition("starts with:")[2].split()]
    assert support.relative_error(got, want.ravel()[:8]) < 1e-2


@pytest.mark.parametrize("program", ["demo", "run_model"])
def test_examples_pass_on_the_error(program, tmp_path):
    result = execute(BUILD_DIR / "examples" / program, tmp_path / "absent")
    assert result.returncode == 1
    assert "No such file" in result.stderr
