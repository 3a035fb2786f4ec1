"""Running an engine."""

import ctypes
import math
import sys
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ingot._native import CONSTANTS, api, decode, owned, result_of, struct_at
from ingot.dlpack import Array, view_of
from ingot.errors import InvalidArgumentError
from ingot.types import (
    DTYPE_NAMES,
    CShape,
    Shape,
    TensorInfo,
    dense,
    dtype_number,
    from_c_shape,
    to_c_shape,
)

if TYPE_CHECKING:
    from ingot.engine import Engine

HOST, DEVICE = CONSTANTS["MEMORY_HOST"], CONSTANTS["MEMORY_DEVICE"]


@dataclass(frozen=True)
class Layer:
    """One kernel launch, as ingot_layer_info describes it."""

    kind: str
    nodes: str
    tactic: str
    precision: str
    dtype: str
    shape: Shape
    flops: float


def _is_torch(x: object) -> bool:
    return isinstance(x, getattr(sys.modules.get("torch"), "Tensor", ()))


def _address_of(x: Any) -> int:
    """Of an array. The first way is the quicker."""
    return (
        ctypes.addressof(ctypes.c_char.from_buffer(x))
        if x.size and x.flags.writeable
        else x.ctypes.data
    )


def in_order(
    ports: Sequence[TensorInfo], positional: Sequence[Any], named: Mapping[str, Any]
) -> Sequence[Any]:
    """A tensor for each port. A lone mapping stands for names, which need not be Python's."""
    if len(positional) == 1 and isinstance(positional[0], Mapping):
        named = {**positional[0], **named}
        positional = ()
    rest = [port.name for port in ports[len(positional) :]]
    if len(positional) > len(ports) or named.keys() != set(rest):
        given = [f"{len(positional)} by position"] * bool(positional) + list(map(repr, named))
        wanted = ", ".join(repr(port.name) for port in ports)
        raise InvalidArgumentError(
            f"the inputs are {wanted}, but it got {', '.join(given) or 'none'}"
        )
    return [*positional, *(named[name] for name in rest)]


class Context:
    """The memory with which one thread runs an engine. An engine keeps one for each thread."""

    def __init__(self, engine: "Engine") -> None:
        self._engine = engine.twin()
        self.handle = owned(self, api.context_free, api.context_create, engine.handle)
        self._inputs, self._outputs = engine.inputs, engine.outputs
        self._sizes = {
            port.dtype: api.dtype_size(dtype_number(port.dtype))
            for port in (*self._inputs, *self._outputs)
        }
        self._numpy_types = {name: np.dtype(name) for name in self._sizes if name != "bfloat16"}
        self._by_data = [
            api.engine_output_is_sized_by_data(engine.handle, i) for i in range(len(self._outputs))
        ]
        self._input_shapes: list[Shape | None] = [None] * len(self._inputs)
        self._output_shapes: list[Shape] | None = None
        self._stream: int | None = None

    def _own_stream(self) -> int | None:
        if self._stream is None and self._engine.gpu is not None:
            engine = self._engine
            self._stream = result_of(ctypes.c_void_p, api.stream_create, engine.handle)
            weakref.finalize(
                self, lambda made: api.stream_free(engine.handle, made), self._stream
            ).atexit = False
        return self._stream

    def _set_shape(self, index: int, shape: Shape) -> None:
        self._input_shapes[index] = self._output_shapes = None
        api.context_set_shape(self.handle, index, ctypes.byref(to_c_shape(shape)))
        self._input_shapes[index] = shape

    def _bind(self, index: int, address: int, dtype: str, shape: Shape, gpu: int | None) -> None:
        port = self._inputs[index]
        if dtype != port.dtype:
            raise InvalidArgumentError(f"input {port.name!r} takes {port.dtype}, not {dtype}")
        if gpu is not None and gpu != self._engine.gpu:
            raise InvalidArgumentError(
                f"input {port.name!r} is on cuda:{gpu}, but the engine is on {self._engine.device}"
            )
        if shape != self._input_shapes[index]:
            self._set_shape(index, shape)
        size = math.prod(shape) * self._sizes[dtype]
        api.context_bind_input(self.handle, index, address, size, HOST if gpu is None else DEVICE)

    def _bind_array(self, index: int, x: Any) -> object:
        dtype = self._inputs[index].dtype
        wanted = self._numpy_types.get(dtype)
        if type(x) is not np.ndarray or x.dtype is not wanted or not x.flags.carray:
            x = dense(x, None if hasattr(x, "dtype") else wanted)
            dtype = x.dtype.name
        self._bind(index, _address_of(x), dtype, x.shape, None)
        return x

    def _bind_torch(self, index: int, x: Any) -> object:
        if not (x.is_cuda or x.is_cpu):
            raise InvalidArgumentError(f"input {self._inputs[index].name!r} is on {x.device}")
        x = x.resolve_neg().contiguous()
        dtype = str(x.dtype).removeprefix("torch.")
        self._bind(
            index, x.data_ptr(), dtype, tuple(x.shape), x.get_device() if x.is_cuda else None
        )
        return x

    def _bind_foreign(self, index: int, x: Any) -> tuple[object, bool]:
        view = view_of(x, self._own_stream())
        if view.strides and view.gpu is None:
            return self._bind_array(index, np.from_dlpack(x)), False
        if view.strides:
            raise InvalidArgumentError(f"input {self._inputs[index].name!r} is not contiguous")
        self._bind(index, view.address, view.dtype, view.shape, view.gpu)
        return view, view.gpu is not None

    def _output_shape(self, index: int) -> Shape:
        return from_c_shape(result_of(CShape, api.context_output_shape, self.handle, index))

    def _allocate(
        self, dtype: str, shape: Shape, torch: Any, on_gpu: bool
    ) -> tuple[Any, int, int, int]:
        """The tensor, then its address, bytes and kind of memory."""
        y: Any
        if torch:
            y = torch.empty(
                shape, dtype=getattr(torch, dtype), device=self._engine.device if on_gpu else "cpu"
            )
            address = y.data_ptr()
        elif on_gpu or dtype == "bfloat16":
            y = Array(self._engine, shape, dtype, on_gpu)
            address = y.address
        else:
            y = np.empty(shape, self._numpy_types[dtype])
            address = _address_of(y)
        return y, address, math.prod(shape) * self._sizes[dtype], DEVICE if on_gpu else HOST

    def _run(self, torch: Any, on_gpu: bool, must_wait: bool) -> None:
        if not on_gpu:
            api.context_run(self.handle)
            return
        stream = self._stream
        if torch:
            if stream:  # other libraries' tensors were made ready on it
                api.stream_synchronize(self._engine.handle, stream)
            stream = torch.cuda.current_stream(self._engine.gpu).cuda_stream
        api.context_enqueue(self.handle, stream)
        if must_wait or any(self._by_data):
            api.stream_synchronize(self._engine.handle, stream)

    def __call__(self, /, *positional: Any, **named: Any) -> dict[str, Any]:
        """Runs once. The outputs are of the inputs' kind: see docs/python.md."""
        tensors: Sequence[Any] = positional
        if (
            named
            or len(positional) != len(self._inputs)
            or (positional and type(positional[0]) is not np.ndarray)
        ):
            tensors = in_order(self._inputs, positional, named)
        torch, torch_gpu_inputs, on_gpu, alive = None, 0, False, []
        for index, x in enumerate(tensors):
            if isinstance(x, np.ndarray) or not hasattr(x, "__dlpack__"):
                alive.append(self._bind_array(index, x))
            elif _is_torch(x):
                alive.append(self._bind_torch(index, x))
                torch, torch_gpu_inputs = sys.modules["torch"], torch_gpu_inputs + x.is_cuda
                on_gpu |= x.is_cuda
            else:
                view, is_on_gpu = self._bind_foreign(index, x)
                alive.append(view)
                on_gpu |= is_on_gpu
        if self._output_shapes is None:
            self._output_shapes = list(map(self._output_shape, range(len(self._outputs))))

        outputs: dict[str, Any] = {}
        for index, port in enumerate(self._outputs):
            outputs[port.name] = None
            if not self._by_data[index]:
                outputs[port.name], *room = self._allocate(
                    port.dtype, self._output_shapes[index], torch, on_gpu
                )
                api.context_bind_output(self.handle, index, *room)
        # Only PyTorch keeps a tensor's memory from reuse until its stream has read it.
        self._run(torch, on_gpu, torch_gpu_inputs < len(tensors))
        for index, port in enumerate(self._outputs):
            if self._by_data[index]:
                outputs[port.name], *room = self._allocate(
                    port.dtype, self._output_shape(index), torch, on_gpu
                )
                api.context_read_output(self.handle, index, *room)
        return outputs

    def set_timeout(self, seconds: float) -> None:
        """A later call that lasts longer raises CancelledError; 0 for no limit."""
        api.context_set_timeout(self.handle, seconds)

    def cancel(self) -> None:
        """From any thread: the call in progress, or else the next, raises CancelledError."""
        api.context_cancel(self.handle)

    def layers(self, shapes: Mapping[str, Sequence[int]] | None = None) -> list[Layer]:
        """At these shapes of the inputs, and otherwise those of the last run."""
        for index, port in enumerate(self._inputs):
            if shapes and port.name in shapes:
                self._set_shape(index, tuple(shapes[port.name]))
        self._output_shape(0)  # it says which shapes are missing
        found = []
        for index in range(api.context_layer_count(self.handle)):
            info = struct_at(
                "ingot_layer_info",
                result_of(ctypes.c_void_p, api.context_layer, self.handle, index),
            )
            kind, nodes, tactic, precision = map(
                decode, (info.kind, info.nodes, info.tactic, info.precision)
            )
            found.append(
                Layer(
                    kind,
                    nodes,
                    tactic,
                    precision,
                    DTYPE_NAMES[info.dtype],
                    from_c_shape(info.shape),
                    info.flops,
                )
            )
        return found
