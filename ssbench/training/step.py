"""One optimiser step, from drawing the batch to updating the moving average."""

from typing import Any

import torch
from torch import Tensor

from ssbench.contracts.task import Compute
from ssbench.training.batches import Feed
from ssbench.training.network import Network, Phase
from ssbench.training.precision import autocast


class MovingAverage:
    """A copy of the network whose weights trail the live ones."""

    def __init__(self, live: Network, copy: Network, decay: float) -> None:
        self.network = copy.requires_grad_(False)
        self._live, self._weight = live, 1 - decay
        self._pairs: tuple[list[Tensor], list[Tensor]] = [*copy.parameters()], [*live.parameters()]

    @torch.no_grad()
    def update(self) -> None:
        torch._foreach_lerp_(*self._pairs, self._weight)

    def with_live_buffers(self) -> Network:
        for own, live in zip(self.network.buffers(), self._live.buffers(), strict=True):
            own.copy_(live)
        return self.network


class Step:
    def __init__(
        self,
        network: Network,
        average: MovingAverage | None,
        phase: Phase,
        feed: Feed,
        compute: Compute,
    ) -> None:
        self.network = network
        self.totals: dict[str, Tensor] = {}
        """Each loss term, summed over the steps since it was last zeroed."""
        self._average, self._feed, self._compute = average, feed, compute
        self._clip_value = phase.clip_value
        self._parameters = [p for p in network.parameters() if p.requires_grad]
        self._optimiser = phase.optimiser.build(self._parameters, feed.learning_rate)
        loss = phase.loss or network.loss
        self._loss = torch.compile(loss, dynamic=False) if compute.compile else loss

    def __call__(self) -> None:
        batch = self._feed.next_batch(self._average.network if self._average else None)
        with autocast(self._compute):
            terms = self._loss(batch)
        torch.autograd.backward([term for term in terms.values() if term.requires_grad])
        if self._clip_value is not None:
            torch.nn.utils.clip_grad_value_(self._parameters, self._clip_value)
        self._optimiser.step()
        self._optimiser.zero_grad()
        if self._average:
            self._average.update()
        for name, term in terms.items():
            if name not in self.totals:
                self.totals[name] = torch.zeros((), device=term.device)
            self.totals[name] += term.detach()

    def state_dict(self) -> dict[str, Any]:
        return {"optimiser": self._optimiser.state_dict(), "totals": self.totals}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.totals = {
            name: total.to(self._compute.device) for name, total in state["totals"].items()
        }
        self._optimiser.load_state_dict(state["optimiser"])
        for group in self._optimiser.param_groups:
            group["lr"] = self._feed.learning_rate  # Loading put a frozen copy in its place.
