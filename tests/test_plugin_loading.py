import sys
from importlib.resources import files

import pytest

from ssbench import InputError
from ssbench.contracts.registry import Registry

PLUGIN = """
from ssbench import hookimpl
from toy_plugins import NearestMean

class Mine(NearestMean):
    '''A method of my own.'''
    name = "{name}"

@hookimpl
def ssbench_methods():
    return [Mine]
"""
SUITE = "labels_per_class = 2\n[datasets.digits]\n[methods.{name}]"


@pytest.fixture
def plugin_file(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write(text, name="loose_plugin.py"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    yield write
    sys.modules.pop("loose_plugin", None)


def test_an_installed_plugin_is_listed_with_its_origin(cli, install):
    install("extra", PLUGIN.format(name="mine"))
    [line] = [line for line in cli("list").stdout.splitlines() if line.startswith("mine ")]
    assert line.split(maxsplit=2) == ["mine", "extra-dist", "A method of my own."]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import absent_library", "No module named 'absent_library'"),
        ("def broken(:", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        (PLUGIN.replace("ssbench_methods", "ssbench_method"), "ssbench_method"),
        (PLUGIN.replace("[Mine]", "[Mine()]"), "is not a named Method"),
        (PLUGIN.replace("@hookimpl", ""), "marked @ssbench.hookimpl"),
        (PLUGIN.replace("toy_plugins import", "ssbench import Method as"), "lacks control, fit"),
    ],
    ids=["import", "syntax", "exit", "misspelt hook", "instance", "unmarked", "abstract"],
)
def test_a_broken_plugin_is_named_and_stops_nothing_else(install, source, cause):
    install("spoilt", source)
    registry = Registry.installed()
    [report] = [line for line in registry.broken if "spoilt of spoilt-dist" in line]
    assert cause in report
    assert registry.find("method", "cnn").name == "cnn"


def test_commands_report_a_broken_plugin(cli, install):
    install("spoilt", "import absent_library")
    listed, asked_for = cli("list", "cnn"), cli("check", "its-method")
    assert (listed.exit_code, asked_for.exit_code) == (0, 2)
    assert "spoilt-dist" in listed.stderr
    assert "spoilt-dist" in asked_for.stderr


def test_a_name_claimed_twice_is_an_error_that_names_both(cli, install, write_suite):
    install("first", PLUGIN.format(name="mine"))
    install("second", PLUGIN.format(name="mine"))
    result = cli("run", write_suite(SUITE.format(name="mine")))
    assert result.exit_code == 2
    assert "first-dist" in result.stderr
    assert "second-dist" in result.stderr
    assert Registry.installed().find("method", "cnn").name == "cnn"


def test_a_file_is_loaded_only_when_it_is_named(cli, plugin_file, write_suite):
    file = plugin_file(PLUGIN.format(name="loose_plugin"))
    suite = write_suite(SUITE.format(name="loose_plugin"))
    assert "unknown method" in cli("run", suite).stderr
    assert "loose_plugin" not in sys.modules
    assert cli("run", suite, "--plugin", file, "--dry-run", "--device", "cpu").exit_code == 0


def test_a_file_cannot_silently_replace_a_built_in(plugin_file):
    registry = Registry.installed([plugin_file(PLUGIN.format(name="cnn"))])
    with pytest.raises(InputError, match=r"ssbench_methods\.cnn of ssbench and loose_plugin of"):
        registry.find("method", "cnn")


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("x = 1", "loose_plugin.py", "marked @ssbench.hookimpl"),
        ("1 / 0", "loose_plugin.py", "ZeroDivisionError"),
        (PLUGIN, "random.py", "rename it"),
        (PLUGIN, "loose_plugin.txt", "not a .py file"),
    ],
    ids=["no hook", "raises", "shadowed", "not Python"],
)
def test_a_file_that_cannot_serve_is_bad_input(plugin_file, text, name, message):
    with pytest.raises(InputError, match=message):
        Registry.installed([plugin_file(text, name)])


def test_a_missing_file_is_bad_input(cli):
    result = cli("list", "--plugin", "absent.py")
    assert result.exit_code == 2
    assert "absent.py" in result.stderr


def test_the_package_is_marked_as_typed():
    assert (files("ssbench") / "py.typed").is_file()
