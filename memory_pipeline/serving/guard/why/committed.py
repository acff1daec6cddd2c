"""The commits behind a file or a line, with the lines that each wrote."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from memory_pipeline.repo.git import git, git_bytes
from memory_pipeline.serving.guard.patches import PATCH_OPTIONS, parse_patches
from memory_pipeline.serving.guard.visit import moment
from memory_pipeline.serving.guard.why.answer import Target

_FORMAT = "--format=%x00%x01%H%x00%ct%x00%aN%x00%B%x00"
_PLAIN = ("--no-color", "--no-show-signature", "--no-merges", "--src-prefix=a/", "--dst-prefix=b/")


@dataclass(frozen=True)
class FileCommit:
    id: str
    time: datetime
    author: str
    message: str
    paths: frozenset[str]
    """The names that the files had then."""
    added: list[str]
    removed: list[str]


def commits_behind(root: Path, target: Target, most: int) -> list[FileCommit]:
    """Newest first. For a line, those that shaped it; none if it is not committed."""
    if target.line:
        origin = git(root, "blame", "-w", "--porcelain", f"-L{target.line},+1", "--", target.path, check=False).split(
            "\n"
        )
        commit, line, *_ = [*origin[0].split(), "", ""]
        name = next((row.removeprefix("filename ") for row in origin if row.startswith("filename ")), "")
        if not commit.strip("0"):
            return []
        selection = [f"-L{line},+1:{target.path if name.startswith(chr(34)) else name}", commit]
    else:
        selection = _whole_path(root, target)
    return _log(root, f"--max-count={most}", *selection)


def one_commit(root: Path, commit_id: str, path: str) -> list[FileCommit]:
    """That commit's change to the file, on whichever branch it is."""
    return _log(root, *PATCH_OPTIONS, "-U0", "--no-walk", commit_id, "--", f":(literal){path}")


def _log(root: Path, *selection: str) -> list[FileCommit]:
    output = git_bytes(root, "log", _FORMAT, *_PLAIN, *selection, check=False)
    return [_commit(record) for record in output.split(b"\0\1")[1:] if record.count(b"\0") >= 4]


def _commit(record: bytes) -> FileCommit:
    *fields, diff = record.split(b"\0", 4)
    commit, time, author, message = (field.decode(errors="replace").strip() for field in fields)
    patches = parse_patches(diff)
    rows = [row for patch in patches for row in patch.body.decode(errors="replace").split("\n")]
    return FileCommit(
        commit,
        moment(int(time)),
        author,
        message,
        frozenset(patch.path for patch in patches),
        [row[1:] for row in rows if row.startswith("+")],
        [row[1:] for row in rows if row.startswith("-")],
    )


def lines_ever_committed(root: Path, target: Target, since: datetime) -> tuple[list[str], list[str]]:
    """The lines that this checkout's commits added to the path from then on, and those that they removed."""
    age = f"--max-age={int(since.replace(tzinfo=UTC).timestamp())}"
    commits = _log(root, age, *_whole_path(root, target))
    return [line for c in commits for line in c.added], [line for c in commits for line in c.removed]


def _whole_path(root: Path, target: Target) -> list[str]:
    follow = [] if (root / target.path).is_dir() else ["--follow"]
    return [*PATCH_OPTIONS, "-U0", *follow, "HEAD", "--", f":(literal){target.path}" if target.path else "."]
