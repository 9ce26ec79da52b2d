"""Stands in for `pip install -e` and `pytest` on a plugin's package."""

import runpy
import tomllib


def install_editable(package, install):
    """Register the entry point that its pyproject.toml declares, with its module as it is now."""
    project = tomllib.loads((package / "pyproject.toml").read_text("utf-8"))
    [module] = project["project"]["entry-points"]["ssbench"].values()
    assert project["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"] == [f"{module}.py"]
    install(module, (package / f"{module}.py").read_text("utf-8"))


def run_its_test(package):
    [file] = package.glob("tests/test_*.py")
    runpy.run_path(str(file))["test_passes_the_checks"]()
