"""Optimization levels, timing caches, the workspace limit, tiers, reuse of memory and NVTX."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import cli_models
import support
from onnx_support import Model, reference

on_gpus = pytest.mark.parametrize(
    "device", sorted({*support.DEVICE_NAMES} - {"cpu"}), indirect=True
)
NO_CACHE = {"INGOT_CACHE_DIR": ""}


def saved(m, folder, name="model.onnx"):
    onnx.save(m.proto(), folder / name)
    return folder / name


def activation(folder, size=64):
    m = Model()
    m.out("Relu", m.input([size]))
    return saved(m, folder, f"relu{size}.onnx")


def timings(device, model, *flags, env=None):
    """How many tactics a build timed."""
    result = support.succeeded(device.ingot("inspect", model, "--verbose", *flags, env=env))
    return result.stderr.count(" takes ")


@on_gpus
def test_levels_time_more_and_more(device, tmp_path):
    m = Model()
    m.out("MatMul", m.input([8, 16]), m.values(16, 24))
    model = saved(m, tmp_path)
    counts = [timings(device, model, "--precision", "fp32", "--opt-level", n) for n in range(4)]
    assert counts[0] == 0
    assert counts[1] == 3 < counts[2] < counts[3]
    support.assert_fails(device.ingot("inspect", model, "--opt-level", 4), "0 to 3", status=2)


@on_gpus
def test_a_second_build_times_nothing(device, tmp_path):
    model, env = activation(tmp_path), {"INGOT_CACHE_DIR": str(tmp_path / "cache")}
    assert timings(device, model, env=env) > 0
    assert timings(device, model, env=env) == 0
    # What the folder knows goes into a file too, for other machines.
    flags = "--timing-cache", tmp_path / "timings"
    assert timings(device, model, *flags, env=env) == 0
    assert timings(device, model, *flags, env=NO_CACHE) == 0
    assert timings(device, model, env=NO_CACHE) > 0


@on_gpus
def test_builds_that_share_a_timing_cache_lose_nothing(device, tmp_path):
    models = [activation(tmp_path, size) for size in (32, 48, 80)]

    def build(model):
        return timings(device, model, "--timing-cache", tmp_path / "timings", env=NO_CACHE)

    with ThreadPoolExecutor() as pool:
        assert all(pool.map(build, models))
    assert not any(map(build, models))


@on_gpus
def test_a_bad_timing_cache_is_refused_and_left_alone(device, tmp_path):
    model, cache = activation(tmp_path), tmp_path / "timings"
    timings(device, model, "--timing-cache", cache)
    good = cache.read_bytes()
    for content, words in [
        (b"something else", "not one of Ingot's"),
        (good[:16], "damaged"),
        (good[:-1], "damaged"),
        (good[:20] + bytes([good[20] ^ 1]) + good[21:], "damaged"),
        (good[:12] + b"\x09" + good[13:], "later version"),
    ]:
        cache.write_bytes(content)
        support.assert_fails(device.ingot("inspect", model, "--timing-cache", cache), cache, words)
        assert cache.read_bytes() == content
    nowhere = tmp_path / "absent" / "timings"
    support.assert_fails(device.ingot("inspect", model, "--timing-cache", nowhere), "folder")


@on_gpus
def test_a_workspace_limit_leaves_tactics_out(device, tmp_path):
    m = Model()
    m.out("MatMul", m.input([2, 2048]), m.values(2048, 8))
    model, flags = saved(m, tmp_path), ("--precision", "fp32", "--opt-level", 0)
    free = cli_models.report(device, "inspect", model, *flags)
    assert "split" in free["layers"][0]["tactic"]
    held = cli_models.report(device, "inspect", model, *flags, "--workspace", 0)
    assert "split" not in held["layers"][0]["tactic"]
    assert held["activation_bytes"] == 0 < free["activation_bytes"]


@on_gpus
def test_a_layer_that_needs_more_workspace_says_so(device, tmp_path):
    m = Model()
    m.out("CumSum", m.input([1 << 20]), np.int64(0), name="running")
    result = device.ingot("inspect", saved(m, tmp_path), "--workspace", 0)
    support.assert_fails(result, "running", "bytes of workspace", "the limit is 0")


@pytest.mark.parametrize("size", ["64", "1T", "-1M", "1.5G", "M", "9999999999999G"])
def test_a_workspace_needs_its_unit(cpu, tmp_path, size):
    result = cpu.ingot("inspect", activation(tmp_path), f"--workspace={size}")
    support.assert_fails(result, "--workspace", size, status=2)


@on_gpus
def test_each_tier_has_its_kernels(device, tmp_path):
    m = Model()
    weights = m.op("Softmax", m.op("MatMul", m.input([5, 8]), m.op("Transpose", m.input([7, 8]))))
    m.out("MatMul", m.op("MatMul", weights, m.input([7, 8])), m.values(8, 8))
    model, inputs = saved(m, tmp_path), m.sample({})
    files = [cli_models.npy(tmp_path, x, f"x{i}.npy") for i, x in enumerate(inputs)]
    for tier, family in ("turing", "mma"), ("plain", "plain"):
        flags = "--cuda-tier", tier, "--precision", "fp16", "--opt-level", 0
        env = {"INGOT_STANDIN_CARD": "86"}
        shown = support.succeeded(device.ingot("inspect", model, "--json", *flags, env=env))
        layers = json.loads(shown.stdout)["layers"]
        assert {x["tactic"].split()[0] for x in layers if x["flops"]} == {family}
        assert any(x["kind"] == "attention" for x in layers) == (family == "mma")
        support.succeeded(device.ingot("run", model, *files, "-o", tmp_path, *flags, env=env))
        (y,) = support.load_outputs(tmp_path)
        assert support.relative_error(y, reference(model, inputs)[0]) < 3e-3


@on_gpus
def test_a_residual_takes_the_place_of_its_addend(device, tmp_path):
    m = Model()
    x = m.op("MatMul", m.input([64, 4]), m.values(4, 64))
    for _ in range(2):
        narrow = m.op("Relu", m.op("MatMul", x, m.values(64, 4) / 8))
        x = m.op("Add", m.op("MatMul", narrow, m.values(4, 64)), x)
    m.out("MatMul", x, m.values(64, 4))
    engine = device.build(m.proto(), "--precision", "fp32", "--opt-level", 0, "--workspace", 0)
    inputs = m.sample({})
    # A profile repeats each layer, which must not add the same residual again.
    words = engine, cli_models.npy(tmp_path, inputs[0]), "--duration", 0, "-o", tmp_path
    for flags in [], ["--profile"]:
        report = cli_models.report(device, "bench", *words, *flags)
        assert report["activation_bytes"] == 64 * (64 + 4) * 4
        (y,) = support.load_outputs(tmp_path)
        assert support.relative_error(y, reference(m.proto(), inputs)[0]) < 1e-5


def test_later_layers_spare_an_output_that_bench_keeps(device, tmp_path):
    m = Model()
    x = m.input([64, 16])
    for _ in range(3):
        m.out("MatMul", x, m.values(16, 16))
        for _ in range(2):
            x = m.op("Tanh", m.op("MatMul", x, m.values(16, 16)))
    engine = device.build(m.proto(), "--precision", "fp32", "--opt-level", 0)
    inputs = m.sample({})
    words = engine, cli_models.npy(tmp_path, inputs[0]), "--duration", 0, "-o", tmp_path
    cli_models.report(device, "bench", *words, "--profile")
    for got, wanted in zip(
        support.load_outputs(tmp_path), reference(m.proto(), inputs), strict=True
    ):
        assert support.relative_error(got, wanted) < 1e-4


NVTX_TOOL = r"""
#include <stdio.h>
typedef void (*slot)(void);
struct callbacks { size_t size; int (*get)(int, slot ***, unsigned *); };
static int push(const char *name) { return fprintf(stderr, "<%s", name); }
static int pop(void) { return fputs(">\n", stderr); }
int InitializeInjectionNvtx2(const struct callbacks *(*table_of)(unsigned))
{
    slot **core;
    unsigned size;
    if (!table_of(1)->get(1, &core, &size) || size < 12) return 0;
    *core[9] = (slot)push;
    *core[11] = (slot)pop;
    return 1;
}
"""


def heard_by_a_profiler(device, m, folder):
    source, tool = folder / "tool.c", folder / "tool.so"
    source.write_text(NVTX_TOOL)
    support.succeeded(support.execute("cc", "-shared", "-fPIC", source, "-o", tool))
    engine, x = device.build(m.proto()), cli_models.npy(folder, m.sample({})[0])
    result = device.ingot("run", engine, x, env={"NVTX_INJECTION64_PATH": str(tool)})
    return support.succeeded(result).stderr


def test_a_profiler_hears_each_layers_name(device, tmp_path):
    m = Model()
    m.out("Relu", m.input([64]), name="gate")
    assert "<node 'gate' (Relu)>" in heard_by_a_profiler(device, m, tmp_path)


def test_a_profiler_hears_both_layers_of_a_chain(cpu, tmp_path):
    m = Model()
    x = m.op("Conv", m.input([1, 32, 8, 8]), m.values(32, 1, 3, 3), group=32, name="first")
    m.out("Conv", x, m.values(32, 32, 1, 1), name="second")
    assert "<node 'first' (Conv)<node 'second' (Conv)>\n>" in heard_by_a_profiler(cpu, m, tmp_path)


@pytest.mark.parametrize(("side", "tactic"), [(25, "winograd 2x2"), (64, "winograd 4x4")])
def test_large_weights_grow_fourfold_only_for_large_pictures(cpu, tmp_path, side, tactic):
    m = Model()
    m.out("Conv", m.input([1, 512, side, side]), m.values(512, 512, 3, 3), pads=[1] * 4)
    layers = cli_models.report(cpu, "inspect", saved(m, tmp_path))["layers"]
    (conv,) = (layer for layer in layers if layer["kind"] == "conv")
    assert conv["tactic"].endswith(tactic)
