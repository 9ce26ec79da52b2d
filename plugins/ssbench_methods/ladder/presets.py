"""The paper's models, with its settings for 100 MNIST labels or 4,000 CIFAR-10 labels."""

from typing import Any, Literal

Preset = Literal["mlp", "conv-fc", "conv-small", "conv-large"]

MLP = ("1000", "500", "250", "250", "250", "classes")
SMALL_CNN = ("32@3x3 same halved", "64@3x3 same halved", "128@3x3 same halved", "128", "classes")

_SHARED = {"steps": 150 * 600, "batch_size": 100, "learning_rate": 0.002, "noise_std": 0.3}

PRESETS: dict[str, dict[str, Any]] = {
    "mlp": {**_SHARED, "layers": MLP, "denoising_cost": (1000, 10, *[0.1] * 5)},
    "conv-fc": {
        **_SHARED,
        "layers": ("1000@26x26", "500@1x1", *["250@1x1"] * 3, "classes@1x1", "mean"),
        "denoising_cost": (1000, 10, *[0.1] * 6),
    },
    "conv-small": {
        **_SHARED,
        "layers": (
            *("32@5x5 full", "pool"),
            *("64@3x3", "64@3x3 full", "pool"),
            *("128@3x3", "classes@1x1", "mean", "classes"),
        ),
        "denoising_cost": 1,
    },
    "conv-large": {
        **_SHARED,
        "layers": (
            *("96@3x3", "96@3x3 full", "96@3x3 full", "pool"),
            *("192@3x3", "192@3x3 full", "192@3x3", "pool"),
            *("192@3x3", "192@1x1", "classes@1x1", "mean"),
        ),
        "denoising_cost": 4,
        "leak": 0.1,
        "scale_logits": False,
        "whiten": True,
        "steps": 70 * 500,
        "decay_start": 60 / 70,
    },
}
