"""ingot-trtexec: trtexec's flags, its log and its files."""

import json
import re
import shlex
import subprocess

import numpy as np
import pytest
from onnx import helper

import cli_models as models
import int8_models
import support
from support import BUILD_DIR, relative_error

QUICK = ["--duration=0", "--warmUp=0"]
STAMP = r"\[\d\d/\d\d/\d{4}-\d\d:\d\d:\d\d\] \[[VIWE]\] "
NUMBER = r"([\d.e+-]+)"


@pytest.fixture
def trtexec(device, tmp_path):
    """Runs it in the test's folder. Its exit status and its last line must agree with `passes`."""
    absent = {"INGOT_CUDA_DRIVER": str(tmp_path / "absent.so")}

    def run(*words, passes=True):
        result = subprocess.run(
            [BUILD_DIR / "ingot-trtexec", *QUICK, *map(str, words)],
            env=support.environment(absent if device.name == "cpu" else device.env),
            cwd=tmp_path,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=support.TIMEOUT_SECONDS,
            check=False,
        )
        assert result.returncode == (0 if passes else 1), result.stderr
        assert result.stdout.splitlines()[-1].startswith(
            "&&&& PASSED " if passes else "&&&& FAILED "
        )
        assert result.stderr.count("[E] ") == (not passes)
        return result

    return run


on_the_cpu = pytest.mark.parametrize("device", ["cpu"], indirect=True)


def reducer(folder, name, shape):
    """Quick at any size."""
    nodes = [helper.make_node("ReduceMax", [name], ["y"], keepdims=0)]
    return models.save(folder, nodes, [models.tensor(name, shape)], [models.tensor("y", ())])


# From public guides and READMEs, with the files renamed. Each has the input that it names.
GUIDES = [
    ("x", "--onnx=model.onnx --saveEngine=out.engine --fp16"),
    ("x", "--explicitBatch --onnx=model.onnx --workspace=1024"),
    ("x", "--explicitBatch --onnx=./model.onnx --saveEngine=out.engine --fp16"),
    (
        "x",
        "--explicitBatch --onnx=model.onnx --verbose=true --workspace=4096 --fp16 "
        "--saveEngine=out.engine",
    ),
    (
        "input_1",
        "--explicitBatch --workspace=512 --onnx=model.onnx --minShapes=input_1:1x12x12x3 "
        "--optShapes=input_1:4x400x400x3 --maxShapes=input_1:8x1280x1280x3 "
        "--shapes=input_1:8x400x400x3 "
        "--saveEngine=out.engine",
    ),
    (
        "input",
        "--explicitBatch --onnx=model.onnx --fp16 --minShapes=input:1x3x100x100 "
        "--optShapes=input:1x3x896x1312 --maxShapes=input:1x3x2000x3000 "
        "--shapes=input:1x3x1000x1000 "
        "--saveEngine=out.engine",
    ),
    (
        "Input:0",
        "--explicitBatch --workspace=3072 --minShapes=Input:0:1x128x64x1 "
        "--optShapes=Input:0:20x128x64x1 --maxShapes=Input:0:100x128x64x1 --onnx=model.onnx "
        "--saveEngine=out.engine --fp16",
    ),
    (
        "input",
        "--onnx=model.onnx --saveEngine=out.engine --stronglyTyped --optShapes=input:1x3x1080x1920 "
        "--builderOptimizationLevel=5 --tacticSources=-CUDNN,-CUBLAS,-CUBLAS_LT --skipInference",
    ),
    ("input", "--loadEngine=given.engine --shapes=input:1x3x224x224"),
    ("x", "--loadEngine=given.engine --batch=1"),
    ("x", "--loadEngine=given.engine --dumpProfile"),
    ("x", "--loadEngine=given.engine --useCudaGraph --noDataTransfers"),
]


@on_the_cpu
@pytest.mark.parametrize(("name", "line"), GUIDES)
def test_command_lines_from_guides(trtexec, device, tmp_path, name, line):
    model = reducer(tmp_path, name, (1, 3, 8, 8) if name == "x" else tuple("nchw"))
    if "given.engine" in line:
        device.build(model).rename(tmp_path / "given.engine")
    result = trtexec(*shlex.split(line))
    assert ("Throughput: " in result.stdout) == ("--skipInference" not in line)
    assert "the CPU's" in result.stderr
    if "out.engine" in line:
        assert (
            models.report(device, "inspect", tmp_path / "out.engine")["inputs"][0]["name"] == name
        )


def statistics(log, label):
    pattern = (
        rf"{STAMP}{label}: min = {NUMBER} ms, max = {NUMBER} ms, mean = {NUMBER} ms, median = "
        rf"{NUMBER} ms"
    )
    pattern += "".join(rf", percentile\({p}%\) = {NUMBER} ms" for p in (90, 95, 99))
    return [float(word) for word in re.search(pattern + "$", log, re.M).groups()]


def test_the_summary_is_that_of_the_exported_times(trtexec, tmp_path):
    flags = ["--iterations=25", "--infStreams=2", "--exportTimes=times.json"]
    result = trtexec(f"--onnx={models.conv_relu(tmp_path)}", *flags)
    first, *lines, last = result.stdout.splitlines()
    assert (
        first.startswith("&&&& RUNNING Ingot.trtexec [Ingot v") and "TensorRT" not in first + last
    )
    assert all(re.match(STAMP, line) for line in lines + result.stderr.splitlines())
    assert "overriding shape to: 1x2x6x6" in result.stderr
    times = json.loads((tmp_path / "times.json").read_text())
    assert len(times) >= 50 and f"Timing trace has {len(times)} queries" in result.stdout
    for label, key in [
        ("Latency", "latencyMs"),
        ("GPU Compute Time", "computeMs"),
        ("H2D Latency", "h2dMs"),
    ]:
        ms = sorted(run[key] for run in times)
        ranks = [len(ms) - 1 - int((1 - p / 100) * len(ms)) for p in (90, 95, 99)]
        wanted = [ms[0], ms[-1], np.mean(ms), np.median(ms), *(ms[rank] for rank in ranks)]
        assert statistics(result.stdout, label) == pytest.approx(wanted, rel=1e-4)
    wall_ms = max(run["endD2hMs"] for run in times) - min(run["startH2dMs"] for run in times)
    rate = float(re.search(rf"Throughput: {NUMBER} qps", result.stdout)[1])
    assert rate == pytest.approx(1000 * len(times) / wall_ms, rel=1e-4)
    assert all(
        run["computeMs"] == pytest.approx(run["endComputeMs"] - run["startComputeMs"])
        for run in times
    )


def test_inputs_outputs_and_layers_as_files(trtexec, tmp_path):
    x = models.random(2, 2, 6, 6)
    x.tofile(tmp_path / "x.bin")
    exports = [f"--export{what}={what}.json" for what in ("Output", "Profile", "LayerInfo")]
    result = trtexec(
        f"--onnx={models.conv_relu(tmp_path)}",
        "--noTF32",
        "--shapes='x':2x2x6x6",
        "--loadInputs=*:x.bin",
        "--dumpRawBindingsToFile",
        "--dumpProfile",
        "--profilingVerbosity=detailed",
        *exports,
    )
    (output,), profile, layers = (
        json.loads((tmp_path / flag.split("=")[1]).read_text()) for flag in exports
    )
    want = models.convolved(x).clip(0).ravel()
    assert (output["name"], output["dimensions"]) == ("y", "2x4x6x6")
    assert relative_error(output["values"], want) < 1e-6
    assert (
        relative_error(np.fromfile(tmp_path / "y.output.2.4.6.6.FP32.raw", np.float32), want) < 1e-6
    )
    assert f"=== Profile ({profile[0]['count']} iterations ) ===" in result.stdout
    assert sum(layer["percentage"] for layer in profile[1:]) == pytest.approx(100)
    assert [layer["Name"] for layer in layers["Layers"]] == [layer["name"] for layer in profile[1:]]
    assert layers["Bindings"] == ["x", "y"] and layers["Layers"][-1]["Outputs"][0][
        "Dimensions"
    ] == [2, 4, 6, 6]


@on_the_cpu
def test_types_and_profiles(trtexec, device, tmp_path):
    ranges = (
        "--profile=0 --optShapes=*:1x3 --profile=1 --minShapes=*:2x3 --optShapes=*:4x3 "
        "--maxShapes=*:8x3"
    )
    result = trtexec(
        f"--onnx={models.difference_and_sum(tmp_path, ('n', 3))}",
        *ranges.split(),
        "--useProfile=1",
        "--inputIOFormats=fp16:chw",
        "--outputIOFormats=fp32:chw,fp16:hwc8+chw",
        "--saveEngine=e",
        "--dumpOutput",
    )
    found = models.report(device, "inspect", tmp_path / "e")
    ports = [(port["name"], port["dtype"]) for port in found["inputs"] + found["outputs"]]
    assert ports == [("a", "float16"), ("b", "float16"), ("less", "float32"), ("more", "float16")]
    assert "more: (4x3)" in result.stdout


@on_the_cpu
def test_int8_without_scales_is_for_timing_only(trtexec, device, tmp_path):
    model = int8_models.residual_net(tmp_path, 1)
    result = trtexec(f"--onnx={model}", "--best", "--saveEngine=e")
    assert "TIMING ONLY" in result.stderr and int8_models.int8_share(device, tmp_path / "e") == 1
    x = models.npy(tmp_path, int8_models.samples(1))
    assert (
        "TIMING ONLY" in support.succeeded(device.ingot("run", tmp_path / "e", x, "--quiet")).stderr
    )
    device.build(
        model, "--precision", "int8", "--calibrate", x, "--save-calibration", tmp_path / "c"
    )
    assert (
        "TIMING ONLY"
        not in trtexec(f"--onnx={model}", "--int8", "--calib=c", "--saveEngine=e").stderr
    )
    assert int8_models.int8_share(device, tmp_path / "e") == 1


@on_the_cpu
@pytest.mark.parametrize(
    ("algorithm", "loss"),
    [("l0", 0.25), ("l1", 0.5), ("l2", 1), ("lInf", 2), ("cos", 1 - 3 / 12**0.5)],
)
def test_the_accuracy_check(trtexec, tmp_path, algorithm, loss):
    np.float32([1, 1, 1, 1]).tofile(tmp_path / "x")
    np.float32([1, 1, 1, 3]).tofile(tmp_path / "y")
    flags = [f"--onnx={models.identity(tmp_path, (4,))}", f"--accuracyAlgorithm={algorithm}"]
    flags += [
        "--refPair=0",
        "--loadInputs=x:y",
        "--loadRefOutputs=y:y",
        "--refPair=1",
        "--loadInputs=x:x",
        "--loadRefOutputs=y:y",
    ]
    assert f"pair 1: {loss:g}" in trtexec(*flags, f"--accuracyThreshold={loss * 1.01}").stdout
    assert (
        "over the threshold"
        in trtexec(*flags, f"--accuracyThreshold={loss * 0.99}", passes=False).stderr
    )


@on_the_cpu
def test_a_timing_cache_of_tensorrt_is_left_alone(trtexec, tmp_path):
    (tmp_path / "cache").write_bytes(b"another program's")
    assert (
        "cache.ingot"
        in trtexec(f"--onnx={models.conv_relu(tmp_path)}", "--timingCacheFile=cache").stderr
    )
    assert (tmp_path / "cache").read_bytes() == b"another program's"


@on_the_cpu
@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--frobnicate=3", "Unknown option: --frobnicate"),
        ("--saveEngine e", "needs a value"),
        ("--useDLACore=0", "DLA"),
        ("--fp8", "not supported"),
        ("--sparsity=force", "change the weights"),
        ("--batch=8", "--shapes"),
        ("--inputIOFormats=fp16:chw16", "only layout"),
        ("--inputIOFormats=int8:chw", "cannot become int8"),
        ("--fp16 --precisionConstraints=obey --layerPrecisions=no_conv:fp32", "no node is named"),
        ("--shapes=images:1x2x6x6", "only 'x'"),
        ("--shapes=x:1x2x", "not such as"),
        ("--minShapes=x:1x2x6x6", "--optShapes"),
        ("--loadInputs=x:model.onnx", "cannot read 'model.onnx'"),
        ("--memPoolSize=workspace:lots", "MiB"),
        ("--useProfile=1", "1 profile"),
        ("--saveEngine=model.onnx", "model"),
        ("--loadEngine=model.onnx", "not an Ingot engine"),
    ],
)
def test_refusals(trtexec, tmp_path, flags, words):
    before = models.conv_relu(tmp_path).read_bytes()
    assert (
        words
        in trtexec("--onnx=model.onnx", *flags.split(), passes=False).stderr.partition("[E] ")[2]
    )
    assert (tmp_path / "model.onnx").read_bytes() == before
