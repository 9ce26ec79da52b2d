"""Whole commands, each in a new process, and the memory of their workers."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from ssbench.results.store import Store
from ssbench.running.messages import Finished, Orders
from ssbench.running.pool import Seat, run_cells
from ssbench_datasets.sign_mnist import SignMnist
from ssbench_methods.cnn import Cnn
from support import IMAGES, cell_for, result_of

TEN_THOUSAND_CELLS = f"""
labels_per_class = [1, 2, 4, 8, 16]
seeds = 100
[datasets.digits]
[methods.nearest-neighbour]
[methods.cnn]
grid.steps = {list(range(1, 20))}
"""


@pytest.fixture
def time_command(benchmark, report, tmp_path):
    def command(*words):
        arguments = [sys.executable, "-m", "ssbench", *map(str, words)]
        subprocess.run(arguments, cwd=tmp_path, check=True, capture_output=True)

    def timed(label, *words):
        benchmark.pedantic(command, words, rounds=5, warmup_rounds=1)
        report(f"{label}: {benchmark.stats['median']:.2f} s")

    return timed


@pytest.mark.parametrize("words", ["--help", "list", "leaderboard asl_labels"])
def test_a_quick_command(time_command, words):
    time_command(words, *words.split())


def test_a_cached_run(time_command, real_data):
    folder = real_data("sign-mnist")
    time_command("asl_labels, all cached", "run", "asl_labels", "--steps", 1, "--data-dir", folder)


def test_planning_10_000_cells(benchmark, report, write_suite):
    from ssbench.running.progress import Display
    from ssbench.running.run import Options, plan_run

    def plan():
        return plan_run(write_suite(TEN_THOUSAND_CELLS), Options(), Display(True)).missing(set())

    assert len(benchmark.pedantic(plan, rounds=5, warmup_rounds=1)) == 10_000
    report(f"planning 10,000 cells, after imports: {benchmark.stats['median']:.2f} s")


def test_a_leaderboard_of_10_000_results(time_command, tmp_path):
    store, first = Store(tmp_path / "results", "trial"), cell_for(Cnn(steps=100), IMAGES)
    result = result_of(first)
    for method in range(20):
        names = replace(first.names, method=f"method {method}")
        for budget in range(1, 6):
            for seed in range(100):
                store.save(replace(first, names=names, budget=budget, seed=seed), result)
    time_command("leaderboard of 10,000 results", "leaderboard")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_workers_memory_over_many_cells(benchmark, report, real_data):
    first = cell_for(Cnn(steps=20), SignMnist(), 10, data_dir=real_data("sign-mnist"))

    def own_megabytes():
        """Of the one worker, without the files that it shares, such as the data."""
        tasks = Path("/proc/self/task").glob("*/children")
        [worker] = [pid for children in tasks for pid in children.read_text().split()]
        return (
            int(Path(f"/proc/{worker}/status").read_text().split("RssAnon:")[1].split()[0]) // 1024
        )

    def run():
        cells = [replace(first, seed=seed) for seed in range(20)]
        events = run_cells(cells, [Seat("cpu", lanes=1, threads=1)], Orders())
        return [own_megabytes() for event in events if isinstance(event, Finished)]

    sizes = benchmark.pedantic(run)
    report(f"a worker's own memory: {sizes[1]} MB after 2 cells, {sizes[-1]} MB after 20")
