"""Public networks, the sizes at which they are tried, and their inputs. Needs no PyTorch."""

import fcntl
import math
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import support

ZOO_DIR = Path(os.environ.get("INGOT_ZOO_DIR", support.BUILD_DIR / "zoo")).resolve()


@dataclass(frozen=True)
class Network:
    """`axes` is the input's shape with names for dynamic sizes. It is exported at `sizes[0]`."""

    kind: str
    axes: tuple
    sizes: tuple
    hub_name: str | None = None
    exporters: tuple = ("torchscript", "dynamo")
    fixed_for_dynamo: tuple = ()

    def dynamic_axes(self, exporter):
        fixed = self.fixed_for_dynamo if exporter == "dynamo" else ()
        return {i: a for i, a in enumerate(self.axes) if isinstance(a, str) and a not in fixed}

    def runs(self, exporter):
        """The indices of the sizes that the export takes."""
        fixed = [i for i in range(len(self.axes)) if i not in self.dynamic_axes(exporter)]
        fitting = (
            all(self.shape(run)[i] == self.shape(0)[i] for i in fixed) for run in self.all_runs
        )
        return [run for run, fits in enumerate(fitting) if fits]

    @property
    def all_runs(self):
        return range(len(self.sizes))

    def shape(self, run):
        sizes = iter(self.sizes[run])
        return [next(sizes) if isinstance(axis, str) else axis for axis in self.axes]


PICTURES = "batch", 3, "height", "width"
PICTURE_SIZES = (2, 96, 128), (1, 131, 75), (3, 64, 64)
ONE_PICTURE = 3, "height", "width"
# A detector's last picture is blank, and it finds nothing there.
DETECTOR_SIZES = (120, 160), (171, 97), (64, 64)

NETWORKS = {
    "mobilenet_v3": Network("pictures", PICTURES, PICTURE_SIZES),
    "efficientnet": Network("pictures", PICTURES, PICTURE_SIZES),
    "convnext": Network("pictures", PICTURES, PICTURE_SIZES),
    # Swin asks in Python whether a map is larger than its window, which holds above 224 pixels.
    # Dynamo spends many minutes on the algebra of its windows, unless their number is fixed.
    "swin": Network(
        "pictures",
        PICTURES,
        ((2, 256, 288), (1, 301, 230), (1, 256, 288)),
        fixed_for_dynamo=("height", "width"),
    ),
    "deeplab_v3": Network("pictures", PICTURES, PICTURE_SIZES),
    "r3d": Network(
        "pictures", ("batch", 3, "frames", "height", "width"), ((2, 10, 48, 64), (1, 5, 57, 35))
    ),
    # Dynamo refuses both detectors, whose Python branches on the number of boxes.
    "ssdlite": Network("detector", ONE_PICTURE, DETECTOR_SIZES, exporters=("torchscript",)),
    "mask_rcnn": Network("detector", ONE_PICTURE, DETECTOR_SIZES, exporters=("torchscript",)),
    "resnet50": Network("pictures", PICTURES, PICTURE_SIZES, "microsoft/resnet-50"),
    "vit": Network(
        "pictures", PICTURES, ((2, 96, 128), (1, 224, 224)), "google/vit-base-patch16-224"
    ),
    "detr": Network("pictures", PICTURES, PICTURE_SIZES, "facebook/detr-resnet-50"),
    "minilm": Network(
        "text",
        ("batch", "sequence"),
        ((2, 16), (1, 1), (3, 77)),
        "sentence-transformers/all-MiniLM-L6-v2",
    ),
    # The encoder takes 30 seconds of sound, and no other length.
    "whisper": Network("sound", ("batch", 80, 3000), ((2,), (1,)), "openai/whisper-tiny"),
}


def draw(seed, shape):
    """Weights of variance 1 that any machine can make again."""
    return (np.random.default_rng(seed).random(shape, np.float32) - 0.5) * np.float32(12**0.5)


def patchwork(random, shape):
    """Values in [0, 1) with detail at several scales, which survives pooling as noise does not."""
    total, cells = np.zeros(shape, np.float32), (1, 5, 17, 47)
    for cell in cells:
        counts = [math.ceil(size / cell) for size in shape[-2:]]
        coarse = random.random([*shape[:-2], *counts], np.float32)
        total += coarse.repeat(cell, -2).repeat(cell, -1)[..., : shape[-2], : shape[-1]]
    return total / len(cells)


def make_inputs(network, run):
    random, shape = np.random.default_rng(run), network.shape(run)
    if network.kind == "text":
        lengths = shape[1] - 5 * np.arange(shape[0])
        mask = np.arange(shape[1]) < lengths[:, None]
        return [random.integers(1000, 30000, shape) * mask, mask.astype(np.int64)]
    if network.kind != "detector":
        return [(patchwork(random, shape) - 0.5) * 6]
    contrast = 0 if run == len(network.sizes) - 1 else 2
    return [((patchwork(random, shape) - 0.5) * contrast + 0.5).clip(0, 1)]


def exported(name, weights):
    """The folder that exporters.py fills for "seeded" or "trained" weights, unless it has."""
    folder = ZOO_DIR / "exports" / f"{name}-{weights}"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        missing = [way for way in NETWORKS[name].exporters if not (folder / f"{way}.onnx").exists()]
        if missing:
            script = Path(__file__).with_name("exporters.py")
            words = script, folder, name, weights, *missing
            support.succeeded(support.execute(sys.executable, *words, env={"OMP_NUM_THREADS": "1"}))
    return folder
