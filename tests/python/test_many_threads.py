"""With many threads a large Winograd layer is computed in another order, with the same results."""

import numpy as np
import pytest

import cli_models
import support
from onnx_support import Model, reference


@pytest.mark.parametrize(
    ("shape", "filters", "dilation", "activation"),
    [
        ([2, 256, 45, 47], 250, 1, "Relu"),  # more tiles than a block has
        ([1, 264, 21, 22], 256, 2, "Softsign"),
        ([1, 90, 3, 15, 16], 256, 1, "Relu"),
    ],
)
def test_winograd(cpu, tmp_path, shape, filters, dilation, activation):
    m, rank = Model(), len(shape) - 2
    weights = m.values(filters, shape[1], *[3] * rank) / shape[1], m.values(filters)
    window = {"pads": [dilation] * 2 * rank, "dilations": [dilation] * rank}
    y = m.op(activation, m.op("Conv", m.input(shape), *weights, **window))
    m.out("MaxPool", y, kernel_shape=[1] * (rank - 1) + [2])
    engine, inputs = cpu.build(m.proto()), m.sample({})
    layers = cli_models.report(cpu, "inspect", engine)["layers"]
    assert any(layer["tactic"].endswith("winograd 4x4") for layer in layers)
    results = []
    for threads in 2, 8:
        words = engine, cli_models.npy(tmp_path, inputs[0]), "-o", tmp_path, "--threads", threads
        support.succeeded(cpu.ingot("run", *words))
        results += support.load_outputs(tmp_path)
    assert support.relative_error(results[1], reference(m.proto(), inputs)[0]) < 1e-5
    assert np.array_equal(*results)


def test_a_slice_of_the_batch_with_larger_blocks_than_the_whole(cpu, tmp_path):
    """The batch has 363 tiles, in two blocks. A slice of two images has 242, in one."""
    m, channels = Model(), 256
    x = m.op("MaxPool", m.input([3, 2 * channels, 88, 44]), kernel_shape=[1, 1], strides=[2, 1])
    x = m.op("Conv", x, m.values(channels, 2, 1, 1), group=channels)
    x = m.op("Conv", x, m.values(channels, channels, 3, 3) / channels, pads=[1] * 4)
    m.out("Resize", x, None, [1.0, 1, 2, 2])
    inputs = m.sample({})
    (got,) = cpu.run(m.proto(), inputs, "--threads", 12)
    assert support.relative_error(got, reference(m.proto(), inputs)[0]) < 1e-5
