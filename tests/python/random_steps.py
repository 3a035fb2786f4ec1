"""The steps of a random graph. Each adds nodes that read x, or none if its shape does not suit."""

import math

import numpy as np
from onnx import TensorProto, helper

import random_sizes as sizes

STEPS = []


def step(weight=1):
    def register(add):
        STEPS.extend([add] * weight)
        return add

    return register


def resized(shape, axis, size):
    return [*shape[:axis], size, *shape[axis + 1 :]]


def strided(shape, strides):
    return [(size - 1) // stride + 1 for size, stride in zip(shape[2:], strides, strict=True)]


@step(4)
def conv(g, x, shape):
    channels = 3 <= len(shape) <= 5 and g.fixed(shape[1])
    if not channels:
        return
    groups = g.pick.choice([1, 1, 1, channels, 2 - channels % 2])
    taps, strides = g.each(shape, [1, 1, 3]), g.each(shape, [1, 1, 1, 2])
    dilations = g.each(shape, [1, 1, 1, 2])
    pads = [t // 2 * d for t, d in zip(taps, dilations, strict=True)] * 2
    window = {"group": groups, "strides": strides, "pads": pads, "dilations": dilations}
    for _ in range(g.pick.choice([1, 1, 2])):
        filters = groups * g.pick.choice([1, 2] if groups > 2 else [1, 5, 8, 16])
        weights = [filters, channels // groups, *taps]
        operands = x, g.floats(weights, math.prod(weights[1:]) ** -0.5), g.floats(filters)
        result = [shape[0], g.size(filters), *strided(shape, strides)]
        g.node("Conv", *operands, shape=result, **window)


@step()
def transposed_conv(g, x, shape):
    channels = 3 <= len(shape) <= 4 and g.fixed(shape[1])
    if not channels:
        return
    filters, taps, strides = g.pick.choice([3, 8]), g.each(shape, [3, 4]), g.each(shape, [1, 2, 3])
    before, after = g.each(shape, [0, 1]), g.each(shape, [0, 1])
    axes = zip(shape[2:], strides, taps, before, after, strict=True)
    result = [shape[0], g.size(filters), *((n - 1) * s + t - b - a for n, s, t, b, a in axes)]
    weights = g.floats([channels, filters, *taps], channels**-0.5)
    g.node("ConvTranspose", x, weights, shape=result, strides=strides, pads=before + after)


@step()
def pool(g, x, shape):
    if 3 <= len(shape) <= 5:
        op, strides = g.pick.choice(["MaxPool", "AveragePool"]), g.each(shape, [1, 2])
        window = {"kernel_shape": [3] * len(strides), "pads": [1, 1] * len(strides)}
        g.node(op, x, shape=[*shape[:2], *strided(shape, strides)], strides=strides, **window)


@step()
def resize(g, x, shape):
    if len(shape) != 4:
        return
    if g.pick.random() < 0.5:
        scales, mode = g.constant([1, 1, 2, 2], np.float32), g.pick.choice(["nearest", "linear"])
        g.node("Resize", x, "", scales, shape=[*shape[:2], 2 * shape[2], 2 * shape[3]], mode=mode)
        return
    wanted = [sizes.size_of(g, x, axis) for axis in range(2)]
    for _ in range(2):
        wanted.append(sizes.apply(g, "Add", sizes.below(g, sizes.number(g, 9)), sizes.number(g, 1)))
    result = [values for _, values in wanted]
    g.node("Resize", x, "", "", sizes.listed(g, wanted), shape=result, mode="linear")


@step()
def pad(g, x, shape):
    pads = [sizes.number(g, g.pick.choice([0, 0, 0, 1, 2])) for _ in shape * 2]
    if g.pick.random() < 0.5:
        pads[g.axis(pads)] = sizes.below(g, sizes.number(g, 4))
    result = [size + pads[i][1] + pads[len(shape) + i][1] for i, size in enumerate(shape)]
    g.node("Pad", x, sizes.listed(g, pads), shape=result, mode=g.pick.choice(["constant", "edge"]))


@step(3)
def unary(g, x, shape):
    op = g.pick.choice(["Relu", "Sigmoid", "Tanh", "Neg", "HardSwish", "LeakyRelu"])
    y = g.node(op, x, shape=shape)
    return g.node("Mul", x, y, shape=shape) if op == "Sigmoid" else y


@step(3)
def binary(g, x, shape):
    def broadcasts(other):
        pairs = zip(other[::-1], shape[::-1], strict=False)
        return len(other) <= len(shape) and all(((a == 1) | (a == b)).all() for a, b in pairs)

    constant = g.floats([g.pick.choice([1, 1, g.fixed(size) or 1]) for size in shape[1:]])
    operands = [x, g.pick.choice([constant, g.pick.choice(g.others(broadcasts))])]
    g.pick.shuffle(operands)
    return g.node(g.pick.choice(["Add", "Sub", "Mul", "Max"]), *operands, shape=shape)


@step(3)
def concat(g, x, shape):
    axis = g.pick.choice([1, g.axis(shape)])
    fitting = g.others(
        lambda other: (
            len(other) == len(shape) and np.array_equal(resized(other, axis, shape[axis]), shape)
        )
    )
    parts = [x, *g.pick.choices(fitting, k=g.pick.randint(1, 2))]
    g.pick.shuffle(parts)
    total = sum(g.shapes[part][axis] for part in parts)
    return g.node("Concat", *parts, axis=axis, shape=resized(shape, axis, total))


@step(2)
def slice_axis(g, x, shape):
    axis, stride = g.axis(shape), g.pick.choice([1, 1, 2, -1, -3])
    start = sizes.number(g, g.pick.randrange(-shape[axis].min(), shape[axis].min()))
    if g.pick.random() < 0.5:
        start = sizes.below(g, sizes.size_of(g, x, axis))
    end = sizes.number(g, g.pick.choice([2**63 - 1, 10**6]) if stride > 0 else -(2**63))
    counts = [len(range(n)[s::stride]) for n, s in zip(shape[axis], start[1], strict=True)]
    bounds = start[0], end[0], g.constant([axis]), g.constant([stride])
    return g.node("Slice", x, *bounds, shape=resized(shape, axis, np.array(counts)))


@step()
def transpose(g, x, shape):
    order = g.pick.sample(range(len(shape)), len(shape))
    g.node("Transpose", x, perm=order, shape=[shape[axis] for axis in order])


@step(2)
def reshape(g, x, shape):
    wanted, axis = [sizes.size_of(g, x, i) for i in range(len(shape))], g.axis(shape)
    if axis > 0 and len(shape) > 2 and g.pick.random() < 0.7:
        axis -= 1
        wanted[axis : axis + 2] = [sizes.apply(g, "Mul", *wanted[axis : axis + 2])]
    if len(wanted) < 6 and g.pick.random() < 0.6:
        factors = [n for n in range(1, 9) if not (wanted[axis][1] % n).any()]
        factor = sizes.number(g, g.pick.choice(factors))
        parts = [factor, sizes.apply(g, "Div", wanted[axis], factor)]
        wanted[axis : axis + 1] = g.pick.sample(parts, 2)
    result = [values for _, values in wanted]
    if g.pick.random() < 0.6:
        wanted[g.axis(wanted)] = sizes.number(g, -1)
    g.node("Reshape", x, sizes.listed(g, wanted), shape=result)


@step()
def tile(g, x, shape):
    repeats, axis = [sizes.number(g, 1)] * len(shape), g.axis(shape)
    repeats[axis] = sizes.apply(g, "Add", sizes.below(g, sizes.number(g, 3)), repeats[axis])
    result = resized(shape, axis, shape[axis] * repeats[axis][1])
    g.node("Tile", x, sizes.listed(g, repeats), shape=result)


@step()
def gather(g, x, shape):
    axis, stride = g.axis(shape), g.pick.randint(1, 3)
    end = g.node("Squeeze", sizes.size_of(g, x, axis)[0])
    indices = g.node("Range", g.constant(-1), end, g.constant(stride))
    result = resized(shape, axis, shape[axis] // stride + 1)
    g.node("Gather", x, indices, axis=axis, shape=result)


@step()
def reduce(g, x, shape):
    axes = sorted({g.axis(shape), g.axis(shape)})
    keep = len(shape) - len(axes) < 2 or g.pick.random() < 0.7
    result = [g.size(1) if i in axes else n for i, n in enumerate(shape) if keep or i not in axes]
    op = g.pick.choice(["ReduceMean", "ReduceMax"])
    g.node(op, x, axes=axes, keepdims=int(keep), shape=result)


@step()
def softmax(g, x, shape):
    return g.node("Softmax", x, axis=g.axis(shape), shape=shape)


@step()
def rank_or_sum(g, x, shape):
    axis = g.axis(shape)
    if g.pick.random() < 0.5:
        g.node("CumSum", x, g.constant(axis), reverse=g.pick.randrange(2), shape=shape)
        return
    k = sizes.apply(g, "Add", sizes.below(g, sizes.size_of(g, x, axis)), sizes.number(g, 1))
    g.node("TopK", x, k[0], axis=axis, outputs=2, shape=resized(shape, axis, k[1]))


@step(2)
def matmul(g, x, shape):
    depth = g.fixed(shape[-1])
    if depth and g.pick.random() < 0.7:
        width = g.pick.choice([1, 5, 8])
        weights = g.floats([depth, width], depth**-0.5)
        g.node("MatMul", x, weights, shape=[*shape[:-1], g.size(width)])
    elif shape[-2].max() <= 64:
        order = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
        squashed = g.node("Tanh", x, shape=shape)
        turned = g.node("Transpose", squashed, perm=order)
        g.node("MatMul", squashed, turned, shape=[*shape[:-1], shape[-2]])


@step(2)
def arithmetic_on_sizes(g, _x, _shape):
    name, values = sizes.expression(g, 4)
    g.integers[g.node("Identity", name)] = values


def chain(g, x, steps):
    for add in g.pick.choices(steps, k=g.pick.randint(1, 3)):
        x = add(g, x, g.shapes[x])
    return x


def branch(g, x, steps):
    """An If whose branches are chains of these steps. Both are valid in every run."""
    left, right = sizes.expression(g, 1), sizes.expression(g, 1)
    shapes = []

    def make_outputs():
        y = chain(g, x, steps)
        shapes.append(g.shapes[y])
        return [y]

    branches = {name: g.subgraph([], make_outputs) for name in ("then_branch", "else_branch")}
    result = list(np.where(left[1] < right[1], *shapes))
    return g.node("If", g.node("Less", left[0], right[0]), shape=result, **branches)


@step()
def branch_to_any_shape(g, x, _shape):
    branch(g, x, [unary, binary, concat, slice_axis, branch_in_place])


def branch_in_place(g, x, _shape):
    return branch(g, x, [unary, binary, softmax])


@step()
def loop(g, x, shape):
    trips, (trip, go_on, state) = sizes.below(g, sizes.number(g, 4)), [g.name() for _ in range(3)]
    arguments = [
        helper.make_tensor_value_info(trip, TensorProto.INT64, []),
        helper.make_tensor_value_info(go_on, TensorProto.BOOL, []),
        helper.make_tensor_value_info(state, TensorProto.FLOAT, None),
    ]

    def make_outputs():
        g.shapes[state] = shape
        y = chain(g, state, [unary, binary, softmax, branch_in_place])
        y = g.node("Sub", y, g.node("Cast", trip, to=TensorProto.FLOAT))
        return [g.node("Identity", go_on), g.node("Tanh", y)]

    body = g.subgraph(arguments, make_outputs)
    g.node("Loop", g.node("Squeeze", trips[0]), g.constant(True, bool), x, body=body, shape=shape)
