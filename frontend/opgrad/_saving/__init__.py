"""`save` and `load`. The format is described in docs/saving.md."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import IO, Any, TypeAlias

File: TypeAlias = str | os.PathLike[str] | IO[bytes]


def save(obj: Any, f: File) -> None:
    """Write tensors and plain data, nested in any way, to a path or a binary file.

    A path is replaced whole or not at all, and is on disk when this returns.
    """
    from opgrad._saving import encoding, files

    files.write(f, *encoding.encode(obj))


def load(
    f: File, map_location: Any = None, *, weights_only: bool | None = None, mmap: bool | None = None
) -> Any:
    """Read what `save` or `torch.save` wrote, or any safetensors file as a dict of tensors.

    `map_location` is a device, a dict from saved devices to new ones, or a function of a CPU tensor
    and its saved device. No code in a file is ever run, whatever `weights_only` says, and the file
    is always read whole, whatever `mmap` says.
    """
    from opgrad import device
    from opgrad._saving import container, decoding, files

    name = os.fspath(f) if isinstance(f, str | os.PathLike) else getattr(f, "name", "the file")
    if not (map_location is None or isinstance(map_location, Mapping) or callable(map_location)):
        map_location = device(map_location)
    try:
        with files.opened(f) as stream:
            try:
                return decoding.decode(*container.read(stream), map_location)
            except container.Pickled as found:
                from opgrad._saving import pytorch_files

                return pytorch_files.read(stream, found.start, map_location)
    except container.Unreadable as error:
        raise RuntimeError(f"cannot load {name}: {error}") from error.__cause__
