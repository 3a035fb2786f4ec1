"""Control flow that cannot be built, or cannot run on its inputs, says why."""

import numpy as np
import pytest
from onnx import TensorProto

import support
from control_models import FLOATS, ROWS, body, branch, give, loop, rows
from onnx_support import Model


def unknown_operator(m, x, c):
    return branch(m, c, lambda g: g.op("Bernoulli", x, name="coin"), lambda g: x)


def unknown_name(m, x, c):
    return branch(m, c, lambda g: g.op("Neg", "absent"), lambda g: x)


def two_types(m, x, c):
    return branch(m, c, lambda g: g.op("Cast", x, to=TensorProto.INT32), lambda g: x)


def too_deep(m, x, c, depth=33):
    return branch(m, c, lambda g: too_deep(g, x, c, depth - 1), lambda g: x) if depth else x


def missing_result(m, x, c):
    graph = body(lambda g: x)
    return m.op("If", c, outputs=2, then_branch=graph, else_branch=graph)[1]


def endless(m, x, c):
    return loop(m, None, None, [x], lambda g, i, go_on, y: [go_on, g.op("Neg", y)])


def changing_type(m, x, c):
    return loop(m, 3, c, [x], lambda g, i, go_on, y: [go_on, g.op("Cast", y, to=TensorProto.INT8)])


def uneven_scan(m, x, c):
    graph = body(lambda g, a, b: a, FLOATS, FLOATS)
    return m.op("Scan", m.values(2, 1), m.values(3, 1), body=graph, num_scan_inputs=2)


UNBUILDABLE = {
    "Bernoulli: 1 node: 'coin'": unknown_operator,
    "'absent', which nothing defines": unknown_name,
    "different types, int32 and float32": two_types,
    "nested more than": too_deep,
    "'then_branch' has 1 outputs, and must have 2": missing_result,
    "attribute 'then_branch' is missing": lambda m, x, c: m.op("If", c),
    "it never ends": endless,
    "starts as float32, and the body makes it int8": changing_type,
    "the scan inputs differ in length": uneven_scan,
    "is a sequence, and must be a tensor": lambda m, x, c: m.op("Neg", pair(m, x)),
    "is a tensor, and must be a sequence": lambda m, x, c: m.op("SequenceAt", x, 0),
    "outside the sequence": lambda m, x, c: m.op("SequenceAt", pair(m, x), 2),
    "the optional is empty": lambda m, x, c: m.op("OptionalGetElement", m.op("Optional")),
    "no tensors to join": lambda m, x, c: m.op("ConcatFromSequence", m.op("SequenceEmpty"), axis=0),
}


def pair(m, x):
    return m.op("SequenceConstruct", x, x)


@pytest.mark.parametrize("words", UNBUILDABLE)
def test_build_is_refused(refuses, words):
    m = Model(18)
    give(m, UNBUILDABLE[words](m, m.input(ROWS), m.input([], np.bool_)))
    refuses(m.proto(), words)


def misfit_branch(m, x, n):
    def misfit(g):
        return g.op("Add", g.op("Transpose", x), m.values(4, 1), name="culprit")

    return branch(m, m.op("Greater", n, 1), misfit, lambda g: x)


def uneven_stack(m, x, n):
    def trip(g, i, go_on):
        return [go_on, g.op("Slice", x, [0], g.op("Unsqueeze", i, [0]))]

    return loop(m, n, True, [], trip)


def undeclared_rank(m, x, n):
    return branch(m, m.op("Equal", n, rows(m, x)), lambda g: g.op("Reshape", x, [-1]), lambda g: x)


def split(m, x, sizes):
    """The number of sizes depends on the shape of x."""
    sizes = m.op("Expand", sizes, m.op("Shape", x, end=1))
    return m.op("SequenceAt", m.op("SplitToSequence", x, sizes), 0)


def axes(m, n):
    return m.op("Concat", [0], m.op("Unsqueeze", n, [0]), axis=0)


# A model of x and n, which runs where n is 1, and the n with which it cannot.
UNRUNNABLE = {
    "culprit": (misfit_branch, 2),
    "Loop": (uneven_stack, 2),
    "rank 1 here": (undeclared_rank, 2),
    "outside the sequence": (lambda m, x, n: m.op("SequenceAt", pair(m, x), n), -3),
    "do not add up": (split, 2),
    "negative size": (split, -1),
    "an axis is out of range": (lambda m, x, n: m.op("CumSum", x, n), 2),
    "an axis is listed twice": (lambda m, x, n: m.op("ReduceSum", x, axes(m, n)), -2),
}


@pytest.mark.parametrize("words", UNRUNNABLE)
def test_run_is_refused(cpu, tmp_path, words):
    build, bad = UNRUNNABLE[words]
    m = Model(18)
    give(m, build(m, m.input(ROWS), m.input([], np.int64)))
    engine = cpu.build(m.proto())
    files = [tmp_path / "x.npy", tmp_path / "n.npy"]
    np.save(files[0], m.values(2, 3))
    cpu.run(engine, [files[0], np.array(1)])
    np.save(files[1], np.array(bad))
    support.assert_fails(cpu.ingot("run", engine, *files, "-o", tmp_path / "out"), words)
    assert not support.load_outputs(tmp_path / "out")
