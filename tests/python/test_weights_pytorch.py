"""From a PyTorch checkpoint, through scripts/export_weights.py, to PyTorch's own results."""

import argparse
import sys
from functools import partial

import numpy as np
import pytest

import support
from weights_support import yolo_modules

pytestmark = pytest.mark.slow
SCRIPT = support.ROOT / "scripts/export_weights.py"


@pytest.fixture(scope="module")
def torch():
    import torch  # `make test` collects this file, and has no PyTorch

    torch.set_num_threads(1)
    return torch


@pytest.fixture(scope="module")
def networks():
    import torch_networks

    return torch_networks


@pytest.fixture
def check(torch, networks, tmp_path):
    def run(make, shape, suffix, devices, checkpoint=lambda network: network.state_dict()):
        torch.manual_seed(0)
        x = torch.rand(shape)
        network = networks.settled(make(), x)
        source, model = tmp_path / "checkpoint.pt", tmp_path / f"model{suffix}"
        torch.save(checkpoint(network), source)
        support.succeeded(support.execute(sys.executable, SCRIPT, source, model))
        want = network.float()(x).numpy()
        for name in devices:
            (got,) = support.Device(name, tmp_path).run(model, [x.numpy()], "--precision", "fp32")
            # A detector's boxes are in pixels, and would hide its scores.
            for part in (np.s_[...], np.s_[..., 4:]):
                assert support.relative_error(got[part], want[part]) < 1e-4, name
        return model

    return run


@pytest.mark.parametrize("bilinear", [True, False])
def test_full_size_unet(check, networks, bilinear):
    def checkpoint(network):
        count = sum(x.numel() for x in network.parameters())
        assert count == (17_267_458 if bilinear else 31_037_698)
        return {**network.state_dict(), "mask_values": [0, 1]}

    make = partial(networks.UNet, bilinear)
    check(make, (1, 3, 83, 119), ".wts", support.REAL_DEVICE_NAMES, checkpoint).unlink()


def test_narrow_transposed_unet_of_grey_pictures(check, networks):
    make = partial(networks.UNet, False, width=3, classes=5, channels=1)
    check(make, (2, 1, 35, 50), ".safetensors", support.DEVICE_NAMES)


def test_yolov5s(check, networks):
    def checkpoint(network):
        assert sum(x.numel() for x in network.parameters()) == 7_235_389
        return {"model": network, "ema": None}

    make = partial(networks.Yolo, yolo_modules())
    check(make, (1, 3, 384, 640), ".wts", support.REAL_DEVICE_NAMES, checkpoint)


@pytest.mark.parametrize(
    ("layout", "act", "depth"),
    [
        ({"levels": 4}, "SiLU", 2),
        ({"levels": 4, "focus": True}, "SiLU", 1),
        ({"focus": True, "block": "BottleneckCSP"}, "Hardswish", 1),
        ({"focus": True, "block": "BottleneckCSP"}, "LeakyReLU", 1),
    ],
)
def test_other_yolov5_releases(check, torch, networks, layout, act, depth):
    def checkpoint(network):
        """As YOLOv5's training saves it."""
        network.names = {0: "cat", 1: "dog"}
        extras = {"best_fitness": np.array([0.5]), "opt": argparse.Namespace(epochs=3)}
        return {"model": torch.nn.Linear(1, 1), "ema": network.half(), **extras}

    act = partial(torch.nn.LeakyReLU, 0.1) if act == "LeakyReLU" else getattr(torch.nn, act)
    make = partial(networks.Yolo, yolo_modules(**layout), 4, depth, 2, act)
    devices = support.DEVICE_NAMES if depth == 2 else support.REAL_DEVICE_NAMES
    model = check(make, (2, 3, 128, 320), ".safetensors", devices, checkpoint)
    assert "1: 'dog'" in support.ingot("inspect", model, "--device", "cpu").stdout


def test_the_script_refuses_what_is_no_checkpoint(tmp_path):
    source = tmp_path / "checkpoint.pt"
    source.write_text("<html>")
    result = support.execute(sys.executable, SCRIPT, source, tmp_path / "model.wts")
    assert result.returncode == 1 and "cannot export" in result.stderr
    assert list(tmp_path.iterdir()) == [source]
