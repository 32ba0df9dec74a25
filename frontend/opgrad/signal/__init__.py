"""Signal processing."""

from opgrad.signal import windows

__all__ = ["windows"]
