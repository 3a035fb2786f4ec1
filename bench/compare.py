"""Prints Ingot beside its peers on the benchmark networks, with each output's error.

Exits with status 1 if an error bound or a target is missed. README.md describes the method.
"""

import argparse
import dataclasses
import json
import shutil
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from on_cpu import CpuComparison
from on_gpu import GpuComparison
from results import INGOT, Row
from workloads import CORES, ZOO_DIR, Workload, exported_model, parse_workloads

Comparison = CpuComparison | GpuComparison


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="NAME[:BATCH]", help="default: all")
    usual = "cuda" if shutil.which("nvidia-smi") else "cpu"
    parser.add_argument("--device", choices=["cuda", "cpu"], default=usual, help=f"here: {usual}")
    parser.add_argument("--threads", type=int, default=2, metavar="N", help="CPU; default: 2")
    parser.add_argument("--no-peers", action="store_true", help="time Ingot alone, which is quick")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write rows and profiles")
    arguments = parser.parse_intermixed_args()
    try:
        arguments.workloads = parse_workloads(arguments.workloads, arguments.device == "cuda")
    except ValueError as error:
        parser.error(str(error))
    if arguments.threads < 1:
        parser.error("--threads must be at least 1")
    if arguments.json and not arguments.json.parent.is_dir():
        parser.error(f"there is no folder {arguments.json.parent}")
    if not INGOT.exists():
        parser.error(f"there is no {INGOT}: run `make`")
    return arguments


def prepare(workloads: list[Workload], more_jobs: list[Callable[[], object]]) -> None:
    """Does side by side all that is not timed. What fails here is tried again in its turn."""
    print(f"preparing in {ZOO_DIR}...", file=sys.stderr, flush=True)
    started = time.monotonic()
    networks = dict.fromkeys(workload.network for workload in workloads)
    exports: list[Callable[[], object]] = [partial(exported_model, name) for name in networks]
    with ThreadPoolExecutor(CORES) as pool:
        for future in [pool.submit(job) for job in exports + more_jobs]:
            if future.exception():
                print(future.exception(), file=sys.stderr, flush=True)
    print(f"prepared in {time.monotonic() - started:.0f} s", file=sys.stderr, flush=True)


def print_cells(name: str, cells: list[str], verdict: str) -> None:
    print(f"{name:<17}" + "".join(f"{cell:>12}" for cell in cells) + f"  {verdict}", flush=True)


def print_row(row: Row, peer_names: tuple[str, ...], first: bool) -> None:
    columns = [
        ("ingot", row.ingot_ms, ".4g"),
        *((name, row.peer_ms.get(name), ".4g") for name in peer_names),
        ("ratio", row.ratio, ".2f"),
        ("error", row.error, ".2e"),
        ("bound", row.bound, ".2e"),
        ("build s", row.build_seconds, ".1f"),
    ]
    if peer_names == CpuComparison.peer_names:
        columns.append(("extra MB", row.extra_rss_mb, ".0f"))
    if first:
        print(f"{row.bench.get('device_name', 'Unknown device')}; times in ms")
        print_cells("workload", [title for title, _, _ in columns], "")
    cells = ["-" if value is None else format(value, style) for _, value, style in columns]
    print_cells(row.workload, cells, "MISSED: " + "; ".join(row.misses) if row.misses else "ok")


def measure_all(comparison: Comparison, workloads: list[Workload], report: Path | None) -> bool:
    """Whether nothing was missed. Each row is printed and saved as soon as it is known."""
    rows: list[Row] = []
    for workload in workloads:
        rows.append(row := Row(str(workload)))
        try:
            comparison.measure(workload, row)
        except Exception as error:  # whatever it is, the other workloads must not be lost
            row.misses.append(f"{type(error).__name__}: {error}")
        print_row(row, comparison.peer_names, first=len(rows) == 1)
        if report:
            report.write_text(json.dumps([dataclasses.asdict(row) for row in rows], indent=1))
    return not any(row.misses for row in rows)


def main() -> int:
    arguments = parse_arguments()
    workloads, with_peers = arguments.workloads, not arguments.no_peers
    if arguments.device == "cpu":
        prepare(workloads, [])
        met = measure_all(CpuComparison(with_peers, arguments.threads), workloads, arguments.json)
    else:
        comparison = GpuComparison(with_peers)
        try:
            prepare(workloads, comparison.preparations(workloads))
            comparison.begin()
            met = measure_all(comparison, workloads, arguments.json)
        finally:
            comparison.end()
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
