"""What a checkout holds: its paths, the tasks that it defines and the words in its code."""

import fnmatch
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from memory_pipeline.repo.git import git, git_bytes
from memory_pipeline.repo.instruction_files import real_path

_MAX_CODE_BYTES = 2**20
_NOT_CODE = re.compile(
    r"\.(?:md|mdx|mdc|markdown|rst|adoc|lock|svg|png|jpe?g|gif|webp|pdf|map|woff2?|ico|zip|gz)\Z|-lock\.\w+\Z|"
    r"\A\.memory-pipeline/|\A\.cursorrules\Z"
)
# Recorded responses and snapshots can outweigh the code many times over.
TEST_DATA = ("*test*/*.yaml", "*test*/*.json", "*test*/*.jsonl", "*.snap", "*.csv", "*.min.js")
_TEST_DATA = re.compile("|".join(map(fnmatch.translate, TEST_DATA)))
_COMMENT_LINE = re.compile(rb"\n[ \t]*(?://|# |\* |/\*)[^\n]*")
_KEEP_WORDS = bytes(code if chr(code).isalnum() or chr(code) in "_-./" else 32 for code in range(128)) + b" " * 128

_JSON_KEY = r'"([\w:./-]+)"\s*:'
# For each runner: the files that define its tasks, and how a task is named in them.
_TASK_FILES = {
    "make": (r"(?:GNU)?[Mm]akefile[.\w]*|.*\.mk", r"^([^\s:=#][^:=#\n]*)::?(?!=)"),
    "just": (r"\.?[Jj]ustfile|.*\.just", r"^(?:alias |mod\?? |@)?([\w-]+)"),
    "task": (r"[Tt]askfile[.\w]*\.ya?ml", r"""^ {2,4}["']?([\w:*-]+)["']?:"""),
    "mise": (r"\.?mise[.\w]*\.toml|config\.toml", r"""^(?:\[tasks\.|alias *= *)?["']?([\w:-]+)["']?(?:\]| *=|$)"""),
    "npm": (r"package\.json", _JSON_KEY),
    "cargo": (r"Cargo\.toml", r"""^name *= *["']([\w-]+)"""),
    "python": (r"pyproject\.toml", r"""^["']?([\w-]+)["']? *= *["'][\w.]+:[\w.]+["']"""),
}
_MISE_TASK_FILE = re.compile(r"(?:\A|/)\.?mise[-/]tasks/(.+?)(?:/_default)?(?:\.\w+)?\Z")


class Paths:
    """Files and their folders, found by how their paths end, as people abbreviate them."""

    def __init__(self, files: Iterable[str]) -> None:
        self.files = set(files)
        self.folders: set[str] = set()
        for path in self.files:
            while (path := posixpath.dirname(path)) and path not in self.folders:
                self.folders.add(path)
        self.everything = self.files | self.folders
        self._by_name = defaultdict(list)
        for path in sorted(self.everything):
            self._by_name[posixpath.basename(path)].append(path)

    def ending_in(self, name: str, under: str = "") -> list[str]:
        alike = self._by_name.get(posixpath.basename(name), [])
        return [path for path in alike if f"/{path}".endswith(f"/{name}") and is_within(path, under)]

    @cached_property
    def names(self) -> list[str]:
        return sorted(self._by_name)

    @cached_property
    def stems(self) -> set[str]:
        return {name.partition(".")[0] for name in self._by_name}

    @cached_property
    def extensions(self) -> set[str]:
        return {posixpath.splitext(path)[1] for path in self.files} - {""}


def is_within(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(f"{folder}/")


def task_files(runner: str, paths: Paths) -> list[str]:
    file_name, _ = _TASK_FILES.get(runner, _TASK_FILES["npm"])
    return [path for name in paths.names if re.fullmatch(file_name, name) for path in paths.ending_in(name)]


def tasks_in(runner: str, source: bytes) -> set[str]:
    """The tasks that the runner's files define. For npm's kin, the dependencies too, whose programs they also run."""
    _, task_name = _TASK_FILES.get(runner, _TASK_FILES["npm"])
    found = re.findall(task_name, source.decode(errors="replace"), re.MULTILINE)
    return {task for names in found for task in names.split()}


def code_words(content: bytes) -> set[str]:
    return _words(b"\n".join(_runs(content)).decode())


def _runs(content: bytes) -> list[bytes]:
    return _COMMENT_LINE.sub(b"", b"\n" + content).translate(_KEEP_WORDS).split()


def _words(runs: str) -> set[str]:
    """Hyphenated words count whole and in parts."""
    whole = runs.replace(".", " ").replace("/", " ")
    return {*whole.split(), *whole.replace("-", " ").split()}


class Checkout:
    """Each part is read when first asked for."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._tasks: dict[str, set[str] | None] = {}

    @cached_property
    def paths(self) -> Paths:
        listed = git(self.root, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
        deleted = git(self.root, "ls-files", "-z", "--deleted").split("\0")
        return Paths({path.rstrip("/") for path in listed} - set(deleted) - {""})

    @cached_property
    def code(self) -> str:
        """The distinct runs of word and path characters in the code, one a line. Comments go stale too, and are out."""
        runs: set[bytes] = set()
        files = (path for path in self.paths.files if not _NOT_CODE.search(path) and not _TEST_DATA.match(path))
        for content in self._contents(files):
            runs.update(_runs(content))
        return b"\n".join(runs).decode()

    @cached_property
    def words(self) -> set[str]:
        """None are known in a sparse checkout, where any word could be in a file that is not here."""
        is_sparse = git(self.root, "config", "--bool", "core.sparseCheckout", check=False) == "true"
        return set() if is_sparse else _words(self.code)

    def ignored(self, paths: Iterable[str]) -> set[str]:
        """Those that git ignores, as a file or as a folder: what a build or a person makes, and no checkout has."""
        asked = [f"{path}{ending}" for path in paths for ending in ("", "/") if not path.startswith("..")]
        answer = git_bytes(self.root, "check-ignore", "-z", "--stdin", stdin="\0".join(asked).encode(), check=False)
        return {path.rstrip("/") for path in answer.decode(errors="replace").split("\0")}

    def tasks(self, runner: str) -> set[str] | None:
        """The tasks that a runner knows; None when the checkout does not say."""
        if runner not in self._tasks:
            self._tasks[runner] = self._read_tasks(runner)
        return self._tasks[runner]

    def _read_tasks(self, runner: str) -> set[str] | None:
        tasks = tasks_in(runner, b"\n".join(self._contents(task_files(runner, self.paths))))
        if runner == "mise":
            tasks |= {
                found[1].replace("/", ":") for path in self.paths.files if (found := _MISE_TASK_FILE.search(path))
            }
        return tasks or (set() if runner == "python" else None)

    def _contents(self, paths: Iterable[str]) -> Iterator[bytes]:
        inside: dict[str, bool] = {}
        for path in paths:
            folder, file = posixpath.dirname(path), os.path.join(self.root, path)
            if folder not in inside:
                inside[folder] = real_path(self.root, folder) is not None
            if inside[folder] and os.path.isfile(file) and not os.path.islink(file):
                with open(file, "rb") as opened:
                    content = opened.read(_MAX_CODE_BYTES)
                if b"\0" not in content[:8000]:
                    yield content
