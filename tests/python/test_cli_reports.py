"""`bench` and `inspect`."""

import json

import pytest

import cli_models as models
from support import assert_fails, succeeded

QUICK = ("--duration", "0")
FLOPS_AN_ITEM = 2 * (4 * 6 * 6) * (2 * 3 * 3)


def test_bench_json(device, tmp_path):
    model = models.conv_relu(tmp_path)
    report = models.report(device, "bench", model, *QUICK, "--shape", "x=3x2x6x6", "--profile")
    times = [report[f"{name}_ms"] for name in ("min", "median", "p90", "p99", "max")]
    assert times == sorted(times) and times[0] > 0
    assert (report["samples"], report["runs_per_sample"]) == (3, 1 if device.name == "cpu" else 5)
    assert report["runs_per_second"] == pytest.approx(3000 / (times[0] + times[1] + times[4]))
    assert report["items_per_second"] == pytest.approx(3 * report["runs_per_second"])
    assert report["peak_rss_bytes"] > report["weight_bytes"] > 0
    assert report["flops"] == 3 * FLOPS_AN_ITEM
    (conv,) = [layer for layer in report["layers"] if layer["flops"]]
    assert conv["flops_per_second"] == pytest.approx(conv["flops"] / conv["ms"] * 1000)
    assert conv["bytes_per_second"] == pytest.approx(conv["bytes"] / conv["ms"] * 1000)


def test_bench_text(cpu, tmp_path):
    model = models.conv_relu(tmp_path)
    plain = succeeded(cpu.ingot("bench", model, *QUICK, "--threads", "3"))
    for word in ("3 threads", "float32 [1, 2, 6, 6]", "median", "p99", "runs/s", "peak RSS"):
        assert word in plain.stdout
    assert "assuming --shape x=1x2x6x6" in plain.stderr
    assert "the_conv" not in plain.stdout
    profile = succeeded(cpu.ingot("bench", model, *QUICK, "--profile")).stdout
    assert "GFLOP/s" in profile and "the_conv" in profile


def test_bench_shapes_come_from_files_options_or_other_inputs(cpu, tmp_path):
    model = models.difference_and_sum(tmp_path, ("n", "width"))
    assert_fails(cpu.ingot("bench", model), "'a'", "width", "--shape a=1x?")
    for source in (model, cpu.build(model)):
        for words in ([models.npy(tmp_path, models.random(4, 5))], ["--shape", "b=4x5"]):
            report = models.report(cpu, "bench", source, *QUICK, *words)
            assert [tensor["shape"] for tensor in report["inputs"]] == [[4, 5], [4, 5]]


def test_bench_of_a_shape_beyond_any_memory(cpu, tmp_path):
    model = models.identity(tmp_path, ("h", "w"))
    assert_fails(cpu.ingot("bench", model, "--shape", f"x={2**40}x{2**40}"), "too large")
    assert_fails(cpu.ingot("bench", model, "--shape", f"x={2**28}x{2**28}"), "out of memory")


def test_inspect_json(device, tmp_path):
    model = models.conv_relu(tmp_path, metadata={"author": "nobody"})
    report = models.report(device, "inspect", model, "--precision", "fp32")
    assert report["inputs"] == [{"name": "x", "dtype": "float32", "shape": ["batch", 2, 6, 6]}]
    assert report["outputs"] == [{"name": "y", "dtype": "float32", "shape": ["batch", 4, 6, 6]}]
    assert report["assumed_shapes"] == {"x": [1, 2, 6, 6]}
    assert report["metadata"] == {"author": "nobody"}
    assert report["flops_by_precision"] == {"fp32": FLOPS_AN_ITEM}
    (conv,) = [layer for layer in report["layers"] if layer["kind"] == "conv"]
    assert "the_conv" in conv["nodes"] and "the_relu" in conv["nodes"]
    assert conv["tactic"]


def test_inspect_text(cpu, tmp_path):
    model = models.conv_relu(tmp_path, ("n", 2, "h", "w"), {"author": "nobody"})
    result = succeeded(cpu.ingot("inspect", model))
    assert "[n, 2, h, w], here assumed to be [1, 2, 256, 256]" in result.stdout
    assert "assuming --shape x=1x2x256x256" in result.stderr
    for word in ("author = nobody", "the_conv", "9.44 MFLOP, 100% in fp32"):
        assert word in result.stdout


def test_inspect_an_engine_at_a_given_shape(cpu, tmp_path):
    engine = cpu.build(models.conv_relu(tmp_path))
    report = models.report(cpu, "inspect", engine, "--shape", "x=5x2x6x6")
    assert (report["flops"], report["assumed_shapes"]) == (5 * FLOPS_AN_ITEM, {})
    assert report["inputs"][0]["shape"][0] == "batch"


def test_names_stay_text(cpu, tmp_path):
    name = 'é"\\\x1b[2J\n\x9b@@@'
    model = models.identity(tmp_path, [name], name=name)
    model.write_bytes(model.read_bytes().replace(b"@@@", b"\xff\xc0\x80"))
    tail = r"\xc2\x9b\xff\xc0\x80"
    for words in (["inspect"], ["bench", *QUICK], ["run"]):
        result = cpu.ingot(*words, model)
        assert 'é"\\\\x1b[2J' in result.stdout + result.stderr
        assert not {"\x1b", "\x9b", "\ufffd"} & set(result.stdout + result.stderr)
    report = json.loads(cpu.ingot("inspect", model, "--json").stdout)
    assert report["inputs"][0]["name"] == 'é"\\\x1b[2J\n' + tail
