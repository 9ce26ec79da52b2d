"""Expands a suite into its cells, controls included, and refuses what could not run."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from ssbench.contracts.method import Method
from ssbench.contracts.problem import Problem
from ssbench.contracts.task import Compute
from ssbench.data.folder import DataFolder
from ssbench.data.prepared import PreparedData, prepare
from ssbench.errors import InputError, explained_in, unknown
from ssbench.planning.cells import Cell, Names, Recipe
from ssbench.planning.method_rows import ControlTable, MethodRow
from ssbench.planning.protocols import apply_protocol
from ssbench.planning.splits import Budget, labels_in_each_class
from ssbench.planning.suite import DatasetRow, Suite


@dataclass(frozen=True)
class _Row:
    names: Names
    recipe: Recipe

    def runs_at(self, budget: Budget) -> bool:
        return budget != 0 or not (self.recipe.method.needs_labels or self.names.is_control)


def plan_cells(suite: Suite, folder: DataFolder, compute: Compute) -> list[Cell]:
    """Every cell, seed by seed, so that a run which stops early leaves a whole table."""
    cells = [
        cell for dataset in suite.datasets for cell in _cells_on(dataset, suite, folder, compute)
    ]
    position = {seed: number for number, seed in enumerate(suite.settings.seeds)}
    return sorted(cells, key=lambda cell: position[cell.seed])


def chosen_methods(suite: Suite, names: Collection[str]) -> set[str]:
    """The labels that these entries or labels of the suite stand for; all of them if none."""
    known = {name for method in suite.methods for name in (method.entry, method.label)}
    for name in names:
        if name not in known:
            raise InputError(f"--method: {unknown(f'{suite.name} method', name, known)}")
    return {m.label for m in suite.methods if not names or m.entry in names or m.label in names}


def with_controls(cells: list[Cell], labels: Collection[str]) -> list[Cell]:
    """The cells of these methods and of their controls."""
    wanted = {
        (cell.names.dataset, label)
        for cell in cells
        if cell.names.method in labels
        for label in (cell.names.method, cell.names.control)
    }
    return [cell for cell in cells if (cell.names.dataset, cell.names.method) in wanted]


def recipe_of(row: MethodRow, problem: Problem, compute: Compute) -> Recipe:
    method = row.plugin.suited_to(problem)
    return _recipe(method, compute, sees_pool=method.control() is not None)


def control_recipe_of(row: MethodRow, problem: Problem, compute: Compute) -> Recipe | None:
    method = row.plugin.suited_to(problem)
    if (control := method.control()) is None:
        return None
    with explained_in("control"):
        control = row.adjusted(control)
    # A control shares its method's precision, so that only the pool differs.
    shared = _compute_for(method, compute) if method.neural else compute
    return _recipe(control.suited_to(problem), shared, sees_pool=False)


def _cells_on(
    dataset: DatasetRow, suite: Suite, folder: DataFolder, compute: Compute
) -> Iterator[Cell]:
    budgets, score_on = suite.settings.labels_per_class, suite.settings.score_on
    validation_labels = suite.settings.validation_labels_on(dataset.entry)
    data: PreparedData | None = None
    rows: list[_Row] = []
    for seed in suite.settings.seeds:
        if data is None or dataset.plugin.varies_with_seed:
            with explained_in(f"data set {dataset.label}"):
                loaded = prepare(dataset.plugin, folder, seed)
                data = apply_protocol(loaded, dataset.protocol, score_on)
                for budget in budgets:
                    labels_in_each_class(data, budget)
        rows = rows or _rows(suite, dataset.label, data.problem, compute)
        for budget in budgets:
            if not (able := [row for row in rows if row.runs_at(budget)]):
                raise InputError(f"labels_per_class = {budget}, but every method needs labels")
            for row in able:
                names = replace(row.names, control=None) if budget == 0 else row.names
                yield Cell(
                    replace(names, validation_labels=validation_labels),
                    dataset.plugin,
                    data,
                    row.recipe,
                    budget,
                    seed,
                    dataset.protocol,
                    score_on,
                )


def _rows(suite: Suite, dataset: str, problem: Problem, compute: Compute) -> list[_Row]:
    recipes: dict[str, Recipe] = {}
    controls: dict[str, Recipe] = {}
    for named in suite.methods:
        with explained_in(f"method {named.label} on data set {dataset}"):
            recipes[named.label] = recipe = recipe_of(named, problem, compute)
            if recipe.method.needs_labels and suite.settings.labels_per_class == [0]:
                raise InputError("it needs labels, and the only budget is 0")
            # In a grid, only some of the rows may have a control.
            is_alone = named.label == named.entry
            if is_alone and not recipe.sees_pool and named.control != ControlTable():
                raise InputError("it has no control, so its control.SETTING keys would do nothing")
            if suite.settings.controls and (control := control_recipe_of(named, problem, compute)):
                controls[named.label] = control

    label_of = _label_recipes(recipes, controls)
    rows = {}
    for label, recipe in recipes.items():
        control_label = label_of[controls[label].hash] if label in controls else None
        rows[label] = _Row(Names(suite.name, dataset, label, control=control_label), recipe)
        if control_label and control_label not in recipes:
            names = Names(suite.name, dataset, control_label, is_control=True)
            rows[control_label] = _Row(names, controls[label])
    return list(rows.values())


def _label_recipes(recipes: dict[str, Recipe], controls: dict[str, Recipe]) -> dict[str, str]:
    """One label for each distinct recipe, whatever the order of the suite.

    A control that the suite lists as a method keeps that label. Otherwise it is named after its
    plugin or, where that would not tell controls apart, after the first method that it serves.
    """
    label_of = {recipes[label].hash: label for label in sorted(recipes, reverse=True)}
    unlisted = {
        controls[label].hash: label
        for label in sorted(controls, reverse=True)
        if controls[label].hash not in label_of
    }
    uses = Counter(controls[served].method.name for served in unlisted.values())
    for recipe_hash, served in sorted(unlisted.items()):
        plugin = controls[served].method.name
        label = f"{plugin if uses[plugin] == 1 else served} control"
        if label in label_of.values() or label in recipes:
            raise InputError(f"{label!r} is the name of a control; rename [methods.{served}]")
        label_of[recipe_hash] = label
    return label_of


def _recipe(method: Method, compute: Compute, sees_pool: bool) -> Recipe:
    return Recipe(method, sees_pool, _compute_for(method, compute))


def _compute_for(method: Method, compute: Compute) -> Compute:
    if not method.neural:
        return Compute()
    return replace(compute, precision="float32") if method.needs_float32 else compute
