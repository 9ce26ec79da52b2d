"""A digest of the code behind a plugin, so that editing it never leaves stale results."""

import ast
import hashlib
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

from ssbench.contracts.settings import Settings
from ssbench.hashing import digest
from ssbench.locations import PACKAGE

_SEEN: dict[object, tuple[set[Path], str]] = {}


def plugin_code(plugin: Settings) -> str:
    """Covers its class, the classes that it inherits from, and the plugins among its settings."""
    classes = [
        code_behind(base)
        for base in type(plugin).__mro__
        if issubclass(base, Settings) and not base.__module__.startswith("ssbench.")
    ]
    nested = [plugin_code(value) for _, value in plugin if isinstance(value, Settings)]
    return digest(classes, nested)


@cache
def harness_code(*patterns: str) -> str:
    """Covers the files of the ssbench package that match the glob patterns."""
    return _text_digest(file for pattern in patterns for file in PACKAGE.glob(pattern))


def code_behind(definition: Callable[..., object]) -> str:
    """Covers a class's or function's module, and the modules of its own that this imports."""
    if definition not in _SEEN:
        file = Path(inspect.getfile(definition))
        package = sys.modules[definition.__module__].__package__
        files: set[Path] = set()
        _follow_imports(file, file.parents[len(package.split(".")) if package else 0], files)
        _SEEN[definition] = files, _text_digest(files)
    return _SEEN[definition][1]


def unload_edited_code() -> None:
    """Make Python import afresh every plugin whose files have changed since their digest."""
    stale: set[Path] = set()
    for definition, (files, known) in list(_SEEN.items()):
        if not all(map(Path.is_file, files)) or _text_digest(files) != known:
            stale |= files
            del _SEEN[definition]
    for name, module in list(sys.modules.items()):
        if (
            name != "__main__"
            and Path(getattr(module, "__dict__", {}).get("__file__") or "") in stale
        ):
            del sys.modules[name]
    _imported_modules.cache_clear()


def _follow_imports(file: Path, root: Path, seen: set[Path]) -> None:
    if file in seen:
        return
    seen.add(file)
    own_package = file.relative_to(root).parts[0]
    # Beside an installed plugin lie all other libraries; beside a local one, its author's files.
    installed = root.name in ("site-packages", "dist-packages")
    for module in _imported_modules(file, package=".".join(file.relative_to(root).parent.parts)):
        top, *rest = module.split(".")
        if top == "ssbench" or (installed and top != own_package):
            continue
        stem = root.joinpath(top, *rest)
        for candidate in (stem.with_suffix(".py"), stem / "__init__.py"):
            if candidate.is_file():
                _follow_imports(candidate, root, seen)


@cache
def _imported_modules(file: Path, package: str) -> list[str]:
    def names(node: ast.AST) -> Iterator[str]:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))

    return [name for node in ast.walk(ast.parse(file.read_bytes())) for name in names(node)]


def _text_digest(files: Iterable[Path]) -> str:
    """The same wherever the files lie and whichever line ends the checkout gave them."""
    texts = (file.read_bytes().replace(b"\r\n", b"\n") for file in files)
    return digest(sorted(hashlib.sha256(text).hexdigest() for text in texts))
