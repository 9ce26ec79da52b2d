import math

import pytest
import torch

from ssbench.nn import affine, distort_affinely


def test_warp_turns_and_moves_in_pixels_even_under_autocast():
    image = torch.rand(1, 2, 5, 5)
    turn = affine.linear_maps(torch.tensor([math.pi / 2]), torch.zeros(1), torch.zeros(1))
    wide = torch.rand(1, 1, 3, 300)
    with torch.autocast("cpu", torch.bfloat16):
        turned = affine.warp(image, torch.cat([turn, torch.zeros(1, 2, 1)], 2), "zeros")
        moved = affine.warp(wide, torch.tensor([[[1.0, 0, 2], [0, 1, 1]]]), "zeros")
    torch.testing.assert_close(turned, image.rot90(1, (2, 3)))
    torch.testing.assert_close(moved[..., :-1, :-2], wide[..., 1:, 2:], atol=1e-4, rtol=0)


@pytest.mark.parametrize("size", [(28, 28), (22, 40)])
def test_distortion_differs_by_example_and_loses_no_ink(size, monkeypatch):
    images = torch.zeros(64, 1, *size)
    images[..., 1:21, 4:24] = 1
    warp, on_larger_canvas = affine.warp, []

    def spy(images, maps, padding):
        on_larger_canvas.append(warp(torch.nn.functional.pad(images, [10] * 4), maps, padding))
        return warp(images, maps, padding)

    monkeypatch.setattr(affine, "warp", spy)
    distorted = distort_affinely(images)
    assert distorted.shape == images.shape
    ink = distorted.sum((1, 2, 3))
    torch.testing.assert_close(ink, on_larger_canvas[0].sum((1, 2, 3)), atol=1e-2, rtol=0)
    assert 0.5 * 400 < ink.min() < 0.85 * 400
    assert 400 < ink.max() < 1.45 * 400


def test_a_blank_image_stays_blank():
    assert not distort_affinely(torch.zeros(2, 1, 8, 8)).any()
