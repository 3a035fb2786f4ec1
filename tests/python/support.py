"""Drives the `ingot` command for the tests."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

ROOT = Path(__file__).resolve().parents[2]
BUILD_DIR = Path(os.environ.get("INGOT_BUILD_DIR", ROOT / "build")).resolve()
DATA_DIR = Path(os.environ.get("INGOT_DATA_DIR", ROOT.parent / "shared" / "data")).resolve()
INGOT = BUILD_DIR / "ingot"
DEVICE_NAMES = os.environ.get("INGOT_TEST_DEVICES", "cpu,standin").split(",")
REAL_DEVICE_NAMES = [name for name in DEVICE_NAMES if name != "standin"]
TIMEOUT_SECONDS = 900

STANDIN_ENV = {
    "INGOT_CUDA_DRIVER": str(BUILD_DIR / "tests/standin/libcuda-standin.so"),
    "INGOT_NVRTC": str(BUILD_DIR / "tests/standin/libnvrtc-standin.so"),
}


def environment(env=None):
    """Ours plus `env`. A sanitizer's report must not pass for Ingot's own exit status 1."""
    merged = {**os.environ, **(env or {})}
    for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS"):
        merged[name] = "exitcode=99:allocator_may_return_null=1:" + merged.get(name, "")
    return merged


def execute(program, *args, env=None):
    return subprocess.run(
        [str(word) for word in (program, *args)],
        env=environment(env),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=TIMEOUT_SECONDS,
        check=False,
    )


def ingot(*args, env=None):
    return execute(INGOT, *args, env=env)


def succeeded(result):
    assert result.returncode == 0, f"{result.args}: status {result.returncode}\n{result.stderr}"
    return result


def assert_fails(result, *words, status=1):
    """The command ended with `status` and a single error message, which holds all the words."""
    assert result.returncode == status, f"status {result.returncode}\n{result.stderr}"
    assert result.stderr.count("ingot: error: ") == 1, result.stderr
    message = result.stderr.partition("ingot: error: ")[2]
    for word in words:
        assert str(word) in message, f"{word!r} is not in: {message}"


def relative_error(got, want):
    """The L2 distance from `want`, as a share of its norm. The shapes must be equal."""
    got, want = np.asarray(got, np.float64), np.asarray(want, np.float64)
    assert got.shape == want.shape, f"shape {got.shape}, expected {want.shape}"
    distance, norm = np.linalg.norm((got - want).ravel()), np.linalg.norm(want.ravel())
    return float(distance / norm if norm else distance)


def load_outputs(folder):
    count = len(list(folder.glob("output_*.npy")))
    return [np.load(folder / f"output_{index}.npy") for index in range(count)]


@dataclass(frozen=True)
class Device:
    """One of cpu, cuda and standin (the CUDA back end, on a driver that runs on the host)."""

    name: str
    scratch: Path

    @property
    def flags(self):
        return ["--device", "cuda" if self.name == "standin" else self.name]

    @property
    def env(self):
        return STANDIN_ENV if self.name == "standin" else {}

    def ingot(self, command, *args, env=None):
        return ingot(command, *self.flags, *args, env={**self.env, **(env or {})})

    def build(self, model, *flags):
        """The path of an engine built from a model file or a ModelProto."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        engine = folder / "model.engine"
        succeeded(self.ingot("build", _model_path(model, folder), "-o", engine, *flags))
        return engine

    def run(self, model, inputs, *flags):
        """The outputs of a model file, engine or ModelProto. Inputs are arrays or paths."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as name:
            folder = Path(name)
            files = [_input_path(x, folder / f"input_{i}.npy") for i, x in enumerate(inputs)]
            succeeded(self.ingot("run", _model_path(model, folder), *files, "-o", folder, *flags))
            return load_outputs(folder)


def _model_path(model, folder):
    if not isinstance(model, onnx.ModelProto):
        return model
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def _input_path(value, path):
    if isinstance(value, Path):
        return value
    np.save(path, value)
    return path
