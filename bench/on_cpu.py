"""Ingot beside ONNX Runtime and OpenVINO on the CPU."""

import contextlib
import importlib.util
import statistics
import sys
from collections.abc import Callable

from cpu_peers import SECONDS_A_ROUND, Peer, onnxruntime_runner
from cpu_targets import (
    GROUPS,
    GROWTH_SLACK,
    LEAST_INT8_GAIN,
    LEAST_MEAN_RATIO,
    MOST_BUILD_SECONDS,
    MOST_EXTRA_RSS_MB,
    MOST_LOAD_SECONDS,
    PEERS,
    Case,
)
from results import Engine, Row, mean_of
from workloads import CORES, Workload, exported_model, output_error, quantized_model

PEER_NAMES = PEERS["fp32"]
ERROR_BOUND = 1e-3
ROUNDS, SECONDS_FOR_ALL_ROUNDS = 5, 30


def open_engine(case: Case, threads: int) -> Engine:
    flags = ["--device", "cpu", "--threads", str(threads)]
    return Engine(case.workload, flags, True, {"INGOT_CPU_ISA": case.isa} if case.isa else {})


def build(engine: Engine, precision: str) -> float:
    if precision == "int8":
        return engine.build("--precision", "int8", "--calibrate", str(engine.input))
    return engine.build(*(["--precision", precision] if precision != "fp32" else []))


def time_in_turns(engines: dict[str, Engine], peers: dict[str, Peer], row: Row) -> dict[str, float]:
    """Rounds are interleaved, so that a busy moment of the machine costs all alike."""
    times: dict[str, list[float]] = {name: [] for name in (*engines, *peers)}
    for _ in range(ROUNDS if len(times) > 1 else 1):
        for name, engine in engines.items():
            times[name].append(engine.bench(SECONDS_A_ROUND, profile=False)["median_ms"])
        for name, peer in peers.items():
            answer = peer.time()
            times[name].append(answer["ms"])
            if name == "onnxruntime":
                row.peer_mb = answer["peak_bytes"] / 1e6
        if 4 * sum(map(sum, times.values())) > 1000 * SECONDS_FOR_ALL_ROUNDS:
            break
    return {name: statistics.median(rounds) for name, rounds in times.items()}


def measure(case: Case, peer_names: list[str], threads: int, row: Row) -> None:
    network, x = case.workload.network, case.workload.make_input()
    exact = onnxruntime_runner(exported_model(network), x, threads)()
    model = quantized_model(network) if case.mode == "int8" else exported_model(network)
    with contextlib.ExitStack() as stack:
        engine = stack.enter_context(open_engine(case, threads))
        engine.set_input(x)
        row.build_seconds = build(engine, case.precision)
        engines, peers = {"ingot": engine}, {}
        if case.mode == "int8":
            engines["own fp32"] = stack.enter_context(open_engine(case, threads))
            engines["own fp32"].set_input(x)
            build(engines["own fp32"], "fp32")
        if case.workload.batch > 1:
            single = Case(Workload(network, 1), case.mode)
            engines["batch 1"] = stack.enter_context(open_engine(single, threads))
            engines["batch 1"].set_input(x[:1])
            build(engines["batch 1"], case.precision)
        for name in peer_names:
            peers[name] = Peer(name, model, engine.input, threads, case.precision, case.isa)
            stack.callback(peers[name].close)
            row.versions[name] = peers[name].version
        theirs = max((output_error(peer.output, exact) for peer in peers.values()), default=0)
        row.judge_error(output_error(engine.run(x), exact), 2 * theirs + ERROR_BOUND)
        times = time_in_turns(engines, peers, row)
        row.bench = engine.bench(SECONDS_A_ROUND, profile=True)
    row.ingot_ms, row.peer_ms = times["ingot"], {name: times[name] for name in peers}
    if peers:
        row.judge_speed(min(row.peer_ms.values()), case.least_ratio)
    if "own fp32" in times:
        row.gain = times["own fp32"] / row.ingot_ms
        if row.gain < LEAST_INT8_GAIN:
            row.misses.append(f"the gain over FP32 is under {LEAST_INT8_GAIN}")
    if "batch 1" in times:
        row.gain = case.workload.batch * times["batch 1"] / row.ingot_ms
        most = GROWTH_SLACK * case.workload.batch * times["batch 1"]
        row.judge_limit("a run", row.ingot_ms, most, "ms")
    judge_resources(case, row)


def judge_resources(case: Case, row: Row) -> None:
    row.load_seconds, row.device_mb = row.bench["load_seconds"], row.bench["peak_rss_bytes"] / 1e6
    row.judge_limit("loading", row.load_seconds, MOST_LOAD_SECONDS, "s")
    row.judge_limit("the process", row.device_mb, row.peer_mb, "MB")
    if case.mode != "int8":
        row.judge_limit("the build", row.build_seconds, MOST_BUILD_SECONDS, "s")
    planned = row.bench["weight_bytes"] + row.bench["activation_bytes"]
    row.extra_rss_mb = extra = (row.bench["peak_rss_bytes"] - planned) / 1e6
    # Large inputs and outputs would fill the allowance by themselves.
    if case in GROUPS["five"] and extra > MOST_EXTRA_RSS_MB:
        row.misses.append(f"peak RSS is over weights + activations + {MOST_EXTRA_RSS_MB} MB")


def judge_scaling(row: Row, few: Row) -> None:
    theirs = [each.peer_ms.get("onnxruntime") for each in (few, row)]
    if few.ingot_ms and row.ingot_ms and theirs[0] and theirs[1]:
        row.gain, least = few.ingot_ms / row.ingot_ms, theirs[0] / theirs[1]
        if row.gain < least:
            row.misses.append(f"the gain is under ONNX Runtime's, {least:.2f}")


def compare(cases: list[Case], with_peers: bool, threads: int, show: Callable[[Row], None]) -> None:
    names = [name for name in PEER_NAMES if with_peers and importlib.util.find_spec(name)]
    if with_peers and "openvino" not in names:
        print("OpenVINO is not installed, so it is left out", file=sys.stderr)
    rows: dict[Case, Row] = {}
    for case in cases:
        row = rows[case] = Row(str(case))
        with row.catching():
            peers = [name for name in names if name in PEERS[case.mode]]
            measure(case, peers, CORES if case.every_core else threads, row)
        single = Case(Workload(case.workload.network, 1), case.mode)
        if case.every_core:
            judge_scaling(row, rows[single])
        elif single != case and single in rows and (single_mb := rows[single].device_mb):
            row.judge_limit("the process", row.device_mb, case.workload.batch * single_mb, "MB")
        show(row)
    if with_peers and all(case in rows for case in GROUPS["five"]):
        show(mean_of("five", [rows[case] for case in GROUPS["five"]], LEAST_MEAN_RATIO))
