import json

import numpy as np
import pytest
from onnx import helper
from PIL import Image

from cli_models import save, tensor
from support import assert_fails, succeeded
from vision_support import (
    NAMES,
    box_of,
    boxes_of,
    contents,
    detector,
    lines_of,
    needs_video,
    put,
    results,
    scene,
    write_video,
)


def test_a_line_has_the_documented_keys(device, tmp_path):
    picture = put(tmp_path / "a.png", scene(blue=(3, 1)))
    empty = put(tmp_path / "b.png", scene())
    found = {"class": 2, "label": "blue", "score": pytest.approx(0.9, abs=0.01)}
    size = {"width": 128, "height": 64}
    assert results(device, "detect", detector(tmp_path), picture, empty) == [
        {"image": str(picture), **size, "detections": [{**found, "box": [96, 32, 128, 64]}]},
        {"image": str(empty), **size, "detections": []},
    ]


def test_batches_keep_their_order_around_failures(device, tmp_path):
    cells = [(index % 4, index // 4 % 2) for index in range(60)]
    broken = {3, 7, *range(20, 50)}
    for index, cell in enumerate(cells):
        path = put(tmp_path / "in" / f"{index:02}.png", scene(red=cell))
        if index in broken:
            path.write_bytes(path.read_bytes()[:60])
    model = detector(tmp_path, batch="batch")
    result = device.ingot("detect", model, tmp_path / "in", "--json", "--batch=3", "--workers=3")
    assert_fails(result, "32 of 60")
    assert "batch 3" in result.stderr
    want = [{"red": box_of(cell)} for index, cell in enumerate(cells) if index not in broken]
    assert [boxes_of(line) for line in lines_of(result)] == want


def test_an_engine_keeps_the_names(cpu, tmp_path):
    engine = cpu.build(detector(tmp_path, batch="batch"))
    picture = put(tmp_path / "a.png")
    result = succeeded(cpu.ingot("detect", engine, picture, put(tmp_path / "b.png", scene())))
    assert result.stdout == f"{picture}: red 0.90\n{tmp_path}/b.png: no detections\n"
    for word in ("yolov8", "letterbox", "2 pictures in", "decode", "network", "thread"):
        assert word in result.stderr.lower()


@pytest.mark.parametrize(
    ("flags", "want"),
    [
        (["--score", "0.95"], []),
        (["--bgr"], [("blue", box_of((1, 0)))]),
        (["--scale", "0.1/255"], []),
        (["--scale", "0.1/255", "--std", "0.1"], [("red", box_of((1, 0)))]),
        (["--resize", "stretch"], [("red", [32, 0, 64, 16]), ("red", [32, 16, 64, 32])]),
    ],
)
def test_flags_override_what_is_assumed(cpu, tmp_path, flags, want):
    picture = put(tmp_path / "a.png", scene(red=(1, 0)))
    (line,) = results(cpu, "detect", detector(tmp_path), picture, *flags)
    assert sorted((found["label"], found["box"]) for found in line["detections"]) == want


@pytest.mark.parametrize(
    ("flags", "count"), [([], 2), (["--agnostic"], 1), (["--agnostic", "--iou", "0.7"], 2)]
)
def test_overlapping_boxes(cpu, tmp_path, flags, count):
    picture = put(tmp_path / "a.png", scene(red=(1, 0), blue=(2, 0)))
    (line,) = results(cpu, "detect", detector(tmp_path, box_side=64), picture, *flags)
    assert len(line["detections"]) == count


def test_a_limit_that_cuts_is_said(cpu, tmp_path):
    args = [detector(tmp_path), put(tmp_path / "a.png", scene(red=(0, 0), blue=(2, 1))), "--json"]
    result = succeeded(cpu.ingot("detect", *args, "--max-detections", "1", "--quiet"))
    assert len(lines_of(result)[0]["detections"]) == 1
    assert "a.png" in result.stderr and "--max-detections" in result.stderr
    assert succeeded(cpu.ingot("detect", *args, "--max-detections", "2", "--quiet")).stderr == ""


def test_saved_results(device, tmp_path):
    put(tmp_path / "in/007.png", scene(green=(1, 1)))
    put(tmp_path / "in/nothing.jpg", scene())
    out = tmp_path / "new/out"
    saves = ["--save-json", "--save-coco", "--save-yolo"]
    lines = results(device, "detect", detector(tmp_path), tmp_path / "in", "-o", out, *saves)
    saved = contents(out)
    names = ["007.png", "007.txt", "coco.json", "nothing.jpg", "nothing.txt", "results.jsonl"]
    assert sorted(saved) == names
    assert [json.loads(line) for line in saved["results.jsonl"].splitlines()] == lines
    assert saved["007.txt"] == b"1 0.375000 0.750000 0.250000 0.500000\n"
    assert saved["nothing.txt"] == b""
    score = lines[0]["detections"][0]["score"]
    entry = {"image_id": 7, "category_id": 1, "bbox": [32, 32, 32, 32], "score": score}
    assert json.loads(saved["coco.json"]) == [entry]
    drawn = np.asarray(Image.open(out / "007.png")) != np.asarray(scene(green=(1, 1)))
    assert drawn[40:56, 30:35].any() and not drawn[50:, 120:].any()


def test_scores_in_yolo_text_and_no_pictures(cpu, tmp_path):
    args = [put(tmp_path / "a.png"), "-o", tmp_path / "out", "--yolo-scores", "--no-pictures"]
    succeeded(cpu.ingot("detect", detector(tmp_path), *args))
    want = b"0 0.125000 0.250000 0.250000 0.500000 0.900000\n"
    assert contents(tmp_path / "out") == {"a.txt": want}


def coco_entries(cpu, model, *args):
    out = cpu.scratch / "out"
    flags = ["-o", out, "--save-coco", "--no-pictures", "--overwrite"]
    succeeded(cpu.ingot("detect", model, *args, *flags))
    return json.loads((out / "coco.json").read_text())


def test_coco_categories(cpu, tmp_path):
    def category(model, *flags):
        return coco_entries(cpu, model, put(tmp_path / "a.png"), *flags)[0]["category_id"]

    ids = tmp_path / "ids.txt"
    ids.write_text("40\n30\n20\n10\n")
    assert category(detector(tmp_path), "--categories", ids) == 40
    things = [f"thing {index}" for index in range(80)]
    assert category(detector(tmp_path, things, 80)) == 76
    coco = detector(tmp_path, ["person", *things[1:-1], "toothbrush"], 80)
    assert category(coco) == 87
    assert category(coco, "--categories=index") == 76
    flags = ["-o", tmp_path / "out", "--save-coco", "--categories", ids]
    assert_fails(cpu.ingot("detect", coco, tmp_path / "a.png", *flags), "4 ids", "80 classes")


def test_coco_image_ids_tell_sources_apart(cpu, tmp_path):
    paths = [put(tmp_path / name) for name in ("000.png", "x/12.png", "y/012.png", "1e3.png")]
    ids = [entry["image_id"] for entry in coco_entries(cpu, detector(tmp_path), *paths)]
    assert ids == [0, 12, str(paths[2]), "1e3"]
    assert coco_entries(cpu, detector(tmp_path), put(tmp_path / "none.png", scene())) == []


@needs_video
def test_video(device, tmp_path):
    cells = [(index % 4, 0) for index in range(6)]
    video = write_video(tmp_path / "clip.dat", [scene(white=cell) for cell in cells])
    model, out = detector(tmp_path, batch="batch"), tmp_path / "out"
    sources = [video, put(tmp_path / "a.png")]
    *frames, still = results(device, "detect", model, *sources, "-o", out, "--save-yolo")
    assert [(line["frame"], line["time"]) for line in frames] == [(i, i / 10) for i in range(6)]
    assert [boxes_of(line) for line in frames] == [{"white": box_of(cell)} for cell in cells]
    assert "frame" not in still
    texts = [f"clip.labels/{index:06}.txt" for index in range(6)]
    assert sorted(contents(out)) == ["a.png", "a.txt", *texts, "clip.mp4"]
    again = results(device, "detect", model, out / "clip.mp4")
    assert [(line["frame"], line["width"]) for line in again] == [(i, 128) for i in range(6)]


@needs_video
def test_a_video_that_breaks_off_is_named(cpu, tmp_path):
    video = write_video(tmp_path / "cut.avi", [scene(red=(0, 0))] * 20)
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 5 // 8])
    result = cpu.ingot("detect", detector(tmp_path), video, put(tmp_path / "a.png"), "--json")
    assert_fails(result, "1 of 2")
    assert "cut.avi" in result.stderr
    assert 10 < len(lines_of(result)) < 15 and lines_of(result)[-1]["image"].endswith("a.png")


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ([], "SOURCE"),
        (["a.png", "--score", "high"], "--score"),
        (["a.png", "--score", "0,5"], "--score"),
        (["a.png", "--score", "25"], "--score"),
        (["a.png", "--iou", "nan"], "--iou"),
        (["a.png", "--scale", "1/0"], "--scale"),
        (["a.png", "--mean", "1,2"], "--mean"),
        (["a.png", "--size", "640x"], "--size"),
        (["a.png", "--batch", "0"], "--batch"),
        (["a.png", "--resize", "squash"], "letterbox"),
        (["a.png", "--layout", "v99"], "yolov8"),
        (["a.png", "--anchors", "10,13,"], "--anchors"),
        (["a.png", "--save-coco"], "-o DIR"),
        (["a.png", "--top", "3"], "unknown option"),
    ],
)
def test_wrong_usage(cpu, words, named):
    assert_fails(cpu.ingot("detect", "model.onnx", *words), named, status=2)


@pytest.mark.parametrize(
    ("shape", "flag", "value"),
    [([1, 32, 6], "--layout", "end-to-end"), ([1, 1, 4, 4, 12], "--anchors", "4,4")],
)
def test_what_cannot_be_told_is_asked_for(cpu, tmp_path, shape, flag, value):
    nodes = [
        helper.make_node("Constant", [], ["shape"], value_ints=shape),
        helper.make_node("Reshape", ["x", "shape"], ["y"]),
    ]
    model = save(tmp_path, nodes, [tensor("x", [1, 3, 8, 8])], [tensor("y", shape)])
    picture = put(tmp_path / "a.png")
    assert_fails(cpu.ingot("detect", model, picture), flag)
    succeeded(cpu.ingot("detect", model, picture, flag, value))


def test_classes_without_names_are_numbered_in_text(cpu, tmp_path):
    model = detector(tmp_path, names=None)
    (line,) = results(cpu, "detect", model, put(tmp_path / "a.png"), "--layout", "yolov8")
    assert list(boxes_of(line)) == [str(NAMES.index("red"))]
