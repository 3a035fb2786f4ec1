"""Ingot compiles a trained network into an engine, and runs it on an NVIDIA GPU or a CPU.

    outputs = ingot.load("model.onnx")(array)

docs/python.md is the manual.
"""

from ingot._native import api as _api
from ingot.calibration import CalibratedLayer, Calibration, CheckedTensor, Verification, calibrate
from ingot.context import Context, Layer
from ingot.dlpack import Array
from ingot.engine import Engine, build, load, load_plugin, set_limit
from ingot.errors import (
    CancelledError,
    DeviceError,
    FileAccessError,
    IngotError,
    InvalidArgumentError,
    InvalidFileError,
    OutOfMemoryError,
    UnavailableError,
    UnsupportedError,
)
from ingot.network import Network, Tensor
from ingot.options import Options
from ingot.types import TensorInfo
from ingot.vision import (
    Classifier,
    Detection,
    Detector,
    Label,
    Segmenter,
    VisionOptions,
    VolumeSegmenter,
)

__version__: str = _api.version().decode()
__all__ = [
    "Array",
    "CalibratedLayer",
    "Calibration",
    "CancelledError",
    "CheckedTensor",
    "Classifier",
    "Context",
    "Detection",
    "Detector",
    "DeviceError",
    "Engine",
    "FileAccessError",
    "IngotError",
    "InvalidArgumentError",
    "InvalidFileError",
    "Label",
    "Layer",
    "Network",
    "Options",
    "OutOfMemoryError",
    "Segmenter",
    "Tensor",
    "TensorInfo",
    "UnavailableError",
    "UnsupportedError",
    "Verification",
    "VisionOptions",
    "VolumeSegmenter",
    "build",
    "calibrate",
    "load",
    "load_plugin",
    "set_limit",
]
