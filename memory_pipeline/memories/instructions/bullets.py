"""Writes a memory as one list item that is nothing but text."""

import re

from memory_pipeline.memories.cleaning import visible
from memory_pipeline.text.markdown import CODE_SPAN

# Wherever an `@` could start an import. In an address it follows a letter.
_IMPORT = re.compile(r"(?<![^\W_])@[^\s`]*[^\s`.,;:!?)]")
_BLOCK_SYNTAX = re.compile(r"#{1,6}(?: |\Z)|[>]|~~~|[-+*](?: |\Z)|[-_*]{3}|\[[^\]]*\]:")


def bullet(text: str, region: str = "") -> str:
    """`region` is named in front, for a memory that stands in a file with a wider scope than its own."""
    text = visible(text)
    if region and not re.search(rf"(?<![\w/]){re.escape(region)}[/`]", text):
        text = visible(f"In `{region}/`: {text}")
    # Not even in a code span may a comment open or close: not every reader of these files parses Markdown.
    text = text.replace("<!--", "&lt;!--").replace("-->", "--&gt;")
    pieces, position = [], 0
    for span in CODE_SPAN.finditer(text):
        pieces += [_inert(text[position : span.start()]), span[0]]
        position = span.end()
    pieces.append(_inert(text[position:]))
    line = ""
    for piece in filter(None, pieces):
        # Backticks that met would make one longer run, which pairs differently.
        line += f" {piece}" if line.endswith(("`", "\\")) and piece.startswith("`") else piece
    return f"- \\{line}" if _BLOCK_SYNTAX.match(line) else f"- {line}"


def _inert(prose: str) -> str:
    # A stray backtick would pair with one on this line or a later one, and turn code into prose.
    prose = re.sub(r"\\?`", "'", prose).replace("![", "!\\[")
    prose = re.sub(r"\\+(?=[@<])", "", prose)
    pieces = re.split(f"({_IMPORT.pattern})", prose)
    return "".join(
        f"`{piece}`" if index % 2 else re.sub(r"<(?=[A-Za-z/!?])", r"\\<", piece) for index, piece in enumerate(pieces)
    )
