"""The findings that need only the repository. `check` runs them alone; a run adds those that need transcripts."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path

from memory_pipeline.memories.already_said.by_words import near_twins
from memory_pipeline.memories.health.stale import Mention, StaleNames
from memory_pipeline.memories.instructions.block import memory_lines
from memory_pipeline.memories.ledger import Entry, Ledger
from memory_pipeline.repo.history import History
from memory_pipeline.repo.instruction_files import InstructionFile, instruction_files
from memory_pipeline.repo.loading import share_a_reader
from memory_pipeline.repo.references import Reference, prose_references, shell_references, tree_references
from memory_pipeline.repo.tree import is_within
from memory_pipeline.store.tables.curation import FindingKind, HealthFinding
from memory_pipeline.text.ids import content_id
from memory_pipeline.text.markdown import Line, is_shell, plain, statements
from memory_pipeline.text.polarity import DIRECTIVE, may_differ, opposed, subject_terms
from memory_pipeline.text.words import terms

_MUCH_CHANGE = 0.5
_LONGEST_LINE = 4000


@dataclass(frozen=True)
class Subject:
    """An instruction line, an approved memory, or a line that is one."""

    text: str
    file: str | None = None
    line: int | None = None
    memory_id: str | None = None
    region: str = ""

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.file else f"memory {self.memory_id}"

    def finding(
        self, kind: FindingKind, detail: str, *, name: str | None = None, sessions: int = 0, other: str | None = None
    ) -> HealthFinding:
        return HealthFinding(
            finding_id=finding_id(kind, name or self.text),
            file=self.file,
            line=self.line,
            memory_id=self.memory_id,
            finding=kind,
            detail=detail,
            text=self.text,
            name=name,
            sessions=sessions,
            other_memory_id=other,
        )


def finding_id(kind: FindingKind, about: str) -> str:
    """It leaves out the place, so that a silenced finding stays silent when its line moves."""
    return content_id(kind, about, length=8)


def repository_findings(root: Path, ledger: Ledger) -> list[HealthFinding]:
    names = StaleNames(root)
    files = instruction_files(root)
    approvals = [entry for entry in ledger.entries if entry.action == "approve"]
    ours = {file.path: memory_lines(file.lines, approvals) for file in files}
    mentions = [found for file in files for found in _file_mentions(file, ours[file.path], names)]
    said = [
        Subject(s.text, file.path, s.line, _id(ours[file.path].get(s.line)), file.region)
        for file in files
        for s in statements([line for line in file.lines if line.role != "code"])
    ]
    written = {entry.entry_id: (path, line) for path, lines in ours.items() for line, entry in lines.items()}
    approved, retired = [], ledger.reversed_by
    for entry in ledger.approved:
        path, line = written.get(entry.entry_id, (None, None))
        subject = Subject(entry.text, path, line, entry.memory_id, entry.region)
        approved.append((subject, entry))
        if not subject.file and entry.memory_id not in retired:
            mentions.append((subject, memory_mention(entry)))
            said.append(subject)
    findings = list(_changed_code(approved, names.history))
    for (subject, _), names_gone in zip(mentions, names.find([mention for _, mention in mentions]), strict=True):
        for gone in names_gone:
            findings.append(subject.finding("stale", gone.detail, name=gone.reference.shown))
            findings[-1].replacement = gone.replacement
    return [*findings, *_repeats(said)]


def memory_mention(entry: Entry) -> Mention:
    references = prose_references(entry.text)
    if entry.region:
        references.append(Reference("path", entry.region, f"{entry.region}/", certain=True))
    return Mention(references, entry.region, written_in=lambda: entry.commit, needs_proof=entry.kind == "pitfall")


def loaded_together(first: Subject, second: Subject) -> bool:
    """Whether one agent sees both."""
    if not (is_within(first.region, second.region) or is_within(second.region, first.region)):
        return False
    if first.memory_id and first.memory_id == second.memory_id:
        return False
    return not first.file or not second.file or share_a_reader(first.file, second.file)


def _id(entry: Entry | None) -> str | None:
    return entry.memory_id if entry else None


def _file_mentions(
    file: InstructionFile, ours: dict[int, Entry], names: StaleNames
) -> Iterator[tuple[Subject, Mention]]:
    drawn = _drawn_paths(file.lines, names)
    listings: dict[str, str] = {}
    previous, has_left_root = "", False
    for line in file.lines:
        text = line.text[:_LONGEST_LINE]
        subject = Subject(plain(text), file.path, line.number, _id(ours.get(line.number)), file.region)
        if line.number in ours:
            yield subject, memory_mention(ours[line.number])
            continue
        if line.number in drawn:
            references = [drawn[line.number]]
        elif line.role in ("prose", "heading"):
            references = prose_references(text, previous if not re.match(r"\s*(?:[-*+|#]|\d+\.)", text) else "")
        else:
            references = shell_references(text) if is_shell(line) else []
            # After an example's `cd`, the checkout may not show what a command can do.
            references = [replace(found, hedged=has_left_root) for found in references]
        has_left_root = is_shell(line) and (has_left_root or bool(re.match(r"\s*(?:\$ )?cd\s[^&;]*$", text)))
        previous = text if line.role == "prose" else ""
        if line.heading not in listings:
            folders = [found for r in prose_references(line.heading) for found in names.tree.ending_in(r.name)]
            listings[line.heading] = folders[0] if len(folders) == 1 and folders[0] in names.tree.folders else ""
        if references:
            written_in = partial(_commit_of, names.history, file.path, line.number)
            yield subject, Mention(references, posixpath.dirname(file.path), listings[line.heading], written_in)


def _commit_of(history: History, path: str, line: int) -> str | None:
    authorship = history.authorship(path).get(line)
    return authorship.commit if authorship else None


def _drawn_paths(lines: list[Line], names: StaleNames) -> dict[int, Reference]:
    """The entries of drawn trees that picture this repository, which shows in most of their entries existing."""
    found: dict[int, Reference] = {}
    for _, group in groupby(lines, key=lambda line: line.role):
        drawing = list(group)
        entries = tree_references([line.text for line in drawing]) if drawing[0].role == "code" else {}
        if sum(names.exists(entry, Mention(())) for entry in entries.values()) > 0.6 * len(entries):
            found |= {drawing[index].number: entry for index, entry in entries.items()}
    return found


def _changed_code(approved: Sequence[tuple[Subject, Entry]], history: History) -> Iterator[HealthFinding]:
    """A rule outlives the file that prompted it. A fact about code that was rewritten may not."""
    by_commit = defaultdict(list)
    for subject, entry in approved:
        if entry.kind in ("fact", "decision") and entry.commit and entry.paths:
            by_commit[entry.commit].append((subject, entry))
    for commit, cases in by_commit.items():
        changes = history.share_changed(commit, {path for _, entry in cases for path in entry.paths})
        for subject, entry in cases:
            shares = [(changes.get(path, 0.0), path) for path in entry.paths]
            if sum(share for share, _ in shares) >= _MUCH_CHANGE * len(shares):
                share, path = max(shares)
                yield subject.finding(
                    "stale",
                    f"{share:.0%} of `{path}`, which it cites, has changed since it was approved. "
                    f"If it still holds, confirm it with `memory-pipeline approve {entry.memory_id}`.",
                )


def _repeats(said: Sequence[Subject]) -> Iterator[HealthFinding]:
    """Directives in nearly the same words, which either repeat or contradict each other."""
    directives = [s for s in said if not s.text.endswith(":") and (s.memory_id or DIRECTIVE.search(s.text))]
    term_sets = [subject_terms(subject.text[:_LONGEST_LINE]) for subject in directives]
    twins = near_twins([own if len(own) > 1 else frozenset() for own in term_sets])
    for subject, found in zip(directives, twins, strict=True):
        for earlier in (directives[index] for index in found if loaded_together(subject, directives[index])):
            if opposed(subject.text, earlier.text) and subject.region == earlier.region:
                yield subject.finding("contradicted", f"{earlier.place} says the opposite. Keep one of them.")
                break
            if len(set(terms(subject.text))) > 2 and not may_differ(subject.text, earlier.text):
                yield subject.finding("duplicate", f"{earlier.place} says the same. Remove one of them.")
                break
