"""Reads sessions back as passages: each message with what was said and done around it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from memory_pipeline.models.tiers import Passage, Speaker
from memory_pipeline.store.database import Database
from memory_pipeline.store.tables.sessions import Message, ToolCall
from memory_pipeline.text.words import shortened

# Anything shorter from an agent is a note on what it will do next.
SHORTEST_AGENT_PASSAGE = 120
_MOST_PATHS = 8
_TAKES_BACK = re.compile(r"\bgit (?:restore|revert|reset|checkout (?:\S+ )?--)")


@dataclass
class _Turn:
    """What a person said, and all that the agent said and did until the person spoke again."""

    opening: Message | None = None
    events: list[Message | ToolCall] = field(default_factory=list)

    @property
    def calls(self) -> list[ToolCall]:
        return [event for event in self.events if isinstance(event, ToolCall)]

    @property
    def replies(self) -> list[str]:
        return [event.text for event in self.events if isinstance(event, Message) and event.via in ("reply", "plan")]


def load_passages(db: Database, session_ids: Sequence[str], speaker: Speaker) -> list[Passage]:
    chosen = "WHERE session_id IN (SELECT unnest(?))"
    prose = f"{chosen} AND (author != 'harness' OR via = 'interrupt')"
    events: dict[str, list[Message | ToolCall]] = defaultdict(list)
    for message in db.select(Message, prose, [list(session_ids)]):
        events[message.session_id].append(message)
    for call in db.select(ToolCall, chosen, [list(session_ids)]):
        events[call.session_id].append(call)
    read = _human_passages if speaker == "human" else _agent_passages
    passages = [passage for session_id in session_ids for passage in read(_turns(events[session_id]))]
    # A subagent's last word is read as the report in its parent's session, and only there.
    subagents = set(db.column("SELECT session_id FROM sessions WHERE is_subagent"))
    return [passage for passage in passages if not (passage.closes_turn and passage.session_id in subagents)]


def _turns(events: list[Message | ToolCall]) -> list[_Turn]:
    turns = [_Turn()]
    for event in sorted(events, key=lambda event: event.position):
        if isinstance(event, Message) and event.author == "human":
            turns.append(_Turn(event))
        else:
            turns[-1].events.append(event)
    return turns


def _human_passages(turns: list[_Turn]) -> Iterator[Passage]:
    before = ""
    worked = turns[0]
    for number, turn in enumerate(turns[1:], start=1):
        assert turn.opening
        previous = turns[number - 1]
        before = next(reversed(previous.replies), before)
        # Several turns in a row, with nothing from the agent between them, answer the same work.
        worked = previous if previous.calls or previous.replies else worked
        calls = worked.calls
        yield Passage(
            session_id=turn.opening.session_id,
            message_id=turn.opening.message_id,
            speaker="human",
            via=turn.opening.via,
            text=turn.opening.text,
            before=before,
            after=next((reply for later in turns[number : number + 2] for reply in later.replies), ""),
            activity=_activity(calls),
            paths=_paths(calls),
            effort=len(calls),
            opens_session=not before and not calls,
            interrupted=turn.opening.via == "rejection" or any(map(_is_stop, previous.events[-2:])),
            undone=_takes_back(calls, turn.calls),
        )


def _agent_passages(turns: list[_Turn]) -> Iterator[Passage]:
    for turn in turns:
        calls = turn.calls
        made = 0
        for event in turn.events:
            if isinstance(event, ToolCall):
                made += 1
            elif event.via in ("reply", "report") and len(event.text) >= SHORTEST_AGENT_PASSAGE:
                recent = calls[max(0, made - 2 * _MOST_PATHS) : made]
                yield Passage(
                    session_id=event.session_id,
                    message_id=event.message_id,
                    speaker="agent",
                    via=event.via,
                    text=event.text,
                    before=turn.opening.text if turn.opening else "",
                    activity=_activity(recent),
                    paths=_paths(recent),
                    effort=made,
                    closes_turn=made == len(calls),
                )


def _is_stop(event: Message | ToolCall) -> bool:
    return event.rejected if isinstance(event, ToolCall) else event.via == "interrupt"


def _activity(calls: list[ToolCall]) -> str:
    for call in reversed(calls):
        if call.action == "shell" and call.argument:
            command = shortened(call.argument.strip().partition("\n")[0], 90).replace("`", "'")
            return f"{'tried to run' if call.rejected else 'run'} `{command}`"
        if call.action == "edit" and call.paths:
            return f"{'tried to edit' if call.rejected else 'edited'} `{call.paths[0]}`"
    return next((f"read `{call.paths[0]}`" for call in reversed(calls) if call.paths), "")


def _paths(calls: list[ToolCall]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(path for call in reversed(calls) if not call.failed for path in call.paths))[
        :_MOST_PATHS
    ]


def _takes_back(earlier: list[ToolCall], later: list[ToolCall]) -> bool:
    written = {line for call in earlier for line in call.added_lines}
    return any(
        _TAKES_BACK.search(call.argument) or 2 * len(written.intersection(call.removed_lines)) > len(call.removed_lines)
        for call in later[:6]
    )
