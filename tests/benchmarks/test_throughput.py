"""Cell-steps a second over a suite, beside the plain loop and semilearn."""

from importlib.util import find_spec
from time import perf_counter

import pytest
from joblib import cpu_count

from benchmarks import plain_loops, semilearn_loop
from ssbench.planning.protocols import Protocol
from ssbench.planning.splits import draw_split
from ssbench.running.progress import Display
from ssbench.running.run import Options, plan_run
from support import needs_gpu

BUDGET, STEPS = 40, 2000
CELLS_ON_A_GPU = {"cnn": 48, "ladder": 24, "fixmatch": 24}


@pytest.fixture
def labelled_rows(signs):
    return draw_split(signs, Protocol(), BUDGET, seed=0).labelled


@pytest.fixture
def time_suite(benchmark, write_suite, real_data, tmp_path):
    """Seconds a cell-step, with capture, scoring and storing, but not the workers' start."""

    def run(text, device, name):
        options = Options(device, results=tmp_path, data_dir=real_data("sign-mnist"))
        planned = plan_run(write_suite(text, name), options, Display(quiet=True))
        started = perf_counter()
        assert planned.execute(Display(quiet=True)) == 0
        return perf_counter() - started

    def seconds_a_step(method, device, cells, settings=""):
        shared = f"labels_per_class = {BUDGET}\ncontrols = false\nmethods.{method} = {{}}\n"
        workers = cpu_count() if device == "cpu" else 1
        start = run(f"{shared}seeds = {workers}\nsteps = 1\n[datasets.digits]", device, "start")
        text = f"{shared}{settings}\nseeds = {cells}\nsteps = {STEPS}\n[datasets.sign-mnist]"
        whole = benchmark.pedantic(run, (text, device, "whole"))
        return (whole - start) / (cells * STEPS), start

    return seconds_a_step


def compared(name, theirs, ours):
    return f"{name} {theirs * 1e3:.2f} ms ({theirs / ours:.1f}×)"


@pytest.mark.parametrize("method", plain_loops.MODELS)
def test_on_the_cpu(method, time_suite, signs, labelled_rows, report, monkeypatch):
    loop = method, signs, labelled_rows, "cpu", plain_loops.from_a_data_loader
    # Timed on both sides, as a shared machine's speed drifts.
    before = plain_loops.seconds_a_step(*loop, steps=200)
    ours, start = time_suite(method, "cpu", cells=2 * cpu_count())
    plain = (before + plain_loops.seconds_a_step(*loop, steps=200)) / 2
    line = f"cpu {method}: ssbench {ours * 1e3:.2f} ms after {start:.1f} s to start"
    report(f"{line}; {compared('plain loop', plain, ours)}")
    if method == "fixmatch" and find_spec("semilearn"):
        theirs = semilearn_loop.seconds_a_step(signs, labelled_rows, 150, monkeypatch)
        report(f"{line}; {compared('semilearn', theirs, ours)}")


@needs_gpu
@pytest.mark.parametrize("settings", ["", "compile = true"], ids=["default", "compiled"])
@pytest.mark.parametrize("method", plain_loops.MODELS)
def test_on_a_gpu(method, settings, time_suite, signs, labelled_rows, report):
    loaded, resident = (
        plain_loops.seconds_a_step(method, signs, labelled_rows, "cuda", batches, steps=150)
        for batches in (plain_loops.from_a_data_loader, plain_loops.from_the_device)
    )
    ours, start = time_suite(method, "cuda:0", CELLS_ON_A_GPU[method], settings)
    report(
        f"cuda {method} {settings}: ssbench {ours * 1e3:.3f} ms after {start:.1f} s to start; "
        f"{compared('plain loop', loaded, ours)}; {compared('with resident data', resident, ours)}"
    )
