"""What resizing, decoding and NMS add to the Object Detection API's SSD-MobileNets.

The graphs are the real COCO exports, frozen here with seeded weights. TensorFlow is not needed.
"""

import argparse
import gzip
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import graph_def
from graph_def import Node
from workloads import BUILD_DIR, DATA_DIR, MISSED_STATUS, Array, BenchError, execute

INGOT = BUILD_DIR / "ingot"
OUTPUTS = ["detection_boxes", "detection_classes", "detection_scores", "num_detections"]
BOX_HEADS, CLASS_HEADS, NETWORK_INPUT = "concat", "concat_1", "Preprocessor/sub"
SIDE, HEIGHT, WIDTH = 300, 480, 640
THRESHOLD_LOGIT = float(np.log(0.3 / 0.7))
CANDIDATES = 200
MOST_SHARE, MOST_MS_FOR_ONE = 0.25, 0.05


def pictures(count: int, height: int = HEIGHT, width: int = WIDTH) -> Array:
    """Patches of colour under noise."""
    rng = np.random.default_rng(1)
    shape = (count, height // 32 + 1, width // 32 + 1, 3)
    patches = rng.integers(0, 192, shape, np.uint8).repeat(32, 1).repeat(32, 2)
    noise = rng.integers(0, 64, (count, height, width, 3), np.uint8)
    mixed: Array = patches[:, :height, :width] + noise
    return mixed


def seeded(node: Node, rng: np.random.Generator) -> Array:
    """Values that keep the activations at about the same size from layer to layer."""
    shape = graph_def.shape_of(node)
    if len(shape) == 4:
        inputs = shape[0] * shape[1] * (1 if "depthwise_weights" in node.name else shape[2])
        gain = 0.5 if "/project/" in node.name else 2
        return rng.standard_normal(shape, np.float32) * np.float32((gain / inputs) ** 0.5)
    if node.name.endswith(("gamma", "moving_variance")):
        return rng.uniform(0.9, 1.1, shape).astype(np.float32)
    return rng.standard_normal(shape, np.float32) * np.float32(0.05)


def run(model: Path, x: Array, *flags: str) -> list[Array]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.save(folder / "x.npy", x)
        execute(INGOT, "run", model, folder / "x.npy", "-o", folder, *flags)
        return [np.load(path) for path in sorted(folder.glob("output_*.npy"))]


def freeze(meta_graph: Path, path: Path) -> list[Node]:
    """Writes the frozen graph. Its heads are scaled to a spread of 1, and shifted so that about
    CANDIDATES scores of each of `pictures` pass the threshold."""
    (graph,) = graph_def.parts(gzip.decompress(meta_graph.read_bytes()), 2)
    nodes = graph_def.ancestors(graph_def.read(graph), OUTPUTS)
    rng = np.random.default_rng(0)
    weights = {node.name: seeded(node, rng) for node in nodes if node.op == "VariableV2"}

    def write() -> list[Node]:
        constants = [graph_def.constant(name, value) for name, value in weights.items()]
        frozen = graph_def.ancestors(nodes + constants, OUTPUTS)
        path.write_bytes(graph_def.write(frozen))
        return frozen

    write()
    heads = ["--output", BOX_HEADS, "--output", CLASS_HEADS]
    codes, logits = run(path, pictures(4), "--device", "cpu", *heads)
    scores = logits[..., 1:] / logits.std()
    shift = THRESHOLD_LOGIT - np.quantile(scores, 1 - CANDIDATES / scores[0].size)
    for name, value in weights.items():
        if "BoxEncodingPredictor" in name:
            value /= codes.std()
        if "ClassPredictor" in name:
            value /= logits.std()
            value += shift if name.endswith("biases") else 0
    return write()


def network_alone(nodes: list[Node]) -> list[Node]:
    """From the resized and scaled pictures to the two heads."""
    scaled = graph_def.placeholder(NETWORK_INPUT, "float32", (-1, SIDE, SIDE, 3))
    return graph_def.ancestors([*nodes, scaled], [BOX_HEADS, CLASS_HEADS])


def bench(model: Path, x: Array, *flags: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as name:
        np.save(Path(name) / "x.npy", x)
        words = ["--json", "--profile", "--duration", "1", *flags]
        report: dict[str, Any] = json.loads(
            execute(INGOT, "bench", model, Path(name) / "x.npy", *words)
        )
    return report


def measure(whole: Path, network: Path, batch: int, device: str, layers: bool) -> list[str]:
    """Prints a row, and returns what it misses."""
    flags = ["--device", device, "--precision", "fp16" if device == "cuda" else "fp32"]
    x = pictures(batch)
    ends = [word for name in (*OUTPUTS, CLASS_HEADS) for word in ("--output", name)]
    *_, scores, counts, logits = run(whole, x, *flags, *ends)
    passing = logits[..., 1:] > THRESHOLD_LOGIT
    scaled = (pictures(batch, SIDE, SIDE) / np.float32(127.5) - 1).astype(
        np.float16 if device == "cuda" else np.float32
    )
    io_type = ["--io-type", "fp16"] if device == "cuda" else []
    alone, full = bench(network, scaled, *flags, *io_type), bench(whole, x, *flags)
    added = full["median_ms"] - alone["median_ms"]
    share = added / alone["median_ms"]
    print(
        f"{whole.stem:18}{batch:6}{passing.sum() / batch:12.0f}{counts.mean():6.0f}"
        f"{alone['median_ms']:12.3f}{full['median_ms']:10.3f}{added:10.3f}{share:8.0%}",
        flush=True,
    )
    for layer in full["layers"] if layers else []:
        if layer["kind"] != "conv":
            print(f"    {layer['ms']:8.4f} ms  {layer['tactic']:24} {layer['shape']}")
    best = 1 / (1 + np.exp(-logits[..., 1:].max(axis=(1, 2))))
    misses = []
    if not np.allclose(scores[:, 0], best, atol=0.02):
        misses.append("the first detections are not the best scores")
    if device == "cuda" and batch == 1 and added >= MOST_MS_FOR_ONE:
        misses.append(f"{MOST_MS_FOR_ONE} ms or more are added")
    if device == "cuda" and batch > 1 and share >= MOST_SHARE:
        misses.append(f"{MOST_SHARE:.0%} or more is added")
    return [f"{whole.stem}:{batch}: {miss}" for miss in misses]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", type=Path, help="ssd_mobilenet_v*_coco.meta.gz files")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--layers", action="store_true", help="list the other layers than convs")
    args = parser.parse_args()
    graphs = args.graphs or [DATA_DIR / f"ssd/ssd_mobilenet_v{v}_coco.meta.gz" for v in (1, 2)]
    print("graph              batch  candidates  kept  network ms  whole ms  added ms   share")
    misses = []
    for graph in graphs:
        with tempfile.TemporaryDirectory() as name:
            whole = Path(name) / (graph.name.partition(".")[0].removesuffix("_coco") + ".pb")
            network = Path(name) / "network.pb"
            try:
                network.write_bytes(graph_def.write(network_alone(freeze(graph, whole))))
                for batch in (1, 64) if args.device == "cuda" else (1,):
                    misses += measure(whole, network, batch, args.device, args.layers)
            except (BenchError, OSError) as error:
                sys.exit(f"{graph}: {error}")
    for miss in misses:
        print("MISS", miss)
    return MISSED_STATUS if misses else 0


if __name__ == "__main__":
    sys.exit(main())
