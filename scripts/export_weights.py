#!/usr/bin/env python3
"""Writes the weights of a PyTorch checkpoint as safetensors or .wts, for Ingot to read.

    export_weights.py yolov5s.pt yolov5s.safetensors
    export_weights.py MODEL.pth unet.wts

It needs PyTorch 2.6 or later, and not the model's source. No code in the checkpoint is run.
"""

import argparse
import json
import os
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import is_zipfile

import torch

# Where training scripts keep the network, best first.
HOLDERS = ("ema", "model", "state_dict", "model_state_dict", "net")
ACTIVATIONS = {"SiLU": "silu", "Hardswish": "hardswish", "ReLU": "relu", "Mish": "mish"}
TYPE_NAMES = {
    torch.float64: "F64",
    torch.float32: "F32",
    torch.float16: "F16",
    torch.bfloat16: "BF16",
    torch.int64: "I64",
    torch.int32: "I32",
    torch.int16: "I16",
    torch.int8: "I8",
    torch.uint8: "U8",
    torch.bool: "BOOL",
}

Tensors = dict[str, torch.Tensor]


class StandIn:
    """Takes the place of any class that the checkpoint names, and only keeps its fields."""

    def __init__(self, *args: object, **keywords: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        if isinstance(state, dict):
            vars(self).update(state)


def load(path: Path) -> Any:
    names = torch.serialization.get_unsafe_globals_in_checkpoint(path) if is_zipfile(path) else []
    stand_ins = [(type(name.rpartition(".")[2], (StandIn,), {}), name) for name in names]
    with torch.serialization.safe_globals(stand_ins):
        return torch.load(path, map_location="cpu", weights_only=True)


def find_network(checkpoint: Any) -> Any:
    if isinstance(checkpoint, dict):
        for key in HOLDERS:
            if isinstance(checkpoint.get(key), dict | StandIn):
                return checkpoint[key]
    return checkpoint


def modules_of(module: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(module, StandIn):
        yield prefix, module
        for name, child in getattr(module, "_modules", {}).items():
            yield from modules_of(child, f"{prefix}{name}.")


def tensors_of(network: Any) -> Tensors:
    entries = dict(network) if isinstance(network, dict) else {}
    for prefix, module in modules_of(network):
        for field in ("_parameters", "_buffers"):
            entries |= {prefix + name: x for name, x in getattr(module, field, {}).items()}
    return {str(name): x.detach() for name, x in entries.items() if isinstance(x, torch.Tensor)}


def activation_of(network: Any) -> str | None:
    """That of YOLOv5's first convolution, which its keys do not show."""
    for _, module in modules_of(network):
        if act := getattr(module, "_modules", {}).get("act"):
            name = type(act).__name__
            if name == "LeakyReLU":
                return "leaky" if act.negative_slope == 0.1 else f"leaky {act.negative_slope}"
            return ACTIVATIONS.get(name, name)
    return None


def metadata_of(network: Any) -> dict[str, str]:
    names, activation = getattr(network, "names", None), activation_of(network)
    metadata = {"names": repr(names)} if isinstance(names, list | dict) else {}
    return metadata | ({"activation": activation} if activation else {})


def write_safetensors(file: BinaryIO, tensors: Tensors, metadata: dict[str, str]) -> None:
    header: dict[str, object] = {"__metadata__": metadata}
    # The widest first, so that each lies at a multiple of its element's size.
    ordered = sorted(tensors.items(), key=lambda item: -item[1].element_size())
    start = 0
    for name, x in ordered:
        if x.dtype not in TYPE_NAMES:
            raise ValueError(f"'{name}' holds {x.dtype}, which Ingot does not read")
        end = start + x.numel() * x.element_size()
        header[name] = {
            "dtype": TYPE_NAMES[x.dtype],
            "shape": list(x.shape),
            "data_offsets": [start, end],
        }
        start = end
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    file.write(struct.pack("<Q", len(text)) + text)
    for _, x in ordered:
        file.write(x.contiguous().reshape(-1).view(torch.uint8).numpy().tobytes())


def write_wts(file: BinaryIO, tensors: Tensors) -> None:
    file.write(b"%d\n" % len(tensors))
    for name, x in tensors.items():
        if name.split() != [name]:
            raise ValueError(f"a .wts file cannot hold the name '{name}'")
        words = x.float().numpy().astype(">f4").tobytes().hex(" ", 4)
        file.write(f"{name} {x.numel()} {words}\n".encode())


def export(source: Path, destination: Path) -> int:
    network = find_network(load(source))
    tensors, metadata = tensors_of(network), metadata_of(network)
    if not tensors:
        raise ValueError(f"it has no tensors, by itself or under any of {', '.join(HOLDERS)}")
    is_wts = destination.suffix == ".wts"
    if is_wts and metadata.get("activation", "silu") != "silu":
        raise ValueError(
            f"a .wts file cannot say that the activation is {metadata['activation']}; "
            "write a .safetensors file"
        )
    partial = destination.with_name(f".{destination.name}.{os.getpid()}.tmp")
    try:
        with partial.open("wb") as file:
            if is_wts:
                write_wts(file, tensors)
            else:
                write_safetensors(file, tensors, metadata)
        partial.replace(destination)
    finally:
        partial.unlink(missing_ok=True)
    return len(tensors)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("checkpoint", type=Path, help="a .pt or .pth file")
    parser.add_argument("destination", type=Path, help="a .safetensors or .wts file")
    arguments = parser.parse_args()
    if arguments.destination.suffix not in (".safetensors", ".wts"):
        parser.error("the destination must end in .safetensors or .wts")
    try:
        count = export(arguments.checkpoint, arguments.destination)
    except Exception as error:  # torch.load fails in many ways on a file that is no checkpoint
        sys.exit(f"cannot export '{arguments.checkpoint}': {error}")
    print(f"wrote {count} tensors to '{arguments.destination}'")


if __name__ == "__main__":
    main()
