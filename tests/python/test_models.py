"""Trained models on real pictures against ONNX Runtime, through a saved engine."""

import gzip
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
import pytest
from PIL import Image

import support
from onnx_support import reference

BOUNDS = {"fp32": 1e-3, "fp16": 2e-2}
NIFTI_HEADER_BYTES = 352


@dataclass(frozen=True)
class Photos:
    """A batch of photos, stretched to the model's size: (pixel - mean) / scale."""

    names: tuple
    width: int
    height: int
    dtype: type = np.float32
    channels: str = "RGB"
    mean: object = 0
    scale: float = 255
    order: tuple = (0, 3, 1, 2)

    def __call__(self, data):
        batch = np.stack([self.pixels(data / "photos" / name) for name in self.names])
        return (
            ((batch - self.mean) / self.scale).transpose(self.order).astype(self.dtype, order="C")
        )

    def pixels(self, path):
        with Image.open(path) as photo:
            picture = photo.convert("L" if self.channels == "L" else "RGB")
        array = np.atleast_3d(picture.resize((self.width, self.height), Image.Resampling.BILINEAR))
        return (array[..., ::-1] if self.channels == "BGR" else array).astype(np.float32)


def head_scan(data):
    scan = gzip.decompress((data / "volume" / "t1_crop.nii.gz").read_bytes())
    voxels = np.frombuffer(scan, np.uint8, offset=NIFTI_HEADER_BYTES).astype(np.float32)
    return ((voxels - voxels.min()) / np.ptp(voxels)).reshape(1, 1, 256, 256, 256)


MODELS = {
    "yolo/yolov5n_fp16": Photos(("dog.jpg",), 640, 640, np.float16),
    "yolo/yolov5n_fp16_dynamic": Photos(("dog.jpg", "zidane.jpg"), 640, 640, np.float16),
    "yolo/fastestdet": Photos(("dog.jpg",), 352, 352, channels="BGR"),
    "ssd/ultraface_rfb_320": Photos(("astronaut.png",), 320, 240, mean=127, scale=128),
    "segment/prisma_unet_portrait": Photos(("astronaut.png", "zidane.jpg"), 256, 256),
    "segment/selfie_segmentation": Photos(("astronaut.png",), 256, 256, order=(0, 1, 2, 3)),
    "classify/mnist_8": Photos(("page.png",), 28, 28, channels="L", mean=255, scale=-1),
    "classify/squeezenet_fp16": Photos(
        ("chelsea.png",), 224, 224, np.float16, "BGR", mean=(104, 117, 123), scale=1
    ),
    "volume/meshnet_gm_wm": head_scan,
}


@cache
def input_and_reference(data, name):
    x = MODELS[name](data)
    return x, reference(data / f"{name}.onnx", [x])


def parts(name, outputs):
    """YOLO's boxes are in pixels, and would drown an error in its scores."""
    if "yolov5" not in name:
        return {f"output {i}": output for i, output in enumerate(outputs)}
    (rows,) = outputs
    return {"boxes": rows[..., :4], "objectness": rows[..., 4], "classes": rows[..., 5:]}


def runs():
    for name, device, precision in product(MODELS, support.REAL_DEVICE_NAMES, BOUNDS):
        # A CPU computes in FP32 either way.
        slow = "meshnet" in name or (device, precision) == ("cpu", "fp16")
        yield pytest.param(name, device, precision, marks=[pytest.mark.slow] if slow else [])


@pytest.mark.parametrize(("name", "device", "precision"), list(runs()), indirect=["device"])
def test_model_agrees_with_onnx_runtime(data, device, name, precision):
    x, expected = input_and_reference(data, name)
    engine = device.build(data / f"{name}.onnx", "--precision", precision)
    outputs = device.run(engine, [x])
    assert [output.dtype for output in outputs] == [output.dtype for output in expected]
    got, want = parts(name, outputs), parts(name, expected)
    errors = {part: support.relative_error(got[part], want[part]) for part in want}
    print(name, precision, device.name, errors)
    assert all(error < BOUNDS[precision] for error in errors.values()), errors


@pytest.mark.parametrize("device", support.REAL_DEVICE_NAMES, indirect=True)
def test_text_lines_of_several_widths_on_one_engine(data, device):
    model = data / "other" / "ppocr_en_rec.onnx"
    engine = device.build(model, "--precision", "fp32")
    with Image.open(data / "photos" / "page.png") as page:
        lines = [page.convert("RGB").crop(box) for box in ((2, 9, 296, 36), (2, 46, 380, 66))]
    for batch, width in ((1, 348), (2, 101), (1, 16)):
        pixels = np.stack([line.resize((width, 32)) for line in lines[:batch]])
        x = (pixels / 127.5 - 1).transpose(0, 3, 1, 2).astype(np.float32, order="C")
        (got,), (want,) = device.run(engine, [x]), reference(model, [x])
        assert support.relative_error(got, want) < BOUNDS["fp32"]
