"""What opsets 25 to 28 brought, against NumPy: the pinned onnx package does not have it all."""

from itertools import product

import numpy as np
import pytest

import support
from onnx_support import Model, assert_matches

pytestmark = pytest.mark.parametrize("device", support.REAL_DEVICE_NAMES, indirect=True)
SIZES = {"N": 2, "T": 5}


def check(device, m, inputs, wanted):
    outputs = device.run(device.build(m.proto(), "--precision", "fp32"), inputs)
    for port, got, want in zip(m.graph.output, outputs, wanted, strict=True):
        assert_matches(got, want, m.descriptions[port.name])


def swish(x, alpha=1):
    return x / (1 + np.exp(-alpha * x))


def test_signed_shifts(device):
    m, inputs, wanted = Model(28), [], []
    for dtype in (np.int8, np.int64):
        bits = np.iinfo(dtype).bits
        x = np.array([[np.iinfo(dtype).min], [-5], [0], [77]], dtype)
        by = np.array([-1, 0, 1, bits - 1, bits, 100], dtype)
        operands = m.input(x.shape, dtype), m.input(by.shape, dtype)
        m.out("BitShift", *operands, direction="LEFT")
        m.out("BitShift", *operands, direction="RIGHT")
        inputs += [x, by]
        wanted += [x << by, x >> by]
    check(device, m, inputs, wanted)


def test_gates_blocks_and_causal_convolutions(device):
    m = Model(28)
    x, past, picture = m.input(["N", 4, "T"]), m.input(["N", 4, 2]), m.input([1, 2, 2, 2])
    weights = m.values(4, 1, 3)
    m.out("SwiGLU", x, x, alpha=0.5)
    m.out("SpaceToDepth", picture, blocksize=2, mode="CRD")
    m.out("CausalConvWithState", x, weights, None, past, activation="silu", outputs=2)
    x, past, picture = inputs = m.sample(SIZES)
    whole = np.concatenate([past, x], 2)
    sums = sum(whole[..., tap : tap + 5] * weights[:, :, tap] for tap in range(3))
    wanted = swish(x, 0.5) * x, picture.reshape(1, 8, 1, 1), swish(sums), whole[..., -2:]
    check(device, m, inputs, wanted)


def test_attention_in_a_window_of_a_padded_cache(device):
    m = Model(25)
    queries, keys, counts = m.input([2, 1, 3, 4]), m.input([2, 1, 7, 4]), m.input([2], np.int64)
    operands = queries, keys, keys, None, None, None, counts
    m.out("Attention", *operands, is_causal=1, left_window_size=2)
    queries, keys, counts = m.values(2, 1, 3, 4), m.values(2, 1, 7, 4), np.array([6, 2])
    behind = (counts.reshape(2, 1, 1, 1) - 3 + np.arange(3)[:, None]) - np.arange(7)
    weights = np.exp(queries @ keys.swapaxes(2, 3) / 2) * ((behind >= 0) & (behind <= 2))
    assert not weights[1, 0, 0].any()
    weights /= weights.sum(3, keepdims=True).clip(1e-30)
    check(device, m, [queries, keys, counts], [weights @ keys])


def test_linear_attention(device):
    m, wanted = Model(27), []
    operands = [m.input(["N", "T", size]) for size in (12, 6, 4)]
    operands += m.input(["N", 2, 3, 2]), m.input(["N", "T", 6]), m.input(["N", "T", 1])
    queries, keys, values, past, decay, beta = inputs = [x / 2 for x in m.sample(SIZES)]
    for gated, delta in product((False, True), repeat=2):
        rule = "_".join(["gated"] * gated + ["delta"] * delta) or "linear"
        how = {"q_num_heads": 4, "kv_num_heads": 2, "update_rule": rule, "outputs": 2}
        m.out("LinearAttention", *operands, **how)
        state, results = past, []
        for t in range(5):
            key, value = keys[:, t].reshape(2, 2, 3, 1), values[:, t].reshape(2, 2, 1, 2)
            if gated:
                state = np.exp(decay[:, t]).reshape(2, 2, 3, 1) * state
            if delta:
                value = beta[:, t, None, None] * (value - key.swapaxes(2, 3) @ state)
            state = state + key * value
            results.append((queries[:, t].reshape(2, 2, 2, 3) @ state).reshape(2, 8) / 3**0.5)
        wanted += [np.stack(results, 1), state]
    check(device, m, inputs, wanted)
