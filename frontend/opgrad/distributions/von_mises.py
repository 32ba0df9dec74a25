"""The von Mises distribution."""

from __future__ import annotations

import math
from typing import Any

import opgrad
from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions.distribution import Distribution
from opgrad.distributions.utils import Shape, broadcast_all

__all__ = ["VonMises"]
__dir__ = __all__.copy


class VonMises(Distribution):
    """Angles with a density in proportion to `exp(concentration * cos(x - loc))`."""

    arg_constraints: Any = {"loc": constraints.real, "concentration": constraints.positive}
    support: Any = constraints.real
    _batched = ("loc", "concentration")

    def __init__(
        self, loc: Tensor | float, concentration: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.loc, self.concentration = broadcast_all(loc, concentration)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        """The circular variance."""
        wide = self.concentration.double()
        return (1 - opgrad.special.i1e(wide) / opgrad.special.i0e(wide)).to(
            self.concentration.dtype
        )

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        offsets = opgrad.von_mises(
            self.concentration.detach().expand(self._extended_shape(sample_shape))
        )
        return (self.loc.detach() + offsets + math.pi) % math.tau - math.pi

    def log_prob(self, value: Tensor) -> Tensor:
        half_chord = ((self._checked(value) - self.loc) / 2).sin()
        return (
            -2 * self.concentration * half_chord.square()
            - (math.tau * opgrad.special.i0e(self.concentration)).log()
        )
