"""Joining a cluster, and giving its workers an engine."""

import argparse
import logging
import os
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ingot.engine import load
from ingot.tasks import PIPELINES, Pipeline, Task, add_task_arguments, positive, prepare


def add_cluster_arguments(parser: argparse.ArgumentParser, workers_flag: str) -> None:
    add_task_arguments(parser, list(PIPELINES))
    parser.add_argument(
        "--address",
        help="a Ray cluster, such as auto or HOST:6379; by default a local one is started",
    )
    parser.add_argument(
        workers_flag, dest="workers", type=positive, metavar="N", help="default: one a GPU, else 1"
    )
    parser.add_argument("--max-pixels", type=positive, default=100_000_000, metavar="N")


@dataclass(frozen=True)
class Blueprint:
    """All that a worker needs. The engine is in Ray's object store, so no file must be shared."""

    task: Task
    engine: Any
    workers: int
    resources: dict[str, float]  # of each

    def open(self) -> Pipeline:
        import ray

        return self.task.open(load(ray.get(self.engine), **self.task.placement))


def _connect(address: str | None) -> None:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray

    # A local one listens on loopback alone.
    local = {"address": "local", "include_dashboard": False, "_node_ip_address": "127.0.0.1"}
    ray.init(
        **({"address": address} if address else local),
        logging_level=logging.WARNING,
        log_to_driver=False,
    )


def join_cluster(arguments: argparse.Namespace) -> Blueprint:
    """Builds the engine first, so that a bad model or flag fails here and not in a worker."""
    wanted, arguments.device = arguments.device, "cpu" if arguments.device == "cpu" else "auto"
    if wanted not in ("auto", "cpu", "cuda"):
        raise ValueError(f"--device takes auto, cpu or cuda, not '{wanted}'; Ray chooses the card")
    task, engine = prepare(arguments)
    print(task.open(engine).assumptions, file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder:
        engine.save(path := Path(folder, "model.engine"))
        content = path.read_bytes()
    _connect(arguments.address)
    import ray

    cores, gpus = (int(ray.cluster_resources().get(kind, 0)) for kind in ("CPU", "GPU"))
    if wanted == "cuda" and not gpus:
        raise ValueError("--device cuda: the cluster has no GPU")
    on_gpus = gpus > 0 and wanted != "cpu"
    workers = arguments.workers or (gpus if on_gpus else 1)
    smallest = min(
        int(node["Resources"].get("CPU", cores)) for node in ray.nodes() if node["Alive"]
    )
    threads = arguments.threads or max(1, min(smallest, cores // workers))
    # Shares, so that more workers than cores or cards still all start.
    resources = {
        "num_cpus": min(1, cores / (workers + 1)),
        "num_gpus": 1 / -(-workers // gpus) if on_gpus else 0,
    }
    task = replace(task, placement={"device": "cuda" if on_gpus else "cpu", "threads": threads})
    print(
        f"{workers} on Ray, each on {'a GPU' if on_gpus else f'{threads} CPU threads'}",
        file=sys.stderr,
    )
    return Blueprint(task, ray.put(content), workers, resources)
