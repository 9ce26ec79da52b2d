"""Changes of colour and lighting, for images in [0, 1] and amounts shaped (rows, 1, 1, 1)."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor


def autocontrast(images: Tensor, share: Tensor) -> Tensor:
    low, high = images.amin((2, 3), keepdim=True), images.amax((2, 3), keepdim=True)
    return images.lerp(_stretched(images, low, high), share * (high > low))


def equalise(images: Tensor, share: Tensor) -> Tensor:
    levels = (images * 255).round_().long().flatten(2)
    counts = levels.new_zeros(*levels.shape[:2], 256)
    counts.scatter_add_(2, levels, torch.ones_like(levels))
    ranks = counts.cumsum(2).float().gather(2, levels).view(images.shape)
    low, high = ranks.amin((2, 3), keepdim=True), levels.shape[2]
    return images.lerp(_stretched(ranks, low, high), share * (high > low))


def posterise(images: Tensor, bits: Tensor) -> Tensor:
    step = (8 - bits.floor()).exp2()
    levels = (images * 255).round_()
    return images.where(bits >= 8, (levels / step).floor_() * (step / 255))


def solarise(images: Tensor, level: Tensor) -> Tensor:
    return images.where(images < level / 255, 1 - images)


def colour(images: Tensor, factor: Tensor) -> Tensor:
    return _grey(images).lerp(images, factor)


def sharpness(images: Tensor, factor: Tensor) -> Tensor:
    """The smoothest is a 3×3 mean in which the centre counts five times."""
    box = F.avg_pool2d(images, 3, stride=1, padding=1, count_include_pad=False)
    return images.lerp(box, (1 - factor) * (9 / 13))


def contrast(images: Tensor, factor: Tensor) -> Tensor:
    return images * factor + _grey(images.mean((2, 3), keepdim=True)) * (1 - factor)


def brightness(images: Tensor, factor: Tensor) -> Tensor:
    return images * factor


INTENSITY: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    change.__name__: change
    for change in (
        autocontrast,
        equalise,
        posterise,
        solarise,
        colour,
        sharpness,
        contrast,
        brightness,
    )
}


def _stretched(values: Tensor, low: Tensor, high: Tensor | int) -> Tensor:
    return (values - low) / (high - low).clamp(min=1e-6)


def _grey(images: Tensor) -> Tensor:
    if images.shape[1] != 3:
        return images.mean(1, keepdim=True)
    red, green, blue = images.chunk(3, dim=1)
    return (0.299 * red).add(green, alpha=0.587).add(blue, alpha=0.114)
