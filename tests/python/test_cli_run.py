"""What `run` prints and writes."""

import numpy as np
import pytest

import cli_models as models
import support
from support import assert_fails, relative_error, succeeded

X = models.random(2, 2, 6, 6)
SUMS = models.convolved(X)


@pytest.mark.parametrize(
    ("precision", "bound"), [("fp32", 1e-5), ("tf32", 2e-3), ("fp16", 2e-3), ("bf16", 2e-2)]
)
def test_precisions(device, tmp_path, precision, bound):
    (y,) = device.run(models.conv_relu(tmp_path), [X], "--precision", precision)
    assert y.dtype == np.float32
    assert relative_error(y, SUMS.clip(0)) < bound


def test_io_type(device, tmp_path):
    model = models.conv_relu(tmp_path)
    (y,) = device.run(model, [X.astype(np.float16)], "--io-type", "fp16")
    assert y.dtype == np.float16
    assert relative_error(y, SUMS.clip(0)) < 2e-3
    result = device.ingot("run", model, models.npy(tmp_path, X), "--io-type", "fp16")
    assert_fails(result, "takes float16", "holds float32")


def test_chosen_outputs_come_in_the_order_given(cpu, tmp_path):
    model = models.conv_relu(tmp_path)
    y, sums = cpu.run(model, [X], "--output", "y", "--output=sums")
    assert relative_error(sums, SUMS) < 1e-5
    assert relative_error(y, SUMS.clip(0)) < 1e-5
    assert_fails(cpu.ingot("run", model, models.npy(tmp_path, X), "--output", "nope"), "nope")


def test_an_output_that_needs_only_some_inputs(cpu, tmp_path):
    nodes = [
        models.helper.make_node("Relu", ["b"], ["positive"]),
        models.helper.make_node("Add", ["a", "positive"], ["y"]),
    ]
    inputs = [models.tensor("a", ["n"]), models.tensor("b", ["n"])]
    model = models.save(tmp_path, nodes, inputs, [models.tensor("y", ["n"])])
    outputs = cpu.run(model, [np.float32([5, 5]), np.float32([-1, 2])], "--output", "positive")
    assert [output.tolist() for output in outputs] == [[0, 2]]


@pytest.mark.parametrize(
    ("x", "text", "values"),
    [
        (np.float16([0.5, -2, np.inf]), "float16 [3]  0.5 -2 inf", [0.5, -2, None]),
        (np.int64([-1, 2**62 + 1]), f"int64 [2]  -1 {2**62 + 1}", [-1, 2**62 + 1]),
        (np.array([True, False]), "bool [2]  true false", [True, False]),
    ],
)
def test_few_values_are_shown(cpu, tmp_path, x, text, values):
    words = models.identity(tmp_path, x.shape, x.dtype), models.npy(tmp_path, x)
    assert succeeded(cpu.ingot("run", *words)).stdout == f"output_0  y  {text}\n"
    assert models.report(cpu, "run", *words)["outputs"][0]["values"] == values
    assert sorted(tmp_path.iterdir()) == sorted(words)


def test_many_values_are_summed_up(cpu, tmp_path):
    x = np.float32([*range(-3, 16), np.nan])
    words = models.identity(tmp_path, x.shape), models.npy(tmp_path, x)
    assert "min -3  max 15  mean 6 (1 NaN or infinite)" in cpu.ingot("run", *words).stdout
    assert models.report(cpu, "run", *words)["outputs"] == [
        {"name": "y", "dtype": "float32", "shape": [20], "min": -3, "max": 15, "mean": 6}
        | {"not_finite": 1}
    ]


@pytest.fixture
def two_outputs(tmp_path):
    x = models.npy(tmp_path, models.random(50, 50))
    return "run", models.difference_and_sum(tmp_path, (50, 50)), x, x


def test_the_output_folder_is_made_with_its_parents(cpu, tmp_path, two_outputs):
    succeeded(cpu.ingot(*two_outputs, "-o", tmp_path / "a/b"))
    assert sorted(p.name for p in (tmp_path / "a/b").iterdir()) == ["output_0.npy", "output_1.npy"]


def test_a_file_is_no_output_folder(cpu, tmp_path, two_outputs):
    for folder in (tmp_path / "x.npy", tmp_path / "x.npy/below"):
        assert_fails(cpu.ingot(*two_outputs, "-o", folder), folder, "Not a directory")


def test_outputs_are_written_all_or_none(cpu, tmp_path, two_outputs):
    (tmp_path / "out/output_1.npy").mkdir(parents=True)
    (tmp_path / "out/output_0.npy").write_text("earlier")
    assert_fails(cpu.ingot(*two_outputs, "-o", tmp_path / "out"), "output_1.npy")
    assert len(list((tmp_path / "out").iterdir())) == 2
    assert (tmp_path / "out/output_0.npy").read_text() == "earlier"


def test_a_write_that_fails_halfway_leaves_nothing(cpu, tmp_path, two_outputs):
    limited = ["prlimit", "--fsize=5000", support.INGOT, *two_outputs, *cpu.flags]
    assert_fails(support.execute(*limited, "-o", tmp_path / "out"), "File too large")
    assert list((tmp_path / "out").iterdir()) == []
