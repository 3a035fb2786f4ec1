"""Seeded random nests of branches, loops and sequences over tensors of any number of rows."""

import random

import numpy as np

from control_models import ROWS, as_float, body, branch, give, loop, rows, total
from onnx_support import Model


class Nest:
    """`seen` lists the [?, 3] tensors in scope, and `counts` the small integer scalars."""

    def __init__(self, chance, g, seen, counts, depth):
        self.chance, self.g, self.depth = chance, g, depth
        self.seen, self.counts = list(seen), list(counts)

    def within(self, g, seen=(), counts=()):
        inner = Nest(self.chance, g, [*self.seen, *seen], [*self.counts, *counts], self.depth - 1)
        inner.grow(self.chance.randint(0, 3))
        return inner

    def grow(self, steps):
        makers = [self.mixed, self.joined, self.cut, self.filtered, self.multiplied]
        if self.depth:
            makers += [self.branched, self.looped, self.collected, self.scanned] * 2
        for _ in range(steps):
            self.seen += self.chance.choice(makers)()

    def tensor(self):
        return self.chance.choice(self.seen[-3:] if self.chance.random() < 0.7 else self.seen)

    def count(self):
        kind = self.chance.randrange(4)
        if kind == 0:
            return self.g.operand(self.chance.randrange(3))
        if kind == 1:
            return self.g.op("Mod", rows(self.g, self.tensor()), 3)
        return self.chance.choice(self.counts)

    def condition(self):
        if self.chance.random() < 0.3:
            return self.g.op("Greater", total(self.g, self.tensor()), 0.0)
        return self.g.op(self.chance.choice(["Less", "Equal"]), self.count(), self.count())

    def small(self, x):
        """Small whole numbers are exact, so every runtime takes the same branches."""
        return self.g.op("Mod", x, 7.0, fmod=1)

    def row(self):
        return self.g.op("ReduceSum", self.tensor(), [0])

    def mixed(self):
        x = self.g.op("Sub", self.tensor(), as_float(self.g, self.count()))
        return [self.small(self.g.op("Add", x, self.row()))]

    def multiplied(self):
        weights = np.float32(self.chance.choices(range(-2, 3), k=9)).reshape(3, 3)
        return [self.small(self.g.op("MatMul", self.tensor(), weights))]

    def joined(self):
        both = self.g.op("Concat", self.tensor(), self.tensor(), axis=0)
        return [self.g.op("Slice", both, [0], [9])]

    def cut(self):
        return [self.g.op("Slice", self.tensor(), self.g.op("Unsqueeze", self.count(), [0]), [99])]

    def filtered(self):
        x = self.tensor()
        kept = self.g.op("Greater", self.g.op("Gather", x, 0, axis=1), -2.0)
        return [self.g.op("Compress", x, kept, axis=0)]

    def branched(self):
        def way(g):
            inner = self.within(g)
            return [inner.tensor(), inner.tensor(), inner.count()]

        *tensors, count = branch(self.g, self.condition(), way, way)
        self.counts.append(count)
        return tensors

    def looped(self):
        def trip(g, i, go_on, *state):
            inner = self.within(g, state, [i])
            go_on = inner.condition() if self.chance.random() < 0.3 else go_on
            return [go_on, inner.tensor(), inner.tensor(), inner.row()]

        start = self.condition() if self.chance.random() < 0.3 else True
        *state, stack = loop(self.g, self.count(), start, [self.tensor(), self.tensor()], trip)
        return [*state, self.g.op("Reshape", stack, [-1, 3])]

    def collected(self):
        def trip(g, i, go_on, parts):
            return [go_on, g.op("SequenceInsert", parts, self.within(g, [], [i]).tensor())]

        start = self.g.op("SequenceConstruct", self.tensor())
        parts = loop(self.g, self.count(), True, [start], trip, [None])
        return [self.g.op("ConcatFromSequence", parts, axis=0)]

    def scanned(self):
        def step(g, state, row):
            inner = self.within(g, [state, g.op("Unsqueeze", row, [0])])
            return [inner.row(), g.op("Squeeze", inner.row(), [0])]

        graph = body(step, ([1, 3], np.float32), ([3], np.float32))
        for port, like in zip(graph.output, graph.input, strict=True):
            port.type.CopyFrom(like.type)
        x = self.g.op("Concat", self.tensor(), self.row(), axis=0)  # ONNX Runtime needs a row
        way = {"scan_input_directions": [self.chance.randrange(2)]}
        results = self.g.op("Scan", self.row(), x, outputs=2, body=graph, num_scan_inputs=1, **way)
        return [self.small(y) for y in results]


def random_nest(seed):
    """A model, and some sets of inputs."""
    m = Model(18)
    nest = Nest(random.Random(seed), m, [m.input(ROWS)], [m.input([], np.int64)], depth=2)
    nest.grow(3)
    give(m, *nest.seen[-3:])
    return m, [
        [m.values(n, 3, dtype=np.int8).astype(np.float32), np.array(count)]
        for n, count in [(2, 2), (1, 0), (4, 1)]
    ]
