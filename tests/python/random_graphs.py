"""Seeded random models that mix layouts, views, sharing and fusion as no real one does.

A model is made for several runs at once. A size is an array of its value in each run, and a shape
is a list of sizes, so the model is valid for all of the runs whichever sizes are dynamic.
"""

import math
import random

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import random_steps

RUNS = 3
MOST_ELEMENTS = 40_000


class RandomGraph:
    def __init__(self, seed):
        self.pick, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.nodes, self.constants, self.node_count = [], [], 0
        self.shapes = {"x": self.input_shape()}
        self.integers = {}  # results of arithmetic on sizes, and their plain values
        self.counts = np.array([self.pick.randint(0, 4) for _ in range(RUNS)])
        for _ in range(self.pick.randint(6, 20)):
            names = list(self.shapes)
            x = names[-1] if self.pick.random() < 0.7 else self.pick.choice(names)
            if math.prod(self.shapes[x]).max() <= MOST_ELEMENTS:
                self.pick.choice(random_steps.STEPS)(self, x, self.shapes[x])
        last = list(self.shapes)[-1]
        random_steps.unary(self, last, self.shapes[last])
        made = list(self.shapes)[1:]
        self.outputs = list(dict.fromkeys([made[-1], *self.pick.choices(made, k=2)]))
        self.outputs += self.integers

    def input_shape(self):
        choices = [[1, 2, 3], [1, 3, 4, 8, 12, 16]]
        choices += [range(1, 11)] * self.pick.choice([1, 2, 2, 2, 3])
        share = self.pick.choice([0, 0.3, 0.7, 1])
        return [
            np.array(self.pick.sample(sizes, RUNS))
            if self.pick.random() < (share / 4 if axis == 1 else share)
            else self.size(self.pick.choice(sizes))
            for axis, sizes in enumerate(choices)
        ]

    def model(self):
        sizes = [self.fixed(size) or f"d{axis}" for axis, size in enumerate(self.shapes["x"])]
        inputs = [
            helper.make_tensor_value_info("x", TensorProto.FLOAT, sizes),
            helper.make_tensor_value_info("count", TensorProto.INT64, [1]),
        ]
        graph = self.graph(self.nodes, inputs, self.outputs)
        graph.initializer.extend(self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)

    def inputs(self, run):
        shape = [size[run] for size in self.shapes["x"]]
        return [self.numbers.standard_normal(shape, np.float32), self.counts[run : run + 1]]

    @staticmethod
    def graph(nodes, inputs, outputs):
        ports = [helper.make_empty_tensor_value_info(name) for name in outputs]
        return helper.make_graph(nodes, "random", inputs, ports)

    @staticmethod
    def size(value):
        return np.full(RUNS, value)

    @staticmethod
    def fixed(size):
        """Its value if that is the same in every run, else None."""
        return int(size[0]) if (size == size[0]).all() else None

    def constant(self, values, dtype=np.int64):
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def floats(self, shape, scale=1.0):
        return self.constant(self.numbers.standard_normal(shape) * scale, np.float32)

    def name(self):
        self.node_count += 1
        return f"t{self.node_count}"

    def node(self, op, *inputs, shape=None, outputs=1, **attributes):
        """With a shape, its first result is a float tensor that later steps may use."""
        names = [self.name() for _ in range(outputs)]
        self.nodes.append(helper.make_node(op, inputs, names, **attributes))
        if shape is not None:
            self.shapes[names[0]] = shape
        return names[0]

    def each(self, shape, choices):
        return [self.pick.choice(choices) for _ in shape[2:]]

    def axis(self, shape):
        return self.pick.randrange(len(shape))

    def others(self, fits):
        return [name for name, shape in self.shapes.items() if fits(shape)]

    def subgraph(self, inputs, make_outputs):
        """It may use every tensor made so far, and none of its own outlives it."""
        outer = self.nodes, self.shapes, self.integers
        self.nodes, self.shapes, self.integers = [], dict(self.shapes), {}
        outputs = make_outputs()
        nodes = self.nodes
        self.nodes, self.shapes, self.integers = outer
        return self.graph(nodes, inputs, outputs)
