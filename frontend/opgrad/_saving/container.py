"""Named arrays and text in the safetensors layout, written and read a piece at a time.

The safetensors package copies every tensor to write it, and the whole file to read from a stream.
"""

from __future__ import annotations

import json
import math
import zlib
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

Arrays: TypeAlias = dict[str, np.ndarray[Any, Any]]

PREFIX = "opgrad."  # of the entries of metadata that the checksum covers
CHECKSUM_KEY = "opgrad.crc32"
_PIECE = 1 << 20  # bytes
_LONGEST_HEADER = 100_000_000  # what other readers accept
_DTYPES = {"BOOL": np.dtype("?"), "C64": np.dtype("<c8")} | {
    f"{kind.upper()}{8 * size}": np.dtype(f"<{kind}{size}")
    for kind in "uif"
    for size in (1, 2, 4, 8)
    if (kind, size) != ("f", 1)
}
_NAMES = {dtype: name for name, dtype in _DTYPES.items()}
_DTYPES["BF16"] = np.dtype("<u2")  # the upper half of a float32
_PICKLED = (b"PK\x03\x04", b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
_FOREIGN = {
    b"\x93NUMPY": "it is an .npy file; read it with numpy.load",
    b"version h": "it is a Git LFS pointer; fetch the real file",
}


class Unreadable(Exception):
    """Says what is wrong with a file."""


class Pickled(Exception):
    """The file starts as those from `torch.save` do, with these bytes."""

    def __init__(self, start: bytes) -> None:
        self.start = start


def _checksum(table: dict[str, Any], sums: dict[str, int], metadata: dict[str, str]) -> str:
    """The checksum.

    It ignores the order and spacing of the header, which another writer may change.
    """
    arrays = {name: [each["dtype"], each["shape"], sums[name]] for name, each in table.items()}
    texts = {k: v for k, v in metadata.items() if k.startswith(PREFIX) and k != CHECKSUM_KEY}
    text = json.dumps([texts, arrays], sort_keys=True, separators=(",", ":"))
    return f"{zlib.crc32(text.encode()):08x}"


class Writer:
    """The parts of a file. The header comes first, but needs the checksum of the body."""

    def __init__(self, arrays: Arrays, metadata: dict[str, str]) -> None:
        self._arrays, self._metadata = arrays, metadata
        self._table: dict[str, Any] = {}
        end = 0
        for name in sorted(arrays, key=lambda name: -arrays[name].itemsize):  # keeps all aligned
            array, start = arrays[name], end
            end += array.nbytes
            dtype = _NAMES[array.dtype.newbyteorder("<")]
            self._table[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": (start, end)}
        self.header_size = len(self.header("0" * 8))
        if self.header_size > _LONGEST_HEADER:
            raise ValueError("save: over 100 MB of data is outside tensors; put it in tensors")

    def header(self, checksum: str) -> bytes:
        entries = {"__metadata__": self._metadata | {CHECKSUM_KEY: checksum}} | self._table
        text = json.dumps(entries, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 8)
        return len(text).to_bytes(8, "little") + text

    def body(self, stream: Any) -> str:
        """Write the arrays, unless `stream` is None, and return the file's checksum."""
        sums = dict.fromkeys(self._table, 0)
        for name in self._table:
            for piece in _pieces(self._arrays[name]):
                sums[name] = zlib.crc32(piece, sums[name])
                if stream is not None:
                    write_all(stream, piece)
        return _checksum(self._table, sums, self._metadata)


def _pieces(array: np.ndarray[Any, Any]) -> Iterator[bytes]:
    """Copied pieces of an array, so that the checksum holds even if another thread writes to it."""
    for piece in np.nditer(
        array,
        ["external_loop", "buffered", "zerosize_ok"],
        op_dtypes=[array.dtype.newbyteorder("<")],
        order="C",
        buffersize=min(array.size, _PIECE // array.itemsize),
    ):
        yield np.asarray(piece).tobytes()


def write_all(stream: Any, contents: bytes) -> None:
    rest = memoryview(contents)
    while rest:  # an unbuffered file may take only a part
        written = stream.write(rest)
        rest = rest[len(rest) if written is None else written :]


def read(stream: Any) -> tuple[Arrays, dict[str, str]]:
    table, metadata, position = _header(stream)
    size = position + max((entry["data_offsets"][1] for entry in table.values()), default=0)
    arrays, sums = {}, dict.fromkeys(table, 0)
    for name in _in_file_order(table):
        array = np.empty(table[name]["shape"], _DTYPES[table[name]["dtype"]])
        rest = array.reshape(-1).view(np.uint8).data
        while rest:
            if not (piece := stream.read(min(len(rest), _PIECE))):
                raise Unreadable(f"it is truncated, with {position} of its {size} bytes")
            rest[: len(piece)] = piece
            rest, position = rest[len(piece) :], position + len(piece)
            if CHECKSUM_KEY in metadata:
                sums[name] = zlib.crc32(piece, sums[name])
        if table[name]["dtype"] == "BF16":
            array = array.astype(np.uint32)
            array = np.left_shift(array, 16, out=array).view(np.float32)
        arrays[name] = np.asarray(array, np.dtype(array.dtype.name))  # in native byte order
    if stream.read(1):
        raise Unreadable(f"it is damaged: it goes on after its {size} bytes")
    if CHECKSUM_KEY in metadata and metadata[CHECKSUM_KEY] != _checksum(table, sums, metadata):
        raise Unreadable("it is damaged, or was edited: its checksum does not match")
    return {name: arrays[name] for name in table}, metadata


def _take(stream: Any, count: int) -> bytes:
    """`count` bytes, or fewer at the end. One read of a pipe may give less."""
    pieces = []
    while count and (piece := stream.read(min(count, _PIECE))):
        pieces.append(piece)
        count -= len(piece)
    return b"".join(pieces)


def _header(stream: Any) -> tuple[dict[str, Any], dict[str, str], int]:
    """The table of arrays, the metadata, and the number of bytes that they take."""
    if not isinstance(stream.read(0), bytes):
        raise TypeError("load: the file must be opened in binary mode")
    if not (start := _take(stream, 9)):
        raise Unreadable("it is empty, or was already read to its end")
    length = int.from_bytes(start[:8], "little")
    if start[8:] != b"{" or not 0 < length <= _LONGEST_HEADER:
        if start.startswith(_PICKLED) and length > _LONGEST_HEADER:
            raise Pickled(start)
        for signature, cause in _FOREIGN.items():
            if start.startswith(signature) and any(start[4:8]):
                raise Unreadable(cause)
        if len(start) > 8:
            raise Unreadable("it is not a safetensors file")
    text = start[8:] + _take(stream, length - 1) if len(start) > 8 else b""
    if not text or len(text) < length:
        found = len(start[:8]) + len(text)
        raise Unreadable(f"it is truncated inside its header, after {found} bytes")
    if text.startswith(b'{},"__metadata__"'):  # version 1 with no tensor, by an early safetensors
        text = b"{" + text[3:]
    try:
        table = json.loads(text.decode())
        metadata = table.pop("__metadata__", None) or {}
        if not all(isinstance(value, str) for value in metadata.values()):
            raise ValueError("metadata must be text")
        _check(table)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise Unreadable(f"its header is damaged ({error})") from error
    return table, metadata, 8 + length


def _in_file_order(table: dict[str, Any]) -> list[str]:
    return sorted(table, key=lambda name: table[name]["data_offsets"])


def _check(table: dict[str, Any]) -> None:
    """The arrays must lie end to end, each with the size that its shape and dtype give."""
    position = 0
    for name in _in_file_order(table):
        dtype, shape, offsets = (table[name][key] for key in ("dtype", "shape", "data_offsets"))
        if dtype not in _DTYPES:
            raise Unreadable(f"{name} has the dtype {dtype}, which tensors cannot hold")
        np.broadcast_to(np.empty((), _DTYPES[dtype]), shape)  # refuses what is no shape
        end = position + math.prod(shape) * _DTYPES[dtype].itemsize
        if offsets != [position, end]:
            raise ValueError(f"{name} does not lie at bytes {position} to {end}")
        position = end
