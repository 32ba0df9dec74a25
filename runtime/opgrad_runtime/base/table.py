"""Which kernel serves each dispatch key. The dispatcher and the generator both ask here."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from opgrad_runtime.base.backends import BACKENDS, SHARED_AUTOGRAD_KEY

AUTOGRAD = "Autograd"
EXPLICIT = "CompositeExplicitAutograd"
IMPLICIT = "CompositeImplicitAutograd"
# Entries that are not the key of a registration.
MISSING, AMBIGUOUS, NO_DERIVATIVE = "missing", "ambiguous", "no derivative"


def dispatch_keys() -> list[str]:
    autograd_keys = dict.fromkeys(backend.autograd_key for backend in BACKENDS.values())
    return [*BACKENDS, *autograd_keys, AUTOGRAD, EXPLICIT, IMPLICIT]


@dataclass(frozen=True)
class DispatchTable:
    """For each backend and autograd key, the key of the registration that serves it."""

    name: str
    origins: Mapping[str, str]  # of the registrations, by key
    entries: Mapping[str, str]

    def __str__(self) -> str:
        width = max(map(len, self.entries))
        rows = [
            f"  {key:{width}}  {entry}"
            + (f" ({self.origins[entry]})" if entry in self.origins else "")
            for key, entry in self.entries.items()
        ]
        return "\n".join([f"Dispatch table of {self.name}:", *rows])

    def ambiguity(self) -> str:
        """The operator's whole state, and the ways to settle its ambiguous entry."""
        rivals = ", ".join(_rivals(self.origins, SHARED_AUTOGRAD_KEY))
        registered = "".join(f"\n  {key}: {origin}" for key, origin in self.origins.items())
        return (
            f"{self.name} is ambiguous for {SHARED_AUTOGRAD_KEY}: it could differentiate through "
            f"the {IMPLICIT} kernel, or call the kernel for {rivals}.\n"
            f"Registered kernels:{registered}\n{self}\n"
            f"To settle it, declare a derivative, register a kernel for {SHARED_AUTOGRAD_KEY}, "
            "give the backend its own autograd key, or remove one of the two kernels."
        )


def compute_table(name: str, origins: Mapping[str, str]) -> DispatchTable:
    def first(*keys: str) -> str | None:
        return next((key for key in keys if key in origins), None)

    entries = {key: first(key, EXPLICIT, IMPLICIT) or MISSING for key in BACKENDS}
    for key in dict.fromkeys(backend.autograd_key for backend in BACKENDS.values()):
        entry = first(key, AUTOGRAD)
        if entry is None and IMPLICIT in origins and EXPLICIT not in origins:
            if not _rivals(origins, key):
                entry = IMPLICIT
            elif key == SHARED_AUTOGRAD_KEY:
                entry = AMBIGUOUS
        entries[key] = entry or NO_DERIVATIVE
    return DispatchTable(name, dict(origins), entries)


def _rivals(origins: Mapping[str, str], autograd_key: str) -> list[str]:
    """The backends under `autograd_key` that have a kernel of their own."""
    return [
        name
        for name, backend in BACKENDS.items()
        if backend.autograd_key == autograd_key and name in origins
    ]
