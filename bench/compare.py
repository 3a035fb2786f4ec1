"""Prints Ingot beside its peers on the benchmark networks, with each output's error.

README.md describes the method and the exit status.
"""

import argparse
import dataclasses
import json
import shutil
import sys
from pathlib import Path

import cpu_targets
import on_cpu
import on_gpu
from results import INGOT, Row
from targets import BUILD_GROUP, GROUPS, parse_cases
from workloads import MISSED_STATUS, ZOO_DIR, announce


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "words",
        nargs="*",
        metavar="NAME[:BATCH]",
        help=f"on a GPU also NAME[:BATCH]@TIER, {', '.join(GROUPS)} or {BUILD_GROUP}; on the CPU "
        f"NAME[:BATCH]@MODE, {', '.join(cpu_targets.GROUPS)}; default: all",
    )
    usual = "cuda" if shutil.which("nvidia-smi") else "cpu"
    parser.add_argument("--device", choices=["cuda", "cpu"], default=usual, help=f"here: {usual}")
    parser.add_argument("--threads", type=int, default=2, metavar="N", help="CPU; default: 2")
    parser.add_argument("--no-peers", action="store_true", help="time Ingot alone, which is quick")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write rows and profiles")
    arguments = parser.parse_intermixed_args()
    try:
        if arguments.device == "cuda":
            arguments.cases, arguments.builds = parse_cases(arguments.words)
        else:
            arguments.cases = cpu_targets.parse_cases(arguments.words)
    except ValueError as error:
        parser.error(str(error))
    if arguments.threads < 1:
        parser.error("--threads must be at least 1")
    if arguments.json and not arguments.json.parent.is_dir():
        parser.error(f"there is no folder {arguments.json.parent}")
    if not INGOT.exists():
        parser.error(f"there is no {INGOT}: run `make`")
    return arguments


class Table:
    """Prints and saves each row as it comes."""

    def __init__(self, is_cpu: bool, report: Path | None) -> None:
        self._on_cpu, self._report = is_cpu, report
        self.rows: list[Row] = []

    def _columns(self, row: Row) -> list[tuple[str, float | None, str]]:
        peers = on_cpu.PEER_NAMES if self._on_cpu else on_gpu.PEER_NAMES
        times = [("ingot", row.ingot_ms), *((name, row.peer_ms.get(name)) for name in peers)]
        columns = [
            *((name, ms, ".4g" if ms and ms < 1000 else ".0f") for name, ms in times),
            ("ratio", row.ratio, ".2f"),
            ("error", row.error, ".2e"),
            ("bound", row.bound, ".2e"),
            ("build s", row.build_seconds, ".1f"),
            ("load s", row.load_seconds, ".2f"),
            ("MB", row.device_mb, ".0f"),
            ("peer MB", row.peer_mb, ".0f"),
        ]
        if self._on_cpu:
            return [*columns, ("extra MB", row.extra_rss_mb, ".0f"), ("gain", row.gain, ".2f")]
        return [*columns, ("held MB", row.peer_held_mb, ".0f")]

    def _print(self, name: str, cells: list[str], verdict: str) -> None:
        print(f"{name:<22}" + "".join(f"{c:>9.8}" for c in cells) + f"  {verdict}", flush=True)

    def show(self, row: Row) -> None:
        columns = self._columns(row)
        if not self.rows:
            print(f"{row.bench.get('device_name', 'Unknown device')}; times in ms")
            self._print("workload", [title for title, _, _ in columns], "")
        self.rows.append(row)
        cells = ["-" if value is None else format(value, style) for _, value, style in columns]
        self._print(row.workload, cells, "MISSED: " + "; ".join(row.misses) if row.misses else "ok")
        if self._report:
            self._report.write_text(json.dumps(list(map(dataclasses.asdict, self.rows)), indent=1))


def main() -> int:
    arguments = parse_arguments()
    with_peers, table = not arguments.no_peers, Table(arguments.device == "cpu", arguments.json)
    announce(f"preparing in {ZOO_DIR}")
    if arguments.device == "cpu":
        on_cpu.compare(arguments.cases, with_peers, arguments.threads, table.show)
    else:
        on_gpu.compare(arguments.cases, arguments.builds, with_peers, table.show)
    announce("done")
    if any(row.failed for row in table.rows):
        return 1
    return MISSED_STATUS if any(row.misses for row in table.rows) else 0


if __name__ == "__main__":
    sys.exit(main())
