from pydantic import Field, PositiveInt
from torch import Tensor, nn

from ssbench.contracts.backbone import Backbone
from ssbench.contracts.problem import Problem
from ssbench.nn.convolution import Conv2d
from ssbench.nn.layers import FlattenMaps
from ssbench.nn.pooling import halve, halved


class SmallCnn(Backbone):
    """A few 3×3 convolutions, each with a 2×2 max-pool, then one hidden dense layer."""

    name = "small-cnn"
    inputs = ("image",)

    channels: tuple[PositiveInt, ...] = Field(default=(32, 64, 128), min_length=1)
    """Channels of each convolution."""
    hidden: int = Field(default=128, ge=1)
    """Width of the dense layer."""
    batch_norm: bool = True
    """Normalise after each max-pool."""

    def build(self, problem: Problem) -> nn.Module:
        depth, height, width = problem.shape
        blocks = []
        for channels in self.channels:
            blocks.append(_Block(depth, channels, self.batch_norm))
            depth, height, width = channels, halved(height), halved(width)
        return nn.Sequential(
            *blocks,
            FlattenMaps(),
            nn.Linear(depth * height * width, self.hidden),
            nn.ReLU(inplace=True),
            nn.Linear(self.hidden, problem.n_classes),
        )


class _Block(nn.Module):
    def __init__(self, depth: int, channels: int, batch_norm: bool) -> None:
        super().__init__()
        self.convolution = Conv2d(depth, channels, 3, padding=1, bias=not batch_norm)
        self.norm = nn.BatchNorm2d(channels) if batch_norm else nn.Identity()

    def forward(self, maps: Tensor) -> Tensor:
        # Pooling first leaves batch norm and ReLU a quarter of the work.
        normalised: Tensor = self.norm(halve(self.convolution(maps)))
        return normalised.relu()
