"""Shapes and element types, between Python and C. A type is its name, such as "float32"."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ingot._native import CONSTANTS, api, decode, struct, struct_at
from ingot.errors import InvalidArgumentError

NumpyArray = NDArray[Any]
Shape = tuple[int, ...]
DYNAMIC = CONSTANTS["DYNAMIC"]

DTYPE_NAMES = {
    number: decode(api.dtype_name(number))
    for number in range(CONSTANTS["BFLOAT16"] + 1)
    if api.dtype_size(number)
}
_DTYPE_NUMBERS = {name: number for number, name in DTYPE_NAMES.items()}
CShape = struct("ingot_shape")


def dtype_number(dtype: DTypeLike) -> int:
    name = dtype if isinstance(dtype, str) and dtype in _DTYPE_NUMBERS else np.dtype(dtype).name
    if name not in _DTYPE_NUMBERS:
        raise InvalidArgumentError(f"Ingot has no type {name}")
    return _DTYPE_NUMBERS[name]


def to_c_shape(shape: Sequence[int]) -> Any:
    if len(shape) > CONSTANTS["MAX_RANK"]:
        raise InvalidArgumentError(
            f"the shape {tuple(shape)} has over {CONSTANTS['MAX_RANK']} axes"
        )
    return CShape(len(shape), tuple(map(operator.index, shape)))


def from_c_shape(shape: Any) -> Shape:
    return tuple(shape.dims[: shape.rank])


def dense(values: object, dtype: DTypeLike | None = None) -> NumpyArray:
    """As C reads it. It is copied only if it has to be."""
    array = np.asarray(values, dtype)
    return np.require(array, array.dtype.newbyteorder("="), ("C", "A"))


@dataclass(frozen=True)
class TensorInfo:
    """An input or an output. A dynamic size is its name or formula, such as "batch"."""

    name: str
    dtype: str
    shape: tuple[int | str, ...]


def tensor_info_at(address: int) -> TensorInfo:
    info = struct_at("ingot_tensor_info", address)
    sizes = from_c_shape(info.shape)
    shape = (decode(info.dim_names[i]) or "?" if n == DYNAMIC else n for i, n in enumerate(sizes))
    return TensorInfo(decode(info.name), DTYPE_NAMES[info.dtype], tuple(shape))
