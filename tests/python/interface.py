"""All that programs may depend on, a fact a line. Run it to add what is new to interface.txt."""

import json
import re
import sys
import tempfile
from pathlib import Path

import numpy as np

import support
import vision_support

STORED = support.ROOT / "tests/stored"
RECORD = STORED / "interface.txt"
HEADERS = sorted((support.ROOT / "include/ingot").glob("*.h"))
VISION = ["detect", "segment", "classify"]
COMMANDS = ["build", "run", "bench", "inspect", *VISION, "refit", "verify", "doctor"]


def header_text():
    text = "\n".join(path.read_text() for path in HEADERS)
    return re.sub(r"/\*.*?\*/|^#[^\n]*", "", text, flags=re.S | re.M)


def functions():
    """By name, with the types of each one's result and parameters."""
    found = {}
    for result, name, parameters in re.findall(
        r"INGOT_API ([^;(]+?)(\w+)\(([^;]*)\);", header_text()
    ):
        types = re.sub(r"(?<=[\s*])\w+(?=(\[\w*\])?(,|$))", "", " ".join(parameters.split()))
        found[name] = f"({types.strip().replace(' ,', ',')}) -> {result.strip()}"
    return found


def layouts(folder):
    """Enumerators' values and fields' places, as the compiler has them."""
    text, lines = header_text(), []
    for body in re.findall(r"typedef enum \{([^}]*)\}", text):
        for name in re.findall(r"(?:^|,)\s*(\w+)", body):
            lines.append(f'printf("enum {name} = %d\\n", {name});')
    for body, name in re.findall(r"typedef struct \{([^}]*)\} (\w+);", text):
        plain = re.sub(r"\(\*(\w+)\)\([^)]*\)", r" \1", body)
        for field in re.findall(r"(\w+)(?:\[\w+\])*\s*[,;]", plain):
            place = f"offsetof({name}, {field}), sizeof(({name} *)0)->{field}"
            lines.append(f'printf("field {name}.{field} at %zu, %zu bytes\\n", {place});')
    includes = "".join(f'#include "{path}"\n' for path in HEADERS)
    source, program = folder / "layouts.c", folder / "layouts"
    source.write_text(f"{includes}#include <stdio.h>\nint main(void) {{ {' '.join(lines)} }}")
    support.succeeded(support.execute("cc", "-I", support.ROOT / "include", source, "-o", program))
    return support.succeeded(support.execute(program)).stdout.splitlines()


def flags():
    helps = {f"ingot {command}": support.ingot(command, "--help") for command in COMMANDS}
    helps["ingot-trtexec"] = support.execute(support.BUILD_DIR / "ingot-trtexec", "--help")
    for command, result in helps.items():
        for flag in re.findall(r"^  (-[\w-]+)", support.succeeded(result).stdout, re.M):
            yield f"flag {command} {flag}"


def keys_of(value, path):
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from keys_of(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from keys_of(item, f"{path}[]")


def json_keys(folder):
    model, x = STORED / "residual.onnx", folder / "x.npy"
    np.save(x, np.load(STORED / "residual.npz")["input_0"])
    picture = vision_support.put(folder / "scene.png")
    for name in "detector", "segmenter", "classifier":
        (folder / name).mkdir()
    runs = {
        "build": [model, "-o", folder / "model.engine", "--precision", "int8", "--calibrate", x],
        "run": [model, x],
        "bench": [model, x, "--duration", 0.01, "--profile"],
        "inspect": [folder / "model.engine"],
        "verify": [model, x],
        "detect": [vision_support.detector(folder / "detector"), picture],
        "segment": [vision_support.segmenter(folder / "segmenter"), picture],
        "classify": [vision_support.classifier(folder / "classifier"), picture],
    }
    for command, words in runs.items():
        result = support.succeeded(support.ingot(command, *words, "--device", "cpu", "--json"))
        yield from keys_of(json.loads(result.stdout), f"json {command} ")


def facts():
    with tempfile.TemporaryDirectory() as name:
        found = {f"function {name}{types}" for name, types in functions().items()}
        return found | {*layouts(Path(name)), *flags(), *json_keys(Path(name))}


def recorded():
    return set(RECORD.read_text().splitlines())


if __name__ == "__main__":
    known, now = recorded(), facts()
    RECORD.write_text("\n".join(sorted(known | now)) + "\n")
    sys.exit("\n".join(f"gone: {line}" for line in sorted(known - now)) or 0)
