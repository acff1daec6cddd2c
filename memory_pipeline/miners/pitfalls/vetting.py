"""Decides whether a command from a transcript may be written into advice, and in what form."""

import re
from functools import cached_property
from posixpath import basename

from memory_pipeline.repo.tree import Checkout
from memory_pipeline.store.tables.pitfalls import Failure
from memory_pipeline.text.phrasing import is_plain
from memory_pipeline.text.programs import head

_TASK_FILE = re.compile(r"(?i)(?:package\.json|makefile|justfile|rakefile|taskfile\.ya?ml|\.?mise\.toml)$")
_TASK_DEFINITION = re.compile(r"""(?m)^[ \t]*(?:\[tasks\.|task :)?["']?([\w:-]{0,60}\w)["']?(?:[ \t]*[:=\]]| do\b)""")
_RUNS_TASK = re.compile(r"(?:(?:npm|pnpm|yarn|bun|mise) run|make|just) ([\w:-]+)$")
# What got one session past an error is not thereby something to tell every agent to do.
_UNSAFE = re.compile(
    r"(?:^|\s)(?:rm|curl|wget|ssh|scp|nc|kill|pkill|killall|chmod|chown|dd|eval|publish|deploy|drop|reset|prune|clean"
    r"|-f|--force\S*|--no-verify|--admin|--insecure|--break-system-packages|SKIP=\S*|HUSKY=\S*)(?:\s|$)"
)
_ONE_MACHINE = re.compile(r"=(?:~|/(?!tmp/))")
_MAX_WORDS = 9
NUMBER = "<n>"


class Vetter:
    def __init__(self, checkout: Checkout) -> None:
        self.checkout = checkout

    @cached_property
    def root_tasks(self) -> set[str]:
        return self._tasks([path for path in self.checkout.files if _TASK_FILE.match(path)])

    @cached_property
    def _all_tasks(self) -> set[str]:
        return self._tasks([path for path in self.checkout.files if _TASK_FILE.match(basename(path))])

    def _tasks(self, task_files: list[str]) -> set[str]:
        as_scripts = (path.partition("tasks/")[2].replace("/", ":") for path in self.checkout.files)
        return {
            *as_scripts,
            *(task for path in task_files for task in _TASK_DEFINITION.findall(self.checkout.text(path))),
        }

    def is_advisable(self, failure: Failure) -> bool:
        """Whether it has a remedy that is harmless, and whose folder, script or task is still there."""
        folder = failure.remedy_folder
        if not failure.remedy or _UNSAFE.search(" ".join(failure.remedy)):
            return False
        if folder and not (folder in self.checkout.folders and is_plain(folder)):
            return False
        name = name_of(failure.remedy)
        program = name.partition(" ")[0].removeprefix("./")
        if "/" in name.partition(" ")[0] and not program.startswith((".", "node_modules/", "venv/", "vendor/")):
            return self.checkout.holds(f"{folder}/{program}".lstrip("/"))
        task = _RUNS_TASK.match(name)
        return not task or task[1] in self._all_tasks


def name_of(words: list[str]) -> str:
    """The program as it was written, with its subcommand, from a command's words and the variables before them."""
    command = words[next((index for index, word in enumerate(words) if "=" not in word), len(words)) :]
    return " ".join([*command[:1], *head(command).split()[1:]])


def in_common(spellings: list[list[str]]) -> str:
    """The last of several commands, cut down to what all of them say."""
    shared = set.intersection(*({piece for word in words for piece in word.split("=")} for words in spellings))
    name = name_of(spellings[-1]).split()
    kept: list[str] = []
    for previous, word in zip(["", *spellings[-1]], spellings[-1], strict=False):
        if word.isdigit() and not previous.startswith("-"):
            kept.append(NUMBER)
        elif word in name or set(word.split("=")) <= shared:
            kept.append(word)
        elif kept[-1:] == [previous] and previous.startswith("-") and "=" not in previous and word[:1] != "-":
            kept.append("…")  # An option's value, which varies.
    return " ".join(kept)


def is_speakable(command: str) -> bool:
    words = command.split()
    plain = all(word in (NUMBER, "…", "/dev/null") or is_plain(word) for word in words)
    return plain and 0 < len(words) <= _MAX_WORDS and not _ONE_MACHINE.search(command)
