"""Finds one session's failures, and what it did next that worked."""

import posixpath
from collections.abc import Sequence

from memory_pipeline.miners.pitfalls.signatures import Fault, faults
from memory_pipeline.miners.steps import Step
from memory_pipeline.store.tables.pitfalls import Failure, Resolution
from memory_pipeline.text.programs import head, only_looks
from memory_pipeline.text.shell import Command, commands

_HORIZON = 14
"""How many calls after a failure can still be an answer to it."""
_LINT_HORIZON = 60
_PATH_HORIZON = 8
_SOON = 3
_FILES_OPENED = 4
_MAX_WORDS, _MAX_WORD = 16, 120
_INQUIRIES = frozenset({"tasks", "help", "ls", "list", "why", "info", "view", "show"})
_CHECKING = ("lint", "check", "verify")


def find_failures(steps: Sequence[Step], cwd: str) -> list[Failure]:
    shown = [_faults_of(step) for step in steps]
    # A file that the session goes on to write was looked for on purpose.
    written = {path for step in steps if step.edits for path in step.paths}
    failures = []
    for index, step in enumerate(steps):
        for fault in shown[index]:
            failure = Failure(
                session_id=step.session_id,
                position=step.position,
                message_id=step.error_id or "",
                signature=fault.signature,
                quote=fault.line,
                detail=fault.detail,
                file=fault.file,
                command=_words(fault.command),
            )
            if fault.signature.startswith("path:"):
                failure.folder = _shell_folder(steps[max(0, index - _LINT_HORIZON) : index], step, cwd)
                if not failure.folder and fault.signature.removeprefix("path:") in written:
                    continue
                _note_opened(failure, steps[index + 1 : index + 1 + _PATH_HORIZON])
            elif fault.command:
                end = index + 1 + (_LINT_HORIZON if fault.signature.startswith("lint:") else _HORIZON)
                failure.folder = _relative(fault.command.folder, cwd)
                _note_remedy(failure, fault.command, steps[index + 1 : end], shown[index + 1 : end], cwd)
            failures.append(failure)
    return failures


def _faults_of(step: Step) -> list[Fault]:
    if not step.error or step.action in ("delegate", "web", "other"):
        return []
    found = faults(step.command, step.error, step.paths)
    return [fault for fault in found if fault.line and (not step.rejected or fault.signature.startswith("blocked:"))]


def _words(command: Command | None) -> list[str]:
    return [word[:_MAX_WORD] for word in [*command.env, *command.words][:_MAX_WORDS]] if command else []


def _relative(folder: str, cwd: str) -> str:
    """A folder inside the session's own, relative to it; empty for any other."""
    relative = posixpath.normpath(f"{folder}/".removeprefix(f"{cwd}/") or ".") if folder else "."
    return "" if relative == "." or relative.startswith(("/", "..", "~", "$")) else relative


def _shell_folder(earlier: Sequence[Step], step: Step, cwd: str) -> str:
    """Where an earlier call's `cd` left the shell in which `step` ran."""
    if step.command and "cd /" not in step.command:
        for before in reversed(earlier):
            if "cd " in before.command and (folders := [part.folder for part in commands(before.command)]):
                return _relative(folders[-1], cwd)
    return ""


def _note_opened(failure: Failure, later: Sequence[Step]) -> None:
    reads = [(count, step) for count, step in enumerate(later, 1) if step.action in ("read", "edit") and step.clean]
    failure.opened = list(dict.fromkeys(path for _, step in reads for path in step.paths))[:_FILES_OPENED]
    failure.calls_lost = reads[0][0] if reads else 1


def _note_remedy(
    failure: Failure, failed: Command, later: Sequence[Step], shown: Sequence[list[Fault]], cwd: str
) -> None:
    """Follows the later calls to the first that does what `failed` was to do, without the fault."""
    misspelt = failure.signature.startswith(("flag:", "task:"))
    edited = False
    preparation: Command | None = None
    for count, (step, faults_now) in enumerate(zip(later, shown, strict=True), 1):
        edited = edited or step.edits
        if step.rejected or any(fault.signature == failure.signature for fault in faults_now):
            preparation = None
            continue
        for command in commands(step.command) if only_looks(failed) else step.acting:
            same = _words(command) == _words(failed) and _relative(command.folder, cwd) == failure.folder
            replaces = _stands_in(command, failed) or (count <= _SOON and _may_replace_task(command, failure))
            if (same or replaces) and (step.clean or (same and not faults_now)):
                if edited:
                    failure.resolution = "edit"
                    failure.mended_lines = _lines_written(failure.file, later[:count])
                elif preparation and (same or not misspelt):
                    _set_remedy(failure, "first", preparation, cwd)
                elif same:
                    failure.resolution = "retry"
                else:
                    _set_remedy(failure, "instead", command, cwd)
                failure.calls_lost = count
                return
            if step.clean and command.program != "git" and not any(word in head(command.words) for word in _CHECKING):
                preparation = command


def _lines_written(file: str, steps: Sequence[Step]) -> list[int]:
    edits = (step for step in steps if step.edits and any(f"/{file}".endswith(f"/{path}") for path in step.paths))
    return [line for step in edits for line in step.added_lines]


def _set_remedy(failure: Failure, resolution: Resolution, remedy: Command, cwd: str) -> None:
    failure.resolution, failure.remedy = resolution, _words(remedy)
    failure.remedy_folder = _relative(remedy.folder, cwd)


def _may_replace_task(command: Command, failure: Failure) -> bool:
    """A missing task's replacement need not resemble it. It is believed only when another session chose it too."""
    name = head(command.words)
    runs_a_task = " " in name and not name.endswith(" run") and not _only_inquires(command)
    return failure.signature.startswith("task:") and command.program != "git" and runs_a_task


def _only_inquires(command: Command) -> bool:
    """Whether it asks a tool what there is, as `npm ls` does."""
    return bool(_INQUIRIES.intersection(command.operands[:2]))


def _stands_in(command: Command, failed: Command) -> bool:
    """Whether two commands share enough to be two ways of doing one thing."""
    if _only_inquires(command) and not _only_inquires(failed) and command.program != failed.program:
        return False
    name, failed_name = head(command.words).split(), head(failed.words).split()
    if name == failed_name or failed.program in command.words[1:5]:
        return True
    if command.program != failed.program and command.program.rstrip("0123456789.w") == failed.program:
        return True
    if len(name) > 1 and len(failed_name) > 1 and name[-1].startswith(failed_name[-1]):
        return True
    targets = {word for word in failed.operands if word not in failed_name and ("/" in word or word.isdigit())}
    return bool(targets.intersection(command.operands)) and (command.program == failed.program or len(targets) == 1)
