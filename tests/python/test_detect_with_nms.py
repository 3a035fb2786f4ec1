"""Detectors that end in an NMS of their own, so that the data decides the size of their outputs."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from support import assert_fails
from vision_support import box_of, boxes_of, detector, put, results, scene

CELLS = [
    {"red": (0, 0)},
    {},
    {"green": (1, 1), "blue": (2, 0), "white": (3, 1)},
    {},
    {"red": (3, 0)},
]
INTEGERS = {"i0": [0], "i1": [1], "i2": [2], "i4": [4], "i8": [8], "most": [9], "at": [0, 2]}

ENDINGS = {
    "yolov7": ["rows = Concat<axis=1>(frame, box, kind, score)"],
    "rows": ["rows = Concat<axis=1>(box, score, kind)"],
    "batch of rows": ["all = Concat<axis=1>(box, score, kind)", "rows = Unsqueeze(all, i0)"],
    "torchvision": [
        "pred_boxes = Identity(box)",
        "labels = Squeeze(whole_kind, i1)",
        "pred_scores = Squeeze(score, i1)",
    ],
    "mmdeploy": [
        "all = Concat<axis=1>(box, score)",
        "dets = Unsqueeze(all, i0)",
        "labels = Transpose(whole_kind)",
    ],
}


def with_nms(folder, ending, batch=1):
    path = detector(folder, batch=batch)
    model = onnx.load(path)
    lines = [
        "fields = Slice(y, i0, i4, i1)",
        "centred = Transpose<perm=[0, 2, 1]>(fields)",
        "corners = MatMul(centred, to_corners)",
        "classes = Slice(y, i4, i8, i1)",
        "kept = NonMaxSuppression(corners, classes, most, half, half)",
        "places = Gather<axis=1>(kept, at)",
        "box = GatherND(corners, places)",
        "listed = GatherND(classes, kept)",
        "score = Unsqueeze(listed, i1)",
        "whole_kind = Gather<axis=1>(kept, i1)",
        "kind = Cast<to=1>(whole_kind)",
        "whole_frame = Gather<axis=1>(kept, i0)",
        "frame = Cast<to=1>(whole_frame)",
        *ENDINGS[ending],
    ]
    model.graph.node.extend(map(onnx.parser.parse_node, lines))
    to_corners = np.kron([[1, 1], [-0.5, 0.5]], np.eye(2)).astype(np.float32)
    arrays = {**INTEGERS, "half": np.float32([0.5]), "to_corners": to_corners}
    model.graph.initializer.extend(
        numpy_helper.from_array(np.array(x), name) for name, x in arrays.items()
    )
    names = [line.split()[0] for line in ENDINGS[ending] if not line.startswith("all")]
    del model.graph.output[:]
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    onnx.save(model, path)
    return path


def check(device, folder, model, *flags):
    pictures = [put(folder / f"{i}.png", scene(**cells)) for i, cells in enumerate(CELLS)]
    lines = results(device, "detect", model, *pictures, *flags)
    wanted = [{colour: box_of(cell) for colour, cell in cells.items()} for cells in CELLS]
    assert [boxes_of(line) for line in lines] == wanted
    scores = [found["score"] for line in lines for found in line["detections"]]
    assert scores == pytest.approx([0.9] * 5, abs=0.01)


def test_rows_that_name_their_frame(cpu, tmp_path):
    check(cpu, tmp_path, with_nms(tmp_path, "yolov7", "batch"), "--batch", "3")


@pytest.mark.slow
def test_batches_of_such_rows_on_each_device(device, tmp_path):
    check(device, tmp_path, with_nms(tmp_path, "yolov7", "batch"), "--batch", "3")


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_number_of_boxes_may_change_and_be_zero(cpu, tmp_path, ending):
    check(cpu, tmp_path, with_nms(tmp_path, ending))


def test_boxes_without_a_frame_need_a_batch_of_one(cpu, tmp_path):
    model = with_nms(tmp_path, "torchvision", "batch")
    result = cpu.ingot("detect", model, put(tmp_path / "a.png"), "--batch", "2")
    assert_fails(result, "which frame", "--batch")


def test_other_tasks_refuse_such_outputs(cpu, tmp_path):
    result = cpu.ingot("classify", with_nms(tmp_path, "rows"), put(tmp_path / "a.png"))
    assert_fails(result, "'rows'", "depends on the data")
