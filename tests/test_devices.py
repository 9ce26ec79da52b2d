"""The choice of device, on machines that are made up by replacing torch's answers."""

import pytest
import torch

from ssbench import InputError
from ssbench.running.devices import Device, find_device
from support import cell_for, result_of
from toy_plugins import Linear


@pytest.fixture
def with_gpus(monkeypatch):
    def fit(*capabilities):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
        monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_100", "sm_75", "sm_90a"])

    return fit


def test_a_gpu_that_torch_has_no_kernels_for_is_left_out(with_gpus):
    with_gpus((6, 1), (9, 0), (12, 0))
    assert find_device("auto") == find_device("cuda") == Device("cuda", (1, 2))
    assert find_device("auto").compute("auto", compile=False).precision == "bfloat16"
    with pytest.raises(InputError, match="too old"):
        find_device("cuda:0")


def test_one_gpu_without_bfloat16_means_float32_for_all(with_gpus):
    with_gpus((7, 5), (9, 0))
    assert find_device("cuda").compute("auto", compile=False).precision == "float32"


def test_apple_silicon_trains_on_its_cpu_unless_asked(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert (find_device("auto"), find_device("mps")) == (Device("cpu"), Device("mps"))
    assert result_of(cell_for(Linear(steps=5))).curves
