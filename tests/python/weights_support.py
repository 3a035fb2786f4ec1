"""Files of named weights, written from NumPy arrays."""

import json
import struct

import numpy as np
import pytest

import support
from onnx_support import read_tensors

UNET = support.ROOT / "tests/cases/unet_bilinear_wts"
SLOW_ON_THE_STANDIN = [
    pytest.param(name, marks=[pytest.mark.slow] if name == "standin" else [])
    for name in support.DEVICE_NAMES
]
ANCHORS = [10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326]


def unet_sample(index=0):
    folder = UNET / f"test_data_set_{index}"
    return read_tensors(folder, "input")[0], read_tensors(folder, "output")[0]


def unet_weights():
    lines = (line.split() for line in (UNET / "model.wts").read_text().splitlines()[1:])
    return {
        name: np.frombuffer(bytes.fromhex("".join(words)), ">f4").astype(np.float32)
        for name, _, *words in lines
    }


def shaped_unet_weights():
    weights = unet_weights()
    for name, x in weights.items():
        if name.endswith((".0.weight", ".3.weight")):
            norm = name[:-8] + {"0": "1", "3": "4"}[name[-8]] + ".weight"
            weights[name] = x.reshape(weights[norm].size, -1, 3, 3)
    weights["outc.conv.weight"] = weights["outc.conv.weight"].reshape(1, -1, 1, 1)
    return weights


def wts_text(weights, counted=True):
    lines = [str(len(weights))] if counted else []
    for name, x in weights.items():
        words = np.asarray(x, ">f4").tobytes().hex(" ", 4)
        lines.append(f"{name} {np.size(x)} {words}" if counted else f"{name} {words}")
    return "\n".join(lines) + "\n"


def safetensors_bytes(weights, metadata=None):
    header, data = {"__metadata__": metadata} if metadata else {}, b""
    for name, x in weights.items():
        kind = f"{x.dtype.kind.upper()}{8 * x.itemsize}"
        offsets = [len(data), len(data) + x.nbytes]
        header[name] = {"dtype": kind, "shape": x.shape, "data_offsets": offsets}
        data += x.tobytes()
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def write(path, contents):
    """Text and bytes as they are, and weights in the format of the path's extension."""
    if isinstance(contents, dict) and path.suffix == ".safetensors":
        contents = safetensors_bytes(contents)
    elif isinstance(contents, dict):
        contents = wts_text(contents, counted=path.suffix == ".wts")
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return path


def yolo_modules(focus=False, block="C3", levels=3):
    """A model YAML's rows, without their widths: (module, from, args)."""
    rows = [("Focus", [-1], [3]) if focus else ("Conv", [-1], [6, 2, 2])]
    for _ in range(levels):
        rows += [("Conv", [-1], [3, 2]), (block, [-1], [])]
    rows.append(("Conv", [-1], [3, 2]))
    if focus:
        rows += [("SPP", [-1], [[5, 9, 13] if levels == 3 else [3, 5, 7]]), (block, [-1], [False])]
    else:
        rows += [(block, [-1], []), ("SPPF", [-1], [5])]
    sides = []
    for tap in range(2 * levels, 2, -2):
        sides.append(len(rows))
        rows += [("Conv", [-1], [1, 1]), ("nn.Upsample", [-1], [2, "nearest"])]
        rows += [("Concat", [-1, tap], []), (block, [-1], [False])]
    heads = [len(rows) - 1]
    for side in reversed(sides):
        rows += [("Conv", [-1], [3, 2]), ("Concat", [-1, side], []), (block, [-1], [False])]
        heads.append(len(rows) - 1)
    return [*rows, ("Detect", heads, ["nc", "anchors"])]


def yolo_config(rows, extra=""):
    text = f"\n[net]\nwidth=96\nheight=64\nchannels=3\nnc=1\ndepth_multiple=0.33\n{extra}"
    for module, sources, args in rows:
        first = {"nn.Upsample": ["None"], "Concat": [1], "Detect": []}.get(module, [64])
        text += (
            f"\n[{module}]\nfrom={str(sources)[1:-1]}\nnumber=1\nargs={str(first + args)[1:-1]}\n"
        )
    return text


def tiny_yolo_weights(rows):
    """For C3 blocks, four channels wide everywhere, and one class."""
    rng, weights, widths = np.random.default_rng(0), {}, []

    def conv(name, inputs, taps=1):
        weights[f"{name}.conv.weight"] = rng.normal(0, inputs**-0.5 / taps, (4, inputs, taps, taps))
        for field in ("weight", "bias", "running_mean", "running_var"):
            weights[f"{name}.bn.{field}"] = rng.uniform(0.5, 1.5, 4)

    for index, (module, sources, args) in enumerate(rows):
        name, width = f"model.{index}", sum(widths[i] for i in sources) if widths else 3
        if module == "Conv":
            conv(name, width, args[0])
        elif module == "Focus":
            conv(f"{name}.conv", 4 * width, args[0])
        elif module == "C3":
            for part, inputs in {"cv1": width, "cv2": width, "cv3": 8, "m.0.cv1": 4}.items():
                conv(f"{name}.{part}", inputs)
            conv(f"{name}.m.0.cv2", 4, 3)
        elif module in ("SPP", "SPPF"):
            conv(f"{name}.cv1", width)
            conv(f"{name}.cv2", 16)
        elif module == "Detect":
            weights[f"{name}.anchors"] = rng.uniform(1, 4, (len(sources), 3, 2))
            for level in range(len(sources)):
                weights[f"{name}.m.{level}.weight"] = rng.normal(0, 0.5, (18, 4, 1, 1))
                weights[f"{name}.m.{level}.bias"] = rng.normal(0, 0.5, 18)
        widths.append(width if module == "Concat" else 4)
    return {name: x.astype(np.float32) for name, x in weights.items()}
