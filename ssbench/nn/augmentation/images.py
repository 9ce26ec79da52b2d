"""Weak and strong views of images. Each resamples the batch once."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from ssbench.nn.affine import Padding, linear_maps, warp
from ssbench.nn.augmentation.intensity import INTENSITY
from ssbench.nn.augmentation.policies import Amounts, Policy


class Crop(nn.Module):
    """Moves each image by whole pixels and, if `flip`, mirrors half of them."""

    identity: Tensor
    reach: Tensor

    def __init__(self, shape: tuple[int, ...], shift: float, flip: bool, padding: Padding) -> None:
        super().__init__()
        self._flip, self._padding = flip, padding
        reach = [round(shift * side) + 0.5 for side in (shape[2], shape[1])]
        self.register_buffer("reach", torch.tensor(reach), persistent=False)
        self.register_buffer("identity", torch.eye(2, 3), persistent=False)

    def forward(self, images: Tensor, maps: Tensor | None = None) -> Tensor:
        """`maps` warp the cropped images further, and are overwritten."""
        maps = self.identity.repeat(len(images), 1, 1) if maps is None else maps
        draws = images.new_empty(len(images), 3).uniform_(-1, 1)
        if self._flip:
            maps[:, 0].mul_(torch.where(draws[:, 2:] < 0, -1, 1))
        maps[:, :, 2].add_((draws[:, :2] * self.reach).round_())
        return warp(images, maps, self._padding)


class Distort(nn.Module):
    """A crop, a policy's operations, then a grey square of up to `cutout` of the side."""

    def __init__(self, crop: Crop, policy: Policy, magnitude: float, cutout: float) -> None:
        super().__init__()
        self.crop, self.amounts, self._cutout = crop, Amounts(policy, magnitude), cutout

    def forward(self, images: Tensor) -> Tensor:
        amounts = self.amounts(len(images))
        images = self.crop(images, _maps(amounts, images))
        # Values beyond [0, 1], as in standardised images, widen what counts as black and white.
        black, white = images.amin().clamp(max=0), images.amax().clamp(min=1)
        images = (images - black).div_(white - black)
        for name, amount in amounts.items():
            if name in INTENSITY:
                images = INTENSITY[name](images, amount.view(-1, 1, 1, 1)).clamp_(0, 1)
        if self._cutout:
            images = _cut_out(images, self._cutout)
        return images.mul_(white - black).add_(black)


def _maps(amounts: Mapping[str, Tensor], images: Tensor) -> Tensor:
    none = images.new_zeros(len(images))
    linear = linear_maps(*(amounts.get(name, none) for name in ("rotate", "shear_x", "shear_y")))
    stretch = torch.stack([amounts.get(f"stretch_{axis}", none) for axis in "xy"], 1)
    sides = {"x": images.shape[3], "y": images.shape[2]}
    shift = [amounts.get(f"translate_{axis}", none) * side for axis, side in sides.items()]
    return torch.cat([linear * stretch.exp()[..., None], torch.stack(shift, 1)[..., None]], 2)


def _cut_out(images: Tensor, largest: float) -> Tensor:
    size, *centre = torch.rand(3, len(images), 1, device=images.device)
    reach = size * (largest * min(images.shape[2:]) / 2)
    rows, columns = (
        torch.arange(0.5, side, device=images.device).sub(place, alpha=side).abs_() < reach
        for side, place in zip(images.shape[2:], centre, strict=True)
    )
    return images.masked_fill_(rows[:, None, :, None] & columns[:, None, None, :], 0.5)
