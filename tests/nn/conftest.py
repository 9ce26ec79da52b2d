import pytest
import torch

from ssbench.nn import noise, pooling


@pytest.fixture
def for_triton(monkeypatch):
    """Puts a tensor where Triton's kernels take it: on a GPU, or else in their interpreter."""
    pytest.importorskip("triton")
    if torch.cuda.is_available():
        return lambda tensor: tensor.to("cuda", torch.bfloat16)
    from ssbench.nn.kernels import gpu

    for module in (noise, pooling):
        monkeypatch.setattr(module, "kernels_for", lambda tensor: gpu)
    return torch.Tensor.float


@pytest.fixture(params=["numba-float32", "numba-bfloat16", "triton"])
def place(request):
    """Gives a tensor the device and type of each set of kernels in turn."""
    if request.param == "triton":
        return request.getfixturevalue("for_triton")
    return lambda tensor: tensor.to(getattr(torch, request.param.removeprefix("numba-")))
