"""What a run would do, without doing it."""

from collections import Counter
from collections.abc import Iterator

from tabulate import tabulate

from ssbench.running.run import Run


def describe(run: Run) -> Iterator[str]:
    missing = run.missing(run.store.stored_keys())
    to_train = {cell.key for cell in missing}
    groups: dict[tuple[str, str, str], Counter[bool]] = {}
    for cell in run.chosen:
        group = cell.names.dataset, cell.names.method, str(cell.budget)
        groups.setdefault(group, Counter())[cell.key in to_train] += 1
    yield tabulate(
        [(*group, counts[True], counts[False]) for group, counts in groups.items()],
        headers=["data set", "method", "labels per class", "to train", "cached"],
        colalign=["left", "left", "right", "right", "right"],
        disable_numparse=True,
    )
    yield "\n" + run.headline(missing)
