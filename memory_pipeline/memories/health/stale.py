"""Decides whether a name in a line is gone from the repository, and what took its place.

A name that the repository held when the line was written, and holds no longer, is gone. Without that proof it must be
written as only something of this repository would be, since lines also name libraries and files made at run time.
"""

import difflib
import posixpath
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from memory_pipeline.repo.checkout import Checkout
from memory_pipeline.repo.history import History
from memory_pipeline.repo.references import Reference
from memory_pipeline.repo.tasks import defines
from memory_pipeline.repo.tree import is_within, working_tree
from memory_pipeline.text.words import words

_SAME_FORMAT = (
    {".yml", ".yaml"},
    {".js", ".jsx", ".ts", ".tsx", ".mjs", ".cjs", ".mts"},
    {".json", ".jsonc", ".json5"},
)
_SOURCE = set(".py .go .rs .ts .tsx .jsx .java .kt .rb .php .cs .swift .c .cpp .sh".split())
# A package manager's own commands work whether or not a script has the same name.
_OWN_COMMANDS = {"install", "add", "remove", "link", "publish", "pack", "version", "test", "update", "audit", "exec"}
# Lines name folders under these as the place for plans and notes, often before the first is written.
_WRITTEN_TO = {"docs", "doc", "notes", "plans", "specs"}
_ELSEWHERE = {".git", "node_modules", "origin", "upstream", "refs", "feature", "feat", "fix", "tmp", "dist", "build"}


@dataclass(frozen=True)
class Mention:
    """A line's references, and where the line stands."""

    references: Sequence[Reference]
    folder: str = ""
    """Relative paths may start here."""
    listing: str = ""
    """The folder that the heading names."""
    written_in: Callable[[], str | None] = lambda: None
    """The commit at which the line was written. Finding it is slow, so it is asked for only when it matters."""
    needs_proof: bool = False
    """Whether the line may name what is missing on purpose, as a pitfall does."""


@dataclass(frozen=True)
class Gone:
    reference: Reference
    replacement: str | None

    @property
    def fact(self) -> str:
        what = {"task": "is not defined", "identifier": "is not in the code"}.get(self.reference.form, "does not exist")
        successor = f"; probably `{self.replacement}` now" if self.replacement else ""
        return f"`{self.reference.shown}` {what}{successor}."

    @property
    def detail(self) -> str:
        return self.fact if self.replacement else f"{self.fact} Correct or remove the line."


class StaleNames:
    def __init__(self, root: Path) -> None:
        self.tree = working_tree(root)
        self.checkout, self.history = Checkout(root, self.tree), History(root)

    def find(self, mentions: Sequence[Mention]) -> list[list[Gone]]:
        """For each mention, its names that are gone."""
        missing = [
            (index, mention, reference)
            for index, mention in enumerate(mentions)
            for reference in {reference.name: reference for reference in reversed(mention.references)}.values()
            if not self.exists(reference, mention)
        ]
        ignored = self.checkout.ignored({self._place(r, m) for _, m, r in missing if r.form == "path"})
        proved = []
        doubtful = defaultdict(list)
        for index, mention, reference in missing:
            if reference.form == "path" and self._place(reference, mention) in ignored:
                continue
            if not reference.hedged and not mention.needs_proof and self._is_plainly_ours(reference, mention):
                proved.append((index, mention, reference))
            elif self._could_be_proved(reference) and (commit := mention.written_in()):
                doubtful[commit].append((index, mention, reference))
        for commit, cases in doubtful.items():
            names = {reference.name for _, _, reference in cases if reference.form == "identifier"}
            held = self.history.words_at(commit, names) if names else set()
            for index, mention, reference in cases:
                was_defined = reference.runner and reference.name in self.history.tasks_at(commit, reference.runner)
                if was_defined or reference.name in held or self._old_path(reference, commit):
                    proved.append((index, mention, reference))
        # Last, so that looking for replacements cannot use up the searches that proofs need.
        found: list[list[Gone]] = [[] for _ in mentions]
        for index, mention, reference in proved:
            found[index].append(Gone(reference, self._replacement(reference, mention)))
        return [sorted(names, key=lambda gone: gone.reference.name) for names in found]

    def exists(self, reference: Reference, mention: Mention) -> bool:
        if reference.form == "identifier":
            known = self.checkout.words
            return not known or reference.name in known or reference.name in self.tree.stems
        if reference.form == "task":
            return self._task_exists(reference)
        name = reference.name
        if reference.form == "module" and name.partition("/")[0] not in self.tree.stems:
            return True  # It is a library's, or no module at all.
        if name.startswith(".."):
            name = posixpath.normpath(posixpath.join(mention.folder, name))
        if name.startswith("..") or name == ".":
            return True
        if any(is_within(name, parent) for parent in self._opaque):
            return True
        under = mention.listing if reference.leads and "/" not in name else ""
        # An import leaves the extension off.
        endings = ("", *_SOURCE, ".js", ".md") if not posixpath.splitext(name)[1] else ("",)
        return any(self.tree.ending_in(name + ending, under) for ending in endings)

    @cached_property
    def _opaque(self) -> list[str]:
        """Submodules and links to folders: git lists them as files, and nothing of what they hold."""
        bare = (path for path in self.tree.files if "." not in posixpath.basename(path)[1:])
        return [path for path in bare if (self.checkout.root / path).is_dir()]

    def _task_exists(self, reference: Reference) -> bool:
        tasks = self.checkout.tasks(reference.runner)
        if tasks is None:
            return reference.runner != "python"  # Its scripts need proof, which history has if the file is gone too.
        return defines(tasks, reference.runner, reference.name) or bool(self.tree.ending_in(reference.name))

    def _could_be_proved(self, reference: Reference) -> bool:
        if reference.form == "path":
            return posixpath.splitext(reference.name)[1] in self.tree.extensions or "/" in reference.shown
        return reference.form != "task" or reference.certain or reference.name not in _OWN_COMMANDS

    def _is_plainly_ours(self, reference: Reference, mention: Mention) -> bool:
        if reference.form in ("task", "module"):
            # A rule for `%` takes any name, as in the Makefile that Sphinx writes.
            return reference.certain and "%" not in (self.checkout.tasks(reference.runner) or ())
        if reference.form == "path":
            return self._is_our_path(reference, mention)
        if reference.name.isupper():
            return False
        like = self._like_word(reference.name)
        if like and set(words(like)) >= set(words(reference.name)):
            return True
        owner = reference.shown.removesuffix(reference.name).rstrip(".:#")
        if owner.islower() and owner.rpartition(".")[2] not in self.tree.stems:
            return False  # It may be a library's.
        if reference.certain:
            return True
        # These are weak signs, for where history cannot say.
        has_company = any(other != reference and self.exists(other, mention) for other in mention.references)
        return bool(has_company or like) and not ((commit := mention.written_in()) and self.history.has_past(commit))

    def _is_our_path(self, reference: Reference, mention: Mention) -> bool:
        name = reference.name
        top, extension = name.partition("/")[0], posixpath.splitext(name)[1]
        if reference.certain or (reference.leads and mention.listing and extension in self.tree.extensions):
            return True
        if top in _ELSEWHERE or (top in _WRITTEN_TO and not extension) or name in self.checkout.code:
            return False
        if "/" not in name:
            return extension in _SOURCE & self.tree.extensions or bool(self._respelt(name))
        if top in self.tree.folders or self.tree.ending_in(posixpath.dirname(name)):
            return (
                "/" in posixpath.dirname(name)
                or top in self.tree.folders
                or bool(extension)
                or "/" in reference.shown[-1]
            )
        return "." not in top and extension in ((_SOURCE | {".md", ".js"}) & self.tree.extensions) | {".sh"}

    def _place(self, reference: Reference, mention: Mention) -> str:
        """Where a missing path would be."""
        parent, name = posixpath.split(reference.name)
        parents = self.tree.ending_in(parent) if parent else []
        folder = min(parents, key=len, default=posixpath.join(mention.listing or mention.folder, parent))
        return posixpath.normpath(posixpath.join(folder, name))

    def _old_path(self, reference: Reference, commit: str | None) -> str | None:
        if reference.form not in ("path", "module") or not commit:
            return None
        then, endings = self.history.tree_at(commit), (".py", "/__init__.py") if reference.form == "module" else ("",)
        return next((path for ending in endings for path in then.ending_in(reference.name + ending)), None)

    def _replacement(self, reference: Reference, mention: Mention) -> str | None:
        name = reference.name
        if reference.form == "identifier":
            return self._like_word(name) or self._successor(name, mention, self.checkout.words)
        if reference.form == "path":
            return self._like_path(reference, mention)
        if reference.form == "module":
            return self._renamed(reference, mention)
        tasks = self.checkout.tasks(reference.runner) or set()
        close = difflib.get_close_matches(name, sorted(tasks), 1, 0.8) or list(tasks & {name.rpartition(":")[0]})
        task = self._successor(name, mention, tasks) or next(iter(close), None)
        return task and reference.shown.removesuffix(name) + task

    def _successor(self, name: str, mention: Mention, present: set[str]) -> str | None:
        commit = mention.written_in()
        return (
            next((word for word in self.history.successors(commit, name) if word in present), None) if commit else None
        )

    def _renamed(self, reference: Reference, mention: Mention) -> str | None:
        old = self._old_path(reference, mention.written_in())
        new = self.history.renamed_to(old) if old else None
        return new if new and self.tree.holds(new) else None

    def _respelt(self, name: str) -> list[str]:
        stem, extension = posixpath.splitext(name)
        others = sorted(other for family in _SAME_FORMAT if extension in family for other in family - {extension})
        return [path for other in others for path in self.tree.ending_in(stem + other)]

    def _like_path(self, reference: Reference, mention: Mention) -> str | None:
        place = self._place(reference, mention)
        if respelt := self._respelt(reference.name):
            return respelt[0]
        parent, name = posixpath.split(place)
        if len(moved := self.tree.ending_in(name)) == 1 and (
            moved[0] in self.tree.files or parent not in self.tree.folders
        ):
            return moved[0]
        if new := self._renamed(reference, mention):
            return new
        siblings = [other for other in self.tree.names if self.tree.holds(posixpath.join(parent, other))]
        if close := difflib.get_close_matches(name, siblings, 1, 0.8):
            return posixpath.join(parent, close[0])
        # A folder that never was: what it was meant to hold is likely to be in its parent.
        holds_code = any(posixpath.splitext(other)[1] in _SOURCE for other in siblings)
        never_was = "." not in name and not self._old_path(reference, mention.written_in())
        return parent if parent and holds_code and never_was else None

    @cached_property
    def _by_part(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for word in self.checkout.words:
            if 6 <= len(word) <= 60 and not word.lower().startswith("test"):
                index[word[:3].lower()].append(word)
                index[word[-4:].lower()].append(word)
        return index

    def _like_word(self, name: str) -> str | None:
        """A word of the code with the same parts in another order, or with all but one of them."""
        parts = set(words(name))
        scored = []
        for word in {*self._by_part.get(name[:3].lower(), ()), *self._by_part.get(name[-4:].lower(), ())}:
            same_style = (word[0].isupper(), "-" in word, "_" in word) == (name[0].isupper(), "-" in name, "_" in name)
            other = set(words(word)) if same_style else set()
            if len(parts & other) >= max(2, len(parts) - 1, len(other) - 1):
                ratio = difflib.SequenceMatcher(None, name, word).ratio()
                scored.append((1 + ratio if other == parts else ratio, word))
        score, best = max(scored, default=(0.0, ""))
        return best if score >= 0.75 else None
