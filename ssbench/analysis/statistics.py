"""Student's intervals and paired tests. Seeds run along the last axis, and NaN is a missing one."""

from typing import Literal

import numpy as np
from scipy.special import stdtr, stdtrit

from ssbench.contracts.problem import Array

ALPHA = 0.05
_ROUNDING = 1e-12

Standing = Literal["best", "tied", "behind"]
Verdict = Literal["real", "harmful", "negligible", "undecided"]


def estimate(values: Array) -> tuple[Array, Array, Array]:
    """The mean, half the width of its 95% interval, and the count of values."""
    mean, error, count = _mean_and_error(values)
    return mean, error * stdtrit(count - 1.0, 1 - ALPHA / 2), count


def paired_estimate(differences: Array) -> tuple[Array, Array, Array]:
    """As `estimate`, but seeds that all give one difference have no interval, like one seed."""
    mean, interval, count = estimate(differences)
    return mean, np.where(_only_repeats(differences), np.nan, interval), count


def paired_p_values(differences: Array) -> Array:
    """Two-sided. One seed, or the same difference with every seed, is no evidence."""
    mean, error, count = _mean_and_error(differences)
    with np.errstate(divide="ignore", invalid="ignore"):
        p_values: Array = 2 * stdtr(count - 1.0, -np.abs(mean / error))
    return np.where(error > _ROUNDING, p_values, 1.0)


def holm(p_values: Array) -> Array:
    """Which to reject, so that the chance of any false rejection is at most ALPHA (Holm 1979)."""
    order = p_values.argsort()
    rejected = np.empty(len(p_values), bool)
    limits = ALPHA / np.arange(len(p_values), 0, -1)
    rejected[order] = np.logical_and.accumulate(p_values[order] <= limits)
    return rejected


def standings(merits: Array) -> list[Standing]:
    """Each method against the one with the highest mean, from (methods, seeds).

    The best is picked after the fact, so every pair is tested and corrected for, not only its own.
    """
    means = np.nanmean(merits, axis=1)
    first, second = np.triu_indices(len(merits), 1)
    differences = merits[first] - merits[second]
    lead = np.zeros((len(merits), len(merits)))
    lead[first, second] = holm(paired_p_values(differences)) * np.nansum(differences, axis=1)
    beaten = (lead - lead.T)[means.argmax()] > 0
    level = np.isclose(means, means.max(), rtol=0, atol=_ROUNDING)
    return ["best" if a else "behind" if b else "tied" for a, b in zip(level, beaten, strict=True)]


def verdict(gain: float, interval: float, margin: float) -> Verdict:
    """An interval of NaN leaves it undecided."""
    if abs(gain) > interval:
        return "real" if gain > 0 else "harmful"
    return "negligible" if abs(gain) + interval <= margin else "undecided"


def labels_to_reach(target: float, labels: Array, scores: Array) -> tuple[str | None, float]:
    """Where scores first reach the target, along straight lines on a log scale of labels.

    Gives None and that count or, outside the measured range, "<" or ">" and the range's end.
    """
    if target < scores[0]:
        return "<", labels[0]
    if target > scores.max():
        return ">", labels[-1]
    end = int((scores >= target).argmax())
    stretch = slice(max(end - 1, 0), end + 1)
    return None, float(np.exp(np.interp(target, scores[stretch], np.log(labels[stretch]))))


def _only_repeats(differences: Array) -> Array:
    """Whether they have no spread and are not zero, as when neither method depends on its seed."""
    mean, error, _ = _mean_and_error(differences)
    return np.asarray((error <= _ROUNDING) & (np.abs(mean) > _ROUNDING))


def _mean_and_error(values: Array) -> tuple[Array, Array, Array]:
    count = np.count_nonzero(~np.isnan(values), axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = np.nansum(values, axis=-1) / count
        squares = np.nansum((values - mean[..., None]) ** 2, axis=-1)
        return mean, np.sqrt(squares / (count - 1) / count), count
