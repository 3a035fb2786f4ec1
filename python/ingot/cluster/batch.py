"""Runs a model over many pictures with Ray Data, and writes a line of JSON for each."""

import argparse
import json
import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

from ingot.cluster.setup import Blueprint, add_cluster_arguments, join_cluster
from ingot.errors import InvalidFileError
from ingot.tasks import describe, run_command

PICTURES_A_TASK = 16


class Worker:
    """Paths come and lines go as JSON text, which holds any file name."""

    def __init__(self, blueprint: Blueprint, most_pixels: int) -> None:
        self._pipeline, self._most_pixels = blueprint.open(), most_pixels

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        from ingot.pictures import decode_picture

        lines: list[dict[str, Any]] = [{"image": json.loads(path)} for path in batch["path"]]
        frames = {}
        for index, line in enumerate(lines):
            try:
                frames[index] = decode_picture(Path(line["image"]).read_bytes(), self._most_pixels)
            except (InvalidFileError, OSError) as error:
                line["error"] = getattr(error, "strerror", None) or str(error)
        for index, result in zip(
            frames, describe(self._pipeline, list(frames.values())), strict=True
        ):
            lines[index] |= result
        return {"line": [json.dumps(line) for line in lines]}


def _lines(blueprint: Blueprint, paths: list[str], most_pixels: int) -> Iterator[str]:
    """In the paths' order. Ray gives a dead worker's pictures to its successor."""
    import ray.data

    settings = ray.data.DataContext.get_current()
    settings.execution_options.preserve_order = True
    settings.enable_progress_bars = sys.stderr.isatty()
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    rows = [{"path": json.dumps(path)} for path in paths]
    pictures = ray.data.from_items(rows, override_num_blocks=-(-len(rows) // PICTURES_A_TASK))
    results = pictures.map_batches(
        Worker,
        fn_constructor_args=(blueprint, most_pixels),
        batch_size=PICTURES_A_TASK,
        compute=ray.data.ActorPoolStrategy(size=blueprint.workers),
        # A bound, so that a picture that kills its worker cannot do so for ever.
        ray_remote_args_fn=lambda: {"max_task_retries": 3},
        **blueprint.resources,
    )
    return (row["line"] for row in results.iter_rows())


def _write(lines: Iterator[str], destination: Path) -> int:
    """Whole or not at all. Returns how many pictures were skipped."""
    skipped = 0
    with tempfile.TemporaryDirectory(dir=destination.parent, prefix=".ingot-") as folder:
        with (unfinished := Path(folder, "lines")).open("w") as file:
            for line in lines:
                if "error" in (result := json.loads(line)):
                    skipped += 1
                    print(
                        f"ingot-batch: skipped {result['image']!r}: {result['error']}",
                        file=sys.stderr,
                    )
                else:
                    print(line, file=file)
        unfinished.replace(destination)
    return skipped


def _run() -> int:
    parser = argparse.ArgumentParser(prog="ingot-batch", description=__doc__)
    add_cluster_arguments(parser, "--workers")
    parser.add_argument(
        "sources",
        nargs="+",
        metavar="SOURCE",
        help="pictures, folders or .txt lists that every node can read",
    )
    parser.add_argument(
        "-o", dest="destination", type=Path, required=True, metavar="FILE", help="the JSON lines"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace that file if it exists")
    arguments = parser.parse_args()
    from ingot.pictures import list_pictures

    destination = arguments.destination
    if not destination.parent.is_dir() or destination.is_dir():
        raise ValueError(f"cannot write '{destination}': it is a folder, or its folder is missing")
    if destination.exists() and not arguments.overwrite:
        raise ValueError(f"'{destination}' exists; --overwrite replaces it")
    paths = [os.path.abspath(path) for path in list_pictures(arguments.sources)]
    if not paths:
        raise ValueError("the sources hold no picture")
    if os.path.realpath(destination) in map(
        os.path.realpath, (arguments.model, *arguments.sources, *paths)
    ):
        raise ValueError(f"'{destination}' is one of the files that are read")
    skipped = _write(_lines(join_cluster(arguments), paths, arguments.max_pixels), destination)
    print(
        f"{len(paths) - skipped} of {len(paths)} pictures are in '{destination}'", file=sys.stderr
    )
    return 1 if skipped else 0


def main() -> NoReturn:
    run_command("ingot-batch", "ray", _run)
