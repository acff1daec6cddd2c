"""Reads as much of Markdown as instruction files need: fences, headings, comments and wrapped lines."""

import re
from dataclasses import dataclass

CONFLICT_MARKER = re.compile(r"(<{7}|\|{7}|>{7})(?: .*)?\Z|={7}\Z")
# A code span opens and closes with runs of backticks of the same length.
CODE_SPAN = re.compile(r"(?<![`\\])(`{1,3})(?!`)(.{1,400}?)(?<!`)\1(?!`)")

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*\Z)|~{3,})\s*(\S*)")
_HEADING = re.compile(r" {0,3}#{1,6}\s+(.*)")
_ITEM = re.compile(r"\s*(?:[-*+]|\d{1,3}[.)])\s+(?:\[[ xX]\]\s+)?")
_LINK = re.compile(r"\[([^\]\[]{1,200})\]\(((?:[^()\s]|\([^()\s]{0,80}\)){1,300})\)")


@dataclass(frozen=True)
class Line:
    number: int
    raw: str
    """With its line end, so that the lines of a file add up to the file."""
    role: str
    """prose, heading, code, or other: fences, comments and front matter."""
    heading: str
    language: str = ""

    @property
    def text(self) -> str:
        return self.raw.removeprefix("\ufeff").rstrip()


@dataclass(frozen=True)
class Statement:
    """A list item, table row or paragraph, however it is wrapped, or one line of a shell example."""

    line: int
    last_line: int
    text: str
    heading: str


def read_lines(source: str) -> list[Line]:
    raws = _LINE.findall(source)
    texts = [raw.removeprefix("\ufeff").rstrip() for raw in raws]
    front_matter = front_matter_length(texts)
    lines = []
    fence = language = heading = ""
    in_comment = False
    for index, (raw, text) in enumerate(zip(raws, texts, strict=True)):
        role, marker = "other", _FENCE.match(text)
        if index < front_matter or CONFLICT_MARKER.match(text):
            pass
        elif fence:
            if marker and marker[1].startswith(fence) and not marker[2]:
                fence = language = ""
            else:
                role = "code"
        elif in_comment or text.lstrip().startswith("<!--"):
            in_comment = "-->" not in text
        elif marker:
            fence, language = marker[1], marker[2].lower()
        elif title := _HEADING.match(text):
            role, heading = "heading", title[1]
        else:
            role = "prose"
        lines.append(Line(index + 1, raw, role, heading, language))
    return lines


def front_matter_length(texts: list[str]) -> int:
    return texts.index("---", 1) + 1 if texts[:1] == ["---"] and "---" in texts[1:] else 0


def is_shell(line: Line) -> bool:
    return line.role == "code" and line.language in ("bash", "sh", "shell", "zsh", "console", "")


def statements(lines: list[Line]) -> list[Statement]:
    groups: list[list[Line]] = []
    continues = False
    for line in lines:
        if not any(map(str.isalpha, line.text)) or not (line.role == "prose" or (is_shell(line) and line.language)):
            continues = False
            continue
        stands_alone = line.role == "code" or line.text.lstrip().startswith("|")
        if continues and not stands_alone and not _ITEM.match(line.text):
            groups[-1].append(line)
        else:
            groups.append([line])
        continues = not stands_alone
    return [
        Statement(group[0].number, group[-1].number, " ".join(plain(line.text) for line in group), group[0].heading)
        for group in groups
    ]


def plain(text: str) -> str:
    """Without list markers, bold or table rules. Code spans stay."""
    item = _ITEM.match(text)
    text = _LINK.sub(r"\1 (\2)", text[item.end() if item else 0 :]).replace("**", "")
    return " ".join(text.strip(" \t>|").split())


def link_targets(text: str) -> list[str]:
    return [link[2] for link in _LINK.finditer(CODE_SPAN.sub("code", text))]
