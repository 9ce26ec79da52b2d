"""A data set's result in a sentence, which claims no more than the leaderboard's marks do."""

import polars as pl

from ssbench.analysis.study import Study, at_budget
from ssbench.wording import counted

_MOST_NAMED = 3
_EFFECTS = {
    "real": "helped",
    "harmful": "did harm",
    "negligible": "changed little",
    "undecided": "had no clear effect",
}


def finding(study: Study) -> str:
    if not study.methods:
        return "Every cell failed."
    metric, budget = study.metric, _most_telling_budget(study)
    column = study.scored.filter(budget=budget).sort(-metric.sign * pl.col("mean"), "method")
    best, rivals = column.row(0, named=True), column[1:].filter(pl.col("standing") != "behind")
    score = metric.show(best["mean"], best["interval"]).removesuffix("±?") + "%" * metric.percent
    seeds = counted(best["seeds"], "seed")
    caveats = f", {best['failed']} more failed" * (best["failed"] > 0)
    caveats += f", settings chosen on {best['chosen_on']}" * bool(best["chosen_on"])
    words = f"With {at_budget(budget)}, {best['method']} has "
    words += f"the best {metric.words}, {score}" if column.height > 1 else f"{score} {metric.words}"
    words += f" ({seeds}{caveats})"
    if rivals.height:
        few = "the seeds are too few to tell it" if rivals["too_few_seeds"].any() else ""
        words += f", but {few or 'it cannot be told'} from {_named(rivals['method'].to_list())}"
    return f"{words}{_effect_of_the_pool(study)}."


def _most_telling_budget(study: Study) -> str:
    """Where most comparisons are decided; failing that, the least with the most methods."""
    decided = (pl.col("standing") == "behind").sum() + (pl.col("verdict") != "undecided").sum()
    counts = study.scored.group_by("budget").agg(decided, pl.len())
    return max(study.budgets, key=counts.rows_by_key("budget", unique=True).__getitem__)


def _effect_of_the_pool(study: Study) -> str:
    verdicts = study.summary["verdict"].drop_nulls().to_list()
    if not verdicts:
        return ""
    counts = {words: verdicts.count(name) for name, words in _EFFECTS.items() if name in verdicts}
    effects = _listed([f"{words} in {count}" for words, count in counts.items()])
    total = counted(len(verdicts), "comparison")
    return f"; of {total} with a control, unlabelled data {effects}"


def _named(names: list[str]) -> str:
    return _listed(names) if len(names) <= _MOST_NAMED else f"{len(names)} others"


def _listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
