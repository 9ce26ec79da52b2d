import pytest
import torch
import torch.nn.functional as F

from ssbench.nn import halve


def tied_maps(height=28, width=28, channels=32):
    """Large enough for the compiled loops, with so few values that most windows hold a tie."""
    torch.manual_seed(0)
    values = torch.tensor([-torch.inf, -2.5, -0.0, 0.0, 1e-3, 7.0, torch.inf])
    return values[torch.randint(7, (12, height, width, channels))].movedim(-1, 1)


@pytest.mark.parametrize("shape", [(28, 28, 32), (27, 31, 19), (2, 901, 7)])
def test_values_and_gradients_are_torchs_own(place, shape):
    maps = place(tied_maps(*shape)).requires_grad_()
    # The CPU is the reference: torch's GPU kernel gives other gradients for these extreme maps.
    ours, theirs = halve(maps), F.max_pool2d(maps.cpu(), 2).to(maps.device)
    assert ours.grad_fn.name() == "_MaxPoolBackward"
    assert torch.equal(ours, theirs)
    assert torch.equal(halve(maps.detach()), theirs)
    above = place(torch.randn(theirs.shape))
    assert torch.equal(*(torch.autograd.grad(each, maps, above)[0] for each in (ours, theirs)))


@pytest.mark.parametrize("nan", [torch.nan, -torch.nan])
def test_a_nan_is_never_pooled_away(place, nan):
    maps = place(tied_maps())
    maps[3, 5, 8, 9] = nan
    assert halve(maps.requires_grad_()).isnan().nonzero().tolist() == [[3, 5, 4, 4]]


def test_a_gradient_penalty_has_its_own_gradient():
    maps = torch.randn(12, 28, 28, 32).movedim(-1, 1).requires_grad_()

    def of_the_penalty(pool):
        [slope] = torch.autograd.grad(pool(maps).square().sum(), maps, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), maps)[0]

    assert torch.equal(of_the_penalty(halve), of_the_penalty(lambda x: F.max_pool2d(x, 2)))


def test_other_layouts_and_torch_func_are_left_to_torch():
    maps = tied_maps()
    assert halve(maps.contiguous().requires_grad_()).is_contiguous()
    assert torch.func.grad(lambda x: halve(x).sum())(maps).sum() == maps.numel() / 4
