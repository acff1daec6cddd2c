"""The interface through which a model picks a topic's document, checks the reports and drafts a missing note."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from memory_pipeline.models.tiers import Done, Failed, Waiting


@dataclass(frozen=True, kw_only=True)
class Asked:
    session_id: str
    message_id: str
    question: str
    report: str
    """What came back, uncut; empty if the transcript holds nothing."""


@dataclass(frozen=True, kw_only=True)
class Excerpt:
    path: str
    text: str
    """The parts of today's file that bear on the subject."""


@dataclass(frozen=True, kw_only=True)
class TopicCase:
    topic: str
    subject: str
    asked: Sequence[Asked]
    """A few of its investigations, from different sessions."""
    documents: Sequence[Excerpt]
    """The documents that were opened for it or that speak of it, likeliest first."""
    code: Sequence[Excerpt]


@dataclass(frozen=True, kw_only=True)
class TopicAnswer:
    subject: str = ""
    """A better name, as a noun phrase that follows "For"; empty keeps the case's."""
    document: str | None = None
    """The path of one of the case's documents. Any other counts as none."""
    answered: dict[int, bool] = field(default_factory=dict)
    """By index into `asked`, whether the report answered its question."""
    note: str = ""
    """Where no document answers, the missing note in Markdown."""


class Researcher(Protocol):
    @property
    def version(self) -> str:
        """Changes with the model and the prompt, and with nothing else."""

    def __call__(self, cases: Sequence[TopicCase]) -> Sequence[Done[TopicAnswer] | Waiting | Failed]:
        """One result for each case. The most researched come first, and no transaction is open."""
