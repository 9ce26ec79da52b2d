from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from ssbench import (
    Adam,
    InputError,
    LinearDecay,
    Method,
    Network,
    NeuralMethod,
    Phase,
    Problem,
    hookimpl,
)
from ssbench_methods.ladder.encoder import build_layers
from ssbench_methods.ladder.network import LadderNetwork
from ssbench_methods.ladder.notation import read_layers
from ssbench_methods.ladder.presets import MLP, PRESETS, SMALL_CNN, Preset
from ssbench_methods.ladder.whitening import MAX_FEATURES, Whitening

_Amount = Annotated[float, Field(ge=0, strict=True)]


class Ladder(NeuralMethod):
    """The ladder network: a noisy classifier that learns to denoise its own layers.

    Rasmus, Valpola, Honkala, Berglund and Raiko 2015, "Semi-Supervised Learning with Ladder
    Networks". With a cost on the top layer alone it is the paper's Γ model. Its control keeps the
    batch norm and the noise, and drops the denoising costs.
    """

    name = "ladder"
    inputs = ("image", "vector")

    preset: Preset | None = None
    """One of the paper's models, which gives every setting that is not set beside it."""
    layers: tuple[Annotated[str, BeforeValidator(str)], ...] | None = None
    """The encoder. A number is a dense layer. "64@3x3" is a convolution, optionally followed by
    "same" or "full" for its padding, and by "halved" for a 2×2 max-pool within the same layer.
    "pool" and the global "mean" are layers of their own. "classes" stands for their number.
    By default a small CNN for images, and the paper's MLP for vectors."""
    noise_std: _Amount | tuple[_Amount, ...] = 0.05
    """Standard deviation of the noise: one for everywhere, or a list for the input and each
    layer."""
    denoising_cost: _Amount | tuple[_Amount, ...] = 0.1
    """Weight of the mean squared denoising error: one for the top layer alone, or a list for the
    input and each layer."""
    leak: float = Field(default=0.0, ge=0, lt=1)
    """The ReLU's slope below zero."""
    scale_logits: bool = True
    """Learn a scale γ for each logit."""
    whiten: bool = False
    """Give all inputs the same contrast, then ZCA-whiten them."""
    decay_start: float = Field(default=2 / 3, ge=0, le=1)
    """The share of steps after which the learning rate falls linearly to 0."""

    @model_validator(mode="before")
    @classmethod
    def _with_preset(cls, given: dict[str, Any]) -> dict[str, Any]:
        return PRESETS.get(str(given.get("preset")), {}) | given

    @field_validator("layers")
    @classmethod
    def _make_a_classifier(cls, layers: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if layers is not None:
            read_layers(layers)
        return layers

    def suited_to(self, problem: Problem) -> Self:
        super().suited_to(problem)
        layers = self._layers_for(problem)
        if problem.kind == "vector" and read_layers(layers)[0].kind != "dense":
            raise InputError(f"the layer {layers[0]!r} takes images, not vectors")
        for name in ("noise_std", "denoising_cost"):
            if isinstance(values := getattr(self, name), tuple) and len(values) != len(layers) + 1:
                raise InputError(
                    f"{name} has {len(values)} values, and needs {len(layers) + 1}: "
                    f"for the input, then for {', '.join(layers)}"
                )
        if self.whiten and problem.n_features > MAX_FEATURES:
            raise InputError(
                f"whiten takes at most {MAX_FEATURES:,} features, not {problem.n_features:,}"
            )
        return self.replace(layers=layers)

    def control(self) -> Method | None:
        return self.replace(denoising_cost=0.0) if any(self._costs(depth=0)) else None

    def build(self, problem: Problem) -> Network:
        plans = read_layers(self._layers_for(problem))
        input_shape = (problem.n_features,) if plans[0].kind == "dense" else problem.shape
        noise = self.noise_std
        return LadderNetwork(
            build_layers(plans, input_shape, problem.n_classes, self.leak),
            noise if isinstance(noise, tuple) else [noise] * (len(plans) + 1),
            self._costs(depth=len(plans)),
            self.scale_logits,
            Whitening(problem.n_features) if self.whiten else None,
            self.batch_size,
        )

    def phases(self, network: Network) -> Sequence[Phase]:
        optimiser, schedule = Adam(self.learning_rate), LinearDecay(self.decay_start)
        return [Phase(self.steps, self.batch_size, self.batch_size, optimiser, schedule)]

    def _layers_for(self, problem: Problem) -> tuple[str, ...]:
        return self.layers or (SMALL_CNN if problem.kind == "image" else MLP)

    def _costs(self, depth: int) -> tuple[float, ...]:
        cost = self.denoising_cost
        return cost if isinstance(cost, tuple) else (*[0.0] * depth, cost)


@hookimpl
def ssbench_methods() -> list[type[Method]]:
    return [Ladder]
