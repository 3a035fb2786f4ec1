"""Times `ingot detect` on a folder of JPEGs against its slowest stage, and watches its memory.

It must reach 80% of that stage's own rate, and memory must not grow.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

from workloads import BUILD_DIR, DATA_DIR, MISSED_STATUS, execute

INGOT, CODEC = BUILD_DIR / "ingot", BUILD_DIR / "bench/bench_codec"
TARGET = 0.8
MOST_GROWTH_MB = 4
SUMMARY = re.compile(
    r"([\d.]+) a second, on (.*)\n.*\(batch (\d+), (\d+) decoders?, (\d+) writers?\)"
)


@dataclass
class Setup:
    engine: Path
    device: list[str]
    scratch: Path
    pictures: list[Path]

    def detect(self, source: Path, *flags: object) -> list[str]:
        words = [INGOT, "detect", self.engine, source, *self.device, "--json", *flags]
        return [str(word) for word in words]

    def network_rate(self) -> float:
        """Runs a second, on average."""
        report = json.loads(execute(INGOT, "bench", self.engine, *self.device, "--json"))
        return float(report["runs_per_second"])

    def list_file(self, count: int) -> Path:
        path = self.scratch / "list.txt"
        path.write_text("".join(f"{name}\n" for name in islice(cycle(self.pictures), count)))
        return path


def measure_speed(setup: Setup, writes: bool) -> bool:
    out = setup.scratch / "out"
    command = setup.detect(setup.pictures[0].parent, *(["-o", out] if writes else []))
    before = setup.network_rate()  # and after, since a machine's speed drifts
    run = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if run.returncode or not (summary := SUMMARY.search(run.stderr)):
        sys.exit(run.stderr)
    rate, device, batch, decoders, writers = summary.groups()

    listed = setup.list_file(len(setup.pictures))
    network = (before + setup.network_rate()) / 2
    alone: dict[str, float] = {
        "decode": float(execute(CODEC, decoders, listed)),
        "network": int(batch) * network,
    }
    if writes:
        alone["write"] = float(execute(CODEC, writers, listed, out))
    share = float(rate) / min(alone.values())
    outputs = "annotated pictures" if writes else "JSON lines"
    print(f"{len(setup.pictures)} JPEGs to {outputs}, on {device}")
    print("  alone, a second: " + ", ".join(f"{name} {x:.1f}" for name, x in alone.items()))
    print("  " + run.stderr.splitlines()[-1].removeprefix("ingot: "))
    print(f"  together: {rate} a second, {share:.0%} of the slowest stage's rate", flush=True)
    return share >= TARGET


def resident_mb(pid: int) -> float:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def measure_memory(setup: Setup, frames: int) -> bool:
    """More frames follow the last sample, so that the process is still at work by then."""
    saves = ["-o", setup.scratch / "results", "--save-coco", "--no-pictures", "--quiet"]
    command = setup.detect(setup.list_file(frames + 1000), *saves)
    samples = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout
        for count, _ in enumerate(islice(process.stdout, frames), 1):
            if count % (frames // 10) == 0:
                samples.append(resident_mb(process.pid))
        process.terminate()
        messages = process.communicate()[1]
    if len(samples) < 10:
        sys.exit(messages.decode())
    # By the second sample each buffer has met a large picture. A passing peak is no growth.
    growth = sorted(samples[-3:])[1] - samples[1]
    print(f"RSS in MB at each tenth of {frames} frames:", *(f"{x:.1f}" for x in samples))
    print(f"  growth after the second tenth: {growth:.1f} MB")
    return growth <= MOST_GROWTH_MB


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--threads", default="0", help="of the CPU back end; 0 for one a core")
    parser.add_argument("--model", type=Path, default=DATA_DIR / "yolo/yolov5n_fp16.onnx")
    parser.add_argument("--shape", help="for a dynamic model, such as images=4x3x640x640")
    parser.add_argument("--pictures", type=Path, default=DATA_DIR / "coco100/images")
    parser.add_argument("--count", type=int, default=1000, help="JPEGs to time; 0 for none")
    parser.add_argument("--frames", type=int, default=10000, help="to watch memory; 0 for none")
    arguments = parser.parse_args()
    originals = sorted(arguments.pictures.resolve().glob("*.jpg"))
    if not originals:
        parser.error(f"there are no .jpg files in {arguments.pictures}")

    with tempfile.TemporaryDirectory(prefix="ingot-bench-") as name:
        scratch = Path(name)
        (scratch / "in").mkdir()
        copies = [scratch / f"in/{index:06}.jpg" for index in range(arguments.count)]
        for original, copy in zip(cycle(originals), copies):
            shutil.copyfile(original, copy)
        device = ["--device", arguments.device, "--threads", arguments.threads]
        setup = Setup(scratch / "model.engine", device, scratch, copies or originals)
        shape = ["--shape", arguments.shape] if arguments.shape else []
        execute(INGOT, "build", arguments.model, "-o", setup.engine, *device, *shape)
        met = [measure_speed(setup, writes) for writes in (False, True) if copies]
        if arguments.frames >= 10:
            met.append(measure_memory(setup, arguments.frames))
    print("met" if all(met) else "MISSED")
    return 0 if all(met) else MISSED_STATUS


if __name__ == "__main__":
    sys.exit(main())
