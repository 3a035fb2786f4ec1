"""Frozen graphs for the tests, made and edited without TensorFlow."""

import random

import numpy as np

import graph_def
from graph_def import Node

AIY, VOC = "ssd/aiy_ssd_mobilenet_person_cat_dog", "ssd/tfod_ssd_voc_undertrained"
OUTPUTS = ["detection_boxes", "detection_classes", "detection_scores", "num_detections"]


def save(folder, nodes, name="graph.pb"):
    (folder / name).write_bytes(graph_def.write(nodes))
    return folder / name


def load(data, model):
    return graph_def.read((data / f"{model}.pb").read_bytes())


def ints(name, *values):
    return graph_def.constant(name, np.array(values, np.int32))


def disguised(nodes):
    """The nodes shuffled, with new names for them and for their loops; and each one's new name."""
    shuffled = random.Random(0).sample(nodes, len(nodes))
    names = {node.name: f"n{index}" for index, node in enumerate(shuffled)}
    frames = {}

    def renamed(node):
        edges = [
            edge.replace(graph_def.source_of(edge), names[graph_def.source_of(edge)], 1)
            for edge in node.inputs
        ]
        attributes = {key: x for key, x in node.attributes.items() if not key.startswith("_")}
        if "frame_name" in attributes:
            frame = frames.setdefault(attributes["frame_name"], f"loop{len(frames)}")
            attributes["frame_name"] = graph_def.attribute(frame)
        return Node(names[node.name], node.op, edges, attributes)

    return [renamed(node) for node in shuffled], names


def with_constants(nodes, values):
    """`values` gives a new value for each name that it matches, and None for the others."""
    changed = {node.name: values(node.name) for node in nodes if node.op == "Const"}
    assert any(value is not None for value in changed.values())
    return [
        node
        if changed.get(node.name) is None
        else Node(
            node.name,
            "Const",
            node.inputs,
            graph_def.constant("", np.array(changed[node.name])).attributes,
        )
        for node in nodes
    ]


def assert_same_detections(got, want, tolerance=1e-4):
    """Both are in the order of OUTPUTS. Rows whose scores are all but equal may change places,
    and so at the end of a full list give way to others."""
    np.testing.assert_array_equal(got[3], want[3])
    np.testing.assert_allclose(got[2], want[2], atol=tolerance)
    rows = [np.dstack([boxes, classes, scores]) for boxes, classes, scores, _ in (got, want)]
    for own, wanted in zip(*rows, strict=True):
        distances = np.abs(own[:, None] - wanted[None]).max(axis=2)
        last = wanted[-1, 5]
        sure = (wanted[:, 5] > last + tolerance) | (last == 0)
        assert sure.sum() >= 10
        assert distances.min(axis=0)[sure].max() < tolerance
