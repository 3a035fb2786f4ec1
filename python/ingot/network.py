"""Networks: loaded from a model, or made layer by layer. ingot/layers.h describes each layer."""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ingot._native import api, constant, decode, encode, owned, struct
from ingot.errors import InvalidArgumentError
from ingot.options import FilePath
from ingot.types import (
    DTYPE_NAMES,
    DYNAMIC,
    Shape,
    TensorInfo,
    dense,
    dtype_number,
    from_c_shape,
    tensor_info_at,
    to_c_shape,
)

Sizes = int | Sequence[int]  # one for all axes of a window, or one for each
_UNARY = "neg abs floor ceil round sqrt exp log tanh sigmoid not erf sin cos"
_ACTIVATIONS = "relu relu6 silu mish gelu softplus hard-sigmoid hard-swish"
_BINARY = "add sub mul div pow min max and or xor equal less greater"
_RESIZES = "nearest linear linear-align-corners cubic cubic-align-corners"


def _operator(op: str, is_reflected: bool = False) -> Any:
    def apply(self: "Tensor", other: object) -> "Tensor":
        return self.network.binary(op, *((other, self) if is_reflected else (self, other)))

    return apply


class Tensor:
    """A value of a network. Python's arithmetic operators add layers."""

    __array_ufunc__ = None  # so that an array on the left defers to this

    def __init__(self, network: "Network", handle: int) -> None:
        self.network, self.handle = network, handle

    @property
    def dtype(self) -> str:
        return DTYPE_NAMES[api.tensor_dtype(self.handle)]

    @property
    def shape(self) -> Shape:
        """A dynamic size is -1."""
        return from_c_shape(api.tensor_shape(self.network.handle, self.handle))

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", True)
    __pow__, __lt__, __gt__ = _operator("pow"), _operator("less"), _operator("greater")

    def __neg__(self) -> "Tensor":
        return self.network.unary("neg", self)

    def __matmul__(self, other: object) -> "Tensor":
        return self.network.matmul(self, other)

    def __bool__(self) -> bool:
        raise TypeError("a tensor has no value until its network runs; use Network.select")


def _window(rank: int, size: Sizes, stride: Sizes, padding: Sizes, dilation: Sizes) -> Any:
    def each(sizes: Sizes) -> tuple[int, ...]:
        found = (sizes,) * rank if isinstance(sizes, int) else tuple(sizes)
        if len(found) != rank or not 1 <= rank <= 3:
            raise InvalidArgumentError(f"{sizes} does not suit a window over {rank} axes")
        return found

    return struct("ingot_window")(rank, *map(each, (size, stride, dilation, padding, padding)))


def _attribute(name: str, value: Any, alive: list[object]) -> Any:
    array = dense(value)
    shape = array.shape
    if array.dtype.kind == "U":
        texts = np.char.encode(array)
        array = dense(texts, f"S{texts.itemsize + 1}").reshape(-1).view(np.uint8)
        shape = (*shape, texts.itemsize + 1) if shape else (len(encode(value)),)
    elif not isinstance(value, np.ndarray):
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
    alive.append(array)
    return struct("ingot_attribute")(
        encode(name), dtype_number(array.dtype), to_c_shape(shape), array.ctypes.data
    )


class Network:
    """A model's file or bytes; or without one, an empty network.

    Where a layer takes a tensor it also takes an array or a number. A layer that cannot be added
    raises its error, and spoils the network.
    """

    def __init__(self, model: FilePath | bytes | None = None) -> None:
        if isinstance(model, bytes):
            self.handle = owned(self, api.network_free, api.network_load_memory, model, len(model))
        elif model is None:
            self.handle = owned(self, api.network_free, api.network_create)
        else:
            self.handle = owned(self, api.network_free, api.network_load, encode(model))

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        count = api.network_input_count(self.handle)
        return tuple(tensor_info_at(api.network_input(self.handle, i)) for i in range(count))

    @property
    def outputs(self) -> tuple[TensorInfo, ...]:
        count = api.network_output_count(self.handle)
        return tuple(tensor_info_at(api.network_output(self.handle, i)) for i in range(count))

    @property
    def tensor_names(self) -> list[str]:
        count = api.network_tensor_count(self.handle)
        return [decode(api.network_tensor_name(self.handle, i)) for i in range(count)]

    def _call(self, function: str, *arguments: object) -> Any:
        result = getattr(api, function)(self.handle, *arguments)
        api.network_status(self.handle)
        return result

    def _add(self, layer: str, *arguments: object) -> Tensor:
        return Tensor(self, self._call("add_" + layer, *arguments))

    def _operands(self, *operands: object) -> list[int | None]:
        """Arrays and numbers become constants, of the first tensor's type."""
        tensors = [x for x in operands if isinstance(x, Tensor)]
        if any(x.network is not self for x in tensors):
            raise InvalidArgumentError("the tensor is of another network")
        dtype = tensors[0].dtype if tensors else None
        return [
            None if x is None else (x if isinstance(x, Tensor) else self.constant(x, dtype)).handle
            for x in operands
        ]

    def input(self, name: str, shape: Sequence[int | str], dtype: DTypeLike = "float32") -> Tensor:
        """A size that is a name is dynamic, and equal to the others of that name."""
        sizes = to_c_shape([DYNAMIC if isinstance(size, str) else size for size in shape])
        names = tuple(encode(size) if isinstance(size, str) else None for size in shape)
        return self._add(
            "input",
            ctypes.byref(
                struct("ingot_tensor_info")(encode(name), dtype_number(dtype), sizes, names)
            ),
        )

    def constant(self, values: object, dtype: DTypeLike | None = None) -> Tensor:
        if dtype == "bfloat16":
            return self.cast(self.constant(values, "float32"), dtype)
        array = dense(values, dtype)
        if array.dtype.kind in "iub" and not np.array_equal(array, np.asarray(values)):
            raise InvalidArgumentError(f"{values} is not exact as {array.dtype}")
        return self._add(
            "constant",
            dtype_number(array.dtype),
            ctypes.byref(to_c_shape(array.shape)),
            array.ctypes.data,
        )

    def output(self, name: str, x: Tensor) -> None:
        self._call("network_add_output", encode(name), *self._operands(x))

    def name(self, name: str, x: Tensor) -> Tensor:
        """Under this name it can be found and, if it is a constant, refitted."""
        return Tensor(self, self._call("network_name_tensor", encode(name), *self._operands(x)))

    def find(self, name: str) -> Tensor:
        return Tensor(self, self._call("network_find_tensor", encode(name)))

    def remove_output(self, name: str) -> None:
        self._call("network_remove_output", encode(name))

    def remove_input(self, name: str) -> None:
        self._call("network_remove_input", encode(name))

    def replace(self, x: Tensor, replacement: Tensor) -> None:
        self._call("network_replace", *self._operands(x, replacement))

    def unary(self, op: str, x: Tensor) -> Tensor:
        """A function such as "exp", or an activation such as "relu"."""
        layer = "activation" if op in _ACTIVATIONS.split() else "unary"
        return self._add(layer, constant("", op, f"{_UNARY} {_ACTIVATIONS}"), *self._operands(x))

    def leaky_relu(self, x: Tensor, slope: float) -> Tensor:
        return self._add("leaky_relu", *self._operands(x), slope)

    def binary(self, op: str, x: object, y: object) -> Tensor:
        return self._add("binary", constant("", op, _BINARY), *self._operands(x, y))

    def select(self, condition: Tensor, yes: object, no: object) -> Tensor:
        return self._add("select", *self._operands(condition), *self._operands(yes, no))

    def cast(self, x: Tensor, dtype: DTypeLike) -> Tensor:
        return self._add("cast", *self._operands(x), dtype_number(dtype))

    def reduce(self, op: str, x: Tensor, axis: int) -> Tensor:
        return self._add(
            "reduce", constant("REDUCE_", op, "sum max min product mean"), *self._operands(x), axis
        )

    def argmax(self, x: Tensor, axis: int) -> Tensor:
        return self._add("argmax", *self._operands(x), axis)

    def softmax(self, x: Tensor, axis: int = -1) -> Tensor:
        return self._add("softmax", *self._operands(x), axis)

    def matmul(self, x: object, y: object) -> Tensor:
        return self._add("matmul", *self._operands(x, y))

    def linear(self, x: Tensor, weights: object, bias: object = None) -> Tensor:
        return self._add("linear", *self._operands(x, weights, bias))

    def conv(
        self,
        x: Tensor,
        weights: Any,
        bias: object = None,
        *,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        transposed: bool = False,
    ) -> Tensor:
        size = weights.shape[2:]
        window = _window(len(size), size, stride, padding, dilation)
        return self._add(
            "transposed_conv" if transposed else "conv",
            *self._operands(x, weights, bias),
            window,
            groups,
        )

    def pool(
        self,
        op: str,
        x: Tensor,
        size: Sizes | None = None,
        *,
        stride: Sizes | None = None,
        padding: Sizes = 0,
    ) -> Tensor:
        """Without a size, a global one. The stride is the size unless it is given."""
        kind = constant("POOL_", op, "max mean mean-with-padding")
        if size is None:
            return self._add("global_pool", kind, *self._operands(x))
        window = _window(len(x.shape) - 2, size, size if stride is None else stride, padding, 1)
        return self._add("pool", kind, *self._operands(x), window)

    def batch_norm(
        self,
        x: Tensor,
        scale: object,
        shift: object,
        mean: object,
        variance: object,
        epsilon: float = 1e-5,
    ) -> Tensor:
        return self._add("batch_norm", *self._operands(x, scale, shift, mean, variance), epsilon)

    def norm(self, x: Tensor, first_axis: int = -1, epsilon: float = 1e-5) -> Tensor:
        return self._add("norm", *self._operands(x), first_axis, epsilon)

    def upsample(self, x: Tensor, factor: int, mode: str = "nearest") -> Tensor:
        return self._add(
            "upsample", constant("RESIZE_", mode, _RESIZES), *self._operands(x), factor
        )

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        return self._add("reshape", *self._operands(x), ctypes.byref(to_c_shape(shape)))

    def transpose(self, x: Tensor, order: Sequence[int]) -> Tensor:
        if len(order) != len(x.shape):
            raise InvalidArgumentError(
                f"the order {tuple(order)} is not one of {len(x.shape)} axes"
            )
        return self._add("transpose", *self._operands(x), (ctypes.c_int * len(order))(*order))

    def slice(self, x: Tensor, axis: int, start: int, count: int = -1) -> Tensor:
        return self._add("slice", *self._operands(x), axis, start, count)

    def concat(self, parts: Sequence[object], axis: int) -> Tensor:
        return self._add(
            "concat", (ctypes.c_void_p * len(parts))(*self._operands(*parts)), len(parts), axis
        )

    def operator(
        self, op_type: str, *inputs: object, opset: int = 17, outputs: int = 1, **attributes: object
    ) -> tuple[Tensor, ...]:
        """Any operator of ONNX's that has no subgraph. Arrays keep their own types."""
        alive: list[object] = []
        given = (ctypes.c_void_p * len(inputs))(*(self._operands(x)[0] for x in inputs))
        table = (struct("ingot_attribute") * len(attributes))(
            *(_attribute(name, value, alive) for name, value in attributes.items())
        )
        results = (ctypes.c_void_p * outputs)()
        self._call(
            "add_operator",
            encode(op_type),
            opset,
            given,
            len(inputs),
            table,
            len(attributes),
            results,
            outputs,
        )
        return tuple(Tensor(self, handle or 0) for handle in results)
