from pydantic import Field, PositiveInt

from ssbench import Method, Network, NeuralMethod, Problem, hookimpl
from ssbench_methods.ladder.network import LadderNetwork


class Ladder(NeuralMethod):
    """The convolutional Γ ladder: a noisy classifier that learns to denoise its top layer.

    Rasmus, Valpola, Honkala, Berglund and Raiko 2015, "Semi-Supervised Learning with Ladder
    Networks". Its control keeps the batch norm and the noise, and drops the denoising cost.
    """

    name = "ladder"
    inputs = ("image",)

    channels: tuple[PositiveInt, ...] = Field(default=(32, 64, 128), min_length=1)
    """Channels of each 3×3 convolution. A 2×2 max-pool follows each."""
    hidden: int = Field(default=128, ge=1)
    """Width of the dense layer."""
    noise_std: float = Field(default=0.05, ge=0)
    """Standard deviation of the noise added to the input and to every layer."""
    denoising_cost: float = Field(default=3.0, ge=0)
    """Weight of the top layer's mean squared denoising error."""

    def control(self) -> Method | None:
        return self.replace(denoising_cost=0.0) if self.denoising_cost else None

    def build(self, problem: Problem) -> Network:
        return LadderNetwork(
            problem,
            self.channels,
            self.hidden,
            self.noise_std,
            self.denoising_cost,
            self.batch_size,
        )


@hookimpl
def ssbench_methods() -> list[type[Method]]:
    return [Ladder]
