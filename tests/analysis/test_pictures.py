from pathlib import Path

import numpy as np
import pytest
import torch
from matplotlib.figure import Figure

from made_up_results import cells, store
from ssbench import Examples, Problem, Subject
from ssbench.contracts.task import Scaling
from ssbench_datasets.pictures import Samples
from ssbench_methods.masked_lstm import MaskedLstm
from ssbench_methods.pictures import Borders
from ssbench_methods.pictures.filters import tiled
from ssbench_methods.pictures.pen import over_time
from ssbench_methods.prototypes.classifier import NearestVector

SUITE = """
    labels_per_class = [2, 5]
    seeds = [3, 4]
    datasets.blobs = {}
    methods.nearest-mean.grid.pull = [0.0, 0.5]
"""
PLUGIN = """
    from ssbench import Picture, hookimpl

    class Centres(Picture):
        "Where each class's centre lies."

        name = "centres"
        methods = ("nearest-mean",)

        def draw(self, figure, subject):
            for model in subject.models:
                centre = model.predictor.arrays()["centres"][0, 0]
                figure.text(0, 0, f"{model.label}: {centre:.4f} of {len(subject.train.labels)}")

    @hookimpl
    def ssbench_pictures():
        return [Centres]
"""


def drawing(cli, name):
    done = cli("plot", "trial", name, "--format", "svg")
    assert done.exit_code == 0, done.stderr
    return Path(done.stdout.strip()).read_text(encoding="utf-8")


def test_a_third_partys_picture_gets_the_models_of_the_least_budget_and_seed(cli, install, train):
    install("centres_plugin", PLUGIN)
    first = train(SUITE, save_models=True)[0]
    split = first.split()
    centre = first.data.array("train_inputs")[split.labelled[split.labels == 0], 0].mean()
    svg = drawing(cli, "centres")
    assert (first.budget, first.seed, svg.count(" of 90<")) == (2, 3, 2)
    assert f"nearest-mean pull=0.0: {centre:.4f}" in svg


def test_a_methods_picture_says_that_it_needs_saved_models(cli, install, train):
    install("centres_plugin", PLUGIN)
    train(SUITE)
    done = cli("plot", "trial", "centres")
    assert (done.exit_code, "--save-models" in done.stderr) == (2, True)
    assert "--save-models" in cli("list", "centres").stdout
    assert "takes image input, not vector" in cli("plot", "trial", "samples").stderr


def test_no_picture_is_drawn_of_data_that_has_changed(cli, toys, tmp_path):
    store(tmp_path / "results", cells("a", {2: [50]}, data_hash="as it once was"))
    assert "the data has changed" in cli("plot", "trial", "samples").stderr


@pytest.mark.parametrize(
    ("picture", "data", "method", "words"),
    [
        (
            "filters",
            'kind = "image", shape = [3, 4, 4]',
            'sdae = { widths = [12], grid.noise = ["masking", "gaussian"] }',
            ["masking noise of 0.25", "gaussian noise of 0.25", "no pre-training"],
        ),
        ("pen", 'kind = "sequence", shape = [6, 2]', "masked-lstm = {}", ["true class: cat"]),
    ],
)
def test_built_in_pictures_of_saved_models(cli, train, picture, data, method, words):
    suite = f"labels_per_class = 2\nseeds = 1\nsteps = 1\ndatasets.blobs = {{ {data} }}"
    train(f"{suite}\nmethods.{method}", save_models=True)
    svg = drawing(cli, picture)
    assert all(word in svg for word in words)


def test_samples_stand_under_their_own_class():
    images = np.arange(4, dtype=np.uint8).repeat(4).reshape(4, 1, 2, 2) * 51
    rows, figure = Examples(images, np.array([1, 0, -1, 1])), Figure()
    Samples().draw(figure, Subject(None, Problem("image", (1, 2, 2), ("a", "b")), rows, rows, []))
    strips = {axes.get_title(): axes.images[0].get_array()[::3, 0].tolist() for axes in figure.axes}
    assert strips == {"a": [0.2], "b": [0, 0.6]}


def test_each_filter_is_scaled_by_itself():
    image = tiled(np.array([[[[0, 1.0], [2, 4]]], [[[-80, -60], [0, -40]]]]))[..., 0]
    assert image[:2, :5].tolist() == [[0, 0.25, 1, 0, 0.25], [0.5, 1, 1, 1, 0.5]]


def test_probabilities_over_time_are_the_lstms_own_outputs_at_each_step():
    method, problem = MaskedLstm(), Problem("sequence", (5, 2), ("a", "b", "c"))
    network = method.build(problem)
    predictor = method.restore(problem, {k: v.numpy() for k, v in network.state_dict().items()})
    movements = np.random.default_rng(0).normal(size=(2, 5, 2)).astype(np.float32)
    model = Subject.Model("lstm", method, predictor, Scaling(factor=np.float32([50])), None)
    with torch.no_grad():
        states = network.eval().lstm(torch.tensor(50 * movements).transpose(0, 1))[0]
        expected = network.head(states).softmax(-1).transpose(0, 1)
    np.testing.assert_allclose(over_time(model, movements), expected, atol=1e-6)


def test_borders_put_vectors_at_the_one_value_of_a_constant_feature():
    problem = Problem("vector", (2,), ("a", "b"))
    predictor = NearestVector(problem, [np.array([[0.0, 0], [2, 0]])], [np.array([0, 1])])
    scaling = Scaling(np.float32([100, 5]), np.float32([0.1, 0]))
    model = Subject.Model("lvq", None, predictor, scaling, None)
    rows, figure = Examples(np.array([[90.0, 5], [130, 5]]), np.array([0, 1])), Figure()
    Borders().draw(figure, Subject(None, problem, rows, rows, [model]))
    [axes] = figure.axes
    np.testing.assert_allclose([t.get_position() for t in axes.texts], [(100, 5), (120, 5)])
    assert axes.collections[0].get_paths()[0].vertices[:, 0] == pytest.approx(110, abs=0.2)


def test_borders_lie_between_vectors_in_the_datas_units_under_their_matched_names():
    problem = Problem("vector", (2,), ("a", "b", "c"))
    vectors, outputs = np.array([[0.0, 0], [2, 0]]), np.array([0, 1])
    scaling = Scaling(np.float32([100, 5]), np.float32([0.1, 1]))
    predictor = NearestVector(problem, [vectors], [outputs])
    model = Subject.Model("codebook", None, predictor, scaling, np.array([[2, 0, 1]]))
    rows, figure = Examples(np.array([[90.0, 0], [130, 9]]), np.array([0, 1])), Figure()
    Borders().draw(figure, Subject(None, problem, rows, rows, [model]))
    [axes] = figure.axes
    assert [text.get_text() for text in axes.texts] == ["b", "c"]
    np.testing.assert_allclose([t.get_position() for t in axes.texts], [(100, 5), (120, 5)])
    assert axes.collections[0].get_paths()[0].vertices[:, 0] == pytest.approx(110, abs=0.2)
