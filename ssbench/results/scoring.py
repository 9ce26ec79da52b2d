"""Scores a predictor. Methods never score themselves."""

from dataclasses import dataclass

import numpy as np

from ssbench.contracts.method import Predictor
from ssbench.contracts.problem import Array
from ssbench.contracts.task import Rows

_CALIBRATION_BINS = 15
_SMALLEST_PROBABILITY = 1e-15
_PROBE_ROWS = 32
_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Scores:
    """Each figure is the mean over the predictor's views; the confusion matrix is their sum."""

    accuracy: float
    precision: float
    recall: float
    f1: float
    balanced_accuracy: float
    log_loss: float
    calibration_error: float
    confusion: list[list[int]]
    """Counts by true class, then by predicted class."""


def probabilities(predictor: Predictor, rows: Rows, n_classes: int) -> Array:
    """Checked predictions, as (views, rows, classes)."""
    parts = [_checked(predictor, chunk, n_classes) for chunk in rows.chunks()]
    return np.concatenate(parts, axis=1)


def check_independence(predictor: Predictor, rows: Rows, n_classes: int) -> None:
    """Fail if some rows' predictions change when the rest of their batch does."""
    inputs = rows[: 2 * _PROBE_ROWS]
    kept = (len(inputs) + 1) // 2
    altered = inputs.copy()
    altered[kept:] = inputs[0]
    first, second = (_checked(predictor, batch, n_classes)[:, :kept] for batch in (inputs, altered))
    if np.abs(first - second).max() > _TOLERANCE:
        raise ValueError(
            "a row's prediction changed with the rest of its batch; the usual causes are batch "
            "statistics, or noise or dropout left on, at prediction time"
        )


def name_outputs(predicted: Array, labels: Array) -> Array:
    """For each view, the output that stands for each class in the best one-to-one matching."""
    from scipy.optimize import linear_sum_assignment

    return np.stack(
        [linear_sum_assignment(_confusion(view, labels), maximize=True)[1] for view in predicted]
    )


def as_classes(predicted: Array, outputs: Array | None) -> Array:
    """Put the columns in the order of the classes, if `name_outputs` had to match them."""
    return predicted if outputs is None else np.take_along_axis(predicted, outputs[:, None], 2)


def score(predicted: Array, labels: Array) -> Scores:
    confusions = np.stack([_confusion(view, labels) for view in predicted])
    per_view = [
        (*_from_confusion(confusion), _log_loss(view, labels), _calibration_error(view, labels))
        for view, confusion in zip(predicted, confusions, strict=True)
    ]
    return Scores(*np.mean(per_view, axis=0).tolist(), confusion=confusions.sum(axis=0).tolist())  # type: ignore[misc]


def _checked(predictor: Predictor, inputs: Array, n_classes: int) -> Array:
    output = np.asarray(predictor.predict(inputs), dtype=np.float64)
    if output.ndim not in (2, 3) or output.shape[-2:] != (len(inputs), n_classes):
        raise ValueError(f"predictions have shape {output.shape}, not {(len(inputs), n_classes)}")
    if not np.isfinite(output).all():
        raise FloatingPointError("the predictions are not finite")
    if output.min() < 0 or np.abs(output.sum(axis=-1) - 1).max() > _TOLERANCE:
        raise ValueError("the predictions are not probabilities that add up to 1 in each row")
    return output.reshape(-1, len(inputs), n_classes)


def _confusion(view: Array, labels: Array) -> Array:
    n_classes = view.shape[1]
    pairs = labels * n_classes + view.argmax(axis=1)
    return np.bincount(pairs, minlength=n_classes**2).reshape(n_classes, n_classes)


def _from_confusion(confusion: Array) -> tuple[float, ...]:
    """Accuracy; macro precision, recall and F1 over the classes met; and balanced accuracy."""
    hits, true, predicted = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    met = true + predicted > 0
    recall = hits / np.maximum(true, 1)
    return (
        hits.sum() / true.sum(),
        (hits / np.maximum(predicted, 1))[met].mean(),
        recall[met].mean(),
        (2 * hits / np.maximum(true + predicted, 1))[met].mean(),
        recall[true > 0].mean(),
    )


def _log_loss(view: Array, labels: Array) -> float:
    of_truth = view[np.arange(len(labels)), labels]
    return float(-np.log(np.maximum(of_truth, _SMALLEST_PROBABILITY)).mean())


def _calibration_error(view: Array, labels: Array) -> float:
    """The gap between confidence and accuracy in equal bins of confidence, weighted by size."""
    confidence, correct = view.max(axis=1), view.argmax(axis=1) == labels
    bins = np.minimum((confidence * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, weights=confidence - correct)).sum() / len(labels))
