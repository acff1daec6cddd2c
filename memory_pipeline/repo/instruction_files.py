"""Finds the files that agents load as instructions."""

import os
import posixpath
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from memory_pipeline.locations import relative_path
from memory_pipeline.repo.git import git
from memory_pipeline.text.markdown import CODE_SPAN, Line, read_lines

# Claude Code skips a larger file, and every other agent cuts it long before.
MAX_FILE_BYTES = 4 * 2**20
NOT_TEXT = "is not UTF-8 text; it may be UTF-16. Save it as UTF-8"
_IMPORT_HOPS = 4
_NAMES = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "AGENTS.override.md", "GEMINI.md", ".cursorrules")
_PATTERNS = (
    *(f"**/{name}" for name in _NAMES),
    "**/.claude/rules/**/*.md",
    "**/.cursor/rules/**/*.mdc",
    ".github/copilot-instructions.md",
    ".github/instructions/**/*.instructions.md",
)
# Instruction files in these are samples, or other people's.
FOREIGN_FOLDER = re.compile(r"(?:^|/)(?:node_modules|vendor|third_party|testdata|fixtures|__fixtures__|templates)/")
_AGENT_FOLDER = re.compile(r"(?:^|/)\.(?:claude|cursor|github)(?:/.*)?$")
_IMPORT = re.compile(r"(?<!\S)@([\w./-]*\w)")
_SCOPE = re.compile(r"""^(?:paths|globs|applyTo):\s*(?:-\s*)?["'\[\s]*([^\s"',\]]*)""", re.MULTILINE)


@dataclass(frozen=True)
class InstructionFile:
    path: str
    """Repository-relative, with links followed."""
    region: str
    """The folder that it applies to."""
    source: str

    @cached_property
    def lines(self) -> list[Line]:
        return read_lines(self.source)

    @property
    def is_text(self) -> bool:
        return "\0" not in self.source


def instruction_files(root: Path) -> list[InstructionFile]:
    """Each file once, however many links and imports lead to it. None lies outside the checkout."""
    patterns = [f":(glob){pattern}" for pattern in _PATTERNS]
    listed = git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *patterns).split("\0")
    names = {name for name in listed if name and not FOREIGN_FOLDER.search(name)} | set(_NAMES)
    found: dict[str, InstructionFile] = {}
    for name in sorted(names, key=lambda name: (name.count("/"), name)):
        for path in with_imports(root, name):
            if path not in found:
                source = read_source(root, path)
                found[path] = InstructionFile(path, _region(root, name, source), source)
    return list(found.values())


def real_path(root: Path, name: str) -> str | None:
    """Where `name` leads, relative to the checkout; None when that is outside it or in git's own folder."""
    inside = relative_path(str(root), str(root / name))
    return None if inside is None or ".git" in inside.lower().split("/") else inside or "."


def read_source(root: Path, path: str) -> str:
    return (root / path).read_bytes().decode(errors="replace")


def with_imports(root: Path, name: str) -> list[str]:
    """The file that `name` leads to, then those that it imports. Empty when there is no such file."""
    found: list[str] = []
    names = [name]
    for _ in range(_IMPORT_HOPS + 1):
        reached = (real_path(root, name) for name in names)
        new = [path for path in dict.fromkeys(reached) if path and path not in found and _is_loadable(root / path)]
        found += new
        names = [target for path in new for target in _imports(path, read_source(root, path))]
    return found


def _is_loadable(path: Path) -> bool:
    return os.path.isfile(path) and path.stat().st_size <= MAX_FILE_BYTES


def _imports(path: str, source: str) -> list[str]:
    # Where git cannot make symlinks, it checks one out as a file that holds the target's name.
    targets = [source] if re.fullmatch(r"[\w./-]+\.md", source) else []
    for line in read_lines(source) if "@" in source else ():
        if line.role == "prose":
            targets += _IMPORT.findall(CODE_SPAN.sub("", line.text))
    documents = [target for target in targets if target.endswith((".md", ".mdc", ".markdown", ".txt"))]
    return [posixpath.join(posixpath.dirname(path), target) for target in documents]


def _region(root: Path, name: str, source: str) -> str:
    folder = _AGENT_FOLDER.sub("", posixpath.dirname(name))
    if source.removeprefix("\ufeff").startswith("---") and (scope := _SCOPE.search(source[:2000])):
        fixed = posixpath.dirname(re.split(r"[*?{\[]", scope[1])[0])
        if fixed and (inside := real_path(root, posixpath.join(folder, fixed))) and inside != ".":
            return inside
    return folder
