"""What the user asked to have forgotten, kept as hashes beside the warehouse so that it is not read in again."""

import re
import secrets
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from memory_pipeline.errors import UserError
from memory_pipeline.files import write_whole
from memory_pipeline.project import Project
from memory_pipeline.text.ids import content_id

MARK = "[forgotten]"
_START = 2


class ForgottenText(msgspec.Struct, frozen=True):
    start: str
    """Its first two characters, which say where hashing is worth the time."""
    length: int
    digest: str


class Forgotten(msgspec.Struct, kw_only=True):
    format: int = 1
    salt: str = msgspec.field(default_factory=lambda: secrets.token_hex(8))
    sessions: set[str] = msgspec.field(default_factory=set)
    people: set[str] = msgspec.field(default_factory=set)
    texts: list[ForgottenText] = msgspec.field(default_factory=list)

    def has_session(self, session_id: str | None) -> bool:
        return bool(session_id and self.sessions and self._digest(session_id) in self.sessions)

    def has_person(self, name: str) -> bool:
        return bool(self.people) and self._digest(name) in self.people

    def scrub(self, text: str) -> str:
        """`text` with a mark in place of each forgotten piece, whatever its case."""
        for forgotten in self.texts:
            kept, position = [], 0
            for start in self._places(forgotten, text):
                if start >= position:
                    kept.append(text[position:start])
                    position = start + forgotten.length
            text = MARK.join([*kept, text[position:]])
        return text

    def add(self, *, sessions: Iterable[str] = (), people: Iterable[str] = (), texts: Iterable[str] = ()) -> None:
        self.sessions.update(map(self._digest, sessions))
        self.people.update(map(self._digest, people))
        added = (ForgottenText(text[:_START], len(text), self._digest(text)) for text in texts)
        self.texts = list(dict.fromkeys([*self.texts, *added]))

    def _places(self, forgotten: ForgottenText, text: str) -> Iterator[int]:
        for match in re.finditer(f"(?={re.escape(forgotten.start)})", text, re.IGNORECASE):
            if self._digest(text[match.start() : match.start() + forgotten.length]) == forgotten.digest:
                yield match.start()

    def _digest(self, text: str) -> str:
        return content_id(self.salt, text.casefold())


def load_forgotten(project: Project) -> Forgotten:
    path = _path(project)
    try:
        return msgspec.json.decode(path.read_bytes(), type=Forgotten) if path.exists() else Forgotten()
    except msgspec.DecodeError as error:
        raise UserError(f"{path} is damaged: {error}. Restore it, or delete it and repeat each `forget`.") from error


def save_forgotten(project: Project, forgotten: Forgotten) -> None:
    project.create_state()
    write_whole(_path(project), msgspec.json.encode(forgotten, order="deterministic"))


def _path(project: Project) -> Path:
    return project.state / "forgotten.json"
