"""Makes text fit to be a memory, and a folder name fit to be a region."""

import os
import posixpath
import re
import unicodedata
from pathlib import Path

from memory_pipeline.errors import UserError
from memory_pipeline.repo.instruction_files import real_path
from memory_pipeline.text.words import one_line
from memory_pipeline.transcripts.redaction import redact

MAX_TEXT = 2000
MAX_PATH = 1000
# Characters that show nothing although Unicode files them as letters, marks or symbols.
_BLANK = {0x34F, 0x115F, 0x1160, 0x17B4, 0x17B5, 0x2800, 0x3164, 0xFFA0}
_BLANK |= {*range(0x180B, 0x1810), *range(0xFE00, 0xFE10), *range(0xE0100, 0xE01F0)}


def visible(text: str) -> str:
    """One line, holding only what a reviewer can see."""
    return one_line("".join(character for character in one_line(text) if not _is_hidden(character)))


def checked_text(text: str, what: str = "memory", *, required: bool = True) -> str:
    """`text` as the ledger may hold it: visible, on one line, with no secrets."""
    if len(text) > MAX_TEXT:
        raise UserError(f"The {what} has {len(text):,} characters and the limit is {MAX_TEXT:,}. Shorten it.")
    text = redact(visible(text))
    if required and not text:
        raise UserError(f"The {what} is empty. Say it in a few words.")
    return text


def checked_region(root: Path, region: str) -> str:
    """The repository-relative form of a folder that a person named. A file stands for its folder.

    The folder need not exist: it may be on another branch.
    """
    if len(region) > MAX_PATH or not region.isprintable():
        raise UserError("The region is not the name of a folder. Name one in the repository, or . for all of it.")
    relative = real_path(root, region.strip().replace("\\", "/"))
    if relative is None:
        raise UserError(f"The region {region!r} is outside the repository. Name a folder in it, or . for all of it.")
    return posixpath.dirname(relative) if os.path.isfile(root / relative) else "" if relative == "." else relative


def files_named(root: Path, text: str, region: str) -> list[str]:
    """The files of the checkout that `text` names, from the root or from its region."""
    names = [name.rstrip(".") for name in re.findall(r"[\w.-]+(?:/[\w.-]+)*", text) if "." in name or "/" in name]
    paths = (posixpath.join(folder, name) for name in names if ".." not in name for folder in (region, ""))
    return list(dict.fromkeys(posixpath.normpath(path) for path in paths if os.path.isfile(root / path)))


def _is_hidden(character: str) -> bool:
    return unicodedata.category(character) in ("Cc", "Cf", "Co", "Cs") or ord(character) in _BLANK
