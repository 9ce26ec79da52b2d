"""The training loop. It runs a few steps at a time, so that many cells can share one device."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from copy import deepcopy
from itertools import islice
from time import perf_counter

import torch

from ssbench.contracts.problem import Problem
from ssbench.contracts.task import Task
from ssbench.training.batches import BLOCK_STEPS, Feed
from ssbench.training.curves import LossCurves
from ssbench.training.graphs import EAGER_STEPS, GraphedStep
from ssbench.training.network import Network, Phase
from ssbench.training.precision import autocast, placed
from ssbench.training.predictor import NeuralPredictor
from ssbench.training.random_state import RandomState
from ssbench.training.step import MovingAverage, Step

_TIMED_STEPS = 8


class Training:
    def __init__(
        self,
        task: Task,
        build: Callable[[Problem], Network],
        phases: Callable[[Network], Sequence[Phase]],
        ema_decay: float | None,
    ) -> None:
        self._task = task
        self._on_gpu = task.compute.device == "cuda"
        self._random = RandomState(task.seed, task.compute.device)
        self._stream = _capturable_stream() if self._on_gpu else None
        self.steps_done = 0
        self.seconds = 0.0
        """What the training would take with the device to itself."""
        with self._own_state():
            self._network = placed(build(task.problem), task.compute).train()
            with self._timed():
                self._network.prepare(task)
            placed(self._network, task.compute)
            self._phases = [phase for phase in phases(self._network) if phase.steps]
            self._average = None
            if ema_decay is not None:
                self._average = MovingAverage(self._network, deepcopy(self._network), ema_decay)
        self.total_steps = sum(phase.steps for phase in self._phases)
        self._run = self._all_phases()

    @property
    def trained(self) -> bool:
        return self.steps_done == self.total_steps

    def advance(self, steps: int) -> None:
        """Take about this many steps. On a GPU they are queued, and may not have run yet."""
        with self._own_state():
            for _ in islice(self._run, steps):
                if self.trained:
                    break
        self._task.monitor.progress(self.steps_done / max(self.total_steps, 1))

    def finish(self) -> NeuralPredictor:
        """Take any steps that are left, and give the final model."""
        with self._own_state(), closing(self):
            for _ in self._run:
                pass
            network = self._average.with_live_buffers() if self._average else self._network
            with self._timed(), torch.no_grad(), autocast(self._task.compute):
                network.finish(self._task)
            if self._stream:
                self._stream.synchronize()
        return NeuralPredictor(network, self._task.compute)

    def close(self) -> None:
        self._run.close()

    def _all_phases(self) -> Generator[None, None, None]:
        for number, phase in enumerate(self._phases):
            curves = LossCurves(phase, self.steps_done)
            with ExitStack() as resources:
                steps = self._steps(phase, number, curves, resources)
                if self._on_gpu:
                    self.seconds += phase.steps * self._seconds_a_step_alone(steps, phase)
                    yield
                    yield from steps
                else:
                    yield from self._clocked(steps)
                self._task.monitor.curves.extend(curves.curves())

    def _steps(
        self, phase: Phase, number: int, curves: LossCurves, resources: ExitStack
    ) -> Iterator[None]:
        feed = Feed(self._task, phase, number)
        step = Step(self._network, self._average, phase, feed, self._task.compute)
        take_step: Callable[[], None] = step
        if self._on_gpu:
            take_step = resources.enter_context(closing(GraphedStep(step, self._task.monitor.note)))
        for index in range(phase.steps):
            if index % BLOCK_STEPS == 0:
                feed.load_block(index)
            take_step()
            curves.after_step(index + 1, step.totals)
            self.steps_done += 1
            yield

    def _clocked(self, steps: Iterator[None]) -> Iterator[None]:
        started = perf_counter()
        for _ in steps:
            self.seconds += perf_counter() - started
            yield
            started = perf_counter()

    def _seconds_a_step_alone(self, steps: Iterator[None], phase: Phase) -> float:
        """Time a few of the phase's steps, once captured, while the GPU does nothing else."""
        for _ in islice(steps, min(EAGER_STEPS + 1, phase.steps - 1)):
            pass
        torch.cuda.synchronize()
        started = perf_counter()
        count = sum(1 for _ in islice(steps, _TIMED_STEPS))
        torch.cuda.synchronize()
        return (perf_counter() - started) / count

    @contextmanager
    def _own_state(self) -> Iterator[None]:
        with self._random, torch.cuda.stream(self._stream), torch.enable_grad():
            yield

    @contextmanager
    def _timed(self) -> Iterator[None]:
        started = perf_counter()
        yield
        self.seconds += perf_counter() - started


def _capturable_stream() -> torch.cuda.Stream:
    """The caller's stream, unless that is the default one, on which nothing can be captured."""
    current = torch.cuda.current_stream()
    return torch.cuda.Stream() if current == torch.cuda.default_stream() else current
