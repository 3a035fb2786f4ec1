"""The models of tests/cases: all data sets on one engine, built with no shapes."""

import json

import pytest

import support
from onnx_support import assert_matches, read_tensors

CASES = support.ROOT / "tests" / "cases"
NAMES = sorted(path.parent.name for path in CASES.glob("*/model.onnx"))


def check_case(device, name, precision):
    folder = CASES / name
    settings = folder / "data.json"
    tolerances = json.loads(settings.read_text()) if settings.exists() else {}
    engine = device.build(folder / "model.onnx", "--precision", precision)
    data_sets = sorted(folder.glob("test_data_set_*"))
    assert data_sets
    for data_set in data_sets:
        outputs = device.run(engine, read_tensors(data_set, "input"))
        for i, (got, want) in enumerate(
            zip(outputs, read_tensors(data_set, "output"), strict=True)
        ):
            assert_matches(got, want, f"{data_set.name}, output {i}", **tolerances)


def runs():
    """The stand-in compiles each kernel on the host, and these have many."""
    for device in support.DEVICE_NAMES:
        for name in NAMES:
            slow = device == "standin" and name.startswith(("keras", "lstm", "topk"))
            yield pytest.param(device, name, marks=[pytest.mark.slow] if slow else [])


@pytest.mark.parametrize(("device", "name"), list(runs()), indirect=["device"])
def test_case(device, name):
    check_case(device, name, "fp32")


def test_variances_do_not_overflow_in_fp16(device):
    check_case(device, "layernorm_fp16_overflow", "fp16")
