"""Compiled loops for the few operations that torch runs several times slower than it could.

The modules here import numba or Triton, so they are imported only once a tensor suits them.
"""

import warnings
from functools import cache
from importlib import import_module
from types import ModuleType

import torch
from torch import Tensor

FEWEST_VALUES = 1 << 17
"""Below this, a kernel would not repay the time that it takes to compile."""
_MOST_VALUES_ON_A_GPU = 1 << 29  # Positions are 32-bit.


def suits_a_kernel(tensor: Tensor, values: int) -> bool:
    """Whether an operation on this tensor, which touches so many values, should use one."""
    if values < FEWEST_VALUES or torch._C._are_functorch_transforms_active():
        return False
    if not tensor.is_cuda:
        return tensor.is_cpu
    return (
        tensor.dtype == torch.bfloat16
        and values <= _MOST_VALUES_ON_A_GPU
        and (torch.compiler.is_compiling() or _triton_works())
    )


def kernels_for(tensor: Tensor) -> ModuleType:
    """The module with `pool`, `spread` and `fill_with_noise` for this tensor's device."""
    return import_module(f"{__name__}.{'gpu' if tensor.is_cuda else 'cpu'}")


def channels_last(maps: Tensor) -> Tensor:
    """Contiguous (rows, height, width, channels). Maps in that layout are not copied."""
    return maps.movedim(1, -1).contiguous()


@cache
def _triton_works() -> bool:
    """It comes with torch only on Linux, and needs a C compiler."""
    try:
        from triton.runtime import driver

        driver.active.get_current_target()
    except Exception as error:
        warnings.warn(f"image networks will be slower without Triton: {error}", stacklevel=1)
        return False
    return True
