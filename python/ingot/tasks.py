"""What ingot-batch, ingot-serve and ingot-mlperf share: their flags, and results as JSON."""

import argparse
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from ingot.engine import Engine
from ingot.errors import IngotError
from ingot.options import Options
from ingot.types import NumpyArray
from ingot.vision import Classifier, Detector, Segmenter, VisionOptions

Pipeline = Detector | Classifier | Segmenter
PIPELINES: dict[str, type[Pipeline]] = {
    "detect": Detector,
    "classify": Classifier,
    "segment": Segmenter,
}


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 up")
    return int(text)


def _numbers(text: str) -> list[float]:
    return [float(word) for word in text.split(",")]


def _size(text: str) -> list[int]:
    return ([positive(word) for word in text.split("x")] * 2)[:2]


def add_task_arguments(parser: argparse.ArgumentParser, tasks: Sequence[str]) -> None:
    parser.add_argument("task", choices=tasks)
    parser.add_argument("model", help="a model or an engine")
    group = parser.add_argument_group("as for the `ingot` command")
    group.add_argument("--device", default="auto", help="auto, cpu or cuda")
    group.add_argument("--precision", choices=["fp32", "tf32", "fp16", "bf16"])
    group.add_argument("--threads", type=positive, metavar="N", help="CPU threads of each engine")
    group.add_argument("--batch", type=positive, metavar="N")
    group.add_argument("--names", metavar="FILE", help="class names, one a line")
    group.add_argument("--size", type=_size, metavar="N|WxH")
    group.add_argument(
        "--resize", dest="fit", choices=["letterbox", "full-letterbox", "stretch", "crop"]
    )
    group.add_argument("--bgr", dest="colour_order", action="store_const", const="bgr")
    group.add_argument("--scale", type=float, metavar="X")
    group.add_argument("--mean", type=_numbers, metavar="R,G,B")
    group.add_argument("--std", type=_numbers, metavar="R,G,B")
    group.add_argument("--layout", metavar="NAME")
    group.add_argument("--score", dest="min_score", type=float, metavar="X")
    group.add_argument("--iou", dest="max_iou", type=float, metavar="X")


@dataclass(frozen=True)
class Task:
    name: str
    options: VisionOptions
    placement: Options  # the device and the threads

    def open(self, engine: Engine) -> Pipeline:
        return PIPELINES[self.name](engine, **self.options)


def prepare(arguments: argparse.Namespace) -> tuple[Task, Engine]:
    from ingot.pictures import read_lines

    given: Any = {name: value for name, value in vars(arguments).items() if value is not None}
    options: Any = {name: given[name] for name in VisionOptions.__annotations__ if name in given}
    placement: Any = {name: given[name] for name in ("device", "threads") if name in given}
    if arguments.names:
        options["class_names"] = read_lines(arguments.names)
    building: Any = placement | ({"precision": arguments.precision} if arguments.precision else {})
    engine = PIPELINES[arguments.task].make_engine(arguments.model, building, **options)
    return Task(arguments.task, options, placement), engine


def describe(pipeline: Pipeline, frames: Sequence[NumpyArray]) -> list[dict[str, Any]]:
    """As the lines of `ingot detect --json` and its kin, without "image"."""

    def named(class_id: int) -> dict[str, Any]:
        return {"class": class_id, "label": pipeline.class_name(class_id)}

    results: list[dict[str, Any]]
    if isinstance(pipeline, Detector):
        results = [
            {"detections": [{**named(d.class_id), "score": d.score, "box": d.box} for d in found]}
            for found in pipeline.run(frames)
        ]
    elif isinstance(pipeline, Classifier):
        results = [
            {"labels": [{**named(best.class_id), "score": best.score} for best in found]}
            for found in pipeline.run(frames)
        ]
    else:
        counts = (np.bincount(mask.ravel()).tolist() for mask in pipeline.run(frames))
        results = [
            {"classes": [{**named(i), "pixels": n} for i, n in enumerate(found) if n]}
            for found in counts
        ]
    return [
        {"width": x.shape[1], "height": x.shape[0], **result}
        for x, result in zip(frames, results, strict=True)
    ]


def run_command(name: str, extra: str, main: Callable[[], int]) -> NoReturn:
    """Ends with one clear message in place of a traceback."""
    try:
        sys.exit(main())
    except ModuleNotFoundError as error:
        sys.exit(f"{name}: error: {error}; run `pip install 'ingot-rt[{extra}]'`")
    except (IngotError, OSError, ValueError) as error:
        sys.exit(f"{name}: error: {error}")
    except KeyboardInterrupt:
        sys.exit(f"{name}: interrupted")
