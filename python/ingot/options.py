"""The options of a build or a load, as keyword arguments."""

import contextlib
import ctypes
import logging
import os
import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

from ingot._native import api, constant, decode, encode, result_of, struct
from ingot.errors import IngotError
from ingot.types import dtype_number, to_c_shape

if TYPE_CHECKING:
    from ingot.calibration import Calibration

FilePath = str | os.PathLike[str]
# For each input's name, a shape, or its least, most usual and greatest.
Profile = Mapping[str, Sequence[int] | Sequence[Sequence[int]]]
PRECISIONS = "default fp32 tf32 fp16 bf16 int8"

LOG = logging.getLogger("ingot")
_LEVELS = {1: logging.WARNING, 2: logging.INFO, 3: logging.DEBUG}
PROGRESS_FUNCTION = ctypes.CFUNCTYPE(
    ctypes.c_bool, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_size_t, ctypes.c_size_t
)


def _log(_user: int, level: int, message: bytes) -> None:
    LOG.log(_LEVELS[level], "%s", message.decode(errors="backslashreplace"))


LOG_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_char_p)(_log)


class Options(TypedDict, total=False):
    """ingot/options.h and ingot/calibration.h say what each means."""

    device: str
    threads: int
    cuda_tier: str
    cache_dir: FilePath
    rebuild: bool
    optimization_level: int
    timing_cache: FilePath
    workspace_limit: int
    progress: Callable[[str, int, int], object]  # the stage, done and total; raise to cancel

    precision: str
    io_type: str
    shapes: Profile | Sequence[Profile]
    outputs: Sequence[str]
    strip: bool
    calibration: "Calibration"

    calibration_method: str
    error_budget: float
    layer_precisions: Mapping[str, str]


def _set_shapes(handle: int, shapes: Profile | Sequence[Profile]) -> None:
    for number, profile in enumerate([shapes] if isinstance(shapes, Mapping) else shapes):
        if number:
            api.options_next_profile(handle)
        for name, given in profile.items():
            is_range = len(given) > 0 and isinstance(given[0], Sequence)
            if is_range and len(given) != 3:
                raise ValueError(f"the range of {name!r} is not three shapes: least, usual, most")
            bounds: Any = given if is_range else [given] * 3
            limits = struct("ingot_shape_range")(*map(to_c_shape, bounds))
            api.options_set_shape_range(handle, encode(name), ctypes.byref(limits))


def _set(handle: int, name: str, value: Any) -> None:
    if name in ("device", "cache_dir", "timing_cache"):
        value = encode(value)
    elif name == "cuda_tier":
        value = constant("TIER_", value, "best mma turing plain")
    elif name == "precision":
        value = constant("PRECISION_", value, PRECISIONS)
    elif name == "calibration_method":
        value = constant("CALIBRATE_", value, "least-error entropy percentile min-max")
    elif name == "io_type":
        value = dtype_number(
            {"fp32": "float32", "fp16": "float16", "bf16": "bfloat16"}.get(value, value)
        )
    elif name == "calibration":
        value = value.handle

    if name == "shapes":
        _set_shapes(handle, value)
    elif name == "outputs":
        for tensor in [value] if isinstance(value, str) else value:
            api.options_add_output(handle, encode(tensor))
    elif name == "layer_precisions":
        for pattern, word in value.items():
            api.options_set_layer_precision(
                handle, encode(pattern), constant("PRECISION_", word, PRECISIONS)
            )
    elif name != "progress":
        getattr(api, "options_set_" + name)(handle, value)


class Watch:
    """Carries an exception from a callback, or Ctrl-C, over the C call that it cancels."""

    def __init__(self, progress: Callable[[str, int, int], object] | None) -> None:
        self._progress, self.raised = progress, list[BaseException]()
        self.callback = PROGRESS_FUNCTION(self._report)

    def _report(self, _user: int, stage: bytes, done: int, total: int) -> bool:
        try:
            if self._progress:
                self._progress(decode(stage), done, total)
        except BaseException as error:
            self.raised.append(error)
        return not self.raised

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        is_main = threading.current_thread() is threading.main_thread()
        takes_over = is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if takes_over:
            signal.signal(signal.SIGINT, lambda *_: self.raised.append(KeyboardInterrupt()))
        try:
            yield
        except IngotError:
            if not self.raised:
                raise
        finally:
            if takes_over:
                signal.signal(signal.SIGINT, signal.default_int_handler)
        if self.raised:
            raise self.raised[0]


def check_names(given: Mapping[str, object], known: Mapping[str, object]) -> None:
    for name in given.keys() - known.keys():
        raise TypeError(f"there is no option {name!r}; there are {', '.join(known)}")


@contextlib.contextmanager
def c_options(options: Options) -> Iterator[tuple[int, Watch]]:
    check_names(options, Options.__annotations__)
    handle, watch = result_of(ctypes.c_void_p, api.options_create), Watch(options.get("progress"))
    try:
        for name, value in options.items():
            _set(handle, name, value)
        api.options_set_log(handle, LOG_CALLBACK, None)
        api.options_set_progress(handle, watch.callback, None)
        with watch.watching():
            yield handle, watch
    finally:
        api.options_free(handle)
