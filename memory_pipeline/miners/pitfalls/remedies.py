"""Finds one session's failures, and the call that then did the same job."""

import posixpath
import re
from collections.abc import Sequence

from memory_pipeline.miners.pitfalls.signatures import Fault, faults, plain_lines
from memory_pipeline.miners.steps import Step
from memory_pipeline.store.tables.pitfalls import Failure
from memory_pipeline.text.folding import letters
from memory_pipeline.text.programs import head
from memory_pipeline.text.shell import Command
from memory_pipeline.transcripts.recording.shell_files import fetches_logs

_HORIZON = 14
"""How many calls after a failure can still be an answer to it."""
_FILES_OPENED, _DETAIL_LINES = 4, 3
_MAX_WORDS, _MAX_WORD = 20, 120
_PLAIN_WORD = re.compile(r"[a-z][a-z:-]*")
_ABOUT_A_PROGRAM = frozenset({"--help", "--version", "help", "list", "install", "add"})
"""With one of these, a command that names a program does not run it."""


def find_failures(steps: Sequence[Step], cwd: str) -> list[Failure]:
    # A file that the session goes on to write was looked for on purpose.
    written = {f"path:{path}" for step in steps if step.edits for path in step.paths}
    failures = []
    for index, step in enumerate(steps):
        later = steps[index + 1 : index + 1 + _HORIZON]
        for fault in _faults_of(step):
            failure = _failure(step, fault, cwd)
            if fault.command:
                _note_remedy(failure, later, cwd)
            else:
                _note_opened(failure, later)
            if fault.signature not in written:
                failures.append(failure)
    return failures


def _faults_of(step: Step) -> list[Fault]:
    """A fetched CI log counts, although fetching it went well."""
    if not step.error or step.action in ("delegate", "web", "other"):
        return []
    found = [fault for fault in faults(step.command, step.error, step.paths) if fault.line]
    if step.rejected:
        return [fault for fault in found if fault.signature.startswith("blocked:")]
    return found if step.failed or any(map(fetches_logs, step.acting)) else []


def _failure(step: Step, fault: Fault, cwd: str) -> Failure:
    lines = list(filter(None, plain_lines(step.error)))
    first = lines.index(fault.line)
    return Failure(
        session_id=step.session_id,
        position=step.position,
        message_id=step.error_id or "",
        signature=fault.signature,
        quote=fault.line,
        detail=" ⏎ ".join(lines[first : first + _DETAIL_LINES]),
        file=fault.file,
        command=_words(fault.command) if fault.command else [],
        folder=_relative(fault.command.folder, cwd) if fault.command else "",
    )


def _words(command: Command) -> list[str]:
    return [word[:_MAX_WORD] for word in [*command.env, *command.words][:_MAX_WORDS]]


def _relative(folder: str, cwd: str) -> str:
    """A folder inside the session's own, relative to it; empty for any other."""
    relative = posixpath.normpath(f"{folder}/".removeprefix(f"{cwd}/") or ".") if folder else "."
    return "" if relative == "." or relative.startswith(("/", "..", "~", "$")) else relative


def _note_opened(failure: Failure, later: Sequence[Step]) -> None:
    reads = [(count, step) for count, step in enumerate(later, 1) if step.action in ("read", "edit") and step.clean]
    failure.opened = list(dict.fromkeys(path for _, step in reads for path in step.paths))[:_FILES_OPENED]
    failure.calls_lost = reads[0][0] if reads else 1


def _note_remedy(failure: Failure, later: Sequence[Step], cwd: str) -> None:
    """Follows the later calls to the first that does the same job and passes, noting what was done in between."""
    edited = False
    between: list[Command] = []
    for count, step in enumerate(later, 1):
        edited |= step.edits
        if failure.quote in step.error:
            between.clear()  # The error is back, so nothing so far has cured it.
        for command in step.acting if step.clean else ():
            words, folder = _words(command), _relative(command.folder, cwd)
            if not _does_the_same_job(words, failure):
                edited |= bool(command.stdin)  # A script that is typed in may change any file.
                between.append(command)
                continue
            failure.calls_lost = count
            if edited:
                failure.resolution = "edit"
            elif (words, folder) != (failure.command, failure.folder):
                failure.resolution, failure.remedy, failure.remedy_folder = "instead", words, folder
            elif between:
                failure.resolution = "first"
                # Of several different commands, nothing shows which was the cure.
                if len({head(other.words) for other in between}) == 1:
                    failure.remedy, failure.remedy_folder = _words(between[-1]), _relative(between[-1].folder, cwd)
            else:
                failure.resolution = "retry"
            return


def _does_the_same_job(words: list[str], failure: Failure) -> bool:
    """Whether it is the failed command with words added, or with another launcher, option or path."""
    failed = failure.command
    if not _ABOUT_A_PROGRAM.isdisjoint(set(words) - set(failed)):
        return False
    kind, _, missing = failure.signature.partition(":")
    task = head([word for word in words if "=" not in word]).rpartition(" ")[2]
    if kind == "task":
        return _are_akin(task, missing.rpartition(" ")[2])
    if kind == "tool" and missing == failed[0] and words[1:] == failed[1:]:
        return _are_akin(posixpath.basename(words[0]), missing)
    if words[0] == failed[0] and " " in head(words) and task not in failed:
        return False
    kept = set(failed).intersection(words)
    dropped = [word for word in failed if word not in kept]
    is_another_task = any(word != failed[0] and _PLAIN_WORD.fullmatch(word) for word in dropped)
    return len(dropped) <= min(2, len(kept) // 2) and not is_another_task


def _are_akin(first: str, second: str) -> bool:
    """Whether one name holds the other, as `test:unit` holds `test` and `gradlew` holds `gradle`."""
    shorter, longer = sorted((letters(first), letters(second)), key=len)
    return shorter == longer or (len(shorter) > 2 and shorter in longer)
