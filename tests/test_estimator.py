import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_circles
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from ssbench import SemiSupervisedClassifier
from ssbench_methods.ladder import Ladder
from ssbench_methods.self_training import SelfTraining
from support import IMAGES, SEQUENCES, VECTORS
from toy_plugins import NearestMean

TINY_LADDER = Ladder(layers=(8, "classes"), steps=12, learning_rate=0.1, denoising_cost=0.1)


def expected_failures(estimator):
    failures = {"check_classifiers_classes": "it uses -1 as a class, which here means unlabelled"}
    if estimator.method.neural:
        for check in ("check_methods_subset_invariance", "check_methods_sample_order_invariance"):
            failures[check] = "it allows 1e-7, and float32 products round with a row's position"
    return failures


@parametrize_with_checks(
    [SemiSupervisedClassifier(SelfTraining(), rounds=1), SemiSupervisedClassifier(TINY_LADDER)],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def partly_labelled(dataset):
    data = dataset.replace(spread=0.1).load(None, 0)
    labels = np.where(np.arange(len(data.train.labels)) % 5, -1, data.train.labels)
    return data.train.inputs, labels, data.test.inputs, data.test.labels


def test_unlabelled_rows_carry_labels_round_two_rings():
    inputs, truth = make_circles(200, noise=0.01, factor=0.3, random_state=0)
    labels = np.full_like(truth, -1)
    labels[[truth.argmin(), truth.argmax()]] = 0, 1

    def accuracy(method):
        return SemiSupervisedClassifier(method).fit(inputs, labels).score(inputs, truth)

    assert accuracy("label-spreading") > 0.99
    assert accuracy("nearest-neighbour") < 0.9


def test_a_method_without_a_control_sees_nothing_of_the_pool():
    inputs, labels, test, _ = partly_labelled(VECTORS)
    spoilt = np.where(labels[:, None] == -1, 1000.0, inputs)
    first, second = (
        SemiSupervisedClassifier(NearestMean()).fit(rows, labels).predict_proba(test)
        for rows in (inputs, spoilt)
    )
    np.testing.assert_array_equal(first, second)


def test_a_search_in_a_pipeline_varies_settings_and_scores_labelled_rows_alone():
    inputs, labels, _, _ = partly_labelled(VECTORS)
    pipeline = make_pipeline(StandardScaler(), SemiSupervisedClassifier(NearestMean()))
    search = GridSearchCV(pipeline, {"semisupervisedclassifier__pull": [50.0, 0.1]}, cv=2)
    search.fit(inputs, labels)
    assert search.best_estimator_[-1].method_.pull == 0.1
    assert search.best_score_ > 0.9


def test_settings_survive_cloning_and_are_not_shared():
    first = SemiSupervisedClassifier("ladder", steps=5)
    second = clone(first).set_params(steps=6, device="auto")
    assert (first.get_params()["steps"], second.get_params()["steps"]) == (5, 6)
    assert repr(second) == "SemiSupervisedClassifier(device='auto', steps=6)"


@pytest.mark.parametrize("container", [list, lambda words: np.array(words, object)])
def test_labels_may_be_words(container):
    inputs, labels, test, truth = partly_labelled(VECTORS)
    words = container([-1 if label < 0 else "xyz"[label] for label in labels])
    fitted = SemiSupervisedClassifier(NearestMean(pull=0.5)).fit(inputs, words)
    assert fitted.classes_.tolist() == ["x", "y", "z"]
    assert fitted.predict(test).tolist() == ["xyz"[label] for label in truth]
    assert fitted.score(inputs, words) == 1


def test_images_may_be_flat_or_shaped_and_bytes_or_fractions():
    images, labels, test, _ = partly_labelled(IMAGES)
    plain = SemiSupervisedClassifier("cnn", steps=3, channels=[4], hidden=8)
    flat = clone(plain).set_params(shape=(1, 12, 12)).fit(255 * images.reshape(90, -1), labels)
    assert flat.problem_.kind == "image"
    np.testing.assert_allclose(
        plain.fit(images, labels).predict_proba(test),
        flat.predict_proba(255 * test.reshape(90, -1)),
        atol=1e-4,
    )
    with pytest.raises(ValueError, match="rows of shape"):
        plain.predict(test[:, :, :6])


def test_a_fitted_sequence_model_can_be_pickled():
    sequences, labels, test, _ = partly_labelled(SEQUENCES)
    fitted = SemiSupervisedClassifier("masked-lstm", steps=2, hidden=4).fit(sequences, labels)
    copy = pickle.loads(pickle.dumps(fitted))
    np.testing.assert_array_equal(copy.predict_proba(test), fitted.predict_proba(test))


def test_views_give_one_prediction():
    inputs, labels, test, truth = partly_labelled(VECTORS)
    fitted = SemiSupervisedClassifier("lvq", views=(3, 3), updates=100).fit(inputs, labels)
    assert fitted.predict_proba(test).shape == (90, 3)
    assert fitted.score(test, truth) > 0.9


def test_a_networks_predictions_depend_on_order_and_company_only_by_rounding():
    inputs, labels, test, _ = partly_labelled(VECTORS)
    fitted = SemiSupervisedClassifier(TINY_LADDER).fit(inputs, labels)
    np.testing.assert_allclose(
        fitted.predict_proba(test[::-7]), fitted.predict_proba(test)[::-7], atol=1e-5
    )


def test_the_seed_decides_the_model():
    inputs, labels, test, _ = partly_labelled(VECTORS)
    first, again, other = (
        SemiSupervisedClassifier(TINY_LADDER, random_state=seed).fit(inputs, labels)
        for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first.predict_proba(test), again.predict_proba(test))
    assert not np.allclose(first.predict_proba(test), other.predict_proba(test))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"method": "lader"}, "did you mean 'ladder'"),
        ({"stepz": 3}, "did you mean 'steps'"),
        ({"method": "cnn"}, "takes image input"),
        ({"shape": (1, 2, 2)}, "the 6 values of a row"),
        ({"views": (2, 2)}, "do not add up"),
        ({"invariances": ["flop"]}, "did you mean 'flip'"),
        ({"device": "tpu"}, "unknown device"),
    ],
)
def test_bad_parameters_are_explained_at_fit(parameters, message):
    inputs, labels, _, _ = partly_labelled(VECTORS)
    with pytest.raises(ValueError, match=message):
        SemiSupervisedClassifier(**parameters).fit(inputs, labels)


def test_rows_with_no_labels_at_all_are_refused():
    with pytest.raises(ValueError, match="two classes"):
        SemiSupervisedClassifier().fit(np.eye(3), [-1, -1, -1])
