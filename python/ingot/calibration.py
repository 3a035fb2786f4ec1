"""INT8's ranges, and checking an engine against FP32. docs/int8.md explains both."""

import contextlib
import ctypes
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ingot._native import CONSTANTS, api, decode, encode, owned, result_of, struct, struct_at
from ingot.context import in_order
from ingot.network import Network
from ingot.options import FilePath, Options, Watch, c_options
from ingot.types import TensorInfo, dense, dtype_number, to_c_shape

if TYPE_CHECKING:
    from typing_extensions import Unpack

# Each is an array, a tuple of them in the inputs' order, or a mapping from their names. They are
# read several times, one at a time, so the sequence may load them as it is asked.
Samples = Sequence[Any]

_HostTensor = struct("ingot_host_tensor")
_READ = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.POINTER(_HostTensor), ctypes.c_void_p
)


@contextlib.contextmanager
def _c_samples(samples: Samples, ports: Sequence[TensorInfo], watch: Watch) -> Iterator[object]:
    alive: list[Any] = []

    def read(_user: int, index: int, tensors: Any, _error: int) -> int:
        try:
            sample = samples[index]
            alive[:] = map(
                dense, in_order(ports, sample if isinstance(sample, tuple) else [sample], {})
            )
            for place, x in enumerate(alive):
                tensors[place] = _HostTensor(
                    dtype_number(x.dtype), to_c_shape(x.shape), x.ctypes.data
                )
        except BaseException as error:
            watch.raised.append(error)
        return CONSTANTS["CANCELLED" if watch.raised else "OK"]

    callback = _READ(read)
    yield ctypes.byref(
        struct("ingot_samples")(len(samples), ctypes.cast(callback, ctypes.c_void_p))
    )


@dataclass(frozen=True)
class CalibratedLayer:
    name: str
    tensor: str  # its input, which has this range
    low: float
    high: float
    choice: str  # "int8", or why it stays float: "sensitive", "set", "no scale" or "overflows"
    error: float


class Calibration:
    """For the option `calibration`. `calibrate` makes one."""

    def __init__(self, create: Callable[..., None], *arguments: object) -> None:
        self.handle = owned(self, api.calibration_free, create, *arguments)
        info = struct_at("ingot_calibration_info", api.calibration_get_info(self.handle))
        self.error: float = info.error
        self.unguarded_error: float = info.unguarded_error
        self.layers = tuple(map(self._layer, range(info.layer_count)))

    def _layer(self, index: int) -> CalibratedLayer:
        found = struct_at("ingot_calibrated_layer", api.calibration_layer(self.handle, index))
        choice = ("int8", "sensitive", "set", "no scale", "overflows")[found.choice]
        return CalibratedLayer(
            decode(found.name), decode(found.tensor), found.low, found.high, choice, found.error
        )

    def save(self, path: FilePath) -> None:
        """As a calibration cache in TensorRT's format."""
        api.calibration_save(self.handle, encode(path))


def calibrate(
    network: Network, samples: Samples | FilePath, **options: "Unpack[Options]"
) -> Calibration:
    """From typical inputs, or from a calibration cache."""
    with c_options(options) as (handle, watch):
        if isinstance(samples, str) or hasattr(samples, "__fspath__"):
            return Calibration(api.calibration_load, network.handle, encode(samples), handle)
        with _c_samples(samples, network.inputs, watch) as source:
            return Calibration(api.calibrate, network.handle, source, handle)


@dataclass(frozen=True)
class CheckedTensor:
    name: str
    made_by: str
    read_by: str
    error: float
    verdict: str  # "agrees", "drifts" or "overflows"


@dataclass(frozen=True)
class Verification:
    tensors: tuple[CheckedTensor, ...]
    first_fault: CheckedTensor | None
    advice: str


def _checked(handle: int, index: int) -> CheckedTensor:
    found = struct_at("ingot_checked_tensor", api.verification_tensor(handle, index))
    verdict = ("agrees", "drifts", "overflows")[found.verdict]
    return CheckedTensor(
        decode(found.name), decode(found.made_by), decode(found.read_by), found.error, verdict
    )


def verify(
    engine: int, ports: Sequence[TensorInfo], samples: Samples, tolerance: float
) -> Verification:
    with c_options({}) as (options, watch), _c_samples(samples, ports, watch) as source:
        handle = result_of(ctypes.c_void_p, api.engine_verify, engine, source, tolerance, options)
    try:
        info = struct_at("ingot_verification_info", api.verification_get_info(handle))
        tensors = tuple(_checked(handle, index) for index in range(info.tensor_count))
        return Verification(
            tensors, next(iter(tensors[info.first_fault :]), None), decode(info.advice)
        )
    finally:
        api.verification_free(handle)
