"""Named arrays and text in a safetensors file."""

from __future__ import annotations

import contextlib
import errno
import json
import os
import secrets
import shutil
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import safetensors
import safetensors.numpy

Arrays: TypeAlias = dict[str, np.ndarray[Any, Any]]

_LONGEST_HEADER = 100_000_000  # what safetensors will read
_DTYPES = {"BOOL": "?", "BF16": "<u2", "C64": "<c8"} | {
    f"{kind.upper()}{8 * size}": f"<{kind}{size}" for kind in "uif" for size in (1, 2, 4, 8)
}
_FOREIGN = {
    b"PK\x03\x04": "it is a zip archive, such as a PyTorch checkpoint or an .npz file. "
    "PyTorch's hold a pickle, which could run code; convert with safetensors.torch.save_file",
    b"\x80": "it is a pickle, such as an old PyTorch checkpoint, which could run any code; "
    "convert it with safetensors.torch.save_file",
    b"\x93NUMPY": "it is an .npy file; read it with numpy.load",
    b"version https://git-lfs": "it is a Git LFS pointer; fetch the real file",
}


class Unreadable(Exception):
    """Says what is wrong with a file."""


def write(file: Any, arrays: Arrays, metadata: dict[str, str]) -> None:
    contents = safetensors.numpy.save(arrays, metadata)
    if int.from_bytes(contents[:8], "little") > _LONGEST_HEADER:
        raise ValueError("save: over 100 MB of data is outside tensors; put it in tensors")
    if not isinstance(file, str | os.PathLike):
        _write_all(file, contents)
    elif os.path.exists(file) and not os.path.isfile(file):  # a device or a pipe must stay one
        Path(file).write_bytes(contents)
    else:
        _replace(Path(os.path.realpath(file)), contents)


def _write_all(stream: Any, contents: bytes) -> None:
    if not hasattr(stream, "write"):
        raise TypeError(f"save: expected a path or a binary file, got {type(stream).__name__}")
    rest = memoryview(contents)
    while rest:  # an unbuffered file may take only a part
        written = stream.write(rest)
        rest = rest[len(rest) if written is None else written :]


def _replace(path: Path, contents: bytes) -> None:
    if not path.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such directory", str(path.parent))
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "The file is read-only", str(path))
    draft = path.with_name(f".{path.name[:40]}.{secrets.token_hex(6)}.tmp")
    try:
        with open(draft, "xb") as stream:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(path, draft)
            stream.write(contents)
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":  # the new name must reach the disk too
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def read(file: Any) -> tuple[Arrays, dict[str, str]]:
    contents = Path(file).read_bytes() if isinstance(file, str | os.PathLike) else file.read()
    if not isinstance(contents, bytes):
        raise TypeError("load: the file must be opened in binary mode")
    header = _header(contents)
    try:
        entries = dict(safetensors.deserialize(contents))  # type: ignore[no-untyped-call]
    except safetensors.SafetensorError as error:
        raise Unreadable(f"it is damaged ({error})") from error
    metadata = header.pop("__metadata__", None) or {}
    return {name: _array(name, entries[name]) for name in header}, metadata


def _header(contents: bytes) -> dict[str, Any]:
    """The table of contents. safetensors checks it too, but does not say why a file is wrong."""
    if not contents:
        raise Unreadable("it is empty, or was already read to its end")
    end = 8 + int.from_bytes(contents[:8], "little")
    if contents[8:9] != b"{" or end > _LONGEST_HEADER + 8:
        for signature, cause in _FOREIGN.items():
            if contents.startswith(signature) and any(contents[4:8]):
                raise Unreadable(cause)
        if len(contents) > 8:
            raise Unreadable("it is not a safetensors file")
    if len(contents) < end:
        raise Unreadable(f"it is truncated inside its header, after {len(contents)} bytes")
    try:
        header: dict[str, Any] = json.loads(contents[8:end])
        ends = [entry["data_offsets"][1] for key, entry in header.items() if key != "__metadata__"]
        size = end + max(ends, default=0)
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise Unreadable("its header is damaged") from error
    if len(contents) < size:
        raise Unreadable(f"it is truncated, with {len(contents)} of its {size} bytes")
    return header


def _array(name: str, entry: dict[str, Any]) -> np.ndarray[Any, Any]:
    if entry["dtype"] not in _DTYPES:
        raise Unreadable(f"{name} has the dtype {entry['dtype']}, which tensors cannot hold")
    array = np.frombuffer(entry["data"], _DTYPES[entry["dtype"]])
    if entry["dtype"] == "BF16":  # the upper half of a float32
        array = (array.astype(np.uint32) << 16).view(np.float32)
    return np.require(array, array.dtype.newbyteorder("="), ["A", "W"]).reshape(entry["shape"])
