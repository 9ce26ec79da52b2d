"""Which devices a run uses, and in what precision."""

import re
from dataclasses import dataclass

import torch

from ssbench.contracts.task import Compute
from ssbench.errors import InputError


@dataclass(frozen=True)
class Device:
    type: str
    gpus: tuple[int, ...] = ()

    def compute(self, precision: str, compile: bool) -> Compute:
        fast = precision == "auto" and self._has_bfloat16()
        return Compute(self.type, "bfloat16" if fast else "float32", compile and bool(self.gpus))

    def _has_bfloat16(self) -> bool:
        """In hardware. Emulated bfloat16 is slower than float32."""
        if self.type == "cuda":
            return all(torch.cuda.get_device_capability(gpu) >= (8, 0) for gpu in self.gpus)
        return self.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def find_device(name: str) -> Device:
    """ "cuda" means every GPU, and "auto" the first of cuda, mps and cpu that is there."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:[0-9]+)?", name):
        raise InputError(f"unknown device {name!r}; choose from auto, cpu, cuda, cuda:N, mps")
    if name == "cpu":
        return Device("cpu")
    gpus = tuple(range(torch.cuda.device_count())) if torch.cuda.is_available() else ()
    present = {"cuda": Device("cuda", gpus)} if gpus else {}
    present |= {f"cuda:{gpu}": Device("cuda", (gpu,)) for gpu in gpus}
    if torch.backends.mps.is_available():
        present["mps"] = Device("mps")
    present["cpu"] = Device("cpu")
    if name == "auto":
        return next(iter(present.values()))
    if name not in present:
        raise InputError(f"device {name} is not available; this machine has {', '.join(present)}")
    return present[name]
