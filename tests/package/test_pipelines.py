"""The vision pipelines in Python give what the command does."""

import numpy as np
import pytest
from PIL import Image

import ingot
import vision_support as models
from ingot.pictures import decode_picture, list_pictures
from ingot.tasks import PIPELINES, describe

MAKERS = {"detect": models.detector, "classify": models.classifier, "segment": models.segmenter}


@pytest.mark.parametrize("task", MAKERS)
def test_the_same_as_the_command(where, device, tmp_path, task):
    model, path = MAKERS[task](tmp_path), models.put(tmp_path / "scene.png")
    (want,) = models.results(device, task, model, path)
    pipeline, frame = PIPELINES[task](model, where), decode_picture(path.read_bytes())
    for got in describe(pipeline, [frame] * 3):
        assert models.same_result(got, want)
    assert repr(pipeline(frame[..., ::-1], "bgr")) == repr(pipeline(frame))


def test_options_and_bad_frames(tmp_path):
    model, frame = (
        models.detector(tmp_path),
        np.asarray(Image.open(models.put(tmp_path / "scene.png"))),
    )
    (best,) = ingot.Detector(model, {"device": "cpu"}, max_detections=1, class_names=list("wxyz"))(
        frame
    )
    assert best.label == "wxyz"[best.class_id]
    detector = ingot.Detector(ingot.load(model, device="cpu"), min_score=0.99)
    assert detector(frame) == [] and detector.run([]) == []
    with pytest.raises(ValueError, match="not float32"):
        detector(frame.astype(np.float32))


def test_volumes(tmp_path):
    volume = np.random.default_rng(0).choice([0, 1], (9, 10, 11)).astype(np.float32)
    labels = ingot.VolumeSegmenter(models.volume_segmenter(tmp_path), {"device": "cpu"})(volume)
    assert labels.shape == volume.shape
    assert (
        len(set(labels[volume == 0]))
        == len(set(labels[volume == 1]))
        == 1
        < len(set(labels.ravel()))
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_lists_of_pictures(tmp_path, encoding):
    paths = [str(models.put(tmp_path / name)) for name in ("b é.png", "a.JPG")]
    (tmp_path / "list.txt").write_bytes("# two\r\nb é.png  \r\n\r\na.JPG".encode(encoding))
    assert list_pictures([str(tmp_path / "list.txt"), str(tmp_path)]) == paths + paths[::-1]


def test_broken_pictures(tmp_path):
    content = models.put(tmp_path / "a.jpg").read_bytes()
    for arguments, words in [
        ((b"",), "empty"),
        ((b"text",), "not a JPEG"),
        ((content[:700],), "broken"),
        ((content, 10), "too large"),
    ]:
        with pytest.raises(ingot.InvalidFileError, match=words):
            decode_picture(*arguments)
