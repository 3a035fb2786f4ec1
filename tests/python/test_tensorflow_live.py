"""Frozen graphs against TensorFlow itself, which `make test-full` installs."""

import importlib.util
import json
import os
import re

import numpy as np
import pytest
from PIL import Image

import frozen_ssd
import graph_def
import support
import vision_support
from tensorflow_support import (
    AIY,
    OUTPUTS,
    VOC,
    assert_same_detections,
    disguised,
    load,
    save,
    with_constants,
)

pytestmark = pytest.mark.slow
FP32 = ["--precision", "fp32"]
CLASS_LIMIT = re.compile(r".*Suppression/Minimum(_1?\d)?/x")  # of the 20 classes


@pytest.fixture(scope="module")
def models():
    if not importlib.util.find_spec("tensorflow"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("TensorFlow is not installed")
    return importlib.import_module("tensorflow_models")


@pytest.fixture(params=support.REAL_DEVICE_NAMES)
def real_device(request, tmp_path):
    return support.Device(request.param, tmp_path)


def written(folder, graph):
    (folder / "graph.pb").write_bytes(graph)
    return folder / "graph.pb"


def noise(*shape):
    return np.random.default_rng(1).standard_normal(shape, np.float32)


def layer_kinds(device, model):
    report = json.loads(support.succeeded(device.ingot("inspect", model, "--json")).stdout)
    return [layer["kind"] for layer in report["layers"]]


@pytest.mark.parametrize("shape", [(2, 6, 9, 4), (None, None, None, 4)], ids=["fixed", "dynamic"])
@pytest.mark.parametrize("family", ["elements", "reductions", "moves", "windows", "resizes"])
def test_operators(models, real_device, tmp_path, family, shape):
    graph, reference = models.freeze(getattr(models, family), shape)
    x = noise(2, 6, 9, 4)
    engine = real_device.build(written(tmp_path, graph), *FP32)
    for index, pair in enumerate(zip(real_device.run(engine, [x]), reference(x), strict=True)):
        assert (pair[0].dtype, pair[0].shape) == (pair[1].dtype, pair[1].shape), index
        np.testing.assert_allclose(*pair, rtol=1e-4, atol=1e-5, err_msg=f"output {index}")


@pytest.mark.parametrize("name", ["MobileNetV2", "MobileNetV3Small"])
def test_keras_classifiers(models, real_device, tmp_path, name):
    x = frozen_ssd.pictures(4, 96, 96).astype(np.float32)
    graph, reference = models.freeze(models.classifier(name, x), (None, 96, 96, 3))
    model, (want,) = written(tmp_path, graph), reference(x)
    assert support.relative_error(want[0], want[1]) > 0.1
    assert support.relative_error(real_device.run(model, [x], *FP32)[0], want) < 1e-3
    if name == "MobileNetV2":
        kinds = layer_kinds(real_device, model)
        assert len(kinds) - kinds.count("conv") <= 4, kinds


@pytest.mark.parametrize("shape", [(1, 20, 28, 3), (None, None, None, 3)], ids=["fixed", "dynamic"])
def test_dilated_segmenter(models, device, tmp_path, shape):
    graph, reference = models.freeze(models.segmenter(), shape)
    assert b"SpaceToBatchND" in graph
    engine = device.build(written(tmp_path, graph), *FP32)
    for x in [noise(1, 20, 28, 3)] + ([] if shape[0] else [noise(2, 32, 12, 3)]):
        assert support.relative_error(device.run(engine, [x]), reference(x)) < 1e-5


@pytest.mark.parametrize("version", [1, 2])
def test_coco_detectors(models, real_device, data, tmp_path, version):
    model = tmp_path / "ssd.pb"
    nodes = frozen_ssd.freeze(data / f"ssd/ssd_mobilenet_v{version}_coco.meta.gz", model)
    x = frozen_ssd.pictures(2)
    want = models.run(model.read_bytes(), "image_tensor", x, OUTPUTS)
    assert want[3].min() > 20
    assert_same_detections(real_device.run(model, [x], *FP32), want)
    nodes, names = disguised(nodes)
    chosen = [word for name in OUTPUTS for word in ("--output", names[name])]
    assert_same_detections(real_device.run(save(tmp_path, nodes), [x], *FP32, *chosen), want)


@pytest.mark.parametrize("model", [AIY, VOC])
def test_graphs_that_tools_have_tidied(models, cpu, data, tmp_path, model):
    arrays = np.load(data / f"{model}.expected.npz")
    graph = models.tidied((data / f"{model}.pb").read_bytes(), OUTPUTS)
    got = cpu.run(written(tmp_path, graph), [arrays["image_tensor"]])
    assert_same_detections(got, [arrays[name] for name in OUTPUTS])


@pytest.mark.parametrize(("threshold", "class_limit"), [(0.06, 100), (1e-8, 7), (0.99, 7)])
def test_other_thresholds_and_limits(models, device, data, tmp_path, threshold, class_limit):
    def value(name):
        if re.fullmatch(r".*FilterGreaterThan(_\d+)?/Greater/y", name):
            return np.float32(threshold)
        return np.int32(class_limit) if CLASS_LIMIT.fullmatch(name) else None

    graph = graph_def.write(with_constants(load(data, VOC), value))
    x = np.load(data / f"{VOC}.expected.npz")["image_tensor"]
    want = models.run(graph, "image_tensor", x, OUTPUTS)
    assert_same_detections(device.run(written(tmp_path, graph), [x], *FP32), want)


@pytest.mark.parametrize("class_limit", [100, 3])
def test_a_box_for_each_class_and_softmax_scores(models, real_device, data, tmp_path, class_limit):
    def value(name):
        if name.endswith("Suppression/map/while/Reshape/shape"):
            return np.array([-1, 20, 4], np.int32)
        return np.int32(class_limit) if CLASS_LIMIT.fullmatch(name) else None

    nodes = with_constants(load(data, VOC), value)
    for node in nodes:
        node.attributes.pop("_output_shapes", None)
        if node.name.endswith("while/MultiClassNonMaxSuppression/unstack"):
            node.attributes["num"] = graph_def.attribute(20)
        if found := re.fullmatch(r".*FilterGreaterThan_(\d+)/Gather/GatherV2", node.name):
            node.inputs[0] += f":{found[1]}"
        if node.name == "Postprocessor/convert_scores":
            node.op = "Softmax"
        node.inputs = [
            "moved" if edge == "Postprocessor/ExpandDims_1" else edge for edge in node.inputs
        ]
    shifts = np.linspace(-0.9, 0.9, 20, dtype=np.float32).reshape(20, 1)
    nodes += [
        graph_def.constant("shifts", shifts),
        graph_def.make("moved", "Add", "Postprocessor/ExpandDims_1", "shifts", T=shifts.dtype),
    ]
    graph, x = graph_def.write(nodes), np.load(data / f"{VOC}.expected.npz")["image_tensor"]
    want = models.run(graph, "image_tensor", x, OUTPUTS)
    assert_same_detections(real_device.run(written(tmp_path, graph), [x], *FP32), want)


def test_coco_names_are_spread_over_its_ids(cpu, data, tmp_path):
    frozen_ssd.freeze(data / "ssd/ssd_mobilenet_v1_coco.meta.gz", tmp_path / "ssd.pb")
    names = (data / "names/coco.names").read_text().splitlines()
    ids = [id for id in range(1, 91) if id not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]
    picture = vision_support.put(tmp_path / "x.png", Image.fromarray(frozen_ssd.pictures(1)[0]))
    flags = ["--names", data / "names/coco.names"]
    (line,) = vision_support.results(cpu, "detect", tmp_path / "ssd.pb", picture, *flags)
    found = {(box["class"], box["label"]) for box in line["detections"] if box["class"] in ids}
    assert max(found)[0] > 12
    assert found <= set(zip(ids, names, strict=True))
