"""Ingot beside ONNX Runtime and OpenVINO on the CPU, in FP32."""

import importlib.util
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import onnxruntime

from results import Engine, Row
from workloads import Array, Workload, exported_model, output_error

HELD_TO_TARGET = (Workload("resnet50", 1), Workload("ssd_mobilenet", 1))
TARGET_RATIO = 0.7
MOST_BUILD_SECONDS = 10
MOST_EXTRA_RSS_MB = 50
ERROR_BOUND = 1e-3
ROUNDS, SECONDS_A_ROUND = 5, 0.6
PAUSE_SECONDS = 0.2  # for a peer's threads to stop spinning

Runner = Callable[[], Array]


def onnxruntime_runner(model: Path, x: Array, threads: int) -> tuple[Runner, str]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_free_dimension_override_by_name("batch", len(x))
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda: session.run(None, {"input": x})[0], onnxruntime.__version__


def openvino_runner(model: Path, x: Array, threads: int) -> tuple[Runner, str]:
    # Importing OpenVINO sends usage data unless this module is missing.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    core = openvino.Core()
    network = core.read_model(model)
    network.reshape(list(x.shape))
    settings = {
        "INFERENCE_PRECISION_HINT": "f32",  # else it takes BF16 where the CPU has it
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_HYPER_THREADING": True,  # else it may use fewer threads than the others
    }
    request = core.compile_model(network, "CPU", settings).create_infer_request()
    return lambda: request.infer(x, share_inputs=True, share_outputs=True)[0], openvino.__version__


def median_ms(run: Runner) -> float:
    """Sampled as `ingot bench` does."""
    run()
    times: list[float] = []
    while sum(times) < SECONDS_A_ROUND or len(times) < 3:
        started = time.perf_counter()
        run()
        times.append(time.perf_counter() - started)
    time.sleep(PAUSE_SECONDS)
    return 1000 * statistics.median(times)


class CpuComparison:
    peer_names: tuple[str, ...] = ("onnxruntime", "openvino")

    def __init__(self, with_peers: bool, threads: int) -> None:
        self._threads = threads
        self._peers = {"onnxruntime": onnxruntime_runner} if with_peers else {}
        if with_peers and importlib.util.find_spec("openvino"):
            self._peers["openvino"] = openvino_runner
        elif with_peers:
            print("OpenVINO is not installed, so it is left out", file=sys.stderr)

    def measure(self, workload: Workload, row: Row) -> None:
        model, x = exported_model(workload.network), workload.make_input()
        flags = ["--device", "cpu", "--threads", str(self._threads)]
        with Engine(workload, flags, cold_cache=True) as engine:
            row.build_seconds = engine.build()
            exact = onnxruntime_runner(model, x, self._threads)[0]()
            row.judge_error(output_error(engine.run(x), exact), ERROR_BOUND)
            runners = {}
            for name, make in self._peers.items():
                runners[name], row.versions[name] = make(model, x, self._threads)
            time_in_turns(engine, runners, row)
        judge_targets(workload, row)


def time_in_turns(engine: Engine, runners: dict[str, Runner], row: Row) -> None:
    """Rounds are interleaved, so that a busy moment of the machine costs all alike."""
    ours: list[float] = []
    theirs: dict[str, list[float]] = {name: [] for name in runners}
    for rounds_left in reversed(range(ROUNDS if runners else 1)):
        row.bench = engine.bench(SECONDS_A_ROUND, profile=rounds_left == 0)
        ours.append(row.bench["median_ms"])
        for name, run in runners.items():
            theirs[name].append(median_ms(run))
    row.ingot_ms = statistics.median(ours)
    row.peer_ms = {name: statistics.median(times) for name, times in theirs.items()}


def judge_targets(workload: Workload, row: Row) -> None:
    held = workload in HELD_TO_TARGET
    if row.peer_ms:
        row.judge_speed(min(row.peer_ms.values()), TARGET_RATIO if held else None)
    if held and row.build_seconds and row.build_seconds >= MOST_BUILD_SECONDS:
        row.misses.append(f"the build takes over {MOST_BUILD_SECONDS} s")
    planned = row.bench["weight_bytes"] + row.bench["activation_bytes"]
    row.extra_rss_mb = extra = (row.bench["peak_rss_bytes"] - planned) / 1e6
    # The inputs and outputs of a large batch would fill the allowance by themselves.
    if workload.batch == 1 and extra > MOST_EXTRA_RSS_MB:
        row.misses.append(f"peak RSS is over weights + activations + {MOST_EXTRA_RSS_MB} MB")
