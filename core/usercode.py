"""Loading a function from a user's file, named as ``py:FILE:NAME``, or one that was handed over as a callable."""

import ast
import hashlib
import importlib.util
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

from evogate.core import callables
from evogate.core.errors import USER_MODULE, InputError, describe
from evogate.core.paths import user_path
from evogate.core.values import digest_of

PREFIX = "py:"


@dataclass(frozen=True)
class UserFunction:
    """A function or class that was loaded from a user's file."""

    call: Callable[..., Any]
    spec: str
    """``py:FILE:NAME`` with an absolute path, so that a run resumes from any folder."""
    fingerprint: str
    """Covers the function's name, its file, and the files beside it that it imports."""
    strings: frozenset[str]
    """The string literals in those files."""


def is_function(spec: str | None) -> bool:
    """Say whether a spec names a Python function of the user's, in a file or in memory."""
    return bool(spec and spec.startswith((PREFIX, callables.PREFIX)))


def file_of(spec: str) -> str:
    """Return the ``FILE`` of ``py:FILE:NAME``."""
    return spec.removeprefix(PREFIX).rpartition(":")[0]


def load_function(spec: str, named: str = "") -> UserFunction:
    """Run the file of ``py:FILE:NAME``, and return its function or class.

    Any failure raises `InputError`, which quotes the spec as the user ``named`` it.
    """
    if callables.is_callable_spec(spec):
        if (held := callables.find(spec)) is None:
            raise InputError(f"'{spec}' stands for a Python callable that this process does not have. Hand it over.")
        return UserFunction(held, spec, callables.fingerprint(held), frozenset())
    file, name = file_of(spec), spec.rpartition(":")[2]
    if not file or not name.isidentifier():
        raise InputError(f"'{spec}' names no function. Write it as py:FILE:FUNCTION.")
    path = user_path(file).resolve()
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path in '{named or spec}'.") from error

    # A name of our own keeps a user's `json.py` or `models.py` from replacing a real module.
    loader = SourceFileLoader(USER_MODULE + digest_of(str(path)), str(path))
    module_spec = importlib.util.spec_from_loader(loader.name, loader)
    assert module_spec is not None
    module = sys.modules[loader.name] = importlib.util.module_from_spec(module_spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    try:
        # Not the loader's cached bytecode: what runs must be what was fingerprinted.
        exec(compile(source, path, "exec"), module.__dict__)
    except (Exception, SystemExit) as error:
        raise InputError(f"{path} failed while loading ({describe(error)}). Mend the file.") from error

    function = getattr(module, name, None)
    if not callable(function):
        raise InputError(f"{path} has no function or class '{name}'. Check the name in '{named or spec}'.")
    sources = sources_of(path)
    fingerprint = fingerprint_of(sources.values(), name)
    return UserFunction(function, f"{PREFIX}{path}:{name}", fingerprint, strings_in(sources.values()))


def fingerprint_of(sources: Iterable[bytes], name: str) -> str:
    """Return what identifies a function or class in those sources, wherever they lie."""
    return digest_of(sorted(hashlib.sha256(source).hexdigest() for source in sources), name)


def strings_in(sources: Iterable[bytes]) -> frozenset[str]:
    """Return the string literals in some Python sources."""
    constants = [node.value for source in sources for node in _nodes(source) if isinstance(node, ast.Constant)]
    return frozenset(value for value in constants if isinstance(value, str))


def sources_of(path: Path) -> dict[Path, bytes]:
    """Return the source of a file, and of each module or package beside it that it imports, however indirectly."""
    found: dict[Path, bytes] = {}
    waiting = [path]
    while waiting:
        if (file := waiting.pop()) not in found:
            found[file] = file.read_bytes()
            waiting += reversed([other for name in _imports(found[file]) for other in module_files(name, path.parent)])
    return found


def module_files(name: str, folder: Path) -> list[Path]:
    """Return the files of the module or package of that name in a folder."""
    return [*folder.glob(f"{name}.py"), *(folder / name).rglob("*.py")]


def _imports(source: bytes) -> Iterator[str]:
    for node in _nodes(source):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module.partition(".")[0]


def _nodes(source: bytes) -> Iterator[ast.AST]:
    with suppress(SyntaxError, ValueError):
        yield from ast.walk(ast.parse(source))
