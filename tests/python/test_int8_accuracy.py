"""Trained models in INT8 with default options, on pictures that they were not calibrated on."""

import numpy as np
import pytest
from PIL import Image

import support
from coco_support import ap50, coco_pictures
from int8_models import int8_share
from real_networks import exported
from vision_support import results

pytestmark = pytest.mark.slow
CALIBRATION_PICTURES = 30


@pytest.fixture
def int8(data, tmp_path):
    listed = tmp_path / "calibration.txt"
    listed.write_text("".join(f"{path}\n" for path in coco_pictures(data)[:CALIBRATION_PICTURES]))
    return "--precision", "int8", "--calibrate", listed


@pytest.mark.parametrize("name", support.REAL_DEVICE_NAMES)
def test_yolov5n_keeps_its_ap50(name, data, int8, tmp_path):
    device = support.Device(name, tmp_path)
    model, others = data / "yolo/yolov5n_fp16.onnx", coco_pictures(data)[CALIBRATION_PICTURES:]
    engine = device.build(model, *int8)
    floats, integers = ap50(device, model, others), ap50(device, engine, others)
    share = int8_share(device, engine)
    print(f"measured: AP50 {integers:.4f} of {floats:.4f}, {share:.1%} of the FLOPs in INT8")
    assert integers >= 0.96 * floats and share >= 0.85


def test_resnet50_keeps_its_labels(cpu, data, int8):
    model = exported("resnet50", "trained") / "torchscript.onnx"
    shape = "--shape", "x=1x3x224x224"
    engines = cpu.build(model, *shape), cpu.build(model, *shape, *int8)
    floats, integers = (
        [
            line["labels"][0]["class"]
            for line in results(cpu, "classify", engine, data / "imagenet50")
        ]
        for engine in engines
    )
    agreement, share = np.mean(np.equal(floats, integers)), int8_share(cpu, engines[1])
    print(f"measured: top-1 agrees on {agreement:.1%}, {share:.1%} of the FLOPs in INT8")
    assert agreement >= 0.95 and share > 0.5


def test_the_portrait_unet_keeps_its_mask(cpu, data, int8, tmp_path):
    model, photo = data / "segment/prisma_unet_portrait.onnx", data / "photos/astronaut.png"
    engine, masks = cpu.build(model, *int8), []
    for path in model, engine:
        (line,) = results(cpu, "segment", path, photo, "-o", tmp_path / path.suffix[1:])
        masks.append(np.asarray(Image.open(line["mask"])) > 0)
    overlap, share = (
        np.sum(masks[0] & masks[1]) / np.sum(masks[0] | masks[1]),
        int8_share(cpu, engine),
    )
    print(f"measured: IoU {overlap:.4f}, {share:.1%} of the FLOPs in INT8")
    assert overlap >= 0.98 and share > 0.5
