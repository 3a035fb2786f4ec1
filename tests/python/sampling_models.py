"""Families of operators that read at computed places, or whose operands come during a run."""

from itertools import product

import numpy as np
from onnx import TensorProto

from operator_models import END, IMAGE, START, family, size_of


def hider(m):
    """A function that turns values into a tensor that only a run can know."""
    zero = m.op("Mul", m.input([], np.int64), 0)

    def hide(values):
        is_real = np.asarray(values).dtype.kind == "f"
        return m.op("Add", values, m.op("Cast", zero, to=TensorProto.FLOAT) if is_real else zero)

    return hide


def indices(m, shape, bound):
    """From -bound to bound - 1."""
    return m.op("Sub", m.op("Mod", m.input(shape, np.int64), 2 * bound), bound)


@family(19)
def run_time_shapes(m):
    x, hide = m.input(IMAGE), hider(m)
    for shape in ([0, -1], [-1, 2, 0], [0, 2, 2, -1], [-1], [0, 0, 0, 0]):
        m.out("Neg", m.op("Reshape", x, hide(shape)))
    m.out("Reshape", x, m.op("Concat", hide([0, 2]), [-1], axis=0))
    m.out("Reshape", x, hide([2, -1]), allowzero=1)
    m.out("Reshape", m.input([0, 3]), hide([3, 2, 0]), allowzero=1)
    m.out("Expand", m.input(["H", 1]), hide([2, 1, 3]))
    for repeats in ([1, 2, 1, 3], [1, 0, 1, 2]):
        m.out("Tile", x, hide(repeats))
    m.out("Split", x, hide([3, 0, 1]), axis=1, outputs=3)
    for mode in ("constant", "edge", "reflect", "wrap"):
        m.out("Pad", x, hide([0, 0, 1, 2, 0, 0, 3, 0]), mode=mode)
    for mode in ("constant", "edge", "reflect"):
        m.out("Pad", x, hide([-1, 2, 1, -2]), None, [-1, 2], mode=mode)
    m.out("CenterCropPad", x, hide([8, 6]), axes=[2, -1])
    m.out("Trilu", x, hide(-1))


@family(13)
def run_time_slices(m):
    x, hide = m.input(["H", "W"]), hider(m)
    forward = [(0, END, 1), (-3, 100, 2), (2, 1, 1), (START, -1, 3), (1, END, END), (100, END, 1)]
    backward = [(-1, START, -1), (END, 1, -2), (1, 4, -1), (-100, START, -1), (4, -100, -END)]
    for start, end, step in forward + backward:
        m.out("Neg", m.op("Slice", x, hide([start]), hide([end]), [1], hide([step])))
    part = m.op("Slice", x, hide([-1, 1]), hide([0, -1]), None, hide([-2, 2]))
    m.out("MatMul", m.op("Transpose", part), part)
    m.out("Softmax", part, axis=0)


@family(10, 19)
def run_time_resizes(m):
    x, hide = m.input(IMAGE), hider(m)
    scales = m.op("Concat", [1.0, 1.0], hide([0.75, 2.5]), axis=0)
    if m.opset == 10:
        for mode in ("nearest", "linear"):
            m.out("Resize", x, scales, mode=mode)
        return
    sizes = m.op("Concat", m.op("Shape", x, end=2), hide([5, 13]), axis=0)
    mappings = ("half_pixel", "pytorch_half_pixel", "align_corners", "half_pixel_symmetric")
    for mode, mapping in product(("linear", "cubic"), mappings):
        m.out("Resize", x, None, scales, mode=mode, coordinate_transformation_mode=mapping)
    for mode in ("nearest", "linear", "cubic"):
        m.out("Resize", x, None, None, sizes, mode=mode)
        m.out("Resize", x, None, hide([1.0, 1.0, 2.0, 0.5]), mode=mode)
    m.out(
        "Resize", x, None, None, m.op("Add", m.op("Shape", x), hide([0, 0, 3, -1])), mode="linear"
    )
    m.out("Resize", x, None, scales, mode="linear", antialias=1)
    m.out("Resize", x, None, None, sizes, mode="cubic", antialias=1)
    for policy in ("not_larger", "not_smaller"):
        how = {"axes": [2, 3], "keep_aspect_ratio_policy": policy, "mode": "linear"}
        m.out("Resize", x, None, None, hide([4, 9]), **how)
        m.out("Resize", x, None, None, [4, 9], **how)
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
    roi = hide([0.0, 0.0, 0.21, -0.1, 1.0, 1.0, 1.2, 0.83])
    m.out("Resize", x, roi, None, sizes, mode="linear", **crop)
    # As detectors scale a picture: the shorter side to 8, but the longer to no more than 13.
    sides = m.op("Cast", m.op("Shape", x, start=2), to=TensorProto.FLOAT)
    shorter = m.op("Div", 8.0, m.op("ReduceMin", sides))
    for scale in (shorter, m.op("Min", shorter, m.op("Div", 13.0, m.op("ReduceMax", sides)))):
        m.out("Resize", x, None, m.op("Concat", [1.0, 1.0], scale, scale, axis=0), mode="linear")
    wanted = m.op("Cast", m.op("Floor", m.op("Mul", sides, scale)), to=TensorProto.INT64)
    m.out("Resize", x, None, None, wanted, axes=[2, 3], mode="linear")


@family(19)
def resamplings(m):
    x = m.input(IMAGE)
    for mode, exclude in (("linear", 0), ("cubic", 0), ("cubic", 1)):
        how = {"mode": mode, "antialias": 1, "exclude_outside": exclude}
        m.out("Resize", x, None, [1.0, 1.0, 0.4, 0.6], **how)
        m.out("Resize", x, None, None, [3, 12], axes=[2, 3], **how)
    symmetric = {"coordinate_transformation_mode": "half_pixel_symmetric"}
    m.out("Resize", x, None, [1.0, 1.0, 0.6, 2.3], mode="linear", **symmetric)
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
    roi = [0.0, 0.0, 0.21, -0.1, 1.0, 1.0, 1.2, 0.83]
    sizes = m.op("Concat", m.op("Shape", x, end=2), [4, 6], axis=0)
    for mode in ("nearest", "linear"):
        m.out("Resize", x, roi, None, sizes, mode=mode, **crop)
    for mode in ("edge", "reflect"):
        m.out("Pad", x, [0, 0, -2, 2, 0, 0, 3, -1], mode=mode)


@family(16, 20)
def grid_samples(m):
    x, grid = m.input(IMAGE), m.input(["N", "W", 3, 2])
    prefix = "bi" if m.opset < 20 else ""
    paddings = ("zeros", "border", "reflection")
    for padding, corners in product(paddings, (0, 1)):
        how = {"padding_mode": padding, "align_corners": corners}
        for mode in (f"{prefix}linear", "nearest"):
            m.out("GridSample", x, grid, mode=mode, **how)
            if m.opset >= 20:
                volume = m.input(["N", 2, 3, "H", "W"])
                m.out("GridSample", volume, m.input(["N", 2, "H", 3, 3]), mode=mode, **how)
        m.out("GridSample", x, grid, mode=f"{prefix}cubic", **how)
    if m.opset >= 20:
        for corners in (0, 1):
            m.out("AffineGrid", m.input(["N", 2, 3]), m.op("Shape", x), align_corners=corners)
        m.out("AffineGrid", m.input([2, 3, 4]), hider(m)([2, 1, 3, 2, 4]))


@family(10, 16)
def regions(m):
    x = m.input(IMAGE)
    corner = m.op("Mul", m.input(["W", 2]), 4.0)
    size = m.op("Abs", m.op("Mul", m.input(["W", 2]), 9.0))
    boxes = m.op("Concat", corner, m.op("Add", corner, size), axis=1)
    pictures = m.op("Mod", m.input(["W"], np.int64), size_of(m, x, 0))
    bins = {"output_height": 2, "output_width": 3}
    for mode, ratio in product(("avg", "max"), (0, 2)):
        how = {"mode": mode, "sampling_ratio": ratio, **bins}
        m.out("RoiAlign", x, boxes, pictures, spatial_scale=0.75, **how)
        if m.opset >= 16:
            how["coordinate_transformation_mode"] = "output_half_pixel"
            m.out("RoiAlign", x, boxes, pictures, **how)
    m.out("Mul", m.op("RoiAlign", x, boxes, pictures, spatial_scale=16.0), 10.0)
    column = m.op("Cast", m.op("Reshape", pictures, [-1, 1]), to=TensorProto.FLOAT)
    rois = m.op("Concat", column, boxes, axis=1)
    m.out("MaxRoiPool", x, rois, pooled_shape=[2, 3])
    m.out("MaxRoiPool", x, rois, pooled_shape=[1, 1], spatial_scale=0.5)


@family(18)
def windows(m):
    x = m.input(IMAGE)
    ties = m.op("Round", x)
    for order in (0, 1):
        how = {"storage_order": order, "outputs": 2}
        m.out("MaxPool", ties, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 1, 1, 0], **how)
        m.out(
            "MaxPool", x, kernel_shape=[2, 2], dilations=[2, 1], strides=[2, 2], ceil_mode=1, **how
        )
        m.out("MaxPool", m.input(["N", 2, 3, "H", "W"]), kernel_shape=[2, 2, 3], **how)
    m.out("MaxPool", m.input(["N", 2, "W"], np.int8), kernel_shape=[3], pads=[1, 1], outputs=2)
    m.out("LpPool", x, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 1, 1])
    m.out("LpPool", x, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1, p=3)
    m.out("LpPool", x, kernel_shape=[2, 2], dilations=[2, 1], p=1)
    m.out("LpPool", x, kernel_shape=[3, 3], auto_pad="SAME_UPPER")
    columns = m.op("Reshape", m.input(["N", 18, "H", "W"]), [0, 0, -1])
    m.out("Col2Im", columns, m.op("Shape", x, start=2), [3, 3], pads=[1, 1, 1, 1])
    hide = hider(m)
    how = {"strides": [2, 3], "pads": [1, 0, 0, 2]}
    m.out("Col2Im", m.input(["N", 12, 9]), hide([7, 6]), hide([3, 2]), **how)
    m.out("Col2Im", m.input(["N", 12, 4]), [7, 6], [3, 2], dilations=[2, 3], **how)


@family(18)
def picks(m):
    x = m.input(IMAGE)
    m.out("GatherElements", x, indices(m, ["N", 7, "H", 2], 4), axis=1)
    m.out("GatherElements", x, m.op("Cast", indices(m, IMAGE, 5), to=TensorProto.INT32), axis=-1)
    m.out("GatherND", m.input([4, 4, "H"]), indices(m, ["N", "W", 2], 4))
    m.out("GatherND", x, indices(m, ["N", 3, 1], 4), batch_dims=1)
    m.out("GatherND", x, indices(m, ["N", 4, 2], 5), batch_dims=2)
    lengths = m.op("Add", m.op("Mod", m.input(["N"], np.int64), 4), 1)
    m.out("ReverseSequence", x, lengths, batch_axis=0, time_axis=1)
    m.out("ReverseSequence", m.input(["H", "N"], np.int64), lengths)
    m.out("CenterCropPad", x, [8, 6], axes=[2, 3])


@family(12)
def einsums(m):
    x, a, b = m.input(IMAGE), m.input(["H", "W"]), m.input(["W", "H"])
    cases = {
        "ij->ji": [a],
        "ij->": [a],
        "ji": [a],
        "ij,jk": [a, b],
        "ij,ji->i": [a, b],
        "ij,kl->iljk": [a, b],
        "ij, jk, kl -> li": [a, b, a],
        "ii->i": [m.input(["H", "H"])],
        "...ii": [m.input(["N", "H", "H"])],
        "bhqd,bhkd->bhqk": [x, x],
        "...ij,jk->...ik": [x, b],
        "...ij,...jk->...ik": [x, m.input([1, 4, "W", 3])],
        "bchw,c->bwh": [x, m.values(4)],
        "Ab,bC->CA": [a, b],
        "ij,kj->ik": [m.input(["H", "W"], np.int64)] * 2,
    }
    for equation, operands in cases.items():
        m.out("Einsum", *operands, equation=equation)


@family(23)
def attentions(m):
    queries, keys, values = (
        m.input(["N", 4, "H", 6]),
        m.input(["N", 2, "W", 6]),
        m.input(["N", 2, "W", 3]),
    )
    heads = queries, keys, values
    m.out("Attention", *heads)
    m.out("Attention", *heads, is_causal=1, scale=0.3)
    m.out("Attention", *heads, softcap=1.5)
    m.out("Attention", *heads, m.input(["N", 1, "H", "W"]))
    m.out("Attention", *heads, m.op("Greater", m.input(["H", "W"]), -1.0))
    flat = m.input(["N", "H", 12]), m.input(["N", "W", 6]), m.input(["N", "W", 4])
    m.out("Attention", *flat, q_num_heads=4, kv_num_heads=2)
    past = m.input(["N", 2, 3, 6]), m.input(["N", 2, 3, 3])
    for mode in (0, 3):
        m.out("Attention", *heads, None, *past, is_causal=1, qk_matmul_output_mode=mode, outputs=4)
    positions = m.op("Mod", m.input(["N", "H"], np.int64), 7)
    for interleaved in (0, 1):
        how = {"interleaved": interleaved}
        m.out("RotaryEmbedding", queries, m.values(16, 3), m.values(16, 3), positions, **how)
        caches = m.input(["N", "H", 2]), m.input(["N", "H", 2])
        m.out("RotaryEmbedding", flat[0], *caches, num_heads=2, rotary_embedding_dim=4, **how)
