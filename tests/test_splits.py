from dataclasses import replace

import numpy as np
import pytest

from ssbench import UNLABELLED, Data, Examples
from ssbench.data.prepared import store
from ssbench.planning.protocols import Protocol, apply_protocol
from ssbench.planning.splits import draw_split
from support import cell_for, task_of
from toy_plugins import Linear, NearestMean

PLAIN = Protocol()


@pytest.fixture(scope="module")
def data():
    """Four classes of 100 rows in groups of five, and 40 rows with no label."""
    rng = np.random.default_rng(0)
    labels = np.concatenate([np.repeat(np.arange(4), 100), np.full(40, UNLABELLED)])
    train = Examples(rng.normal(3, 2, (440, 5)), labels, groups=np.arange(440) // 5)
    test = Examples(rng.normal(size=(40, 5)), np.arange(40) % 4)
    return store(Data("vector", train, test, list("abcd"), standardise=True))


def test_every_method_gets_the_same_labels():
    tasks = [task_of(cell_for(method)) for method in (Linear(), NearestMean(pull=1))]
    np.testing.assert_array_equal(tasks[0].labelled[:], tasks[1].labelled[:])
    np.testing.assert_array_equal(tasks[0].labels, tasks[1].labels)


@pytest.mark.parametrize("seed", range(3))
def test_budgets_are_balanced_and_nested(data, seed):
    smaller = set()
    for budget, each in [(0, 0), (1, 1), ("5%", 5), (40, 40), ("all", 100)]:
        split = draw_split(data, PLAIN, budget, seed)
        assert np.bincount(split.labels, minlength=4).tolist() == [each] * 4
        np.testing.assert_array_equal(split.labels, data.array("train_labels")[split.labelled])
        assert smaller <= set(split.labelled)
        assert len(split.pool) == 440
        smaller = set(split.labelled)


def test_the_hash_follows_the_seed_budget_and_protocol(data):
    splits = [
        draw_split(data, PLAIN, 5, 0),
        draw_split(data, PLAIN, 5, 1),
        draw_split(data, PLAIN, 6, 0),
        draw_split(data, Protocol(pool_size=9), 5, 0),
        draw_split(data, Protocol(label_noise=0.5), 5, 0),
    ]
    assert len({split.hash for split in splits}) == len(splits)
    assert draw_split(data, PLAIN, 5, 0).hash == splits[0].hash


def test_a_pool_holds_the_labelled_rows_and_as_many_others_as_asked(data):
    split = draw_split(data, Protocol(pool_size=50), 5, 0)
    assert len(set(split.pool)) == 70
    assert set(split.labelled) <= set(split.pool)


def test_label_noise_makes_its_share_of_labels_wrong(data):
    splits = [draw_split(data, Protocol(label_noise=0.3), "all", seed) for seed in range(10)]
    wrong = [split.labels != data.array("train_labels")[split.labelled] for split in splits]
    assert np.mean(wrong) == pytest.approx(0.3, abs=0.025)


def test_imbalance_thins_the_classes_geometrically(data):
    changed = apply_protocol(data, Protocol(imbalance=8), "test")
    assert changed.class_counts == (100, 50, 25, 12)
    assert (changed.array("train_labels") == UNLABELLED).sum() == 40
    assert len(changed.array("test_labels")) == 40


def test_unknown_classes_stay_in_the_pool_and_are_not_scored(data):
    changed = apply_protocol(data, Protocol(unknown_classes=1), "test")
    assert changed.problem.classes == ("a", "b", "c")
    assert len(draw_split(changed, PLAIN, "all", 0).pool) == 440
    assert np.bincount(changed.array("test_labels")).tolist() == [10, 10, 10]


def test_validation_takes_whole_groups_out_of_the_labels_and_the_pool(data):
    changed = apply_protocol(data, PLAIN, "validation")
    held_out = np.isin(data.array("train_inputs")[:, 0], changed.array("test_inputs")[:, 0])
    assert np.bincount(changed.array("test_labels")).tolist() == [20] * 4
    assert held_out.sum() == 80
    assert len(changed.array("train_labels")) == 360
    assert set(data.array("train_groups")[held_out]).isdisjoint(changed.array("train_groups"))


def test_scaling_is_fitted_on_the_rows_that_a_cell_may_see(data):
    with_pool = task_of(replace(cell_for(NearestMean(pull=1)), data=data))
    control = task_of(replace(cell_for(NearestMean()), data=data))
    for rows in (with_pool.unlabelled[:], control.labelled[:]):
        np.testing.assert_allclose(rows.mean(axis=0), 0, atol=1e-5)
        np.testing.assert_allclose(rows.std(axis=0), 1, atol=1e-5)
