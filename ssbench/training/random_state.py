"""Random state of a cell's own, so that cells which share a process cannot affect each other."""

import random
from typing import Any

import numpy as np
import torch
from numpy.random.mtrand import get_bit_generator, set_bit_generator


class RandomState:
    """Inside a `with` block, the global generators of Python, NumPy and torch are this state's."""

    def __init__(self, seed: int, device: str) -> None:
        self._python = random.Random(seed).getstate()
        self._numpy: Any = np.random.PCG64(seed)
        self._torch = torch.Generator().manual_seed(seed).get_state()
        self._cuda = cuda_generator().clone_state().manual_seed(seed) if device == "cuda" else None
        self._mps = (
            torch.Generator(device).manual_seed(seed).get_state() if device == "mps" else None
        )

    def __enter__(self) -> None:
        self._swap()

    def __exit__(self, *exception: object) -> None:
        self._swap()

    def state_dict(self) -> dict[str, Any]:
        return {
            "python": self._python,
            "numpy": self._numpy.state,
            "torch": self._torch,
            "cuda": self._cuda and self._cuda.get_state(),
            "mps": self._mps,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._python, self._torch, self._mps = state["python"], state["torch"], state["mps"]
        self._numpy.state = state["numpy"]
        if self._cuda:
            self._cuda.set_state(state["cuda"])

    def _swap(self) -> None:
        outgoing = random.getstate(), get_bit_generator(), torch.get_rng_state()
        random.setstate(self._python)
        set_bit_generator(self._numpy)
        torch.set_rng_state(self._torch)
        self._python, self._numpy, self._torch = outgoing
        if self._cuda:
            # A graph keeps the state that it was captured with, so states are swapped, not copied.
            cuda, self._cuda = self._cuda, cuda_generator().graphsafe_get_state()
            cuda_generator().graphsafe_set_state(cuda)
        if self._mps is not None:
            mps, self._mps = self._mps, torch.mps.get_rng_state()
            torch.mps.set_rng_state(mps)


def cuda_generator() -> torch.Generator:
    index = torch.cuda.current_device()  # This also creates the generators.
    return torch.cuda.default_generators[index]
