"""The names for how a tensor's elements are arranged."""

from __future__ import annotations


class _Name:
    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return f"opgrad.{self._name}"

    def __reduce__(self) -> str:
        return self._name


class Layout(_Name):
    """Dense (`strided`) or sparse."""


class MemoryFormat(_Name):
    """An order of dimensions in memory. Operators accept one as a hint, and choose their own."""


strided, sparse_coo = Layout("strided"), Layout("sparse_coo")
contiguous_format = MemoryFormat("contiguous_format")
preserve_format = MemoryFormat("preserve_format")
channels_last = MemoryFormat("channels_last")
channels_last_3d = MemoryFormat("channels_last_3d")
CHANNELS_LAST_RANKS = {channels_last: 4, channels_last_3d: 5}
