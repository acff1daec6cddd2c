"""What is kept of a tool's output: whether it reports an error, and the lines that say which."""

import re

import re2

from memory_pipeline.sources.redaction import redact
from memory_pipeline.text.words import cut_middle

EXCERPT_CHARS = 3000
_SCANNED_CHARS = 200_000
_LINE_CHARS = 400
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")

# A pipe or `|| true` hides the exit code, so these are taken as errors whatever it was.
_SHELL_ERRORS = (
    r"^[^\s:]*(?:: ?[^\n:]*){1,3}: (?:[Nn]o such file or directory|[Pp]ermission denied|command not found)",
    r"^[^\s:]*(?::\d+)?: (?:command not found|no matches found|[Nn]o such file or directory)",
)
_DIAGNOSTICS = (
    r"^(?:\[[^\]\n]*\] +|\S+: +)?[\w./@-]+\.\w+(?::\d+:\d+:? |\(\d+,\d+\): |:\d+: (?:error|warning))",
    r"^(?:\[[^\]\n]*\] +)?\s*(?:--- FAIL|FAIL\b|FAILED |\(fail\)|panic: |fatal: |npm (?:ERR!|error)|ERR_PNPM|ERROR\b)",
    r"^error(?:\[\w+\]| TS\d+)?: ",
    r"^\s*(?:Error: |Traceback \(most recent|[A-Z]\w+(?:Error|Exception): |\d+:\d+ +error )",
    r"^(?:make(?:\[\d+\])?: \*\*\*|unknown (?:flag|command|option)|- hook id: |\[ERROR\] |Would reformat)",
    r"^[A-Z]{1,5}\d{3,4} \S|^ *--> \S+:\d+|rust-clippy/\S+#|implied by .-D|^\S* *(?:×|✖) ",
)
_OPTIONS = re2.Options()
_OPTIONS.encoding = re2.Options.Encoding.LATIN1
_SHELL_ERROR = re2.compile(f"(?m){'|'.join(_SHELL_ERRORS)}".encode(), _OPTIONS)
_ANY_ERROR = re2.compile(f"(?m){'|'.join(_SHELL_ERRORS + _DIAGNOSTICS)}".encode(), _OPTIONS)


def reports_error(output: str, *, shows_files: bool) -> bool:
    """Whether a command that exited well printed an error. When it shows files, only the shell's own words count."""
    return bool((_SHELL_ERROR if shows_files else _ANY_ERROR).search(_plain(output).encode(errors="replace")))


def error_excerpt(output: str) -> str:
    """About `EXCERPT_CHARS` of the output: its start, its end and the diagnostic lines, each with the one after."""
    text = _plain(output).strip()
    if len(text) <= EXCERPT_CHARS:
        return text
    # Redacted while whole, since a key's other lines are not recognised without its first.
    text = redact(text)
    lines = text.split("\n")
    diagnostic, line_number, end = [], 0, 0
    data = text.encode(errors="replace")
    for match in _ANY_ERROR.finditer(data):
        line_number += data.count(b"\n", end, match.end() - 1)
        end = match.end() - 1
        diagnostic.append(line_number)
        if len(diagnostic) == 50:
            break
    last = len(lines) - 1
    from_both_ends = (number for step in range(40) for number in (last - step, step))
    kept: dict[int, str] = {}
    room = EXCERPT_CHARS
    for number in (0, 1, last, *diagnostic, *(number + 1 for number in diagnostic), *from_both_ends):
        if 0 <= number <= last and number not in kept:
            line = cut_middle(lines[number], _LINE_CHARS if last > 3 else EXCERPT_CHARS // (last + 1) - 1)
            if len(line) >= room:
                break
            kept[number] = line
            room -= len(line) + 1
    return "\n".join(kept[n] if n == 0 or n - 1 in kept else f"[…]\n{kept[n]}" for n in sorted(kept))


def _plain(output: str) -> str:
    text = cut_middle(output, _SCANNED_CHARS)
    return _COLOUR.sub("", text) if "\x1b" in text else text
