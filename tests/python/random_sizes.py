"""Random arithmetic on sizes, as exporters write it. Each result comes with its plain values."""

import numpy as np
from onnx import TensorProto

ARITHMETIC = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Min": np.minimum,
    "Max": np.maximum,
    "Mod": np.mod,
    "Div": lambda x, y: np.fix(x / y).astype(np.int64),
}
ROUNDINGS = {"Floor": np.floor, "Ceil": np.ceil}


def size_of(g, x, axis):
    return g.node("Gather", g.node("Shape", x), g.constant([axis])), g.shapes[x][axis]


def number(g, value):
    return g.constant([value]), g.size(value)


def apply(g, op, left, right):
    return g.node(op, left[0], right[0]), ARITHMETIC[op](left[1], right[1])


def leaf(g):
    chance = g.pick.random()
    if chance < 0.05:
        return "count", g.counts
    if chance < 0.35:
        return number(g, g.pick.randint(-3, 7))
    x = g.pick.choice(list(g.shapes))
    return size_of(g, x, g.axis(g.shapes[x]))


def through_floats(g, operand):
    op, scale = g.pick.choice(list(ROUNDINGS)), np.float32(g.pick.choice([0.5, 0.25, 1.5, 2, 0.7]))
    real = g.node("Cast", operand[0], to=TensorProto.FLOAT)
    rounded = g.node(op, g.node("Mul", real, g.constant(scale, np.float32)))
    values = ROUNDINGS[op](operand[1].astype(np.float32) * scale).astype(np.int64)
    return g.node("Cast", rounded, to=TensorProto.INT64), values


def expression(g, depth=3):
    if depth == 0 or g.pick.random() < 0.15:
        return leaf(g)
    left, op = expression(g, depth - 1), g.pick.choice([*ARITHMETIC, "Where", "Cast"])
    if op == "Cast":
        return through_floats(g, left)
    right = expression(g, g.pick.randrange(depth))
    if op == "Where":
        other = leaf(g)
        chosen = g.node("Where", g.node("Less", left[0], right[0]), left[0], other[0])
        return chosen, np.where(left[1] < right[1], left[1], other[1])
    divides_by_zero = op in ("Div", "Mod") and not right[1].all()
    too_large = op == "Mul" and np.abs(left[1] * right[1]).max() > 2**20
    return apply(g, "Add" if divides_by_zero or too_large else op, left, right)


def below(g, limit):
    """An expression from 0 to limit - 1."""
    return apply(g, "Mod", expression(g, 2), limit)


def listed(g, sizes):
    return g.node("Concat", *(name for name, _ in sizes), axis=0)
