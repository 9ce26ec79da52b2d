"""The simplest network."""

from torch import Tensor, nn

from ssbench.training.network import Network


class Classifier(Network):
    """Any module from inputs to logits, trained by cross-entropy on the labelled rows."""

    def __init__(self, backbone: nn.Module) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(self, inputs: Tensor) -> Tensor:
        logits: Tensor = self.backbone(inputs)
        return logits
