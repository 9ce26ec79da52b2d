import pytest
import torch
from joblib import cpu_count

from ssbench.data.folder import DataFolder
from ssbench.data.prepared import prepare
from ssbench_datasets.sign_mnist import SignMnist

_FINDINGS = []


@pytest.fixture(autouse=True)
def all_cores():
    torch.set_num_threads(cpu_count())


@pytest.fixture
def report(benchmark):
    """Puts a line in the closing summary, and in the benchmark's saved data."""

    def add(line):
        _FINDINGS.append(line)
        benchmark.extra_info.setdefault("findings", []).append(line)

    return add


@pytest.fixture
def signs(real_data):
    return prepare(SignMnist(), DataFolder(real_data("sign-mnist")), seed=0)


def pytest_terminal_summary(terminalreporter):
    if _FINDINGS:
        terminalreporter.section("findings")
        for line in _FINDINGS:
            terminalreporter.write_line(line)
