"""Packs items into requests. A request records what its numbers stand for, so that its reply can be read any time."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec

from memory_pipeline.models.prompts import MARKER, Prompt, prompt_hash
from memory_pipeline.models.tasks import Task
from memory_pipeline.text.ids import content_id

_BYTES_PER_TOKEN = 3.8
_FENCE_TOKENS = 6
_EMPTY_REPLY_TOKENS = 10


def estimate_tokens(text: str) -> int:
    return round(len(text.encode()) / _BYTES_PER_TOKEN)


@dataclass(frozen=True)
class Part:
    """What gets one number in a request."""

    values: Mapping[str, object]
    """For the prompt's `item` block."""
    name: str = ""
    """What an answer that points at it resolves to."""


@dataclass(frozen=True)
class Item:
    """What is asked, answered and cached as one. Its parts share a request; items that have a part alike share it."""

    parts: Sequence[Part]
    session_ids: Sequence[str]
    identity: str = ""
    """What its answer is cached under, where that is less than all that it shows."""


class Slot(msgspec.Struct):
    """An item's place in a request."""

    key: str
    numbers: list[int]
    session_ids: list[str]


class Request(msgspec.Struct, kw_only=True):
    request_id: str
    task: str
    prompt_hash: str
    body: dict[str, Any]
    """`messages` and `response_format` for a chat model; `state` and `questions` for Jev."""
    names: list[str]
    """The parts' names, from number 1 on."""
    slots: list[Slot]
    input_tokens: int
    output_tokens: int

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def session_ids(self) -> list[str]:
        return sorted({session_id for slot in self.slots for session_id in slot.session_ids})

    @property
    def text(self) -> str:
        if "messages" in self.body:
            return "\n\n".join(message["content"] for message in self.body["messages"])
        return json.dumps(self.body, ensure_ascii=False, indent=1)


class Packer:
    """The items of one task, rendered and keyed by content. Items that render alike are one."""

    def __init__(self, task: Task[Any], model: str, items: Sequence[Item], shared: Mapping[str, object]) -> None:
        self._task, self._model, self._shared = task, model, shared
        self._prompt, self._prompt_hash = Prompt(task.name), prompt_hash(task.name)
        self._blocks: dict[str, list[tuple[str, str]]] = {}
        self._sessions: dict[str, set[str]] = {}
        self.keys = [self._add(item) for item in items]

    def pack(self, keys: Sequence[str]) -> Iterator[Request]:
        """Requests that hold these items, in their order."""
        room = self._task.request_tokens - estimate_tokens(self._instructions)
        batch: list[str] = []
        shown: set[tuple[str, str]] = set()
        used = 0
        for key in keys:
            blocks = set(self._blocks[key])
            new = blocks - shown
            if batch and new and (used + _size(new) > room or len(shown) + len(new) > self._task.most_items):
                yield self._request(batch)
                batch, shown, used, new = [], set(), 0, blocks
            batch.append(key)
            shown |= new
            used += _size(new)
        if batch:
            yield self._request(batch)

    def halves(self, request: Request) -> list[Request]:
        """Two requests for the items of one; none if it holds a single item."""
        keys = [slot.key for slot in request.slots]
        middle = len(keys) // 2
        return [self._request(keys[:middle]), self._request(keys[middle:])] if middle else []

    def _add(self, item: Item) -> str:
        blocks = [(part.name, self._prompt.render("item", part.values)) for part in item.parts]
        # What all items share, such as the team's past decisions, is left out: it must not make paid answers void.
        content = [item.identity] if item.identity else [text for _, text in blocks]
        key = content_id(self._model, self._prompt_hash, *content, length=24)
        self._blocks.setdefault(key, blocks)
        self._sessions.setdefault(key, set()).update(item.session_ids)
        return key

    @cached_property
    def _instructions(self) -> str:
        return f"{MARKER}\n{self._prompt.render('instructions', self._shared)}"

    def _request(self, keys: Sequence[str]) -> Request:
        blocks = list(dict.fromkeys(block for key in keys for block in self._blocks[key]))
        number_of = {block: number for number, block in enumerate(blocks, start=1)}
        fenced = "\n".join(_fenced(number, text) for (_, text), number in number_of.items())
        body = self._jev_body(fenced, len(blocks)) if self._prompt.questions else self._chat_body(fenced)
        content = json.dumps(body, ensure_ascii=False)
        return Request(
            request_id=content_id(self._model, self._prompt_hash, content, *keys),
            task=self._task.name,
            prompt_hash=self._prompt_hash,
            body=body,
            names=[name for name, _ in blocks],
            slots=[Slot(key, [number_of[b] for b in self._blocks[key]], sorted(self._sessions[key])) for key in keys],
            input_tokens=estimate_tokens(content),
            output_tokens=_EMPTY_REPLY_TOKENS + round(self._task.reply_tokens * len(blocks)),
        )

    def _chat_body(self, fenced: str) -> dict[str, Any]:
        schema = {"name": self._task.name, "strict": True, "schema": self._task.reply.model_json_schema()}
        return {
            "messages": [
                {"role": "system", "content": self._instructions},
                {"role": "user", "content": f"{MARKER}\n{fenced}"},
            ],
            "response_format": {"type": "json_schema", "json_schema": schema},
        }

    def _jev_body(self, fenced: str, count: int) -> dict[str, Any]:
        questions = {
            f"{block}_{number}": {"type": "noul", "instructions": self._prompt.render(block, {"n": number})}
            for number in range(1, count + 1)
            for block in self._prompt.questions
        }
        return {"state": f"{self._instructions}\n{fenced}", "questions": questions}


def _fenced(number: int, text: str) -> str:
    gap = "\n" if "\n" in text else ""
    return f"<item {number}>{gap}{text}{gap}</item>"


def _size(blocks: set[tuple[str, str]]) -> int:
    return sum(estimate_tokens(text) + _FENCE_TOKENS for _, text in blocks)
