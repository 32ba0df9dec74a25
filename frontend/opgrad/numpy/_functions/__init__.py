"""The table: NumPy's functions, each with the entry that computes it. See `_entries`."""

import importlib
import inspect
from typing import Any

import numpy as np

from opgrad.numpy._functions import series

# Each public function of these modules is the entry for its namesake in NumPy's module.
_TOPICS = {
    np: """calculus creation elements joining padding polynomials products reductions selection
        shapes sorting statistics""",
    np.fft: "fourier",
    np.linalg: "linalg",
    np.lib.stride_tricks: "windows",
}
_ALIASES = {"amax": "max", "amin": "min", "around": "round", "asanyarray": "asarray"}


def _entries(topic: str) -> dict[str, Any]:
    module = importlib.import_module(f"{__name__}.{topic}")
    return {
        name: entry
        for name, entry in inspect.getmembers(module, inspect.isfunction)
        if entry.__module__ == module.__name__ and not name.startswith("_")
    }


TABLE: dict[Any, Any] = {
    getattr(source, name): entry
    for source, topics in _TOPICS.items()
    for topic in topics.split()
    for name, entry in _entries(topic).items()
}
TABLE |= {getattr(np, alias): TABLE[getattr(np, name)] for alias, name in _ALIASES.items()}
TABLE |= series.ENTRIES
