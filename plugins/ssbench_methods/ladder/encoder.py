"""The ladder's encoder: z = BN(W h) + noise, and h = ReLU(z + β)."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ssbench.nn import halve, halved
from ssbench_methods.ladder.notation import LayerPlan
from ssbench_methods.ladder.operations import Operation, Shape

EPSILON = 1e-10


def normalise(a: Tensor) -> Tensor:
    """Batch norm with this batch's statistics, and no learned scale or shift."""
    a = a.contiguous() if a.is_mps else a  # There, channels-last gets wrong gradients.
    return F.batch_norm(a, None, None, training=True, eps=EPSILON)


def per_unit(shape: Shape) -> Shape:
    """The shape of a parameter that all positions of a map share."""
    return (shape[0], *[1] * len(shape[1:]))


class Layer(nn.Module):
    """From z of the layer below, through that layer's activation, to this one's a = W h."""

    mean: Tensor
    variance: Tensor

    def __init__(
        self, below: Shape, plan_below: LayerPlan | None, plan: LayerPlan, classes: int, leak: float
    ) -> None:
        super().__init__()
        self.below, self.leak = below, leak
        self.halves = bool(plan_below and plan_below.halved)
        activated = plan_below and plan_below.weighted
        self.beta = nn.Parameter(torch.zeros(per_unit(below))) if activated else None
        taken = (below[0], *map(halved, below[1:])) if self.halves else below
        self.operation: Operation = plan.operation(taken, classes)
        self.shape = self.operation.shape
        self.register_buffer("mean", torch.zeros(self.shape[0]))
        self.register_buffer("variance", torch.ones(self.shape[0]))

    def forward(self, z: Tensor) -> Tensor:
        return self.side_by_side([z])[0]

    def side_by_side(self, passes: Sequence[Tensor]) -> Sequence[Tensor]:
        """The output for each pass. Joining them saves kernels, and reads the weights once."""
        # Pooling commutes with the shift and ReLU, and going first leaves them a quarter to do.
        pooled = [halve(z) if self.halves else z for z in passes]
        h = torch.cat(pooled) if len(passes) > 1 else pooled[0]
        if self.beta is not None:
            h = h + self.beta.to(h.dtype)
            h = F.leaky_relu_(h, self.leak) if self.leak else h.relu_()
        a: Tensor = self.operation(h)
        return a.split_with_sizes([len(z) for z in passes]) if len(passes) > 1 else [a]

    def normalised_for_prediction(self, a: Tensor, weight_in_average: float = 0.0) -> Tensor:
        """With the stored statistics, or with the batch's own while these are being measured."""
        measuring = weight_in_average > 0
        return F.batch_norm(
            a, self.mean, self.variance, None, None, measuring, weight_in_average, EPSILON
        )


def build_layers(
    plans: Sequence[LayerPlan], input_shape: Shape, classes: int, leak: float
) -> list[Layer]:
    layers: list[Layer] = []
    for plan_below, plan in zip([None, *plans], plans, strict=False):
        below = layers[-1].shape if layers else input_shape
        layers.append(Layer(below, plan_below, plan, classes, leak))
    return layers
