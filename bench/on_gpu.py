"""Ingot beside PyTorch on a GPU. All prepare side by side, and are then timed one at a time."""

import contextlib
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

import targets
from peer_process import ERROR_ALLOWANCE, PeerProcess, has_reference, reference
from results import Engine, Row
from targets import Case
from workloads import (
    CORES,
    ZOO_DIR,
    BenchError,
    Workload,
    announce,
    execute,
    exported_model,
    output_error,
)

PEER_NAMES = ("compiled", "cudnn", "bare", "fp32")
SECONDS = 0.3  # as for the peers
BUILDS_AT_ONCE = 1
CALIBRATION_ITEMS, INT8_ERROR_FACTOR = 8, 1.5
PEER_GPU_BYTES, PEER_HOST_BYTES = 3 << 30, 4 << 30  # of a process that waits for its turn


@dataclass
class Trial:
    case: Case
    row: Row
    engine: Engine
    peer: PeerProcess | None = None


def engine_of(case: Case, cold_cache: bool) -> Engine:
    return Engine(case.workload, ["--device", "cuda", "--cuda-tier", case.tier], cold_cache)


def build_flags(case: Case) -> list[str]:
    precision = "int8" if case.int8 else case.precision
    return ["--precision", precision, "--io-type", precision]


def workloads_at_once() -> int:
    query = "--query-gpu=memory.total", "--format=csv,noheader,nounits"
    try:
        gpu_bytes = int(execute("nvidia-smi", *query).split()[0]) << 20
    except (BenchError, ValueError, IndexError):
        return 1
    host_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return max(1, min(gpu_bytes // PEER_GPU_BYTES, host_bytes // PEER_HOST_BYTES, 2 * CORES))


def start_peers(trials: list[Trial], with_peers: bool) -> list[PeerProcess]:
    """The cases of one workload and precision share a process."""
    wanted: dict[tuple[Workload, str], list[Trial]] = {}
    for trial in trials:
        workload = trial.case.workload
        if not has_reference(workload):
            wanted.setdefault((workload, "fp16"), [])
        if with_peers and trial.case.timed_by_peer:
            wanted.setdefault((workload, trial.case.precision), []).append(trial)
    processes = []
    for (workload, _), served in wanted.items():
        peers = sorted({trial.case.peer for trial in served})
        processes.append(PeerProcess(workload, peers, max(1, CORES // len(wanted))))
        for trial in served:
            trial.peer = processes[-1]
    return processes


def build(trial: Trial) -> None:
    with trial.row.catching():
        case = trial.case
        x, flags = case.workload.make_input(), build_flags(case)
        if case.int8:
            trial.engine.set_input(x[:CALIBRATION_ITEMS])
            # On seeded weights the guard's choices would mean nothing.
            flags += ["--calibrate", str(trial.engine.input), "--error-budget", "inf"]
        trial.row.build_seconds = trial.engine.build(*flags)
        trial.engine.set_input(x.astype(np.float16 if case.precision == "fp16" else np.float32))


def prepare(trials: list[Trial], peers: list[PeerProcess]) -> None:
    """Builds time kernels, so they wait until the peers have left the GPU to compile."""
    with ThreadPoolExecutor(CORES) as exporters, ThreadPoolExecutor(BUILDS_AT_ONCE) as builders:
        networks = dict.fromkeys(trial.case.workload.network for trial in trials)
        exports = {name: exporters.submit(exported_model, name) for name in networks}
        for peer in peers:
            peer.reached("compiling")
        announce("building")
        for trial in trials:
            exports[trial.case.workload.network].exception()  # the build reports it
            builders.submit(build, trial)
    announce("built")
    for peer in peers:
        peer.reached("ready")


def take_times(trial: Trial) -> None:
    row = trial.row
    if row.misses:
        return
    with row.catching():
        row.bench = trial.engine.bench(SECONDS, profile=True, keep_output=True)
        row.ingot_ms = row.bench["median_ms"]
        row.load_seconds = row.bench["load_seconds"] - row.bench["driver_seconds"]
        if trial.peer:
            answer = trial.peer.take_turn()
            row.peer_ms, row.versions = answer["peer_ms"], answer["versions"]
            row.peer_mb, row.peer_held_mb = (n / 1e6 for n in answer["peak_bytes"][trial.case.peer])


def judge(trial: Trial) -> None:
    case, row = trial.case, trial.row
    if row.ingot_ms is None:
        return
    with row.catching():
        exact, bound = reference(case.workload)
        error = output_error(trial.engine.benched_output(), exact)
        if case.int8:
            bound = INT8_ERROR_FACTOR * output_error(trial.engine.run_on_cpu(), exact)
        row.judge_error(error, bound if case.precision == "fp16" else ERROR_ALLOWANCE)
        if row.peer_ms:
            row.judge_speed(row.peer_ms[case.peer], case.least_ratio)
        if case.least_rate and case.workload.batch / row.ingot_ms * 1e3 < case.least_rate:
            row.misses.append(f"it runs under {case.least_rate} items a second")
        row.device_mb = trial.engine.device_bytes(row.bench) / 1e6
        row.judge_limit("device memory", row.device_mb, row.peer_mb, "MB")
        row.judge_limit("loading", row.load_seconds, targets.MOST_LOAD_SECONDS, "s")


def check_bits(trial: Trial) -> None:
    """A first run in another process, on a busy GPU, against the last of many replays."""
    if trial.row.ingot_ms is None:
        return
    with trial.row.catching():
        trial.row.same_bits = trial.engine.repeats_benched_output()
        if not trial.row.same_bits:
            trial.row.fail("two runs give different bits")


@contextlib.contextmanager
def running_peers(trials: list[Trial], with_peers: bool) -> Iterator[list[PeerProcess]]:
    peers = start_peers(trials, with_peers)
    try:
        yield peers
    finally:
        for peer in peers:
            peer.stop()
        for peer in peers:
            peer.wait()


def measure_together(trials: list[Trial], with_peers: bool, show: Callable[[Row], None]) -> None:
    def judge_and_show(trial: Trial) -> None:
        judge(trial)
        show(trial.row)

    with running_peers(trials, with_peers) as peers, ThreadPoolExecutor(1) as judges:
        prepare(trials, peers)
        announce("timing")
        verdicts: list[Future[None]] = []
        for trial in trials:
            take_times(trial)
            if has_reference(trial.case.workload):  # else judging would make one, on the GPU
                verdicts.append(judges.submit(judge_and_show, trial))
            else:
                trial.row.fail("PyTorch gave no reference; its message is above")
                verdicts.append(judges.submit(show, trial.row))
        for verdict in verdicts:
            verdict.result()
    announce("comparing bits")
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(check_bits, trials))


def bits_row(rows: list[Row]) -> Row:
    differing = [row.workload for row in rows if not row.same_bits]
    summary = Row(f"same bits: {len(rows) - len(differing)} of {len(rows)}")
    if differing:
        summary.misses.append("not for " + ", ".join(differing))
    return summary


def time_builds(workload: Workload, show: Callable[[Row], None]) -> None:
    case = Case(workload)
    limits = {"cold": targets.MOST_COLD_BUILD_SECONDS, "warm": targets.MOST_WARM_BUILD_SECONDS}
    with engine_of(case, cold_cache=True) as engine:
        for caches, limit in limits.items():
            row = Row(f"{workload} {caches} build")
            with row.catching():
                row.build_seconds = engine.build(*build_flags(case))
                row.judge_limit("the build", row.build_seconds, limit, "s")
            show(row)


def compare(
    cases: list[Case], builds: list[Workload], with_peers: bool, show: Callable[[Row], None]
) -> None:
    """Shows each row as soon as it is known."""
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(ZOO_DIR / "inductor")
    workloads, step = list(dict.fromkeys(case.workload for case in cases)), workloads_at_once()
    rows = []
    for first in range(0, len(workloads), step):
        with contextlib.ExitStack() as stack:
            trials = [
                Trial(case, Row(str(case)), stack.enter_context(engine_of(case, False)))
                for case in cases
                if case.workload in workloads[first : first + step]
            ]
            measure_together(trials, with_peers, show)
            rows += [trial.row for trial in trials]
    if with_peers and (mean := targets.mean_row(rows)):
        show(mean)
    if rows:
        show(bits_row(rows))
    for workload in builds:
        time_builds(workload, show)
