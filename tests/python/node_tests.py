"""The node tests that ship with the onnx package, and the results in docs/operators.md.

Run it to write those anew: INGOT_BUILD_DIR=build python tests/python/node_tests.py
"""

import json
import os
import re
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto

import support
from onnx_support import assert_matches, read_tensors

FOLDER = Path(
    os.environ.get("INGOT_NODE_TESTS", Path(onnx.__file__).parent / "backend/test/data/node")
)
PAGE = support.ROOT / "docs" / "operators.md"
MARK = "<!-- What follows is written by tests/python/node_tests.py. -->\n"

TYPES = {*range(TensorProto.FLOAT, TensorProto.UINT64 + 1), TensorProto.BFLOAT16} - {
    TensorProto.STRING
}
LEFT_OUT = re.compile("bernoulli|training_dropout|image_decoder|tfidf")
# Where the stored result is wrong.
DISPUTES = {
    r"test_attention_.*qk_matmul_softcap": "The test caps the scores after masking them, which "
    "unhides keys. Ingot caps first, as ONNX 1.23 does",
    r"test_qlinearmatmul_\dD_int8_.*": "The test expects a result that wraps around. Ingot "
    "saturates, as the specification says",
    r"test_resize_downsample_scales_\w+_align_corners": "The test aligns the corners of a size "
    "before its rounding. Ingot aligns those of the result, as ONNX Runtime and PyTorch do",
}


@dataclass(frozen=True)
class NodeTest:
    name: str
    operators: tuple
    in_scope: bool

    @property
    def words(self):
        folder = FOLDER / self.name
        count = len(list(folder.glob("test_data_set_0/input_*")))
        inputs = [folder / f"test_data_set_0/input_{i}.pb" for i in range(count)]
        return folder / "model.onnx", *inputs, "--precision", "fp32"

    @property
    def expected(self):
        return read_tensors(FOLDER / self.name / "test_data_set_0", "output")

    @property
    def dispute(self):
        return next((why for names, why in DISPUTES.items() if re.fullmatch(names, self.name)), "")


def read_test(folder):
    graph = onnx.load(folder / "model.onnx").graph
    in_scope = (
        all(port.type.tensor_type.elem_type in TYPES for port in [*graph.input, *graph.output])
        and all(node.domain in ("", "ai.onnx") for node in graph.node)
        and not LEFT_OUT.search(folder.name)
    )
    # A function's expansion counts for the function.
    function = folder.with_name(folder.name.partition("_expanded")[0])
    if function != folder and function.is_dir():
        graph = onnx.load(function / "model.onnx").graph
    return NodeTest(folder.name, tuple(sorted({node.op_type for node in graph.node})), in_scope)


@cache
def all_tests():
    return [read_test(folder) for folder in sorted(FOLDER.glob("test_*"))]


def check(device, test):
    with tempfile.TemporaryDirectory(dir=device.scratch) as folder:
        ran = support.succeeded(device.ingot("run", *test.words, "-o", folder, "--json"))
        outputs = support.load_outputs(Path(folder))
    reports = json.loads(ran.stdout)["outputs"]
    for got, report, want in zip(outputs, reports, test.expected, strict=True):
        assert report["dtype"] == want.dtype.name
        wide = want.astype(np.float32) if want.dtype.name == "bfloat16" else want
        assert_matches(got, wide, test.name, rtol=1e-3, atol=1e-5)


def failures(device):
    """What went wrong, for each test in scope that fails."""

    def problem(test):
        try:
            return check(device, test)
        except AssertionError as error:
            return str(error)

    tests = [test for test in all_tests() if test.in_scope]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        problems = zip(tests, pool.map(problem, tests), strict=True)
        return {test: text for test, text in problems if text is not None}


def page(failed):
    tests = [test for test in all_tests() if test.in_scope]
    tried = Counter(operator for test in tests for operator in test.operators)
    missed = Counter(operator for test in failed for operator in test.operators)
    lines = [
        f"On the CPU, {len(tests) - len(failed):,} of the {len(tests):,} tests in scope from onnx "
        f"{onnx.__version__} pass. These fail:",
        "",
        "| Test | Why |",
        "| --- | --- |",
        *(f"| `{test.name}` | {test.dispute or 'A fault'} |" for test in failed),
        "",
        "Tests passed, of those in scope that use each operator:",
        "",
        "| | Operators |",
        "| --- | --- |",
    ]
    for letter in sorted({name[0] for name in tried}):
        names = sorted(name for name in tried if name[0] == letter)
        counts = (f"{name} {tried[name] - missed[name]}/{tried[name]}" for name in names)
        lines.append(f"| {letter} | {', '.join(counts)} |")
    return "\n".join([PAGE.read_text().partition(MARK)[0] + MARK, *lines, ""])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        PAGE.write_text(page(failures(support.Device("cpu", Path(scratch)))))
