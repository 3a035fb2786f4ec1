"""Models with branches, loops, sequences and run-time axes. Each gives its sets of inputs."""

import itertools

import numpy as np
from onnx import TensorProto, helper

from onnx_support import Model

MODELS = {}
ROWS = ["N", 3]
TRUTHS = [np.array(True), np.array(False)]


def model(opset=18):
    def register(build):
        MODELS[build.__name__] = (build, opset)
        return build

    return register


class Body(Model):
    """A subgraph, whose names differ from those of every other."""

    numbers = itertools.count()

    def __init__(self):
        super().__init__()
        self.prefix = f"g{next(self.numbers)}_"


def body(build, *inputs):
    """`build` takes a Body and its inputs, which are (shape, dtype), and returns its results."""
    g = Body()
    results = build(g, *(g.input(*port) for port in inputs))
    for result in results if isinstance(results, list) else [results]:
        g.out("Identity", result)
    return g.graph


FLOATS, INTEGERS = (None, np.float32), (None, np.int64)


def branch(m, condition, then, otherwise):
    graphs = {"then_branch": body(then), "else_branch": body(otherwise)}
    return m.op("If", condition, outputs=len(graphs["then_branch"].output), **graphs)


def loop(m, limit, start, state, trip, kinds=None):
    """`trip` takes a Body, the trip number, the condition and the state. None is a sequence."""
    kinds = kinds or [FLOATS] * len(state)
    graph = body(trip, ([], np.int64), ([], np.bool_), *(kind or FLOATS for kind in kinds))
    for port in (port for port, kind in zip(graph.input[2:], kinds, strict=True) if not kind):
        port.CopyFrom(helper.make_tensor_sequence_value_info(port.name, TensorProto.FLOAT, None))
    return m.op("Loop", limit, start, *state, outputs=len(graph.output) - 1, body=graph)


def give(m, *results):
    for result in results:
        m.out("Identity", result)


def rows(g, x):
    return g.op("Gather", g.op("Shape", x), 0)


def total(g, x):
    return g.op("ReduceSum", x, keepdims=0)


def as_float(g, x):
    return g.op("Cast", x, to=TensorProto.FLOAT)


def counted(m, counts=(3, 0, 1, 5)):
    return [[m.values(2 + i % 2, 3), np.array(count)] for i, count in enumerate(counts)]


@model()
def branches_of_different_sizes(m):
    x, c = m.input(ROWS), m.input([], np.bool_)
    y, z = branch(
        m,
        c,
        lambda g: [g.op("Concat", x, x, axis=0), x],
        lambda g: [g.op("MatMul", x, m.values(3, 5)), g.operand(m.values(1, 3))],
    )
    give(m, m.op("Relu", y), m.op("Shape", y), m.op("Add", z, x))
    return [[m.values(n, 3), truth] for n in (2, 1) for truth in TRUTHS]


@model()
def nested_branches(m):
    x, first, second = m.input(ROWS), m.input([1], np.bool_), m.input([], np.bool_)

    def inner(g):
        y = g.op("Exp", x)
        return branch(g, second, lambda h: h.op("Add", x, y), lambda h: h.op("Transpose", y))

    give(m, branch(m, first, inner, lambda g: branch(g, second, lambda h: x, inner)))
    return [[m.values(2, 3), a.reshape(1), b] for a in TRUTHS for b in TRUTHS]


@model()
def branch_that_suits_only_some_shapes(m):
    x = m.input(ROWS)
    is_two = m.op("Equal", rows(m, x), 2)
    give(m, branch(m, is_two, lambda g: g.op("Reshape", x, [1, 6]), lambda g: g.op("Neg", x)))
    return [[m.values(n, 3)] for n in (2, 5, 2, 1)]


@model()
def branches_of_different_ranks(m):
    x = m.input(ROWS)
    is_one = m.op("Equal", rows(m, x), 1)
    y = branch(m, is_one, lambda g: g.op("Squeeze", x, [0]), lambda g: x)
    give(m, m.op("Reshape", m.op("Softmax", y, axis=0), [-1]), m.op("Shape", y))
    return [[m.values(n, 3)] for n in (1, 4)]


@model()
def counted_loop(m):
    x, count = m.input(ROWS), m.input([], np.int64)

    def trip(g, i, go_on, h, weights):
        h = g.op("Tanh", g.op("Add", g.op("MatMul", h, weights), x))
        return [go_on, h, weights, g.op("Mul", h, as_float(g, i))]

    h, _, stack = loop(m, count, True, [x, m.values(3, 3)], trip)
    give(m, h, total(m, stack), rows(m, stack))
    return counted(m, (3, 0, 1, -2, 5))


@model()
def loop_until_the_data_says(m):
    x, start = m.input(ROWS), m.input([], np.bool_)

    def trip(g, i, go_on, y):
        y = g.op("Mul", y, 2.0)
        return [g.op("Less", total(g, g.op("Abs", y)), 100.0), y, i]

    give(m, *loop(m, None, start, [x], trip))
    return [[m.values(2, 3) * scale, TRUTHS[way]] for scale, way in [(1, 0), (99, 0), (1, 1)]]


@model()
def state_that_swaps_and_grows(m):
    x, count = m.input(ROWS), m.input([], np.int64)

    def trip(g, i, go_on, a, b, all_so_far):
        return [go_on, b, a, g.op("Concat", all_so_far, g.op("Add", a, as_float(g, i)), axis=0)]

    give(m, *loop(m, count, True, [x, m.op("Neg", x), x], trip))
    return counted(m)


@model()
def state_that_changes_rank(m):
    x, count = m.input(ROWS), m.input([], np.int64)
    y = loop(m, count, True, [1.0], lambda g, i, go_on, y: [go_on, g.op("Add", y, x)])
    give(m, m.op("Mul", y, x))
    return counted(m)


@model()
def nested_loops_with_a_branch(m):
    x, count = m.input(ROWS), m.input([], np.int64)

    def outer(g, i, go_on, y):
        def inner(h, k, again, z):
            is_even = h.op("Equal", h.op("Mod", h.op("Add", i, k), 2), 0)
            z = branch(h, is_even, lambda a: a.op("Add", z, x), lambda a: a.op("Mul", z, y))
            return [again, h.op("Sin", z), k]

        z, numbers = loop(g, g.op("Add", i, 1), True, [y], inner)
        return [go_on, z, total(g, numbers)]

    give(m, *loop(m, count, True, [x], outer))
    return counted(m)


@model()
def loop_with_sizes_from_the_data(m):
    x = m.input(ROWS)

    def trip(g, i, go_on, kept):
        row = g.op("Gather", x, i)
        found = g.op("Compress", row, g.op("Greater", row, 0.0), axis=0)
        head = g.op("Slice", x, [0], g.op("Unsqueeze", i, [0]))
        return [go_on, g.op("Concat", kept, found, axis=0), total(g, head)]

    give(m, *loop(m, rows(m, x), True, [np.zeros(0, np.float32)], trip))
    return [[m.values(4, 3)], [-np.ones((2, 3), np.float32)], [m.values(1, 3)]]


def running_sum(g, state, a, b):
    state = g.op("Add", state, g.op("Mul", a, b))
    return [state, state, g.op("Sub", a, b)]


@model()
def scan_in_both_directions(m):
    x, y = m.input(ROWS), m.input([3, "N"])
    ways = {
        "scan_input_axes": [0, -1],
        "scan_input_directions": [1, 0],
        "scan_output_axes": [1, 0],
        "scan_output_directions": [0, 1],
    }
    graph = body(running_sum, *[([3], np.float32)] * 3)
    m.out("Scan", m.values(3), x, y, outputs=3, body=graph, num_scan_inputs=2, **ways)
    return [[m.values(n, 3), m.values(3, n)] for n in (4, 1, 2)]


@model(8)
def scan_of_a_batch(m):
    ports = [m.input(["B"], np.int64), m.input(["B", 3]), *(m.input(["B", "T", 3]) for _ in "ab")]
    graph = body(running_sum, *[([3], np.float32)] * 3)
    m.out("Scan", *ports, outputs=3, body=graph, num_scan_inputs=2, directions=[0, 1])
    return [
        [np.array(lengths), m.values(len(lengths), 3), *m.values(2, len(lengths), 4, 3)]
        for lengths in ([4, 2, 1], [3])
    ]


@model()
def sequence_edits(m):
    x, at = m.input(ROWS), m.input([], np.int64)
    parts = m.op("SequenceConstruct", x, m.op("Concat", x, x, axis=0), m.values(1, 3))
    longer = m.op("SequenceInsert", parts, m.op("Neg", x), at)
    shorter = m.op("SequenceErase", m.op("SequenceErase", longer), 0)
    m.out("SequenceAt", parts, at)
    m.out("SequenceLength", longer)
    m.out("ConcatFromSequence", shorter, axis=0)
    graph = body(scaled, FLOATS, INTEGERS)
    graph.output[0].type.tensor_type.elem_type = TensorProto.FLOAT
    mapped = m.op("SequenceMap", parts, at, body=graph)
    m.out("ConcatFromSequence", mapped, axis=-2)
    return counted(m, (0, 2, -1, -2))


def scaled(g, x, factor):
    return g.op("Mul", x, as_float(g, factor))


@model()
def splits_to_sequences(m):
    x, at = m.input(ROWS), m.input([], np.int64)
    by_row = m.op("SplitToSequence", x, keepdims=0)
    m.out("SequenceAt", by_row, at)
    m.out("SequenceLength", by_row)
    m.out("ConcatFromSequence", by_row, axis=1, new_axis=1)
    m.out("SequenceAt", m.op("SplitToSequence", x, 2, axis=1), at)
    m.out("SequenceAt", m.op("SplitToSequence", x, [1, 2], axis=-1), at)
    return counted(m, (0, 1, -1))


@model()
def splits_of_any_length(m):
    x, sizes, c = m.input(ROWS), m.input(["K"], np.int64), m.input([], np.bool_)

    def by(split):
        return lambda g: g.op("SplitToSequence", x, split)

    for parts in (by(2)(m), by(sizes)(m), branch(m, c, by(sizes), by(3))):

        def trip(g, i, go_on, parts=parts):
            return [go_on, g.op("ReduceSum", g.op("SequenceAt", parts, i), [0])]

        give(m, loop(m, m.op("SequenceLength", parts), True, [], trip))
        m.out("SequenceAt", parts, -1)
        m.out("ConcatFromSequence", parts, axis=0)
    m.out("ConcatFromSequence", m.op("SplitToSequence", x), axis=1)
    lists = [[1], [2, 0, 3], [3, 1], [4, 3]]
    return [[m.values(sum(s), 3), np.array(s), TRUTHS[i % 2]] for i, s in enumerate(lists)]


@model()
def slices_by_offsets(m):
    x, offsets = m.input(ROWS), m.input(["K"], np.int64)

    def trip(g, i, go_on):
        def offset(k):
            return g.op("Slice", offsets, g.op("Add", i, [k]), g.op("Add", i, [k + 1]))

        return [go_on, total(g, g.op("Slice", x, offset(0), offset(1), [0]))]

    give(m, loop(m, m.op("Sub", rows(m, offsets), 1), True, [], trip))
    return [[m.values(5, 3), np.array(some)] for some in ([0, 2, 2, 5], [1, 4])]


@model()
def sequences_filled_by_loops(m):
    x, count = m.input(ROWS), m.input([], np.int64)

    def trip(g, i, go_on, even, uneven):
        head = g.op("Slice", x, [0], g.op("Unsqueeze", i, [0]))
        even = g.op("SequenceInsert", even, scaled(g, x, i))
        return [go_on, even, g.op("SequenceInsert", uneven, head)]

    for limit in (count, 3):
        start = [m.op("SequenceConstruct", x), m.op("SequenceConstruct", x)]
        even, uneven = loop(m, limit, True, start, trip, [None, None])
        m.out("ConcatFromSequence", even, axis=1, new_axis=1)
        m.out("SequenceAt", even, -1)
        m.out("ConcatFromSequence", uneven, axis=0)
    return counted(m)


@model()
def optionals(m):
    x, c = m.input(ROWS), m.input([], np.bool_)
    kind = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
    maybe = branch(m, c, lambda g: g.op("Optional", x), lambda g: g.op("Optional", type=kind))
    is_there = m.out("OptionalHasElement", maybe)
    taken = branch(
        m, is_there, lambda g: g.op("OptionalGetElement", maybe), lambda g: g.operand([1.0])
    )
    give(m, m.op("Add", taken, x))
    return [[m.values(2, 3), truth] for truth in TRUTHS]


@model()
def run_time_axes(m):
    x, axes = m.input(["N", 3, 4]), m.input([2], np.int64)
    m.out("ReduceMax", x, axes)
    m.out("ReduceSum", x, axes, keepdims=0)
    m.out("Squeeze", m.op("ReduceMean", x, axes), axes)
    m.out("Unsqueeze", x, axes)
    m.out("Slice", x, [1, -1], [9, 0], axes, [1, -1])
    m.out("Pad", x, [1, 0, 0, 2], 7.0, axes)
    m.out("CumSum", x, m.op("Gather", axes, 0))
    return [[m.values(2, 3, 4), np.array(pair)] for pair in ([0, 1], [-1, 0], [2, -2])]


@model()
def any_number_of_axes(m):
    x, axes = m.input(ROWS), m.input(["K"], np.int64)
    m.out("ReduceMax", x, axes)
    m.out("Shape", m.op("ReduceSum", x, axes, keepdims=0, noop_with_empty_axes=1))
    return [[m.values(2, 3), np.array(some, np.int64)] for some in ([], [-1], [0], [1, 0])]


@model()
def shapes_of_any_length(m):
    x, shape = m.input([3]), m.input(["K"], np.int64)
    spread = m.op("Add", m.op("Expand", x, shape), m.op("ConstantOfShape", shape))
    give(m, m.op("Shape", spread), m.op("Flatten", spread, axis=-1))
    m.out("Slice", m.values(4, 5), m.op("Slice", shape, [-2], [9]), [9, 4])
    return [[m.values(3), np.array(some)] for some in ([2, 3], [2, 1, 1], [1, 2, 2, 3])]
