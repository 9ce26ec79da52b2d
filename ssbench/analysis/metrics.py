"""The columns that a leaderboard can rank by."""

from dataclasses import dataclass

from ssbench.errors import InputError, unknown


@dataclass(frozen=True)
class Metric:
    name: str
    percent: bool = True
    higher_is_better: bool = True

    @property
    def words(self) -> str:
        return self.name.replace("_", " ")

    @property
    def heading(self) -> str:
        return f"{self.words} (%)" if self.percent else self.words

    @property
    def scale(self) -> int:
        """From stored values to shown ones."""
        return 100 if self.percent else 1

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1

    @property
    def margin(self) -> float:
        """A difference too small to matter: one point, for a metric that has points."""
        return 0.01 if self.percent else 0.0

    def show(self, mean: float, interval: float | None, sign: str = "") -> str:
        digits = 1 if self.percent else 2
        spread = "?" if interval is None else f"{interval * self.scale:.{digits}f}"
        return f"{mean * self.scale:{sign}z.{digits}f}±{spread}"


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
