"""Frozen graphs, as far as they can be checked without TensorFlow."""

import json
import random
import re

import numpy as np
import pytest

import graph_def
import support
from graph_def import Node, constant, make, placeholder
from tensorflow_support import (
    AIY,
    OUTPUTS,
    VOC,
    assert_same_detections,
    disguised,
    ints,
    load,
    save,
    with_constants,
)
from vision_support import results

X = placeholder("x", "float32", (-1, 4))
ROWS = np.arange(-4, 4, dtype=np.float32).reshape(2, 4)


def expected(data, model):
    arrays = np.load(data / f"{model}.expected.npz")
    return arrays["image_tensor"], [arrays[name] for name in OUTPUTS]


@pytest.mark.parametrize("model", [AIY, VOC])
@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=[pytest.mark.slow] * (n == "standin")) for n in support.DEVICE_NAMES],
)
def test_trained_detectors(data, tmp_path, name, model):
    device = support.Device(name, tmp_path)
    x, want = expected(data, model)
    assert_same_detections(device.run(data / f"{model}.pb", [x], "--precision", "fp32"), want)


def test_names_and_order_do_not_matter(cpu, data, tmp_path):
    x, want = expected(data, VOC)
    nodes, names = disguised(load(data, VOC))
    got = cpu.run(save(tmp_path, nodes), [x])
    by_name = sorted(OUTPUTS, key=lambda name: int(names[name][1:]))
    assert_same_detections([got[by_name.index(name)] for name in OUTPUTS], want)


def test_one_engine_takes_any_batch_and_size_with_no_loop(cpu, data):
    x, want = expected(data, VOC)
    engine = cpu.build(data / f"{VOC}.pb")
    assert_same_detections(cpu.run(engine, [x]), want)
    report = json.loads(support.succeeded(cpu.ingot("inspect", engine, "--json")).stdout)
    kinds = [layer["kind"] for layer in report["layers"]]
    last_conv = len(kinds) - kinds[::-1].index("conv")
    assert kinds[last_conv:] == ["map", "reduce", "nms", "map", "map", "map", "map"]
    assert "scores over 1e-08" in report["metadata"]["nms"]


def test_a_class_keeps_to_its_own_limit(cpu, data, tmp_path):
    x, want = expected(data, AIY)
    limit = re.compile(r".*MultiClassNonMaxSuppression/Minimum(_[12])?/x")
    nodes = with_constants(
        load(data, AIY), lambda name: np.int32(4) if limit.fullmatch(name) else None
    )
    boxes, classes, scores, counts = cpu.run(save(tmp_path, nodes), [x])
    assert counts.tolist() == [12]
    assert sorted(classes[0, :12]) == [1] * 4 + [2] * 4 + [3] * 4
    np.testing.assert_allclose(boxes[0, :4], want[0][0, :4], atol=1e-4)
    assert (np.diff(scores[0, :13]) < 0).all()
    assert not boxes[0, 12:].any() and not scores[0, 12:].any() and (classes[0, 12:] == 1).all()


@pytest.mark.parametrize("disguise", [False, True])
def test_detect_finds_the_person_and_the_cat(cpu, data, tmp_path, disguise):
    model = save(tmp_path, disguised(load(data, AIY))[0]) if disguise else data / f"{AIY}.pb"
    (tmp_path / "names").write_text("background\n" * disguise + "person\ncat\ndog\n")
    photos = [data / "photos/astronaut.png", data / "photos/chelsea.png"]
    lines = results(cpu, "detect", model, *photos, "--names", tmp_path / "names", "--score", "0.7")
    (person,), (cat,) = (line["detections"] for line in lines)
    assert (person["label"], person["class"], cat["label"], cat["class"]) == ("person", 1, "cat", 2)
    assert [person["score"], cat["score"]] == pytest.approx([0.91, 0.87], abs=0.05)
    left, top, right, bottom = person["box"]
    assert left < 60 and top < 60 and 330 < right < 420 and bottom > 460


@pytest.mark.parametrize(
    ("node", "value", "words"),
    [
        ("FilterGreaterThan_1/Greater/y", np.float32(0.5), "the classes differ"),
        ("Slice_1/begin", np.array([0, 2], np.int32), "its own column"),
        ("ClipToWindow_2/Greater/y", np.float32(0.1), "by their area"),
        ("MultiClassNonMaxSuppression/add_1/y", np.float32(7), "not the boxes, scores or classes"),
        ("Suppression/mul/y", np.int32(1000), "all the boxes"),
        ("Suppression/map/while/add/y", np.int32(2), "one for each picture"),
    ],
)
def test_a_loop_that_does_anything_else_is_refused(cpu, data, tmp_path, node, value, words):
    nodes = with_constants(load(data, AIY), lambda name: value if name.endswith(node) else None)
    result = cpu.ingot("inspect", save(tmp_path, nodes))
    support.assert_fails(result, "the loop 'Postprocessor/BatchMultiClassNonMaxSuppression", words)


def counting_loop():
    enter = {"frame_name": "summing", "is_constant": False}
    return [
        X,
        make("enter", "Enter", "x", **enter),
        make("merge", "Merge", "enter", "next"),
        constant("bound", np.array(9, np.float32)),
        make("less", "Less", "merge", "bound"),
        make("condition", "LoopCond", "less"),
        make("switch", "Switch", "merge", "condition"),
        make("double", "Add", "switch:1", "switch:1"),
        make("next", "NextIteration", "double"),
        make("exit", "Exit", "switch"),
        make("y", "Relu", "exit"),
    ]


REFUSED = {
    "operators": (
        [X, make("a", "Betainc", "x"), make("b", "Relu", "a"), make("c", "Zeta", "b")],
        ["tensorflow.Betainc: 1 node: 'a'", "tensorflow.Zeta: 1 node: 'c'"],
    ),
    "loop": (counting_loop(), ["the loop 'summing'", "from trip to trip"]),
    "functional loop": ([X, make("y", "StatelessWhile", "x")], ["'y'", "loop"]),
    "branch": (
        [
            X,
            placeholder("flag", "bool", ()),
            make("s", "Switch", "x", "flag"),
            make("y", "Relu", "s:1"),
        ],
        ["'s'", "depends on an input"],
    ),
    "variable": ([X, make("w", "VariableV2"), make("y", "Add", "x", "w")], ["'w'", "not frozen"]),
    "missing node": ([X, make("y", "Add", "x", "w")], ["'y' reads 'w'"]),
    "missing input": ([X, make("y", "Add", "x")], ["'y'", "needs 2"]),
    "missing output": ([X, make("y", "Relu", "x:1")], ["'y'", "output 1 of 'x'"]),
    "twins": ([X, X], ["two nodes named 'x'"]),
    "cycle": ([X, make("a", "Add", "x", "a"), make("y", "Relu", "a")], ["'a' depends on itself"]),
    "no outputs": ([X], ["no outputs"]),
    "shapes": ([X, ints("s", 1, 2, 3), make("y", "Tile", "x", "s")], ["'y'", "3 entries"]),
    "format": (
        [X, make("y", "MaxPool", "x", data_format="NCHW_VECT_C")],
        ["'y'", "NCHW_VECT_C"],
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_errors_name_their_cause(cpu, tmp_path, case):
    nodes, words = REFUSED[case]
    support.assert_fails(cpu.ingot("inspect", save(tmp_path, nodes)), *words)


def test_a_truncated_file(cpu, tmp_path):
    whole = graph_def.write([constant("w", ROWS), X, make("y", "Add", "x", "w")])
    for size in (30, len(whole) - 3):
        (tmp_path / "cut.pb").write_bytes(whole[:size])
        support.assert_fails(cpu.ingot("inspect", tmp_path / "cut.pb"), "TensorFlow", "truncated")


def test_a_constant_rules_out_the_branch_for_training(cpu, tmp_path):
    nodes = [
        X,
        constant("no", np.array(False)),
        make("training", "PlaceholderWithDefault", "no"),
        make("choice", "Switch", "training", "training"),
        make("pivot", "Identity", "choice:1"),
        make("noise", "RandomUniform", "^pivot"),
        make("way", "Switch", "x", "training"),
        make("plain", "Neg", "way"),
        make("y", "Merge", "noise", "plain"),
    ]
    np.testing.assert_array_equal(cpu.run(save(tmp_path, nodes), [ROWS]), [-ROWS])


def test_outputs_are_found_or_chosen(cpu, tmp_path):
    nodes = [
        make("out10", "Neg", "halves:1"),
        make("out2", "Relu", "halves"),
        make("halves", "Split", "axis", "x", num_split=2),
        constant("axis", np.array(1, np.int32)),
        make("check", "Assert", "x"),
        placeholder("unused", "float32", (1,)),
        X,
    ]
    model, left, right = save(tmp_path, nodes), ROWS[:, :2], ROWS[:, 2:]
    np.testing.assert_array_equal(cpu.run(model, [ROWS]), [left.clip(0), -right])
    chosen = cpu.run(
        model, [ROWS], "--output", "halves:1", "--output", "halves", "--output", "out10:0"
    )
    np.testing.assert_array_equal(chosen, [right, left, -right])


def test_a_dilated_convolution_is_one_layer(device, tmp_path):
    rng = np.random.default_rng(0)
    x, w = rng.random((1, 5, 7, 2), np.float32), rng.random((3, 3, 2, 4), np.float32)
    nodes = [
        placeholder("x", "float32", x.shape),
        constant("w", w),
        ints("block", 2, 2),
        ints("pads", [2, 3], [2, 3]),
        ints("crops", [0, 1], [0, 1]),
        make("cut", "SpaceToBatchND", "x", "block", "pads"),
        make("conv", "Conv2D", "cut", "w", strides=[1, 1, 1, 1], padding="VALID"),
        make("joined", "BatchToSpaceND", "conv", "block", "crops"),
        make("y", "Relu6", "joined"),
    ]
    padded = np.pad(x, [(0, 0), (2, 2), (2, 2), (0, 0)])
    taps = [padded[:, 2 * i :, 2 * j :][:, :5, :7] @ w[i, j] for i, j in np.ndindex(3, 3)]
    engine = device.build(save(tmp_path, nodes), "--precision", "fp32")
    np.testing.assert_allclose(device.run(engine, [x])[0], sum(taps).clip(0, 6), rtol=1e-5)
    report = json.loads(support.succeeded(device.ingot("inspect", engine, "--json")).stdout)
    assert [layer["shape"] for layer in report["layers"] if layer["kind"] == "conv"] == [
        [1, 4, 5, 7]
    ]


@pytest.mark.slow
def test_rewired_graphs_are_refused_or_run(cpu, data, tmp_path):
    nodes, rng = load(data, AIY), random.Random(0)
    x, _ = expected(data, AIY)
    np.save(tmp_path / "x.npy", x)
    readers = [node for node in nodes if node.inputs and "processor" in node.name]
    for _ in range(60):
        node = rng.choice(readers)
        wrong = Node(node.name, node.op, list(node.inputs), node.attributes)
        wrong.inputs[rng.randrange(len(node.inputs))] = rng.choice(nodes).name
        model = save(tmp_path, [wrong if other is node else other for other in nodes])
        result = cpu.ingot("run", model, tmp_path / "x.npy")
        if result.returncode:
            support.assert_fails(result)
            assert "malformed" not in result.stderr
