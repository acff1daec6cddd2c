"""What the user asked to have forgotten, kept as hashes beside the warehouse so that it is not read in again."""

import re
import secrets
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import msgspec

from memory_pipeline.errors import UserError
from memory_pipeline.files import write_whole
from memory_pipeline.project import Project
from memory_pipeline.text import folding
from memory_pipeline.text.ids import content_id

MARK = "[forgotten]"
_START = 2
_FEWEST_LETTERS = 4


class ForgottenText(msgspec.Struct, frozen=True, omit_defaults=True):
    start: str
    """Its first two characters, which say where hashing is worth the time."""
    length: int
    digest: str
    words: int = 0
    """If given, the rest describes the text's letters alone, which made this many words."""


class Forgotten(msgspec.Struct, kw_only=True):
    format: int = 1
    salt: str = msgspec.field(default_factory=lambda: secrets.token_hex(8))
    sessions: set[str] = msgspec.field(default_factory=set)
    people: set[str] = msgspec.field(default_factory=set)
    texts: list[ForgottenText] = msgspec.field(default_factory=list)
    traces: set[str] = msgspec.field(default_factory=set)
    """Of the sessions' content, by which a copy is known."""

    def has_session(self, session_id: str | None) -> bool:
        return bool(session_id and self.sessions and self._digest(session_id) in self.sessions)

    def has_person(self, name: str) -> bool:
        return bool(self.people) and self._digest(name) in self.people

    def has_trace(self, trace: str) -> bool:
        return self._digest(trace) in self.traces

    def scrub(self, text: str) -> str:
        """`text` with a mark in place of each forgotten piece, however it is cased, wrapped, quoted or escaped."""
        if self.texts and text:
            as_given = [forgotten for forgotten in self.texts if not forgotten.words]
            text = self._cut_out(text, as_given, str)
            text = self._cut_out(text, as_given, folding.unwrapped)
            text = self._cut_out(text, [forgotten for forgotten in self.texts if forgotten.words], folding.letters)
        return text

    def add(
        self,
        *,
        sessions: Iterable[str] = (),
        people: Iterable[str] = (),
        texts: Iterable[str] = (),
        traces: Iterable[str] = (),
    ) -> None:
        self.sessions.update(map(self._digest, sessions))
        self.people.update(map(self._digest, people))
        self.traces.update(map(self._digest, traces))
        for text in texts:
            forms = [(text, 0), (folding.unwrapped(text), 0)]
            if len(letters := folding.letters(text)) >= _FEWEST_LETTERS:
                forms.append((letters, len(folding.unwrapped(text).replace("-", " ").split())))
            added = (ForgottenText(form[:_START], len(form), self._digest(form), words) for form, words in forms)
            self.texts = list(dict.fromkeys([*self.texts, *added]))

    def _cut_out(self, text: str, pieces: list[ForgottenText], view: Callable[[str], str]) -> str:
        seen = view(text) if pieces else ""
        found = [(start, piece) for piece in pieces for start in self._places(piece, seen)]
        if not found:
            return text
        origins = [(at, at + 1) for at in range(len(text))] if view is str else folding.origins(text, view)
        kept, position = [], 0
        for first, piece in sorted(found, key=lambda place: place[0]):
            start, end = origins[first][0], origins[min(first + piece.length, len(origins)) - 1][1]
            if end > position and (not piece.words or _stands_alone(text, start, end, piece.words)):
                if start >= position:
                    kept.append(text[position:start])
                position = end
        return MARK.join([*kept, text[position:]])

    def _places(self, forgotten: ForgottenText, text: str) -> Iterator[int]:
        for match in re.finditer(f"(?={re.escape(forgotten.start)})", text, re.IGNORECASE):
            if self._digest(text[match.start() : match.start() + forgotten.length]) == forgotten.digest:
                yield match.start()

    def _digest(self, text: str) -> str:
        return content_id(self.salt, text.casefold())


def _stands_alone(text: str, start: int, end: int, words: int) -> bool:
    """Letters also line up by chance: "Andre" in "and re-run", or "Ann Lee" in "Joann leering"."""
    before = folding.unwrapped(text[max(0, start - 8) : start])[-1:]
    is_within_words = before.lower() != before.upper() and text[end : end + 1].islower()
    return not is_within_words and folding.words_on_a_line(text[start:end]) <= words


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
