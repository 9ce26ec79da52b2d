"""Affine warps of a batch of images, each by its own map.

Points are (x, y) in pixels from the centre of the image. Products of matrices are written out,
because autocast would round `@` to bfloat16.
"""

from math import radians
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

Padding = Literal["zeros", "border", "reflection"]


def warp(images: Tensor, maps: Tensor, padding: Padding) -> Tensor:
    """Resample bilinearly. Each (2, 3) map takes a point of the result to its source."""
    height, width = images.shape[2:]
    to_unit_square = torch.stack([maps[:, 0] * (2 / width), maps[:, 1] * (2 / height)], 1)
    grid = _mapped_pixels(to_unit_square, images).movedim(1, -1)
    return F.grid_sample(images, grid, padding_mode=padding, align_corners=False)


def linear_maps(angle: Tensor, shear_x: Tensor, shear_y: Tensor) -> Tensor:
    """(rows, 2, 2) maps that rotate by radians, then shear along x, then along y."""
    cos, sin = angle.cos(), angle.sin()
    top = torch.stack([cos, -sin], 1)
    bottom = torch.stack([sin, cos], 1)
    top = top.addcmul(shear_x[:, None], bottom)
    return torch.stack([top, bottom.addcmul(shear_y[:, None], top)], 1)


def distort_affinely(images: Tensor) -> Tensor:
    """Distort images of ink on black as affNIST does, but on their own canvas.

    Each is rotated by up to 20°, sheared by up to 0.2, scaled by 0.8 to 1.2 along each axis, and
    moved to a random place that shows all of its ink. Ink that has outgrown the canvas shrinks.
    """
    draws = torch.empty(len(images), 6, device=images.device).uniform_(-1, 1)
    angle, shear, scale, place = draws[:, 0], draws[:, 1], draws[:, 2:4], draws[:, 4:]
    linear = linear_maps(radians(20) * angle, 0.2 * shear, torch.zeros_like(shear))
    linear = linear * (1 + 0.2 * scale[:, :, None])

    height, width = images.shape[2:]
    points = _mapped_pixels(F.pad(linear, (0, 1)), images)
    blank = images.amax(1, keepdim=True) <= 0
    low = points.masked_fill(blank, height + width).amin((2, 3))
    high = points.masked_fill(blank, -height - width).amax((2, 3))
    # Interpolation spreads a pixel's ink as far as its neighbours.
    reach = ((high - low) / 2).clamp(min=0) + linear.abs().sum(2)
    room = torch.stack([reach.new_full((), (side + 1) / 2) for side in (width, height)])
    shrink = (room / reach).clamp(max=1)
    shift = place * (room - shrink * reach) - shrink * (high + low) / 2
    return warp(images, _inverse(linear * shrink[:, :, None], shift), "zeros")


def _mapped_pixels(maps: Tensor, images: Tensor) -> Tensor:
    """Where each map takes each pixel's centre, as (rows, 2, height, width)."""
    y, x = (
        torch.linspace((1 - side) / 2, (side - 1) / 2, side, device=images.device)
        for side in images.shape[2:]
    )
    along_x, along_y, shift = maps[..., None, None].unbind(2)
    return shift.addcmul(along_x, x) + along_y * y[:, None]


def _inverse(linear: Tensor, shift: Tensor) -> Tensor:
    a, b, c, d = linear.flatten(1).unbind(1)
    inverse = (torch.stack([d, -b, -c, a], 1) / (a * d - b * c)[:, None]).view(-1, 2, 2)
    return torch.cat([inverse, -(inverse * shift[:, None]).sum(2, keepdim=True)], 2)
