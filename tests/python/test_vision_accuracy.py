"""Trained models on real pictures, against labels and the figures of other runtimes."""

import numpy as np
import pytest
from PIL import Image

import support
from coco_support import ap50, coco_pictures
from vision_support import read_labels, results


@pytest.fixture(params=support.REAL_DEVICE_NAMES)
def device(request, tmp_path):
    return support.Device(request.param, tmp_path)


@pytest.mark.slow
def test_yolov5n_on_coco(device, data):
    found = ap50(device, data / "yolo/yolov5n_fp16.onnx", coco_pictures(data))
    print(f"measured: AP50 {found:.4f}")
    assert found >= 0.51


@pytest.mark.slow
@pytest.mark.parametrize("model", ["yolov5n_fp16", "yolov5n_fp16_dynamic"])
def test_yolov5n_finds_the_dog(device, data, model):
    args = [data / "photos/dog.jpg", "--names", data / "names/coco.names"]
    (line,) = results(device, "detect", data / f"yolo/{model}.onnx", *args)
    best = line["detections"][:3]
    assert sorted(found["label"] for found in best) == ["bicycle", "car", "dog"]
    (dog,) = (found["box"] for found in best if found["label"] == "dog")
    assert dog == pytest.approx([130, 220, 315, 540], abs=30)


@pytest.mark.slow
def test_quantized_yolov8n_finds_the_dog(device, data):
    model = data / "yolo/yolov8n_dynquant_640.onnx"
    (line,) = results(device, "detect", model, data / "photos/dog.jpg")
    best = {found["label"]: found["score"] for found in reversed(line["detections"])}
    # With dynamic quantisation, a pixel's rounding moves a score by a few points.
    assert best == pytest.approx(
        {"dog": 0.95, "bicycle": 0.81, "truck": 0.62, "car": 0.62}, abs=0.1
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "share"), [("prisma_unet_portrait", 0.522), ("selfie_segmentation", 0.545)]
)
def test_portraits(device, data, tmp_path, model, share):
    args = [data / "photos/astronaut.png", "-o", tmp_path]
    (line,) = results(device, "segment", data / f"segment/{model}.onnx", *args)
    person = np.asarray(Image.open(line["mask"])) == 255
    print(f"measured: {model} {person.mean():.2%}")
    assert person.shape == (512, 512) and person.mean() == pytest.approx(share, abs=0.02)
    assert person[80:160, 190:260].all() and not person[:100, 400:].any()  # the face; the wall


@pytest.mark.slow
def test_squeezenet_on_imagenet(device, data):
    folder = data / "imagenet50"
    truth = dict(line.split() for line in (folder / "labels.txt").read_text().splitlines())
    flags = ["--bgr", "--scale", "1", "--mean", "104,117,123"]
    lines = results(device, "classify", data / "classify/squeezenet_fp16.onnx", folder, *flags)
    best = {line["image"].rpartition("/")[2]: line["labels"][0]["class"] for line in lines}
    right = sum(best[name] == int(index) for name, index in truth.items())
    print(f"measured: {right} of {len(truth)}")
    assert right >= 31


@pytest.mark.slow
def test_meshnet_voxel_counts(device, data, tmp_path):
    args = [data / "volume/t1_crop.nii.gz", "-o", tmp_path]
    results(device, "segment", data / "volume/meshnet_gm_wm.onnx", *args)
    counts = np.bincount(read_labels(tmp_path / "t1_crop.labels.nii.gz")[1].ravel()).tolist()
    print(f"measured: {counts}")
    assert counts == pytest.approx([15_523_464, 518_540, 735_212], rel=1e-3)
