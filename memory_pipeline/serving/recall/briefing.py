"""Working context: what one hook adds, within a token budget, repeating nothing that the agent has already."""

import time

from memory_pipeline.memories.already_said.by_words import Instructions
from memory_pipeline.serving import hook_log
from memory_pipeline.serving.hook_events import HookEvent
from memory_pipeline.serving.recall.snapshot import Item, Snapshot, setting
from memory_pipeline.text.words import cut_middle

_WRAPPING_TOKENS = 12
_FEWEST_TOKENS = 15
_MOST_REASONING = 300


class Briefing:
    """Offer lines in order of priority; those that no longer fit are left for another time."""

    def __init__(self, db: Snapshot, event: HookEvent) -> None:
        self.log = hook_log.connect(event.state)
        self._event = event
        self._listener = listener(event)
        self.seen = hook_log.seen(self.log, self._listener)
        self._instructions = Instructions(event.root, db.execute("SELECT * FROM instruction_files").fetchall())
        self._budget = int(setting(db, "context_tokens")) - _WRAPPING_TOKENS
        self._spent = 0
        self._sections: dict[str, list[str]] = {}
        self._noted: list[str] = []
        self._injected: list[tuple[str, str]] = []

    def offer_memories(self, heading: str, memories: list[Item], trigger: str, most: int) -> int:
        """Adds up to `most` of them, and says how many."""
        given = 0
        # Bounded, since each one costs a search of the instruction files.
        for memory in [memory for memory in memories if memory.id not in self.seen][: 3 * most]:
            if (
                given < most
                and memory.holds_in(self._event.root)
                and not self._instructions.say(memory.text, memory.region)
                and self.offer(heading, memory.id, memory_line(memory))
            ):
                self._injected.append((memory.id, trigger))
                given += 1
        return given

    def offer(self, heading: str, key: str, line: str, share: float = 1.0) -> bool:
        """Adds the line, unless this session has had it or it would overrun that share of the budget."""
        overhead = 1 + (0 if heading in self._sections else tokens(heading))
        room = int(share * self._budget) - self._spent - overhead
        if not self._spent and tokens(line) > room > _FEWEST_TOKENS:  # Cut short, or it could never be given.
            line = cut_middle(line, int(0.8 * len(line) * room / tokens(line)))
        if key in self.seen or tokens(line) > room:
            return False
        self._spent += tokens(line) + overhead
        self._sections.setdefault(heading, []).append(f"- {line}")
        self.note(key)
        return True

    def postpone(self, memory_ids: list[str]) -> None:
        """Keeps these for the next event that can carry them, in place of any kept before."""
        hook_log.cache(self.log, f"postponed:{self._listener}", "", " ".join(memory_ids))

    def postponed(self) -> list[str]:
        return (hook_log.cached(self.log, f"postponed:{self._listener}", "") or "").split()

    def note(self, key: str) -> None:
        """Remembers something for the rest of the session."""
        if key not in self.seen:
            self.seen.add(key)
            self._noted.append(key)

    def deliver(self) -> str:
        """The text, which is now logged as given."""
        if self._noted:
            with hook_log.transaction(self.log):
                hook_log.mark_seen(self.log, self._listener, self._noted)
                for memory_id, trigger in self._injected:
                    hook_log.record_injections(
                        self.log, self._event.session_id, self._event.agent, [memory_id], trigger
                    )
        return "\n".join(line for heading, lines in self._sections.items() for line in (heading, *lines))


def listener(event: HookEvent) -> str:
    """Whose context this is. A subagent starts with none of its parent's."""
    return hook_log.listener(event.session_id, event.subagent_id)


def tokens(text: str) -> int:
    """An estimate that errs high: code runs to 3.5 characters a token, and Chinese to one."""
    plain = len(text.encode("ascii", "ignore"))
    return int(plain / 3.5) + 1 + len(text) - plain


def memory_line(memory: Item) -> str:
    about = [f"{memory.kind} {memory.id}"]
    if memory.region:
        about.append(f"in {memory.region}/")
    if memory.flagged:
        about.append("flagged as doubtful and awaiting review")
    reason = memory.reasoning if memory.kind == "decision" else ""
    return memory.text + (f" Why: {cut_middle(reason, _MOST_REASONING)}" if reason else "") + f" ({', '.join(about)})"


def task_line(task: Item) -> str:
    return f'{day(task.at)}, asked "{task.text}". {task.reasoning}'


def day(at: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(at)) if at > 0 else "Undated"
