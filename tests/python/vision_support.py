"""Tiny models that look at colours, and files for them to look at."""

import gzip
import io
import json
import struct
import subprocess

import numpy as np
import pytest
from onnx import helper, numpy_helper
from PIL import Image

import support
from cli_models import save, tensor

COLOURS = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255), "white": (255, 255, 255)}
NAMES = list(COLOURS)
# Each scores 0.9 for its own colour, and at most 0 for the others and for black and grey.
MATCHES = 0.9 * np.array([[1, -1, -1], [-1, 1, -1], [-1, -1, 1], [1, 1, 1]])
OFFSETS = 0.9 * np.array([0, 0, 0, -2])
CELL = 32


def _has_video():
    """Binaries from another machine may want another version of FFmpeg."""
    module = support.BUILD_DIR / "ingot-video.so"
    if not module.exists():
        return False
    return "not found" not in subprocess.run(["ldd", module], capture_output=True, text=True).stdout


needs_video = pytest.mark.skipif(not _has_video(), reason="FFmpeg's libraries are missing")


def _constants(**arrays):
    return [numpy_helper.from_array(np.asarray(x, np.float32), name) for name, x in arrays.items()]


def _save(folder, nodes, input_shape, output_shape, constants, metadata=None):
    (folder / "model").mkdir(exist_ok=True)
    inputs, outputs = [tensor("x", input_shape)], [tensor("y", output_shape)]
    return save(folder / "model", nodes, inputs, outputs, constants, metadata)


def detector(folder, names=NAMES, classes=4, batch=1, box_side=16):
    """In YOLOv8's layout: each cell of a 4 x 4 grid on its 64 x 64 input is a box, if it has one
    of the colours. On a `scene`, a cell is CELL pixels wide."""
    weights, bias = np.zeros((4 + classes, 3, 1, 1)), np.zeros(4 + classes)
    weights[-4:, :, 0, 0], bias[-4:] = MATCHES, OFFSETS
    grid = np.zeros((1, 4 + classes, 4, 4))
    grid[0, 1], grid[0, 0] = 16 * np.mgrid[:4, :4] + 8
    grid[0, 2:4] = box_side
    nodes = [
        helper.make_node("AveragePool", ["x"], ["cells"], kernel_shape=[16, 16], strides=[16, 16]),
        helper.make_node("Conv", ["cells", "weights", "bias"], ["sums"]),
        helper.make_node("Relu", ["sums"], ["scores"]),
        helper.make_node("Add", ["scores", "grid"], ["boxes"]),
        helper.make_node("Constant", [], ["flat"], value_ints=[0, 4 + classes, 16]),
        helper.make_node("Reshape", ["boxes", "flat"], ["y"]),
    ]
    metadata = {"names": repr(dict(enumerate(names)))} if names else {}
    constants = _constants(weights=weights, bias=bias, grid=grid)
    return _save(folder, nodes, [batch, 3, 64, 64], [batch, 4 + classes, 16], constants, metadata)


def segmenter(folder):
    """Class 0 is the background, and the colours follow."""
    weights = np.concatenate([np.zeros((1, 3)), MATCHES]).reshape(5, 3, 1, 1)
    nodes = [helper.make_node("Conv", ["x", "weights", "bias"], ["y"])]
    constants = _constants(weights=weights, bias=[0.45, *OFFSETS])
    return _save(folder, nodes, [1, 3, 32, 64], [1, 5, 32, 64], constants)


def matte(folder):
    """Its one channel is the first of its input."""
    nodes = [helper.make_node("Conv", ["x", "weights"], ["y"])]
    constants = _constants(weights=np.reshape([1, 0, 0], (1, 3, 1, 1)))
    return _save(folder, nodes, [1, 3, 32, 64], [1, 1, 32, 64], constants)


def classifier(folder, side=16):
    """Its three scores are the means of its input's channels."""
    nodes = [
        helper.make_node("GlobalAveragePool", ["x"], ["means"]),
        helper.make_node("Flatten", ["means"], ["y"]),
    ]
    return _save(folder, nodes, ["batch", 3, side, side], ["batch", 3], [])


def volume_segmenter(folder):
    """Class 1 is what lies over 0.5."""
    nodes = [helper.make_node("Conv", ["x", "weights", "bias"], ["y"])]
    constants = _constants(weights=np.reshape([0, 1], (2, 1, 1, 1, 1)), bias=[0.5, 0])
    return _save(folder, nodes, [1, 1, 8, 8, 8], [1, 2, 8, 8, 8], constants)


def scene(**cells):
    """Black, of 4 x 2 cells; scene(red=(3, 0)) has a red one at the top right."""
    picture = Image.new("RGB", (4 * CELL, 2 * CELL))
    for colour, cell in cells.items():
        picture.paste(COLOURS[colour], tuple(box_of(cell)))
    return picture


def box_of(cell):
    column, row = cell
    return [CELL * column, CELL * row, CELL * (column + 1), CELL * (row + 1)]


def put(path, picture=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (picture or scene(red=(0, 0))).save(path, **options)
    return path


def lines_of(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def results(device, command, *args):
    return lines_of(support.succeeded(device.ingot(command, *args, "--json")))


def boxes_of(line):
    return {found["label"]: found["box"] for found in line["detections"]}


def contents(folder):
    """Of every file under it, hidden ones too."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def write_video(path, pictures, rate=10):
    """Motion JPEG in AVI."""

    def chunk(name, body):
        return name + struct.pack("<I", len(body)) + body + b"\0" * (len(body) % 2)

    def jpeg(picture):
        picture.save(file := io.BytesIO(), "JPEG", quality=95)
        return file.getvalue()

    size, count = pictures[0].size, len(pictures)
    main = struct.pack("<10I16x", 1000000 // rate, 0, 0, 0, count, 0, 1, 0, *size)
    stream = b"vidsMJPG" + struct.pack("<12x4I20x", 1, rate, 0, count)
    form = struct.pack("<3I2H4s20x", 40, *size, 1, 24, b"MJPG")
    streams = chunk(b"LIST", b"strl" + chunk(b"strh", stream) + chunk(b"strf", form))
    header = chunk(b"LIST", b"hdrl" + chunk(b"avih", main) + streams)
    frames = chunk(b"LIST", b"movi" + b"".join(chunk(b"00dc", jpeg(x)) for x in pictures))
    path.write_bytes(chunk(b"RIFF", b"AVI " + header + frames))
    return path


GEOMETRY = slice(252, 328)  # the codes, the quaternion and the affine's rows


def write_nifti(path, voxels):
    """From an int16 array [depth, height, width], with voxels of 1 x 2 x 3 mm."""
    header = bytearray(352)
    struct.pack_into("<i", header, 0, 348)
    struct.pack_into("<8h", header, 40, 3, *voxels.shape[::-1], 1, 1, 1, 1)
    struct.pack_into("<2h2x4f16xf", header, 70, 4, 16, 1, 1, 2, 3, 352)
    struct.pack_into("<2h24x12f", header, 252, 0, 1, 1, 0, 0, -5, 0, 2, 0, -6, 0, 0, 3, -7)
    header[344:348] = b"n+1\0"
    whole = bytes(header) + voxels.astype("<i2").tobytes()
    path.write_bytes(gzip.compress(whole) if path.suffix == ".gz" else whole)
    return bytes(header)


def read_labels(path):
    """The header and the voxels of a label volume."""
    whole = gzip.decompress(path.read_bytes())
    shape = struct.unpack_from("<3h", whole, 42)[::-1]
    (start,) = struct.unpack_from("<f", whole, 108)
    return whole[:348], np.frombuffer(whole, np.uint8, offset=int(start)).reshape(shape)


def same_result(got, want):
    """Whether all that `got` has is as in a JSON line of the command, which rounds its numbers."""
    if isinstance(got, dict):
        return all(same_result(value, want[key]) for key, value in got.items())
    if isinstance(got, list | tuple):
        return len(got) == len(want) and all(map(same_result, got, want))
    return abs(got - want) <= 0.0051 if isinstance(got, float) else got == want
