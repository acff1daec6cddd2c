"""A folder or bucket that takes exports. Its files lie side by side, so one set of permissions serves a whole team."""

import os
import posixpath
import secrets
from contextlib import suppress

from memory_pipeline.errors import UserError
from memory_pipeline.transcripts.finding.exported import SESSION, TOMBSTONE, UNFINISHED, name_in, withdrawn_names
from memory_pipeline.transcripts.finding.remote import file_system, files_under, is_url, reaching


def is_absent(location: str) -> bool:
    """Whether it is a folder that is not there, such as a share that is not mounted."""
    return not is_url(location) and not os.path.isdir(location)


class Destination:
    def __init__(self, location: str) -> None:
        self.location = location
        with reaching(location):
            self._system, self._root = file_system(location)
            folder = self._root.rstrip("/")
            if not is_url(location) and self._system.isfile(folder):
                raise UserError(f"{location} is a file. Name a folder to export to.")
            if is_url(location) or self._system.exists(folder):
                paths = [path for path in files_under(self._system, folder) if posixpath.dirname(path) == folder]
            else:
                # Only the last folder is ever made: a share that is not mounted must not become a local folder.
                self._system.ls(posixpath.dirname(folder))
                paths = []
        self.present = {name for path in paths if (name := name_in(path))}
        self.withdrawn = withdrawn_names(paths)
        self._unfinished = [path for path in paths if name_in(path, UNFINISHED)]

    def read(self, name: str) -> bytes:
        with reaching(self.location):
            return bytes(self._system.cat_file(self._path(name + SESSION)))

    def write(self, name: str, content: bytes) -> None:
        self._put(name, SESSION, content)
        self.present.add(name)

    def withdraw(self, name: str) -> None:
        """The tombstone comes first, so that an interruption cannot leave readers with a file merely deleted."""
        if name not in self.withdrawn:
            self._put(name, TOMBSTONE, b"")
            self.withdrawn.add(name)
        leftovers = [path for path in self._unfinished if name_in(path, UNFINISHED) == name]
        for path in (self._path(name + SESSION), *leftovers):
            with reaching(self.location), suppress(FileNotFoundError):
                self._system.rm_file(path)
        self.present.discard(name)

    def _put(self, name: str, ending: str, content: bytes) -> None:
        system, path = self._system, self._path(name + ending)
        with reaching(self.location):
            if system.async_impl:  # An object store, where a file appears whole or not at all.
                system.pipe_file(path, content)
                return
            system.makedirs(self._root, exist_ok=True)
            # Renamed into place, which also replaces a link that lies there instead of following it.
            scratch = self._path(f"{name}.{secrets.token_hex(4)}{UNFINISHED}")
            try:
                system.pipe_file(scratch, content)
                system.mv(scratch, path)
            finally:
                if system.exists(scratch):
                    system.rm_file(scratch)

    def _path(self, file_name: str) -> str:
        return posixpath.join(self._root, file_name)
