"""On the CPU a large batch passes through a run of layers a slice at a time."""

import numpy as np
import pytest

import cli_models
import support
from onnx_support import Model, reference

# With one thread, the first is cut into slices of unequal size, and the second into single images.
BATCH, CHANNELS, SIDE = 5, 16, 72
SHAPE, LARGER = [BATCH, CHANNELS, SIDE, SIDE], [3, CHANNELS, 160, 161]
THREADS_THAT_TAKE_IT_WHOLE = 32


def conv(m, x, taps=1, groups=1, channels=CHANNELS, filters=CHANNELS):
    weights = m.values(filters, channels // groups, taps, taps) / (taps * 4), m.values(filters)
    return m.op("Conv", x, *weights, pads=[taps // 2] * 4, group=groups)


def run(cpu, engine, inputs, folder, threads):
    files = [cli_models.npy(folder, x, f"x{i}.npy") for i, x in enumerate(inputs)]
    support.succeeded(cpu.ingot("run", engine, *files, "-o", folder, "--threads", threads))
    return support.load_outputs(folder)


def check(cpu, m, engine, inputs, folder):
    sliced, whole = (run(cpu, engine, inputs, folder, n) for n in (1, THREADS_THAT_TAKE_IT_WHOLE))
    for got, same, wanted in zip(sliced, whole, reference(m.proto(), inputs), strict=True):
        assert support.relative_error(got, wanted) < 1e-5
        assert np.array_equal(got, same)


def with_an_output_between(m, x):
    return m.out("Relu", conv(m, x))


def side_by_side(m, x):
    both = m.op("Concat", conv(m, x), m.op("Relu", conv(m, x, 3)), axis=1)
    return conv(m, both, channels=2 * CHANNELS)


def pooled_and_enlarged(m, x):
    pooled = m.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    return m.op("Resize", conv(m, pooled), None, [1.0, 1, 2, 2], mode="linear")


def cut(m, x, start, end, step=1):
    return m.op("Slice", x, [start], [end], [0], [step])


def rolled(m, x):
    return m.op("Concat", conv(m, cut(m, x, 1, BATCH)), conv(m, cut(m, x, 0, 1)), axis=0)


def numbered(m, x):
    count = m.op("Cast", m.op("Gather", m.op("Shape", x), 0), to=1)
    return m.op("Add", x, m.op("Reshape", m.op("Range", 0.0, count, 1.0), [-1, 1, 1, 1]))


def through_another_batch(m, x):
    return m.op("Reshape", conv(m, m.op("Reshape", x, [2 * BATCH, CHANNELS, -1, SIDE])), SHAPE)


def attention(m, x, bias=None):
    scores = m.op("MatMul", conv(m, x), m.op("Transpose", conv(m, x), perm=[0, 1, 3, 2]))
    scores = m.op("Mul", scores, 0.01)
    return m.op("MatMul", m.op("Softmax", m.op("Add", scores, bias) if bias else scores), x)


MIDDLES = {
    "attention": attention,
    "attention with a mask for each image": lambda m, x: attention(
        m, x, m.operand(m.values(BATCH, 1, 1, SIDE))
    ),
    "attention with a computed bias": lambda m, x: attention(m, x, conv(m, x)),
    "a residual": lambda m, x: m.op("Add", conv(m, conv(m, x, 3)), x),
    "a chain": lambda m, x: conv(m, conv(m, x, 3, groups=CHANNELS)),
    "few filters": lambda m, x: conv(m, conv(m, x, 3, filters=2), channels=2),
    "a concatenation": side_by_side,
    "a pool and a resize": pooled_and_enlarged,
    "a softmax over rows": lambda m, x: m.op("Softmax", x, axis=3),
    "an output": with_an_output_between,
    "a second input": lambda m, x: m.op("Mul", x, m.input(SHAPE)),
    "a constant for each image": lambda m, x: m.op("Mul", x, m.values(BATCH, 1, 1, 1)),
    "a gate for each image": lambda m, x: m.op("Mul", x, m.op("GlobalAveragePool", x)),
    # In the rest an image's result depends on others, or on its place.
    "the images reversed": lambda m, x: m.op("Add", x, cut(m, x, -1, -BATCH - 1, -1)),
    "the images rolled": rolled,
    "the images gathered": lambda m, x: m.op("Gather", x, [4, 0, 3, 3, 1]),
    "the last image for all": lambda m, x: m.op("Sub", x, cut(m, x, BATCH - 1, BATCH)),
    "the mean of the batch": lambda m, x: m.op("Sub", x, m.op("ReduceMean", x, axes=[0])),
    "a softmax over images": lambda m, x: m.op("Softmax", x, axis=0),
    "the images' numbers": numbered,
    "another batch": through_another_batch,
    "the images mixed": lambda m, x: m.op(
        "Reshape", m.op("Transpose", x, perm=[1, 0, 2, 3]), SHAPE
    ),
}


@pytest.mark.parametrize("middle", MIDDLES)
@pytest.mark.parametrize("batch", [BATCH, "n"])
def test_slices_give_the_results_of_the_whole_batch(cpu, tmp_path, middle, batch):
    m = Model()
    early = m.op("Relu", conv(m, m.input([batch, *SHAPE[1:]])))
    y = MIDDLES[middle](m, conv(m, m.op("Relu", conv(m, early))))
    m.out("Add", conv(m, m.op("Relu", conv(m, y))), early)
    check(cpu, m, cpu.build(m.proto()), m.sample({"n": BATCH}), tmp_path)


def stack_of_layers():
    m = Model()
    x = m.input(["n", CHANNELS, "h", "w"])
    for taps in 1, 3, 1:
        x = m.op("Relu", conv(m, x, taps))
    m.out("Tanh", conv(m, x))
    return m


def test_one_engine_slices_each_shape_in_its_own_way(cpu, tmp_path):
    m = stack_of_layers()
    engine = cpu.build(m.proto())
    for n, _, h, w in SHAPE, LARGER, [1, CHANNELS, 160, 161], [203, CHANNELS, 12, 12]:
        check(cpu, m, engine, m.sample({"n": n, "h": h, "w": w}), tmp_path)


def test_the_tensors_between_the_layers_take_the_room_of_one_slice(cpu, tmp_path):
    m = stack_of_layers()
    engine, reports = cpu.build(m.proto()), []
    for n in 1, 3:
        x = cli_models.npy(tmp_path, m.sample({"n": n, "h": LARGER[2], "w": LARGER[3]})[0])
        reports.append(
            cli_models.report(cpu, "bench", engine, x, "--threads", 1, "--duration", 0.01)
        )
    assert reports[1]["activation_bytes"] == reports[0]["activation_bytes"]


def test_a_profile_times_each_layer_on_the_whole_batch(cpu, tmp_path):
    m = stack_of_layers()
    inputs = m.sample({"n": BATCH, "h": SIDE, "w": SIDE})
    words = cpu.build(m.proto()), cli_models.npy(tmp_path, inputs[0]), "-o", tmp_path, "--profile"
    report = cli_models.report(cpu, "bench", *words, "--threads", 1, "--duration", 0.01)
    assert all(layer["ms"] > 0 and layer["shape"][0] == BATCH for layer in report["layers"])
    (got,) = support.load_outputs(tmp_path)
    assert support.relative_error(got, reference(m.proto(), inputs)[0]) < 1e-5
