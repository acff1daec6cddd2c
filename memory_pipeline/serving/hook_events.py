"""What a hook is told and what it answers, the same for every agent.

Every hook process imports this, so the classes are plain ones: `dataclasses` alone costs more than Python's start.
"""

SESSION_START = "session_start"
PROMPT = "prompt"
BEFORE_TOOL = "before_tool"
AFTER_TOOL = "after_tool"
SESSION_END = "session_end"

READ = "read"
EDIT = "edit"
SHELL = "shell"
OTHER = "other"


class Replacement:
    """`old` becomes `new`: its first occurrence, or with `everywhere` each one."""

    def __init__(self, old: str, new: str, *, everywhere: bool = False) -> None:
        self.old = old
        self.new = new
        self.everywhere = everywhere


class PatchHunk:
    """Part of a patch: the whole lines `old` become `new`. It lies after the lines `anchors` and any earlier hunk."""

    def __init__(self) -> None:
        self.anchors: list[str] = []
        self.old: list[str] = []
        self.new: list[str] = []
        self.at_end = False


class FileEdit:
    """A change to one file: its whole `content`, some `replacements`, some `hunks`, or its deletion."""

    def __init__(
        self,
        path: str,
        *,
        content: str | None = None,
        replacements: tuple[Replacement, ...] = (),
        deletes: bool = False,
    ) -> None:
        self.path = path
        """Relative to the checkout, with forward slashes."""
        self.content = content
        self.replacements = replacements
        self.hunks: list[PatchHunk] = []
        self.deletes = deletes
        self.moves_to: str | None = None

    def applied_to(self, before: str) -> str | None:
        """The file's text after the edit, with LF line ends. None if the edit does not fit or does not say."""
        if self.deletes:
            return ""
        if self.content is not None:
            return _with_lf(self.content)
        if self.hunks:
            return _patched(_with_lf(before), self.hunks)
        if self.replacements:
            return _replaced(_with_lf(before), self.replacements)
        return _with_lf(before) if self.moves_to else None


class HookEvent:
    """One moment in an agent's session. Fields that do not belong to its kind are empty."""

    def __init__(self, *, kind: str, agent: str, session_id: str, cwd: str, root: str, state: str) -> None:
        self.kind = kind
        self.agent = agent
        self.session_id = session_id
        self.cwd = cwd
        self.root = root
        """The checkout of the file that the tool names, else the one around `cwd`."""
        self.state = state
        self.subagent_id = ""
        """Set inside a subagent, which has its parent's `session_id` but not its context."""
        self.transcript = ""
        self.source = ""
        """Why the session started: startup, resume, clear, compact or fork."""
        self.prompt = ""
        self.tool = ""
        """READ, EDIT, SHELL or OTHER."""
        self.tool_name = ""
        self.tool_use_id = ""
        self.tool_input: dict[str, object] = {}
        self.paths: list[str] = []
        """The files in the checkout that the tool reads or edits, relative to it."""
        self.edits: list[FileEdit] = []
        self.command = ""
        self.failed = False
        self.output = ""
        """What a failed tool printed."""


class HookReply:
    """Text for the agent's context, and the reason to refuse a tool call. There is no way to grant a permission."""

    def __init__(self, *, context: str = "", denial: str = "") -> None:
        self.context = context
        self.denial = denial


def _with_lf(text: str) -> str:
    return text.replace("\r\n", "\n")


def _replaced(text: str, replacements: tuple[Replacement, ...]) -> str | None:
    for replacement in replacements:
        old = _with_lf(replacement.old)
        if old not in text or (text and not old):
            return None
        text = text.replace(old, _with_lf(replacement.new), -1 if replacement.everywhere else 1)
    return text


def _patched(text: str, hunks: list[PatchHunk]) -> str | None:
    lines = text.removesuffix("\n").split("\n") if text else []
    position = 0
    for hunk in hunks:
        for anchor in hunk.anchors:
            found = _find(lines, [anchor], position)
            if found is None:
                return None
            position = found + 1
        # A hunk that only adds goes at the file's end, as apply_patch puts it.
        from_end = hunk.at_end or not hunk.old
        start = _find(lines, hunk.old, max(position, len(lines) - len(hunk.old)) if from_end else position)
        if start is None:
            return None
        lines[start : start + len(hunk.old)] = hunk.new
        position = start + len(hunk.new)
    return "".join(f"{line}\n" for line in lines)


def _find(lines: list[str], wanted: list[str], start: int) -> int | None:
    """Where `wanted` next stands: exactly, or failing that with other indentation."""
    for normalise in (str, str.strip):
        text = "".join(f"\n{normalise(line)}" for line in lines[start:]) + "\n"
        offset = text.find("".join(f"\n{normalise(line)}" for line in wanted) + "\n")
        if offset >= 0:
            return start + text.count("\n", 0, offset)
    return None
