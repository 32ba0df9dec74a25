"""The two layouts of files from `torch.save`: a zip archive, and the older run of pickles."""

from __future__ import annotations

import io
import struct
import zipfile
import zlib
from typing import Any

import numpy as np

from opgrad._saving import pickles
from opgrad._saving.container import Unreadable
from opgrad._saving.pytorch_objects import Builder, refuse_leftovers

_MAGIC, _VERSION = 0x1950A86A20F9469CFC6C, 1001  # how the older layout starts
_PIECE = 1 << 20  # bytes
_LONGEST_PICKLE = 100_000_000  # bytes
_GROWTH = 16  # how many times its size a file may unpack to, plus one piece
_DAMAGE = (
    *(ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RuntimeError),
    *(EOFError, zipfile.BadZipFile, zlib.error, struct.error),
)


def read(stream: Any, start: bytes, map_location: Any) -> Any:
    """`start` has already been read from the stream."""
    if hasattr(stream, "seekable") and stream.seekable():
        stream.seek(-len(start), io.SEEK_CUR)
    else:
        stream = io.BytesIO(start + stream.read())
    layout = _Archive if start.startswith(b"PK") else _Sequence
    try:
        result = layout(stream).load(map_location)
    except _DAMAGE as error:
        raise Unreadable(f"it is damaged or truncated ({str(error)[:200]})") from error
    refuse_leftovers(result)
    return result


class _Layout:
    def __init__(self, stream: Any) -> None:
        self._stream, here = stream, stream.tell()
        stream.seek(0, io.SEEK_END)
        self._end = stream.tell()
        self._size = self._end - here
        stream.seek(here)
        self._budget = _GROWTH * self._size + _PIECE
        self._storages: dict[str, np.ndarray[Any, Any]] = {}

    def _spend(self, count: int) -> None:
        self._budget -= count
        if self._budget < 0:
            raise Unreadable(f"it claims more than {_GROWTH} times its {self._size} bytes")

    def _memory(self, key: str, dtype: np.dtype[Any], count: int) -> np.ndarray[Any, Any]:
        if key not in self._storages:
            self._spend(count * dtype.itemsize)
            self._storages[key] = np.zeros(count, dtype)
            self._allocated(key)
        if self._storages[key].nbytes != count * dtype.itemsize:
            raise ValueError(f"the storage {key} has two sizes")
        return self._storages[key].view(dtype)

    def _allocated(self, key: str) -> None:
        """Fill a new storage, if the layout can reach its bytes yet."""

    def _fill(self, key: str, stream: Any) -> None:
        rest = self._storages[key].view(np.uint8).data
        while rest:
            if not (piece := stream.read(min(len(rest), _PIECE))):
                raise EOFError(f"the storage {key} ends early")
            rest[: len(piece)] = piece
            rest = rest[len(piece) :]

    def _build(self, program: pickles.Program, map_location: Any) -> Any:
        return Builder(self._memory, self._spend, map_location).run(program)


class _Archive(_Layout):
    """One folder with `data.pkl`, and a member under `data/` for each storage."""

    def load(self, map_location: Any) -> Any:
        with zipfile.ZipFile(self._stream) as self._archive:
            self._members = {
                each.filename.partition("/")[2]: each for each in self._archive.infolist()
            }
            if "constants.pkl" in self._members:
                raise Unreadable("it is a TorchScript archive; save the module's state_dict()")
            if "data.pkl" not in self._members:
                raise Unreadable("it is a zip archive, such as an .npz file, not from torch.save")
            for each in self._members.values():  # so that no damage looks like an error of the disk
                if each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise ValueError(f"{each.filename} has an unknown compression")
                if not 0 <= each.header_offset < self._end:
                    raise ValueError(f"{each.filename} lies outside the archive")
            if "byteorder" in self._members and self._contents("byteorder") != b"little":
                raise Unreadable("it was written on a big-endian machine")
            return self._build(pickles.parse(io.BytesIO(self._contents("data.pkl"))), map_location)

    def _contents(self, name: str) -> bytes:
        size = self._members[name].file_size
        _check_length(size)
        self._spend(size)
        with self._archive.open(self._members[name]) as member:
            return member.read(size)

    def _allocated(self, key: str) -> None:
        member = self._members[f"data/{key}"]
        if member.file_size != self._storages[key].nbytes:
            raise ValueError(f"the storage {key} has two sizes")
        with self._archive.open(member) as stream:
            self._fill(key, stream)


class _Sequence(_Layout):
    """Three pickles of header, the contents, the storages' keys, and then the storages."""

    def load(self, map_location: Any) -> Any:
        self._taken = 0
        if type(magic := self._plain()) is not int or magic != _MAGIC:
            raise Unreadable("it is a pickle, and not a file from torch.save")
        if self._plain() != _VERSION:
            raise ValueError("its version is unknown")
        if not self._plain()["little_endian"]:
            raise Unreadable("it was written on a big-endian machine")
        program = pickles.parse(self)
        self._build(program, "cpu")  # only the contents say how wide each storage's elements are
        keys = self._plain()
        if not all(type(key) is str for key in keys) or sorted(keys) != sorted(self._storages):
            raise ValueError("its list of storages does not match its tensors")
        for key in keys:
            if struct.unpack("<q", self._stream.read(8)) != (self._storages[key].size,):
                raise ValueError(f"the storage {key} has two sizes")
            self._fill(key, self._stream)
        return self._build(program, map_location)

    def _plain(self) -> Any:
        return pickles.Interpreter().run(pickles.parse(self))

    # The parser reads through these, so that no length in the file decides an allocation.
    def read(self, count: int) -> bytes:
        return self._counted(self._stream.read(min(count, self._size, _LONGEST_PICKLE)))

    def readline(self) -> bytes:
        return self._counted(self._stream.readline(_PIECE))

    def _counted(self, piece: bytes) -> bytes:
        self._taken += len(piece)
        _check_length(self._taken)
        return piece


def _check_length(pickled: int) -> None:
    if pickled > _LONGEST_PICKLE:
        raise Unreadable("over 100 MB of its data is outside tensors")
