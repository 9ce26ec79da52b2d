"""Control over the running statistics of every batch norm in a network."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm


def set_momentum(network: nn.Module, momentum: float) -> None:
    for norm in _norms(network):
        norm.momentum = momentum


@contextmanager
def frozen_statistics(network: nn.Module) -> Iterator[None]:
    """Training passes inside normalise by their own batch, and leave no trace of it."""
    norms = _norms(network)
    for norm in norms:
        norm.track_running_stats = False
    try:
        yield
    finally:
        for norm in norms:
            norm.track_running_stats = True


def _norms(network: nn.Module) -> list[_BatchNorm]:
    return [m for m in network.modules() if isinstance(m, _BatchNorm) and m.track_running_stats]
