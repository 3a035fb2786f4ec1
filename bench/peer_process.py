"""PyTorch's side of a GPU comparison runs in other processes, which may die."""

import contextlib
import json
import os
import subprocess
import sys
import threading
from typing import Any

import numpy as np

from workloads import BENCH_DIR, TIMEOUT_SECONDS, Array, BenchError, Workload, run_script

ERROR_ALLOWANCE = 0.0005


class PeerProcess:
    """One `peers.py`, which prepares beside the others and then waits for its turn."""

    def __init__(self, workload: Workload, peers: list[str], threads: int) -> None:
        self._name = f"the peers of {workload}"
        self._stages: dict[str, dict[str, Any]] = {}
        shares = dict.fromkeys(["OMP_NUM_THREADS", "TORCHINDUCTOR_COMPILE_THREADS"], str(threads))
        self._process = subprocess.Popen(
            [sys.executable, str(BENCH_DIR / "peers.py"), str(workload), *peers],
            env={**os.environ, **shares},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def reached(self, stage: str) -> bool:
        """Waits for the stage, or for the process to end."""
        assert self._process.stdout
        watchdog = threading.Timer(TIMEOUT_SECONDS, self._process.kill)
        watchdog.start()
        try:
            while stage not in self._stages and (line := self._process.stdout.readline()):
                if line.startswith('{"stage"'):
                    message = json.loads(line)
                    self._stages[message["stage"]] = message
        finally:
            watchdog.cancel()
        return stage in self._stages

    def take_turn(self) -> dict[str, Any]:
        """Its times and its memory. Nothing else may use the GPU meanwhile."""
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):
            os.write(self._process.stdin.fileno(), b"\n")
        if not self.reached("timed"):
            raise BenchError(f"{self._name} could not be timed; their message is above")
        return self._stages["timed"]

    def stop(self) -> None:
        self._process.kill()

    def wait(self) -> None:
        self._process.wait()


def has_reference(workload: Workload) -> bool:
    return workload.file("error.json").exists()


def reference(workload: Workload) -> tuple[Array, float]:
    """PyTorch's FP32 output, and the error that FP16 may have. Both are kept in the zoo folder."""
    if not has_reference(workload):
        run_script("peers.py", workload)
    peer_error = json.loads(workload.file("error.json").read_text())
    return np.load(workload.file("exact.npy"), mmap_mode="r"), 2 * peer_error + ERROR_ALLOWANCE
