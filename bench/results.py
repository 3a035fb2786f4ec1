"""Ingot's side of a comparison, and the row that reports it."""

import json
import tempfile
import time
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
    error: float | None = None
    bound: float | None = None
    build_seconds: float | None = None
    extra_rss_mb: float | None = None  # beyond weights and activations
    versions: dict[str, object] = field(default_factory=dict)
    misses: list[str] = field(default_factory=list)
    bench: dict[str, Any] = field(default_factory=dict)  # of `ingot bench --profile --json`

    def judge_error(self, error: float, bound: float) -> None:
        self.error, self.bound = error, bound
        if not error <= bound:
            self.misses.append("the error is over the bound, so the time does not count")

    def judge_speed(self, peer_ms: float, target: float | None) -> None:
        if self.misses or not self.ingot_ms:
            return
        self.ratio = peer_ms / self.ingot_ms
        if target and self.ratio < target:
            self.misses.append(f"the ratio is under {target}")


class Engine:
    """A workload built for its fixed shape, in a temporary folder."""

    def __init__(self, workload: Workload, device_flags: list[str], cold_cache: bool) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="ingot-bench-")
        self._workload = workload
        self._path = Path(self._folder.name) / "model.engine"
        self._flags = device_flags
        self._env = {"INGOT_CACHE_DIR": self._folder.name} if cold_cache else {}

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

    def run(self, x: Array) -> Array:
        """The output for x, which `bench` will use too."""
        np.save(self._path.with_name("input.npy"), x)
        self._ingot("run", self._path, self._path.with_name("input.npy"), "-o", self._path.parent)
        output: Array = np.load(self._path.with_name("output_0.npy"))
        return output

    def bench(self, seconds: float, profile: bool) -> dict[str, Any]:
        flags = ["--json", "--duration", str(seconds), *(["--profile"] if profile else [])]
        report: dict[str, Any] = json.loads(
            self._ingot("bench", self._path, self._path.with_name("input.npy"), *flags)
        )
        return report
