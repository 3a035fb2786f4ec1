"""Engines: building, loading, saving and calling them."""

import copy
import ctypes
import threading
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from ingot._native import CONSTANTS, api, decode, encode, owned, result_of, struct_at
from ingot.calibration import Samples, Verification, verify
from ingot.context import Context
from ingot.network import Network
from ingot.options import FilePath, Options, c_options
from ingot.types import Shape, dense, dtype_number, from_c_shape, tensor_info_at, to_c_shape

if TYPE_CHECKING:
    from typing_extensions import Unpack

_MAGIC_BYTES = b"INGOTENG"


class _Owner:
    """What a handle is freed with."""


class Engine:
    """A network, fused and tuned for one device. Any number of threads may call it at once.

    `load` and `build` make one.
    """

    def __init__(self, create: Callable[..., None], *arguments: object) -> None:
        self._owner, self._threads = _Owner(), threading.local()
        self.handle = handle = owned(self._owner, api.engine_free, create, *arguments)
        self.inputs = tuple(
            tensor_info_at(api.engine_input(handle, i))
            for i in range(api.engine_input_count(handle))
        )
        self.outputs = tuple(
            tensor_info_at(api.engine_output(handle, i))
            for i in range(api.engine_output_count(handle))
        )
        scales = (api.engine_input_scale(handle, i) for i in range(len(self.inputs)))
        self.input_scales: dict[str, float] = {
            port.name: scale for port, scale in zip(self.inputs, scales, strict=True) if scale
        }
        info = struct_at("ingot_engine_info", api.engine_get_info(handle))
        self.gpu: int | None = (
            info.device_index if info.device_kind == CONSTANTS["DEVICE_CUDA"] else None
        )
        self.device = "cpu" if self.gpu is None else f"cuda:{self.gpu}"
        self.device_name = decode(info.device_name)
        self.timing_only: bool = info.timing_only

    def twin(self) -> "Engine":
        """The same engine without its contexts, for one of those to hold with no cycle."""
        other = copy.copy(self)
        other._threads = threading.local()
        return other

    def __deepcopy__(self, _memo: object) -> "Engine":
        return self  # it never changes

    def __repr__(self) -> str:
        def listed(ports: Any) -> str:
            return ", ".join(f"{port.name}: {port.dtype}{list(port.shape)}" for port in ports)

        return f"ingot.Engine({listed(self.inputs)} -> {listed(self.outputs)}, on {self.device})"

    @property
    def context(self) -> Context:
        """This thread's."""
        if not hasattr(self._threads, "context"):
            self._threads.context = Context(self)
        context: Context = self._threads.context
        return context

    def __call__(self, /, *positional: Any, **named: Any) -> dict[str, Any]:
        """Runs once on inputs by position or by name, and gives the outputs by name."""
        return self.context(*positional, **named)

    @property
    def metadata(self) -> dict[str, str]:
        key, value, index, found = ctypes.c_char_p(), ctypes.c_char_p(), 0, {}
        while api.engine_metadata(self.handle, index, ctypes.byref(key), ctypes.byref(value)):
            found[decode(key.value)] = decode(value.value)
            index += 1
        return found

    @property
    def profiles(self) -> list[dict[str, tuple[Shape, Shape, Shape]]]:
        """The least, most usual and greatest shape of each input; -1 is any size."""

        def range_of(profile: int, index: int) -> tuple[Shape, Shape, Shape]:
            found = struct_at("ingot_shape_range", api.engine_profile(self.handle, profile, index))
            return from_c_shape(found.min), from_c_shape(found.opt), from_c_shape(found.max)

        return [
            {port.name: range_of(profile, index) for index, port in enumerate(self.inputs)}
            for profile in range(api.engine_profile_count(self.handle))
        ]

    def save(self, path: FilePath) -> None:
        api.engine_save(self.handle, encode(path))

    def refit(self, weights: Mapping[str, object] | Network) -> "Engine":
        """A new engine with these weights, by name or from a network with the same layers."""
        with c_options({}) as (options, _):
            if isinstance(weights, Network):
                return Engine(api.engine_refit_to_network, self.handle, weights.handle, options)
            owner = _Owner()
            table = owned(owner, api.weights_free, api.weights_create)
            for name, values in weights.items():
                array = dense(values)
                shape = ctypes.byref(to_c_shape(array.shape))
                api.weights_set(
                    table, encode(name), dtype_number(array.dtype), shape, array.ctypes.data
                )
            return Engine(api.engine_refit, self.handle, table, options)

    def verify(self, samples: Samples, tolerance: float = 0) -> Verification:
        """Against its own network in FP32. A tolerance of 0 is the usual one for its precision."""
        return verify(self.handle, self.inputs, samples, tolerance)


def build(network: Network | FilePath, **options: "Unpack[Options]") -> Engine:
    model = network if isinstance(network, Network) else Network(network)
    with c_options(options) as (handle, _):
        return Engine(api.engine_build, model.handle, handle)


def load(source: FilePath | bytes, **options: "Unpack[Options]") -> Engine:
    """Loads an engine, or builds a model. Either may be a file or its bytes."""
    if not (
        source.startswith(_MAGIC_BYTES)
        if isinstance(source, bytes)
        else api.is_engine_file(encode(source))
    ):
        return build(Network(source), **options)
    with c_options(options) as (handle, _):
        if isinstance(source, bytes):
            return Engine(api.engine_load_memory, source, len(source), handle)
        return Engine(api.engine_load, encode(source), handle)


def load_plugin(path: FilePath) -> None:
    """A library of custom operators, for the whole process."""
    api.plugin_load(encode(path))


def set_limit(name: str, value: int) -> None:
    """One of those in ingot/limits.h, such as "file-bytes", for the whole process."""
    if value < 0:
        raise ValueError(f"a limit cannot be {value}")
    api.limit_set(result_of(ctypes.c_int, api.limit_from_name, encode(name)), value)
