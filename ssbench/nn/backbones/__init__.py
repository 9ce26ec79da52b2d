"""The built-in backbones."""

from ssbench.contracts.backbone import Backbone
from ssbench.contracts.hooks import hookimpl
from ssbench.nn.backbones.small_cnn import SmallCnn

__all__ = ["SmallCnn"]


@hookimpl
def ssbench_backbones() -> list[type[Backbone]]:
    return [SmallCnn]
