"""Models that are made from others, for every side of a comparison alike.

python variants.py trained NAME OUT.onnx      a trained model in FP32, with a fixed input "input"
python variants.py int8 NAME OUT.onnx         a network as ONNX Runtime's own tool quantizes it
"""

import os
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from workloads import DATA_DIR, TRAINED, Array, Workload, exported_model


def widen(tensor: TensorProto) -> None:
    if tensor.data_type == TensorProto.FLOAT16:
        values = numpy_helper.to_array(tensor).astype(np.float32)
        tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))


def write_trained(name: str, path: Path) -> None:
    model = onnx.load(DATA_DIR / TRAINED[name][0])
    graph = model.graph
    weights = {tensor.name for tensor in graph.initializer}
    (source,) = (value for value in graph.input if value.name not in weights)
    del graph.value_info[:]
    for tensor in graph.initializer:
        widen(tensor)
    for value in (*graph.input, *graph.output):
        if value.type.tensor_type.elem_type == TensorProto.FLOAT16:
            value.type.tensor_type.elem_type = TensorProto.FLOAT
    for node in graph.node:
        node.input[:] = ["input" if used == source.name else used for used in node.input]
        for attribute in node.attribute:
            widen(attribute.t)
    source.name = "input"
    for dim, size in zip(source.type.tensor_type.shape.dim, Workload(name, 1).shape, strict=True):
        dim.dim_value = size
    onnx.save(model, path)


class OneSample:
    def __init__(self, x: Array) -> None:
        self._left = [{"input": x}]

    def get_next(self) -> dict[str, Array] | None:
        return self._left.pop() if self._left else None


def write_int8(name: str, path: Path) -> None:
    from onnxruntime import quantization

    quantization.quantize_static(
        exported_model(name),
        path,
        OneSample(Workload(name, 1).make_input()),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,  # both peers are fastest so
    )


if __name__ == "__main__":
    kind, network, destination = sys.argv[1:]
    unfinished = Path(destination).with_suffix(f".{os.getpid()}.onnx")
    {"trained": write_trained, "int8": write_int8}[kind](network, unfinished)
    unfinished.replace(destination)
