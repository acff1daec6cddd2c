"""Splits a shell command line into simple commands, without running or expanding anything.

Hooks import this, so it loads nothing but `re`. Any text is accepted: an unclosed quote runs to the end.
"""

import re

_BARE = re.compile(
    r"""(?P<space>[ \t\r]+|\\\r?\n)
      | (?P<redirect>(?:(?<!\S)\d|&)?(?:<<<|<<-?|>>|>\||[<>]&|>(?!\()|<(?!\()))
      | (?P<substitution>[$<>]\()
      | (?P<end>&&|\|\||\|&|[|;&\n()])
      | '(?P<single>[^']*)'?
      | (?P<double>")
      | \\(?P<escaped>[^\w.])
      | (?P<plain>[^ \t\r\n'"\\|;&()<>$]+|.)""",
    re.VERBOSE | re.DOTALL,
)
_QUOTED = re.compile(r"""(?P<double>")|(?P<substitution>\$\()|\\(?P<escaped>["\\$`])|(?P<plain>[^"\\$]+|.)""")
_LINE = re.compile(r"([^\n]*)\n?")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_OPTION_OR_NUMBER = re.compile(r"-|\d[\d.]*[smh]?$")
_KEYWORDS = frozenset({"!", "{", "}", "if", "then", "elif", "else", "fi", "while", "until", "do", "done", "esac"})
_WRAPPERS = frozenset({"env", "sudo", "time", "timeout", "nice", "nohup", "exec"})
_SHELLS = frozenset({"bash", "sh", "zsh", "dash"})
_IN_PLACE = ("-i", "--in-place", "-Ei", "-ri", "-ni")
_MAX_DEPTH = 8


class Command:
    """One simple command."""

    __slots__ = ("ended_by", "env", "folder", "piped", "stdin", "words", "writes")

    def __init__(self) -> None:
        self.words: list[str] = []
        """The program and its arguments, unquoted, without redirections or wrappers such as `env` and `timeout`."""
        self.env: list[str] = []
        """The `NAME=value` words before it."""
        self.folder = ""
        """Where the line's earlier `cd` commands led, as written; empty if there were none."""
        self.piped = False
        """Whether it reads the output of the command before it."""
        self.ended_by = ""
        """The operator or line break after it."""
        self.writes: list[str] = []
        """The files that its output is redirected to."""
        self.stdin = ""
        """Its here-document."""

    @property
    def program(self) -> str:
        """The program's name, without its folder."""
        return self.words[0].rpartition("/")[2]

    @property
    def changes_files(self) -> bool:
        """Whether even a program that only shows files writes here: by a redirection, or as `sed -i`."""
        in_place = self.program == "sed" and any(word.startswith(_IN_PLACE) for word in self.words)
        return in_place or bool(self.writes)

    @property
    def operands(self) -> list[str]:
        """The arguments that do not start with a dash."""
        return [word for word in self.words[1:] if not word.startswith("-")]


def commands(line: str, depth: int = 0) -> list[Command]:
    """The simple commands of `line` in order, those inside `bash -c` included. `cd` only sets the others' `folder`."""
    found: list[Command] = []
    folder = ""
    for command in _Scanner(line).scan(depth):
        _strip_prefixes(command)
        if not command.words:
            continue
        script = _script(command) if depth < _MAX_DEPTH else None
        if command.words[0] in ("cd", "pushd"):
            folder = _joined(folder, next(iter(command.operands), "~"))[-1024:]
            continue
        for simple in [command] if script is None else commands(script, depth + 1):
            simple.folder = _joined(folder, simple.folder)
            found.append(simple)
        if found:
            found[-1].ended_by = command.ended_by
    return found


def _joined(folder: str, step: str) -> str:
    return step if not folder or step.startswith(("/", "~", "$")) else f"{folder}/{step}".removesuffix("/")


def _script(command: Command) -> str | None:
    """What `bash -c` was given to run."""
    if command.program in _SHELLS:
        for option, script in zip(command.words[1:], command.words[2:], strict=False):
            if option.startswith("-") and not option.startswith("--") and option.endswith("c"):
                return script
    return None


def _strip_prefixes(command: Command) -> None:
    wrapped = False
    for index, word in enumerate(command.words):
        if _ASSIGNMENT.match(word):
            command.env.append(word)
        elif word in _WRAPPERS:
            wrapped = True
        elif word not in _KEYWORDS and not (wrapped and _OPTION_OR_NUMBER.match(word)):
            command.words = [] if word in ("for", "case") else command.words[index:]
            return
    command.words = []


class _Scanner:
    def __init__(self, line: str, position: int = 0) -> None:
        self.line = line
        self.position = position
        self.found = [Command()]
        self.pieces: list[str] = []
        self.redirect = ""
        self.awaited: list[tuple[Command, str]] = []
        """Here-documents whose bodies start on the next line, each with its delimiter."""

    def scan(self, depth: int, in_substitution: bool = False) -> list[Command]:
        quoted, open_brackets = False, 0
        while match := (_QUOTED if quoted else _BARE).match(self.line, self.position):
            kind = match.lastgroup or ""
            text, self.position = match[kind], match.end()
            if kind == "double":
                quoted = not quoted
                self.pieces.append("")
            elif kind == "substitution" and depth < _MAX_DEPTH:
                self.pieces.append(self._substitution(match.start(), depth))
            elif kind == "plain" and text.startswith("#") and not self.pieces:
                line_end = self.line.find("\n", match.start())
                self.position = len(self.line) if line_end < 0 else line_end
            elif kind == "space":
                self._end_word()
            elif kind == "redirect":
                self._end_word()
                self.redirect = text
            elif kind == "end":
                open_brackets += (text == "(") - (text == ")")
                if in_substitution and open_brackets < 0:
                    break
                self._end_command(text)
            else:
                self.pieces.append(text)
        self._end_word()
        return self.found

    def _substitution(self, start: int, depth: int) -> str:
        """`$(…)` as written, except that `$(cat <<EOF …)` is its text, which is how agents quote long messages."""
        inner = _Scanner(self.line, self.position)
        first = inner.scan(depth + 1, in_substitution=True)[0]
        self.position = inner.position
        return first.stdin if first.words == ["cat"] and first.stdin else self.line[start : self.position]

    def _end_word(self) -> None:
        if not self.pieces:
            return
        word, command = "".join(self.pieces), self.found[-1]
        if not self.redirect:
            command.words.append(word)
        elif self.redirect.endswith("<<<"):
            command.stdin = word
        elif "<<" in self.redirect:
            self.awaited.append((command, word))
        elif self.redirect.endswith((">", "|")) and not word.startswith("/dev/"):
            command.writes.append(word)
        self.pieces, self.redirect = [], ""

    def _end_command(self, separator: str) -> None:
        self._end_word()
        self.redirect = ""
        if separator == "\n":
            for command, delimiter in self.awaited:
                command.stdin = self._here_document(delimiter)
            self.awaited = []
        if self.found[-1].words:
            self.found[-1].ended_by = separator
            self.found.append(Command())
            self.found[-1].piped = separator in ("|", "|&")
        elif len(self.found) > 1 and self.found[-2].ended_by == ")":
            self.found[-2].ended_by = separator
            self.found[-1].piped = separator in ("|", "|&")

    def _here_document(self, delimiter: str) -> str:
        body = []
        for match in _LINE.finditer(self.line, self.position):
            self.position = match.end()
            if match[1].strip() == delimiter:
                break
            body.append(match[1].removesuffix("\r"))
        return "\n".join(body)
