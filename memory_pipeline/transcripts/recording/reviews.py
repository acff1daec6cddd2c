"""The code-review comments in what a call fetched, each reduced to its point."""

import html
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from memory_pipeline.text.folding import letters
from memory_pipeline.transcripts.redaction import redact

_SCANNED_CHARS, _BODY_CHARS, _POSTED_CHARS = 1_000_000, 20_000, 200_000
_MOST_BREAKS, _FEWEST_LETTERS, _OPENING_LETTERS = 200, 20, 60
_ON_LINES = re.compile(r"pulls/(?:[^\s/]+/(?:reviews/\d+/)?)?comments(?!/[^\s/]+/re)|reviewThreads|review_?threads")
_ON_WHOLE = re.compile(
    r"pulls/[^\s/]+/reviews\b(?!/)|\b[pm]r view\b[^\n|;]{0,300}(?:comments|[rR]eviews| -c\b)"
    r"|merge_requests/[^\s/]+/(?:notes|discussions)"
)
_TOOL = re.compile(r"(?i)(?=.*(?:pull_?request|merge_?request|_[pm]r_)).*(?:get|list|fetch|read|discussions)")
_POSTS = re.compile(r"\bbody[=:]|--body|--message|\b[pm]r (?:comment|review|note)\b|\"body\": ?\"")
_OBJECT = re.compile(r'\{\s*"')
_PLACE_KEYS = ("path", "file", "diff_hunk", "position", "line")
_REPLY_KEYS = ("in_reply_to_id", "in_reply_to", "replyTo")
_BOT = re.compile(r"(?i)bot\]?$|copilot|codex|coderabbit|^(?:cursor|claude|gemini-code|greptile|github-actions)")
_VIEWED = re.compile(r"^author:\t(.*)\n(?:\w+:\t.*\n)+--\n((?s:.*?))(?:^--$|\Z)", re.M)
_RULE = re.compile(r"^(?:={3,}|-{3,}).*$", re.M)
_LABELS = re.compile(r"(?:\n|(?![Bb]ody:)[\w -]{1,20}[:=].{0,200}\n|\S{1,200}\n)*(?:[Bb]ody:)?")
_FILE = re.compile(r"\w/[\w.-]{1,100}\.\w|\w\.\w{1,8}:\d")
_BADGE = re.compile(r"(?:\*\*)?(?:<sub>){0,2}!\[[^\]\n]{0,20}(?:Badge|critical|high|medium|low)\]\(")
_FOOTER = re.compile(r"Useful\? React with|<!-- (?:DESCRIPTION END|This is an auto-generated)|🤖 Generated with")
_CLUTTER = re.compile(
    r"<details\b.*?(?:</details>|\Z)|<!--.*?(?:-->|\Z)|(`{3,9})suggestion.*?(?:\1|\Z)"
    r"|\[?!\[[^\]\n]{0,99}\]\([^)\n]{0,999}\)(?:\]\([^)\n]{0,999}\))?"
    r"|^\*\*\w+ Severity\*\*$|^_[^\w\s][^\n]{0,99}_$|^\#{1,6} |^>[^\n]*|\[nitpick\]"
    r"|^\[[^\]\n]{0,99}\]\(http\S*$",
    re.S | re.M,
)
_MARKUP = re.compile(
    r"(`[^`\n]*`)|\*\*|</?(?:a|b|br|code|div|em|i|img|p|picture|source|span|strong|sub|sup)\b[^<>]*>",
)
_NO_FINDING = re.compile(
    r"(?i)[@/][\w-]+ (?:please )?(?:re-?)?review\b|/\w+ \w+$|(?:fixed|addressed|done|resolved)(?: in\b|[.:!]| [—-])"
)
_SUMMARY = re.compile(r"(?i)\s*#{1,3} [^\n]{0,40}\b(?:review|overview|summary|walkthrough)\b")


@dataclass(slots=True)
class _Comment:
    body: str
    author: str = ""
    is_on_lines: bool = False
    is_reply: bool = False


class Reviews:
    """Follows one session's calls, to tell reviewers' words from the agent's own."""

    def __init__(self) -> None:
        self._posted = ""
        self._reviewers: set[str] = set()

    def fetched(self, tool: str, command: str, output: str) -> Iterator[str]:
        """`command` is the command line, or an MCP call's arguments."""
        is_tool = tool.startswith("mcp") and bool(re.search("comment|review|discussion", tool + command))
        if not (is_tool or "gh " in command or "glab " in command):
            return
        if _POSTS.search(command):
            self._posted = (self._posted + letters(command.replace("\\n", " ")))[-_POSTED_CHARS:]
        on_lines = bool(_ON_LINES.search(tool if is_tool else command))
        on_whole = bool(_TOOL.match(tool[:200]) and not on_lines if is_tool else _ON_WHOLE.search(command))
        if not (on_lines or on_whole):
            return
        output = output[:_SCANNED_CHARS]
        found = _in_json(output) or list(_in_text(output, is_shaped=on_lines and "body" in command))
        for comment in found:
            is_finding = comment.is_on_lines or not on_whole or _BADGE.match(comment.body)
            if not is_finding and (_BOT.search(comment.author) or _SUMMARY.match(comment.body)):
                continue
            # The agent may have replied in another session, under a login that this one never learns.
            if comment.is_reply and comment.author not in self._reviewers:
                continue
            point = _point(comment.body)
            opening = letters(comment.body[:400])[:_OPENING_LETTERS]
            if len(letters(point)) >= _FEWEST_LETTERS and not _NO_FINDING.match(point) and opening not in self._posted:
                if comment.author and is_finding:
                    self._reviewers.add(comment.author)
                yield point


def _in_json(output: str) -> list[_Comment]:
    """Objects are taken as they close, so a document that was cut short still gives its whole comments."""
    found: list[_Comment] = []

    def take(record: dict[str, Any]) -> Any:
        inner = record.get("comments") or record.get("notes")
        thread = inner.get("nodes") if isinstance(inner, dict) else inner
        if isinstance(thread, list) and {"path", "isResolved", "is_resolved", "individual_note"} & record.keys():
            for number, comment in enumerate(each for each in thread if isinstance(each, _Comment)):
                comment.is_on_lines, comment.is_reply = True, number > 0
        body = record.get("body")
        is_other = record.get("system") or {"title", "comments", "reviews"} & record.keys()
        if not isinstance(body, str) or is_other:
            return record
        author = record.get("user") or record.get("author") or ""
        name = (author.get("login") or author.get("username") or "") if isinstance(author, dict) else author
        on_lines, is_reply = (any(map(record.get, keys)) for keys in (_PLACE_KEYS, _REPLY_KEYS))
        found.append(_Comment(body, str(name), on_lines, is_reply))
        return found[-1]

    decoder, end, breaks = json.JSONDecoder(object_hook=take), 0, 0
    while breaks < _MOST_BREAKS and (start := _OBJECT.search(output, end)):
        try:
            end = decoder.raw_decode(output, start.start())[1]
        except json.JSONDecodeError as error:
            end, breaks = max(error.pos, start.end()), breaks + 1
        except (ValueError, RecursionError):
            break
    return found


def _in_text(output: str, *, is_shaped: bool) -> Iterator[_Comment]:
    """In what `--jq` shaped, a comment is known by its badge, or by a rule and labels that name a file."""
    yield from (_Comment(body, author) for author, body in _VIEWED.findall(output))
    if not is_shaped:
        return
    rules = ["", *_RULE.findall(output)]
    for rule, part in zip(rules, _RULE.split(output), strict=True):
        if starts := [badge.start() for badge in _BADGE.finditer(part)]:
            for start, end in zip(starts, [*starts[1:], None], strict=True):
                # What stands before the next badge on its line belongs to that comment.
                body = part[start:end].rsplit("\n", 1)[0] if end else part[start:]
                line = body.partition("\n")[0]
                yield _Comment(line.replace("\\n", "\n") if "\\n\\n" in line else body, is_on_lines=True)
        elif len(rules) > 1 and (labels := _LABELS.match(part)) and _FILE.search(rule + labels[0]):
            yield _Comment(part[labels.end() :], is_on_lines=True)


def _point(body: str) -> str:
    text = body[:_BODY_CHARS].encode(errors="replace").decode()  # JSON can hold half a character.
    text = _FOOTER.split(redact(text.replace("\r\n", "\n")), maxsplit=1)[0]
    text = html.unescape(_MARKUP.sub(lambda markup: markup[1] or "", _CLUTTER.sub("", text)))
    return "\n".join(line.strip() for line in text.split("\n") if line.strip())
