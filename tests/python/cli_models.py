"""Tiny models for the tests of the command line."""

import json

import numpy as np
import onnx
from onnx import helper, numpy_helper

import support

WEIGHTS = np.random.default_rng(1).standard_normal((4, 2, 3, 3)).astype(np.float32)


def tensor(name, shape, dtype=np.float32):
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
    )


def save(folder, nodes, inputs, outputs, constants=(), metadata=None):
    graph = helper.make_graph(nodes, "test", inputs, outputs, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, metadata or {})
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def identity(folder, shape, dtype=np.float32, name="x"):
    nodes = [helper.make_node("Identity", [name], ["y"])]
    return save(folder, nodes, [tensor(name, shape, dtype)], [tensor("y", shape, dtype)])


def difference_and_sum(folder, shape=(2, 3), a="a", b="b"):
    nodes = [helper.make_node("Sub", [a, b], ["less"]), helper.make_node("Add", [a, b], ["more"])]
    inputs = [tensor(a, shape), tensor(b, shape)]
    return save(folder, nodes, inputs, [tensor("less", shape), tensor("more", shape)])


def conv_relu(folder, shape=("batch", 2, 6, 6), metadata=None):
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["sums"], "the_conv", pads=[1] * 4),
        helper.make_node("Relu", ["sums"], ["y"], "the_relu"),
    ]
    outputs = [tensor("y", (shape[0], 4, *shape[2:]))]
    weights = [numpy_helper.from_array(WEIGHTS, "w")]
    return save(folder, nodes, [tensor("x", shape)], outputs, weights, metadata)


def convolved(x):
    """What conv_relu calls "sums"."""
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    return np.einsum("nchwij,ocij->nohw", windows, WEIGHTS)


def random(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype(np.float32)


def npy(folder, array, name="x.npy"):
    np.save(folder / name, array)
    return folder / name


def report(device, command, *args):
    return json.loads(support.succeeded(device.ingot(command, *args, "--json")).stdout)
