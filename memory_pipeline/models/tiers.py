"""The Screen and Extract tiers: the small interfaces behind which the built-in and the model ways differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, Literal, Protocol, TypeVar

from memory_pipeline.store.tables.sessions import Via
from memory_pipeline.text.words import cut_middle

Speaker = Literal["human", "agent"]
StatementKind = Literal["rule", "fact", "decision"]
T = TypeVar("T")

SENT_LIMITS: dict[Speaker, int] = {"human": 600, "agent": 800}


@dataclass(frozen=True, kw_only=True)
class Passage:
    """A person's or an agent's message with what surrounds it. Tool output is never a passage."""

    session_id: str
    message_id: str
    speaker: Speaker
    via: Via
    text: str
    before: str = ""
    """The other party's last message before it."""
    after: str = ""
    """For a person's turn, the agent's first reply to it."""
    activity: str = ""
    """What the agent had just done, as in "run `git push`" or "edited src/app.py"."""
    paths: tuple[str, ...] = ()
    """The files that the agent had just worked with, the latest first."""
    effort: int = 0
    """The agent's tool calls since the person last spoke."""
    opens_session: bool = False
    interrupted: bool = False
    """Whether the person stopped the agent, or refused a call, just before."""
    undone: bool = False
    """Whether the agent then took back an edit that it had just made."""
    closes_turn: bool = False
    """For an agent's message, whether no tool call follows it before the person speaks."""

    @property
    def key(self) -> tuple[str, str]:
        return self.session_id, self.message_id

    @property
    def sent(self) -> str:
        """The text as a model gets it."""
        return cut_middle(self.text, SENT_LIMITS[self.speaker])


@dataclass(frozen=True, kw_only=True)
class Scores:
    p_lasting: float
    """That a person's turn holds a durable rule, or an agent's message a hard-to-find fact."""
    p_correction: float = 0.0
    """That a person's turn pushes back on the agent."""


@dataclass(frozen=True, kw_only=True)
class Statement:
    kind: StatementKind
    text: str
    reasoning: str
    quote: str
    """Words that stand in the passage's `text` exactly."""
    paths: tuple[str, ...] = ()
    strength: float
    outright: bool = False
    """Whether a person stated it as a standing rule."""


@dataclass(frozen=True)
class Done(Generic[T]):
    value: T
    call_id: str | None = None


@dataclass(frozen=True)
class Waiting:
    """Not tried yet: it waits for the exchange or the cost cap."""


@dataclass(frozen=True)
class Failed:
    error: str
    """The cause, free of transcript text. The item is tried again on the next run."""
    call_id: str | None = None


class ModelTier(Protocol[T]):
    """A model's way to do one step, for one speaker's passages."""

    @property
    def version(self) -> str:
        """Changes with the model and the prompt, and with nothing else. Items done under it are never asked again."""

    def __call__(self, passages: Sequence[Passage]) -> Sequence[Done[T] | Waiting | Failed]:
        """One result for each passage. The best candidates come first, and no transaction is open."""


Screen = ModelTier[Scores]
Extract = ModelTier[list[Statement]]
