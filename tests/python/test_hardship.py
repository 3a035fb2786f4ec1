"""Damaged files, full disks, kills and huge graphs."""

import os
import random
import resource
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import cli_models
import support
from onnx_support import Model
from support import assert_fails, succeeded

CASES = support.ROOT / "tests/cases"
X = cli_models.random(3, 2, 6, 6)
Y = cli_models.convolved(X).clip(0)


def start(*args, limits=(), env=None):
    def set_limits():
        for kind, value in limits:
            resource.setrlimit(kind, (value, value))

    return subprocess.Popen(
        [support.INGOT, *map(str, args)],
        env=support.environment(env),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        preexec_fn=set_limits,
    )


def finish(process, seconds=support.TIMEOUT_SECONDS):
    try:
        _, text = process.communicate(timeout=seconds)
    finally:
        process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, "", text)


def damaged(content, rng):
    if rng.random() < 0.25:
        return content[: rng.randrange(len(content))]
    copy = bytearray(content)
    copy[rng.randrange(len(copy))] ^= 1 << rng.randrange(8)
    return copy


@pytest.mark.slow
@pytest.mark.parametrize("model", sorted(CASES.glob("*/model.onnx")), ids=lambda p: p.parent.name)
def test_damaged_files_end_soon_in_4_gb(cpu, tmp_path, model):
    rng, path = random.Random(model.parent.name), tmp_path / "damaged"
    inputs = sorted(model.parent.glob("test_data_set_0/input_*.pb"))
    for original in model, cpu.build(model):
        for _ in range(20):
            path.write_bytes(damaged(original.read_bytes(), rng))
            command = "run", path, *inputs, *cpu.flags, "--timeout", 10
            result = finish(start(*command, limits=[(resource.RLIMIT_AS, 4 << 30)]), 30)
            if result.returncode != 0 or original != model:
                assert_fails(result)
                assert "internal" not in result.stderr.lower()


def test_a_full_disk_keeps_the_old_engine(cpu, tmp_path):
    model = cli_models.conv_relu(tmp_path)
    engine = cpu.build(model)
    before = engine.read_bytes()
    process = start("build", model, "-o", engine, *cpu.flags, limits=[(resource.RLIMIT_FSIZE, 300)])
    assert_fails(finish(process), "cannot write", engine.name)
    assert list(engine.parent.iterdir()) == [engine] and engine.read_bytes() == before


def rebuild_and_check(device, engine, cache):
    """The engine is for another device, so its plan goes through the cache."""
    folder = engine.parent / f"out{random.random()}"
    x = cli_models.npy(engine.parent, X, f"{folder.name}.npy")
    succeeded(device.ingot("run", engine, x, "-o", folder, env={"INGOT_CACHE_DIR": str(cache)}))
    assert support.relative_error(support.load_outputs(folder)[0], Y) < 1e-2


def test_a_shared_damaged_or_unwritable_cache_does_no_harm(device, tmp_path):
    engine, cache = tmp_path / "model.engine", tmp_path / "cache"
    flags = "-o", engine, "--device", "cpu", "--shape", "x=3x2x6x6"
    model, env = cli_models.conv_relu(tmp_path), {"INGOT_CPU_ISA": "baseline"}
    succeeded(support.ingot("build", model, *flags, env=env))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: rebuild_and_check(device, engine, cache), range(2)))
    entries = [path for path in cache.rglob("*") if path.is_file()]
    assert not [path for path in entries if path.suffix == ".tmp"]
    for path in entries:
        path.write_bytes(damaged(path.read_bytes(), random.Random(path.name)))
    rebuild_and_check(device, engine, cache)
    rebuild_and_check(device, engine, model / "under-a-file")  # root may write anywhere else


def products(path, layers, side):
    m = Model()
    x = m.input([64, side])
    for layer in range(layers):
        x = m.op("Relu", m.op("MatMul", x, m.values(side + 16 * layer, side + 16 * layer + 16)))
    m.out("Identity", x)
    onnx.save(m.proto(), path)
    return path


def writes_into(process, folder):
    try:
        files = [os.readlink(entry.path) for entry in os.scandir(f"/proc/{process.pid}/fd")]
    except FileNotFoundError:  # it closed one meanwhile
        return False
    return any(name.startswith(f"{folder}/") for name in files)


@pytest.mark.slow
def test_a_kill_while_saving_keeps_the_old_engine(cpu, tmp_path):
    model = products(tmp_path / "large.onnx", 6, 2048)
    engine = cpu.build(cli_models.conv_relu(tmp_path))
    before = engine.read_bytes()
    process = start("build", model, "-o", engine, *cpu.flags)
    time.sleep(0.1)  # past its check of the destination
    while not writes_into(process, engine.parent):
        assert process.poll() is None
    process.kill()
    assert finish(process).returncode == -signal.SIGKILL
    assert list(engine.parent.iterdir()) == [engine] and engine.read_bytes() == before


def chain(path, nodes):
    m = Model()
    x = skip = m.input([1, 8, 4, 4])
    for _ in range(nodes // 4):
        x = m.op("Relu", m.op("Conv", x, m.values(8, 8, 1, 1)))
        x, skip = m.op("Add", m.op("Mul", x, 0.1), skip), x
    m.out("Identity", x)
    onnx.save(m.proto(), path)
    return path


@pytest.mark.slow
def test_ctrl_c_ends_a_build_that_cannot_look_up(cpu, tmp_path):
    m = Model()
    x = m.input([1])
    square = m.op("Add", m.values(500, 1), m.values(1, 500))
    for _ in range(200):  # minutes of folding, in one pass
        square = m.op("Tanh", m.op("MatMul", square, square))
    m.out("Add", square, x)
    onnx.save(m.proto(), tmp_path / "slow.onnx")
    process = start("build", tmp_path / "slow.onnx", "-o", tmp_path / "slow.engine", *cpu.flags)
    time.sleep(1)
    process.send_signal(signal.SIGINT)
    sent = time.monotonic()
    assert finish(process, 5).returncode == -signal.SIGINT
    print(f"measured: it ended {time.monotonic() - sent:.2f} s after Ctrl-C")
    assert [path.name for path in tmp_path.iterdir()] == ["slow.onnx"]


@pytest.mark.slow
def test_a_build_grows_with_its_graph(cpu, tmp_path):
    def cost(nodes):
        model = chain(tmp_path / "chain.onnx", nodes)
        timer = "/usr/bin/env", "python3", "-c", MEASURE
        command = support.INGOT, "build", model, "-o", "/dev/null", *cpu.flags
        runs = [succeeded(support.execute(*timer, *command)).stdout.split()[-2:] for _ in range(3)]
        return np.array(runs, float).min(0)

    seconds, memory = cost(100_000) / cost(10_000)
    print(f"ten times the nodes take {seconds:.1f} times the time, {memory:.1f} times the memory")
    assert memory <= 15
    assert seconds <= 40  # a square law would give 100


# In a small process, since a child's peak memory starts from its parent's.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
"""
