"""Decides whether a command from a transcript may be written into advice, and in what form."""

import re

from memory_pipeline.repo.checkout import Checkout
from memory_pipeline.repo.tasks import defines
from memory_pipeline.store.tables.pitfalls import Failure
from memory_pipeline.text.phrasing import is_plain
from memory_pipeline.text.programs import head

_RUNS_TASK = re.compile(r"((?:npm|pnpm|yarn|bun|mise)(?= run )|make|just) (?:run )?([\w:-]+)$")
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

    def is_advisable(self, failure: Failure) -> bool:
        """Whether it has a remedy that is harmless, and whose folder, script or task is still there."""
        folder = failure.remedy_folder
        if not failure.remedy or _UNSAFE.search(" ".join(failure.remedy)):
            return False
        if folder and not (folder in self.checkout.tree.folders and is_plain(folder)):
            return False
        name = name_of(failure.remedy)
        program = name.partition(" ")[0].removeprefix("./")
        if "/" in name.partition(" ")[0] and not program.startswith((".", "node_modules/", "venv/", "vendor/")):
            return self.checkout.tree.holds(f"{folder}/{program}".lstrip("/"))
        task = _RUNS_TASK.match(name)
        return not task or defines(self.checkout.tasks(task[1]) or (), task[1], task[2])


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
