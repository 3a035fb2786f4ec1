"""Picture files, read as the `ingot` command reads them. This needs Pillow."""

import io
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from ingot._native import CONSTANTS
from ingot.errors import InvalidFileError
from ingot.types import NumpyArray

MOST_PIXELS = 100_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "PPM")
_EXTENSIONS = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".ppm", ".pgm"}


def _pixels_of(picture: Image.Image) -> NumpyArray:
    picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith("I"):  # 16 bits of grey
        return ((np.asarray(picture).astype(np.uint32) + 128) // 257).astype(np.uint8)
    if picture.has_transparency_data:
        picture = Image.alpha_composite(
            Image.new("RGBA", picture.size, "white"), picture.convert("RGBA")
        )
    return np.asarray(picture if picture.mode == "L" else picture.convert("RGB"))


def decode_picture(content: bytes, most_pixels: int = MOST_PIXELS) -> NumpyArray:
    """A frame as a viewer shows it: upright, and over white where it is transparent."""
    if not content:
        raise InvalidFileError("it is empty")
    try:
        with Image.open(io.BytesIO(content), formats=_FORMATS) as picture:
            width, height = picture.size
            if width * height > most_pixels or max(width, height) > CONSTANTS["MAX_FRAME_SIDE"]:
                raise InvalidFileError(
                    f"it is too large: {width}x{height}, and the limit is {most_pixels} pixels"
                )
            return _pixels_of(picture)
    except UnidentifiedImageError:
        raise InvalidFileError("it is not a JPEG, PNG, WebP, BMP or PPM picture") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InvalidFileError(f"it is a broken picture: {error}") from None


def _text_of(path: Path) -> str:
    content = path.read_bytes()
    is_wide = content[:2] in (b"\xff\xfe", b"\xfe\xff")
    return content.decode(
        "utf-16" if is_wide else "utf-8-sig", "surrogatepass" if is_wide else "surrogateescape"
    )


def read_lines(path: str | os.PathLike[str]) -> list[str]:
    """Of a file of names or paths, however it was saved, without the blank ones."""
    return [line.strip() for line in _text_of(Path(path)).splitlines() if line.strip()]


def list_pictures(sources: Iterable[str]) -> list[str]:
    """A source is a picture, a folder of them, or a .txt file that lists them."""
    found: list[str] = []
    for source in sources:
        path = Path(source)
        if path.is_dir():
            names = sorted(os.listdir(path), key=os.fsencode)
            found += [
                os.path.join(source, name)
                for name in names
                if not name.startswith(".") and Path(name).suffix.lower() in _EXTENSIONS
            ]
        elif path.suffix.lower() == ".txt":
            for line in read_lines(path):
                beside = path.parent / line
                if beside.exists() or not line.startswith("#"):
                    found.append(str(beside) if beside.exists() else line)
        else:
            found.append(source)
    return found
