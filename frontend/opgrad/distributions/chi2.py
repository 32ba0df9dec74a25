"""The chi-squared distribution."""

from __future__ import annotations

from typing import Any

from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions.gamma import Gamma

__all__ = ["Chi2"]
__dir__ = __all__.copy


class Chi2(Gamma):
    """The sum of the squares of `df` standard normal draws."""

    arg_constraints: Any = {"df": constraints.positive}
    _batched = Gamma._batched

    def __init__(self, df: Tensor | float, validate_args: bool | None = None) -> None:
        super().__init__(df / 2, 0.5, validate_args)

    @property
    def df(self) -> Tensor:
        """The degrees of freedom."""
        return 2 * self.concentration
