"""Compares the calibration methods on trained models, with every layer in INT8.

A figure is the mean error of the tensors that `ingot verify` checks, on other pictures.
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

from workloads import BUILD_DIR, DATA_DIR, execute

INGOT = BUILD_DIR / "ingot"
METHODS = ("least-error", "percentile", "min-max", "entropy")
MODELS = (
    "yolo/yolov5n_fp16",
    "yolo/fastestdet",
    "ssd/ultraface_rfb_320",
    "classify/squeezenet_fp16",
    "segment/prisma_unet_portrait",
    "segment/selfie_segmentation",
)
CALIBRATED, JUDGED = slice(30), slice(30, 60)


def mean_error(model: Path, method: str, pictures: list[Path], device: str) -> float:
    with tempfile.TemporaryDirectory(prefix="ingot-bench-") as name:
        engine, listed = Path(name, "model.engine"), Path(name, "pictures.txt")
        listed.write_text("".join(f"{path}\n" for path in pictures[CALIBRATED]))
        int8 = "--precision", "int8", "--calibrate", listed, "--calibration-method", method
        execute(
            INGOT, "build", model, "-o", engine, "--device", device, *int8, "--error-budget", "inf"
        )
        flags = "--device", device, "--tolerance", 100, "--json"
        report = json.loads(execute(INGOT, "verify", engine, *pictures[JUDGED], *flags))
    return statistics.fmean(tensor["error"] for tensor in report["tensors"])


def show(name: str, errors: list[float]) -> None:
    print(f"{name:<24}" + "".join(f"{error:>13.1%}" for error in errors), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--pictures", type=Path, default=DATA_DIR / "coco100/images")
    arguments = parser.parse_args()
    pictures = sorted(arguments.pictures.resolve().glob("*.jpg"))
    if not pictures[JUDGED]:
        parser.error(f"{arguments.pictures} needs more than {CALIBRATED.stop} .jpg files")
    print(f"{'model':<24}" + "".join(f"{method:>13}" for method in METHODS))
    rows = []
    for model in arguments.models or [DATA_DIR / f"{name}.onnx" for name in MODELS]:
        rows.append([mean_error(model, method, pictures, arguments.device) for method in METHODS])
        show(model.stem, rows[-1])
    show("geometric mean", list(map(statistics.geometric_mean, zip(*rows, strict=True))))


if __name__ == "__main__":
    main()
