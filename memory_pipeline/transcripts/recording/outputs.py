"""What is kept of a tool's output: whether it reports an error or a failure, and the lines that say which."""

import re
from itertools import islice, pairwise
from typing import Literal

import re2

from memory_pipeline.text.shell import Command, commands
from memory_pipeline.text.words import cut_middle
from memory_pipeline.transcripts.recording.shell_files import LONGEST_COMMAND, fetches_logs, only_shows
from memory_pipeline.transcripts.redaction import redact

EXCERPT_CHARS = 3000
_SCANNED_CHARS = 200_000
_LINE_CHARS = 400
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_CI_PREFIX = re.compile(r"^(?:[^\t\n]*\t[^\t\n]*\t|\d+[:-])?\ufeff?\d{4}-\d\d-\d\dT[\d:]{8}\.\d{7}Z ?", re.M)
_CI_MARKUP = re.compile(r"\^\[\[[0-9;]*m|##\[(?:error|group|endgroup)\]")
_CI_ERROR = "##[error]"

_SHELL_ERRORS = (
    r"^[^\s:]*(?:: ?[^\n:]*){1,3}: (?:[Nn]o such file or directory|[Pp]ermission denied|command not found)",
    r"^[^\s:]*(?::\d+)?: (?:command not found|no matches found|[Nn]o such file or directory)",
    r"^\w+: (?:(?:invalid|illegal|unrecognized) option|regex parse error|parse error|error\b|-e expression|\d+: \")",
)
_DIAGNOSTICS = (
    r"^(?:\[[^\]\n]*\] +|\S+: +)?[\w./@-]+\.\w+(?::\d+:\d+:? |\(\d+,\d+\): |:\d+: (?:error|warning))",
    r"^(?:\[[^\]\n]*\] +)?\s*(?:--- FAIL|FAIL\b|FAILED |\(fail\)|panic: |fatal: |npm (?:ERR!|error)|ERR_PNPM|ERROR\b)",
    r"^error(?:\[\w+\]| TS\d+)?: ",
    r"^\s*(?:Error: |Traceback \(most recent|[A-Z]\w+(?:Error|Exception): |\d+:\d+ +error )",
    r"^(?:make(?:\[\d+\])?: \*\*\*|unknown (?:flag|command|option)|- hook id: |\[ERROR\] |Would reformat)",
    r"^[A-Z]{1,5}\d{3,4} [A-Z`\[]|^ *--> \S+:\d+|rust-clippy/\S+#|implied by .-D|^\S* *(?:×|✖) ",
)
_VERDICTS = (
    r"(?:^|[,.:|(=] ?|  )[1-9]\d* (?:tests? |specs? )?(?:fail(?:ed|ing|ures?)?|errors?)"
    r"(?:$|[,;.)]| in | [|=]| \(\d+\))",
    r"\bFound [1-9]\d* errors?(?:\.|$| in )|: error TS\d|\b(?:Failures|Errors|Failed): +[1-9]",
    r"^(?:\S+: )?\s*(?:--- FAIL|FAIL\b|\(fail\))|^E   ",
    r"^[^\n\"']*\b(?i:exit(?:ed with)?[ _](?:code|status))[:= ]+[1-9]\d*\W*$",
)
_OPTIONS = re2.Options()
_OPTIONS.max_mem = 64 << 20  # Or the automaton is rebuilt again and again.
_OPTIONS.encoding = re2.Options.Encoding.LATIN1
_SHELL_ERROR, _VERDICT, _ANY_ERROR = (
    re2.compile(f"(?m){'|'.join(patterns)}".encode(), _OPTIONS)
    for patterns in (_SHELL_ERRORS, _VERDICTS, _SHELL_ERRORS + _DIAGNOSTICS + _VERDICTS)
)
_CLOSING_LINES = 4
_TROUBLE = re.compile(
    r"(?<![\w/.`'\"-])(?:(?i:errors?|fail(?:ed|ures?|s)?|fatal|panicked|aborted|denied|refused|rejected|forbidden"
    r"|unauthorized|invalid|cannot|can't|could ?n[o']t|unable to|not (?:found|permitted|recognized|installed)|no such"
    r"|does not exist|timed out|unrecognized|segmentation fault)|[Uu]nknown [a-z]+"
    r"|[\w.]+(?:Error|Exception)(?=:)|[❌✗✘])"
    r"(?![\w/`'\"=-]|\.\w)"
)
_DENIED_TROUBLE = re.compile(r"(?i)\b(?:0|no|without|zero) (?:\w+ )?(?:err|fail)\w*|(?:err|fail)\w*\W{1,3}(?:0|none)\b")
# Lines of a diff, a search, a log of commits, data, a passing test or a warning: they mention trouble and mean none.
_MENTION = re.compile(
    r"\s*(?:[-+*#>{|\"✓✔]|//|\[\{|\d+[:\t-]|\S+[:-]\d+[:-](?!\d)|[0-9a-f]{7,40} |\[\S+ [0-9a-f]{7,}\]|\(pass\)|ok\b)"
    r"|.*(?:\b(?i:warn(?:ing)?)\b|\bINFO\b|\bDEBUG\b|\bPASS(?:ED)?\b|\t)"
)
_SUCCESS = re.compile(r"\b[1-9]\d* pass(?:ing)?\b|^ok\b|^PASS$|(?i:\bpassed\b|\bsuccess(?:ful(?:ly)?)?\b)|Finished ")
_WARNING = re.compile(rb"(?i)^(?!error)(?:.*\bwarn(?:ing)?[: ]|.*\(0 errors|--> |rust-clippy)")
_STATUS = re.compile(r"\$\?|\$\{?(?i:pipestatus)(?:\[\d\])?\}?")
_SHELLS = ("sh", "bash", "zsh", "dash", "(eval)", "bfs", "ugrep")
"""With the programs that Claude Code's shell runs in place of `find` and `grep`."""


def judge(line: str, output: str, *, exited_well: bool) -> Literal["failed", "complained"] | None:
    """How a command line that reported no failure fared. It `exited_well`, or else its exit status is unknown.

    An exit status speaks only for the commands that nothing but `&&` follows. The others are judged by their output.
    """
    text = _plain(output).replace("\r\n", "\n")
    data = text.encode(errors="replace")
    closing = [row[:_LINE_CHARS] for row in text[-4000:].split("\n") if row.strip()][-_CLOSING_LINES:]
    has_error = bool(_ANY_ERROR.search(data))
    if not (has_error or _STATUS.search(line) or any(map(_TROUBLE.search, closing))):
        return None  # Most calls end here, before the dearer work of splitting the line.
    run = commands(line[:LONGEST_COMMAND])
    if has_error and _shell_objects(run, data):
        return "failed"
    working = [index for index, command in enumerate(run) if not only_shows(command)]
    if not working:
        is_brief = len(closing) <= 2 and any(command.program in ("git", "gh") for command in run)
        is_hidden = not exited_well or _hides_status(run)
        if is_brief and is_hidden and any(_complains(row, line) for row in closing):
            return "failed"
        return "complained" if has_error and any(map(fetches_logs, run)) else None
    if not exited_well or _hides_status(run[working[0] :]):
        ends_in_own_words = not any(map(_prints_files, run[working[-1] + 1 :]))
        if _echoes_failure(run, text) or _VERDICT.search(data) or _error_stands(data):
            return "failed"
        if ends_in_own_words and _ends_badly(closing, line):
            return "failed"
    return "complained" if has_error else None


def _hides_status(run: list[Command]) -> bool:
    return run[-1].ended_by == "&" or any(command.ended_by != "&&" for command in run[:-1])


def _prints_files(command: Command) -> bool:
    """Whether a command that only shows text brings in some of its own. A log is the output of what ran before."""
    if command.piped or command.program in ("echo", "printf", "true", "sleep"):
        return False
    return not any(word.endswith((".log", ".out")) or word.startswith("/tmp/") for word in command.operands)


def _shell_objects(run: list[Command], data: bytes) -> bool:
    """Whether the shell or one of these programs says so under its own name. A file that is shown may quote others."""
    names = {*_SHELLS, *(command.program for command in run)}
    speakers = (match.group().decode(errors="replace").partition(":")[0] for match in _SHELL_ERROR.finditer(data))
    return any(speaker.rpartition("/")[2] in names for speaker in speakers)


def _echoes_failure(run: list[Command], text: str) -> bool:
    """Whether something like `echo "status $?"` printed a number other than zero."""
    for before, command in pairwise(run):
        pieces = _STATUS.split(" ".join(command.words[1:])[:_LINE_CHARS], maxsplit=1)
        if command.program == "echo" and len(pieces) == 2 and (before.piped or not only_shows(before)):
            opening, ending = map(re.escape, pieces)
            if re.search(rf"(?m)^{opening}[1-9]\d{{0,2}}{ending}$", text):
                return True
    return False


def _error_stands(data: bytes) -> bool:
    """Whether there is a diagnostic that is no warning, and is not just what a test logged on its way to passing."""
    for match in islice(_ANY_ERROR.finditer(data), 200):
        row = data[match.start() : match.end() + _LINE_CHARS].lstrip().partition(b"\n")[0]
        is_logged = row.startswith((b"ERROR", b"Error", b"[ERROR"))
        if not _WARNING.search(row) and not (is_logged and _SUCCESS.search(data[-400:].decode(errors="replace"))):
            return True
    return False


def _ends_badly(closing: list[str], line: str) -> bool:
    """Whether the last of the closing lines to give a verdict gives a bad one."""
    for row in reversed(closing):
        if _complains(row, line):
            return True
        if _SUCCESS.search(row):
            break
    return False


def _complains(row: str, line: str) -> bool:
    is_own = row.strip() not in line and not _MENTION.match(row)
    # A program's complaint is a short clause, or opens one. Prose has the same words anywhere in a long sentence.
    clauses = (clause.split() for clause in re.split("(?<=:) ", _DENIED_TROUBLE.sub("", row))[:4])
    return is_own and any(_TROUBLE.search(" ".join(words if len(words) <= 8 else words[:3])) for words in clauses)


def ci_failure(line: str, output: str) -> str:
    """The excerpt of a CI log that shows a failure: its failed steps, without each line's job, step and time."""
    if "log" not in line or not any(map(fetches_logs, commands(line[:LONGEST_COMMAND]))):
        return ""
    text, prefixes = _CI_PREFIX.subn("", output)
    if not prefixes:
        return ""
    if is_marked := _CI_ERROR in text:
        start = text.rfind("##[group]Run ", 0, text.find(_CI_ERROR))
        end = text.find("\n", text.rfind(_CI_ERROR))
        text = text[max(start, 0) : end if end > 0 else None]
    text = _CI_MARKUP.sub("", _plain(text)).replace("\r\n", "\n")
    return error_excerpt(text) if is_marked or _ANY_ERROR.search(text.encode(errors="replace")) else ""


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
