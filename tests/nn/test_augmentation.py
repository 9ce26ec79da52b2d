import numpy as np
import pytest
import torch
from PIL import Image, ImageEnhance, ImageOps

from ssbench import InputError, Problem
from ssbench.nn import Augmentation
from ssbench.nn.augmentation.intensity import INTENSITY
from ssbench.nn.augmentation.policies import POLICIES, Amounts

EVERYTHING = ("shift", "flip", "warp", "intensity", "occlusion", "noise")
POLICY_NAMES = list(POLICIES)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def view(strength, kind, inputs, invariances, **settings):
    problem = Problem(kind, tuple(inputs.shape[1:]), ("a", "b"), invariances=invariances)
    return getattr(Augmentation(**settings), strength)(problem)(inputs)


def copies(example, rows=64):
    return example.expand(rows, *example.shape).clone()


@pytest.mark.parametrize(
    ("name", "amount", "in_pillow", "levels_off"),
    [
        ("autocontrast", 1, ImageOps.autocontrast, 1),
        ("posterise", 5.7, lambda image: ImageOps.posterize(image, 5), 0),
        ("solarise", 99.5, lambda image: ImageOps.solarize(image, 100), 0),
        ("colour", 0.3, lambda image: ImageEnhance.Color(image).enhance(0.3), 2),
        ("sharpness", 0.3, lambda image: ImageEnhance.Sharpness(image).enhance(0.3), 2),
        ("contrast", 0.3, lambda image: ImageEnhance.Contrast(image).enhance(0.3), 2),
        ("brightness", 0.3, lambda image: ImageEnhance.Brightness(image).enhance(0.3), 1),
    ],
)
def test_intensity_operations_agree_with_pillow(name, amount, in_pillow, levels_off):
    pixels = np.random.default_rng(0).integers(40, [200, 120, 240], (96, 96, 3)).astype(np.uint8)
    images = torch.tensor(pixels).movedim(2, 0)[None] / 255
    ours = 255 * INTENSITY[name](images, torch.full((1, 1, 1, 1), float(amount)))[0].movedim(0, 2)
    error = ours.numpy() - np.asarray(in_pillow(Image.fromarray(pixels)))
    assert np.abs(error[1:-1, 1:-1]).max() <= levels_off + 1e-3


def test_equalising_spreads_levels_by_rank_and_spares_a_flat_channel():
    images = torch.tensor([[[[0.1, 0.1, 0.2], [0.2, 0.2, 0.9]], [[0.4] * 3] * 2]])
    equalised = INTENSITY["equalise"](images, torch.ones(1, 1, 1, 1))
    assert equalised.flatten().tolist() == pytest.approx([0, 0, 0.75, 0.75, 0.75, 1] + [0.4] * 6)


def test_randaugment_gives_each_example_at_most_three_operations():
    policy = POLICIES["randaugment"]
    amounts = Amounts(policy, 1)(4000)
    used = torch.stack([amounts[each.name] != each.neutral for each in policy.operations[1:]])
    assert used.sum(0).max() == 3
    np.testing.assert_allclose(used.float().mean(1), 1 - (13 / 14) ** 3, atol=0.025)


def test_randaugment_refuses_to_go_beyond_its_ranges():
    with pytest.raises(InputError, match="strongest at magnitude 1"):
        Augmentation.parse({"policy": "randaugment", "magnitude": 1.5})


def test_a_weak_image_moves_by_whole_pixels_and_flips_only_if_it_may():
    image = torch.zeros(1, 16, 24)
    image[0, 8, 4] = 1
    for invariances, columns in [
        (("shift",), {*range(1, 8)}),
        (("flip",), {4, 19}),
        (("shift", "flip"), {*range(1, 8), *range(16, 23)}),
    ]:
        moved = view("weak", "image", copies(image, 300), invariances)
        places = (moved > 0.999).nonzero()
        assert len(places) == 300
        assert set(places[:, 3].tolist()) == columns
        assert set(places[:, 2].tolist()) == ({*range(6, 11)} if "shift" in invariances else {8})


@pytest.mark.parametrize("policy", POLICY_NAMES)
def test_a_strong_image_changes_only_as_the_data_allows(policy):
    images = copies(0.2 + 0.2 * torch.rand(3, 12, 12))

    hidden = view("strong", "image", images, ("occlusion",), policy=policy)
    changed = (hidden - images).abs() > 1e-4
    assert (hidden[changed] == 0.5).all()
    assert 16 <= changed[:, 0].sum((1, 2)).max() <= 36

    flat = view("strong", "image", torch.full_like(images, 0.3), ("warp", "shift"), policy=policy)
    torch.testing.assert_close(flat, torch.full_like(images, 0.3))

    halves = torch.zeros(64, 1, 12, 12)
    halves[..., 6:] = 0.4
    relit = view("strong", "image", halves, ("intensity",), policy=policy)
    assert not torch.allclose(relit, halves, atol=0.1)
    assert relit[..., 7:].flatten(1).std(1).quantile(0.8) < 1e-4


@pytest.mark.parametrize("policy", POLICY_NAMES)
def test_magnitude_zero_changes_nothing_even_outside_the_unit_range(policy):
    images = 5 * torch.randn(64, 3, 6, 6)
    same = view("strong", "image", images, ("warp", "intensity"), policy=policy, magnitude=0)
    torch.testing.assert_close(same, images, atol=1e-4, rtol=0)


@pytest.mark.parametrize("policy", POLICY_NAMES)
@pytest.mark.parametrize("shape", [(1, 9, 9), (3, 8, 13), (4, 1, 5)])
def test_strong_images_differ_by_example_and_stay_in_range_under_autocast(policy, shape):
    images = copies(torch.rand(shape))
    with torch.autocast("cpu", torch.bfloat16):
        strong = view("strong", "image", images, EVERYTHING, policy=policy)
    assert (strong.shape, strong.dtype) == (images.shape, torch.float32)
    assert ((strong >= 0) & (strong <= 1)).all()
    assert len(strong.unique(dim=0)) > 50
    assert len(images.unique(dim=0)) == 1


@pytest.mark.parametrize(("strength", "share"), [("weak", 0.1), ("strong", 0.3)])
@pytest.mark.parametrize(
    ("kind", "shape"), [("vector", (2,)), ("sequence", (3, 2)), ("image", (1, 2, 2))]
)
def test_data_that_declares_nothing_gets_noise_in_its_own_units(strength, share, kind, shape):
    units = torch.tensor([0.01, 100])
    inputs = torch.randn(2000, *shape) * units
    noise = (view(strength, kind, inputs, ()) - inputs) / units
    np.testing.assert_allclose(noise.std(0), share, rtol=0.1)


def test_hidden_features_take_another_rows_values():
    inputs = torch.arange(200.0)[:, None].repeat(1, 50)
    offsets = (inputs - view("strong", "vector", inputs, ("occlusion",))) % 200
    assert set(offsets.unique().tolist()) == {0, 1}
    assert offsets.mean() == pytest.approx(0.25, abs=0.03)


def test_a_trajectory_gets_one_linear_map_and_keeps_its_other_channels():
    moves = copies(torch.tensor([[1.0, 0, 7], [0, 1, 8], [2, 3, 9]]))
    warped = view("strong", "sequence", moves, ("warp",))
    torch.testing.assert_close(warped[:, 2, :2], 2 * warped[:, 0, :2] + 3 * warped[:, 1, :2])
    assert torch.equal(warped[..., 2], moves[..., 2])
    assert (warped[:, :2, :2].det() > 0).all()
    assert len(warped.unique(dim=0)) == 64

    mirrored = view("weak", "sequence", moves, ("flip",))
    assert set(mirrored[:, 2, 0].tolist()) == {-2, 2}
    assert torch.equal(mirrored[..., 1:], moves[..., 1:])


def test_a_trajectory_loses_one_span():
    kept = view("strong", "sequence", torch.ones(64, 40, 2), ("occlusion",))[..., 0]
    assert kept.diff().abs().sum(1).max() == 2
    assert 20 <= kept.sum(1).min() < 26
