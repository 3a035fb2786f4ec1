"""What FP16 does to values that pass its range."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper


def test_a_result_past_the_range_saturates(device):
    gains = [np.eye(8, dtype=np.float32) * gain for gain in (1024, 1 / 1024)]
    graph = helper.make_graph(
        [
            helper.make_node("MatMul", ["x", "up"], ["h"]),
            helper.make_node("MatMul", ["h", "down"], ["y"]),
        ],
        "overflow",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 8])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [1, 8])],
        [
            numpy_helper.from_array(gain, name)
            for gain, name in zip(gains, ["up", "down"], strict=True)
        ],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    x = np.array([[1, -2, 65, -70, 0, 63, 5, 6]], np.float32)
    (y,) = device.run(model, [x], "--precision", "fp16")
    np.testing.assert_array_equal(
        y, x if device.name == "cpu" else x.clip(-65504 / 1024, 65504 / 1024)
    )
