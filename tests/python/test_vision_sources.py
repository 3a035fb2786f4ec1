"""Pictures, folders, lists and names files, as people save them."""

import os
import subprocess

import numpy as np
import pytest
from PIL import Image, ImageOps

import support
from support import assert_fails, succeeded
from vision_support import NAMES, box_of, boxes_of, detector, lines_of, put, results, scene

ORIENTATION = 0x0112
TEXT_FORMS = {
    "crlf": lambda lines: "\r\n".join(lines).encode(),
    "byte-order mark": lambda lines: "\n".join(lines).encode("utf-8-sig"),
    "utf-16": lambda lines: "\r\n".join([*lines, ""]).encode("utf-16"),
    "blank lines": lambda lines: ("\n" + "\n\n".join(lines) + "\n \n\n").encode(),
    "trailing spaces": lambda lines: "".join(f"{line} \t\n" for line in lines).encode(),
}


def names_in(lines):
    return [os.path.basename(line["image"]) for line in lines]


def save_turned(path, upright, orientation):
    exif = Image.Exif()
    exif[ORIENTATION] = {6: 8, 8: 6}.get(orientation, orientation)  # the others undo themselves
    tagged = upright.copy()
    tagged.info["exif"] = exif.tobytes()
    exif[ORIENTATION] = orientation
    put(path, ImageOps.exif_transpose(tagged), exif=exif, quality=95)


def test_pictures_as_people_save_them(device, tmp_path):
    colour, grey = scene(red=(0, 0), blue=(2, 1)), scene(white=(1, 0)).convert("L")
    folder = tmp_path / "in"
    for orientation in range(1, 9):
        save_turned(folder / f"exif {orientation}.jpg", colour, orientation)
    put(folder / "progressive.jpg", colour, progressive=True, quality=95)
    put(folder / "cmyk.jpg", colour.convert("CMYK"), quality=95)
    put(folder / "palette.png", colour.quantize(4))
    put(folder / "alpha.png", colour.convert("RGBA"))
    put(folder / "bitmap.bmp", colour)
    put(folder / "lossy.webp", colour, quality=95)
    put(folder / "lossless.webp", colour, lossless=True)
    put(folder / "really a png.jpg", colour, format="PNG")
    put(folder / "no extension", colour, format="PNG")
    put(folder / "CAPITALS.JPEG", colour, quality=95)
    put(folder / "café 写真.png", colour)
    put(folder / "grey.jpg", grey, quality=95)
    put(folder / "grey alpha.png", grey.convert("LA"))
    put(folder / "grey 16.png", Image.fromarray(np.asarray(grey).astype(np.uint16) * 257))

    lines = results(device, "detect", detector(tmp_path), folder)
    assert names_in(lines) == sorted(os.listdir(folder))
    for name, line in zip(names_in(lines), lines, strict=True):
        in_colour = {"red": box_of((0, 0)), "blue": box_of((2, 1))}
        assert boxes_of(line) == ({"white": box_of((1, 0))} if "grey" in name else in_colour), name
        assert (line["width"], line["height"]) == (128, 64), name
        assert all(0.8 < found["score"] < 0.91 for found in line["detections"]), name


@pytest.mark.parametrize("form", TEXT_FORMS)
def test_lists_and_names_as_people_save_them(cpu, tmp_path, form):
    files, labels = ["z é.png", "sub/a.png"], ["rouge foncé", "vert", "bleu", "blanc"]
    put(tmp_path / files[0], scene(red=(0, 0)))
    put(tmp_path / files[1], scene(white=(0, 0)))
    (tmp_path / "list").write_bytes(TEXT_FORMS[form](files))
    (tmp_path / "names").write_bytes(TEXT_FORMS[form](labels))
    args = [tmp_path / "list", "--names", tmp_path / "names"]
    lines = results(cpu, "detect", detector(tmp_path), *args)
    assert [line["image"] for line in lines] == [str(tmp_path / name) for name in files]
    assert [list(boxes_of(line)) for line in lines] == [[labels[0]], [labels[3]]]


def test_where_a_list_looks(cpu, tmp_path, monkeypatch):
    for name in ("lists/both.png", "both.png", "here.png", "sub/deep.png"):
        put(tmp_path / name)
    entries = ["# mine", "both.png", "here.png", "gone.png", '"sub\\deep.png"', tmp_path / "sub"]
    (tmp_path / "lists/list.txt").write_text("".join(f"{entry}\n" for entry in entries))
    monkeypatch.chdir(tmp_path)
    result = cpu.ingot("detect", detector(tmp_path), "lists/list.txt", "--json")
    assert_fails(result, "1 of 5")
    assert "line 4" in result.stderr and "gone.png" in result.stderr
    want = ["lists/both.png", "here.png", "sub/deep.png", f"{tmp_path}/sub/deep.png"]
    assert [line["image"] for line in lines_of(result)] == want


def test_a_folder_has_more_than_pictures(cpu, tmp_path):
    folder = tmp_path / "in"
    for name in ("b.png", "a.png", "B.png", "sub/c.png"):
        put(folder / name)
    (folder / "a.txt").write_text("0 0.5 0.5 0.1 0.1\n")
    (folder / ".DS_Store").write_bytes(b"\0\0\0\1Bud1")
    (folder / "._a.png").write_bytes(b"\0\5\x16\7")
    (folder / "sub/loop").symlink_to(folder)
    os.mkfifo(folder / "pipe")
    result = succeeded(cpu.ingot("detect", detector(tmp_path), folder, "--json"))
    assert names_in(lines_of(result)) == ["B.png", "a.png", "b.png"]
    assert "4 hidden or other files" in result.stderr and "1 sub-folder" in result.stderr
    lines = results(cpu, "detect", detector(tmp_path), folder, "--recursive")
    assert names_in(lines) == ["B.png", "a.png", "b.png", "c.png"]


def test_broken_pictures_are_named_and_the_rest_is_done(cpu, tmp_path):
    folder, out = tmp_path / "in", tmp_path / "out"
    whole = put(folder / "a.jpg").read_bytes()
    put(folder / "z.png")
    (folder / "cut.jpg").write_bytes(whole[:-100])
    (folder / "cut without extension").write_bytes(whole[:100])
    (folder / "empty.png").write_bytes(b"")
    (folder / "page.JPG").write_text("<html>Not found</html>\n")
    (folder / "dangling.jpg").symlink_to("nowhere")
    size_at = whole.index(b"\xff\xc0") + 5
    (folder / "huge.jpg").write_bytes(whole[:size_at] + b"\xf0\0\xf0\0" + whole[size_at + 4 :])
    put(folder / "long.png", Image.new("L", (40000, 1)))
    put(folder / "other format.gif")
    result = cpu.ingot("detect", detector(tmp_path), folder, "--json", "--quiet", "-o", out)
    assert_fails(result, "8 of 10")
    assert names_in(lines_of(result)) == sorted(os.listdir(out)) == ["a.jpg", "z.png"]
    for name in set(os.listdir(folder)) - {"a.jpg", "z.png"}:
        assert f"{folder}/{name}" in result.stderr


def test_the_size_limit_can_be_set(cpu, tmp_path):
    args = [detector(tmp_path), put(tmp_path / "a.png"), "--max-pixels"]
    succeeded(cpu.ingot("detect", *args, 128 * 64))
    assert_fails(cpu.ingot("detect", *args, 128 * 64 - 1), "1 of 1")


@pytest.mark.parametrize("name", ["absent.png", "folder", "blank.txt", "model/model.onnx"])
def test_nothing_to_work_on(cpu, tmp_path, name):
    (tmp_path / "folder").mkdir()
    (tmp_path / "blank.txt").write_text("\n\n")
    result = cpu.ingot("detect", detector(tmp_path), tmp_path / name, "-o", tmp_path / "out")
    assert_fails(result, "no pictures")
    assert name in result.stderr and not (tmp_path / "out").exists()


def test_labels_and_file_names_stay_text(cpu, tmp_path):
    labels = ["007", 'a "b" \\', "null", "1e3"]
    (tmp_path / "names").write_text("\n".join(labels))
    picture = scene(**{colour: (index, 0) for index, colour in enumerate(NAMES)})
    names = ["123", 'quote"\\\n.png', os.fsdecode(b"\xff.png")]
    for name in names:
        put(tmp_path / "in" / name, picture, format="PNG")
    args = [detector(tmp_path), tmp_path / "in", "--names", tmp_path / "names"]
    command = [support.INGOT, "detect", *cpu.flags, *args, "--json"]
    lines = lines_of(subprocess.run(command, capture_output=True, check=True))
    assert names_in(lines) == [*names[:2], "\\xff.png"]
    assert sorted(boxes_of(lines[0])) == sorted(labels)
    assert succeeded(cpu.ingot("detect", *args)).stdout.count("\n") == 3
