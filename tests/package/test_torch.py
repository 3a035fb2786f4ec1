"""PyTorch's tensors go in and come out, where they lie."""

import pytest

import cli_models as models
import ingot
import support

pytestmark = pytest.mark.skipif("asan" in support.BUILD_DIR.name, reason="PyTorch is not for ASan")


@pytest.mark.parametrize("io_type", ["float32", "bfloat16"])
@pytest.mark.parametrize("name", support.REAL_DEVICE_NAMES)
def test_tensors_stay_tensors(name, io_type, tmp_path):
    torch = pytest.importorskip("torch")
    engine = ingot.load(models.difference_and_sum(tmp_path), device=name, io_type=io_type)
    a = torch.arange(6, device=name).reshape(3, 2).T.to(getattr(torch, io_type)).requires_grad_()
    more = engine(a, b=a)["more"]
    assert (more.device, more.dtype) == (a.device, a.dtype) and torch.equal(more, 2 * a)


@pytest.mark.parametrize("name", [name for name in support.DEVICE_NAMES if name == "cuda"])
def test_in_stream_order_with_no_copy_to_the_host(name, tmp_path):
    torch = pytest.importorskip("torch")
    engine = ingot.load(models.difference_and_sum(tmp_path, (1024, 1024)), device=name)
    x = torch.zeros(1024, 1024, device=name)
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):  # PyTorch waits for the device as it first loads each kernel
        torch.cuda._sleep(1)
        engine(x.add_(0), x)["more"] + 1
    torch.cuda.synchronize()
    with torch.profiler.profile() as trace, torch.cuda.stream(stream):
        torch.cuda._sleep(10**9)
        more = engine(x.add_(1), x)["more"] + 1
        assert not stream.query()
        stream.synchronize()
    assert not [
        event.name for event in trace.events() if "DtoH" in event.name or "HtoD" in event.name
    ]
    assert (more == 3).all()
