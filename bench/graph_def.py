"""Reads, edits and writes TensorFlow's GraphDef files, without TensorFlow."""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from workloads import Array

TYPES = {"float32": 1, "float64": 2, "int32": 3, "uint8": 4, "int64": 9, "bool": 10, "float16": 19}
VARINT, FIXED64, BYTES, FIXED32 = 0, 1, 2, 5


@dataclass
class Node:
    name: str
    op: str
    inputs: list[str] = field(default_factory=list)
    attributes: dict[str, bytes] = field(default_factory=dict)  # each an encoded AttrValue


def _varint(value: int) -> bytes:
    value &= 2**64 - 1
    groups = [value >> shift & 127 for shift in range(0, max(value.bit_length(), 1), 7)]
    return bytes([group | 128 for group in groups[:-1]] + groups[-1:])


def _take_varint(message: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while message[at] & 128:
        value, shift, at = value | (message[at] & 127) << shift, shift + 7, at + 1
    return value | message[at] << shift, at + 1


def _number(number: int, value: int) -> bytes:
    return _varint(number << 3 | VARINT) + _varint(value)


def _part(number: int, payload: bytes) -> bytes:
    return _varint(number << 3 | BYTES) + _varint(len(payload)) + payload


def parts(message: bytes, number: int) -> Iterator[bytes]:
    """The fields of this number; a varint is given as its own bytes."""
    at = 0
    while at < len(message):
        tag, at = _take_varint(message, at)
        if tag & 7 == BYTES:
            size, at = _take_varint(message, at)
        elif tag & 7 == VARINT:
            size = _take_varint(message, at)[1] - at
        else:
            size = 8 if tag & 7 == FIXED64 else 4
        if tag >> 3 == number:
            yield message[at : at + size]
        at += size


def _shape(sizes: Iterable[int]) -> bytes:
    return b"".join(_part(2, _number(1, size)) for size in sizes)


def attribute(value: object) -> bytes:
    """A tuple is a shape, and a list holds integers."""
    match value:
        case bool():
            return _number(5, value)
        case int():
            return _number(3, value)
        case float():
            return _varint(4 << 3 | FIXED32) + struct.pack("<f", value)
        case str():
            return _part(2, value.encode())
        case list():
            return _part(1, _part(3, b"".join(map(_varint, value))))
        case tuple():
            return _part(7, _shape(value))
        case np.dtype():
            return _number(6, TYPES[value.name])
        case np.ndarray():
            head = _number(1, TYPES[value.dtype.name]) + _part(2, _shape(value.shape))
            return _part(8, head + _part(4, value.tobytes()))
    raise TypeError(f"{value!r} is no attribute")


def make(name: str, op: str, /, *inputs: str, **attributes: object) -> Node:
    return Node(name, op, list(inputs), {key: attribute(x) for key, x in attributes.items()})


def constant(name: str, value: Array) -> Node:
    return make(name, "Const", dtype=value.dtype, value=value)


def placeholder(name: str, dtype: str, shape: tuple[int, ...]) -> Node:
    return make(name, "Placeholder", dtype=np.dtype(dtype), shape=shape)


def shape_of(node: Node) -> tuple[int, ...]:
    """Of a variable."""
    (shape,) = parts(node.attributes["shape"], 7)
    return tuple(_take_varint(next(parts(dim, 1)), 0)[0] for dim in parts(shape, 2))


def read(graph: bytes) -> list[Node]:
    return [
        Node(
            next(parts(node, 1)).decode(),
            next(parts(node, 2)).decode(),
            [name.decode() for name in parts(node, 3)],
            {next(parts(entry, 1)).decode(): next(parts(entry, 2)) for entry in parts(node, 5)},
        )
        for node in parts(graph, 1)
    ]


def _encode(node: Node) -> bytes:
    fields = [_part(1, node.name.encode()), _part(2, node.op.encode())]
    fields += [_part(3, name.encode()) for name in node.inputs]
    fields += [_part(5, _part(1, key.encode()) + _part(2, x)) for key, x in node.attributes.items()]
    return _part(1, b"".join(fields))


def write(nodes: Iterable[Node]) -> bytes:
    return b"".join(map(_encode, nodes))


def source_of(edge: str) -> str:
    return edge.lstrip("^").partition(":")[0]


def ancestors(nodes: Iterable[Node], outputs: Iterable[str]) -> list[Node]:
    """Of nodes with one name, the last counts."""
    named = {node.name: node for node in nodes}
    found, waiting = set(), list(outputs)
    while waiting:
        name = source_of(waiting.pop())
        if name not in found:
            found.add(name)
            waiting += named[name].inputs
    return [node for node in named.values() if node.name in found]
