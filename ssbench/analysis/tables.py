"""Lays a summary out as tables of text: methods down, budgets across."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl

from ssbench.analysis.metrics import Metric
from ssbench.wording import counted, duration

Row = dict[str, Any]

BEST, TIED, CHOSEN, ABSENT = "*", "~", "†", "–"
_MARKS = {"best": BEST, "tied": TIED, "behind": ""}


@dataclass(frozen=True)
class Entry:
    text: str
    mark: str = ""
    remark: str = ""
    """A word or two, which a terminal puts on the line below."""


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[Entry]]
    notes: list[str]


def leaderboard_tables(summary: pl.DataFrame, metric: Metric) -> list[Table]:
    tables = []
    for suite in summary.partition_by("suite"):
        for part in suite.partition_by("dataset"):
            tables += dataset_tables(part, metric)
        tables += rank_tables(suite)
    return tables


def dataset_tables(part: pl.DataFrame, metric: Metric) -> list[Table]:
    """One data set's scores and, where there are controls, its gains and labels saved."""
    tables = [_scores(part, metric)]
    if part["gain"].count():
        tables.append(_gains(part.drop_nulls("control"), metric))
    if part["control_needs"].count():
        tables.append(_labels_saved(part.drop_nulls("control_needs")))
    return tables


def rank_tables(suite: pl.DataFrame) -> list[Table]:
    """One table if there are several data sets with methods in common, and otherwise none."""
    count, ranked = suite["dataset"].n_unique(), suite.drop_nulls("rank")
    if count < 2 or ranked["method"].n_unique() < 2:
        return []
    ranks = ranked.group_by("method", "budget").agg(
        pl.col("mean_rank", "labels_per_class").max(),
        low=pl.col("rank").min(),
        high=pl.col("rank").max(),
    )
    ranks = ranks.sort(pl.col("mean_rank").mean().over("method"), "method")
    header, rows = _grid(
        ranks, lambda row, _: Entry(f"{row['mean_rank']:.1f} ({row['low']:g}–{row['high']:g})")
    )
    title = f"{suite['suite'][0]}: mean rank over {count} data sets (best–worst)"
    partial = ranked.height < suite.height
    return [Table(title, header, rows, ["Only methods with a result on all are ranked."] * partial)]


def budgets_of(part: pl.DataFrame) -> list[str]:
    """From the fewest labels to the most. A budget whose cells all failed goes by its name."""
    size = pl.col("labels_per_class").fill_null(pl.col("budget").cast(pl.Int64, strict=False))
    sizes = part.group_by("budget").agg(size=size.max())
    return sizes.sort("size", "budget", nulls_last=True)["budget"].to_list()


def _scores(part: pl.DataFrame, metric: Metric) -> Table:
    def score(row: Row, peers: list[Row]) -> Entry:
        if not row["seeds"]:
            return Entry("failed")
        mark = _MARKS[row["standing"]] if entrants[row["budget"]] > 1 else ""
        if mark == TIED and row["budget"] in unsure:
            mark = ""
        failed = f"{row['failed']} of {row['failed'] + row['seeds']} failed"
        remark = failed if row["failed"] else _fewer(row, peers, "seeds")
        return Entry(metric.show(row["mean"], row["interval"]), mark, remark)

    entrants = Counter(part.drop_nulls("mean")["budget"])
    unsure = _unsure_budgets(part)
    header, rows = _grid(part, score)
    over = _count_seeds(part, "seeds", header, rows)
    times = part.group_by("method", maintain_order=True).agg(
        pl.col("train_seconds").mean(), pl.col("chosen_on").max()
    )
    for row, (method, seconds, chosen_on) in zip(rows, times.iter_rows(), strict=True):
        row[0] = Entry(method, CHOSEN if chosen_on else "")
        row.append(Entry("" if seconds is None else duration(seconds)))
    where = " on validation" if part["scored_on"][0] == "validation" else ""
    title = f"{part['suite'][0]}, {part['dataset'][0]}: {metric.heading}{where}, {over}"
    marks = {entry.mark for row in rows for entry in row}
    return Table(title, [*header, "time"], rows, _score_notes(part, metric, marks))


def _unsure_budgets(part: pl.DataFrame) -> list[str]:
    return budgets_of(part.filter("too_few_seeds"))


def _scored_rows(part: pl.DataFrame, metric: Metric) -> str:
    counts = part["n_scored"].drop_nulls().unique().sort()
    if counts.is_empty() or metric.name.startswith("train_"):
        return ""
    count = f"{counts[0]:,}" + f" to {counts[-1]:,}" * (len(counts) > 1)
    return f"Scored on {count} {part['scored_on'][0]} rows. "


def _score_notes(part: pl.DataFrame, metric: Metric, marks: set[str]) -> list[str]:
    notes = [f"{_scored_rows(part, metric)}Columns are labels per class; time is for one cell."]
    if BEST in marks:
        tied = f"; {TIED} cannot be told from the best" * (TIED in marks)
        notes.append(f"{BEST} best in its column{tied}.")
    if unsure := _unsure_budgets(part):
        columns = f"column{'s' * (len(unsure) > 1)} {', '.join(unsure)}"
        if len(unsure) == part["budget"].n_unique() > 1:
            columns = "any column"
        notes.append(
            f"Too few seeds to tell which is best in {columns}, so ties there have no mark."
        )
    if CHOSEN in marks:
        scored_on = part["scored_on"][0]
        notes.append(
            f"{CHOSEN} best of its grid: chosen on {scored_on}, so its figures flatter it."
        )
    if "0" in part["budget"]:
        notes.append("At 0, outputs were matched to classes one to one on the training set.")
    tuned = part.drop_nulls("validation_labels").select("source", "validation_labels")
    for source, count in tuned.unique(maintain_order=True).iter_rows():
        whose = f" in {source}" * (part["source"].n_unique() > 1)
        notes.append(
            f"Settings{whose} were tuned on {count:,} validation labels, not counted above."
        )
    return notes


def _gains(part: pl.DataFrame, metric: Metric) -> Table:
    def gain(row: Row, peers: list[Row]) -> Entry:
        if not row["gain_seeds"]:
            return Entry(ABSENT)
        remark = ", ".join(filter(None, [row["verdict"], _fewer(row, peers, "gain_seeds")]))
        return Entry(metric.show(row["gain"], row["gain_interval"], "+"), remark=remark)

    header, rows = _grid(part, gain)
    over = _count_seeds(part, "gain_seeds", header, rows)
    notes = [_controls_note(part)]
    if part.filter(pl.col("gain_seeds") > 1)["gain_interval"].has_nulls():
        notes.append("±? where every seed gave the same gain, which tells no more than one seed.")
    return Table(f"{gain_heading(metric)}, {over}", header, rows, notes)


def _controls_note(part: pl.DataFrame) -> str:
    """Names the commonest control, and then only the methods that have another."""
    control = pl.col("control")
    is_own = (control == pl.col("method") + " control") & (control.n_unique() > 1)
    served = part.group_by(
        pl.when(is_own).then(pl.lit("its own control")).otherwise(control).alias("control"),
        maintain_order=True,
    ).agg(pl.col("method").unique(maintain_order=True))
    (usual, _), *others = sorted(served.rows(), key=lambda group: -len(group[1]))
    if not others:
        return f"Against {usual}, which sees no unlabelled data."
    exceptions = "; ".join(f"{', '.join(methods)} ({name})" for name, methods in others)
    return f"Against {usual}, except {exceptions}. Controls see no unlabelled data."


def gain_heading(metric: Metric) -> str:
    change = "Paired gain over" if metric.higher_is_better else "Paired fall below"
    return f"{change} the control" + " (points)" * metric.percent


def _labels_saved(part: pl.DataFrame) -> Table:
    def saved(row: Row, _: list[Row]) -> Entry:
        count = row["control_needs"] - row["labels_per_class"]
        number = f"{count:+,.{1 if abs(count) < 10 else 0}f}" if round(count, 1) else "0"
        return Entry((row["control_needs_bound"] or "") + number)

    title = "Labels saved per class: how many more the control needs to match the method"
    bounds = "; < and > mark where the control's budgets end"
    note = f"Below 0 is a loss{bounds * (part['control_needs_bound'].count() > 0)}."
    return Table(title, *_grid(part, saved), [note])


def _grid(
    part: pl.DataFrame, show: Callable[[Row, list[Row]], Entry]
) -> tuple[list[str], list[list[Entry]]]:
    """The header and the rows. `show` gets a row of the summary, and all those of its method."""
    budgets, rows = budgets_of(part), []
    for method, peers in part.rows_by_key("method", named=True).items():
        entries = {row["budget"]: show(row, peers) for row in peers}
        rows.append([Entry(method), *(entries.get(b, Entry(ABSENT)) for b in budgets)])
    return ["method", *budgets], rows


def _fewer(row: Row, peers: list[Row], column: str) -> str:
    return "" if row[column] == max(peer[column] for peer in peers) else f"n={row[column]}"


def _count_seeds(
    part: pl.DataFrame, column: str, header: list[str], rows: list[list[Entry]]
) -> str:
    """Words for the title. If methods differ in their number of seeds, it gets a column instead."""
    counts = part.group_by("method", maintain_order=True).agg(pl.col(column).max())[column]
    if len(usual := set(counts) - {0}) == 1:
        [count] = usual
        return f"mean ± 95% interval over {counted(count, 'seed')}"
    header.append("seeds")
    for row, count in zip(rows, counts, strict=True):
        row.append(Entry(str(count)))
    return "mean ± 95% interval"
