"""OpenCode's oldest store, with a JSON file for each session, message and part."""

import codecs
import io
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from memory_pipeline.transcripts import limits
from memory_pipeline.transcripts.source import LocalFile, Source

_FOLDERS = ("session", "message", "part", "project", "session_diff", "todo")


@dataclass(frozen=True, slots=True)
class StoredSession:
    storage: Path
    file: Path

    def open(self) -> IO[bytes]:
        """One line for the session, then one for each message, so that a damaged file costs only its message."""
        whole = io.BytesIO()
        whole.write(b'{"info":%s,"messages":[]}\n' % _flat(self.file))
        for message in self._files("message", self.file.stem):
            parts = b",".join(map(_flat, self._files("part", message.stem)))
            whole.write(b'{"info":%s,"parts":[%s]}\n' % (_flat(message), parts))
            if whole.tell() > limits.FILE_BYTES:
                raise limits.Refused(limits.TOO_LARGE)
        whole.seek(0)
        return whole

    def _files(self, kind: str, owner: str) -> list[Path]:
        """Ids sort in order of time. A link could lead anywhere, so none is followed."""
        found = sorted((self.storage / kind / owner).glob("*.json"))
        return [file for file in found if file.is_file() and file.resolve() == file]


def gathered(sources: list[Source]) -> list[Source]:
    """`sources`, in which each session of such a store is one source and the store's other files are none."""
    sessions: dict[str, Source] = {}
    stores: set[str] = set()
    for source in sources:
        if "session" not in source.location or not isinstance(source.opener, LocalFile):
            continue
        file = Path(source.opener.path)
        storage = file.parent.parent.parent
        messages = storage / "message" / file.stem
        if file.suffix == ".json" and file.parent.parent.name == "session" and messages.is_dir():
            stamp = f"{source.stamp} {messages.stat().st_mtime_ns}"
            sessions[source.location] = replace(source, stamp=stamp, opener=StoredSession(storage.resolve(), file))
            stores.update(f"{storage / name}{os.sep}" for name in _FOLDERS)
    pieces = tuple(stores)
    return [sessions.get(s.location, s) for s in sources if s.location in sessions or not s.location.startswith(pieces)]


def _flat(file: Path) -> bytes:
    with file.open("rb") as opened:
        return opened.read(limits.LINE_BYTES).replace(b"\n", b" ").removeprefix(codecs.BOM_UTF8)
