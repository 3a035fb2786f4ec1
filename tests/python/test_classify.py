import numpy as np
import pytest
from PIL import Image

from support import succeeded
from vision_support import classifier, put, results

COLOUR = (51, 153, 102)


def test_labels_come_best_first(device, tmp_path):
    picture = put(tmp_path / "a.png", Image.new("RGB", (40, 30), COLOUR))
    flags = ["--scale", "1/51", "--top", "2"]
    (line,) = results(device, "classify", classifier(tmp_path), picture, *flags)
    want = np.exp([1, 3, 2]) / np.exp([1, 3, 2]).sum()
    labels = [
        {"class": index, "label": str(index), "score": pytest.approx(want[index], abs=1e-3)}
        for index in (1, 2)
    ]
    assert line == {"image": str(picture), "width": 40, "height": 30, "labels": labels}


def test_the_flags_of_normalization(cpu, tmp_path):
    picture = put(tmp_path / "a.png", Image.new("RGB", (40, 30), COLOUR))
    flags = ["--bgr", "--scale=1", "--mean=2,3,1", "--std=1000,500,250", "--scores=probabilities"]
    (line,) = results(cpu, "classify", classifier(tmp_path, "side"), picture, *flags, "--size=8")
    scores = {label["class"]: label["score"] for label in line["labels"]}
    assert scores == pytest.approx({0: 0.1, 1: 0.3, 2: 0.2}, abs=1e-4)


def test_the_label_is_drawn_and_printed(cpu, tmp_path):
    plain = Image.new("RGB", (200, 100), COLOUR)
    picture, out = put(tmp_path / "a.png", plain), tmp_path / "out"
    (tmp_path / "names").write_text("red\ngreen\nblue\n")
    flags = ["--scale=1", "--top=1", "--names", tmp_path / "names", "-o", out]
    result = succeeded(cpu.ingot("classify", classifier(tmp_path), picture, *flags))
    assert result.stdout == f"{picture}: green 1.00 -> {out}/a.png\n"
    drawn = np.asarray(Image.open(out / "a.png")) != np.asarray(plain)
    assert drawn[:30, :100].any() and not drawn[50:].any()
