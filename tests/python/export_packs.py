"""Seeded exports without their weights, small enough to carry to a machine that cannot export.

python export_packs.py FOLDER [NETWORK...]
"""

import json
import lzma
import math
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from real_networks import NETWORKS, draw, exported

PROBED_VALUES = 8


def drawn_rows(seed, shape):
    return draw(seed, shape).reshape(shape[0], -1)


def row_scales(rows, seed):
    """The factors that make `rows` of that draw, or None. Exporters fold batch norms into them."""

    def fit(rows):
        drawn = drawn_rows(seed, rows.shape)
        scales = (rows * drawn).sum(1, np.float64) / (drawn * drawn).sum(1, np.float64)
        scales = scales.astype(np.float32)
        return scales if np.allclose(drawn * scales[:, None], rows, rtol=1e-6, atol=0) else None

    return None if fit(rows[:1, :PROBED_VALUES]) is None else fit(rows)


def strip(tensor, shapes):
    """Leaves a recipe in the doc string and the scales as data, if the tensor was drawn."""
    values = numpy_helper.to_array(tensor)
    for seed, shape in enumerate(shapes):
        if math.prod(shape) != values.size:
            continue
        for transposed in (False, True):
            scales = row_scales((values.T if transposed else values).reshape(shape[0], -1), seed)
            if scales is not None:
                tensor.doc_string = json.dumps([seed, shape, transposed])
                tensor.raw_data = scales.tobytes()
                return


def restore(tensor):
    seed, shape, transposed = json.loads(tensor.doc_string)
    rows = drawn_rows(seed, shape) * np.frombuffer(tensor.raw_data, np.float32)[:, None]
    tensor.raw_data = (rows.reshape(tensor.dims[::-1]).T if transposed else rows).tobytes()


def stripped_model(path, shapes):
    model = onnx.load(path)
    for node in model.graph.node:
        del node.metadata_props[:]
    for tensor in model.graph.initializer:
        tensor.doc_string = ""
        if tensor.data_type == onnx.TensorProto.FLOAT:
            strip(tensor, shapes)
    return model.SerializeToString()


def pack(name, folder):
    """Both exporters' models are compressed together, since they share their vectors."""
    exporters = NETWORKS[name].exporters
    source = exported(name, "seeded")
    shapes = json.loads((source / "draws.json").read_text())
    models = [stripped_model(source / f"{exporter}.onnx", shapes) for exporter in exporters]
    np.savez_compressed(
        folder / f"{name}.npz",
        models=np.frombuffer(lzma.compress(b"".join(models)), np.uint8),
        lengths=[len(model) for model in models],
        **np.load(source / "expected.npz"),
    )


def unpack(folder, name, exporter):
    """The model with its weights drawn again, and PyTorch's outputs."""
    contents = np.load(folder / f"{name}.npz")
    index, ends = NETWORKS[name].exporters.index(exporter), [0, *contents["lengths"].cumsum()]
    models = lzma.decompress(contents["models"].tobytes())
    model = onnx.load_from_string(models[ends[index] : ends[index + 1]])
    for tensor in model.graph.initializer:
        if tensor.doc_string:
            restore(tensor)
    return model, contents


def main(folder, *names):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name in names or NETWORKS:
        pack(name, Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
