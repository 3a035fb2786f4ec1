"""The benchmark networks at full size. Their exports are kept in $INGOT_ZOO_DIR."""

import numpy as np
import pytest

import cpu_peers
import on_cpu
import peer_process
import support
from workloads import CORES, ITEM_SHAPES, Workload, exported_model, output_error

pytestmark = pytest.mark.slow


def expected(device, workload):
    """The FP32 output, the error allowed, and the flags that the bound holds for."""
    if device.name == "cuda":
        return *peer_process.reference(workload), ["--precision", "fp16"]
    model = exported_model(workload.network)
    run = cpu_peers.onnxruntime_runner(model, workload.make_input(), CORES)
    return run(), on_cpu.ERROR_BOUND, []


@pytest.mark.parametrize("network", ITEM_SHAPES)
@pytest.mark.parametrize("name", [name for name in support.DEVICE_NAMES if name != "standin"])
def test_with_the_batch_dynamic_and_fixed(name, network, tmp_path):
    device, model = support.Device(name, tmp_path), exported_model(network)
    workload = Workload(network, 1 if (name, network) == ("cpu", "unet3d") else 2)
    x = workload.make_input()
    exact, bound, flags = expected(device, workload)
    dynamic = device.build(model, *flags)
    fixed = device.build(model, *flags, *workload.shape_flags)
    for engine, batch in {(dynamic, 1), (dynamic, workload.batch), (fixed, workload.batch)}:
        (y,) = device.run(engine, [x[:batch]])
        assert output_error(y, np.asarray(exact[:batch])) <= bound, (engine == fixed, batch)
