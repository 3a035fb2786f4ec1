import os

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
