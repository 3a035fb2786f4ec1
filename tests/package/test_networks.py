"""Networks that Python makes layer by layer, or changes."""

import numpy as np
import pytest

import cli_models as models
import ingot
from support import relative_error


def run(network, *inputs):
    return ingot.build(network, device="cpu")(*inputs)


def test_layers():
    network, x = ingot.Network(), models.random(3, 2, 6, 6)
    weights = network.name("w", network.constant(models.WEIGHTS))
    sums = network.conv(network.input("x", ("batch", 2, 6, 6)), weights, padding=1)
    pooled = network.pool("max", network.unary("relu", sums), 2)
    flat = network.reshape(network.transpose(pooled, (0, 2, 3, 1)), (0, -1))
    network.output("y", network.softmax(1 - np.float32(0.5) * flat @ np.eye(36, 5)))
    assert flat.shape == (-1, 36) and network.outputs[0].shape == ("batch", 5)

    def expected(gain):
        best = (gain * models.convolved(x)).clip(0).reshape(3, 4, 3, 2, 3, 2).max((3, 5))
        terms = np.exp(-0.5 * best.transpose(0, 2, 3, 1).reshape(3, -1)[:, :5])
        return terms / terms.sum(1, keepdims=True)

    engine = ingot.build(network, device="cpu")
    assert relative_error(engine(x)["y"], expected(1)) < 1e-5
    assert relative_error(engine.refit({"w": -models.WEIGHTS})(x)["y"], expected(-1)) < 1e-5


def test_any_operator():
    network, x = ingot.Network(), models.random(1, 4, 1, 3)
    source = network.input("x", x.shape)
    (spread,) = network.operator("DepthToSpace", source, blocksize=2, mode="CRD")
    _, indices = network.operator("TopK", source, np.int64([2]), outputs=2)
    network.output("spread", spread)
    network.output("indices", indices)
    found = run(network, x)
    assert np.array_equal(
        found["spread"], x.reshape(2, 2, 3).transpose(0, 2, 1).reshape(1, 1, 2, 6)
    )
    assert np.array_equal(found["indices"], np.argsort(-x)[..., :2])


def test_changing_a_model(tmp_path):
    network, x = ingot.Network(models.conv_relu(tmp_path)), models.random(1, 2, 6, 6)
    assert "sums" in network.tensor_names
    network.remove_output("y")
    network.output("best", network.argmax(network.find("sums"), 1))
    assert np.array_equal(run(network, x)["best"][:, 0], models.convolved(x).argmax(1))


def test_errors_come_at_the_layer():
    network = ingot.Network()
    x, count = network.input("x", (2, 3)), network.input("count", (), "int32")
    with pytest.raises(ingot.InvalidArgumentError, match="not exact"):
        count * 0.5
    with pytest.raises(ingot.InvalidArgumentError, match="another network"):
        ingot.Network().softmax(x)
    with pytest.raises(ingot.IngotError, match="broadcast"):
        x + np.ones(4)
