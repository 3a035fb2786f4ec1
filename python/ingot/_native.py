"""The C API through ctypes, which releases the GIL in each call.

Functions, structs and enumerations are read from the headers, so none is written twice.
"""

import ctypes
import os
import re
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ingot.errors import error_of

_PACKAGE = Path(__file__).resolve().parent
if (_PACKAGE / "lib").is_dir():
    LIBRARIES, PROGRAMS, HEADERS = (_PACKAGE / name for name in ("lib", "bin", "include"))
else:  # a checkout
    LIBRARIES = PROGRAMS = Path(os.environ.get("INGOT_BUILD_DIR", _PACKAGE.parents[1] / "build"))
    HEADERS = _PACKAGE.parents[1] / "include"

_TEXT = "\n".join(path.read_text() for path in sorted(HEADERS.glob("ingot/*.h")))
_TEXT = re.sub(r"/\*.*?\*/", "", _TEXT, flags=re.S)
_ENUMERATIONS = set(re.findall(r"typedef enum \{[^}]*\} (\w+);", _TEXT))
_STRUCTS = {name: body for body, name in re.findall(r"typedef struct \{([^}]*)\} (\w+);", _TEXT)}
_FUNCTIONS = {
    name: (result, parameters)
    for result, name, parameters in re.findall(
        r"^INGOT_API ([\w\s*]+?)\b(\w+)\(([^;]*)\);", _TEXT, flags=re.M
    )
}
# The enumerators and the whole numbers that are macros, without "INGOT_".
CONSTANTS = {
    name: int(number)
    for name, number in re.findall(r"INGOT_(\w+)(?: =\s+| \(?)(-?\d+)\b(?!\.)", _TEXT)
}
_TYPES: dict[str, Any] = {
    "void": None,
    "bool": ctypes.c_bool,
    "char": ctypes.c_char,
    "int": ctypes.c_int,
    "int32_t": ctypes.c_int32,
    "int64_t": ctypes.c_int64,
    "size_t": ctypes.c_size_t,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
    **dict.fromkeys(_ENUMERATIONS, ctypes.c_int),
}


def _type_of(declaration: str) -> Any:
    """Of a parameter or a result. Pointers other than strings are all alike."""
    base, pointers = re.sub(r"\bconst\b|\*", " ", declaration).split()[0], declaration.count("*")
    if base == "char" and pointers == 1:
        return ctypes.c_char_p
    if pointers or "[" in declaration or base.endswith("_fn"):
        return ctypes.c_void_p
    return _TYPES[base] if base in _TYPES else struct(base)


def _fields_of(statement: str) -> list[tuple[str, Any]]:
    if callback := re.search(r"\(\*(\w+)\)", statement):
        return [(callback[1], ctypes.c_void_p)]
    base, declarators = re.sub(r"\bconst\b", " ", statement).split(None, 1)
    fields = []
    for pointers, name, length in re.findall(r"([*\s]*)(\w+)(?:\[(\w+)\])?", declarators):
        kind = _type_of(base + pointers)
        if length:
            kind *= int(length) if length.isdecimal() else CONSTANTS[length.removeprefix("INGOT_")]
        fields.append((name, kind))
    return fields


def struct(name: str) -> Any:
    if name not in _TYPES:
        statements = [text for text in _STRUCTS[name].split(";") if text.strip()]
        fields = [field for statement in statements for field in _fields_of(statement)]
        _TYPES[name] = type(name, (ctypes.Structure,), {"_fields_": fields})
    return _TYPES[name]


_spare_errors: list[Any] = []  # one is 4 KB, which is slow to make for each call


def _raising(function: Any) -> Callable[..., None]:
    def call(*arguments: object) -> None:
        try:
            error = _spare_errors.pop()
        except IndexError:
            error = struct("ingot_error")()
        if status := function(*arguments, ctypes.addressof(error)):
            raise error_of(status, error.message.decode(errors="backslashreplace"))
        _spare_errors.append(error)

    return call


class _Api:
    """`api.engine_save(engine, path)` is ingot_engine_save. One that takes an error raises it."""

    def __init__(self) -> None:
        # This one brings libingot along.
        self._library = ctypes.CDLL(str(LIBRARIES.resolve() / "libingot-vision.so.0"))

    def __getattr__(self, name: str) -> Any:
        function = getattr(self._library, "ingot_" + name)
        result, parameters = _FUNCTIONS["ingot_" + name]
        function.restype = _type_of(result)
        function.argtypes = [_type_of(text) for text in parameters.split(",") if text != "void"]
        bound = _raising(function) if parameters.endswith("ingot_error *error") else function
        setattr(self, name, bound)
        return bound


api = _Api()


def result_of(kind: Any, function: Callable[..., None], *arguments: object) -> Any:
    """For a function whose last argument, but for the error, is where it puts its result."""
    result = kind()
    function(*arguments, ctypes.byref(result))
    return result if isinstance(result, ctypes.Structure) else result.value


def owned(
    owner: object, free: Callable[[int], None], create: Callable[..., None], *arguments: object
) -> int:
    """A new handle, which is freed with its owner."""
    handle: int = result_of(ctypes.c_void_p, create, *arguments)
    weakref.finalize(owner, free, handle).atexit = False  # another thread may still be using it
    return handle


def struct_at(name: str, address: int) -> Any:
    return struct(name).from_address(address)


def constant(prefix: str, word: str, allowed: str) -> int:
    """INGOT_<prefix><WORD>, for one of the words in `allowed`."""
    if word not in allowed.split():
        raise ValueError(f"{word!r} is not one of {', '.join(allowed.split())}")
    return CONSTANTS[prefix + word.upper().replace("-", "_")]


def encode(text: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise ValueError(f"{text!r} holds a null character")
    return encoded


def decode(text: bytes | None) -> str:
    return os.fsdecode(text or b"")
