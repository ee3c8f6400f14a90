"""Find the records of a file, check them, and read them on demand."""

import zlib
from abc import ABC, abstractmethod
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from entity_gym.env._internal import Flat
from entity_gym.errors import TraceFormatError
from entity_gym.ragged._internal import Array
from entity_gym.serialization._format import (
    MAX_DESCRIPTION_BYTES,
    MAX_RECORD_BYTES,
    Header,
    check_sample,
    decode_header,
    decode_maps,
    require_within,
    version1,
    version2,
    with_maps,
)
from entity_gym.serialization._load.progress_bars import progress
from entity_gym.serialization._load.source import Source

_NEWEST_VERSION = 2
_CHUNK_BYTES = 1 << 20


class Damage(NamedTuple):
    """Why reading stopped at `offset`: the file is "unclosed", "torn" or "corrupt"."""

    kind: str
    offset: int
    reason: str


class CutHeader(TraceFormatError):
    """The file starts like a trace, but ends before its header is complete."""


class _Cut(Exception):
    """The file ends inside a record."""


class Reader(ABC):
    """An index of a file's chunks: consecutive samples that are read together.

    :param thorough: Also decode every sample now, so that all damage is found.
    :param skim: In version 2, read only the prefix of each record. `read` still checks the rest.
    """

    #: For each chunk, a number above all episode numbers so far. Only version 2 stores them.
    _episode_limits: Sequence[int] = ()

    def __init__(
        self, source: Source, version: int, progress_bar: bool, thorough: bool, skim: bool
    ) -> None:
        self.source = source
        self.version = version
        #: One for each run that recorded to the file.
        self.headers: list[Header] = []
        #: The number of the first sample of each run.
        self.run_starts = [0]
        #: The number of the first sample of each chunk, followed by the total number of samples.
        self.starts = array("q", [0])
        self.damage: Damage | None = None
        self.next_episode = 0
        #: Where the last good record ends.
        self.end = 8 if version < 2 else len(version2.SIGNATURE)
        self._offsets = array("q")
        self._checksums = array("L")
        self._thorough, self._skim = thorough, skim and not thorough
        self._scan(progress_bar)

    def _scan(self, progress_bar: bool) -> None:
        try:
            with progress(progress_bar, "Checking", self.source.size, "B") as bar:
                while self.end < self.source.size:
                    self.end = self._index_record(self.end)
                    bar.update(self.end - bar.n)
        except _Cut:
            self.damage = Damage("torn", self.end, "the file ends inside it")
        except TraceFormatError as error:
            if not self.headers:
                raise self.located(self.end, error) from None
            self.damage = Damage("corrupt", self.end, str(error))
            if self._only_zeros_follow():
                # After a power cut, a file system may leave zeros in place of the last write.
                self.damage = Damage("torn", self.end, "only zeros follow")
        if not self.headers:
            raise CutHeader(f"{self.source.name} ends at offset {self.source.size}, in its header")

    def _only_zeros_follow(self) -> bool:
        offsets = range(self.end, self.source.size, _CHUNK_BYTES)
        return not any(self.source.read(at, _CHUNK_BYTES).strip(b"\0") for at in offsets)

    def _whole(self, offset: int, size: int) -> bytes:
        if offset + size > self.source.size or len(data := self.source.read(offset, size)) < size:
            raise _Cut
        return data

    def first_chunk_with(self, episode: int) -> int:
        """No earlier chunk mentions this episode. 0 if the file does not tell."""
        chunk = bisect_right(self._episode_limits, episode)
        return chunk if chunk < len(self._episode_limits) else 0

    def located(self, offset: int, reason: object) -> TraceFormatError:
        return TraceFormatError(
            f"{self.source.name}: the record at offset {offset} is damaged: {reason}"
        )

    def describe_damage(self) -> str:
        assert self.damage is not None
        kind, offset, reason = self.damage
        if kind == "corrupt":
            return str(self.located(offset, reason))
        if kind == "torn":
            return f"{self.source.name}: the record at offset {offset} is cut short: {reason}"
        return f"{self.source.name} stops at offset {offset} without being closed: {reason}"

    @contextmanager
    def blaming(self, chunk: int) -> Iterator[None]:
        """Adds the chunk's offset in the file to an error."""
        try:
            yield
        except TraceFormatError as error:
            raise self.located(self._offsets[chunk], error) from None

    @abstractmethod
    def _index_record(self, offset: int) -> int:
        """Note the record that starts here, and return where the next one does."""

    @abstractmethod
    def read(self, chunk: int) -> list[Flat]:
        """The samples of a chunk, unchecked."""


def _changed() -> TraceFormatError:
    return TraceFormatError("the file has changed since it was loaded")


class _MapRecords:
    """Where the records of maps are, and those that were read last."""

    def __init__(self) -> None:
        self.offsets, self.checksums = array("q"), array("L")
        #: The number of the first map of each record, followed by the total number of maps.
        self.starts = array("q", [0])
        self.decoded: dict[int, Array] = {}

    def add(self, offset: int, prefix: version2.Prefix) -> None:
        self.offsets.append(offset)
        self.checksums.append(prefix.checksum)
        self.starts.append(self.starts[-1] + prefix.samples)


class _Version2Reader(Reader):
    _closed = False
    _maps: _MapRecords | None = None

    def _scan(self, progress_bar: bool) -> None:
        self._episode_limits: array[int] = array("q")
        super()._scan(progress_bar)
        if self.damage is None and not self._closed:
            self.damage = Damage("unclosed", self.end, "its recorder was killed or still runs")

    def _index_record(self, offset: int) -> int:
        prefix = self._prefix_at(offset)
        end = offset + version2.PREFIX_BYTES + prefix.stored_bytes
        if end > self.source.size:
            raise _Cut
        is_skipped = self._skim and prefix.kind != version2.HEADER
        stored = b"" if is_skipped else self._body_at(offset, prefix)
        if prefix.kind == version2.HEADER:
            self.headers.append(decode_header(version2.decompress(prefix, stored)))
            if len(self.headers) > 1:
                self.run_starts.append(self.starts[-1])
        elif not self.headers:
            raise TraceFormatError("it comes before the header")
        if not is_skipped:
            version2.require_intact(prefix, stored)
        if prefix.kind == version2.MAPS:
            if self._thorough:
                decode_maps(version2.decompress(prefix, stored), prefix.samples)
            self._maps = self._maps or _MapRecords()
            self._maps.add(offset, prefix)
        if prefix.kind == version2.SAMPLES:
            if self._thorough:
                for flat in self._decode(offset, prefix, stored):
                    check_sample(flat)
            self._offsets.append(offset)
            self._checksums.append(prefix.checksum)
            self.starts.append(self.starts[-1] + prefix.samples)
            self.next_episode = max(self.next_episode, prefix.next_episode)
            self._episode_limits.append(self.next_episode)
        self._closed = prefix.kind == version2.END
        return end

    def _prefix_at(self, offset: int) -> version2.Prefix:
        return version2.decode_prefix(self._whole(offset, version2.PREFIX_BYTES))

    def _body_at(self, offset: int, prefix: version2.Prefix) -> bytes:
        return self._whole(offset + version2.PREFIX_BYTES, prefix.stored_bytes)

    def _decode(self, offset: int, prefix: version2.Prefix, stored: bytes) -> list[Flat]:
        flats = version2.decode_samples(version2.decompress(prefix, stored), prefix.samples)
        if maps := self._maps:
            # The next record refers to much the same maps as this one, so keep those.
            earlier = maps.decoded
            used: dict[int, Array] = {}

            def read(record: int) -> Array:
                cells = used.get(record, earlier.get(record))
                if cells is None:
                    own, data = self._read_again(maps.offsets[record], maps.checksums[record])
                    cells = decode_maps(version2.decompress(own, data), own.samples)
                return used.setdefault(record, cells)

            with_maps(flats, maps.starts[: bisect_left(maps.offsets, offset) + 1], read)
            maps.decoded = used
        return flats

    def _read_again(self, offset: int, checksum: int) -> tuple[version2.Prefix, bytes]:
        try:
            prefix = self._prefix_at(offset)
            stored = self._body_at(offset, prefix)
        except _Cut:
            raise _changed() from None
        if prefix.checksum != checksum:
            raise _changed()
        return prefix, stored

    def read(self, chunk: int) -> list[Flat]:
        offset = self._offsets[chunk]
        with self.blaming(chunk):
            return self._decode(offset, *self._read_again(offset, self._checksums[chunk]))


class _Version1Reader(Reader):
    """A record is one sample, so a chunk is many records."""

    def _index_record(self, offset: int) -> int:
        size = int.from_bytes(self._whole(offset, 8), "little")
        require_within(MAX_RECORD_BYTES if self.headers else MAX_DESCRIPTION_BYTES, size, "it")
        if not size:
            raise TraceFormatError("it is empty")
        data = self._whole(offset + 8, size)
        if not self.headers:
            self.headers.append(version1.decode_header(data))
            return offset + 8 + size
        # Decoding always refuses pickles. Searching for the mark only moves the error to load time.
        if self._thorough or version1.PICKLE_MARK in data:
            check_sample(version1.decode_sample(data))
        if not self._offsets or offset - self._offsets[-1] >= _CHUNK_BYTES:
            self._offsets.append(offset)
            self._checksums.append(0)
            self.starts.append(self.starts[-1])
        self._checksums[-1] = _fingerprint(data, self._checksums[-1])
        self.starts[-1] += 1
        return offset + 8 + size

    def read(self, chunk: int) -> list[Flat]:
        start = self._offsets[chunk]
        stop = self._offsets[chunk + 1] if chunk + 1 < len(self._offsets) else self.end
        records, at, fingerprint = {}, start, 0
        with suppress(_Cut):
            while at < stop:
                size = min(int.from_bytes(self._whole(at, 8), "little"), stop - at)
                records[at] = self._whole(at + 8, size)
                fingerprint = _fingerprint(records[at], fingerprint)
                at += 8 + size
        if (at, fingerprint) != (stop, self._checksums[chunk]):
            raise self.located(start, _changed())
        flats = []
        for at, data in records.items():
            try:
                flats.append(version1.decode_sample(data))
            except TraceFormatError as error:
                raise self.located(at, error) from None
        return flats


def _fingerprint(record: bytes, previous: int) -> int:
    """A checksum of a record's two ends: enough to notice that 0.1.10 has overwritten the file."""
    return zlib.crc32(record[-1024:], zlib.crc32(record[:1024], previous))


def open_reader(
    source: Source, progress_bar: bool = False, thorough: bool = False, skim: bool = False
) -> Reader:
    version = _version_of(source)
    reader = _Version2Reader if version == 2 else _Version1Reader
    return reader(source, version, progress_bar, thorough, skim)


def _version_of(source: Source) -> int:
    name, start = source.name, source.read(0, len(version2.SIGNATURE))
    if not start:
        raise TraceFormatError(f"{name} is empty")
    version, signed = int.from_bytes(start[:8], "little"), start[8:] == version2.MAGIC
    if version2.SIGNATURE.startswith(start) or (version < 2 and not signed):
        return version
    if _NEWEST_VERSION < version < 256 and len(start) >= 8:
        raise TraceFormatError(
            f"{name} says at offset 0 that it is a trace of version {version}, which is newer "
            f"than this release reads (0 to {_NEWEST_VERSION}); upgrade entity-gym"
        )
    if signed or version == 2:
        raise TraceFormatError(f"{name}: the signature at offset {0 if signed else 8} is damaged")
    text = "".join(source.read(0, 64).decode(errors="ignore").split())
    looks = "a text file, " if len(text) > len(start) // 2 and text.isprintable() else ""
    raise TraceFormatError(f"{name} is {looks}not a trace: at offset 0 it has {start!r}")
