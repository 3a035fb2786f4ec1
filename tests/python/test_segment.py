import numpy as np
import pytest
from PIL import Image

from support import assert_fails
from vision_support import (
    GEOMETRY,
    contents,
    lines_of,
    matte,
    needs_video,
    put,
    read_labels,
    results,
    scene,
    segmenter,
    volume_segmenter,
    write_nifti,
    write_video,
)


def test_a_mask_has_the_size_of_its_source(device, tmp_path):
    picture, out = put(tmp_path / "a.png", scene(green=(0, 0), blue=(3, 1))), tmp_path / "out"
    (tmp_path / "names").write_text("none\nr\ng\nb\nw\n")
    args = [picture, "-o", out, "--names", tmp_path / "names"]
    (line,) = results(device, "segment", segmenter(tmp_path), *args)
    assert sorted(contents(out)) == ["a.mask.png", "a.png"]
    want = np.zeros((64, 128), np.uint8)
    want[:32, :32], want[32:, 96:] = 2, 3
    mask = np.asarray(Image.open(out / "a.mask.png"))
    assert mask.shape == want.shape and (mask != want).sum() <= 2  # the inner corners are rounded
    classes = [
        {"class": index, "label": label, "pixels": (mask == index).sum()}
        for index, label in [(0, "none"), (2, "g"), (3, "b")]
    ]
    size = {"width": 128, "height": 64}
    assert line == {"image": str(picture), **size, "classes": classes, "mask": f"{out}/a.mask.png"}
    assert Image.open(out / "a.png").tobytes() != Image.open(picture).tobytes()


@pytest.mark.parametrize(("flags", "level"), [([], 255), (["--threshold", "0.7"], 0)])
def test_a_mask_of_two_classes_is_black_and_white(cpu, tmp_path, flags, level):
    picture = put(tmp_path / "a.png", Image.new("RGB", (30, 50), (153, 0, 0)))
    results(cpu, "segment", matte(tmp_path), picture, "-o", tmp_path, "--no-pictures", *flags)
    assert np.array_equal(Image.open(tmp_path / "a.mask.png"), np.full((50, 30), level))


def test_a_mask_spares_a_source_of_its_name(cpu, tmp_path):
    paths = [put(tmp_path / "in" / name) for name in ("a.png", "a.mask.png")]
    lines = results(cpu, "segment", matte(tmp_path), *paths, "-o", tmp_path / "out")
    assert len(contents(tmp_path / "out")) == 4
    assert [Image.open(line["mask"]).mode for line in lines] == ["L", "L"]


@needs_video
def test_a_video_gets_a_mask_for_each_frame(cpu, tmp_path):
    video = write_video(tmp_path / "clip.avi", [scene(red=(index, 0)) for index in range(3)])
    lines = results(cpu, "segment", matte(tmp_path), video, "-o", tmp_path / "out")
    assert (tmp_path / "out/clip.mp4").exists()
    for index, line in enumerate(lines):
        row = np.asarray(Image.open(line["mask"]))[16, 16::32]
        assert list(row) == [255 * (column == index) for column in range(4)]
    assert len(lines) == 3


@pytest.mark.parametrize(
    ("name", "flags", "least"),
    [("scan.nii", [], 150), ("scan.nii.gz", ["--intensity", "as-is", "--scale", "1/241"], 121)],
)
def test_a_volume_keeps_its_geometry(device, tmp_path, name, flags, least):
    voxels = np.random.default_rng(0).integers(100, 200, (5, 9, 12))
    voxels[0, 0, :2] = 100, 199
    header = write_nifti(tmp_path / name, voxels)
    args = [tmp_path / name, "-o", tmp_path / "out", *flags]
    (line,) = results(device, "segment", volume_segmenter(tmp_path), *args)
    written, labels = read_labels(tmp_path / "out/scan.labels.nii.gz")
    assert np.array_equal(labels, voxels >= least)
    assert written[GEOMETRY] == header[GEOMETRY] and written[80:92] == header[80:92]
    assert (line["width"], line["height"], line["depth"]) == (12, 9, 5)
    assert [entry["voxels"] for entry in line["classes"]] == list(np.bincount(labels.ravel()))


def test_sources_that_do_not_fit_the_model_are_named(cpu, tmp_path):
    for name in ("a.nii", "cut.nii", "z.nii"):
        write_nifti(tmp_path / name, np.arange(512).reshape(8, 8, 8))
    (tmp_path / "cut.nii").write_bytes((tmp_path / "a.nii").read_bytes()[:500])
    picture = put(tmp_path / "a.png")
    result = cpu.ingot("segment", volume_segmenter(tmp_path), tmp_path, picture, "--json")
    assert_fails(result, "2 of 4")
    assert "cut.nii" in result.stderr and "takes NIfTI volumes" in result.stderr
    assert len(lines_of(result)) == 2
    result = cpu.ingot("segment", matte(tmp_path), tmp_path / "a.nii", picture)
    assert_fails(result, "1 of 2")
    assert "takes pictures" in result.stderr
