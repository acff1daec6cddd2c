"""The scan itself: the silent reverts in a range of commits, less those that a person has silenced."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from memory_pipeline.errors import UserError
from memory_pipeline.files import write_whole
from memory_pipeline.repo.blobs import read_blobs
from memory_pipeline.repo.git import git_bytes
from memory_pipeline.repo.worktree import inside
from memory_pipeline.serving.guard.generated import is_generated_text
from memory_pipeline.serving.guard.git_log import Commit, FilePatch
from memory_pipeline.serving.guard.lines import squashed
from memory_pipeline.serving.guard.scan.branches import load_commits
from memory_pipeline.serving.guard.scan.candidates import Candidate, Walk
from memory_pipeline.serving.guard.scan.declarations import is_declared
from memory_pipeline.serving.guard.scan.delta import Keys
from memory_pipeline.serving.guard.scan.verdict import is_undoing
from memory_pipeline.serving.hook_log import redacted
from memory_pipeline.text.ids import content_id

_DAY = 86_400
_LINES_SHOWN = 6

_SILENCED = ".memory-pipeline/silenced"


@dataclass(frozen=True)
class Finding:
    id: str
    """It outlasts a rebase or a squash of the undoing commit."""
    commit: Commit
    undoes: Commit
    file: str
    removed: list[str]
    """Lines that the undone commit wrote and that are gone."""
    restored: list[str]
    """Lines that it took out and that are back."""

    def as_record(self) -> dict[str, object]:
        return {
            "commit": self.commit.id,
            "undoes": self.undoes.id,
            "file": self.file,
            "lines": self.removed + self.restored,
            "removed": self.removed,
            "restored": self.restored,
            "author": self.commit.author,
            "subject": self.commit.subject,
            "undone_author": self.undoes.author,
            "undone_subject": self.undoes.subject,
            "id": self.id,
        }

    def described(self) -> list[str]:
        told = [f"  {self.file}: undoes {self.undoes.id[:10]} by {self.undoes.author}: {self.undoes.subject}"]
        for sign, lines in (("-", self.removed), ("+", self.restored)):
            told += [f"    {sign} {line.strip()[:160]}" for line in lines[:_LINES_SHOWN]]
            told += [f"    {sign} and {len(lines) - _LINES_SHOWN} more"] if len(lines) > _LINES_SHOWN else []
        return told


@dataclass(frozen=True)
class Scan:
    commits: int
    findings: list[Finding]
    silenced: int

    def described(self) -> str:
        told = []
        for commit, findings in groupby(self.findings, key=lambda finding: finding.commit):
            told += [f"{commit.id[:10]} by {commit.author}: {commit.subject}"]
            told += [*(line for finding in findings for line in finding.described()), ""]
        silenced = f", and {self.silenced} silenced" if self.silenced else ""
        told.append(f"Silent reverts in {self.commits} commits: {len(self.findings) or 'none'}{silenced}.")
        if self.findings:
            told.append(
                'Put the lines back, or if a finding is wrong: memory-pipeline guard silence COMMIT --reason "WHY"'
            )
        return "\n".join(told)


def scan(
    root: Path, revisions: Sequence[str], recent_days: float, most: int | None = None, trunk_tips: Sequence[str] = ()
) -> Scan:
    """Scans the commits that `git rev-list` gives for `revisions`, or the newest `most` of them."""
    recent = int(recent_days * _DAY)
    commits = load_commits(root, revisions, recent, most, trunk_tips)
    candidates = [candidate for candidate in Walk(root, commits, recent).candidates() if is_undoing(candidate)]
    findings = [finding for candidate in _not_generated(root, candidates) if (finding := _undeclared(candidate))]
    silenced = silenced_ids(root)
    kept = {(f.commit.id, f.undoes.id, f.file): f for f in findings if f.id not in silenced}
    newest_first = sorted(kept.values(), key=lambda f: (-f.commit.bit, f.file, -f.undoes.bit))
    return Scan(sum(commit.in_range for commit in commits), newest_first, sum(f.id in silenced for f in findings))


def _not_generated(root: Path, candidates: list[Candidate]) -> list[Candidate]:
    """Those in files that neither `.gitattributes` nor their own first lines call generated."""
    if not candidates:
        return []
    paths = "\0".join({candidate.patch.path for candidate in candidates}).encode()
    attributes = ("linguist-generated", "linguist-vendored")
    fields = git_bytes(root, "check-attr", "--stdin", "-z", *attributes, stdin=paths).decode().split("\0")
    marked = {path for path, value in zip(fields[::3], fields[2::3], strict=False) if value in ("set", "true")}
    blobs = read_blobs(root, (candidate.patch.old_blob for candidate in candidates))
    return [
        candidate
        for candidate in candidates
        if candidate.patch.path not in marked
        and not is_generated_text(blobs[candidate.patch.old_blob][:1000].decode(errors="replace"))
    ]


def _undeclared(candidate: Candidate) -> Finding | None:
    patch, path = candidate.earlier_patch, candidate.patch.path
    removed, restored = _lines(patch, b"+", candidate.undoing.removed), _lines(patch, b"-", candidate.undoing.restored)
    if is_declared(candidate.commit, candidate.earlier, path, removed + restored, only_removes=not restored):
        return None
    identity = content_id(candidate.earlier.id, path, *sorted(removed + restored), length=12)
    return Finding(identity, candidate.commit, candidate.earlier, path, _redacted(removed), _redacted(restored))


def _redacted(lines: list[str]) -> list[str]:
    """Findings end up in CI logs and in the report."""
    return redacted("\n".join(lines)).split("\n") if lines else []


def _lines(patch: FilePatch, sign: bytes, keys: Keys) -> list[str]:
    return [line.decode(errors="replace").rstrip() for line in patch.lines(sign) if squashed(line) in keys]


def silenced_ids(root: Path) -> set[str]:
    """A file's name is what counts; its content is for the people who review it."""
    return {file.stem for file in (root / _SILENCED).glob("*.json")}


def write_silence(root: Path, finding: Finding, reason: str) -> str:
    """One small committed file for each finding, so that merges never conflict."""
    silence = {"id": finding.id, "commit": finding.commit.id, "undoes": finding.undoes.id, "file": finding.file}
    name = f"{_SILENCED}/{finding.id}.json"
    if inside(str(root), name) != name:
        raise UserError(f"{name} is reached through a symlink. Replace it with a plain folder and try again.")
    text = json.dumps(silence | {"reason": reason}, indent=2, ensure_ascii=False)
    write_whole(root / name, f"{text}\n", new_file_mode=0o644)
    return name
