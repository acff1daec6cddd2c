"""Writes what tool calls did into the log, and keeps each file's last known lines to compare with."""

import json

from memory_pipeline.repo import worktree as checkout
from memory_pipeline.serving import hook_log
from memory_pipeline.serving.guard import entries, lines, recent_commits, sessions
from memory_pipeline.serving.guard.generated import is_guarded
from memory_pipeline.serving.guard.visit import Visit
from memory_pipeline.serving.hook_events import FileEdit


def after_read(visit: Visit, path: str) -> None:
    text = checkout.read_text(visit.root, path) if is_guarded(path) else None
    if text is not None:
        sessions.note_view(visit, path, lines.checksum(lines.hashes(text)))
        recent_commits.changes_to(visit, path)  # Asked now, so that the gate finds it cached.


def expect_edit(visit: Visit, path: str, call_id: str, old: list[int], after: str) -> None:
    """Keeps what an edit is about to do. Afterwards the file may hold another session's edit as well."""
    new = lines.hashes(after)
    remember(visit, path, old, expected=lines.checksum(new))
    hook_log.cache(visit.log, _key(visit, path, call_id), "", entries.encode_hunks(lines.difference(old, new)))


def after_edit(visit: Visit, edit: FileEdit, call_id: str, *, failed: bool) -> None:
    key, path = _key(visit, edit.path, call_id), edit.moves_to or edit.path
    expected = entries.decode_hunks(hook_log.cached(visit.log, key, "") or "[]")
    visit.log.execute("DELETE FROM cache WHERE key = ?", (key,))
    text = checkout.read_text(visit.root, path)
    if failed or text is None:
        return
    old, new = last_known(visit, edit.path, "HEAD"), lines.hashes(text)
    hunks = expected or lines.difference(old, new)
    written = [edit.content or "", *(r.new for r in edit.replacements), *("\n".join(h.new) for h in edit.hunks)]
    if hunks and (new != old or _shows(hunks, new)):
        entries.append_change(visit, entries.EDIT, path, hunks, added_texts(hunks, text, "\n".join(written)))
    with hook_log.transaction(visit.log):
        remember(visit, path, new)
        if edit.content is not None or sessions.last_view(visit, edit.path)[1] == lines.checksum(old):
            sessions.note_view(visit, path, lines.checksum(new))


def added_texts(hunks: list[lines.Hunk], text: str, written: str = "") -> list[str]:
    """Each hunk's new lines: from their place in the file or, if it has changed again, from what the tool wrote."""
    file_lines, file_hashes = lines.split(text), lines.hashes(text)
    text_of = dict(zip(file_hashes + lines.hashes(written), file_lines + lines.split(written), strict=True))
    texts = []
    for hunk in hunks:
        place = slice(hunk.start, hunk.start + len(hunk.added))
        found = file_lines[place] if file_hashes[place] == hunk.added else [text_of.get(v, "") for v in hunk.added]
        texts.append("".join(f"{line}\n" for line in found))
    return texts


def remember(visit: Visit, path: str, hashes: list[int], expected: int = 0) -> None:
    stamp = checkout.file_stamp(f"{visit.root}/{path}")
    row = (visit.root, path, visit.now, stamp, json.dumps(hashes), expected)
    visit.log.execute("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?)", row)


def last_known(visit: Visit, path: str, commit: str) -> list[int]:
    """The file's lines when a hook last saw it, else those that `commit` has."""
    row = visit.log.execute("SELECT hashes FROM files WHERE worktree = ? AND path = ?", (visit.root, path)).fetchone()
    return list(json.loads(row[0])) if row else lines.hashes(checkout.committed_text(visit.root, commit, path))


def _shows(hunks: list[lines.Hunk], new: list[int]) -> bool:
    """Whether the file has the edit. Some agents do not say when one failed."""
    present = set(new)
    went, came = lines.net_lines(hunks)
    return all(line[1] in present for line in came) if came else any(line[1] not in present for line in went)


def _key(visit: Visit, path: str, call_id: str) -> str:
    return f"edit:{visit.listener}:{call_id}:{visit.root}:{path}"
