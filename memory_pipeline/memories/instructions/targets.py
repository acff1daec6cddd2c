"""Chooses the files to write to, so that each of the team's agents loads a memory, and loads it once."""

import os
import posixpath
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from memory_pipeline.memories.instructions.block import BEGIN
from memory_pipeline.repo import loading
from memory_pipeline.repo.checkout import Checkout
from memory_pipeline.repo.instruction_files import (
    FOREIGN_FOLDER,
    instruction_files,
    read_source,
    real_path,
    with_imports,
)
from memory_pipeline.repo.loading import CLAUDE_RULES, COPILOT_FILE, COPILOT_RULES, CURSOR_RULES
from memory_pipeline.repo.tree import tracked_tree
from memory_pipeline.text.ids import content_id

_OWN_NAME = "memory-pipeline"
# Anything else would need escaping in a glob, for which Cursor and Copilot document no way.
_PLAIN_FOLDER = re.compile(r"\w[\w./@+-]*|\.\w[\w./-]*")


@dataclass(frozen=True)
class Target:
    path: str
    """Repository-relative. It may be a link."""
    front_matter: str = ""
    """What a new file must start with in order to be loaded."""


class Targets:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.files = instruction_files(root)

    @cached_property
    def for_root(self) -> list[Target]:
        """A new CLAUDE.md would hide AGENTS.md from Claude Code, so none is ever made."""
        shared = [name for name in ("AGENTS.md", self._claude_file, "GEMINI.md") if name and self._has(name)]
        targets = [Target(path) for path in self._fewest(shared)]
        # Copilot reads all three of those files, and Cursor the first two.
        if not shared and self._has(COPILOT_FILE, COPILOT_RULES):
            targets.append(Target(COPILOT_FILE))
        if not self._has("AGENTS.md", "CLAUDE.md") and self._has(CURSOR_RULES):
            targets.append(Target(f"{CURSOR_RULES}/{_OWN_NAME}.mdc", "---\nalwaysApply: true\n---\n"))
        elif not self._has("AGENTS.md", "CLAUDE.md") and self._has(".cursorrules"):
            targets.append(Target(".cursorrules"))
        if not self._claude_file and not self._has("AGENTS.md") and self._has(CLAUDE_RULES):
            targets.append(Target(f"{CLAUDE_RULES}/{_OWN_NAME}.md"))
        return targets or [Target("AGENTS.md")]

    def for_region(self, region: str) -> list[Target]:
        """Nested files where the agent loads them, scoped rules where it has those. Empty if it can have neither."""
        is_ours = region in self._checkout.tree.folders and not FOREIGN_FOLDER.search(f"{region}/")
        if not is_ours or not _PLAIN_FOLDER.fullmatch(region):
            return []
        roots = {target.path for target in self.for_root}
        has_agents = self._has("AGENTS.md") or "AGENTS.md" in roots
        nested = ["AGENTS.md"] if has_agents else []
        nested += ["GEMINI.md"] if self._has("GEMINI.md") else []
        uses_claude = bool(self._claude_file) or f"{CLAUDE_RULES}/{_OWN_NAME}.md" in roots
        # A rule that git ignores would reach nobody else.
        has_claude = self._has(f"{region}/CLAUDE.md") or bool(self._claude_file and self._ignores_claude_rules)
        nested += ["CLAUDE.md"] if has_claude else []
        targets = [Target(path) for path in self._fewest([f"{region}/{name}" for name in nested])]
        name = f"{_OWN_NAME}-{self._slug(region)}"
        if uses_claude and not has_claude:
            targets.append(Target(f"{CLAUDE_RULES}/{name}.md", f'---\npaths:\n  - "{region}/**"\n---\n'))
        if not has_agents and self._has(CURSOR_RULES, ".cursorrules"):
            targets.append(Target(f"{CURSOR_RULES}/{name}.mdc", f"---\nglobs: {region}/**\nalwaysApply: false\n---\n"))
        if not nested and self._has(COPILOT_FILE, COPILOT_RULES):
            targets.append(Target(f"{COPILOT_RULES}/{name}.instructions.md", f'---\napplyTo: "{region}/**"\n---\n'))
        return targets

    def has_nested_file(self, region: str) -> bool:
        """Whether the team itself keeps instructions in that folder."""
        nested = (file for file in self.files if posixpath.dirname(file.path) == region == file.region)
        return any(not file.source.removeprefix("\ufeff").startswith(BEGIN) for file in nested)

    def warnings(self) -> list[str]:
        """What keeps an agent from loading the block once."""
        paths, found = {target.path for target in self.for_root}, []
        present = paths | set(os.listdir(self.root))
        if "AGENTS.md" in paths and "AGENTS.md" not in loading.CODEX.takes(present):
            found.append("AGENTS.override.md hides AGENTS.md from Codex, and the block with it.")
        if "AGENTS.md" in paths and not self._claude_file and "AGENTS.md" not in loading.CLAUDE.takes(present):
            found.append("CLAUDE.local.md stops Claude Code from reading AGENTS.md unless it holds `@AGENTS.md`.")
        if {"AGENTS.md", "CLAUDE.md"} <= set(loading.CURSOR.takes(paths)):
            found.append(
                "Cursor and Copilot read both AGENTS.md and CLAUDE.md, and so the block twice. "
                "Put `@AGENTS.md` in CLAUDE.md and apply again to keep one copy."
            )
        return found

    @cached_property
    def _claude_file(self) -> str | None:
        return next((name for name in ("CLAUDE.md", ".claude/CLAUDE.md") if self._has(name)), None)

    @cached_property
    def _checkout(self) -> Checkout:
        return Checkout(self.root, tracked_tree(self.root))

    @cached_property
    def _ignores_claude_rules(self) -> bool:
        return bool(self._checkout.ignored([f"{CLAUDE_RULES}/{_OWN_NAME}.md"]))

    def _has(self, *names: str) -> bool:
        return any(os.path.lexists(self.root / name) for name in names)

    def _fewest(self, names: list[str]) -> list[str]:
        """The files to write so that each of `names` holds the block, or links to or imports a file that does."""
        reach = {name: with_imports(self.root, name) or [real_path(self.root, name) or name] for name in names}
        chosen: list[str] = []
        # A file whose reader follows no imports needs a block of its own.
        for name in sorted(names, key=lambda name: (_imports_load(name), len(reach[name]))):
            paths = reach[name] if _imports_load(name) or self._is_only_a_pointer(name) else reach[name][:1]
            if not set(paths) & set(chosen):
                holders = [path for path in paths[1:] if BEGIN in read_source(self.root, path)]
                chosen.append(next(iter(holders), paths[1 if paths[1:] and self._is_only_a_pointer(name) else 0]))
        return chosen

    def _is_only_a_pointer(self, name: str) -> bool:
        paths = with_imports(self.root, name)
        return len(paths) > 1 and len(read_source(self.root, paths[0]).split()) == 1

    def _slug(self, region: str) -> str:
        slug = region.replace("/", "-").lstrip(".")
        # `a-b` and `a/b` must not share a file.
        return slug if re.fullmatch(r"[a-z0-9_/]{1,80}", region) else f"{slug[:80]}-{content_id(region, length=4)}"


def _imports_load(name: str) -> bool:
    agent = loading.written_for(posixpath.basename(name))
    return agent is not None and agent.follows_imports
