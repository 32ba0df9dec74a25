"""Calls that no operators serve. NumPy makes them, unless that would lose a derivative."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from opgrad.numpy._memory import mapped, plain_value, plain_view
from opgrad_runtime.tensor.captures import check_reached
from opgrad_runtime.tensor.escapes import has_derivatives
from opgrad_runtime.tensor.tensor import Tensor


def on_arrays(
    name: str,
    function: Callable[..., Any],
    args: Any,
    options: Any,
    reason: str = "",
    *,
    constant: bool = False,
    shares: bool = True,
) -> Any:
    """A `constant` result has no derivative. One that never `shares` is copied by the caller."""

    def bare(tensor: Tensor) -> Any:
        if not constant:
            check_reached((tensor,))
        if has_derivatives(tensor) and not constant:
            raise TypeError(
                f"{name} has no differentiable counterpart{reason and ' for ' + reason}, and would "
                "lose the tensor's derivatives; use opgrad's operators, or detach() first"
            )
        array = (plain_view if shares else plain_value)(tensor).detach().numpy()
        array.flags.writeable = False  # backward could not notice a write by NumPy
        return array

    return function(*mapped(bare, args), **{key: mapped(bare, v) for key, v in options.items()})
