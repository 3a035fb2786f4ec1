"""Programs written against a release keep working, and its files keep opening."""

import shutil

import numpy as np
import pytest

import cli_models
import interface
import support
from interface import STORED

MODEL = STORED / "residual.onnx"


def sample(name):
    arrays = np.load(STORED / f"{name}.npz")
    return ([arrays[key] for key in sorted(arrays) if kind in key] for kind in ("input", "output"))


def test_the_interface_only_grows():
    now, recorded = interface.facts(), interface.recorded()
    assert not recorded - now, "programs depend on these"
    assert not now - recorded, "record these with tests/python/interface.py"


def test_the_libraries_export_what_the_headers_declare():
    libraries = [support.BUILD_DIR / f"{name}.so" for name in ("libingot", "libingot-vision")]
    listing = support.succeeded(support.execute("nm", "-D", "--defined-only", *libraries)).stdout
    exported = {line.split()[2] for line in listing.splitlines() if len(line.split()) == 3}
    assert exported == interface.functions().keys() - {"ingot_plugin_entry"}


@pytest.mark.parametrize("engine", sorted(STORED.glob("*.engine")), ids=lambda path: path.name)
def test_stored_engines_run(device, engine):
    inputs, wanted = sample(engine.name.partition(".")[0])
    for got, want in zip(device.run(engine, inputs), wanted, strict=True):
        assert support.relative_error(got, want) < (0.05 if "int8" in engine.name else 1e-5)


@pytest.mark.parametrize("stored", sorted(STORED.glob("*.timings")), ids=lambda path: path.name)
def test_stored_timing_caches_keep_their_entries(device, tmp_path, stored):
    copy = shutil.copy(stored, tmp_path / "timings")
    device.build(cli_models.identity(tmp_path, [64]), "--io-type", "fp16", "--timing-cache", copy)
    before, after = stored.read_bytes(), copy.read_bytes()
    assert len(after) > len(before) or device.name == "cpu"
    assert all(before[at : at + 8] in after for at in range(16, len(before) - 16, 8))


@pytest.mark.parametrize("stored", sorted(STORED.glob("*.calibration")), ids=lambda path: path.name)
def test_stored_calibration_caches_open(cpu, stored):
    inputs, (want,) = sample("residual")
    (got,) = cpu.run(MODEL, inputs, "--precision", "int8", "--calibrate", stored)
    assert 1e-4 < support.relative_error(got, want) < 0.08
