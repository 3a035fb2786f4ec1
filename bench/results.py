"""Ingot's side of a comparison, and the row that reports it."""

import contextlib
import filecmp
import json
import statistics
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from workloads import BUILD_DIR, Array, Workload, execute, exported_model

INGOT = BUILD_DIR / "ingot"


@dataclass
class Row:
    workload: str
    ingot_ms: float | None = None
    peer_ms: dict[str, float] = field(default_factory=dict)
    ratio: float | None = None  # of speeds: over 1 where Ingot is the faster
    gain: float | None = None  # of INT8 over FP32, every core over a few, or a batch over 1
    error: float | None = None
    bound: float | None = None
    build_seconds: float | None = None
    extra_rss_mb: float | None = None  # beyond weights and activations
    load_seconds: float | None = None  # once the driver has started
    device_mb: float | None = None  # on a CPU, the peak RSS
    peer_mb: float | None = None
    peer_held_mb: float | None = None
    same_bits: bool | None = None
    versions: dict[str, object] = field(default_factory=dict)
    misses: list[str] = field(default_factory=list)
    failed: bool = False  # it did not run, or its output is wrong
    bench: dict[str, Any] = field(default_factory=dict)  # of `ingot bench --profile --json`

    @contextlib.contextmanager
    def catching(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # whatever it is, the other workloads must not be lost
            self.fail(f"{type(error).__name__}: {error}")

    def fail(self, cause: str) -> None:
        self.misses.append(cause)
        self.failed = True

    def judge_limit(self, what: str, value: float | None, most: float | None, unit: str) -> None:
        if value is not None and most is not None and value > most:
            self.misses.append(f"{what} takes over {most:.4g} {unit}")

    def judge_error(self, error: float, bound: float) -> None:
        self.error, self.bound = error, bound
        if not error <= bound:
            self.fail("the error is over the bound, so the time does not count")

    def judge_speed(self, peer_ms: float, target: float | None) -> None:
        if self.misses or not self.ingot_ms:
            return
        self.ratio = peer_ms / self.ingot_ms
        if target and self.ratio < target:
            self.misses.append(f"the ratio is under {target}")


def mean_of(group: str, rows: list[Row], least_ratio: float) -> Row:
    mean = Row(f"{group}: geometric mean")
    ratios = [row.ratio for row in rows if row.ratio]
    if len(ratios) < len(rows):
        mean.misses.append("not every time counts")
        return mean
    mean.ratio = statistics.geometric_mean(ratios)
    if mean.ratio < least_ratio:
        mean.misses.append(f"the ratio is under {least_ratio}")
    return mean


class Engine:
    """A workload built for its fixed shape, in a temporary folder."""

    def __init__(
        self,
        workload: Workload,
        device_flags: list[str],
        cold_cache: bool,
        env: dict[str, str] | None = None,
    ) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="ingot-bench-")
        self._workload = workload
        self._path = Path(self._folder.name) / "model.engine"
        self._flags = device_flags
        self.input = self._path.with_name("input.npy")
        self._benched = self._path.with_name("benched") / "output_0.npy"
        # NVRTC keeps a cache of its own in the driver's.
        cold = {"INGOT_CACHE_DIR": self._folder.name, "CUDA_CACHE_DISABLE": "1"}
        self._env = (cold if cold_cache else {}) | (env or {})

    def __enter__(self) -> "Engine":
        return self

    def __exit__(self, *_: object) -> None:
        self._folder.cleanup()

    def _ingot(self, command: str, *words: object) -> str:
        return execute(INGOT, command, *words, *self._flags, env=self._env)

    def build(self, *flags: str) -> float:
        """Seconds that the whole command took."""
        model = exported_model(self._workload.network)
        started = time.perf_counter()
        self._ingot("build", model, "-o", self._path, *self._workload.shape_flags, *flags)
        return time.perf_counter() - started

    def set_input(self, x: Array) -> None:
        np.save(self.input, x)

    def _run(self) -> Path:
        self._ingot("run", self._path, self.input, "-o", self._path.parent)
        return self._path.with_name("output_0.npy")

    def run(self, x: Array) -> Array:
        """The output for x, which `bench` will use too."""
        self.set_input(x)
        output: Array = np.load(self._run())
        return output

    def run_on_cpu(self) -> Array:
        """The same engine, with the same scales, on the same input."""
        folder = self._path.with_name("on-cpu")
        execute(INGOT, "run", self._path, self.input, "-o", folder, "--device", "cpu")
        output: Array = np.load(folder / "output_0.npy", mmap_mode="r")
        return output

    def bench(self, seconds: float, profile: bool, keep_output: bool = False) -> dict[str, Any]:
        flags = ["--json", "--duration", str(seconds), *(["--profile"] if profile else [])]
        if keep_output:
            flags += ["-o", str(self._benched.parent)]
        report: dict[str, Any] = json.loads(self._ingot("bench", self._path, self.input, *flags))
        return report

    def benched_output(self) -> Array:
        output: Array = np.load(self._benched, mmap_mode="r")
        return output

    def repeats_benched_output(self) -> bool:
        return filecmp.cmp(self._run(), self._benched, shallow=False)

    def device_bytes(self, bench: dict[str, Any]) -> int:
        """Weights, activations, workspace, input and output. The context keeps the output."""
        input_bytes = np.load(self.input, mmap_mode="r").nbytes
        return int(bench["weight_bytes"] + bench["activation_bytes"] + input_bytes)
