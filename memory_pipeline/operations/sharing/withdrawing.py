"""Takes out of every export what has since been forgotten or left out.

A tombstone names a file and says nothing else. To take out a piece of text, the file is withdrawn and the session is
written again without it, so the text is never described to anybody, not even by a hash.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import msgspec

from memory_pipeline.errors import UserError
from memory_pipeline.operations.sharing.book import Book, Exported, Outlet, load_book, save_book
from memory_pipeline.operations.sharing.destination import Destination, is_absent
from memory_pipeline.project import Project
from memory_pipeline.text.phrasing import counted
from memory_pipeline.transcripts.finding.exported import export_name
from memory_pipeline.transcripts.forgotten import Forgotten, load_forgotten
from memory_pipeline.transcripts.readers.neutral import Line


@dataclass
class Withdrawal:
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def withdraw_everywhere(project: Project) -> Withdrawal:
    """Contacts only destinations where something is outstanding. The caller holds the writer's lock."""
    book, forgotten, result = load_book(project), load_forgotten(project), Withdrawal()
    held_back, texts = book.held_back(forgotten), [text.digest for text in forgotten.texts]
    for location, outlet in book.outlets.items():
        unwanted = outlet.standing & held_back
        if not outlet.sessions or (not unwanted and outlet.scrubbed == texts):
            continue
        if is_absent(location):
            result.failures.append(
                f"{location} is not there, so nothing was withdrawn from it. Mount it and run again; "
                "if it is gone for good, create it empty."
            )
            continue
        try:
            destination = Destination(location)
            for session_id in sorted(unwanted):
                destination.withdraw(outlet.name_of(session_id))
                outlet.withdrawn.add(session_id)
            if unwanted:
                result.notes.append(f"Withdrew {counted(len(unwanted), 'session')} from {location}.")
            if outlet.scrubbed != texts:
                result.notes += _take_out_texts(project, book, outlet, destination, forgotten)
                outlet.scrubbed = texts
        except UserError as error:
            result.failures.append(f"{error} It still holds what was to be withdrawn; every run tries again.")
        finally:
            save_book(project, book)
    return result


def _take_out_texts(
    project: Project, book: Book, outlet: Outlet, destination: Destination, forgotten: Forgotten
) -> Iterator[str]:
    rewritten = missing = 0
    for session_id in sorted(outlet.standing):
        exported = outlet.sessions[session_id]
        for earlier in range(exported.edition):  # An interrupted call may have left one.
            if export_name(session_id, earlier) not in destination.withdrawn - destination.present:
                destination.withdraw(export_name(session_id, earlier))
        name = outlet.name_of(session_id)
        if name in destination.withdrawn:
            continue
        if name not in destination.present:
            missing += 1
            continue
        try:
            content = _scrubbed(destination.read(name), forgotten)
        except ValueError:
            content = b""  # Damaged, so it cannot be vouched for. The next export sends it afresh.
        if content is not None:
            # In this order, an interruption loses no session whose transcript is gone.
            if content:
                destination.write(export_name(session_id, exported.edition + 1), content)
            outlet.sessions[session_id] = Exported(exported.edition + 1)
            save_book(project, book)
            destination.withdraw(name)
            rewritten += 1
    if rewritten:
        yield f"Took the text out of {counted(rewritten, 'session')} in {destination.location}."
    if missing:
        yield (
            f"{counted(missing, 'session')} had been deleted from {destination.location} and could not be "
            "searched. Warehouses that read them keep them; `export --leave-out ID` withdraws one."
        )


def _scrubbed(exported: bytes, forgotten: Forgotten) -> bytes | None:
    """An exported file without the forgotten texts, or None if it holds none. Raises ValueError if it is damaged."""
    scrub = forgotten.scrub
    lines = msgspec.json.Decoder(Line).decode_lines(exported)
    cleaned = [
        msgspec.structs.replace(
            line,
            text=scrub(line.text),
            argument=scrub(line.argument),
            paths=line.paths and [scrub(path) for path in line.paths],
            cwd=line.cwd and scrub(line.cwd),
            branch=line.branch and scrub(line.branch),
        )
        for line in lines
    ]
    return None if cleaned == lines else msgspec.json.Encoder().encode_lines(cleaned)
