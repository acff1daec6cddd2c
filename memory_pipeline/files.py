"""Writing files whole, and finding those that ship with the package."""

import os
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from memory_pipeline.errors import UserError

_PATIENCE_SECONDS = 2.0


@contextmanager
def replacing(path: Path, new_file_mode: int = 0o600) -> Iterator[Path]:
    """Yields a scratch file that takes the place of `path` on success, so no reader sees half of it.

    A symlink is followed, and an existing file keeps its permissions.
    """
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with scratch_beside(target) as scratch:
        yield scratch
        scratch.chmod(stat.S_IMODE(target.stat().st_mode) if target.exists() else new_file_mode)
        _replace_when_closed(scratch, target)


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """An empty, private file in the same folder, deleted afterwards."""
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.", suffix=".partial")
    os.close(handle)
    try:
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)


def _replace_when_closed(scratch: Path, target: Path) -> None:
    """Windows refuses while anyone has the target open. Our own readers, and virus scanners, soon let go."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            os.replace(scratch, target)
        except PermissionError as error:
            if time.monotonic() > deadline:
                raise UserError(
                    f"Cannot replace {target}: another program has it open, or it is not yours. "
                    "Close that program and try again; nothing was lost."
                ) from error
            time.sleep(0.05)
        else:
            return


def write_whole(path: Path, content: str | bytes, new_file_mode: int = 0o600) -> None:
    """Writes all of `content` or nothing. Files that belong in the checkout want `new_file_mode=0o644`."""
    with replacing(path, new_file_mode) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def private_files() -> Iterator[None]:
    """Whatever is created meanwhile, by a library too, is readable by its owner alone."""
    usual = os.umask(0o077)
    try:
        yield
    finally:
        os.umask(usual)


def bundled(name: str) -> Path:
    """A top-level file or folder of the source tree, which the wheel carries under `bundled/`."""
    package = Path(__file__).parent
    return (package / "bundled" if (package / "bundled").is_dir() else package.parent) / name
