from itertools import pairwise

from pydantic import Field, PositiveInt
from torch import nn

from ssbench.contracts.backbone import Backbone
from ssbench.contracts.problem import Problem
from ssbench.nn.layers import FlattenMaps


class Mlp(Backbone):
    """Dense layers with batch norm and ReLU, on the flattened input."""

    name = "mlp"

    hidden: tuple[PositiveInt, ...] = Field(default=(256, 256), min_length=1)
    """Width of each hidden layer."""

    def build(self, problem: Problem) -> nn.Module:
        layers: list[nn.Module] = [FlattenMaps()]
        for before, width in pairwise((problem.n_features, *self.hidden)):
            layers += [nn.Linear(before, width, bias=False), nn.BatchNorm1d(width), nn.ReLU()]
        return nn.Sequential(*layers, nn.Linear(self.hidden[-1], problem.n_classes))
