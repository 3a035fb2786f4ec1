"""Public networks from both of PyTorch's exporters, each as one engine at several sizes."""

import os
from pathlib import Path

import numpy as np
import pytest

import export_packs
import support
from real_networks import NETWORKS, exported, make_inputs

pytestmark = pytest.mark.slow

PACKS = os.environ.get("INGOT_EXPORT_PACKS")
ERROR_BOUNDS = {"fp32": 1e-4, "fp16": 3e-2}

# The CPU computes in FP32 alone, and FP16 reorders a detector's near ties.
CASES = [
    (name, exporter, device_name, precision)
    for name, network in NETWORKS.items()
    for exporter in network.exporters
    for device_name in support.REAL_DEVICE_NAMES
    for precision in ERROR_BOUNDS
    if precision == "fp32" or (device_name == "cuda" and network.kind != "detector")
]


def assert_agrees(device, network, exporter, model, expected, precision):
    # A detector's scores and masks come from boxes that it has computed itself.
    bound = ERROR_BOUNDS[precision] * (10 if network.kind == "detector" else 1)
    engine = device.build(model, "--precision", precision)
    for run in network.runs(exporter):
        outputs = device.run(engine, make_inputs(network, run))
        assert len(outputs) == sum(key.startswith(f"{run}.") for key in expected)
        for i, got in enumerate(outputs):
            want, where = expected[f"{run}.{i}"], f"output {i} at {network.shape(run)}"
            assert (got.dtype, got.shape) == (want.dtype, want.shape), where
            if np.issubdtype(want.dtype, np.integer):
                np.testing.assert_array_equal(got, want, where)
            else:
                assert support.relative_error(got, want) <= bound, where
    engine.unlink()


@pytest.mark.parametrize(("name", "exporter", "device_name", "precision"), CASES)
def test_agrees_with_pytorch(name, exporter, device_name, precision, tmp_path):
    network = NETWORKS[name]
    if PACKS:
        model, expected = export_packs.unpack(Path(PACKS), name, exporter)
    else:
        folder = exported(name, "trained" if network.hub_name else "seeded")
        model, expected = folder / f"{exporter}.onnx", np.load(folder / "expected.npz")
    if network.kind == "detector":
        *found, in_blank = (len(expected[f"{run}.0"]) for run in network.all_runs)
        assert min(found) >= 5 and in_blank == 0, "the seeded detector no longer tests much"
    assert_agrees(
        support.Device(device_name, tmp_path), network, exporter, model, expected, precision
    )


@pytest.mark.skipif(bool(PACKS), reason="the packs are under test")
def test_a_pack_is_small_and_restores_the_network(cpu, tmp_path):
    name, network = "mobilenet_v3", NETWORKS["mobilenet_v3"]
    export_packs.pack(name, tmp_path)
    assert (tmp_path / f"{name}.npz").stat().st_size < 500_000
    for exporter in network.exporters:
        assert_agrees(
            cpu, network, exporter, *export_packs.unpack(tmp_path, name, exporter), "fp32"
        )
