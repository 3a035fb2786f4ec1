"""Tensors of other libraries, and ours for them, through DLPack and without copies."""

import ctypes
import math
import weakref
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ingot._native import api, result_of
from ingot.errors import InvalidArgumentError
from ingot.types import NumpyArray, Shape, dtype_number

if TYPE_CHECKING:
    from ingot.engine import Engine

CPU, CUDA, PINNED, MANAGED = 1, 2, 3, 13
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 6: "bool"}


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_index", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("kind", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class View(NamedTuple):
    """Memory that lasts as long as `owner`. Strides are in elements, and None if it is dense."""

    address: int
    dtype: str
    shape: Shape
    strides: Shape | None
    gpu: int | None  # its index
    owner: object


def _is_dense(shape: Shape, strides: Shape) -> bool:
    wanted = (math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    return 0 in shape or all(
        n == 1 or a == b for n, a, b in zip(shape, strides, wanted, strict=True)
    )


def view_of(tensor: Any, stream: int | None) -> View:
    """A tensor on a GPU is ready for work that is queued on the stream."""
    on_gpu = tensor.__dlpack_device__()[0] in (CUDA, MANAGED)
    capsule = tensor.__dlpack__(stream=stream or 1) if on_gpu else tensor.__dlpack__()
    # It is not marked as used, so the capsule itself gives the tensor back.
    found = _Tensor.from_address(_pointer_in(capsule, b"dltensor"))
    if (
        found.device_type not in (CPU, CUDA, PINNED, MANAGED)
        or found.kind not in _KINDS
        or found.lanes != 1
    ):
        raise InvalidArgumentError(
            "the tensor is on a kind of device, or of a type, that Ingot lacks"
        )
    kind, shape = _KINDS[found.kind], tuple(found.shape[: found.rank]) if found.rank else ()
    strides = tuple(found.strides[: found.rank]) if found.strides else None
    return View(
        (found.data or 0) + found.byte_offset,
        kind if kind == "bool" else f"{kind}{found.bits}",
        shape,
        None if strides is None or _is_dense(shape, strides) else strides,
        found.device_index if on_gpu else None,
        capsule,
    )


class Array:
    """An output that NumPy cannot hold: one on a GPU, or in bfloat16. Its values are ready.

    Give it to a `from_dlpack`, or to an engine.
    """

    def __init__(self, engine: "Engine", shape: Shape, dtype: str, on_gpu: bool) -> None:
        self.shape, self.dtype, self._engine = shape, dtype, engine
        self._storage = np.dtype("uint16" if dtype == "bfloat16" else dtype)
        self.gpu = engine.gpu if on_gpu else None
        size = math.prod(shape) * api.dtype_size(dtype_number(dtype))
        allocate, free = (
            (api.device_alloc, api.device_free) if on_gpu else (api.pinned_alloc, api.pinned_free)
        )
        self.address: int = result_of(ctypes.c_void_p, allocate, engine.handle, size or 1)
        weakref.finalize(
            self, lambda address: free(engine.handle, address), self.address
        ).atexit = False

    def __repr__(self) -> str:
        device = "cpu" if self.gpu is None else f"cuda:{self.gpu}"
        return f"ingot.Array({self.dtype} {self.shape}, {device})"

    def numpy(self) -> NumpyArray:
        """A copy on the host, with bfloat16 widened to float32."""
        host = np.empty(self.shape, self._storage)
        if self.gpu is None:
            ctypes.memmove(host.ctypes.data, self.address, host.nbytes)
        else:
            api.device_read(self._engine.handle, host.ctypes.data, self.address, host.nbytes)
        return (host.astype(np.uint32) << 16).view(np.float32) if self.dtype == "bfloat16" else host

    def __dlpack_device__(self) -> tuple[int, int]:
        return (CPU, 0) if self.gpu is None else (CUDA, self.gpu)

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: object = None,
        dl_device: object = None,
        copy: bool | None = None,
    ) -> object:
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("an ingot.Array is shared only where it lies; .numpy() copies it")
        # NumPy makes the capsule and its deleter. It never reads the memory.
        capsule = np.asarray(_AsHostMemory(self, self._storage)).__dlpack__()
        made = _Tensor.from_address(_pointer_in(capsule, b"dltensor"))
        made.device_type, made.device_index = self.__dlpack_device__()
        if self.dtype == "bfloat16":
            made.kind = next(code for code, name in _KINDS.items() if name == "bfloat")
        return capsule


class _AsHostMemory:
    def __init__(self, owner: Array, storage: np.dtype[Any]) -> None:
        self.owner = owner
        self.__array_interface__ = {
            "version": 3,
            "shape": owner.shape,
            "typestr": storage.str,
            "data": (owner.address, False),
        }
