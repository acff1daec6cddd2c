"""Serves the tools over standard input and output."""

import functools
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from memory_pipeline.agents.server.tools import Tools
from memory_pipeline.agents.setup.layouts import NAME
from memory_pipeline.errors import UserError
from memory_pipeline.text.words import one_line

_INSTRUCTIONS = (
    "This repository's reviewed memory: the team's rules, decisions, pitfalls and past work. Call recall before "
    "researching or choosing an approach, and why before rewriting another's code."
)
# The SDK runs each call in a thread, and all of them share the process's one connection to the log.
_ONE_AT_A_TIME = threading.Lock()


def serve(*, exchange: bool) -> None:
    tools = Tools()
    server = MCPServer(NAME, instructions=_INSTRUCTIONS, version=version(NAME), log_level="WARNING")
    reading: tuple[Callable[..., str], ...] = (tools.recall, tools.why, tools.sql)
    writing: tuple[Callable[..., str], ...] = (tools.propose, tools.flag, tools.claim, tools.allow_undo)
    if exchange:
        writing += (tools.exchange,)
    for tool in reading + writing:
        hints = ToolAnnotations(read_only_hint=tool in reading, destructive_hint=False, open_world_hint=False)
        description = one_line(tool.__doc__ or "")
        server.add_tool(_explaining(tool), description=description, annotations=hints, structured_output=False)

    stopping = threading.Event()
    preparing = threading.Thread(target=_prepare, args=(tools, stopping))
    preparing.start()
    try:
        server.run()
    finally:
        stopping.set()


def _explaining(tool: Callable[..., str]) -> Callable[..., str]:
    """The SDK hides the message of any other exception from the agent."""

    @functools.wraps(tool)
    def call(**arguments: Any) -> str:
        try:
            with _ONE_AT_A_TIME:
                return tool(**arguments)
        except (UserError, OSError) as error:
            raise ToolError(str(error)) from error

    return call


def _prepare(tools: Tools, stopping: threading.Event) -> None:
    """Loads the encoder and encodes the memories while the agent is still reading its prompt."""
    with suppress(UserError):  # The first call meets the same fault, and reports it.
        if tools.project.state.is_dir():
            tools.recaller.prepare(stopping.is_set)
