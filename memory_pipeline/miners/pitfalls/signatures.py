"""Recognises faults in a tool's output, and names each so that it has the same name wherever it recurs.

A signature is `kind:subject`. Hooks import this, so it loads nothing but `re`.
"""

import re

from memory_pipeline.miners.pitfalls.lint_formats import lint_findings
from memory_pipeline.text.programs import head, only_looks
from memory_pipeline.text.shell import Command, commands

_MAX_LINES, _MAX_LINE = 400, 400
_RUNS_OWN_CODE = ("go run", "cargo run", "swift run", "dotnet run")
_COLOUR = r"\x1b\[[\d;]*[A-Za-z]"
_OPEN, _CLOSE = "[\"'`‘“]?", "[\"'`’”]?"
_PATH = _OPEN + r"(?P<subject>[\w./@+\\-]+)" + _CLOSE
_NAME = _OPEN + r"(?P<subject>[@\w][\w:./@-]*\w)" + _CLOSE
_VARIABLE = _OPEN + r"\$?(?P<subject>[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+)\b" + _CLOSE
_FLAG = _OPEN + r"(?P<subject>-{0,2}[A-Za-z][\w-]*)"
_DENIAL = r"(?:Hook PreToolUse:\w+ denied|PreToolUse:\w+ hook (?:blocking )?error)"

# The kind, some lower-case text without which the pattern is not even compiled, and the pattern.
_PATTERNS = (
    ("tool", "not found", r"command not found: " + _NAME),
    ("tool", "not found", r"(?:^|: )(?!line )" + _NAME + r": (?:command )?not found$"),
    ("tool", "not recognized", r"(?:^|term )" + _NAME + r" is not recognized as "),
    ("tool", "executable", r"(?:Could not locate executable|[Ee]xecutable not found:?) " + _NAME),
    ("tool", "executable", r"exec: " + _NAME + r": executable file not found"),
    ("tool", "failed to spawn", r"Failed to spawn: " + _NAME),
    ("path", "no such file", r"(?:^|: |access |open |read )" + _PATH + r"(?: for reading)?: [Nn]o such file or dir"),
    ("path", "no such file", r"[Nn]o such file or directory(?::|, \w+) " + _PATH),
    ("path", "does not exist", r"(?:Path|Directory) does not exist: " + _PATH),
    ("path", "not found", r"(?:File|file or directory) not found: " + _PATH),
    ("path", "pathspec", r"fatal: pathspec " + _PATH + r" did not match any files"),
    (
        "flag",
        "",
        r"(?:[Uu]n(?:known|recognized|expected)|[Ii]nvalid|illegal|[Nn]o such) (?:flag|option|argument)s?:? (?:-- )?"
        + _FLAG,
    ),
    ("flag", "not defined", r"flag provided but not defined: " + _FLAG),
    ("task", "script", r"(?:Missing script:|Script not found) " + _NAME),
    ("task", "no rule to make", r"No rule to make target " + _NAME + r"\."),
    ("task", "not found", r"""(?:Command|Task) ["']""" + _NAME + r" not found"),
    ("task", "task", r"(?:no task(?= \S+ found)|how to build task|Could not find task) " + _NAME),
    ("task", "recipe", r"does not contain recipe " + _NAME),
    ("task", "command", r"""(?:[Uu]n(?:known|recognized)|[Nn]o such) (?:sub)?command:? ["'`]""" + _NAME),
    ("module", "module", r"(?:Cannot find module|No module named|no such module) " + _NAME),
    ("module", "package", r"(?:Cannot find package|Failed to resolve entry for package) " + _NAME),
    ("module", "cannot load", r"cannot load such file -- " + _NAME),
    ("variable", "", r"(?:[Ee]rror|ERROR|panic|Exception)\b.{0,60}?[Mm]issing[a-z :]{0,40}" + _VARIABLE),
    ("variable", "", r"(?<!\w)" + _VARIABLE + r"(?: env[a-z ]{0,20})? (?:is |must be )(?:not set|required|set\b)"),
    ("variable", "not", r"(?:[Ee]nvironment variable not (?:found|set):|key not found:) " + _VARIABLE),
    ("variable", "keyerror", r"^(?:E +)?KeyError: " + _VARIABLE),
    ("hook", "hook id", r"^- hook id: " + _NAME),
)
ERROR_LINE = (
    r"(?i)\b(?:error|fatal|cannot|could ?n[o']t|unable to|not found|no such|requires?|fail(?:ed)?|denied|refused"
    r"|unknown|invalid|missing|panic(?:ked)?|timed out)\b|[a-z]error\b|err_"
)
# What a runner adds to any failure, whatever its cause.
_EPILOGUE = (
    r"(?i)(?:task|run|script|build) failed|exit(?:ed)? (?:with )?(?:code|status)|exited \(|\*\*\* \[|ELIFECYCLE"
    r"|\b\d+ (?:\w+ )?(?:errors?|fail)|^\W*(?:warn|pass|ok\b|✓|\$ |failed tests \d)|\.\.\. ?ok$|^\W*\w+\W*$"
)
_CI_PREFIX = r"^(?:[^\t]*\t){0,2}\W?\d{4}-\d\d-\d\dT[\d:.]+Z (?:##\[\w+\])?"
_VARYING = r"(?<![\w.])/\S*/|\b[0-9a-f-]{7,}\b|\d+"
_MAX_GIST = 120


class Fault:
    __slots__ = ("command", "file", "line", "signature")

    def __init__(self, signature: str, line: str, command: Command | None, file: str = "") -> None:
        self.signature = signature
        self.line = line
        """The line of output that shows it."""
        self.command = command
        """The simple command to blame."""
        self.file = file


def signatures(command: str, output: str, paths: list[str] | tuple[str, ...] = ()) -> list[str]:
    """What to look for in `pitfalls.signatures` after a call failed, the most specific first.

    `command` is empty unless it was a shell call. `paths` are the repository-relative paths that the call names.
    """
    found = [fault.signature for fault in faults(command, output, paths)]
    for signature in found[:]:
        if signature.startswith("path:") and "/" in signature:
            parts = signature.removeprefix("path:").split("/")[:-1]
            found += [f"path:{'/'.join(parts[:end])}" for end in range(len(parts), 0, -1)]
    return list(dict.fromkeys(found))


def faults(command: str, output: str, paths: list[str] | tuple[str, ...] = ()) -> list[Fault]:
    """The faults that `output` shows, one for each signature."""
    lines = plain_lines(output)
    text, parts = "\n".join(lines), commands(command)
    doing = [part for part in parts if not only_looks(part)]
    if "PreToolUse" in text and re.match(_DENIAL, text):
        return [Fault(f"blocked:{head(doing[0].words)}", lines[0], doing[0])] if len(doing) == 1 else []
    found = []
    if not parts and len(paths) == 1 and re.match(r"(?:<\w+>)?(?:File does not exist|File not found)", text):
        found.append(Fault(f"path:{paths[0]}", lines[0], None))
    for rule, file, number in lint_findings(lines) if doing else []:
        linter = _blamed(doing, "lint")
        found.append(Fault(f"lint:{rule}", lines[number], linter, file))
    lower = text.lower()
    for kind, needle, pattern in _PATTERNS:
        if needle in lower and (doing or kind in ("path", "tool", "flag")):
            search = re.compile(pattern).search
            for line in lines:
                if (match := search(line)) and (fault := _named(kind, match["subject"], line, parts, doing, paths)):
                    found.append(fault)
    if doing:
        found += _ignored_paths(lines, doing)
    if doing and not found:
        found += _other_error(lines, doing)
    return list({fault.signature: fault for fault in reversed(found)}.values())[::-1]


def plain_lines(output: str) -> list[str]:
    """The lines of some output, without colours or a CI log's prefix."""
    lines = output.splitlines()
    lines = lines if len(lines) <= _MAX_LINES else lines[: _MAX_LINES // 2] + lines[-_MAX_LINES // 2 :]
    return [re.sub(f"{_CI_PREFIX}|{_COLOUR}", "", line[:_MAX_LINE]).strip() for line in lines]


def _named(
    kind: str, subject: str, quote: str, parts: list[Command], doing: list[Command], paths: list[str] | tuple[str, ...]
) -> Fault | None:
    """The fault for a pattern's match, unless the match is about something that the call did not ask for."""
    if kind == "path":
        written = subject.replace("\\", "/").removeprefix("./").rstrip("/.")
        path = next((path for path in paths if f"/{written}".endswith(f"/{path}")), written)
        asked = path in paths or any(written in word for part in parts for word in [*part.words, part.folder])
        inside = path and not path.startswith(("/", "..", "-", ".git/"))
        return Fault(f"path:{path}", quote, None, written) if asked and inside else None
    if kind == "flag":
        # The flags of the program that is being written come and go.
        for part in (part for part in parts if "/" not in part.words[0] and head(part.words) not in _RUNS_OWN_CODE):
            for word in part.words[1:]:
                if word.startswith("-") and (flag := word.partition("=")[0]).lstrip("-") == subject.lstrip("-"):
                    return Fault(f"flag:{head(part.words)} {flag}", quote, part)
        return None
    if kind == "task":
        runner = next((part for part in doing if subject in head(part.words).split()[1:]), None)
        return Fault(f"task:{runner.program} {subject}", quote, runner) if runner else None
    if kind == "hook":
        return Fault(f"hook:{subject}", quote, _blamed(doing, "commit"))
    culprit = next((part for part in parts if part.program == subject), None) or _blamed(doing, subject)
    return Fault(f"{kind}:{subject}", quote, culprit) if culprit else None


def _blamed(doing: list[Command], hint: str) -> Command | None:
    """Output does not say which command of a line wrote it: take one that holds `hint`, else the longest."""
    unpiped = [part for part in doing if not part.piped] or doing
    fallback = [part for part in unpiped if part.program != "git"] or unpiped
    longest = max(reversed(fallback), key=lambda part: len(part.words), default=None)
    return next((part for part in unpiped if hint in head(part.words)), longest)


def _ignored_paths(lines: list[str], doing: list[Command]) -> list[Fault]:
    return [
        Fault(f"ignored:{lines[number + 1]}", lines[number], _blamed(doing, "git add"))
        for number, line in enumerate(lines[:-1])
        if line.startswith("The following paths are ignored by")
    ]


def _other_error(lines: list[str], doing: list[Command]) -> list[Fault]:
    """Any other error, known by the line that states it, less what varies from one time to the next."""
    telling = [line for line in lines if re.search(ERROR_LINE, line) and not re.search(_EPILOGUE, line)]
    # A traceback quotes the code first, and ends on the error.
    line = next(reversed(telling) if "Traceback (most recent call last):" in lines else iter(telling), "")
    gist = " ".join(re.sub(_VARYING, "#", line.lower()).split())[:_MAX_GIST]
    return [Fault(f"error:{gist}", line, _blamed(doing, "\0"))] if line else []
