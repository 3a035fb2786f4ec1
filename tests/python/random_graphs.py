"""Seeded random models that mix layouts, views, sharing and fusion as no real one does."""

import math
import random

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

MOST_ELEMENTS = 40_000


class RandomGraph:
    """Every tensor keeps the batch as its first axis, so that it can be left dynamic."""

    def __init__(self, seed, dynamic):
        self.pick, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.nodes, self.constants = [], []
        sizes = [self.pick.randint(3, 9) for _ in range(self.pick.choice([1, 2, 2, 2, 3]))]
        shape = [self.pick.choice([1, 2]), self.pick.choice([1, 3, 4, 8, 12, 16]), *sizes]
        self.shapes = {"x": shape}
        self.input = self.numbers.standard_normal(shape, np.float32)
        steps = [getattr(self, name) for name in sorted(dir(self)) if name.startswith("add_")]
        steps += [self.add_conv, self.add_binary, self.add_unary, self.add_concat] * 2
        for _ in range(self.pick.randint(6, 20)):
            names = list(self.shapes)
            x = names[-1] if self.pick.random() < 0.7 else self.pick.choice(names)
            if math.prod(self.shapes[x]) <= MOST_ELEMENTS:
                self.pick.choice(steps)(x, self.shapes[x])
        self.add_unary(list(self.shapes)[-1], None)
        made = list(self.shapes)[1:]
        outputs = dict.fromkeys([made[-1], self.pick.choice(made), self.pick.choice(made)])
        self.model = self.make_model(["n", *shape[1:]] if dynamic else shape, outputs)

    def make_model(self, shape, outputs):
        graph = helper.make_graph(
            self.nodes,
            "random",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self.constants,
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)

    def constant(self, values, dtype=np.int64):
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def floats(self, shape, scale=1.0):
        return self.constant(self.numbers.standard_normal(shape) * scale, np.float32)

    def node(self, op, *inputs, **attributes):
        name = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], **attributes))
        model = onnx.shape_inference.infer_shapes(self.make_model(self.shapes["x"], [name]))
        self.shapes[name] = [
            dim.dim_value for dim in model.graph.output[0].type.tensor_type.shape.dim
        ]
        return name

    def each(self, shape, choices):
        return [self.pick.choice(choices) for _ in shape[2:]]

    def axis(self, shape):
        return self.pick.randrange(1, len(shape))

    def add_conv(self, x, shape):
        if not 3 <= len(shape) <= 5:
            return
        groups = self.pick.choice([1, 1, 1, shape[1], 2 - shape[1] % 2])
        taps, strides = self.each(shape, [1, 1, 3]), self.each(shape, [1, 1, 1, 2])
        dilations = self.each(shape, [1, 1, 1, 2])
        pads = [t // 2 * d for t, d in zip(taps, dilations, strict=True)] * 2
        for _ in range(self.pick.choice([1, 1, 2])):
            filters = groups * self.pick.choice([1, 2] if groups > 2 else [1, 5, 8, 16])
            weights = [filters, shape[1] // groups, *taps]
            operands = x, self.floats(weights, math.prod(weights[1:]) ** -0.5), self.floats(filters)
            self.node(
                "Conv", *operands, group=groups, strides=strides, pads=pads, dilations=dilations
            )

    def add_transposed_conv(self, x, shape):
        if 3 <= len(shape) <= 4:
            weights = self.floats(
                [shape[1], self.pick.choice([3, 8]), *self.each(shape, [3, 4])], shape[1] ** -0.5
            )
            pads = self.each(shape, [0, 1]) + self.each(shape, [0, 1])
            self.node("ConvTranspose", x, weights, strides=self.each(shape, [1, 2, 3]), pads=pads)

    def add_pool(self, x, shape):
        if 3 <= len(shape) <= 5:
            op, count = self.pick.choice(["MaxPool", "AveragePool"]), len(shape) - 2
            self.node(
                op,
                x,
                kernel_shape=[3] * count,
                pads=[1] * 2 * count,
                strides=self.each(shape, [1, 2]),
            )

    def add_resize(self, x, shape):
        if len(shape) == 4:
            scales = self.constant([1, 1, 2, 2], np.float32)
            self.node("Resize", x, "", scales, mode=self.pick.choice(["nearest", "linear"]))

    def add_pad(self, x, shape):
        pads = [0, 0, *self.each(shape, [0, 1]), 0, 0, *self.each(shape, [0, 2])]
        self.node("Pad", x, self.constant(pads), mode=self.pick.choice(["constant", "edge"]))

    def add_unary(self, x, _):
        op = self.pick.choice(["Relu", "Sigmoid", "Tanh", "Neg", "HardSwish", "LeakyRelu"])
        y = self.node(op, x)
        if op == "Sigmoid":
            self.node("Mul", x, y)

    def add_binary(self, x, shape):
        fitting = [
            name
            for name, other in self.shapes.items()
            if len(other) == len(shape)
            and all(a in (1, b) for a, b in zip(other, shape, strict=True))
        ]
        constant = self.floats([self.pick.choice([1, 1, size]) for size in shape[1:]])
        operands = [x, self.pick.choice([constant, self.pick.choice(fitting)])]
        self.pick.shuffle(operands)
        self.node(self.pick.choice(["Add", "Sub", "Mul", "Max"]), *operands)

    def add_concat(self, x, shape):
        axis = self.pick.choice([1, self.axis(shape)])
        fitting = [
            name
            for name, other in self.shapes.items()
            if len(other) == len(shape)
            and other[:axis] + other[axis + 1 :] == shape[:axis] + shape[axis + 1 :]
        ]
        parts = [x, *self.pick.choices(fitting, k=self.pick.randint(1, 2))]
        self.pick.shuffle(parts)
        self.node("Concat", *parts, axis=axis)

    def add_slice(self, x, shape):
        axis, step = self.axis(shape), self.pick.choice([1, 1, 2, -1])
        bounds = self.pick.randrange(shape[axis]), 999 if step > 0 else -999, axis, step
        self.node("Slice", x, *(self.constant([bound]) for bound in bounds))

    def add_transpose(self, x, shape):
        self.node("Transpose", x, perm=[0, *self.pick.sample(range(1, len(shape)), len(shape) - 1)])

    def add_reshape(self, x, shape):
        sizes, axis = list(shape), self.axis(shape)
        if axis > 1 and self.pick.random() < 0.7:
            sizes[axis - 1 : axis + 1] = [sizes[axis - 1] * sizes[axis]]
            axis -= 1
        if len(sizes) < 6 and self.pick.random() < 0.6:
            factor = self.pick.choice([n for n in range(1, 9) if sizes[axis] % n == 0])
            sizes[axis : axis + 1] = self.pick.sample([factor, sizes[axis] // factor], 2)
        self.node("Reshape", x, self.constant([self.pick.choice([0, -1]), *sizes[1:]]))

    def add_reduce(self, x, shape):
        axes = sorted({self.axis(shape), self.axis(shape)})
        keep = int(len(shape) - len(axes) < 2 or self.pick.random() < 0.7)
        self.node(self.pick.choice(["ReduceMean", "ReduceMax"]), x, axes=axes, keepdims=keep)

    def add_softmax(self, x, shape):
        self.node("Softmax", x, axis=self.axis(shape))

    def add_matmul(self, x, shape):
        if len(shape) > 2 and self.pick.random() < 0.3:
            order = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
            squashed = self.node("Tanh", x)
            self.node("MatMul", squashed, self.node("Transpose", squashed, perm=order))
        else:
            self.node(
                "MatMul",
                x,
                self.floats([shape[-1], self.pick.choice([1, 5, 8])], shape[-1] ** -0.5),
            )
