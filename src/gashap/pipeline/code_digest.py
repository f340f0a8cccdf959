"""The digest of the code that a script can execute, found by following its imports."""

import ast
from functools import cache
from pathlib import Path

from gashap.io.hashing import hash_file, hash_value
from gashap.utils.package_paths import PACKAGE_DIR


@cache
def compute_code_digest(script: Path) -> str:
    """The digest of `script` and of its `find_dependencies`, independent of where they are installed."""
    return hash_value(sorted(map(_hash_source, find_dependencies(script))))


def find_dependencies(script: Path) -> set[Path]:
    """`script`, the gashap modules that it imports transitively, and their data files.

    Imports inside functions count. A module depends on a data file or directory beside it if one of its
    string literals is the name of that entry, or of a file in it.
    """
    visited, pending = set(), [script]
    while pending:
        if (path := pending.pop()) not in visited:
            visited.add(path)
            pending += _find_direct_dependencies(path) if path.suffix == ".py" else []
    return visited


@cache
def _hash_source(path: Path) -> str:
    return hash_file(path)


@cache
def _find_direct_dependencies(path: Path) -> list[Path]:
    module_names, literals = [], set()
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            module_names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module_names += [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Constant):
            literals.add(node.value)
    dependencies = [source for name in module_names for source in _resolve_module(name)]
    for entry, files in _list_data_files(path.parent).items():
        if literals & {entry.name, *(file.name for file in files)}:
            dependencies += files
    return dependencies


@cache
def _resolve_module(name: str) -> list[Path]:
    """The source files that importing `name` executes: the module and each enclosing `__init__.py`."""
    package, *parts = name.split(".")
    if package != PACKAGE_DIR.name:
        return []
    stems = [PACKAGE_DIR.joinpath(*parts[:depth]) for depth in range(len(parts) + 1)]
    candidates = [source for stem in stems for source in (stem / "__init__.py", stem.with_suffix(".py"))]
    return [source for source in candidates if source.is_file()]


@cache
def _list_data_files(directory: Path) -> dict[Path, list[Path]]:
    # The top package of a wheel also holds the workflow, whose settings reach a job as parameters.
    if PACKAGE_DIR not in directory.parents or not (directory / "__init__.py").exists():
        return {}
    return {
        entry: [file for file in (entry, *entry.rglob("[!.]*")) if file.is_file()]
        for entry in directory.iterdir()
        if entry.suffix != ".py" and entry.name != "__pycache__" and not (entry / "__init__.py").exists()
    }
