"""Which settings to try. Optuna picks positions from 0 to 1, and each range maps them to values."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, count, islice
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

from ssbench.planning.ranges import Choices, Range, Ranges

Position = Mapping[str, float]
Scored = tuple[Position, float]

_SEED = 0
"""The same for all, so that methods which share a control and its ranges share its trials."""
_FINE_REACH = 0.2
_DRAWS_A_TRIAL = 4


def settings_at(ranges: Ranges, position: Position) -> dict[str, Any]:
    return {name: span.at(position[name]) for name, span in ranges.items()}


def propose(
    ranges: Ranges, wanted: int, tried: Sequence[Position], scored: Sequence[Scored]
) -> list[Position]:
    """Untried settings: spread evenly at first, and then near the best. Fewer if they run out."""
    draws = _DRAWS_A_TRIAL * (wanted + len(tried))
    seen = [settings_at(ranges, position) for position in tried]
    chosen: list[Position] = []
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        fine = islice(_fine(ranges, scored), draws) if scored else ()
        for position in chain(fine, islice(_coarse(ranges), draws)):
            if len(chosen) == wanted:
                break
            if (settings := settings_at(ranges, position)) not in seen:
                seen.append(settings)
                chosen.append(position)
    return chosen


def _coarse(ranges: Ranges) -> Iterator[Position]:
    study = _study(optuna.samplers.QMCSampler(scramble=True, seed=_SEED))
    space: dict[str, BaseDistribution] = {name: FloatDistribution(0, 1) for name in ranges}
    # The sampler learns the space from a finished trial, and never looks at a score.
    study.add_trial(_finished(dict.fromkeys(space, 0.0), space, score=0))
    return (study.ask(space).params for _ in count())


def _fine(ranges: Ranges, scored: Sequence[Scored]) -> Iterator[Position]:
    best, _ = max(scored, key=lambda trial: trial[1])
    space = {name: _around(span, best[name]) for name, span in ranges.items()}
    study = _study(optuna.samplers.TPESampler(n_startup_trials=0, constant_liar=True, seed=_SEED))
    for position, score in scored:
        near = {}
        for name, span in ranges.items():
            if isinstance(span, Choices):
                near[name] = _centres(span)[span.index_at(position[name])]
            elif best[name] - _FINE_REACH <= position[name] <= best[name] + _FINE_REACH:
                near[name] = position[name]
        if len(near) == len(space):
            study.add_trial(_finished(near, space, score))
    return (study.ask(space).params for _ in count())


def _around(span: Range, best: float) -> BaseDistribution:
    if isinstance(span, Choices):  # They have no order, so all stay open.
        return CategoricalDistribution(_centres(span))
    return FloatDistribution(max(0, best - _FINE_REACH), min(1, best + _FINE_REACH))


def _centres(choices: Choices) -> list[float]:
    return [(index + 0.5) / len(choices.values) for index in range(len(choices.values))]


def _study(sampler: optuna.samplers.BaseSampler) -> optuna.Study:
    return optuna.create_study(sampler=sampler, direction="maximize")


def _finished(
    position: dict[str, float], space: dict[str, BaseDistribution], score: float
) -> optuna.trial.FrozenTrial:
    return optuna.trial.create_trial(params=position, distributions=space, value=score)
