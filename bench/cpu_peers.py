"""ONNX Runtime and OpenVINO on the CPU, each in a process of its own.

So each has its own peak memory, and OpenVINO reads its cap on the instruction set afresh.

    python cpu_peers.py NAME MODEL INPUT.npy OUTPUT.npy THREADS PRECISION

It writes the output, then answers each line of its input with the JSON of one round of timing.
"""

import ctypes
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from workloads import BUILD_DIR, Array, BenchError

SECONDS_A_ROUND = float(os.environ.get("INGOT_BENCH_SECONDS", "0.6"))
PAUSE_SECONDS = SECONDS_A_ROUND / 3  # for a peer's threads to stop spinning

Runner = Callable[[], Array]


def onnxruntime_runner(model: Path, x: Array, threads: int, _precision: str = "fp32") -> Runner:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_free_dimension_override_by_name("batch", len(x))
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda: session.run(None, {"input": x})[0]


def openvino_runner(model: Path, x: Array, threads: int, precision: str) -> Runner:
    import openvino

    core = openvino.Core()
    network = core.read_model(model)
    network.reshape(list(x.shape))
    settings = {
        "INFERENCE_PRECISION_HINT": "bf16" if precision == "bf16" else "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_HYPER_THREADING": True,  # else it may use fewer threads than the others
    }
    request = core.compile_model(network, "CPU", settings).create_infer_request()
    return lambda: request.infer(x, share_inputs=True, share_outputs=True)[0]


RUNNERS: dict[str, Callable[[Path, Array, int, str], Runner]] = {
    "onnxruntime": onnxruntime_runner,
    "openvino": openvino_runner,
}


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


def status_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(field + ":"))


def hide_avx512() -> None:
    """OpenVINO's own cap does not reach all of its kernels."""
    if "avx512f" not in Path("/proc/cpuinfo").read_text():
        return
    hide = ctypes.CDLL(str(BUILD_DIR / "bench" / "libhide_avx512.so")).hide_avx512
    hide.restype = ctypes.c_bool
    if not hide():
        print("AVX-512 cannot be hidden here, so OpenVINO uses some of it", file=sys.stderr)


def serve(name: str, model: str, source: str, result: str, threads: str, precision: str) -> None:
    if os.environ.get("ONEDNN_MAX_CPU_ISA") == "AVX2":
        hide_avx512()
    # Importing OpenVINO sends usage data unless this module is missing.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    version = __import__(name).__version__
    idle_bytes = status_bytes("VmRSS")
    run = RUNNERS[name](Path(model), np.load(source), int(threads), precision)
    np.save(result, run())
    time.sleep(PAUSE_SECONDS)
    print(json.dumps({"version": version}), flush=True)
    for _ in sys.stdin:
        ms = median_ms(run)
        print(json.dumps({"ms": ms, "peak_bytes": status_bytes("VmHWM") - idle_bytes}), flush=True)


class Peer:
    """The other end of `serve`. Its peak memory leaves out Python and the peer's own import."""

    def __init__(
        self, name: str, model: Path, source: Path, threads: int, precision: str, isa: str | None
    ) -> None:
        self._name, result = name, source.with_name(f"{name}.npy")
        words = [sys.executable, __file__, name, model, source, result, threads, precision]
        self._process = subprocess.Popen(
            list(map(str, words)),
            env={**os.environ, **({"ONEDNN_MAX_CPU_ISA": isa.upper()} if isa else {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.version: str = self._answer()["version"]
        self.output: Array = np.load(result)

    def _answer(self) -> Any:
        assert self._process.stdout
        line = self._process.stdout.readline()
        if not line:
            raise BenchError(f"{self._name} ended with status {self._process.wait()}")
        return json.loads(line)

    def time(self) -> dict[str, float]:
        print(file=self._process.stdin, flush=True)
        answer: dict[str, float] = self._answer()
        return answer

    def close(self) -> None:
        self._process.communicate()


if __name__ == "__main__":
    serve(*sys.argv[1:])
