"""Converting between the nested values of an `autograd.Function` and its flat tensors."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from opgrad._trees import flatten, flatten_like, unflatten
from opgrad_ops import zeros
from opgrad_runtime.tensor.tensor import Tensor


class TensorTree:
    """Where the tensors lie among arguments or outputs, and what they are like."""

    def __init__(self, values: Sequence[Any]) -> None:
        self._items: list[tuple[Any, list[bool]]] = []
        self.specs = []
        for value in values:
            leaves, structure = flatten(value)
            is_tensor = [isinstance(leaf, Tensor) for leaf in leaves]
            self._items.append((structure, is_tensor) if any(is_tensor) else (None, [False]))
            self.specs += [(x.shape, x.dtype, x.device) for x in leaves if isinstance(x, Tensor)]

    def spread(self, flat: Iterable[Any]) -> list[Any]:
        """One entry per tensor, arranged like the values, with None for the other leaves."""
        supply = iter(flat)
        return [
            unflatten(structure, [next(supply) if each else None for each in is_tensor])
            for structure, is_tensor in self._items
        ]

    def flags(self, flat: Iterable[bool]) -> tuple[bool, ...]:
        return tuple(any(flatten(each)[0]) for each in self.spread(flat))

    def gather(self, who: str, returned: Any) -> list[Tensor | None]:
        """Undo `spread`, for what the method `who` returned."""
        values, count = returned if isinstance(returned, tuple) else (returned,), len(self._items)
        if len(values) < count or any(each is not None for each in values[count:]):
            raise RuntimeError(f"{who} must return {count} values, not {len(values)}")
        flat = []
        for position, (structure, is_tensor) in enumerate(self._items):
            value = values[position]
            leaves = flatten_like(structure, value, prefix=value is None)
            if leaves is None or any(
                leaf is not None and not (wanted and isinstance(leaf, Tensor))
                for leaf, wanted in zip(leaves, is_tensor, strict=True)
            ):
                expected = "a tensor for each tensor, or None" if any(is_tensor) else "None"
                kind = type(value).__name__
                raise RuntimeError(f"{who} gave a {kind} at position {position}, not {expected}")
            flat += [leaf for leaf, wanted in zip(leaves, is_tensor, strict=True) if wanted]
        return flat

    def own_copies(self, flat: Sequence[Tensor | None], materialize: bool) -> list[Any]:
        """Gradients or tangents for the user's method, which may write to them."""

        def own(given: Tensor | None, shape: Any, dtype: Any, device: Any) -> Tensor | None:
            if given is not None:
                return given.clone()
            return zeros(shape, dtype=dtype, device=device) if materialize else None

        return self.spread(own(each, *spec) for each, spec in zip(flat, self.specs, strict=False))
