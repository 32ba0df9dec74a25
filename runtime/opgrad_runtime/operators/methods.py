"""Which library owns each method that users' libraries add to tensors."""

from __future__ import annotations

from collections.abc import Sequence

from opgrad_runtime.tensor.tensor import Tensor

_owners: dict[str, str] = {}


def claim_methods(package: str, names: Sequence[str]) -> None:
    """Refuse to replace another's method, and drop those of an earlier version of `package`."""
    for name in names:
        if hasattr(Tensor, name) and _owners.get(name) != package:
            rival = f", from {_owners[name]}" if name in _owners else ""
            raise ImportError(f"{package} adds the method `{name}`, which tensors have{rival}")
    for name in [name for name, owner in _owners.items() if owner == package]:
        del _owners[name]
        if name not in names:
            delattr(Tensor, name)
    _owners.update(dict.fromkeys(names, package))
