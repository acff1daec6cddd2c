"""Transcripts in a bucket, or wherever else fsspec reaches. It loads fsspec only when given a URL."""

import io
import os
import re
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import IO, Any

from memory_pipeline.errors import UserError
from memory_pipeline.text.ids import content_id
from memory_pipeline.transcripts.limits import MIB
from memory_pipeline.transcripts.redaction import redact
from memory_pipeline.transcripts.source import InMemory, Source

# What the various file systems call the things that change with a file's content.
_VERSION_KEYS = "size ETag etag generation md5Hash sha CRC mtime last_modified Last-Modified modify".split()
_AHEAD, _SMALL_BYTES = 8, 16 * MIB
_USERINFO = re.compile(r"(?<=://)[^/\s]*@")


def is_url(location: str) -> bool:
    return "://" in location


def anchored(location: str) -> str:
    """A URL, or a path that means the same from any working folder."""
    if location.startswith("file://"):
        from urllib.request import url2pathname

        location = url2pathname(location.removeprefix("file://"))
    return location if is_url(location) else os.path.abspath(os.path.expanduser(location))


@dataclass(frozen=True, slots=True)
class RemoteFile:
    url: str
    """What the user gave, which chooses the file system."""
    path: str
    listing: str
    """Changes with any file under `url`."""

    def open(self) -> IO[bytes]:
        with _as_os_error():
            system = _kept_open(self.url, self.listing, threading.get_ident())
            return io.BufferedReader(_Stream(system, self.path))


@lru_cache(maxsize=2 * _AHEAD)
def _kept_open(url: str, listing: str, thread: int) -> Any:
    """An archive's index is read whenever it is opened, and not every file system can be shared among threads."""
    return file_system(url)[0]


def remote_sources(url: str) -> list[Source]:
    with reaching(url):
        system, root = file_system(url)
        # A web server's listing has only names.
        files = {
            path: details if details.get("size") is not None else system.info(path)
            for path, details in files_under(system, root).items()
        }
    stamps = {path: content_id(*(str(files[path].get(key)) for key in _VERSION_KEYS)) for path in files}
    listing = content_id(repr(stamps))
    return [
        Source(
            # Some readers go by the file's name, so it comes last even where URLs are chained.
            location=f"{url}/{path}" if "::" in url else system.unstrip_protocol(path),
            stamp=stamp,
            size=files[path].get("size") or 0,
            opener=RemoteFile(url, path, listing),
            origin=url,
        )
        for path, stamp in stamps.items()
    ]


def file_system(location: str) -> tuple[Any, str]:
    """The fsspec file system that holds `location`, and the path within it."""
    import fsspec

    try:
        system, path = fsspec.core.url_to_fs(location)
    except ImportError as error:
        is_s3 = re.search(r"(?:^|::)s3a?://", location)
        advice = "Install memory-pipeline with its `s3` extra, or add s3fs to its environment" if is_s3 else error
        raise UserError(f"The package that reads {location} is missing. {advice}.") from error
    return system, path


def files_under(system: Any, root: str) -> dict[str, dict[str, Any]]:
    system.invalidate_cache()
    # Asked for its error: `find` takes a missing bucket, or a refusal, for an empty folder.
    try:
        system.ls(root, detail=False)
    except FileNotFoundError:
        system.ls(root.partition("/")[0] or root, detail=False)  # In a bucket, a folder begins with its first file.
    found = system.find(root, detail=True)
    return {path: found[path] for path in sorted(found) if found[path]["type"] == "file" and not path.endswith("/")}


@contextmanager
def reaching(location: str) -> Iterator[None]:
    """Turns whatever a file system's library raises into a message with the next step."""
    try:
        yield
    except UserError:
        raise
    except FileNotFoundError as error:
        raise UserError(f"There is no such bucket or folder: {location}. Check the name, or create it.") from error
    except Exception as error:
        if "Credentials" in type(error).__name__:
            advice = "Log in as for the store's own tools: for S3, set AWS_PROFILE, or AWS_ACCESS_KEY_ID and its secret"
        elif isinstance(error, PermissionError):
            advice = "Check your credentials and what they are allowed to do there"
        else:
            advice = "Check the address and your connection"
        raise UserError(f"Cannot use {location}: {_cause(error)}. {advice}.") from error


def fetched_ahead(sources: Iterable[Source]) -> Iterator[Source]:
    """The same sources, with small remote files fetched several at a time, since each is mostly waiting."""
    with ThreadPoolExecutor(_AHEAD) as pool:
        ahead: deque[Source | Future[Source]] = deque()
        for source in sources:
            is_worth_it = isinstance(source.opener, RemoteFile) and source.size <= _SMALL_BYTES
            ahead.append(pool.submit(in_memory, source) if is_worth_it else source)
            if len(ahead) > _AHEAD:
                yield _arrived(ahead.popleft())
        yield from map(_arrived, ahead)


def in_memory(source: Source) -> Source:
    """The source with its bytes at hand. One that cannot be opened stays as it is, so that reading it says why."""
    try:
        with source.opener.open() as stream:
            data = stream.read(source.size + 1)
    except OSError:
        return source
    # One that is larger than it was said to be is left to the reader, which has limits.
    return replace(source, opener=InMemory(data)) if len(data) <= source.size else source


def _arrived(item: Source | Future[Source]) -> Source:
    return item if isinstance(item, Source) else item.result()


class _Stream(io.RawIOBase):
    def __init__(self, system: Any, path: str) -> None:
        self._system = system  # An archive closes with its last reference.
        self._file = system.open(path, "rb")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _as_os_error():
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        if hasattr(self, "_file"):  # It is also called when opening failed.
            self._file.close()
        super().close()


@contextmanager
def _as_os_error() -> Iterator[None]:
    """A transcript that fails with OSError is tried again by the next run."""
    try:
        yield
    except Exception as error:
        raise OSError(_cause(error)) from error


def _cause(error: Exception) -> str:
    # A library's message may quote an endpoint or a signed request.
    return redact(_USERINFO.sub("", str(error) or type(error).__name__))[:300].rstrip(".")
