"""Runs a classifier or a detector under MLCommons' LoadGen. Its results are not official ones."""

import argparse
import json
import os
import queue
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from ingot.errors import InvalidFileError
from ingot.tasks import add_task_arguments, positive, prepare, run_command
from ingot.types import NumpyArray
from ingot.vision import Classifier, Detector

MOST_LOADED = 1024  # pictures in memory at once
PROBE_SECONDS = 1
SERVER_SHARE, OFFLINE_MARGIN = 0.3, 1.5  # of the probed rate


class System:
    """The system under test. A thread answers whatever queries wait, a batch at a time."""

    def __init__(self, pipeline: Classifier | Detector, paths: list[str], loadgen: Any) -> None:
        self._pipeline, self._paths, self._loadgen = pipeline, paths, loadgen
        self._frames: dict[int, NumpyArray] = {}
        self._waiting: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.failure: Exception | None = None
        threading.Thread(target=self._serve, daemon=True).start()

    def load(self, indices: list[int]) -> None:
        from ingot.pictures import decode_picture

        for index in indices:
            try:
                self._frames[index] = decode_picture(Path(self._paths[index]).read_bytes())
            except (InvalidFileError, OSError) as error:  # LoadGen cannot pass it on
                self.failure = self.failure or ValueError(
                    f"cannot read '{self._paths[index]}': {error}"
                )

    def unload(self, indices: list[int]) -> None:
        for index in indices:
            self._frames.pop(index, None)

    def issue(self, samples: list[Any]) -> None:
        for sample in samples:
            self._waiting.put((sample.id, sample.index))

    def answers(self, indices: list[int]) -> list[NumpyArray]:
        """As MLPerf's accuracy scripts read them: a class, or a row of seven for each box."""
        frames = [self._frames[index] for index in indices]
        if isinstance(self._pipeline, Classifier):
            return [
                np.array([labels[0].class_id], np.float32) for labels in self._pipeline.run(frames)
            ]
        found = []
        for index, frame, boxes in zip(indices, frames, self._pipeline.run(frames), strict=True):
            corners = np.array([d.box for d in boxes]).reshape(-1, 4)[:, [1, 0, 3, 2]] / (
                frame.shape[:2] * 2
            )
            rows = [
                (index, *box, d.score, d.class_id) for box, d in zip(corners, boxes, strict=True)
            ]
            found.append(np.array(rows, np.float32))
        return found

    def _serve(self) -> None:
        while True:
            batch = [self._waiting.get()]
            while len(batch) < self._pipeline.batch and not self._waiting.empty():
                batch.append(self._waiting.get())
            answers = [np.empty(0)] * len(batch)
            try:
                answers = answers if self.failure else self.answers([index for _, index in batch])
            except Exception as error:  # LoadGen would wait for ever
                self.failure = error
            self._loadgen.QuerySamplesComplete(
                [
                    self._loadgen.QuerySampleResponse(number, answer.ctypes.data, answer.nbytes)
                    for (number, _), answer in zip(batch, answers, strict=True)
                ]
            )

    def probe(self) -> float:
        """Pictures a second. It warms the engine up too."""
        indices = [i % len(self._paths) for i in range(self._pipeline.batch)]
        self.load(indices)
        if self.failure:
            raise self.failure
        self.answers(indices)
        count, started = 0, time.perf_counter()
        while time.perf_counter() - started < PROBE_SECONDS:
            count += len(self.answers(indices))
        self.unload(indices)
        return count / (time.perf_counter() - started)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="ingot-mlperf", description=__doc__)
    add_task_arguments(parser, ["classify", "detect"])
    parser.add_argument(
        "sources", nargs="+", metavar="SOURCE", help="pictures, folders or .txt lists"
    )
    parser.add_argument(
        "-o", dest="folder", type=Path, required=True, metavar="DIR", help="for LoadGen's logs"
    )
    parser.add_argument(
        "--scenario", choices=["SingleStream", "Offline", "Server"], default="SingleStream"
    )
    parser.add_argument("--mode", choices=["performance", "accuracy"], default="performance")
    parser.add_argument(
        "--duration", type=positive, default=600, metavar="SECONDS", help="at least; default: 600"
    )
    parser.add_argument(
        "--qps", type=float, metavar="X", help="the rate to try; by default from a probe"
    )
    parser.add_argument(
        "--latency", type=float, default=100, metavar="MS", help="Server's bound; default: 100"
    )
    parser.add_argument(
        "--labels", metavar="FILE", help="to score a classifier: a file's name and its class a line"
    )
    return parser.parse_args()


def _settings(arguments: argparse.Namespace, rate: float, loadgen: Any) -> Any:
    settings = loadgen.TestSettings()
    settings.scenario = getattr(loadgen.TestScenario, arguments.scenario)
    settings.mode = getattr(loadgen.TestMode, arguments.mode.title() + "Only")
    settings.min_duration_ms = 1000 * arguments.duration
    settings.single_stream_expected_latency_ns = 1e9 / rate
    settings.offline_expected_qps = arguments.qps or OFFLINE_MARGIN * rate
    settings.server_target_qps = arguments.qps or SERVER_SHARE * rate
    settings.server_target_latency_ns = int(1e6 * arguments.latency)
    # With fewer, LoadGen's rule for stopping early cannot vouch for the scenario's percentile.
    settings.min_query_count = {"SingleStream": 64, "Offline": 1, "Server": 1000}[
        arguments.scenario
    ]
    return settings


def _read_labels(path: str, pictures: list[str]) -> list[int]:
    from ingot.pictures import read_lines

    rows = [line.rsplit(None, 1) for line in read_lines(path)]
    for row in rows:
        if len(row) != 2 or not row[1].isdecimal():
            raise ValueError(
                f"'{path}' has the line '{' '.join(row)}', which is not a name and a class"
            )
    classes = {name: int(number) for name, number in rows}
    for picture in pictures:
        if os.path.basename(picture) not in classes:
            raise ValueError(f"'{path}' has no class for '{picture}'")
    return [classes[os.path.basename(picture)] for picture in pictures]


def _report_accuracy(folder: Path, labels: list[int] | None) -> None:
    entries = json.loads((folder / "mlperf_log_accuracy.json").read_text())
    answers = {
        entry["qsl_idx"]: np.frombuffer(bytes.fromhex(entry["data"]), np.float32)
        for entry in entries
    }
    print(f"{len(answers)} answers are in '{folder / 'mlperf_log_accuracy.json'}'")
    if labels:
        right = sum(answers[index][0] == label for index, label in enumerate(labels))
        print(f"top-1 accuracy: {right / len(labels):.2%}, {right} of {len(labels)}")


def _run() -> int:
    arguments = _parse_arguments()
    import mlperf_loadgen as loadgen

    from ingot.pictures import list_pictures

    paths = list_pictures(arguments.sources)
    if not paths:
        raise ValueError("the sources hold no picture")
    if arguments.labels and arguments.task != "classify":
        raise ValueError("--labels is for classify")
    labels = _read_labels(arguments.labels, paths) if arguments.labels else None
    if arguments.scenario == "SingleStream":
        arguments.batch = 1
    task, engine = prepare(arguments)
    pipeline = task.open(engine)
    assert isinstance(pipeline, Classifier | Detector)
    print(f"{pipeline.assumptions}\non {engine.device_name}", file=sys.stderr)
    system, logs = System(pipeline, paths, loadgen), loadgen.LogSettings()
    settings = _settings(arguments, system.probe(), loadgen)
    arguments.folder.mkdir(parents=True, exist_ok=True)
    logs.log_output.outdir, logs.enable_trace = str(arguments.folder), False
    tested = loadgen.ConstructSUT(system.issue, lambda: None)
    library = loadgen.ConstructQSL(
        len(paths), min(len(paths), MOST_LOADED), system.load, system.unload
    )
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a test cannot be cancelled
    loadgen.StartTestWithLogSettings(tested, library, settings, logs)
    loadgen.DestroyQSL(library)
    loadgen.DestroySUT(tested)
    if system.failure:
        raise system.failure
    if arguments.mode == "accuracy":
        _report_accuracy(arguments.folder, labels)
        return 0
    summary = (arguments.folder / "mlperf_log_summary.txt").read_text()
    print(summary, "These are not official MLPerf results.", sep="\n")
    return 0 if "Result is : VALID" in summary else 1


def main() -> NoReturn:
    run_command("ingot-mlperf", "mlperf", _run)
