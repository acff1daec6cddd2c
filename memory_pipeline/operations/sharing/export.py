"""Plans and makes an export. Callers hold the writer's lock."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from memory_pipeline.errors import UserError
from memory_pipeline.operations.sharing.book import Book, Exported, Outlet, load_book, save_book
from memory_pipeline.operations.sharing.destination import Destination, is_absent
from memory_pipeline.operations.sharing.own_sessions import OwnSessions, Parcel, merit
from memory_pipeline.operations.sharing.withdrawing import withdraw_everywhere
from memory_pipeline.project import Project
from memory_pipeline.settings import Settings
from memory_pipeline.stage import Progress, no_progress
from memory_pipeline.text.phrasing import counted
from memory_pipeline.transcripts.finding import claims
from memory_pipeline.transcripts.finding.remote import anchored
from memory_pipeline.transcripts.finding.scope import is_under
from memory_pipeline.transcripts.forgotten import load_forgotten


@dataclass
class Plan:
    destination: Destination
    outlet: Outlet
    parcels: list[Parcel]
    """What would leave the machine."""
    unchanged: int
    held_back: int
    notes: list[str]
    """On sessions that may be another project's."""
    strays: list[str]
    """The sessions that are at the destination, though nothing now shows them to be this repository's."""


class Export:
    """Nothing is saved or sent before `save`, `withdraw` or `send`."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._forgotten = load_forgotten(project)
        self._book = load_book(project)
        self._returning: set[str] = set()
        self._confirmed: set[str] = set()
        self.own = OwnSessions(project, self._book, self._forgotten)

    def leave_out(self, name: str) -> str:
        """Keeps a session out of every export. Returns what to tell the user."""
        session_id = self.resolve(name)
        self._book.left_out.add(session_id)
        others = len(self._book.family({session_id})) - 1
        kin = f", with {counted(others, 'session')} that it started or shares its history with" if others else ""
        return f"Leaving out {session_id}{kin}."

    def include(self, name: str) -> None:
        session_id = self.resolve(name)
        family = self._book.family({session_id})
        self._book.left_out -= family
        if session_id in self._book.held_back(self._forgotten):
            raise UserError(f"{session_id} is forgotten, or its parent is left out, so it cannot be included.")
        self._returning |= family

    def confirm(self, name: str) -> str:
        """Takes the user's word that a session, or those now in doubt in a folder, are this repository's."""
        folder = os.path.abspath(os.path.expanduser(name))
        doubted = self._unconfirmed()
        chosen = {key for key, place in doubted.items() if place and (place == name or is_under(place, folder))}
        if session_id := self._book.whole_id(name):
            chosen = {key for key in doubted if session_id in (key, self._book.kinship[key].parent)}
        if not chosen:
            raise UserError(
                f"No session awaits confirmation under the folder or id {name!r}. "
                "`memory-pipeline export --list` shows those that do."
            )
        self._confirmed |= chosen
        return f"Confirmed {counted(len(chosen), 'session')} as this repository's."

    def _unconfirmed(self) -> dict[str, str]:
        doubted = claims.unconfirmed(self._project, self.own.claims())
        return {key: doubted[key] for key in doubted.keys() & self._book.kinship.keys() - self._confirmed}

    def withdraw(self, tell: Callable[[str], None]) -> None:
        """Saves, withdraws what is left out or forgotten, and goes on from the book as that leaves it."""
        self.save()
        withdrawal = withdraw_everywhere(self._project)
        for note in withdrawal.notes:
            tell(note)
        if withdrawal.failures:
            raise UserError("\n".join(withdrawal.failures))
        self._book.outlets = load_book(self._project).outlets

    def resolve(self, name: str) -> str:
        if session_id := self._book.whole_id(name.strip()):
            return session_id
        raise UserError(
            f"{name!r} is not the id, or the first 8 or more characters, of exactly one of your sessions here. "
            "`memory-pipeline export --list` shows them."
        )

    def plan(self, location: str, quiet_for: timedelta | None = None) -> Plan:
        """With `quiet_for`, a session waits until it has been idle that long."""
        destination = Destination(anchored(location).rstrip("/") or "/")
        outlet = self._book.outlets.get(destination.location) or Outlet()
        if not outlet.sessions:
            outlet.scrubbed = [text.digest for text in self._forgotten.texts]
        best = self.own.best_copies()
        for session_id in self._returning & best.keys():
            while outlet.name_of(session_id) in destination.withdrawn:
                outlet.sessions[session_id] = Exported(outlet.entry(session_id).edition + 1)
            outlet.withdrawn.discard(session_id)
        # A tombstone holds even when the book is lost, or somebody else put it there.
        buried = frozenset(session_id for session_id in best if outlet.name_of(session_id) in destination.withdrawn)
        held_back = self._book.held_back(self._forgotten, buried) & best.keys()
        latest = datetime.now(UTC).replace(tzinfo=None) - quiet_for if quiet_for else datetime.max
        due, unchanged = [], 0
        for session_id in best.keys() - held_back - self._unconfirmed().keys():
            copy = best[session_id][1]
            sent = outlet.entry(session_id).copy
            # A lesser copy is what remains when an agent deletes the fuller one.
            no_better = sent and (copy == sent or merit(copy) < merit(sent))
            if no_better and outlet.name_of(session_id) in destination.present:
                unchanged += 1
            elif self.own.idle_since(copy) <= latest:
                due.append(session_id)
        parcels = self.own.parcels(due)
        doubted = self._unconfirmed()  # Reading them again may have raised a doubt.
        parcels = [parcel for parcel in parcels if parcel.copy.session_id not in doubted]
        notes = claims.doubt_notes(doubted[key] for key in sorted(doubted.keys() - held_back))
        rejected = {c.session_id for c in self.own.claims()} - best.keys()
        strays = sorted((rejected | doubted.keys()) & outlet.standing)
        return Plan(destination, outlet, parcels, unchanged, len(held_back), notes, strays)

    def listing(self) -> list[dict[str, object]]:
        """All of this user's sessions, and where each has gone."""
        held_back = self._book.held_back(self._forgotten)
        sent_to = {location: outlet.standing for location, outlet in self._book.outlets.items()}
        unforgotten = self.own.best_copies().keys() - Book(kinship=self._book.kinship).held_back(self._forgotten)
        parcels, doubted = self.own.parcels(unforgotten), self._unconfirmed()
        return [
            parcel.summary
            | {
                "left_out": (session_id := parcel.copy.session_id) in held_back,
                "unconfirmed": (doubted[session_id] or "no known folder") if session_id in doubted else None,
                "exported_to": [location for location, sent in sent_to.items() if session_id in sent],
            }
            for parcel in parcels
        ]

    def save(self) -> None:
        save_book(self._project, self._book)
        if self._confirmed:
            claims.confirm(self._project, self._confirmed)

    def send(self, plan: Plan, progress: Progress = no_progress) -> None:
        outlet = self._book.outlets[plan.destination.location] = plan.outlet
        # Recorded beforehand, so that `forget` finds a file whose sender was killed.
        for parcel in plan.parcels:
            outlet.sessions.setdefault(parcel.copy.session_id, Exported()).copy = None
            outlet.withdrawn.discard(parcel.copy.session_id)
        self.save()
        try:
            for done, parcel in enumerate(plan.parcels, start=1):
                plan.destination.write(outlet.name_of(parcel.copy.session_id), parcel.content)
                outlet.sessions[parcel.copy.session_id].copy = parcel.copy
                progress("Exporting sessions", done, len(plan.parcels))
        finally:
            self.save()


def export_as_saved(project: Project, settings: Settings) -> list[str]:
    """The export that each run makes once `export_to` is set. Returns notes: a failure does not stop the run."""
    location = anchored(settings.export_to or "")
    if is_absent(location):
        return [f"Nothing was exported: {location} is not there. Mount or create it, or unset the export_to setting."]
    try:
        export = Export(project)
        plan = export.plan(location, timedelta(hours=settings.export_delay_hours))
        export.send(plan)
    except UserError as error:
        return [f"The export did not finish, and the next run tries again. {error}"]
    sent = [f"Exported {counted(len(plan.parcels), 'session')} to {location}."] if plan.parcels else []
    return sent + plan.notes
