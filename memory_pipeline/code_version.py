"""Versions that follow the code: a hash of some modules, of all that they import from this package, and their data."""

import hashlib
import re
import zlib
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent
# Not `ast`: parsing every module would add half a second to each run. A test holds this to the real import graph.
_IMPORT = re.compile(rf"^ *(?:from|import) ({_PACKAGE.name}[\w.]*)(?: import (\([^)]*|.*))?", re.MULTILINE)


@cache
def code_version(*modules: str) -> str:
    files = {_modules()[module] for module in reached_from(*modules)}
    files.update(*(_data_in(folder) for folder in {file.parent for file in files}))
    listing = sorted(f"{file.relative_to(_PACKAGE).as_posix()} {_checksum(file)}" for file in files)
    return hashlib.sha256("\n".join(listing).encode()).hexdigest()[:16]


def reached_from(*modules: str) -> set[str]:
    """The modules and all that they import, directly or not, at the top or within a function."""
    reached, waiting = set(), set(modules)
    while waiting:
        reached.add(module := waiting.pop())
        waiting |= _imports_of(module) - reached
    return reached


def imports_in(source: str) -> set[str]:
    return {
        f"{parent}.{name}" if f"{parent}.{name}" in _modules() else parent
        for parent, names in _IMPORT.findall(source)
        for name in re.findall(r"(\w+)(?: as \w+)?", re.sub("#.*", "", names)) or [""]
    }


@cache
def _imports_of(module: str) -> set[str]:
    return imports_in(_modules()[module].read_text(encoding="utf-8"))


@cache
def _modules() -> dict[str, Path]:
    return {
        ".".join(file.relative_to(_PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): file
        for file in _PACKAGE.rglob("*.py")
    }


@cache
def _data_in(folder: Path) -> list[Path]:
    """What lies in a package and is no code. The wheel's `bundled` holds the prompts, which have their own versions."""
    entries = [path for path in folder.iterdir() if not path.name.startswith((".", "__pycache__", "bundled"))]
    data = [path for path in entries if path.suffix != ".py" and not (path / "__init__.py").exists()]
    files = (file for path in data for file in (path, *path.rglob("*")) if file.is_file())
    return [file for file in files if file.suffix != ".pyc"]


@cache
def _checksum(file: Path) -> int:
    return zlib.crc32(file.read_bytes())
