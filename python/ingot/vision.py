"""Frames in; boxes, masks or labels out, with every step on the engine's device."""

import contextlib
import ctypes
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypedDict, TypeVar

import numpy as np

from ingot._native import (
    CONSTANTS,
    api,
    constant,
    decode,
    encode,
    owned,
    result_of,
    struct,
    struct_at,
)
from ingot.dlpack import view_of
from ingot.engine import Engine, build, load
from ingot.errors import InvalidArgumentError
from ingot.network import Network
from ingot.options import LOG_CALLBACK, FilePath, Options, Watch, check_names
from ingot.types import CShape, NumpyArray, dense, from_c_shape

if TYPE_CHECKING:
    from typing_extensions import Unpack

Result = TypeVar("Result")
_Frame = struct("ingot_frame")
_WORDS = {
    "fit": ("FIT_", "letterbox full-letterbox stretch crop"),
    "colour_order": ("PIXELS_", "rgb bgr grey"),
    "score_kind": ("SCORES_", "auto logits probabilities"),
    "intensity": ("INTENSITY_", "min-max z-score as-is"),
    "layout": (
        "LAYOUT_",
        "auto yolov5 yolov5-raw yolov8 end-to-end yolov7-end-to-end four-tensors "
        "lists ssd mlperf-ssd tensorflow",
    ),
}


class VisionOptions(TypedDict, total=False):
    """ingot/vision_options.h says what each means."""

    batch: int
    fit: str
    crop_fraction: float
    fill: int
    size: int | Sequence[int]  # the width, the height and for volumes the depth
    colour_order: str
    scale: float
    mean: Sequence[float]
    std: Sequence[float]
    class_names: Sequence[str]
    score_kind: str
    top_k: int
    mask_threshold: float
    layout: str
    anchors: Sequence[float]
    min_score: float
    max_iou: float
    per_class: bool
    max_detections: int
    intensity: str
    overlap: float


def _arguments_for(name: str, value: Any) -> tuple[object, ...]:
    if name in _WORDS:
        return (constant(_WORDS[name][0], value, _WORDS[name][1]),)
    if name == "size":
        return (value, value, 0) if isinstance(value, int) else (*value, 0)[:3]
    if name in ("mean", "std"):
        return ((ctypes.c_float * 3)(*np.broadcast_to(value, 3)),)
    if name == "anchors":
        return (ctypes.c_float * len(value))(*value), len(value)
    if name == "class_names":
        return (ctypes.c_char_p * len(value))(*map(encode, value)), len(value)
    return (value,)


@contextlib.contextmanager
def _c_options(options: VisionOptions) -> Iterator[int]:
    check_names(options, VisionOptions.__annotations__)
    handle = result_of(ctypes.c_void_p, api.vision_options_create)
    try:
        api.vision_options_set_log(handle, LOG_CALLBACK, None)
        for name, value in options.items():
            getattr(api, "vision_options_set_" + name)(handle, *_arguments_for(name, value))
        yield handle
    finally:
        api.vision_options_free(handle)


@dataclass(frozen=True)
class Detection:
    box: tuple[float, float, float, float]  # left, top, right and bottom, in the frame's pixels
    score: float
    class_id: int
    label: str


@dataclass(frozen=True)
class Label:
    score: float
    class_id: int
    label: str


class _Pipeline:
    _TASK: ClassVar[str]

    def __init__(
        self,
        model: Engine | FilePath,
        build_options: Options | None = None,
        **options: "Unpack[VisionOptions]",
    ) -> None:
        """A model's file is built, with `build_options`, for the batch and the size asked for."""
        self.engine = (
            model
            if isinstance(model, Engine)
            else self.make_engine(model, build_options, **options)
        )
        with _c_options(options) as handle:
            self._handle = owned(
                self,
                api.vision_free,
                api.vision_create,
                self.engine.handle,
                CONSTANTS[self._TASK],
                handle,
            )
        info = struct_at("ingot_vision_info", api.vision_get_info(self._handle))
        self.batch: int = info.batch
        self.assumptions = decode(info.assumptions)
        self._turn = threading.Lock()

    @classmethod
    def make_engine(
        cls,
        path: FilePath,
        build_options: Options | None = None,
        **options: "Unpack[VisionOptions]",
    ) -> Engine:
        settings: Options = {**(build_options or {})}
        if api.is_engine_file(encode(path)) or "shapes" in settings:
            return load(path, **settings)
        network = Network(path)
        with _c_options(options) as handle:
            shape = result_of(
                CShape, api.vision_input_shape, network.handle, CONSTANTS[cls._TASK], handle
            )
        settings["shapes"] = {network.inputs[0].name: from_c_shape(shape)}
        return build(network, **settings)

    def class_name(self, class_id: int) -> str:
        """Its number where it has no name."""
        return decode(api.vision_class_name(self._handle, class_id)) or str(class_id)

    def _frame(self, picture: Any, pixels: str, alive: list[object]) -> Any:
        if isinstance(picture, np.ndarray) or not hasattr(picture, "__dlpack__"):
            picture = dense(picture)
            address, dtype, shape, gpu = (
                picture.ctypes.data,
                picture.dtype.name,
                picture.shape,
                None,
            )
        else:
            picture = view_of(picture, api.vision_stream(self._handle))
            address, dtype, shape, strides, gpu, _ = picture
            if strides or gpu not in (None, self.engine.gpu):
                raise InvalidArgumentError(
                    f"a frame must be contiguous, on the host or on {self.engine.device}"
                )
        alive.append(picture)
        if dtype != "uint8" or not (len(shape) == 2 or shape[2:] == (3,)):
            raise InvalidArgumentError(
                f"a frame is uint8 [height, width, 3] or [height, width], not {dtype} {list(shape)}"
            )
        kind = (
            constant("PIXELS_", pixels, "rgb bgr") if len(shape) == 3 else CONSTANTS["PIXELS_GREY"]
        )
        width, height = (
            min(size, CONSTANTS["MAX_FRAME_SIDE"] + 1) for size in (shape[1], shape[0])
        )
        return _Frame(
            address,
            None,
            width,
            height,
            0,
            0,
            kind,
            CONSTANTS["MEMORY_HOST" if gpu is None else "MEMORY_DEVICE"],
        )


class _FramePipeline(_Pipeline, Generic[Result]):
    def _read(self, result: Any) -> Result:
        raise NotImplementedError

    def run(self, frames: Sequence[Any], pixels: str = "rgb") -> list[Result]:
        """Frames of any sizes: uint8 [height, width, 3], or [height, width] for grey."""
        if not len(frames):
            return []
        alive: list[object] = []
        table = (_Frame * len(frames))(*(self._frame(frame, pixels, alive) for frame in frames))
        with self._turn:
            whole = struct_at(
                "ingot_vision_result",
                result_of(ctypes.c_void_p, api.vision_run, self._handle, table, len(frames)),
            )
            addresses = (ctypes.c_void_p * whole.count).from_address(whole.frames)
            return [self._read(struct_at("ingot_frame_result", address)) for address in addresses]

    def __call__(self, frame: Any, pixels: str = "rgb") -> Result:
        return self.run([frame], pixels)[0]


def _items(name: str, address: int, count: int) -> Any:
    return (struct(name) * count).from_address(address) if count else ()


class Detector(_FramePipeline[list[Detection]]):
    """Gives the boxes of a frame, best first."""

    _TASK = "TASK_DETECT"

    def _read(self, result: Any) -> list[Detection]:
        return [
            Detection(
                (d.left, d.top, d.right, d.bottom), d.score, d.class_id, self.class_name(d.class_id)
            )
            for d in _items("ingot_detection", result.detections, result.detection_count)
        ]


class Classifier(_FramePipeline[list[Label]]):
    """Gives the labels of a frame, best first."""

    _TASK = "TASK_CLASSIFY"

    def _read(self, result: Any) -> list[Label]:
        found = _items("ingot_label", result.labels, result.label_count)
        return [
            Label(label.score, label.class_id, self.class_name(label.class_id)) for label in found
        ]


class Segmenter(_FramePipeline[NumpyArray]):
    """Gives the class of each pixel of a frame, as uint8."""

    _TASK = "TASK_SEGMENT"

    def _read(self, result: Any) -> NumpyArray:
        mask = np.empty((result.height, result.width), np.uint8)
        ctypes.memmove(mask.ctypes.data, result.mask, mask.nbytes)
        return mask


class VolumeSegmenter(_Pipeline):
    """Classifies each voxel of [channels, depth, height, width]; one channel needs no axis."""

    _TASK = "TASK_SEGMENT_VOLUME"

    def __call__(self, volume: Any) -> NumpyArray:
        voxels = dense(volume, np.float32)
        if voxels.ndim not in (3, 4):
            raise InvalidArgumentError(f"a volume has 3 or 4 axes, not {voxels.ndim}")
        labels, watch = np.empty(voxels.shape[-3:], np.uint8), Watch(None)
        described = struct("ingot_volume")(voxels.ctypes.data, *(1, *voxels.shape)[-4:])
        with self._turn, watch.watching():
            api.vision_run_volume(
                self._handle,
                ctypes.byref(described),
                labels.ctypes.data,
                watch.callback,
                None,
                None,
            )
        return labels
