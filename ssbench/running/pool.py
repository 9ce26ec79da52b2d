"""Hands cells to worker processes, and replaces a worker that dies."""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from threading import Thread
from time import monotonic

from ssbench.planning.cells import Cell
from ssbench.running.devices import Device
from ssbench.running.messages import Event, Failed, Orders, Outcome

CELLS_ON_A_GPU = 24
_SECONDS_BETWEEN_CHECKS = 0.25
_THREAD_VARIABLES = ("OMP", "MKL", "OPENBLAS", "NUMBA")
_TUNING = {
    # Keep freed tensors in the heap. Otherwise glibc maps and zeroes them again at every step.
    "MALLOC_MMAP_THRESHOLD_": str(1 << 30),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
    # A hardware queue for each stream, and repeatable matrix products on several streams.
    "CUDA_DEVICE_MAX_CONNECTIONS": "32",
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",
}


@dataclass(frozen=True)
class Seat:
    """A place for one worker."""

    device: str
    lanes: int
    threads: int

    @property
    def device_type(self) -> str:
        return self.device.partition(":")[0]


def seats_for(device: Device, jobs: int | None, threads: int) -> list[Seat]:
    """A worker for each accelerator, and CPU workers for the cells that do not use one."""
    from joblib import cpu_count

    seats = [Seat(f"cuda:{gpu}", jobs or CELLS_ON_A_GPU, threads) for gpu in device.gpus]
    if device.type == "mps":
        seats.append(Seat("mps", 1, threads))
    by_cores = max(1, cpu_count() // threads - len(seats))
    workers = min(jobs or by_cores, by_cores) if seats else jobs or by_cores
    return seats + [Seat("cpu", 1, threads)] * workers


def run_cells(
    cells: Sequence[Cell], seats: Sequence[Seat], orders: Orders
) -> Generator[Event, None, None]:
    """Run cells with distinct keys, in order. Closing the generator kills the workers."""
    inbox: SimpleQueue[tuple[_Worker, Event | None]] = SimpleQueue()
    workers = [_Worker(seat, orders, inbox) for seat in seats]
    backlogs = {seat.device_type: _Backlog() for seat in seats}
    for cell in cells:
        backlogs[cell.recipe.compute.device].cells.append(cell)
    try:
        while True:
            # Dealing one cell to each in turn spreads them evenly over the GPUs.
            while sum(backlogs[worker.seat.device_type].deal_to(worker) for worker in workers):
                pass
            if not any(worker.cells for worker in workers):
                return
            for worker in workers:
                worker.enforce_time_limit()
            try:
                worker, event = inbox.get(timeout=_SECONDS_BETWEEN_CHECKS)
            except Empty:
                continue
            if event is None:
                yield from _after_death(worker, backlogs[worker.seat.device_type])
                continue
            worker.started.setdefault(event.key, monotonic())
            if isinstance(event, Outcome):
                del worker.cells[event.key], worker.started[event.key]
            yield event
    finally:
        for worker in workers:
            worker.stop()


class _Worker:
    """A fresh interpreter, started when it is first given a cell."""

    def __init__(
        self, seat: Seat, orders: Orders, inbox: "SimpleQueue[tuple[_Worker, Event | None]]"
    ) -> None:
        self.seat, self._orders, self._inbox = seat, orders, inbox
        self.cells: dict[str, Cell] = {}
        self.started: dict[str, float] = {}
        self.cause_of_death: str | None = None
        self._process: subprocess.Popen[bytes] | None = None

    def give(self, cell: Cell) -> None:
        # Each message is pickled twice, so that the worker's main thread does the imports.
        if self._process is None:
            self._process = self._start()
            self._send(pickle.dumps((self.seat.device, self.seat.lanes, self._orders)))
        self.cells[cell.key] = cell
        self._send((cell.key, pickle.dumps(cell)))

    def enforce_time_limit(self) -> None:
        limit = self._orders.time_limit
        if self._process and limit and any(monotonic() - t > limit for t in self.started.values()):
            self.cause_of_death = f"it passed the time limit of {limit:g} s"
            self._process.kill()

    def stop(self) -> int | None:
        """Returns the exit status."""
        process, self._process = self._process, None
        if process is None:
            return None
        process.kill()
        assert process.stdin
        with suppress(BrokenPipeError):
            process.stdin.close()
        return process.wait()

    def _send(self, message: object) -> None:
        assert self._process
        assert self._process.stdin
        with suppress(BrokenPipeError):  # The listener reports its death.
            self._process.stdin.write(pickle.dumps(message))
            self._process.stdin.flush()

    def _start(self) -> subprocess.Popen[bytes]:
        fixed = {f"{library}_NUM_THREADS": str(self.seat.threads) for library in _THREAD_VARIABLES}
        fixed["PYTHONHASHSEED"] = "0"
        fixed["PYTHONPATH"] = os.pathsep.join(folder or os.curdir for folder in sys.path)
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "ssbench.running.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**_TUNING, **os.environ, **fixed},
            start_new_session=True,
        )
        Thread(target=self._listen, args=(process,), daemon=True).start()
        return process

    def _listen(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdout
        with process.stdout as events, suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._inbox.put((self, pickle.load(events)))
        process.wait()
        self._inbox.put((self, None))


class _Backlog:
    """The cells that wait for one type of device."""

    def __init__(self) -> None:
        self.cells: deque[Cell] = deque()
        self.suspects: set[str] = set()
        """Keys of cells that shared a worker when it died. Each runs again alone."""

    def deal_to(self, worker: _Worker) -> bool:
        if not self.cells or len(worker.cells) >= worker.seat.lanes:
            return False
        if worker.cells and not self.suspects.isdisjoint([self.cells[0].key, *worker.cells]):
            return False
        worker.give(self.cells.popleft())
        return True


def _after_death(worker: _Worker, backlog: _Backlog) -> Iterator[Failed]:
    status = worker.stop()
    error = worker.cause_of_death or f"its worker crashed or ran out of memory (status {status})"
    lost, worker.cells, worker.started, worker.cause_of_death = worker.cells, {}, {}, None
    if len(lost) == 1:
        yield Failed(next(iter(lost)), error, traceback=error)
    else:
        backlog.suspects.update(lost)
        backlog.cells.extendleft(reversed(lost.values()))
