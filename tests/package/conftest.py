"""These tests load the library into Python itself, so `make test` runs them apart, under ASan."""

import pytest


@pytest.fixture
def where(device, monkeypatch):
    """The options that put an engine on the test's device."""
    for name, value in device.env.items():
        monkeypatch.setenv(name, value)
    return {"device": device.flags[1]}
