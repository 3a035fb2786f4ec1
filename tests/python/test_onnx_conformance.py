"""ONNX's node tests: those in scope pass, and the others pass or are refused by name."""

import re

import onnx
import pytest

import node_tests
import support

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("device", support.REAL_DEVICE_NAMES, indirect=True)
def test_only_disputed_tests_fail(device):
    failed = node_tests.failures(device)
    assert not {test.name: text for test, text in failed.items() if not test.dispute}
    if device.name == "cpu":
        assert node_tests.PAGE.read_text() == node_tests.page(failed), "run node_tests.py"


def names_in(test):
    """Its operators and the kinds of its inputs and outputs."""
    graph = onnx.load(test.words[0]).graph
    names = {node.op_type for node in graph.node}
    for port in [*graph.input, *graph.output]:
        names.add(port.type.WhichOneof("value").removesuffix("_type"))
        if port.type.tensor_type.elem_type not in node_tests.TYPES:
            names.add(onnx.TensorProto.DataType.Name(port.type.tensor_type.elem_type))
    return names - {"tensor", "UNDEFINED"}


def test_what_is_out_of_scope_is_refused_by_name(cpu):
    # Bernoulli's expansion is RandomUniformLike, which runs and draws numbers of its own.
    tests = [
        test
        for test in node_tests.all_tests()
        if not test.in_scope and not re.fullmatch("test_bernoulli.*_expanded", test.name)
    ]
    assert tests
    for test in tests:
        result = cpu.ingot("run", *test.words)
        if result.returncode == 0:
            node_tests.check(cpu, test)
            continue
        support.assert_fails(result)
        reason = result.stderr.partition("model.onnx': ")[2]
        assert re.search("|".join(names_in(test)), reason, re.IGNORECASE), result.stderr
