"""TensorRT's own plugins, against NumPy statements of what they do."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

from cli_models import save, tensor
from support import assert_fails
from vision_support import put, results, scene

BATCH, COUNT, CLASSES = 2, 60, 3
VARIANCES = [0.1, 0.15, 0.2, 0.25]
RATIOS = [1.0, 2.0, 0.5, 3.0, 0.3333]


def model_of(folder, name, inputs, output_count, attributes, order=None, domain="TRT"):
    names = [f"x{i}" for i in range(len(inputs))]
    outputs = [f"y{i}" for i in range(output_count)]
    read = [names[i] for i in order or range(len(names))]
    node = helper.make_node(name, read, outputs, "the_node", domain=domain, **attributes)
    ports = [tensor(name, x.shape, x.dtype) for name, x in zip(names, inputs, strict=True)]
    return save(folder, [node], ports, list(map(helper.make_empty_tensor_value_info, outputs)))


def run(device, name, inputs, output_count, attributes, **more):
    return device.run(
        model_of(device.scratch, name, inputs, output_count, attributes, **more), inputs
    )


def uniform(low, high, *shape):
    return (
        np.random.default_rng([*shape, int(high * 9)]).uniform(low, high, shape).astype(np.float32)
    )


def corners(centres, sizes):
    return np.concatenate([centres - sizes / 2, centres + sizes / 2], -1)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def suppress(boxes, scores, passes, iou, limit, background=-1, best=None, extra=0, agnostic=False):
    """Counts, boxes, scores and classes. The boxes are [N, count, 1 or classes, 4]."""
    boxes = np.broadcast_to(boxes, (*scores.shape, 4))
    counts, rows = [], np.tile([0.0, 0, 0, 0, 0, -1], (len(scores), limit, 1))

    def overlap(a, b):
        shared = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]) + extra).clip(0).prod()
        return shared / ((a[2:] - a[:2] + extra).prod() + (b[2:] - b[:2] + extra).prod() - shared)

    for n, table in enumerate(scores):
        entering = [
            (-table[i, kind], i, kind)
            for kind in set(range(table.shape[1])) - {background}
            for i in np.argsort(-table[:, kind], kind="stable")[:best]
            if passes[n, i, kind]
        ]
        kept = []
        for _, i, kind in sorted(entering):
            rivals = (row[:4] for row in kept if agnostic or row[5] == kind)
            if len(kept) < limit and all(overlap(x, boxes[n, i, kind]) <= iou for x in rivals):
                kept.append(np.array([*boxes[n, i, kind], table[i, kind], kind]))
        rows[n, : len(kept)] = np.reshape(kept, (-1, 6))
        counts.append(len(kept))
    assert max(counts) > 3
    return np.int32(counts), rows[..., :4], rows[..., 4], rows[..., 5]


def assert_same(got, wanted, tolerance=1e-5):
    for x, y in zip(got, wanted, strict=True):
        assert x.shape == y.shape
        np.testing.assert_allclose(x, y, tolerance, tolerance)


def check_efficient(device, centred, anchors, own_boxes, logits, background, agnostic):
    shape = (BATCH, COUNT, CLASSES if own_boxes else 1, 2)
    centres, sizes = uniform(0, 1, *shape), uniform(0.2, 0.6, *shape)
    given = np.concatenate([centres, sizes], -1) if centred else corners(centres, sizes)
    raw = uniform(-2, 2, BATCH, COUNT, CLASSES) if logits else uniform(0, 1, BATCH, COUNT, CLASSES)
    if not logits:
        raw[1] = raw[1].clip(0, 0.625) * (uniform(0, 1, COUNT, CLASSES) < 0.2)  # at the threshold
    inputs = [given if own_boxes else given[:, :, 0], raw]
    boxes = corners(centres, sizes)
    if anchors:
        inputs.append(np.sort(uniform(0.3, 1, anchors, COUNT, 4)))
        prior = inputs[2][:, :, None]
        scaled = corners(centres * prior[..., 2:] + prior[..., :2], np.exp(sizes) * prior[..., 2:])
        boxes = scaled if centred else boxes + prior
    scores = sigmoid(raw) if logits else raw
    attributes = {
        "score_threshold": 0.625,
        "iou_threshold": 0.4,
        "max_output_boxes": 30,
        "background_class": [background],
        "box_coding": [centred],
        "score_activation": logits,
        "class_agnostic": agnostic,
        "plugin_version": "1",
    }
    got = run(device, "EfficientNMS_TRT", inputs, 4, attributes)
    counts, *wanted, classes = suppress(
        boxes, scores, scores >= 0.625, 0.4, 30, background, agnostic=agnostic
    )
    assert_same(got, [counts[:, None], *wanted, classes.clip(0)])
    assert [x.dtype for x in got] == [np.int32, np.float32, np.float32, np.int32]


def test_efficient_nms(device):
    check_efficient(device, 1, 0, 0, 0, -1, 0)


@pytest.mark.parametrize(
    "case", [(0, 0, 0, 0, 1, 0), (1, 1, 0, 1, 0, 0), (0, BATCH, 1, 1, -1, 0), (1, 0, 1, 0, -1, 1)]
)
def test_efficient_nms_in_each_form(cpu, case):
    check_efficient(cpu, *case)


def check_batched(device, name, own_boxes, attributes, dtype=np.float32):
    extent = 1 if attributes.get("isNormalized", 1) else 12
    shape = (BATCH, COUNT, CLASSES if own_boxes else 1, 2)
    boxes = (corners(uniform(0, 1, *shape), uniform(0.2, 0.6, *shape)) * extent).astype(dtype)
    scores = (uniform(0, 1, BATCH, COUNT, CLASSES) * 16).round().astype(dtype) / 16  # with ties
    attributes = {
        "shareLocation": not own_boxes,
        "numClasses": CLASSES,
        "keepTopK": 40,
        "scoreThreshold": 0.5,
        "iouThreshold": 0.3,
        **attributes,
    }
    got = run(device, name, [boxes, scores], 4, attributes, domain="")
    extra = extent > 1 and attributes.get("caffeSemantics", 1)
    rules = attributes.get("backgroundLabelId", -1), attributes.get("topK"), extra
    counts, kept, *rest = suppress(boxes.astype(float), scores, scores > 0.5, 0.3, 40, *rules)
    kept = kept.clip(0, 1) if attributes.get("clipBoxes", 1) else kept
    assert_same(got, [counts[:, None] if "Dynamic" in name else counts, kept, *rest])
    assert [x.dtype for x in got] == [np.int32, dtype, dtype, dtype]


@pytest.mark.parametrize(
    "case",
    [
        ("BatchedNMS_TRT", 0, {"topK": 9, "backgroundLabelId": 1, "scoreBits": 16}),
        ("BatchedNMSDynamic_TRT", 1, {"isNormalized": 0, "clipBoxes": 0}),
        ("BatchedNMS_TRT", 0, {"isNormalized": 0, "clipBoxes": 0, "caffeSemantics": 0}),
        ("BatchedNMSDynamic_TRT", 0, {"topK": 50}, np.float16),
    ],
)
def test_batched_nms(cpu, case):
    check_batched(cpu, *case)


def grid_anchors(shapes, ratios=RATIOS):
    scales = [*np.linspace(0.2, 0.95, len(shapes)), 1]
    levels = []
    for k, (height, width) in enumerate(shapes):
        kinds = [(scales[k], ratio) for ratio in ratios] + [(np.sqrt(scales[k] * scales[k + 1]), 1)]
        if k == 0:
            kinds = [(0.1, ratios[0]), *kinds[1:3]]
        boxes = [
            corners(np.array([(x + 0.5) / width, (y + 0.5) / height]), s * np.sqrt([r, 1 / r]))
            for y, x in np.ndindex(height, width)
            for s, r in kinds
        ]
        levels.append(np.float32([boxes, [VARIANCES] * len(boxes)]).reshape(2, -1, 1))
    return levels


def test_grid_anchors(cpu):
    sides = [19, 10, 5, 3, 2, 1]
    attributes = {"aspectRatios": RATIOS, "featureMapShapes": sides, "variance": VARIANCES}
    got = run(cpu, "GridAnchor_TRT", [], 6, attributes)
    assert_same(got, grid_anchors([(side, side) for side in sides]), 1e-6)
    boxes = np.concatenate(got, 1)[0].reshape(1917, 4)
    in_tensorflow = [
        [-0.115106, -0.044395, 0.167737, 0.097026],
        [0.01266, 0.01266, 0.98734, 0.98734],
    ]
    np.testing.assert_allclose(boxes[[1, -1]], in_tensorflow, atol=1e-6)
    attributes |= {"featureMapShapes": [3, 5, 2, 1], "numLayers": 2}
    assert_same(run(cpu, "GridAnchorRect_TRT", [], 2, attributes), grid_anchors([(3, 5), (2, 1)]))


def decode(codes, priors, coding, variances=True):
    anchors, factors = priors.reshape(2, -1, 1, 4)
    t = codes * factors if variances else codes
    middles, sizes = (anchors[..., :2] + anchors[..., 2:]) / 2, anchors[..., 2:] - anchors[..., :2]
    if coding in (0, 2):
        return anchors + t * (np.tile(sizes, 2) if coding else 1)
    t = t[..., [1, 0, 3, 2]] if coding == 3 else t
    return corners(middles + t[..., :2] * sizes, np.exp(t[..., 2:]) * sizes)


SSD = {
    "numClasses": CLASSES,
    "topK": 12,
    "keepTopK": 20,
    "confidenceThreshold": 0.5,
    "nmsThreshold": 0.4,
}
PRIORS = np.concatenate(grid_anchors([(4, 4), (2, 2)]), 1)
FRAMES = np.broadcast_to(np.arange(BATCH)[:, None], (BATCH, 20))


@pytest.mark.parametrize(
    ("name", "attributes"),
    [
        ("NMS_TRT", {"confSigmoid": 1}),
        ("NMS_TRT", {"codeType": 0, "backgroundLabelId": -1}),
        ("NMSDynamic_TRT", {"codeType": 1, "varianceEncodedInTarget": 1, "shareLocation": 0}),
        ("NMSDynamic_TRT", {"codeType": 2, "isNormalized": 0, "nmsThreshold": 0.75}),
    ],
)
def test_ssd_nms(cpu, name, attributes):
    get = (SSD | attributes).get
    codes = uniform(-0.2, 0.2, BATCH, 72, 1 if get("shareLocation", 1) else CLASSES, 4)
    raw = uniform(-1, 1, BATCH, 72, CLASSES)
    inputs = [raw.reshape(BATCH, -1, 1, 1), PRIORS[None], codes.reshape(BATCH, -1, 1, 1)]
    got = run(cpu, name, inputs, 2, SSD | attributes | {"inputOrder": [2, 0, 1]})
    boxes = decode(codes, PRIORS, get("codeType", 3), not get("varianceEncodedInTarget"))
    scores = sigmoid(raw) if get("confSigmoid") else raw
    rules = get("nmsThreshold"), 20, get("backgroundLabelId", 0), 12, not get("isNormalized", 1)
    counts, boxes, scores, classes = suppress(boxes, scores, scores > 0.5, *rules)
    rows = np.dstack([FRAMES, classes, scores, boxes.clip(0, 1)])
    assert_same(got, [rows[:, None], counts.reshape(BATCH, 1, 1, 1)])


def check_mlperf(device, activation, merged):
    levels = [(4, 3), (2, 6)]
    codes = [uniform(-1, 1, BATCH, side, side, 4 * anchors) for side, anchors in levels]
    raw = [
        uniform(-2, 2, BATCH, side, side, CLASSES * anchors).round(1) for side, anchors in levels
    ]
    maps = (
        [np.concatenate(pair, -1) for pair in zip(codes, raw, strict=True)]
        if merged
        else codes + raw
    )
    inputs = [PRIORS, *(np.ascontiguousarray(x.transpose(0, 3, 1, 2)) for x in maps)]
    attributes = SSD | {"inputOrder": [0, 3, 2], "numLayers": 2, "varianceEncodedInTarget": 1}
    order = [1, 2, 0, 1, 2] if merged else [1, 2, 0, 3, 4]
    (words,) = run(device, "NMS_OPT_TRT", inputs, 1, attributes | {activation: 1}, order=order)
    codes = np.concatenate([x.reshape(BATCH, -1, 1, 4) for x in codes], 1)
    raw = np.concatenate([x.reshape(BATCH, -1, CLASSES) for x in raw], 1)
    scores = (
        sigmoid(raw)
        if activation == "confSigmoid"
        else np.exp(raw) / np.exp(raw).sum(2, keepdims=True)
    )
    counts, boxes, *rest = suppress(decode(codes, PRIORS, 3), scores, scores >= 0.5, 0.4, 20, 0, 12)
    rows = np.dstack([FRAMES, boxes.clip(0, 1)[..., [1, 0, 3, 2]], *rest])
    assert_same([words[:, :-1], words.view(np.int32)[:, -1]], [rows.reshape(BATCH, -1), counts])


def test_mlperf_nms(cpu):
    check_mlperf(cpu, "confSigmoid", merged=True)
    check_mlperf(cpu, "confSoftmax", merged=False)


@pytest.mark.slow
def test_the_older_plugins_on_each_device(device):
    check_batched(device, "BatchedNMS_TRT", 1, {"topK": 9, "isNormalized": 0, "clipBoxes": 0})
    check_mlperf(device, "confSigmoid", merged=True)


BOX = np.float32([0.25, 0.5, 0.75, 1])
SCORES = np.float32([0, 0.1, 0.9])
FOUR = {"numClasses": 3, "keepTopK": 5, "scoreThreshold": 0.3, "iouThreshold": 0.5}
ONE_PRIOR = np.float32([BOX, VARIANCES]).reshape(2, 4, 1)
NO_SHIFT = np.zeros((1, 4, 1, 1), np.float32)


@pytest.mark.parametrize(
    ("name", "inputs", "output_count", "attributes"),
    [
        ("EfficientNMS_TRT", [BOX[None, None] * (64, 32, 64, 32), SCORES[None, None]], 4, {}),
        ("BatchedNMS_TRT", [BOX[None, None, None], SCORES[None, None]], 4, FOUR),
        ("NMS_TRT", [NO_SHIFT, SCORES.reshape(1, 3, 1, 1), ONE_PRIOR], 2, SSD),
        ("NMS_OPT_TRT", [NO_SHIFT, SCORES.reshape(1, 3, 1, 1), ONE_PRIOR], 1, SSD),
    ],
)
def test_detect_reads_their_outputs(cpu, tmp_path, name, inputs, output_count, attributes):
    constants = [numpy_helper.from_array(np.float32(x), f"x{i}") for i, x in enumerate(inputs)]
    names = ["num_dets", "det_boxes", "det_scores", "det_classes"][:output_count]
    node = helper.make_node(name, [x.name for x in constants], names, domain="TRT", **attributes)
    outputs = [tensor(x, None) for x in names]  # exporters declare any type
    model = save(tmp_path, [node], [tensor("x", [1, 3, 32, 64])], outputs, constants)
    (line,) = results(cpu, "detect", model, put(tmp_path / "a.png", scene()))
    assert line["detections"] == [{"class": 2, "label": "2", "score": 0.9, "box": [32, 32, 96, 64]}]


@pytest.mark.parametrize(
    ("attributes", "words"),
    [
        ({"keepTopK": None}, ["'keepTopK' is missing"]),
        ({"keepTopK": 0}, ["'keepTopK' is 0"]),
        ({"numClasses": 80}, ["'numClasses'", "[1, 1, 3]"]),
        ({"plugin_version": "2"}, ["plugin_version '2'"]),
        ({"softNms": 1}, ["'softNms'"]),
    ],
)
def test_bad_attributes_are_named(cpu, tmp_path, attributes, words):
    inputs = [BOX[None, None, None], SCORES[None, None]]
    model = model_of(tmp_path, "BatchedNMS_TRT", inputs, 4, FOUR | attributes)
    assert_fails(cpu.ingot("inspect", model), "the_node", *words)
