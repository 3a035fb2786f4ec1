"""Times reading a full-size U-Net's .wts file, running it beside its ONNX export, and refitting.

The exit status is 3 if a target is missed.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from workloads import BUILD_DIR, MISSED_STATUS, Workload, execute, exported_model

MOST_READ_SECONDS, MOST_SLOWDOWN, MOST_REFIT_SECONDS = 2, 1.03, 1
Shapes = Iterator[tuple[str, tuple[int, ...]]]


def block_shapes(block: str, *widths: int) -> Shapes:
    for first, inputs, outputs in [(0, *widths[:2]), (3, *widths[1:])]:
        yield f"{block}.double_conv.{first}.weight", (outputs, inputs, 3, 3)
        for field in ("weight", "bias", "running_mean", "running_var"):
            yield f"{block}.double_conv.{first + 1}.{field}", (outputs,)


def unet_shapes(bilinear: bool) -> Shapes:
    """The bilinear one is the zoo's network."""
    widths = [64, 128, 256, 512, 512 if bilinear else 1024]
    yield from block_shapes("inc", 3, 64, 64)
    for level in range(1, 5):
        width = widths[level]
        yield from block_shapes(f"down{level}.maxpool_conv.1", widths[level - 1], width, width)
        skip = widths[4 - level]
        if not bilinear:
            yield f"up{level}.up.weight", (2 * skip, skip, 2, 2)
            yield f"up{level}.up.bias", (skip,)
        outputs = max(skip // 2, 64) if bilinear else skip
        yield from block_shapes(f"up{level}.conv", 2 * skip, skip, outputs)
    yield from [("outc.conv.weight", (1, 64, 1, 1)), ("outc.conv.bias", (1,))]


def write_unet(path: Path, bilinear: bool) -> Path:
    rng, shapes = np.random.default_rng(0), list(unet_shapes(bilinear))
    with path.open("w") as file:
        print(len(shapes), file=file)
        for name, shape in shapes:
            spread = float(np.prod(shape[1:])) ** -0.5
            x = rng.normal(0, spread, shape) if shape[1:] else rng.uniform(0.5, 1, shape)
            print(name, x.size, x.astype(">f4").tobytes().hex(" ", 4), file=file)
    return path


def ingot(*words: object) -> Any:
    return json.loads(execute(BUILD_DIR / "ingot", *words, "--json"))


def time_reading(folder: Path, device: list[str]) -> bool:
    """It is part of the time of a build that has nothing to tune."""
    model = write_unet(folder / "transposed.wts", bilinear=False)
    flags = [*device, "--output", "data", "--strip", "-o", folder / "empty.engine"]
    seconds = min(float(ingot("build", model, *flags)["build_seconds"]) for _ in range(3))
    print(f"reading a .wts file of {model.stat().st_size / 1e6:.0f} MB: {seconds:.2f} s")
    return seconds < MOST_READ_SECONDS


def time_running(folder: Path, device: list[str], rounds: int) -> bool:
    models = {"data": write_unet(folder / "bilinear.wts", True), "input": exported_model("unet")}
    for name, model in models.items():
        flags = ["--precision", "fp16", "--shape", f"{name}=1x3x512x512"]
        ingot("build", model, *device, *flags, "-o", folder / f"{name}.engine")
    times = [
        [ingot("bench", folder / f"{name}.engine", *device)["min_ms"] for name in models]
        for _ in range(rounds)
    ]
    wts, onnx = map(float, np.min(times, axis=0))
    print(f"U-Net at 512x512: {wts:.3f} ms from .wts, {onnx:.3f} ms from ONNX ({wts / onnx:.3f})")
    return wts <= onnx * MOST_SLOWDOWN


def time_refitting(folder: Path, device: list[str]) -> bool:
    model, engine = exported_model("resnet50"), folder / "resnet50.engine"
    flags = ["--precision", "fp16", *Workload("resnet50", 1).shape_flags]
    built = ingot("build", model, *device, *flags, "-o", engine)["build_seconds"]
    words = ["refit", engine, model, *device, "-o", folder / "refitted.engine"]
    seconds = min(float(ingot(*words)["refit_seconds"]) for _ in range(3))
    print(f"resnet50: loaded and refitted in {seconds:.2f} s; built in {built:.2f} s")
    return seconds < MOST_REFIT_SECONDS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--threads", default="0")
    parser.add_argument("--rounds", type=int, default=3, help="of timing the two U-Nets in turn")
    arguments = parser.parse_args()
    device = ["--device", arguments.device, "--threads", arguments.threads]
    with tempfile.TemporaryDirectory() as name:
        met = [
            time_reading(Path(name), ["--device", "cpu"]),
            time_running(Path(name), device, arguments.rounds),
            time_refitting(Path(name), device),
        ]
    sys.exit(0 if all(met) else MISSED_STATUS)


if __name__ == "__main__":
    main()
