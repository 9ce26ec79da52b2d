from pydantic import Field, PositiveInt

from ssbench import Method, Network, NeuralMethod, Problem, hookimpl
from ssbench.nn import Classifier
from ssbench.nn.backbones import SmallCnn


class Cnn(NeuralMethod):
    """A plain convolutional network, trained on the labels alone.

    It has the default ladder's layers, with biases in place of its batch norm and noise. So it is
    the customary baseline for the ladder, but not its control.
    """

    name = "cnn"
    inputs = ("image",)

    channels: tuple[PositiveInt, ...] = Field(default=(32, 64, 128), min_length=1)
    """Channels of each 3×3 convolution. A 2×2 max-pool follows each."""
    hidden: int = Field(default=128, ge=1)
    """Width of the dense layer."""

    def control(self) -> None:
        return None

    def build(self, problem: Problem) -> Network:
        layers = SmallCnn(channels=self.channels, hidden=self.hidden, batch_norm=False)
        return Classifier(layers.build(problem))


@hookimpl
def ssbench_methods() -> list[type[Method]]:
    return [Cnn]
