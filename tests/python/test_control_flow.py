"""Branches, loops, sequences and run-time axes against ONNX Runtime."""

import pytest

import support
from control_models import MODELS
from onnx_support import Model, assert_matches, reference
from random_control import random_nest

# The stand-in compiles each kernel on the host, which is slow.
QUICK_ON_STANDIN = ["nested_branches", "state_that_swaps_and_grows"]


def made(name):
    build, opset = MODELS[name]
    m = Model(opset)
    return m, build(m)


def check(m, outputs, inputs):
    for port, got, want in zip(m.graph.output, outputs, reference(m.proto(), inputs), strict=True):
        assert_matches(got, want, f"{port.name} of {inputs}")


def runs():
    for device in support.DEVICE_NAMES:
        for name in MODELS:
            slow = device == "standin" and name not in QUICK_ON_STANDIN
            yield pytest.param(device, name, marks=[pytest.mark.slow] if slow else [])


@pytest.mark.parametrize(("device", "name"), list(runs()), indirect=["device"])
def test_one_engine_for_all_inputs(device, name):
    m, input_sets = made(name)
    engine = device.build(m.proto(), "--precision", "fp32")
    for inputs in input_sets:
        check(m, device.run(engine, inputs), inputs)


@pytest.mark.parametrize("name", MODELS)
def test_with_fixed_shapes(cpu, name):
    m, input_sets = made(name)
    for inputs in input_sets[:1]:
        check(m, cpu.run(m.proto(), inputs), inputs)


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 200))]
)
@pytest.mark.parametrize("device", support.REAL_DEVICE_NAMES, indirect=True)
def test_random_nest(device, seed):
    m, input_sets = random_nest(seed)
    engine = device.build(m.proto(), "--precision", "fp32")
    for inputs in input_sets:
        check(m, device.run(engine, inputs), inputs)
