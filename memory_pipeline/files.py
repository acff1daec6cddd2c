"""Writing files whole, and finding those that ship with the package."""

import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path, new_file_mode: int = 0o600) -> Iterator[Path]:
    """Yields a scratch file that takes the place of `path` on success, so no reader sees half of it.

    A symlink is followed, and an existing file keeps its permissions.
    """
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    handle, name = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.", suffix=".partial")
    os.close(handle)
    scratch = Path(name)
    try:
        yield scratch
        scratch.chmod(stat.S_IMODE(target.stat().st_mode) if target.exists() else new_file_mode)
        os.replace(scratch, target)
    finally:
        scratch.unlink(missing_ok=True)


def write_whole(path: Path, content: str | bytes, new_file_mode: int = 0o600) -> None:
    """Writes all of `content` or nothing. Files that belong in the checkout want `new_file_mode=0o644`."""
    with replacing(path, new_file_mode) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def bundled(name: str) -> Path:
    """A top-level file or folder of the source tree, which the wheel carries under `bundled/`."""
    package = Path(__file__).parent
    return (package / "bundled" if (package / "bundled").is_dir() else package.parent) / name
