"""Conditions that a suite can put on any data set, the same for every method."""

from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from ssbench.contracts.dataset import UNLABELLED, Data, Examples
from ssbench.contracts.problem import Array
from ssbench.contracts.settings import Settings
from ssbench.contracts.source_code import harness_code
from ssbench.data.prepared import PreparedData, remembered
from ssbench.data.sampling import hold_out, rank_in_class, shuffle
from ssbench.errors import InputError
from ssbench.hashing import digest

ScoreOn = Literal["test", "validation"]


class Protocol(Settings):
    """The keys of a `protocol` table."""

    validation_share: float = Field(default=0.2, gt=0, lt=1)
    """The share of labelled training rows held out, in whole groups, to score on validation."""
    imbalance: float = Field(default=1.0, ge=1)
    """Thin the training classes geometrically, until the first is this many times the last."""
    unknown_classes: int = Field(default=0, ge=0)
    """This many of the last classes lose their labels, stay in the pool and are not scored."""
    pool_size: int | None = Field(default=None, ge=0)
    """Rows in the pool besides the labelled ones. By default, all of them."""
    label_noise: float = Field(default=0.0, ge=0, lt=1)
    """The chance that a given label is replaced by a wrong one."""


def apply_protocol(data: PreparedData, protocol: Protocol, score_on: ScoreOn) -> PreparedData:
    """The changes that are the same for all seeds. `draw_split` makes the others."""
    held_out = protocol.validation_share if score_on == "validation" else None
    changes = held_out, protocol.imbalance, protocol.unknown_classes
    if changes == (None, 1, 0):
        return data
    code = harness_code("planning/protocols.py", "data/*.py")
    return remembered(digest(data.content_hash, changes, code), lambda: _changed(data, *changes))


def _changed(
    data: PreparedData, held_out: float | None, imbalance: float, unknown_classes: int
) -> Data:
    problem = data.problem
    known = problem.n_classes - unknown_classes
    if known < 2:
        raise InputError(f"unknown_classes must leave two of the {problem.n_classes} classes")
    train = Examples(*(data.array(f"train_{part}") for part in ("inputs", "labels", "groups")))
    if held_out is None:
        scored = Examples(data.array("test_inputs"), data.array("test_labels"))
    else:
        train, scored = hold_out(train, held_out)
    train = train.take(_long_tailed(train.labels, problem.n_classes, imbalance))
    return Data(
        problem.kind,
        train=replace(train, labels=np.where(train.labels < known, train.labels, UNLABELLED)),
        test=scored.take(scored.labels < known),
        classes=problem.classes[:known],
        views=problem.views,
        invariances=problem.invariances,
        standardise=data.standardise,
        memo=data.memo,
    )


def _long_tailed(labels: Array, n_classes: int, imbalance: float) -> Array:
    """Which rows to keep, for the largest training set with the asked-for class sizes."""
    if imbalance == 1:
        return np.ones(len(labels), bool)
    profile = imbalance ** -np.linspace(0, 1, n_classes)
    counts = np.bincount(labels[labels != UNLABELLED], minlength=n_classes)
    sizes = np.round((counts / profile).min() * profile)
    order = shuffle(len(labels), "long tail")
    kept: Array = labels == UNLABELLED
    kept[order] |= rank_in_class(labels[order]) < sizes[labels[order]]
    return kept
