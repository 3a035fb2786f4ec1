"""Inputs from which each fuzz target starts: `fuzz_seeds.py FOLDER` writes them."""

import io
import struct
import sys
import tempfile
from pathlib import Path

import numpy as np
from onnx import helper

import control_models
import darknet_models
import graph_def
import interface
import operator_models
import support
import weights_support
from graph_def import constant, make, placeholder
from onnx_support import Model
from vision_support import write_nifti

LARGEST = 20_000
OPTIONS, GRAPH, PLAN = 1, 2, 3
STORED = support.ROOT / "tests/stored"
CASES = support.ROOT / "tests/cases"


def two_parts(first, second):
    return struct.pack("<H", len(first)) + first + second


def sections_of(engine):
    """By kind; docs/engine-file.md has the layout."""
    (count,) = struct.unpack_from("<I", engine, 12)
    at, found = 24 + 96 * count + 16, {}
    for index in range(count):
        kind, size = struct.unpack_from("<I68xQ", engine, 24 + 96 * index)
        at += -at % 256
        found[kind] = engine[at : at + size]
        at += size
    return found


def with_one_output(model, output):
    """In a small model, more of the fuzzer's changes are ones that still load."""
    needed, nodes, graph = {output.name}, [], model.graph
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
            nodes.insert(0, node)
    inputs, constants = (
        [x for x in xs if x.name in needed] for xs in (graph.input, graph.initializer)
    )
    part = helper.make_graph(nodes, "", inputs, [output], constants)
    return helper.make_model(part, opset_imports=model.opset_import, ir_version=model.ir_version)


def built(builders):
    for build, opset in builders.values():
        m = Model(opset)
        build(m)
        yield m.proto()


def onnx_models():
    protos = list(built(control_models.MODELS))
    for model in built(operator_models.FAMILIES):
        protos += [with_one_output(model, output) for output in model.graph.output]
    models = [path.read_bytes() for path in sorted(CASES.glob("*/model.onnx"))]
    models += [proto.SerializeToString() for proto in protos]
    return [model for model in models if len(model) <= LARGEST]


def engines_of(models, folder):
    source, engine = folder / "model.onnx", folder / "model.engine"
    for model in models:
        source.write_bytes(model)
        flags = "--device", "cpu", "--opt-level", 0, "-o", engine
        if (
            support.ingot("build", source, *flags, env={"INGOT_CPU_ISA": "baseline"}).returncode
            == 0
        ):
            yield engine.read_bytes()


def frozen_graphs():
    def ints(name, *values):
        return constant(name, np.array(values, np.int32))

    window = {"strides": [1, 2, 2, 1], "padding": "SAME"}
    start = [
        placeholder("x", "float32", (-1, 6, 6, 2)),
        constant("w", np.ones((3, 3, 2, 2), np.float32)),
        constant("b", np.ones(2, np.float32)),
        constant("axis", np.array(1, np.int32)),
        constant("pads", np.ones((4, 2), np.int32)),
        *(ints("order", 0, 2, 1, 3), ints("two", 4, 9), ints("ones", 1, 1, 1, 1)),
    ]
    ends = [
        make("y", "Conv2D", "x", "w", **window),
        make("y", "DepthwiseConv2dNative", "x", "w", **window),
        make("y", "MaxPool", "x", ksize=[1, 2, 2, 1], **window),
        make("y", "FusedBatchNorm", "x", *"bbbb", is_training=False),
        make("y", "BiasAdd", "x", "b"),
        make("y", "ConcatV2", "x", "x", "axis"),
        make("y", "Mean", "x", "axis"),
        make("y", "Pad", "x", "pads"),
        make("y", "Transpose", "x", "order"),
        make("y", "ResizeBilinear", "x", "two"),
        make("y", "StridedSlice", "x", "ones", "order", "ones", end_mask=1),
        make("y", "GatherV2", "x", "order", "axis"),
        make("y", "Tile", "x", "ones"),
        make("y", "TopKV2", "x", "axis"),
        make("y", "Unpack", "x", axis=3, num=2),
    ]
    return [graph_def.write(graph_def.ancestors([*start, end], ["y"])) for end in ends]


def tensors():
    for array in np.ones((2, 3), np.float32), np.ones((3, 2), ">i2").T, np.array(True):
        file = io.BytesIO()
        np.save(file, array)
        yield file.getvalue()
    yield from (path.read_bytes() for path in sorted(CASES.glob("int64*/*/*.pb")))


def volumes(folder):
    for name in "volume.nii", "volume.nii.gz":
        write_nifti(folder / name, np.arange(24).reshape(2, 3, 4))
        yield (folder / name).read_bytes()


def command_lines():
    """Each flag with a value like that of its help."""
    for number, command in enumerate(interface.COMMANDS[:-1]):
        for line in support.succeeded(support.ingot(command, "--help")).stdout.splitlines():
            if line.startswith("  -"):
                flag, *value = line.strip().split("  ")[0].split()
                words = chr(9 + number) + "model", "x", flag, *value
                yield "\n".join(words).partition("|")[0].encode()


def seeds(folder):
    models = onnx_models()
    engines = [*engines_of(models, folder), *map(Path.read_bytes, sorted(STORED.glob("*.engine")))]
    parts = [sections_of(engine) for engine in engines]
    text = darknet_models.SMALL_CFG
    darknet_weights, _ = darknet_models.run_seeded(text, np.ones((1, 3, 32, 48), np.float32))
    rows = weights_support.yolo_modules()
    named = [{"a.weight": np.ones((2, 3), np.float32)}, weights_support.shaped_unet_weights()]
    yolo = weights_support.wts_text(weights_support.tiny_yolo_weights(rows), counted=False)
    return {
        "onnx": models,
        "tensorflow": frozen_graphs(),
        "darknet": [
            two_parts(text.encode(), darknet_weights),
            two_parts(weights_support.yolo_config(rows).encode(), yolo.encode()),
        ],
        "wts": [weights_support.wts_text(weights).encode() for weights in named],
        "safetensors": [weights_support.safetensors_bytes(w, {"a": "b"}) for w in named],
        "engine-file": sorted(engines, key=len)[:4],
        "engine-graph": [two_parts(p[OPTIONS], p[GRAPH]) for p in parts],
        "engine-plan": [two_parts(p[OPTIONS], p[PLAN]) for p in parts],
        "timing-cache": [path.read_bytes() for path in sorted(STORED.glob("*.timings"))],
        "calibration-cache": [path.read_bytes() for path in sorted(STORED.glob("*.calibration"))],
        "tensor": list(tensors()),
        "nifti": list(volumes(folder)),
        "arguments": list(command_lines()),
    }


def write(destination):
    with tempfile.TemporaryDirectory() as scratch:
        for target, inputs in seeds(Path(scratch)).items():
            (destination / target).mkdir(parents=True, exist_ok=True)
            for index, content in enumerate(inputs):
                (destination / target / str(index)).write_bytes(content)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
