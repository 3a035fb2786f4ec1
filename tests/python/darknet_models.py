"""Darknet in NumPy: its layers, its resizing and its NMS, and seeded weights for any .cfg."""

import struct

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

SMALL_CFG = """\
# Every kind of layer, on an input that is not square.
[net]
batch=64
width=48
height=32
channels=3
learning_rate=0.001

[convolutional]
batch_normalize=1
filters=8
size=3
stride=2
pad=1
activation=mish

[route]
layers=-1,0
groups=2
group_id=1

[conv]
batch_normalize=1
filters=12
groups=4
size=3
dilation=2
pad=1
activation=leaky

[shortcut]
from=0,1
activation=relu6

[dropout]
probability=.15

[max]
size=2
stride=2

[maxpool]
size=2
stride=1

[avgpool]

[convolutional]
filters=12

[scale_channels]
from=-3

[sam]
from=5
activation=swish

[convolutional]
filters=16
size=5
stride_x=2
padding=1
activation=linear

[yolo]
mask = 2,1
anchors = 4,6,  9.5,14,  20,11
classes=3
num=3
scale_x_y = 1.2

[route]
layers = 10

[upsample]
scale=0.5

[shortcut]
from=2

[convolutional]
filters=8
activation=logistic

[yolo]
anchors = 7,5
classes=3
scale_x_y=2
new_coords=1
nms_kind=diounms
beta_nms=0.8
"""


def sigmoid(x):
    return 0.5 + 0.5 * np.tanh(x / 2)


ACTIVATIONS = {
    "linear": lambda x: x,
    "leaky": lambda x: np.where(x < 0, 0.1 * x, x),
    "logistic": sigmoid,
    "relu": lambda x: x.clip(0),
    "relu6": lambda x: x.clip(0, 6),
    "swish": lambda x: x * sigmoid(x),
    "mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
    "tanh": np.tanh,
    "elu": lambda x: np.where(x < 0, np.expm1(x.clip(None, 0)), x),
}


class Section(dict):
    def __init__(self, name):
        self.name = {"conv": "convolutional", "max": "maxpool"}.get(name, name)

    def whole(self, key, otherwise=0):
        return int(self.get(key, otherwise))

    def numbers(self, key, kind=int):
        return [kind(word) for word in self[key].split(",")]

    def strides(self):
        return [self.whole(key, self.whole("stride", 1)) for key in ("stride_y", "stride_x")]


def sections_of(text):
    sections = []
    for line in text.splitlines():
        line = "".join(line.partition("#")[0].split())
        if line.startswith("["):
            sections.append(Section(line[1:-1]))
        elif line:
            sections[-1].setdefault(*line.split("="))
    return sections


def _windows(x, section, size, pads, dilation=1, fill=0):
    x = np.pad(x, [(0, 0), (0, 0), pads, pads], constant_values=fill)
    down, across = section.strides()
    span = (size - 1) * dilation + 1
    windows = sliding_window_view(x, (span, span), (2, 3))
    return windows[:, :, ::down, ::across, ::dilation, ::dilation]


def _convolve(x, section, rng, file):
    """Draws weights that keep the values' spread near 1, as training does."""
    filters, groups, size = (section.whole(key, 1) for key in ("filters", "groups", "size"))
    dilation = section.whole("dilation", 1)
    pad = dilation * (size // 2 if section.whole("pad") else section.whole("padding"))
    weights = rng.standard_normal((filters, x.shape[1] // groups, size, size), np.float32)
    weights /= np.sqrt(weights[0].size * np.mean(x * x))
    parts = zip(
        np.split(_windows(x, section, size, (pad, pad), dilation), groups, 1),
        np.split(weights, groups),
        strict=True,
    )
    y = np.concatenate([np.tensordot(*part, ([1, 4, 5], [1, 2, 3])) for part in parts], 3)
    bias, scale, mean, variance = rng.uniform(0.5, 1, (4, filters)).astype(np.float32)
    bias, mean = bias - 0.75, mean - 0.75
    file.append(bias)
    if section.whole("batch_normalize"):
        # Small enough for the epsilon to matter.
        scale, variance = scale / 100, variance / 10000
        file += [scale, mean, variance]
        y = scale * (y - mean) / np.sqrt(variance + 1e-5)
    file.append(weights)
    return (y + bias).transpose(0, 3, 1, 2)


def _decode(x, section, size):
    batch, _, height, width = x.shape
    anchors = np.reshape(section.numbers("anchors", float), (-1, 2))
    anchors = anchors[section.numbers("mask") if "mask" in section else slice(None)]
    x = x.transpose(0, 2, 3, 1).reshape(batch, height, width, len(anchors), -1)
    new, scale = section.whole("new_coords"), float(section.get("scale_x_y", 1))
    rows = x.copy() if new else sigmoid(x)
    cells = np.stack(np.meshgrid(range(width), range(height)), -1)[:, :, None]
    rows[..., :2] = (cells + scale * rows[..., :2] - (scale - 1) / 2) / (width, height) * size
    rows[..., 2:4] = (4 * x[..., 2:4] ** 2 if new else np.exp(x[..., 2:4])) * anchors
    return rows.reshape(batch, -1, rows.shape[-1])


def run_seeded(text, x, seed=0):
    """The bytes of a .weights file for the .cfg, and the rows that they give for x."""
    rng, file, layers, heads = np.random.default_rng(seed), [], [], []
    size = x.shape[:1:-1]
    for section in sections_of(text)[1:]:
        kind = section.name
        key = "layers" if kind == "route" else "from"
        listed = [layers[i] for i in section.numbers(key)] if key in section else []
        if kind == "convolutional":
            x = _convolve(x, section, rng, file)
        elif kind == "maxpool":
            side = section.whole("size", section.whole("stride", 1))
            total = section.whole("padding", side - 1)
            x = _windows(x, section, side, (total // 2, total - total // 2), 1, -np.inf).max((4, 5))
        elif kind == "avgpool":
            x = x.mean((2, 3), keepdims=True)
        elif kind == "route":
            groups, group = section.whole("groups", 1), section.whole("group_id")
            x = np.concatenate([np.split(part, groups, 1)[group] for part in listed], 1)
        elif kind == "shortcut":
            x = x.copy()
            for other in listed:
                x[:, : other.shape[1]] += other[:, : x.shape[1]]
        elif kind in ("scale_channels", "sam"):
            x = x * listed[0]
        elif kind == "upsample":
            stride = section.whole("stride", 2)
            x = x.repeat(stride, 2).repeat(stride, 3) * float(section.get("scale", 1))
        elif kind == "yolo":
            heads.append(_decode(x, section, size))
        usual = "logistic" if kind == "convolutional" else "linear"
        x = ACTIVATIONS[section.get("activation", usual)](x)
        layers.append(x)
    weights = b"".join([struct.pack("<3iq", 0, 2, 5, 0), *(part.tobytes() for part in file)])
    return weights, np.concatenate(heads, 1)


def prepare(pixels, width, height, letter_box=False):
    """The input [1, 3, height, width], and the left, top, width and height of the picture in it."""
    x = pixels.transpose(2, 0, 1) / 255
    sides = [width, height]
    if letter_box:
        h, w = pixels.shape[:2]
        sides = [width, h * width // w] if width * h < height * w else [w * height // h, height]
    for axis, side in zip((2, 1), sides, strict=True):
        known = np.arange(x.shape[axis])
        at = np.linspace(0, known[-1], side)
        x = np.apply_along_axis(lambda row, a=at, k=known: np.interp(a, k, row), axis, x)
    left, top = (width - sides[0]) // 2, (height - sides[1]) // 2
    whole = np.full((1, 3, height, width), 0.5, np.float32)
    whole[0, :, top : top + sides[1], left : left + sides[0]] = x
    return whole, (left, top, *sides)


def _overlaps(a, b, power):
    """Of the boxes a with the box b."""
    shared = (np.minimum(a[:, 2:], b[2:]) - np.maximum(a[:, :2], b[:2])).clip(0).prod(1)
    iou = shared / ((a[:, 2:] - a[:, :2]).prod(1) + (b[2:] - b[:2]).prod() - shared)
    apart = (((a[:, :2] + a[:, 2:] - b[:2] - b[2:]) / 2) ** 2).sum(1)
    diagonal = ((np.maximum(a[:, 2:], b[2:]) - np.minimum(a[:, :2], b[:2])) ** 2).sum(1)
    return iou - (apart / diagonal) ** power if power else iou


def detections(rows, place, power, least, most_overlap):
    """Each one's score, class and corners as shares of the picture."""
    centres, halves = (rows[:, :2] - place[:2]) / place[2:], rows[:, 2:4] / place[2:] / 2
    boxes = np.concatenate([centres - halves, centres + halves], 1)
    scores = rows[:, 4:5] * rows[:, 5:]
    kept = []
    for kind, column in enumerate(scores.T):
        left = np.argsort(-column, kind="stable")[: np.count_nonzero(column > least)]
        while left.size:
            best, left = left[0], left[1:]
            kept.append((column[best], kind, boxes[best]))
            left = left[_overlaps(boxes[left], boxes[best], power) <= most_overlap]
    return kept
