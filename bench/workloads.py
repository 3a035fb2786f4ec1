"""What is benchmarked, and how an output is judged. Needs no PyTorch."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

BENCH_DIR = Path(__file__).resolve().parent
BUILD_DIR = Path(os.environ.get("INGOT_BUILD_DIR", BENCH_DIR.parent / "build")).resolve()
ZOO_DIR = Path(os.environ.get("INGOT_ZOO_DIR", BUILD_DIR / "zoo")).resolve()
DATA_DIR = Path(os.environ.get("INGOT_DATA_DIR", BENCH_DIR.parents[1] / "shared" / "data"))
CORES = len(os.sched_getaffinity(0))
TIMEOUT_SECONDS = 1800
MISSED_STATUS = 3  # all ran and was right, but a target was missed
STARTED = time.monotonic()

ITEM_SHAPES: dict[str, tuple[int, ...]] = {
    "resnet50": (3, 224, 224),
    "unet": (3, 512, 512),
    "yolov5l": (3, 800, 800),
    "ssd_mobilenet": (3, 300, 300),
    "unet3d": (1, 128, 128, 128),
    "vit_b16": (3, 224, 224),
    "mobilenet_v3": (3, 224, 224),
    "efficientnet_b0": (3, 224, 224),
    "convnext_tiny": (3, 224, 224),
    "deeplabv3": (3, 520, 520),
}
# Public models in DATA_DIR, for the CPU alone: the file, and the shape of one input.
TRAINED: dict[str, tuple[str, tuple[int, ...]]] = {
    "squeezenet": ("classify/squeezenet_fp16.onnx", (3, 224, 224)),
    "ppocr": ("other/ppocr_en_rec.onnx", (3, 32, 320)),
    "portrait": ("segment/prisma_unet_portrait.onnx", (3, 256, 256)),
    "selfie": ("segment/selfie_segmentation.onnx", (256, 256, 3)),
    "ultraface": ("ssd/ultraface_rfb_320.onnx", (3, 240, 320)),
    "meshnet": ("volume/meshnet_gm_wm.onnx", (1, 256, 256, 256)),
    "fastestdet": ("yolo/fastestdet.onnx", (3, 352, 352)),
    "yolov5n": ("yolo/yolov5n_fp16.onnx", (3, 640, 640)),
    "yolov8n_dynquant": ("yolo/yolov8n_dynquant_640.onnx", (3, 640, 640)),
}
GPU_BATCHES: dict[str, tuple[int, ...]] = {
    "resnet50": (1, 8, 128),
    "unet": (1,),
    "yolov5l": (1, 4, 16),
    "ssd_mobilenet": (1, 64),
    "unet3d": (1,),
    "vit_b16": (1, 32),
    "mobilenet_v3": (1, 32),
    "efficientnet_b0": (1, 32),
    "convnext_tiny": (1, 32),
    "deeplabv3": (1, 32),
}


class BenchError(Exception):
    """One workload cannot be measured; the others go on."""


@dataclass(frozen=True)
class Workload:
    network: str
    batch: int

    def __str__(self) -> str:
        return f"{self.network}:{self.batch}"

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.batch, *(ITEM_SHAPES.get(self.network) or TRAINED[self.network][1]))

    @property
    def shape_flags(self) -> list[str]:
        return ["--shape", "input=" + "x".join(map(str, self.shape))]

    def file(self, suffix: str) -> Path:
        return ZOO_DIR / f"{self.network}-{self.batch}.{suffix}"

    def make_input(self) -> Array:
        if self.network in TRAINED and len(self.shape) == 4:
            return photo(self.shape)  # on noise a trained model's output may be all but zero
        return np.random.default_rng(0).random(self.shape, np.float32)


def photo(shape: tuple[int, ...]) -> Array:
    from PIL import Image

    channels_first = shape[1] == 3
    height, width = shape[2:] if channels_first else shape[1:3]
    picture = Image.open(DATA_DIR / "photos/astronaut.png").convert("RGB").resize((width, height))
    pixels = np.asarray(picture, np.float32) / 255
    return np.stack([pixels.transpose(2, 0, 1) if channels_first else pixels] * shape[0])


def parse_workloads(words: list[str], on_gpu: bool) -> list[Workload]:
    """NAME alone means its usual batch sizes; no words mean every network."""
    found, names = [], [*ITEM_SHAPES, *(() if on_gpu else TRAINED)]
    for word in words or ITEM_SHAPES:
        name, colon, batch = word.partition(":")
        if name not in names or (colon and not (batch.isdecimal() and int(batch) > 0)):
            raise ValueError(f"'{word}' is not NAME[:BATCH] with one of {', '.join(names)}")
        batches = (int(batch),) if colon else GPU_BATCHES[name] if on_gpu else (1,)
        found += [Workload(name, size) for size in batches]
    return list(dict.fromkeys(found))


def output_error(got: Array, exact: Array) -> float:
    """Relative L2 error, NaN if a value is.

    For YOLO rows it is the worst of boxes, objectness and classes: pixels would drown the scores.
    """
    if got.shape != exact.shape:
        raise BenchError(f"the output has the shape {got.shape}, not {exact.shape}")
    parts = [slice(0, 4), slice(4, 5), slice(5, None)] if exact.shape[-1] == 85 else [slice(None)]
    squares = np.zeros((2, len(parts)))
    for ours, theirs in zip(got, exact, strict=True):  # an item at a time, to stay small
        for index, part in enumerate(parts):
            want = theirs[..., part].astype(np.float64)
            squares[:, index] += np.square(ours[..., part] - want).sum(), np.square(want).sum()
    errors = np.sqrt(squares[0] / squares[1])
    return float(np.max(errors))


def announce(stage: str) -> None:
    print(f"[{time.monotonic() - STARTED:.0f} s] {stage}", file=sys.stderr, flush=True)


def execute(*command: object, env: dict[str, str] | None = None) -> str:
    """The command's standard output."""
    words = [str(word) for word in command]
    try:
        result = subprocess.run(
            words,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BenchError(str(error)) from error
    if result.returncode:
        cause = result.stderr.strip()[-2000:]
        raise BenchError(f"`{' '.join(words)}` ended with status {result.returncode}:\n{cause}")
    return result.stdout


def run_script(name: str, *words: object) -> None:
    """Several run side by side, so each gets few threads."""
    execute(sys.executable, BENCH_DIR / name, *words, env={"OMP_NUM_THREADS": str(min(CORES, 4))})


def exported_model(network: str) -> Path:
    """Exports the network unless that is done."""
    path = ZOO_DIR / f"{network}.onnx"
    if not path.exists() and network in TRAINED:
        ZOO_DIR.mkdir(parents=True, exist_ok=True)
        run_script("variants.py", "trained", network, path)
    elif not path.exists():
        run_script("zoo.py", ZOO_DIR, network)
    return path


def quantized_model(network: str) -> Path:
    path = exported_model(network).with_suffix(".int8.onnx")
    if not path.exists():
        run_script("variants.py", "int8", network, path)
    return path
