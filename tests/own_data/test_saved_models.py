import json

import numpy as np
import pytest
from safetensors.numpy import save_file

from ssbench import InputError
from ssbench.contracts.registry import Registry
from ssbench.contracts.task import Rows
from ssbench.results.models import load_model, save_model
from support import IMAGES, VECTORS, cell_for, start, task_of
from toy_plugins import Linear, NearestMean

pytestmark = pytest.mark.usefixtures("toys")


def saved(cell, folder):
    path = folder / "model.safetensors"
    run = start(cell, keep_models=True)
    save_model(path, cell, run.finish().learned)
    return path


@pytest.mark.parametrize("method", [NearestMean(pull=0.5), Linear(steps=5)])
def test_a_loaded_model_predicts_as_the_trained_one(method, tmp_path):
    cell = cell_for(method)
    model = load_model(saved(cell, tmp_path), Registry.installed())
    task, inputs = task_of(cell), cell.data.array("test_inputs")
    scaled = Rows(inputs, np.arange(len(inputs)), task.labelled.scaling)[:]
    assert (model.method, model.dataset, model.problem) == (method, VECTORS, cell.data.problem)
    np.testing.assert_allclose(model.predict(inputs), method.fit(task).predict(scaled), atol=1e-6)


def test_an_image_model_takes_bytes_and_fractions_alike(tmp_path):
    model = load_model(saved(cell_for(Linear(steps=5), IMAGES), tmp_path), Registry.installed())
    pixels = np.random.default_rng(0).integers(0, 256, (4, 1, 12, 12), np.uint8)
    np.testing.assert_allclose(model.predict(pixels), model.predict(pixels / 255), atol=1e-6)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[:-10],
        lambda content: content[:-1] + bytes([content[-1] ^ 1]),
        lambda content: content.replace(b"bee", b"bed"),
        lambda content: b"label,x\n",
    ],
    ids=["cut short", "a weight changed", "a class changed", "another kind of file"],
)
def test_a_damaged_file_is_refused_by_name(damage, tmp_path):
    path = saved(cell_for(NearestMean()), tmp_path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=r"model\.safetensors is damaged"):
        load_model(path, Registry.installed())


def test_a_newer_format_is_refused_by_name(tmp_path):
    path = tmp_path / "future.safetensors"
    save_file({}, path, {"ssbench": json.dumps({"format_version": 99})})
    with pytest.raises(InputError, match=r"future\.safetensors .* format 99.*upgrade"):
        load_model(path, Registry.installed())


def test_a_missing_plugin_is_named(tmp_path):
    with pytest.raises(InputError, match="unknown method 'nearest-mean'"):
        load_model(saved(cell_for(NearestMean()), tmp_path), Registry())
