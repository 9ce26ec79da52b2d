from pydantic import Field, PositiveInt
from torch import nn

from ssbench.contracts.backbone import Backbone
from ssbench.contracts.problem import Problem
from ssbench.nn.convolution import Conv2d
from ssbench.nn.layers import GlobalMean
from ssbench.nn.pooling import Halve


class DeepCnn(Backbone):
    """Stages of 3×3 convolutions with batch norm, then global average pooling.

    Each stage max-pools straight after its first convolution, so that depth costs little.
    """

    name = "deep-cnn"
    inputs = ("image",)

    channels: tuple[PositiveInt, ...] = Field(default=(32, 64, 128), min_length=1)
    """Channels of each stage."""
    convolutions: int = Field(default=2, ge=1)
    """Convolutions in a stage."""

    def build(self, problem: Problem) -> nn.Module:
        layers: list[nn.Module] = []
        depth = problem.shape[0]
        for channels in self.channels:
            for number in range(self.convolutions):
                layers.append(Conv2d(depth, channels, 3, padding=1, bias=False))
                if number == 0:
                    layers.append(Halve())
                layers += [nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]
                depth = channels
        return nn.Sequential(*layers, GlobalMean(), nn.Linear(depth, problem.n_classes))
