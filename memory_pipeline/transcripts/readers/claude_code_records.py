"""The fields of Claude Code's records that are read. Decoding skips all others, which is what makes it fast."""

from typing import Any

import msgspec


class Block(msgspec.Struct, gc=False):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    input: Any = None
    tool_use_id: str = ""
    content: Any = None
    is_error: bool | None = None


class Body(msgspec.Struct, gc=False):
    content: str | list[Block] | None = None
    id: Any = None
    model: Any = None
    usage: Any = None


class Origin(msgspec.Struct, gc=False):
    kind: str = "human"


class Attachment(msgspec.Struct, rename="camel", gc=False):
    type: str = ""
    command_mode: str = "prompt"
    prompt: Any = None
    content: msgspec.Raw = msgspec.Raw()
    origin: Origin | None = None
    is_meta: bool | None = None


class Progress(msgspec.Struct, rename="camel", gc=False):
    type: str = ""
    agent_id: str = ""
    message: "Record | str | None" = None


class Record(msgspec.Struct, rename="camel", gc=False):
    type: str = ""
    uuid: str | None = None
    parent_uuid: str | None = None
    session_id: str | None = None
    agent_id: str | None = None
    timestamp: str | float | None = None
    cwd: str | None = None
    git_branch: str | None = None
    entrypoint: str | None = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    is_visible_in_transcript_only: bool | None = None
    is_api_error_message: bool | None = None
    prompt_source: str | None = None
    origin: Origin | None = None
    message: Body | str | None = None
    tool_use_result: msgspec.Raw = msgspec.Raw()
    tool_denial_kind: str | None = None
    attachment: Attachment | None = None
    operation: str | None = None
    content: Any = None
    data: Progress | str | list[Any] | None = None
    parent_call: str | None = msgspec.field(name="parentToolUseID", default=None)


class Details(msgspec.Struct, rename="camel"):
    agent_id: str | None = None
    answers: dict[str, Any] = {}
    questions: Any = None
