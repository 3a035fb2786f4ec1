"""Ingot beside PyTorch on a GPU, in FP16. PyTorch runs in other processes, which may die."""

import contextlib
import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from results import Engine, Row
from workloads import (
    BENCH_DIR,
    TIMEOUT_SECONDS,
    ZOO_DIR,
    BenchError,
    Workload,
    output_error,
    run_script,
)

COMPILE_CACHE = ZOO_DIR / "inductor"
HELD_TO_TARGET = ("resnet50", "unet", "yolov5l")
TARGET_RATIO = 1.0
SECONDS = 0.3  # as for the peers


class PeerProcess:
    """One `peers.py time` for all workloads, since it is slow to start; a new one if it dies."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[str] | None = None

    def start(self) -> subprocess.Popen[str]:
        if self._process is None:
            command = [sys.executable, str(BENCH_DIR / "peers.py"), "time"]
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
        return self._process

    def stop(self) -> None:
        if self._process is not None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.communicate(timeout=10)
            self._process.kill()
            self._process = None

    def ask(self, workload: Workload) -> dict[str, Any]:
        process = self.start()
        assert process.stdin and process.stdout
        watchdog = threading.Timer(TIMEOUT_SECONDS, process.kill)
        watchdog.start()
        try:
            with contextlib.suppress(BrokenPipeError):
                os.write(process.stdin.fileno(), f"{workload}\n".encode())
            for line in process.stdout:
                if line.startswith('{"peer_ms"'):
                    answer: dict[str, Any] = json.loads(line)
                    return answer
        finally:
            watchdog.cancel()
        self.stop()
        raise BenchError("the peers could not be timed; their message is above")


def reference(workload: Workload) -> tuple[Any, float]:
    """PyTorch's FP32 output, and the error that FP16 may have. Both are kept in the zoo folder."""
    if not workload.file("error.json").exists():
        run_script("peers.py", "reference", workload)
    peer_error = json.loads(workload.file("error.json").read_text())
    return np.load(workload.file("exact.npy"), mmap_mode="r"), 2 * peer_error + 0.0005


class GpuComparison:
    peer_names: tuple[str, ...] = ("compiled", "cudnn", "bare")

    def __init__(self, with_peers: bool) -> None:
        self._peers = PeerProcess() if with_peers else None
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(COMPILE_CACHE)

    def preparations(self, workloads: list[Workload]) -> list[Callable[[], object]]:
        if self._peers is None:
            return [partial(reference, workload) for workload in workloads]
        self._peers.start()
        return [partial(run_script, "peers.py", "reference", "--compile", w) for w in workloads]

    def begin(self) -> None:
        """What torch.compile tuned while the GPU was shared must be tuned again."""
        for tuned in COMPILE_CACHE.rglob("*.best_config"):
            tuned.unlink()

    def measure(self, workload: Workload, row: Row) -> None:
        exact, bound = reference(workload)
        with Engine(workload, ["--device", "cuda"], cold_cache=False) as engine:
            row.build_seconds = engine.build("--precision", "fp16", "--io-type", "fp16")
            output = engine.run(workload.make_input().astype(np.float16))
            row.judge_error(output_error(output, exact), bound)
            row.bench = engine.bench(SECONDS, profile=True)
        row.ingot_ms = row.bench["median_ms"]
        if self._peers:
            answer = self._peers.ask(workload)
            row.peer_ms, row.versions = answer["peer_ms"], answer["versions"]
            target = TARGET_RATIO if workload.network in HELD_TO_TARGET else None
            row.judge_speed(row.peer_ms["compiled"], target)

    def end(self) -> None:
        if self._peers:
            self._peers.stop()
