import os
import signal

import onnx
import pytest

import support


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """One kernel cache for the whole run, apart from the user's."""
    base = tmp_path_factory.getbasetemp()
    run_folder = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("INGOT_CACHE_DIR", str(run_folder / "cache"))
        yield


@pytest.fixture(scope="session", autouse=True)
def interruptible():
    """A shell makes its background jobs ignore Ctrl-C, and their children inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(params=support.DEVICE_NAMES)
def device(request, tmp_path):
    return support.Device(request.param, tmp_path)


@pytest.fixture
def cpu(tmp_path):
    """For behaviour that does not depend on the device."""
    return support.Device("cpu", tmp_path)


@pytest.fixture(scope="session")
def data():
    """The folder of trained models and photos, which is not part of the repository."""
    if not support.DATA_DIR.is_dir():
        reason = f"no test data at {support.DATA_DIR}; set INGOT_DATA_DIR"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)
    return support.DATA_DIR


@pytest.fixture
def refuses(cpu, tmp_path):
    """Checks that building a path, some bytes or a ModelProto fails with these words."""

    def check(model, *words):
        if isinstance(model, onnx.ModelProto):
            model = model.SerializeToString()
        if isinstance(model, bytes):
            content, model = model, tmp_path / "model.onnx"
            model.write_bytes(content)
        folder = tmp_path / "engines"
        folder.mkdir(exist_ok=True)
        result = cpu.ingot("build", model, "-o", folder / "model.engine")
        support.assert_fails(result, model.name, *words)
        assert not list(folder.iterdir())

    return check
