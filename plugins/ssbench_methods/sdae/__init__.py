from collections.abc import Sequence
from functools import partial
from typing import Self, cast

from pydantic import Field, PositiveInt, model_validator

from ssbench import Adam, Method, Network, NeuralMethod, Phase, Problem, hookimpl
from ssbench_methods.sdae.corruption import Noise
from ssbench_methods.sdae.network import StackedAutoencoder

_PRETRAINING_SETTINGS = ("noise", "noise_level", "tied", "squared_error", "pretrain_learning_rate")


class Sdae(NeuralMethod):
    """Stacked denoising autoencoders, pre-trained layer by layer and then fine-tuned.

    Vincent, Larochelle, Bengio and Manzagol 2008, "Extracting and Composing Robust Features with
    Denoising Autoencoders". After pre-training on the pool, a head is trained alone, and then the
    whole network for `steps`. Its control skips pre-training and takes the same supervised steps.
    """

    name = "sdae"

    batch_size: int = Field(default=100, ge=2)
    """Examples in a step, in every phase; all of them if there are fewer."""
    learning_rate: float = Field(default=3e-3, gt=0)
    """The highest learning rate of the two supervised phases."""
    widths: tuple[PositiveInt, ...] = Field(default=(300, 100), min_length=1)
    """Units in each autoencoder's code."""
    head_width: int = Field(default=200, ge=1)
    """Units in the head's sigmoid layer."""
    head_steps: int | None = Field(default=None, ge=0)
    """Steps that train the head alone. By default, a quarter of `steps`."""
    pretrain_steps: int | None = Field(default=None, ge=0)
    """Steps for each autoencoder. By default, `steps`."""
    pretrain_learning_rate: float = Field(default=3e-3, gt=0)
    """The highest learning rate of pre-training."""
    noise: Noise = "masking"
    """How an autoencoder's input is corrupted."""
    noise_level: float = Field(default=0.25, ge=0)
    """The chance that a component is corrupted, or the standard deviation of Gaussian noise."""
    tied: bool = True
    """Decode with the transpose of the encoder's weights."""
    squared_error: bool = False
    """Reconstruct by squared error, not cross-entropy. Inputs that leave [0, 1] always are."""

    @model_validator(mode="after")
    def _leave_something_to_see(self) -> Self:
        if self.noise != "gaussian" and self.noise_level >= 1:
            raise ValueError(f"noise_level is a chance for {self.noise} noise, so must be below 1")
        return self

    def control(self) -> Method | None:
        if self.pretrain_steps == 0:
            return None
        # With these reset, methods that differ only in their pre-training share one control.
        defaults = {name: Sdae.model_fields[name].default for name in _PRETRAINING_SETTINGS}
        return self.replace(pretrain_steps=0, **defaults)

    def build(self, problem: Problem) -> Network:
        return StackedAutoencoder(problem, self.widths, self.head_width, self.tied)

    def phases(self, network: Network) -> Sequence[Phase]:
        stack = cast(StackedAutoencoder, network)
        reconstruction = partial(
            stack.reconstruction_loss,
            noise=self.noise,
            level=self.noise_level,
            squared_error=self.squared_error,
        )
        pretraining = [
            Phase(
                self.steps if self.pretrain_steps is None else self.pretrain_steps,
                labelled_batch=0,
                unlabelled_batch=self.batch_size,
                optimiser=Adam(self.pretrain_learning_rate),
                loss=partial(reconstruction, depth=depth),
                name=f"layer {depth + 1}",
            )
            for depth in range(len(self.widths))
        ]
        head_steps = self.steps // 4 if self.head_steps is None else self.head_steps
        adam = Adam(self.learning_rate)
        return [
            *pretraining,
            Phase(head_steps, self.batch_size, optimiser=adam, loss=stack.head_loss, name="head"),
            Phase(self.steps, self.batch_size, optimiser=adam, name="fine-tuning"),
        ]


@hookimpl
def ssbench_methods() -> list[type[Method]]:
    return [Sdae]
