"""A transcript's bytes as lines, records, a document or a database, within the limits, with a note of what it skips."""

import codecs
import io
import json
import re
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from itertools import chain, islice
from pathlib import Path, PurePath
from typing import IO, Any, TypeVar

import msgspec
import zstandard

from memory_pipeline.transcripts import limits
from memory_pipeline.transcripts.limits import MIB, Refused
from memory_pipeline.transcripts.source import LocalFile, Source

T = TypeVar("T")
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# `opencode export` has been known to print a line before its document.
_DOCUMENT = re.compile(rb"\s*(?:Exporting session[^\n]*\n)?(?=\{\r?\n)")
_JOINT = re.compile(rb"""(?<=\})(?=\{")|(?<=.)(?=\{"parentUuid":)""")
_HEAD_LINES = 12
_PROBLEMS_KEPT = 20
_UNREADABLE = (msgspec.DecodeError, ValueError, RecursionError)
_decoders: dict[Any, msgspec.json.Decoder[Any]] = {}


class Content:
    """Its head may be looked at any number of times; the whole is read once."""

    def __init__(self, stream: IO[bytes], source: Source, wanted: Callable[[str], bool], checkouts: list[str]) -> None:
        self.source = source
        self.wanted = wanted
        """Whether sessions in a working folder may belong to the repository. Readers stop early where not."""
        self.checkouts = checkouts
        """The repository's folders on this machine."""
        self.bad_lines = 0
        self.problems: list[str] = []
        self.unknown_types: Counter[str] = Counter()
        self._stream = _decompressed(stream)
        self.start = self._stream.peek(1)[: 1 << 16].removeprefix(codecs.BOM_UTF8)
        """The first bytes."""
        self.is_database = self.start.startswith(b"SQLite format 3\0")
        self._head: list[tuple[int, bytes]] = []
        self._rest = self._numbered_lines()

    @property
    def stem(self) -> str:
        """The file's name without its endings, for formats that keep the session's id nowhere else."""
        path = PurePath(self.source.location)
        name = re.sub(r"(?:\.(?:jsonl?|md|txt|zst))+$", "", path.name)
        return self.source.session_id or (path.parent.name if name == "events" else name)

    @cached_property
    def first_records(self) -> list[dict[str, Any]]:
        """The JSON objects on the first lines."""
        if self.is_database or _DOCUMENT.match(self.start) or not re.search(rb"(?m)^ {0,9}\{", self.start):
            return []
        records: list[dict[str, Any]] = []
        size = 0
        for number, line in islice((entry for entry in self._rest if not entry[1].isspace()), _HEAD_LINES):
            self._head.append((number, line))
            records += filter(None, [parsed(line, dict)])
            size += len(line)
            if size > (MIB if records else limits.LINE_BYTES):
                break
        return records

    def opens_document_with(self, key: str) -> bool:
        """Whether it is one JSON document, over many lines, with this key near its start."""
        return bool(_DOCUMENT.match(self.start)) and f'"{key}":'.encode() in self.start[:4096]

    def records(self, kind: type[T]) -> Iterator[T]:
        """Each line that is a JSON record of this shape."""
        decode = _decoder(kind).decode
        for number, line in chain(self._head, self._rest):
            try:
                record = decode(line)
            except _UNREADABLE:
                if not line.isspace():
                    yield from self._mended(number, line, kind)
            else:
                yield record

    def document(self, kind: type[T]) -> T:
        try:
            whole = self._whole()
            return _decode(whole[max(whole.find(b"{"), 0) :], kind)
        except _UNREADABLE as error:
            raise Refused(_cause(error)) from error

    def text(self) -> str:
        whole = self._whole()
        if whole.count(b"\n") > limits.LINES:
            raise Refused(limits.TOO_LONG)
        return whole.decode(errors="replace").replace("\r\n", "\n")

    @cached_property
    def tables(self) -> set[str]:
        """Empty when it is not a database."""
        if not self.is_database:
            return set()
        with self.database() as database:
            return {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}

    @contextmanager
    def database(self) -> Iterator[sqlite3.Connection]:
        """Opens an agent's SQLite database without changing it."""
        opener = self.source.opener
        if not isinstance(opener, LocalFile):
            raise Refused("a database must be a local file")
        try:
            with closing(sqlite3.connect(f"{Path(opener.path).as_uri()}?mode=ro", uri=True)) as database:
                database.text_factory = lambda data: data.decode(errors="replace")
                database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, limits.LINE_BYTES)
                yield database
        except sqlite3.OperationalError as error:
            raise OSError(f"SQLite says: {error}") from error  # Often a lock, so it is tried again next time.
        except (sqlite3.Error, UnicodeDecodeError) as error:  # SQLite's message may quote damaged bytes.
            raise Refused("a damaged database, or one with a value that is too long") from error

    def convert(self, data: object, kind: type[T], where: str) -> T | None:
        """One record of a document or database. A bad one is noted, and costs only itself."""
        try:
            return _decode(_as_bytes(data), kind)
        except _UNREADABLE as error:
            self.skip(where, _cause(error))
            return None

    def unknown(self, record_type: str) -> None:
        # Only what looks like a name is kept, since a damaged record could put any text here.
        named = re.fullmatch(r"[A-Za-z_./:$-]{1,60}\d{0,3}", record_type) and len(self.unknown_types) < 100
        self.unknown_types[record_type if named else "(other)"] += 1

    def skip(self, where: str, cause: str) -> None:
        self.bad_lines += 1
        if self.bad_lines > limits.BAD_LINES:
            raise Refused(f"more than {limits.BAD_LINES:,} unreadable lines")
        if len(self.problems) < _PROBLEMS_KEPT:
            self.problems.append(f"{where}: {cause}")

    def _mended(self, number: int, line: bytes, kind: type[T]) -> list[T]:
        try:
            return [_decode(line, kind)]
        except _UNREADABLE as error:
            cause = _cause(error) if line.endswith(b"\n") else "the last line is cut short"
        # Two writers, or a crash and a restart, leave records with no line break between them.
        pieces = _JOINT.split(line, maxsplit=4)
        records = [record for piece in pieces if (record := parsed(piece, kind)) is not None] if pieces[1:] else []
        if len(records) < len(pieces):
            self.skip(f"line {number}", cause)
        return records

    def _whole(self) -> bytes:
        whole = bytearray().join(line for _, line in self._head)
        while max(len(whole), self.source.size) <= limits.DOCUMENT_BYTES:
            piece = self._stream.read(MIB)
            if not piece:
                return bytes(whole).removeprefix(codecs.BOM_UTF8)
            whole += piece
        raise Refused(f"a document larger than {limits.DOCUMENT_BYTES // MIB} MiB")

    def _numbered_lines(self) -> Iterator[tuple[int, bytes]]:
        read, longest, room = self._stream.readline, limits.LINE_BYTES, limits.FILE_BYTES
        for number in range(1, limits.LINES + 2):
            line = read(longest + 1)
            if not line:
                return
            room -= len(line)
            if len(line) > longest:
                self.skip(f"line {number}", f"longer than {longest // MIB} MiB")
                while line and room >= 0 and not line.endswith(b"\n"):
                    line = read(MIB)
                    room -= len(line)
                line = b"\n"
            if room < 0:
                raise Refused(limits.TOO_LARGE)
            yield number, line
        raise Refused(limits.TOO_LONG)


def parsed(data: bytes | str | msgspec.Raw, kind: type[T]) -> T | None:
    """JSON of this shape, or None. For text that is only sometimes JSON."""
    try:
        return _decode(_as_bytes(data), kind)
    except _UNREADABLE:
        return None


def _as_bytes(data: object) -> bytes:
    return bytes(data) if isinstance(data, bytes | msgspec.Raw) else str(data).encode()


def _decode(data: bytes, kind: type[T]) -> T:
    try:
        return _decoder(kind).decode(data)
    except msgspec.ValidationError:
        raise
    except (msgspec.DecodeError, UnicodeDecodeError):
        # Agents cut text in the middle of a character, which strict JSON refuses and the standard library takes.
        lenient = json.loads(data.decode("utf-8-sig", errors="replace"), strict=False)
        return _decoder(kind).decode(json.dumps(lenient, ensure_ascii=False).encode(errors="replace"))


def _decoder(kind: type[T]) -> msgspec.json.Decoder[T]:
    if kind not in _decoders:
        _decoders[kind] = msgspec.json.Decoder(kind)
    return _decoders[kind]


def _cause(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "nested too deeply"
    return "not in the expected shape" if isinstance(error, msgspec.ValidationError) else "not valid JSON"


def _decompressed(stream: Any) -> io.BufferedReader:
    buffered = io.BufferedReader(stream, MIB // 4)
    if not buffered.peek(4).startswith(_ZSTD_MAGIC):
        return buffered
    return io.BufferedReader(_Inflating(buffered), MIB // 4)


class _Inflating(io.RawIOBase):
    def __init__(self, compressed: IO[bytes]) -> None:
        self._reader = zstandard.ZstdDecompressor().stream_reader(compressed, read_across_frames=True)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return int(self._reader.readinto(buffer))
        except zstandard.ZstdError as error:
            raise Refused("its compressed data is damaged") from error
