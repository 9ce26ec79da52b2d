import numpy as np
import pytest
from sklearn import metrics

from ssbench.results.scoring import as_classes, name_outputs, score
from support import cell_for, result_of
from toy_plugins import NearestMean


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
def test_scores_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    labels, predicted = rng.integers(4, size=200), rng.dirichlet([1, 1, 1, 1e-2, 1, 1e-3], 200)
    predicted = (predicted + 1e-6) / (1 + 6e-6)
    chosen = predicted.argmax(axis=1)
    scores = score(predicted[None], labels)
    macro = metrics.precision_recall_fscore_support(
        labels, chosen, average="macro", zero_division=0
    )
    assert [scores.precision, scores.recall, scores.f1] == pytest.approx(macro[:3])
    assert scores.accuracy == metrics.accuracy_score(labels, chosen)
    assert scores.balanced_accuracy == pytest.approx(
        metrics.balanced_accuracy_score(labels, chosen)
    )
    assert scores.log_loss == pytest.approx(metrics.log_loss(labels, predicted, labels=range(6)))
    assert scores.confusion == metrics.confusion_matrix(labels, chosen, labels=range(6)).tolist()


def test_calibration_error_by_hand():
    predicted = np.array([[[0.9, 0.1], [0.9, 0.1], [0.45, 0.55], [1.0, 0.0]]])
    # Half right at 0.9, right at 0.55, and right at 1.
    expected = (2 * 0.4 + 0.45 + 0) / 4
    assert score(predicted, np.array([0, 1, 1, 0])).calibration_error == pytest.approx(expected)


def test_views_are_scored_apart_and_averaged():
    labels = np.array([0, 1, 1, 1])
    views = np.eye(2)[[[0, 1, 1, 1], [0, 0, 0, 1]]]
    assert score(views, labels).accuracy == 0.75


def test_unnamed_outputs_are_matched_to_classes_one_to_one():
    labels = np.array([0, 0, 0, 1, 1, 2])
    views = np.eye(3)[[[2, 2, 2, 0, 0, 1], [1, 1, 1, 1, 1, 1]]]
    named = as_classes(views, name_outputs(views, labels)).argmax(axis=2)
    assert named.tolist() == [labels.tolist(), [0] * 6]


@pytest.mark.parametrize(
    ("fault", "message"),
    [("nan", "not finite"), ("logits", "add up to 1"), ("batch", "rest of its batch")],
)
def test_unsound_predictions_fail_the_cell(fault, message):
    with pytest.raises((ValueError, FloatingPointError), match=message):
        result_of(cell_for(NearestMean(fault=fault)))
