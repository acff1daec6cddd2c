"""What an edit adds to an agent's memory or to an instruction file."""

import re
from collections.abc import Iterable

from memory_pipeline.repo.loading import AGENTS
from memory_pipeline.text.markdown import front_matter, front_matter_length

NOTE_CHARS = 1200
OWN_BEGIN, OWN_END = "<!-- memory-pipeline:begin -->", "<!-- memory-pipeline:end -->"
MEMORY_TOOL = re.compile(r"(?:^|[_.-])(?:save|write)_memory$")
_MEMORY_FILE = re.compile(r"/\.(?:claude|codex|gemini|serena)[^/]*/(?:.*/)?(?:agent-)?memor(?:y|ies)/.*\.md$")
_NAMES = tuple(f"/{name}" for agent in AGENTS.values() for names in agent.choices for name in names)
_RULES = [agent.rules for agent in AGENTS.values() if agent.rules]
_INDEX_LINE = re.compile(r"\s*(?:#|(?:[-*] )?\**\[[^\]]*\]\([^)]*\.md\))")
_FIELD = re.compile(r"\s*(?:name|type|metadata|node_type|originSessionId|modified|globs|alwaysApply):")


def holds_notes(path: str) -> bool:
    path = _rooted(path)
    is_rule = any(path.endswith(ending) and f"/{folder}/" in path for folder, ending in _RULES)
    return is_rule or path.endswith(_NAMES) or bool(_MEMORY_FILE.search(path))


def added(path: str, old: str, new: str) -> list[str]:
    """The lines of `new` that are not in `old`. A memory tool has no path."""
    before = set(map(str.strip, _content(old)))
    lines = [line for line in _content(new) if line.strip() and line.strip() not in before]
    if _rooted(path).endswith("/MEMORY.md"):
        return [] if all(map(_INDEX_LINE.match, lines)) else lines
    is_memory = not path or _MEMORY_FILE.search(_rooted(path))
    is_rewrite = sum(map(len, lines)) > NOTE_CHARS * (4 if before else 1)
    return [] if is_rewrite and not is_memory else lines


def own_lines(text: str) -> Iterable[str]:
    """The lines of our block in a file that was shown, without their numbers."""
    block = text.partition(OWN_BEGIN)[2].partition(OWN_END)[0]
    return (re.sub(r"^\s*\d+[→\t]", "", line).strip() for line in block.split("\n"))


def _content(text: str) -> list[str]:
    """Without our block, of which an edit may hold one end only, and without front matter but its description."""
    if OWN_BEGIN in text or OWN_END in text:
        text = (text.partition(OWN_BEGIN)[0] if OWN_BEGIN in text else "") + text.partition(OWN_END)[2]
    lines = text.splitlines()
    if length := front_matter_length(lines):
        lines[:length] = [front_matter(text).get("description", "")]
    return [line.removeprefix("description: ") for line in lines if line != "---" and not _FIELD.match(line)]


def _rooted(path: str) -> str:
    return "/" + path[-1000:].replace("\\", "/")
