"""Random state of a cell's own, so that cells which share a process cannot affect each other."""

import torch


class RandomState:
    """Inside a `with` block, torch's default generators continue this state's streams."""

    def __init__(self, seed: int, device: str) -> None:
        self._device = device
        self._host = torch.Generator().manual_seed(seed).get_state()
        if device == "cuda":
            self._cuda = cuda_generator().clone_state().manual_seed(seed)
        elif device == "mps":
            self._mps = torch.Generator("mps").manual_seed(seed).get_state()

    def __enter__(self) -> None:
        self._swap()

    def __exit__(self, *exception: object) -> None:
        self._swap()

    def _swap(self) -> None:
        host, self._host = self._host, torch.get_rng_state()
        torch.set_rng_state(host)
        if self._device == "cuda":
            # A graph keeps the state that it was captured with, so states are swapped, not copied.
            cuda, self._cuda = self._cuda, cuda_generator().graphsafe_get_state()
            cuda_generator().graphsafe_set_state(cuda)
        elif self._device == "mps":
            mps, self._mps = self._mps, torch.mps.get_rng_state()
            torch.mps.set_rng_state(mps)


def cuda_generator() -> torch.Generator:
    index = torch.cuda.current_device()  # This also creates the generators.
    return torch.cuda.default_generators[index]
