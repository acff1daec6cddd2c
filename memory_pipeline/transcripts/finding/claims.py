"""Which of the sessions that the search found are in doubt, and which of those the user has confirmed."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime

import msgspec

from memory_pipeline.files import write_whole
from memory_pipeline.project import Project
from memory_pipeline.transcripts.finding.scope import Standing

_CONFIRMED = "confirmed_sessions.txt"
_FOLDERS_NAMED = 10


class Claim(msgspec.Struct, frozen=True):
    """How one transcript ties a session to this repository."""

    session_id: str
    head: str
    """For a subagent, the session that started it; else its own id."""
    folder: str
    """The checkout that it ran in, else its working folder."""
    ended_at: datetime | None
    standing: Standing


def unconfirmed(project: Project, claims: Sequence[Claim]) -> dict[str, str]:
    """The sessions that are mined but may not be exported, each with its folder."""
    foreign_until: dict[str, datetime] = {}
    for claim in claims:
        if claim.standing == Standing.FOREIGN and claim.session_id == claim.head:
            foreign_until[claim.folder] = max(
                claim.ended_at or datetime.min, foreign_until.get(claim.folder, datetime.min)
            )

    def is_sure(claim: Claim) -> bool:
        if claim.standing == Standing.PRESUMED and claim.folder in foreign_until:
            return (claim.ended_at or datetime.min) > foreign_until[claim.folder]
        return claim.standing >= Standing.PRESUMED

    best = {claim.session_id: claim for claim in sorted(claims, key=lambda claim: claim.standing)}
    confirmed = _confirmed(project)
    return {
        session_id: claim.folder
        for session_id, claim in best.items()
        if claim.standing >= Standing.LIKELY
        and not is_sure(best.get(claim.head, claim))
        and confirmed.isdisjoint((session_id, claim.head))
    }


def confirm(project: Project, session_ids: Iterable[str]) -> None:
    """Sessions are remembered and not their folder, which another project may use next."""
    project.create_state()
    write_whole(project.state / _CONFIRMED, "\n".join(sorted({*_confirmed(project), *session_ids})) + "\n")


def doubt_notes(folders: Iterable[str]) -> list[str]:
    """What to tell the user, given the folder of each unconfirmed session."""
    counts = Counter(folders)
    if not counts:
        return []
    named = [f"{folder or 'no known folder'} ({count})" for folder, count in counts.most_common(_FOLDERS_NAMED)]
    return [
        f"Sessions in {', '.join(named)}{', …' if len(counts) > _FOLDERS_NAMED else ''} are probably this "
        "repository's, but nothing proves it. They are mined, and not exported. `memory-pipeline export --list` shows "
        "them. If they are, run `memory-pipeline export --confirm FOLDER`; if not, "
        "`memory-pipeline forget --session ID`."
    ]


def _confirmed(project: Project) -> set[str]:
    path = project.state / _CONFIRMED
    return set(path.read_text(encoding="utf-8", errors="replace").splitlines()) if path.exists() else set()
