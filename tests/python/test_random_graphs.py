"""Optimised engines against ONNX Runtime, and their sizes against plain arithmetic."""

import os

import numpy as np
import onnxruntime
import pytest

from random_graphs import RUNS, RandomGraph

SHARES = 8
FEW = {"cpu": 200, "cuda": 16, "standin": 4}
MANY = {"cpu": int(os.environ.get("INGOT_RANDOM_GRAPHS", "1500")), "cuda": 60, "standin": 24}


def open_session(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.enable_mem_reuse = False
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def check(device, seed):
    graph = RandomGraph(seed)
    model = graph.model()
    session = open_session(model)
    narrow = device.name != "cpu" and seed % 4 >= 2
    flags = "--precision", "fp16" if narrow else "fp32"
    engine = device.build(model, *flags)
    for run in range(RUNS):
        x, count = graph.inputs(run)
        wanted = session.run(None, {"x": x, "count": count})
        # Run as a model, it is built for these shapes alone.
        fixed = run == 0 and seed % 3 == 0
        outputs = device.run(model, [x, count], *flags) if fixed else device.run(engine, [x, count])
        for name, got, want in zip(graph.outputs, outputs, wanted, strict=True):
            where = f"seed {seed}, run {run}, output {name}"
            if name in graph.integers:
                assert got.tolist() == want.tolist() == [graph.integers[name][run]], where
                continue
            assert got.shape == tuple(size[run] for size in graph.shapes[name]), where
            bound = (3e-2 if narrow else 1e-4) * max(1, np.abs(want).max())
            np.testing.assert_allclose(got, want, rtol=0, atol=bound, strict=True, err_msg=where)


@pytest.mark.parametrize("share", range(SHARES))
def test_a_few(device, share):
    for seed in range(share, FEW[device.name], SHARES):
        check(device, seed)


@pytest.mark.slow
@pytest.mark.parametrize("share", range(SHARES))
def test_many(device, share):
    for seed in range(share, MANY[device.name], SHARES):
        check(device, FEW["cpu"] + seed)
