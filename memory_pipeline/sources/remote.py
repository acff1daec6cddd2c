"""Transcripts in a bucket, or wherever else fsspec reaches. It loads fsspec only when given a URL."""

import io
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import IO, Any

from memory_pipeline.errors import UserError
from memory_pipeline.sources.limits import MIB
from memory_pipeline.sources.redaction import redact
from memory_pipeline.sources.source import InMemory, Source
from memory_pipeline.text.ids import content_id

# What the various file systems call the things that change with a file's content.
_VERSION_KEYS = ("ETag", "etag", "generation", "md5Hash", "sha", "CRC", "mtime", "last_modified", "modify", "created")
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

    def open(self) -> IO[bytes]:
        with _as_os_error():
            system, _ = file_system(self.url)
            return io.BufferedReader(_Stream(system.open(self.path, "rb")))


def remote_sources(url: str) -> list[Source]:
    with reaching(url):
        system, root = file_system(url)
        outer = "".join(url.partition("::")[1:])
        return [
            Source(
                location=system.unstrip_protocol(path) + outer,
                stamp=content_id(*(str(details.get(key)) for key in ("size", *_VERSION_KEYS))),
                size=details.get("size") or 0,
                opener=RemoteFile(url, path),
                origin=url,
            )
            for path, details in files_under(system, root).items()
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
            return replace(source, opener=InMemory(stream.read()))
    except OSError:
        return source


def _arrived(item: Source | Future[Source]) -> Source:
    return item if isinstance(item, Source) else item.result()


class _Stream(io.RawIOBase):
    def __init__(self, file: Any) -> None:
        self._file = file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _as_os_error():
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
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
