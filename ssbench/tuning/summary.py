"""Tells the user what tuning chose."""

from tabulate import tabulate

from ssbench.planning.grids import named_values
from ssbench.tuning.stages import Tuned


def describe(tuned: Tuned) -> str:
    rows = [
        (
            search.label,
            len(search.trials),
            sum(trial.accuracy is None for trial in search.trials),
            f"{search.best.accuracy:.1%}",
            named_values(search.best.settings).strip(),
        )
        for search in tuned.searches
        if search.best
    ]
    headers = ["method", "trials", "failed", "validation accuracy", "chosen settings"]
    labels = ", ".join(f"{count:,} of {name}" for name, count in tuned.validation_labels.items())
    return f"{tabulate(rows, headers, disable_numparse=True)}\n\nValidation labels used: {labels}."
