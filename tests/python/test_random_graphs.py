"""Optimised engines against ONNX Runtime, on random graphs."""

import numpy as np
import onnxruntime
import pytest

from random_graphs import RandomGraph


def check(device, seeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    for seed in seeds:
        graph = RandomGraph(seed, dynamic=seed % 2 == 1)
        session = onnxruntime.InferenceSession(graph.model.SerializeToString(), options)
        wanted = session.run(None, {"x": graph.input})
        narrow = device.name != "cpu" and seed % 4 >= 2
        engine = device.build(graph.model, "--precision", "fp16" if narrow else "fp32")
        for got, want in zip(device.run(engine, [graph.input]), wanted, strict=True):
            bound = (3e-2 if narrow else 1e-4) * max(1, np.abs(want).max())
            np.testing.assert_allclose(
                got, want, rtol=0, atol=bound, strict=True, err_msg=f"seed {seed}"
            )


@pytest.mark.parametrize("share", range(4))
def test_a_few(device, share):
    check(device, range(share, {"cpu": 60, "cuda": 32, "standin": 4}[device.name], 4))


@pytest.mark.slow
@pytest.mark.parametrize("share", range(4))
def test_many(device, share):
    check(device, range(100 + share, 100 + (2000 if device.name == "cpu" else 60), 4))
