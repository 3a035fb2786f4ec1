"""`build`, engine files, and the choice of a device."""

import contextlib
import os
import pty
import signal
import subprocess
import termios

import numpy as np
import pytest

import cli_models as models
import support
from support import assert_fails, ingot, relative_error, succeeded

X = models.random(3, 2, 6, 6)
Y = models.convolved(X).clip(0)


@pytest.fixture
def model(tmp_path):
    return models.conv_relu(tmp_path)


@pytest.fixture(params=[name for name in support.DEVICE_NAMES if name != "cpu"])
def gpu(request, tmp_path):
    return support.Device(request.param, tmp_path)


def test_a_dynamic_engine_takes_any_batch(device, model):
    engine = device.build(model, "--precision", "fp32")
    model.unlink()
    for batch in (1, 3):
        assert relative_error(device.run(engine, [X[:batch]])[0], Y[:batch]) < 1e-5


def test_a_fixed_engine_takes_its_own_shape_alone(cpu, model, tmp_path):
    engine = cpu.build(model, "--shape", "x=3x2x6x6")
    assert relative_error(cpu.run(engine, [X])[0], Y) < 1e-5
    result = cpu.ingot("run", engine, models.npy(tmp_path, X[:1]))
    assert_fails(result, "[3, 2, 6, 6]", "[1, 2, 6, 6]")


def test_an_engine_is_told_by_content_and_keeps_its_options(cpu, model, tmp_path):
    engine = tmp_path / "engine.onnx"
    built = models.report(cpu, "build", model, "-o", engine, "--precision", "fp16")
    assert (built["engine"], built["engine_bytes"]) == (str(engine), engine.stat().st_size)
    assert built["build_seconds"] > 0
    assert models.report(cpu, "inspect", engine)["precision"] == "fp16"
    assert_fails(cpu.ingot("inspect", engine, "--precision", "bf16"), "precision")
    result = cpu.ingot("build", engine, "-o", tmp_path / "other", "--shape", "x=1x2x6x6")
    assert_fails(result, "shape")


def test_engines_move_between_devices(cpu, gpu, model, tmp_path):
    x = models.npy(tmp_path, X)
    for builder, runner in [(cpu, gpu), (gpu, cpu)]:
        engine = builder.build(model, "--precision", "fp32")
        assert "rebuilt its plan" not in succeeded(builder.ingot("run", engine, x)).stderr
        assert (
            "rebuilt its plan" in succeeded(runner.ingot("run", engine, x, "-o", tmp_path)).stderr
        )
        assert relative_error(support.load_outputs(tmp_path)[0], Y) < 1e-5
        assert not models.report(runner, "inspect", runner.build(engine))["rebuilt"]


def test_a_stripped_engine_is_smaller_and_stays_on_its_device(cpu, gpu, model):
    stripped = cpu.build(model, "--strip")
    assert stripped.stat().st_size < cpu.build(model).stat().st_size
    assert relative_error(cpu.run(stripped, [X])[0], Y) < 1e-5
    assert_fails(gpu.ingot("inspect", stripped), "strip")


@pytest.mark.parametrize(
    ("variable", "cause"), [("INGOT_CUDA_DRIVER", "driver"), ("INGOT_NVRTC", "NVRTC")]
)
def test_a_missing_library_fails_cuda_and_turns_auto_to_the_cpu(gpu, tmp_path, variable, cause):
    model, engine = models.conv_relu(tmp_path), tmp_path / "model.engine"
    missing = {variable: str(tmp_path / "absent.so")}
    assert_fails(gpu.ingot("build", model, "-o", engine, env=missing), cause)
    assert list(tmp_path.iterdir()) == [model]
    result = succeeded(ingot("build", model, "-o", engine, "--json", env={**gpu.env, **missing}))
    assert '"device":"cpu"' in result.stdout
    assert cause in result.stderr


def test_auto_takes_the_gpu_and_running_needs_no_nvrtc(gpu, model, tmp_path):
    env = {**gpu.env, "INGOT_NVRTC": str(tmp_path / "absent.so"), "INGOT_CACHE_DIR": ""}
    result = succeeded(ingot("run", gpu.build(model), models.npy(tmp_path, X), "--json", env=env))
    assert '"device":"cuda"' in result.stdout


def test_a_card_that_is_not_there(gpu, model):
    assert_fails(gpu.ingot("inspect", model, "--device", "cuda:99"), "99")


def flipped(content, at):
    return content[:at] + bytes([content[at] ^ 0x40]) + content[at + 1 :]


def test_damaged_engines(cpu, model, tmp_path):
    whole = cpu.build(model).read_bytes()
    x, damaged = models.npy(tmp_path, X), tmp_path / "damaged.engine"
    last_weight = whole.rindex(models.WEIGHTS[0, 0, 0, 0].tobytes())
    for content in (whole[:20], whole[:-1], flipped(whole, 24), flipped(whole, last_weight)):
        damaged.write_bytes(content)
        assert_fails(cpu.ingot("run", damaged, x, "-o", tmp_path / "out"), damaged, "damaged")
        assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("magic", [b"ptrt", b"ftrt"])
def test_a_tensorrt_plan_is_named_as_such(cpu, tmp_path, magic):
    plan = tmp_path / "model.engine"
    plan.write_bytes(magic + bytes(4) + np.uint64([232, 4096]).tobytes() + bytes(4072))
    assert_fails(cpu.ingot("build", plan, "-o", tmp_path / "new.engine"), "TensorRT")
    assert list(tmp_path.iterdir()) == [plan]


def test_the_destination_is_checked_first(cpu, model, tmp_path):
    before = model.read_bytes()
    (tmp_path / "link").symlink_to(model)
    for destination, cause in [
        (model, "overwrite the model"),
        (tmp_path / "link", "overwrite the model"),
        (tmp_path, "Is a directory"),
        (f"{tmp_path}/new/", "Is a directory"),
        (tmp_path / "absent/e", "No such file"),
        (model / "e", "Not a directory"),
    ]:
        result = cpu.ingot("build", model, "-o", destination, "--verbose")
        assert_fails(result, destination, cause)
        assert result.stderr.count("\n") == 1
    assert model.read_bytes() == before


@contextlib.contextmanager
def build_on_terminal(model, *flags, paused=False):
    """The process, and the two ends of the terminal that is its standard error."""
    screen, line = pty.openpty()
    if paused:
        termios.tcflow(line, termios.TCOOFF)
    command = [support.INGOT, "build", model, "-o", model.with_suffix(".engine"), "--device=cpu"]
    process = subprocess.Popen([*command, *flags], stderr=line, env=support.environment())
    try:
        yield process, screen, line
    finally:
        process.kill()
        process.wait()
        os.close(screen)
        os.close(line)


def final_text(process, screen, line):
    process.wait(support.TIMEOUT_SECONDS)
    os.write(line, b"\0")
    text = b""
    while not text.endswith(b"\0"):
        text += os.read(screen, 4096)
    return text.decode()


def test_progress_is_shown_on_a_terminal_alone(cpu, model, tmp_path):
    with build_on_terminal(model) as terminal:
        text = final_text(*terminal)
    assert "\r[" in text
    assert " \ringot: wrote" in text  # the line was wiped first
    with build_on_terminal(model, "--quiet") as terminal:
        assert final_text(*terminal) == "\0"
    assert "[" not in succeeded(cpu.ingot("build", model, "-o", "/dev/null")).stderr


def holds_interrupts(process):
    with open(f"/proc/{process.pid}/status") as status:
        mask = next(line.split()[1] for line in status if line.startswith("SigCgt:"))
    return int(mask, 16) >> (signal.SIGTERM - 1) & 1


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_cancels_the_build(model, tmp_path, interrupt):
    # The build cannot get past its first progress line while the terminal is paused.
    with build_on_terminal(model, paused=True) as (process, screen, line):
        while not holds_interrupts(process):
            assert process.poll() is None
        process.send_signal(interrupt)
        termios.tcflow(line, termios.TCOON)
        assert "ingot: error: cancelled" in final_text(process, screen, line)
    assert process.returncode == 1
    assert list(tmp_path.iterdir()) == [model]
