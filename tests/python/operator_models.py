"""Models that each try a family of operators in many ways. Every result is an output.

Inputs name their dimensions N, H and W, which the tests give several sizes.
"""

from itertools import product

import numpy as np
from onnx import TensorProto, numpy_helper

END, START = 2**63 - 1, -(2**63)
IMAGE = ["N", 4, "H", "W"]
FAMILIES = {}


def family(*opsets):
    def register(build):
        FAMILIES.update({f"{build.__name__}-{opset}": (build, opset) for opset in opsets})
        return build

    return register


def with_axes(m, since, op_type, x, axes, **attributes):
    """Operators whose axes moved from an attribute to an input."""
    if m.opset >= since:
        return m.out(op_type, x, np.array(axes, np.int64), **attributes)
    return m.out(op_type, x, **attributes, **({"axes": axes} if axes else {}))


def size_of(m, x, axis):
    return m.op("Gather", m.op("Shape", x), [axis])


@family(22)
def activations(m):
    x = m.op("Mul", m.input(IMAGE), 3.0)
    plain = "Relu LeakyRelu Elu Celu Selu HardSigmoid HardSwish Softplus Softsign Mish Gelu Tanh"
    for name in f"{plain} Sigmoid Erf Exp Neg Abs Sign Floor Ceil Round ThresholdedRelu".split():
        m.out(name, x)
    for name in ("Sqrt", "Log", "Reciprocal"):
        m.out(name, m.op("Abs", x))
    for name in ("Softplus", "Mish", "Sigmoid", "Elu"):
        m.out(name, m.op("Mul", x, 50.0))
    for name in ("LeakyRelu", "Elu", "Celu", "Selu", "HardSigmoid"):
        m.out(name, x, alpha=1.5)
    m.out("Gelu", x, approximate="tanh")
    m.out("PRelu", x, m.values(4, 1, 1))
    m.out("Clip", x, -1.0, 2.0)
    m.out("Clip", x, None, m.input([]))
    m.out("Clip", x)


@family(14)
def arithmetic(m):
    x, y, z = m.input(IMAGE), m.input([4, 1, "W"]), m.input(["H", 1])
    for name in ["Add", "Sub", "Mul", "Div", "Equal", "Less", "Greater", "GreaterOrEqual"]:
        m.out(name, x, y)
    for name in ("Min", "Max", "Sum", "Mean"):
        m.out(name, x, y, z)
    m.out("Sum", x)
    for exponent in (2.0, 3, 0.5, -1.5, y):
        m.out("Pow", m.op("Abs", x), exponent)
    above, below = m.op("Greater", x, 0.0), m.op("LessOrEqual", y, 0.5)
    for name in ("And", "Or", "Xor"):
        m.out(name, above, m.op("Not", below))
    m.out("Where", above, y, 7.0)
    m.out("IsNaN", m.op("Sqrt", x))


@family(15)
def integers(m):
    x = m.input(["H", "W"], np.int64)
    for divisor in (4, -4):
        m.out("Div", x, divisor)
        m.out("Mod", x, divisor)
        m.out("Mod", x, divisor, fmod=1)
    m.out("Pow", x, 7)
    m.out("Clip", x, -2, 3)
    m.out("MatMul", x, m.op("Transpose", x))
    for to in (TensorProto.BOOL, TensorProto.INT8, TensorProto.FLOAT16, TensorProto.DOUBLE):
        m.out("Cast", x, to=to)
    m.out("CastLike", m.op("Mul", m.input(["W"]), 5.0), x)
    for name in ("ReduceMax", "ReduceMean", "ReduceL1"):
        m.out(name, x, axes=[1])


@family(7, 9, 10)
def attribute_forms(m):
    x = m.input(IMAGE)
    m.out("Clip", x, min=-0.5, max=0.5)
    m.out("Clip", x, min=0.0)
    m.out("Pad", x, pads=[0, 0, 1, 2, 0, 0, 2, 0], value=1.5)
    m.out("Dropout", x, ratio=0.3)
    m.out("Split", x, axis=1, split=[1, 3], outputs=2)
    if m.opset < 10:
        m.out("Slice", x, starts=[1, -3], ends=[END, -1], axes=[1, 3])
    for mode in ("nearest", "linear"):
        if m.opset == 7:
            m.out("Upsample", x, scales=[1.0, 1.0, 2.0, 1.5], mode=mode)
        elif m.opset == 9:
            m.out("Upsample", x, [1.0, 1.0, 2.0, 1.5], mode=mode)
        else:
            m.out("Resize", x, [1.0, 1.0, 0.75, 2.5], mode=mode)


@family(11, 18)
def reshaping(m):
    x = m.input(IMAGE)
    for shape in ([0, -1], [-1, 2, 0], [0, 2, 2, -1], [-1]):
        m.out("Reshape", x, shape)
    for axis in (0, 2, -1, 4):
        m.out("Flatten", x, axis=axis)
    m.out("Transpose", x)
    m.out("Transpose", x, perm=[0, 2, 3, 1])
    with_axes(m, 13, "Squeeze", with_axes(m, 13, "Unsqueeze", x, [-1, 1]), [1])
    m.out("Squeeze", m.input([1, 3, 1]))
    m.out("Tile", x, [1, 2, 1, 3])
    m.out("Expand", m.input(["H", 1]), [2, 1, 3])
    m.out("SpaceToDepth", m.out("DepthToSpace", x, blocksize=2), blocksize=2)
    m.out("DepthToSpace", x, blocksize=2, mode="CRD")
    m.out("Concat", x, m.op("Identity", x), m.op("Neg", x), axis=-2)
    m.out("Split", x, axis=1, outputs=2, **({"num_outputs": 2} if m.opset >= 18 else {}))
    if m.opset >= 18:
        m.out("Split", x, axis=2, outputs=2, num_outputs=2)
        m.out("Split", x, [3, 0, 1], axis=1, outputs=3)
        m.out("Dropout", x, 0.5, False, outputs=2)


@family(13)
def slices(m):
    x = m.input(["H", "W"])
    bounds = (START, -100, -3, 0, 2, 6, 2**31 - 1, END)
    for start, end, step in product(bounds, bounds, (2, -1)):
        # ONNX Runtime departs from the specification here, and goes all the way back.
        if not (step < 0 and end >= 2**31 - 1):
            m.out("Slice", x, [start], [end], [0], [step])
    m.out("Slice", x, [1, -1], [END, START], None, [END, -3])
    m.out("Slice", x, m.op("Neg", size_of(m, x, 1)), size_of(m, x, 1), [-2])


@family(13)
def gathers(m):
    x = m.input(IMAGE)
    for indices in (1, -1, [2], [3, 1], [0, 2, 1], [1, 1], [-1, 0], [[0, 1], [2, 3]], [-3, -2]):
        m.out("Gather", x, indices, axis=1)
        m.out("Gather", x, indices, axis=-1)
    m.out("Gather", x, np.array([], np.int64), axis=2)
    m.out("Gather", m.values(3, 10, 2), m.input(["N", 2], np.int32), axis=1)
    m.out("Gather", x, m.op("Sub", size_of(m, x, 2), 2), axis=2)


@family(19)
def pads(m):
    x = m.input(IMAGE)
    for mode in ("constant", "edge", "reflect", "wrap"):
        m.out("Pad", x, [0, 0, 1, 2, 0, 0, 3, 0], mode=mode)
    m.out("Pad", x, [-1, 2, 1, -2], 2.5, [-1, 2])
    m.out("Pad", x, [0, 1, 0, 1, 0, 0, 1, 0], m.input([]))
    m.out("Pad", m.input(["W"], np.int32), [1, 2], np.int32(-7))


@family(17)
def convolutions(m):
    x = m.input(IMAGE)
    m.out("Conv", x, m.values(6, 4, 3, 2), m.values(6), pads=[1, 0, 2, 1], strides=[2, 1])
    m.out("Conv", x, m.values(6, 2, 2, 2), group=2, dilations=[2, 3])
    m.out("Conv", x, m.input([4, 1, 3, 3]), m.input([4]), group=4, pads=[1] * 4)
    m.out("Conv", m.input(["N", 2, "W"]), m.values(3, 2, 3), pads=[1, 1])
    m.out("Conv", m.input(["N", 2, 3, "H", "W"]), m.values(3, 2, 2, 3, 1), strides=[1, 2, 2])
    for auto_pad in ("SAME_UPPER", "SAME_LOWER", "VALID"):
        m.out("Conv", x, m.values(3, 4, 4, 3), auto_pad=auto_pad, strides=[1, 2])
        m.out("ConvTranspose", x, m.values(4, 3, 3, 4), auto_pad=auto_pad, strides=[2, 2])
    weights = m.values(4, 3, 3, 3)
    m.out("ConvTranspose", x, weights, m.values(6), group=2, dilations=[2, 1], pads=[1, 0, 0, 2])
    m.out("ConvTranspose", x, weights, strides=[2, 3], output_padding=[1, 2], pads=[1, 1, 1, 0])
    for shape in ([6, 8], [7, 7]):
        m.out("ConvTranspose", m.input([1, 4, 3, 4]), weights, strides=[2, 2], output_shape=shape)


@family(11, 19)
def pools(m):
    x = m.input(IMAGE)
    for name, extra in (
        ("MaxPool", {}),
        ("AveragePool", {}),
        ("AveragePool", {"count_include_pad": 1}),
    ):
        window = {"kernel_shape": [3, 2], "strides": [2, 2], **extra}
        # From opset 19 on, ONNX Runtime miscounts uneven padding in an average.
        if m.opset < 19:
            m.out(name, x, **window, pads=[1, 0, 1, 1])
            m.out(name, x, **window, auto_pad="SAME_LOWER")
        else:
            m.out(name, x, **window, pads=[1, 1, 1, 1], ceil_mode=1)
            m.out(name, x, **window, dilations=[2, 2])
    bytes_or_floats = np.uint8 if m.opset >= 12 else np.float32
    m.out("MaxPool", m.input(["N", 2, "W"], bytes_or_floats), kernel_shape=[2])
    m.out("AveragePool", m.input([1, 2, 4, "H", "W"]), kernel_shape=[2, 2, 2])
    m.out("GlobalAveragePool", x)
    m.out("GlobalMaxPool", x)


@family(13)
def products(m):
    a, row, column = m.input(["H", "W"]), m.input(["H"]), m.input(["W"])
    stack = m.input(["N", 2, "W", 3])
    for left, right in ((a, column), (row, a), (row, row), (a, stack), (column, stack)):
        m.out("MatMul", left, right)
    m.out("MatMul", stack, m.values(2, 3, 5))
    m.out("Gemm", a, a, column, transA=1, alpha=0.5, beta=2.0)
    m.out("Gemm", a, a, transB=1)
    m.out("Gemm", m.input(["N", 5]), m.values(3, 5), m.values(1, 3), transB=1)


@family(11, 13, 18)
def reductions(m):
    x = m.input(IMAGE)
    for name in ("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare"):
        since = 13 if name == "Sum" else 18
        with_axes(m, since, f"Reduce{name}", x, [-1, 1], keepdims=0)
        with_axes(m, since, f"Reduce{name}", x, [2])
    m.out("ReduceMean", x)
    if m.opset >= 13:
        with_axes(m, 13, "ReduceSum", x, [], noop_with_empty_axes=1)
    for name in ("Softmax", "LogSoftmax"):
        m.out(name, x)
        m.out(name, x, axis=2)


@family(18, 21)
def normalizations(m):
    x = m.op("Add", m.input(IMAGE), 3.0)
    scale, shift, mean, variance = m.values(4), m.values(4), m.values(4), m.values(4) ** 2
    m.out("BatchNormalization", x, scale, shift, mean, variance, epsilon=0.01)
    m.out("BatchNormalization", m.input(["N", 4]), m.input([4]), shift, mean, variance)
    m.out("InstanceNormalization", x, scale, shift)
    if m.opset >= 21:
        m.out("GroupNormalization", x, scale, shift, num_groups=2)
    tokens = m.input(["N", 3, 8])
    m.out("LayerNormalization", tokens, m.values(8), m.values(8))
    m.out("LayerNormalization", tokens, m.values(3, 8), axis=1, outputs=3)


@family(19)
def resizes(m):
    x = m.input(IMAGE)
    mappings = ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")
    for mode, mapping in product(("nearest", "linear", "cubic"), mappings):
        how = {"mode": mode, "coordinate_transformation_mode": mapping}
        m.out("Resize", x, None, [1.0, 1.0, 2.0, 0.5], **how)
        m.out("Resize", x, None, None, [8, 16], axes=[2, 3], **how)
    for rounding in ("round_prefer_ceil", "floor", "ceil"):
        m.out("Resize", x, None, [1.0, 1.0, 0.5, 4.0], nearest_mode=rounding)
    m.out("Resize", x, None, [1.0, 1.0, 0.7, 1.3], mode="linear")
    m.out(
        "Resize", x, None, [1.0, 1.0, 2.0, 1.5], mode="cubic", exclude_outside=1, cubic_coeff_a=-0.5
    )
    for policy in ("not_larger", "not_smaller"):
        fixed = m.input([1, 2, 4, 6])
        m.out("Resize", fixed, None, None, [8, 9], axes=[2, 3], keep_aspect_ratio_policy=policy)


@family(17)
def shape_arithmetic(m):
    x = m.input(IMAGE)
    shape, height, width = m.out("Shape", x), size_of(m, x, 2), size_of(m, x, 3)
    difference = m.op("Sub", height, width)
    real = m.op("Cast", height, to=TensorProto.FLOAT)
    sizes = [
        m.op("Add", m.op("Div", difference, 2), 50),
        m.op("Mod", difference, 3),
        m.op("Max", height, width),
        m.op("Abs", difference),
        m.op("ReduceProd", m.op("Shape", x, start=-2)),
        m.op("Where", m.op("Less", height, width), height, [3]),
        m.op("Where", m.op("Equal", height, [10]), [1], width),
        m.op("Unsqueeze", m.op("Size", x), [0]),
    ]
    for name, constant, rounding in product(
        ("Mul", "Div"), (0.75, 3.0, 0.7, 1.3), ("Floor", "Ceil")
    ):
        sizes.append(m.op("Cast", m.op(rounding, m.op(name, real, constant)), to=TensorProto.INT64))
    fill = numpy_helper.from_array(np.array([2], np.int32))
    filled = [m.op("ConstantOfShape", size, value=fill) for size in sizes]
    m.out("Concat", *(m.op("Shape", tensor) for tensor in filled), axis=0)
    m.out("ConstantOfShape", shape)
    m.out("Reshape", x, m.op("Concat", width, [-1], height, axis=0))
    m.out("Expand", m.values(4, 1, 1), shape)
    m.out("Range", m.op("Squeeze", height), -2, -3)
    m.out("Range", 0.5, m.op("Squeeze", m.op("Floor", real)), 1.5)
    m.out("Range", 1.0, 2.0, 0.3)
    for form, value in {"int": 3, "ints": [1, 2], "float": 1.5, "floats": [0.5, 2.0]}.items():
        m.out("Constant", **{f"value_{form}": value})
