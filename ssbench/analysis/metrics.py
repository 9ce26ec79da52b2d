"""The columns that a leaderboard can rank by."""

from dataclasses import dataclass

from ssbench.errors import InputError, unknown


@dataclass(frozen=True)
class Metric:
    name: str
    percent: bool = True
    higher_is_better: bool = True


METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy"),
        Metric("precision"),
        Metric("recall"),
        Metric("f1"),
        Metric("balanced_accuracy"),
        Metric("train_accuracy"),
        Metric("log_loss", percent=False, higher_is_better=False),
        Metric("calibration_error", higher_is_better=False),
        Metric("train_seconds", percent=False, higher_is_better=False),
    )
}


def find_metric(name: str) -> Metric:
    if name not in METRICS:
        raise InputError(unknown("metric", name, METRICS))
    return METRICS[name]
