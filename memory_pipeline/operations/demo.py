"""The bundled, made-up team: a small repository with a little history, and its three people's transcripts."""

import shutil
import tomllib
from collections.abc import Iterator
from pathlib import Path

from memory_pipeline.files import bundled
from memory_pipeline.repo.git import git, git_bytes

# Files that a tool or an agent would obey are stored with this suffix.
_DISARMED = ".sample"


def lay_out(folder: Path) -> tuple[Path, Path]:
    """The repository and the sessions folder, created under `folder`. A repository laid out earlier is kept."""
    source = bundled("data/sample_team")
    repository, sessions = folder / "spoke", folder / "sessions"
    shutil.copytree(source / "sessions", sessions, dirs_exist_ok=True, copy_function=shutil.copyfile)
    if not (repository / ".git" / "index").exists():
        repository.mkdir(exist_ok=True)
        git(repository, "init", "--quiet", "--initial-branch=main")
        # Imported, so that the user's identity, signing key and hooks play no part and the hashes never vary.
        git_bytes(repository, "fast-import", "--quiet", stdin=b"".join(_import_commands(source)))
        git(repository, "reset", "--quiet", "--hard")
    return repository, sessions


def _import_commands(source: Path) -> Iterator[bytes]:
    history = tomllib.loads((source / "history.toml").read_text(encoding="utf-8"))
    first_named = history["first_named"]
    stored = source / "repository"
    files = {
        path.relative_to(stored).as_posix().removesuffix(_DISARMED): path
        for path in sorted(stored.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }
    for commit in history["commits"]:
        author, seconds = commit["author"], int(commit["date"].timestamp())
        yield f"commit refs/heads/main\ncommitter {author} <{author.lower()}@example.com> {seconds} +0000\n".encode()
        yield _data(f"{commit['subject']}\n".encode())
        for name, path in files.items():
            if any(Path(name).is_relative_to(added) for added in commit.get("adds", ())):
                yield f"M 644 inline {first_named.get(name, name)}\n".encode() + _data(path.read_bytes())
        for name in commit.get("renames", ()):
            yield f"R {first_named[name]} {name}\n".encode()


def _data(content: bytes) -> bytes:
    return b"data %d\n%b\n" % (len(content), content)
