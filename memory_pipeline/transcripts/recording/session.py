"""One session as one transcript tells it. Readers report what happened; the rules for keeping it are all here."""

import html
import re
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from memory_pipeline.store.tables.sessions import Action, Author, Message, ToolCall, Via
from memory_pipeline.text.folding import letters
from memory_pipeline.text.ids import content_id
from memory_pipeline.text.words import cut_middle
from memory_pipeline.transcripts.recording import notes, outputs
from memory_pipeline.transcripts.recording import typed_text as prompts
from memory_pipeline.transcripts.recording.reviews import Reviews
from memory_pipeline.transcripts.recording.shell_files import logs_written
from memory_pipeline.transcripts.recording.tools import Use, describe
from memory_pipeline.transcripts.recording.usage import Tokens, Usage
from memory_pipeline.transcripts.redaction import redact

DERIVED = "c-"
"""How a message id begins when it was derived from the content."""
AUTHOR_OF: dict[Via, Author] = {
    **dict.fromkeys(("typed", "queued", "rejection", "command", "answer"), "human"),
    **dict.fromkeys(("reply", "delegation", "report", "plan", "note"), "agent"),
    **dict.fromkeys(("interrupt", "tool_error", "injected", "relayed", "scripted", "review"), "harness"),
}
_MESSAGE_CHARS, _INJECTED_CHARS, _ARGUMENT_CHARS = 40_000, 200, 2000
_RECALLED_CHARS, _MODEL_CHARS = 100_000, 200
_REVIEW_CHARS, _MOST_REVIEWS, _FORK_KEY_CHARS = 600, 200, 60
_OWN_TOOL = re.compile(r"memory[-_]pipeline")
_OWN_COMMAND = re.compile(r"(?:uvx |uv run )?memory-pipeline ")
_OWN_CONTEXT = re.compile(rf"<({prompts.OWN_TAG}|hook_context)>")
# A hook's denial as each agent reports it, and the git hook's.
_OWN_REFUSAL = re.compile(
    rf"(?:\A|(?i:\b(?:hook|blocked|denied|rejected|error)\b)[^\n<]{{0,80}}|<tool_use_error>)<{prompts.OWN_TAG}>"
    rf"|^{prompts.OWN_TAG} stopped this commit\.$|or call the allow_undo tool\. The reason is logged\.",
    re.M,
)
_SENTENCE = re.compile(r"[^.!?。\n]{30,}")


@dataclass(slots=True)
class Call:
    row: ToolCall
    use: Use
    cwd: str | None


@dataclass(slots=True)
class Traces:
    """What a transcript still holds, whether or not anything is kept of it."""

    ids: set[str] = field(default_factory=set)
    times: set[datetime] = field(default_factory=set)
    withdrawn: set[datetime] = field(default_factory=set)
    """The times of records that it says were taken back."""
    is_selection: bool = False
    """An export leaves things out on purpose."""


class Recording:
    def __init__(self, agent: str, session_id: str = "", *, spawned_by: str | None = None) -> None:
        self.agent = agent
        self.session_id = session_id
        self.parent_session_id = spawned_by
        self.is_subagent = spawned_by is not None
        self.is_rendering = False
        """Made from another transcript for people to read, so any native copy is better."""
        self.person: str | None = None
        self.remote: str | None = None
        self.commit: str | None = None
        self.branch: str | None = None
        self.folders: list[str] = []
        self.cwd: str | None = None
        self.scope = ""
        """Goes into derived ids, so that they are equal only in copies of one record. By default, its time."""
        self.records = 0
        self.traces = Traces()
        self.started_at: datetime | None = None
        self.ended_at: datetime | None = None
        self.events: list[Message | Call] = []
        self.usage = Usage()
        self.now: datetime | None = None
        self._record_id: str | None = None
        self._ids: Counter[str] = Counter()
        self._waiting: dict[str, list[Call]] = {}
        self._logs: dict[str, Call] = {}
        self._recalled = ""
        self._answering_us = False
        self._reviews = Reviews()
        self._comments: dict[str, Message] = {}
        self._noted: set[str] = set()

    def subagent(self, agent_id: str) -> "Recording":
        child = Recording(self.agent, f"{self.session_id}:{agent_id}", spawned_by=self.session_id)
        child.enter(self.cwd)
        return child

    def record(self, record_id: str | None = None, time: str | float | datetime | None = None) -> None:
        """Starts the next record: whatever is reported until the one after has this id and time."""
        self.records += 1
        self._record_id = record_id if record_id != "REDACTED" else None
        if self._record_id:
            self.traces.ids.add(self._record_id)
        if time and (moment := parse_time(time)):
            self.now = moment
            self.traces.times.add(moment)
            if self.ended_at is None or moment > self.ended_at:
                self.ended_at = moment
            if self.started_at is None or moment < self.started_at:
                self.started_at = moment

    def enter(self, cwd: str | None) -> None:
        if cwd and cwd != self.cwd:
            self.cwd = cwd
            self.folders.append(cwd)

    def prompt(self, text: str, via: Via = "typed") -> Message | None:
        """Text in the user's role. Returns the part that a person wrote, if any."""
        self.notice(text)
        if self.is_subagent:
            via = "injected"
        pieces = [piece for piece in prompts.split_prompt(text, via) if piece.text]
        if pieces and pieces[0].via == "command":
            pieces = pieces[:1]
        said = [self.say(piece.via if via != "injected" else via, piece.text) for piece in pieces]
        return said[0] if said and said[0] and said[0].author == "human" else None

    def prompt_or_command(self, text: str, via: Via = "typed") -> Message | None:
        """The same, where a slash command is recorded as it was typed."""
        arguments = prompts.command_arguments(text)
        return self.prompt(text, via) if arguments is None else self.prompt(arguments, "command")

    def say(self, via: Via, text: str) -> Message | None:
        """A piece of prose. The first of a record takes its id, so report the human piece first."""
        author = AUTHOR_OF[via]
        if via == "scripted":  # Only the archive gives this verdict, since it takes it back at every change.
            via = "injected"
        if author == "human":
            self._answering_us = False
        elif self._answering_us:
            return None
        elif author == "agent":
            text = self._without_recalled(text)
        text = keepable(text, _INJECTED_CHARS if via == "injected" else _MESSAGE_CHARS)
        if not text:
            return None
        message = Message(
            session_id="",
            message_id=self._claim_id(text),
            position=0,
            timestamp=self.now,
            author=author,
            via=via,
            text=text,
        )
        self.events.append(message)
        return message

    def retract(self, message: Message) -> None:
        """Takes back a recent message, which a later record turns out to repeat."""
        del self.events[next(index for index in reversed(range(len(self.events))) if self.events[index] is message)]
        content, _, repeat = message.message_id.removeprefix(DERIVED).partition("-")
        if message.message_id.startswith(DERIVED) and self._ids[content] == int(repeat or 1):
            self._ids[content] -= 1

    def call(self, call_id: str, tool: str, arguments: Any, action: Action | None = None) -> Call:
        return self.use(call_id, tool, describe(tool, arguments, action))

    def use(self, call_id: str, tool: str, use: Use) -> Call:
        self.notice(use.request)
        request = self.say("delegation", use.request) if use.request else None
        argument = keepable(use.argument, _ARGUMENT_CHARS) if use.argument else ""
        row = ToolCall(
            session_id="",
            message_id=request.message_id if request else self._record_id or self._claim_id(f"{tool} {argument}"),
            position=0,
            timestamp=self.now,
            tool=tool[:100],
            action=use.action,
            argument=argument,
            added_lines=use.added_lines,
            removed_lines=use.removed_lines,
        )
        call = Call(row, use, self.cwd)
        if not self._answering_us:
            self.events.append(call)
        self._waiting.setdefault(call_id, []).append(call)
        return call

    def answered(self, call_id: str) -> Call | None:
        """The call that a result belongs to. Where redaction has made ids equal, the oldest that still waits."""
        waiting = self._waiting.get(call_id)
        return waiting.pop(0) if waiting else None

    def result(self, call: Call | None, output: str, *, failed: bool | None = False) -> None:
        """`failed` is what the tool reported, or None if the transcript does not say."""
        self.notice(output)
        if call and _is_ours(call):
            self._recall(output)
            call.row.failed = bool(failed)
            return
        if prompts.OWN_TAG in output:
            output = prompts.unescape_own_tags(output)
            is_file_text = call and not failed and call.use.action in ("read", "search")
            if not is_file_text and _OWN_REFUSAL.search(output):
                self._recall(output)
                self.refusal(call, by_person=False)
                return
            output = prompts.without_elements(output, only=_OWN_CONTEXT)
        message = verdict = None
        if call and call.use.is_command and not failed:
            call = self._writer_of_log(call)
            verdict = outputs.judge(call.use.argument, output, exited_well=failed is False)
        if failed or verdict:
            message = self.say("tool_error", outputs.error_excerpt(output))
        elif call and call.use.action == "delegate":
            message = self.say("report", output)
        if call and not self._answering_us:
            if call.use.is_command and (cause := outputs.ci_failure(call.use.argument, output)):
                # A message that the raw log gave keeps the id that came from it.
                message = message or self._aside("tool_error", redact(cause))
                message.text = keepable(cause, _MESSAGE_CHARS)
            self._keep_reviews(call, output)
            if call.use.note and not failed:
                self._keep_note(call.use.note)
        if call:
            call.row.failed = failed or verdict == "failed"
            call.row.result_message_id = message.message_id if message else call.row.result_message_id

    def refusal(self, call: Call | None, feedback: str = "", *, by_person: bool = True) -> None:
        """A call that was not allowed to run, with what the person typed as they refused it."""
        if call:
            call.row.rejected = True
        if by_person and not (feedback and self.prompt(feedback, "rejection")):
            self.say("interrupt", "[The user refused a tool call]")

    def interrupted(self) -> None:
        self.say("interrupt", "[Turn interrupted]")

    def answers(self, answers: list[str], offered: list[str]) -> None:
        """Answers to the agent's questions. An option that was picked is the model's wording, so it is left out."""
        free = [answer for answer in answers if answer not in offered and not set(answer.split(", ")) <= set(offered)]
        if free:
            self.prompt("\n\n".join(free), "answer")

    def spent(self, model: object, tokens: Tokens | None = None, reply: Hashable = None) -> None:
        """A reply's model and, if they are known, its tokens. `reply` names it where several records report it."""
        name = model[:_MODEL_CHARS] if isinstance(model, str) else ""
        if tokens and any(tokens):
            self.usage.add(object() if reply is None else reply, self._id_scope(), name, tokens)
        elif name:
            self.usage.add(name, self._id_scope(), name, Tokens())

    def notice(self, text: str) -> None:
        """Looks for our own words in what the agent was shown, so that its echo of them is not taken as evidence."""
        if prompts.OWN_TAG in text:
            self._noted.update(notes.own_lines(text))
            self._answering_us |= prompts.OWN_REQUEST in text
            for told in prompts.unescape_own_tags(text).split(f"<{prompts.OWN_TAG}>")[1:]:
                self._recall(html.unescape(told.partition(f"</{prompts.OWN_TAG}>")[0]))

    def demote_prompts(self) -> None:
        """For a session that turns out to have been run by a program: nobody typed its prompts."""
        for event in self.events:
            if isinstance(event, Message) and event.author == "human":
                demote(event)

    def _keep_reviews(self, call: Call, output: str) -> None:
        for point in self._reviews.fetched(call.row.tool, call.use.argument, output):
            text = _opening(point, _REVIEW_CHARS)
            key = letters(text)
            # One poll may show only the start of a comment that another shows whole.
            twin = next((seen for seen in self._comments if seen.startswith(key) or key.startswith(seen)), None)
            if twin is None and len(self._comments) < _MOST_REVIEWS:
                self._comments[key] = self._aside("review", text)
            elif (
                twin and len(key) > len(twin) and text[:_FORK_KEY_CHARS] == self._comments[twin].text[:_FORK_KEY_CHARS]
            ):
                self._comments[key] = self._comments.pop(twin)
                self._comments[key].text = text

    def _keep_note(self, lines: list[str]) -> None:
        # Redacted while whole, since a key's other lines are not recognised without its first.
        whole = keepable(self._without_recalled("\n".join(lines)), _MESSAGE_CHARS).split("\n")
        fresh = [line for line in whole if line.strip() not in self._noted]
        self._noted.update(map(str.strip, fresh))
        if letters(text := "\n".join(fresh)):
            self._aside("note", _opening(text, notes.NOTE_CHARS))

    def _aside(self, via: Via, text: str) -> Message:
        """A message drawn from a call. It never takes its record's id, so it moves no other message's."""
        content = content_id(self._id_scope(), self._record_id or "", via, text)
        self._ids[content] += 1
        message = Message(
            session_id="",
            message_id=f"{DERIVED}{content}-{self._ids[content]}",
            position=0,
            timestamp=self.now,
            author=AUTHOR_OF[via],
            via=via,
            text=text,
        )
        self.events.append(message)
        return message

    def _writer_of_log(self, call: Call) -> Call:
        """For a call that shows the log of an earlier command, that command. Otherwise the call itself."""
        if call.use.action == "shell":
            self._logs |= dict.fromkeys(logs_written(call.use.argument), call)
            return call
        writer = next((self._logs[path] for path in call.use.paths if path in self._logs), call)
        return call if writer.row.failed or writer.row.result_message_id else writer

    def _recall(self, text: str) -> None:
        self._recalled = (self._recalled + text)[-_RECALLED_CHARS:]

    def _without_recalled(self, text: str) -> str:
        if prompts.OWN_TAG in text:
            text = prompts.unescape_own_tags(text)
            text = "" if prompts.OWN_REQUEST in text else prompts.without_elements(text, only=prompts.OWN_ELEMENT)
        if not self._recalled:
            return text
        return _SENTENCE.sub(
            lambda sentence: "" if sentence[0].strip(' -*>"') in self._recalled else sentence[0],
            cut_middle(text, 2 * _MESSAGE_CHARS),
        )

    def _id_scope(self) -> str:
        return self.scope or (self.now.isoformat() if self.now else self.session_id)

    def _claim_id(self, text: str) -> str:
        if self._record_id and self._record_id not in self._ids:
            self._ids[self._record_id] = 1
            return self._record_id
        # Only the start, which is the same in a copy that is kept briefly.
        content = content_id(self._id_scope(), self._record_id or "", text[:80])
        self._ids[content] += 1
        return DERIVED + content + (f"-{self._ids[content]}" if self._ids[content] > 1 else "")


def demote(message: Message) -> None:
    message.author, message.via, message.text = "harness", "injected", keepable(message.text, _INJECTED_CHARS)


def _is_ours(call: Call) -> bool:
    """Whether it asks memory-pipeline itself, as a tool or at the command line."""
    return bool(_OWN_TOOL.search(call.row.tool) or (call.use.is_command and _OWN_COMMAND.match(call.row.argument)))


def keepable(text: str, limit: int) -> str:
    """Redacted and within the limit. Redaction comes before the cut, which could leave half a key unrecognised."""
    if len(text) <= limit:
        return redact(text).strip()
    return redact(cut_middle(redact(cut_middle(text, limit + 8000)), limit)).strip()


def _opening(text: str, limit: int) -> str:
    text = redact(text).strip()
    return text if len(text) <= limit else text[: limit - 1].rsplit(" ", 1)[0] + "…"


def parse_time(time: str | float | datetime) -> datetime | None:
    """Naive UTC, from ISO text or from seconds or milliseconds since 1970."""
    try:
        if isinstance(time, str):
            if time[-1] == "Z":
                return datetime.fromisoformat(time[:-1]).replace(tzinfo=None)
            time = datetime.fromisoformat(time)
        elif not isinstance(time, datetime):
            time = datetime.fromtimestamp(time / 1000 if time > 1e11 else time, UTC)
        return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
    except (ValueError, OverflowError, OSError):
        return None
