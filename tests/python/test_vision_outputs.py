"""No output takes the place of a source or of another result, and none is left half written."""

import os
import signal
import subprocess

import pytest

import support
from support import assert_fails, succeeded
from vision_support import contents, detector, put, scene


def detect(cpu, *args):
    return succeeded(cpu.ingot("detect", detector(cpu.scratch), *args))


def classes_in(folder):
    return {path.name: int(path.read_text().split()[0]) for path in folder.glob("*.txt")}


@pytest.mark.parametrize("flags", [[], ["--overwrite"]])
def test_sources_of_one_name_keep_their_results(cpu, tmp_path, flags):
    names = {"x/a.png": "red", "x/a.jpg": "green", "y/A.png": "blue", "y/a-2.png": "white"}
    paths = [put(tmp_path / name, scene(**{colour: (0, 0)})) for name, colour in names.items()]
    out = tmp_path / "out"
    result = detect(cpu, *paths, "-o", out, "--save-yolo", *flags)
    assert classes_in(out) == {"a.txt": 0, "a-3.txt": 1, "A-4.txt": 2, "a-2.txt": 3}
    written = [line.partition(" -> ")[2] for line in result.stdout.splitlines()]
    assert written == [str(out / name) for name in ("a.png", "a-3.jpg", "A-4.png", "a-2.png")]


@pytest.mark.parametrize("flags", [[], ["--overwrite"]])
def test_writing_into_the_source_folder_twice(cpu, tmp_path, flags):
    folder = tmp_path / "in"
    put(folder / "a.png")
    put(folder / "a-2.png", scene())
    (tmp_path / "link").symlink_to(folder)
    for count in (4, 8):
        before = contents(folder)
        detect(cpu, folder, "-o", tmp_path / "link", *flags)
        assert before.items() <= contents(folder).items() and len(contents(folder)) == count


def test_overwrite_spares_all_that_is_read_and_all_links(cpu, tmp_path):
    folder, out = tmp_path / "in", tmp_path / "out"
    paths = [put(folder / f"{name}.png") for name in ("soft", "hard", "list", "names", "dangling")]
    put(out / "real.png")
    (folder / "real.png").symlink_to(out / "real.png")
    (out / "soft.png").symlink_to(paths[0])
    os.link(paths[1], out / "hard.png")
    (out / "dangling.png").symlink_to(tmp_path / "absent")
    (out / "list.txt").write_text(str(folder))
    (out / "names.txt").write_text("a\nb\nc\nd\n")
    before = contents(out)
    flags = ["--names", out / "names.txt", "--save-yolo", "--overwrite"]
    detect(cpu, out / "list.txt", "-o", out, *flags)
    assert before.items() <= contents(out).items() and (out / "dangling.png").is_symlink()
    assert len(contents(out)) == len(before) + 2 * 6


def test_a_second_run_replaces_only_when_told(cpu, tmp_path):
    first, second = put(tmp_path / "x/a.png"), put(tmp_path / "y/a.png", scene(blue=(0, 0)))
    flags = ["-o", tmp_path / "out", "--save-yolo", "--save-json"]
    detect(cpu, first, *flags)
    assert "--overwrite" in detect(cpu, second, *flags).stderr
    assert classes_in(tmp_path / "out") == {"a.txt": 0, "a-2.txt": 2}
    assert (tmp_path / "out/results-2.jsonl").exists()
    detect(cpu, second, *flags, "--overwrite")
    assert classes_in(tmp_path / "out") == {"a.txt": 2, "a-2.txt": 2}


def test_the_longest_names(cpu, tmp_path):
    paths = [put(tmp_path / ("é" * 124 + f"{end}.png")) for end in ("aaa", "bbb")]
    detect(cpu, *paths, "-o", tmp_path / "out")
    assert sorted(contents(tmp_path / "out")) == ["é" * 100 + end for end in ("-2.png", ".png")]


def test_a_file_is_no_folder_to_write_in(cpu, tmp_path):
    picture = put(tmp_path / "a.png")
    assert_fails(cpu.ingot("detect", detector(tmp_path), picture, "-o", picture), "Not a directory")


def long_command(device, count=3000):
    """It prints more than a pipe holds."""
    folder = device.scratch
    (folder / "list").write_text(f"{put(folder / 'a.png')}\n" * count)
    saves = ["-o", folder / "out", "--save-json", "--save-coco", "--no-pictures", "--json"]
    return [support.INGOT, "detect", *device.flags, detector(folder), folder / "list", *saves]


@pytest.mark.parametrize("cause", ["cancelled", "standard output"])
def test_stopping_leaves_no_unfinished_file(device, tmp_path, cause):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    env = support.environment(device.env)
    with subprocess.Popen(long_command(device), env=env, **pipes) as process:
        assert process.stdout.readline()
        if cause == "cancelled":
            process.send_signal(signal.SIGINT)
            process.stdout.read()
        process.stdout.close()
        assert cause in process.stderr.read()
    assert process.returncode == 1
    assert contents(tmp_path / "out") == {}


def test_a_full_disk_leaves_no_unfinished_file(cpu, tmp_path):
    result = support.execute("sh", "-c", 'ulimit -f 16; exec "$@"', "sh", *long_command(cpu, 500))
    assert_fails(result, "cannot write", "results.jsonl")
    assert contents(tmp_path / "out") == {}
