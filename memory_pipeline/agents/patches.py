"""Reads the patches of Codex's `apply_patch` tool."""

from memory_pipeline.serving.hook_events import FileEdit, Hunk

BEGIN = "*** Begin Patch"


def parse_patch(text: str) -> list[FileEdit]:
    """Each file's change, with its path as the patch gives it. Text around the patch, as in a heredoc, is skipped."""
    sections: list[tuple[str, str, list[str]]] = []
    for line in text.replace("\r\n", "\n").partition(BEGIN)[2].split("\n"):
        heading, _, path = line.partition(": ")
        if line.rstrip() == "*** End Patch":
            break
        if heading in ("*** Add File", "*** Delete File", "*** Update File"):
            sections.append((heading, path.strip(), []))
        elif sections:
            sections[-1][2].append(line)
    return [_edit(*section) for section in sections]


def _edit(heading: str, path: str, lines: list[str]) -> FileEdit:
    if heading == "*** Delete File":
        return FileEdit(path, deletes=True)
    if heading == "*** Add File":
        return FileEdit(path, content="".join(f"{line[1:]}\n" for line in lines if line.startswith("+")))
    edit = FileEdit(path)
    while lines and not lines[-1]:
        lines.pop()
    hunks = [Hunk()]
    for line in lines:
        if line.startswith("*** Move to: "):
            edit.moves_to = line.partition(": ")[2].strip()
        elif line.rstrip() == "*** End of File":
            hunks[-1].at_end = True
        elif line.startswith("@@"):
            if hunks[-1].old or hunks[-1].new:
                hunks.append(Hunk())
            if anchor := line[2:].strip():
                hunks[-1].anchors.append(anchor)
        else:
            if not line.startswith("+"):
                hunks[-1].old.append(line[1:])
            if not line.startswith("-"):
                hunks[-1].new.append(line[1:])
    edit.hunks = [hunk for hunk in hunks if hunk.old or hunk.new]
    return edit
