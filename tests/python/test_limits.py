"""Limits, timeouts and --rebuild: what guards against a stranger's file."""

import numpy as np
import pytest

import cli_models
import support
from control_models import give, loop
from onnx_support import Model
from support import assert_fails, succeeded


@pytest.mark.parametrize(("name", "unit"), [("file-bytes", "bytes"), ("nodes", "nodes")])
def test_a_limit_is_named_and_can_be_raised(cpu, tmp_path, name, unit):
    model = cli_models.conv_relu(tmp_path)
    assert_fails(cpu.ingot("inspect", model, f"--limit={name}=2"), unit, f"--limit {name}=N")
    succeeded(cpu.ingot("inspect", model, f"--limit={name}=1M"))


def test_a_constant_that_is_computed_has_a_limit(cpu, tmp_path):
    model = cli_models.conv_relu(tmp_path)
    assert_fails(cpu.ingot("inspect", model, "--limit=constant-bytes=1"), "computed constant")


def test_a_size_that_would_take_hours_to_compute_is_refused(refuses):
    m = Model()
    ones = m.op("Expand", 1.0, [1 << 20, 1 << 20])
    size = m.op("Cast", m.op("ReduceMax", m.op("Sin", ones), keepdims=0), to=7)
    m.out("ReduceSum", m.input([2, 3]), m.op("Unsqueeze", size, [0]))
    refuses(m.proto(), "over the limit", "--limit")


def test_a_large_product_of_constants_is_left_to_the_device(cpu):
    m = Model()
    a, b = m.values(600, 1), m.values(1, 600)
    square = m.op("Add", a, b)
    m.out("Add", m.op("MatMul", square, square), m.input([1]))
    (y,) = cpu.run(m.proto(), [np.zeros(1, np.float32)], "--limit=folding-steps=8M")
    assert support.relative_error(y, (a + b) @ (a + b)) < 1e-5


@pytest.mark.parametrize(
    ("value", "words"),
    [("knots=1", "there are file-bytes"), ("nodes", "NAME="), ("nodes=-1", "-1")],
)
def test_bad_limits(cpu, value, words):
    assert_fails(cpu.ingot("inspect", "model.onnx", "--limit", value), words, status=2)


def test_a_timeout_ends_an_endless_loop(device, tmp_path):
    m = Model()
    forever = loop(
        m, 1 << 62, np.array(True), [m.input([3])], lambda g, _, on, x: [on, g.op("Neg", x)]
    )
    give(m, forever)
    x = cli_models.npy(tmp_path, m.values(3))
    result = device.ingot("run", device.build(m.proto()), x, "--timeout", 0.1)
    assert_fails(result, "timeout of 0.1 s")


def test_rebuild_ignores_the_plan(device, tmp_path):
    engine = device.build(cli_models.conv_relu(tmp_path))
    assert not cli_models.report(device, "inspect", engine)["rebuilt"]
    assert cli_models.report(device, "inspect", engine, "--rebuild")["rebuilt"]


def test_names_never_reach_a_kernel_or_a_path(device, tmp_path):
    m = Model()
    m.prefix = '../*/ "\n#error MARKER\\'
    m.out("Softmax", m.op("Mul", m.input(["*/\n#error MARKER", 4]), m.values(4)), name=m.prefix)
    (y,) = device.run(m.proto(), [np.zeros((2, 4), np.float32)])
    assert np.allclose(y, 0.25)
    engine = tmp_path / "model.engine"
    env = {"INGOT_CACHE_DIR": str(tmp_path / "cache")}
    (tmp_path / "model.onnx").write_bytes(m.proto().SerializeToString())
    succeeded(device.ingot("build", tmp_path / "model.onnx", "-o", engine, env=env))
    for path in (tmp_path / "cache").rglob("*"):
        assert "MARKER" not in path.name and (path.is_dir() or b"MARKER" not in path.read_bytes())
