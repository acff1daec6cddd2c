"""What this user's transcripts hold, what was exported where, and what is to stay here. It keeps no transcript text."""

from datetime import datetime
from pathlib import Path

import msgspec

from memory_pipeline.errors import UserError
from memory_pipeline.files import write_whole
from memory_pipeline.project import Project
from memory_pipeline.transcripts.finding.claims import Claim
from memory_pipeline.transcripts.finding.exported import export_name
from memory_pipeline.transcripts.forgotten import Forgotten

_SHORTEST_ID = 8


class Kinship(msgspec.Struct, frozen=True):
    parent: str | None
    opening: str
    """The same in sessions that began as copies of each other."""
    names: tuple[str, ...]
    """Whatever `forget --person` may call its person."""


class Copy(msgspec.Struct, frozen=True):
    """One session as one transcript tells it."""

    session_id: str
    digest: str
    is_native: bool
    records: int
    ended_at: datetime | None


class Transcript(msgspec.Struct, frozen=True):
    fingerprint: str
    copies: list[Copy]
    claims: list[Claim] = []


class Written(msgspec.Struct, frozen=True):
    """For a session with no times of its own: when its file had last been written, on first seeing this content."""

    digest: str
    at: datetime


class Exported(msgspec.Struct):
    edition: int = 0
    copy: Copy | None = None
    """None until its file is known to have arrived."""


class Outlet(msgspec.Struct):
    sessions: dict[str, Exported] = {}
    withdrawn: set[str] = set()
    """The sessions whose latest edition has its tombstone."""
    scrubbed: list[str] = []
    """The digests of the forgotten texts that its files are known to be free of."""

    @property
    def standing(self) -> set[str]:
        """The sessions that were sent and not withdrawn."""
        return self.sessions.keys() - self.withdrawn

    def entry(self, session_id: str) -> Exported:
        return self.sessions.get(session_id, Exported())

    def name_of(self, session_id: str) -> str:
        """That of its latest edition's file."""
        return export_name(session_id, self.entry(session_id).edition)


class Book(msgspec.Struct):
    format: int = 1
    transcripts: dict[str, Transcript] = {}
    kinship: dict[str, Kinship] = {}
    written: dict[str, Written] = {}
    left_out: set[str] = set()
    outlets: dict[str, Outlet] = {}

    def held_back(self, forgotten: Forgotten, also: frozenset[str] = frozenset()) -> set[str]:
        """The sessions that are left out or forgotten, with their subagents and all that repeat their history."""
        named = self.left_out | also
        return self.family(
            {
                session_id
                for session_id, kin in self.kinship.items()
                if not named.isdisjoint((session_id, kin.parent))
                or any(map(forgotten.has_session, (session_id, kin.parent)))
                or any(map(forgotten.has_person, kin.names))
            }
        )

    def family(self, session_ids: set[str]) -> set[str]:
        found = set(session_ids)
        while True:
            openings = {self.kinship[session_id].opening for session_id in found}
            more = {key for key, kin in self.kinship.items() if kin.parent in found or kin.opening in openings} - found
            if not more:
                return found
            found |= more

    def whole_id(self, name: str) -> str | None:
        """The one session of this user's that has this id, or a long enough start of it."""
        if name in self.kinship:
            return name
        matching = {key for key in self.kinship if key.startswith(name) and len(name) >= _SHORTEST_ID}
        tops = [key for key in matching if self.kinship[key].parent not in matching]
        return tops[0] if len(tops) == 1 else None


def load_book(project: Project) -> Book:
    path = _path(project)
    try:
        return msgspec.json.decode(path.read_bytes(), type=Book) if path.exists() else Book()
    except msgspec.DecodeError as error:
        raise UserError(
            f"{path} is damaged: {error}. Restore it, or delete it and repeat each `export --leave-out`."
        ) from error


def save_book(project: Project, book: Book) -> None:
    project.create_state()
    write_whole(_path(project), msgspec.json.encode(book, order="deterministic"))


def _path(project: Project) -> Path:
    return project.state / "exports.json"
