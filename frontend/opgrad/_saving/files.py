"""Saving to and loading from a path or an open file."""

from __future__ import annotations

import contextlib
import errno
import os
import secrets
import shutil
from pathlib import Path
from typing import Any

from opgrad._saving import container
from opgrad._saving.container import Arrays, Writer


def write(file: Any, arrays: Arrays, metadata: dict[str, str]) -> None:
    writer = Writer(arrays, metadata)
    if not isinstance(file, str | os.PathLike):
        _stream(file, writer)
    elif os.path.exists(file) and not os.path.isfile(file):  # a device or a pipe must stay one
        with open(file, "wb") as stream:
            _stream(stream, writer)
    else:
        _replace(Path(os.path.realpath(file)), writer)


def _stream(stream: Any, writer: Writer) -> None:
    """Reads the arrays twice, as a stream may be unable to go back to its header."""
    if not hasattr(stream, "write"):
        raise TypeError(f"save: expected a path or a binary file, got {type(stream).__name__}")
    checksum = writer.body(None)
    container.write_all(stream, writer.header(checksum))
    if writer.body(stream) != checksum:
        raise RuntimeError("save: a tensor changed while it was being written; save a clone()")


def _replace(path: Path, writer: Writer) -> None:
    if not path.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such directory", str(path.parent))
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "The file is read-only", str(path))
    draft = path.with_name(f".{path.name[:40]}.{secrets.token_hex(6)}.tmp")
    try:
        with open(draft, "xb") as stream:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(path, draft)
            stream.seek(writer.header_size)
            checksum = writer.body(stream)
            stream.seek(0)
            stream.write(writer.header(checksum))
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


def opened(file: Any) -> contextlib.AbstractContextManager[Any]:
    if isinstance(file, str | os.PathLike):
        return open(file, "rb")
    if not hasattr(file, "read"):
        raise TypeError(f"load: expected a path or a binary file, got {type(file).__name__}")
    return contextlib.nullcontext(file)
