"""What of a session may leave. Each text is built anew from the pieces allowed here; all else becomes `LEFT_OUT`."""

import re
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from memory_pipeline.miners.pitfalls.signatures import Fault, faults
from memory_pipeline.repo.tree import Tree
from memory_pipeline.store.tables.sessions import Message, ToolCall
from memory_pipeline.text.programs import head, only_looks
from memory_pipeline.text.shell import Command, commands
from memory_pipeline.transcripts.recording.tools import describe

LEFT_OUT = "[…]"
_NAME = re.compile(r"[\w./~*+-][\w./~*+:-]{0,199}|@[\w./-]{1,99}")
_OPTION = re.compile(r"-[A-Za-z]{1,12}|--[a-z][a-z0-9-]{0,40}|--?\d{0,4}")
_SWITCH = re.compile(r"\d|true|false")
_PRINTERS = frozenset({"echo", "printf", "yes"})
_SCRIPTED = re.compile(r"\b(?:sed|awk|jq)\b")
_TOKEN = re.compile(r"[\w@./+\\-]*\w|[^\x00-\x7f×✖‘’“”]+")
_FENCE = re.compile(r"[\s>*+\d.)-]*(`{3,}(?=[^`]*$)|~{3,}|<{7}(?= SEARCH))")
_SPAN = re.compile(r"(`+)(.+?)\1")
_NAMING = re.compile(r"[\w./~*@:<>$\[\]-]+(?:\(\))?(?: [\w./~*@:<>$&-]+){0,7}")
_NOT_PROSE = re.compile(r"^(?: {4}|\t)(?!\s*(?:[-*+]|\d+\.) )|^\s*(?:>|@@|\d+\s*[→|:\t]|[+-][^\s-])|[={}]|;$|\S,\S+,\S")
# The words in which tools report faults. They say nothing of what a file holds.
_FAULT_WORDS = frozenset(
    """a access an and any are argument arguments as bash be blocking build but by can cannot code command
    compile contain could couldn defined denied did dir directory does e env environment err error errors
    exception exec executable exist failed fatal file files find fix flag following for found hook id ignored
    illegal implied in invalid is issues key keyerror line load locate make match missing module
    modulenotfounderror must named no not npm of one open option or package panic path paths pathspec permission
    pretooluse provided read reading recipe recognized reformat required requires resolve rule run script set sh
    spawn style subcommand such t target task term the to tool_use_error unable undefined unexpected unknown
    unrecognized variable violation warning would your zsh .gitignore -d""".split()
)


def allowed(events: list[Message | ToolCall], tracked: Tree) -> list[Message | ToolCall]:
    """The events in the same order, holding only what may leave. Nothing leaves of a review comment or a note."""
    events = [event for event in events if isinstance(event, ToolCall) or event.via not in ("review", "note")]
    calls = {id(event): _call(event, tracked) for event in events if isinstance(event, ToolCall)}
    by_result = {event.result_message_id: event for event in events if isinstance(event, ToolCall)}

    programs = {command.words[0] for call in calls.values() if _is_command(call) for command in commands(call.argument)}

    def text_of(message: Message) -> str:
        if message.author == "human":
            return "\n".join(_unfenced(message.text))
        if message.author == "agent":
            return "\n".join(_once(_prose(line, programs) for line in _unfenced(message.text)))
        if message.via == "tool_error" and (call := by_result.get(message.message_id)):
            return _error(message.text, call, calls[id(call)], tracked)
        is_notice = message.via == "interrupt" and re.fullmatch(r"\[[A-Za-z ]{1,60}\]", message.text)
        return message.text if is_notice else ""

    return [
        calls[id(event)] if isinstance(event, ToolCall) else replace(event, text=text_of(event).strip() or LEFT_OUT)
        for event in events
    ]


def _unfenced(text: str) -> Iterator[str]:
    # Past a cut, there is no telling whether a fence opens or closes.
    start = text.partition(LEFT_OUT)[0]
    closing = ""
    for line in (start if "```" in text or "~~~" in text else text).split("\n"):
        if closing:
            if re.fullmatch(rf"[\s>]*{closing}{closing[0]}*(?: REPLACE)?\s*", line):
                closing = ""
        elif fence := _FENCE.match(line):
            closing = fence[1].replace("<", ">")
            yield LEFT_OUT
        else:
            yield line


def _prose(line: str, programs: set[str]) -> str:
    """A line of sentences. Code within it leaves if it is a name or a short command."""
    if _NOT_PROSE.search(_SPAN.sub("code", line)):
        return LEFT_OUT

    def kept(span: re.Match[str]) -> str:
        words = span[2].split()
        is_name_or_command = len(words) < 2 or words[0] in programs or " " in head(words)
        return span[0] if _NAMING.fullmatch(span[2]) and is_name_or_command else LEFT_OUT

    return _SPAN.sub(kept, line)


def _is_command(call: ToolCall) -> bool:
    return call.action == "shell" or describe(call.tool, {}).is_command


def _call(call: ToolCall, tracked: Tree) -> ToolCall:
    if not _is_command(call):
        is_title_or_pattern = call.action in ("search", "delegate") and "\n" not in call.argument
        return replace(call, argument=call.argument if is_title_or_pattern else "")
    # A piece of a script can be mistaken for a file's name.
    unsure = _SCRIPTED.search(call.argument) or LEFT_OUT in call.argument
    paths = [
        path
        for path in call.paths
        if tracked.holds(path) or (_NAME.fullmatch(path) and (not unsure or path.rpartition("/")[0] in tracked.folders))
    ]
    pieces, folder = [], ""
    for command in commands(_opening(call.argument)):
        if command.folder != folder:
            folder = command.folder
            pieces += ["&&", "cd", folder if _NAME.fullmatch(folder) else LEFT_OUT]
        words = _words(command, paths, tracked, is_search=call.action == "search")
        pieces += ["|" if command.piped else "&&", *_once(words)]
    return replace(call, argument=" ".join(pieces[1:]), paths=paths)


def _opening(script: str) -> str:
    """Up to the first line that opens a here-document or a long string. What follows may be text and not commands."""
    lines = script.partition(LEFT_OUT)[0].replace("\\\n", " ").split("\n")
    opens = (
        number
        for number, line in enumerate(lines, 1)
        if "<<" in line or re.search("['\"`]|[({]\\s*$", re.sub(r"""\\.|'[^']*'|"(?:[^"\\]|\\.)*\"""", "", line))
    )
    return "\n".join(lines[: next(opens, None)])


def _words(command: Command, paths: list[str], tracked: Tree, *, is_search: bool) -> Iterator[str]:
    for name, _, value in (setting.partition("=") for setting in command.env):
        yield f"{name}={value if _SWITCH.fullmatch(value) else LEFT_OUT}"
    yield command.words[0] if _NAME.fullmatch(command.words[0]) else LEFT_OUT
    program = command.program
    # What follows a subcommand names a task, a package or a branch.
    takes_names = is_search or (" " in head(command.words) and not command.writes)
    for word in command.words[1:]:
        option, equals, value = word.partition("=")
        if program in _PRINTERS:
            yield LEFT_OUT
        elif _OPTION.fullmatch(option):
            yield option + equals + (value if not value or _SWITCH.fullmatch(value) else LEFT_OUT)
            takes_names &= is_search or option not in ("-c", "-e", "--eval")
        elif _NAME.fullmatch(word) and (takes_names or _is_file(word, command.folder, paths, tracked)):
            yield word
            if word in _PRINTERS or _SCRIPTED.fullmatch(word) or word in ("config", "set"):
                program, takes_names = word, False
        else:
            yield LEFT_OUT
    for file in command.writes:
        yield f"> {file if _NAME.fullmatch(file) else LEFT_OUT}"


def _error(output: str, call: ToolCall, sent: ToolCall, tracked: Tree) -> str:
    """The lines in which miners see a fault, with only the fault's name, files and the usual words of such lines."""
    if call.action in ("delegate", "web", "other"):
        return ""
    command = call.argument if _is_command(call) else ""
    shows_files = any(map(_shows_files, commands(command)))
    names = set(_TOKEN.findall(sent.argument))
    withheld = set(_TOKEN.findall(command.partition("\n")[2]))  # The shell may run words of a here-document.
    lines = []
    for fault in faults(command, output, call.paths):
        lines.append(fault.line)
        if not shows_files:
            names |= set(_TOKEN.findall(_named_by(fault))) - withheld
        if fault.signature.startswith("ignored:"):
            lines.append(fault.signature.removeprefix("ignored:"))
        elif fault.signature.startswith("lint:lint/"):
            lines.append("×")  # How Biome marks a finding as an error.

    def kept(token: re.Match[str]) -> str:
        word = token[0]
        if word in names or word.lower() in _FAULT_WORDS or _is_file(word, "", sent.paths, tracked):
            return word
        return "0" if word.isdigit() else LEFT_OUT

    masked = (_TOKEN.sub(kept, line) for line in dict.fromkeys(lines))
    return "\n".join(re.sub(r"\[…\](?:[^\w\s]*\s?[^\w\s]*\[…\])+", LEFT_OUT, line) for line in masked)


def _named_by(fault: Fault) -> str:
    kind, _, subject = fault.signature.partition(":")
    # A shell that runs a file quotes the word of it that it stumbled on.
    if kind == "error" or (
        kind == "tool" and re.match(r"(?!(?:\S*/)?(?:ba|z)?sh:|\(eval)\S+:(?: line | )?\d", fault.line)
    ):
        return ""
    return f"{subject} {fault.file}"


def _shows_files(command: Command) -> bool:
    silent = command.program in ("echo", "ls", "pwd", "true", "which", "sleep") or command.piped
    return command.words[0] in ("source", ".") or (only_looks(command) and not silent)


def _is_file(word: str, folder: str, paths: list[str], tracked: Tree) -> bool:
    path = word.removeprefix("./").rstrip("/")
    ends = [path, f"{folder}/{path}"]
    if path.startswith("/"):
        ends += [path[slash.end() :] for slash in re.finditer("/", path)]
    return word in (".", "./...") or any(end in paths or tracked.holds(end) for end in ends)


def _once(pieces: Iterable[str]) -> Iterator[str]:
    """With each run of `LEFT_OUT` as one."""
    last = ""
    for piece in pieces:
        if piece != LEFT_OUT or last != LEFT_OUT:
            yield piece
        last = piece
