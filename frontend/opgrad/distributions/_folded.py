"""The base of the magnitudes of symmetric draws."""

from __future__ import annotations

import math
from typing import Any

import opgrad
from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions._location_scale import LocationScale
from opgrad.distributions.transformed_distribution import TransformedDistribution


class Folded(TransformedDistribution):
    arg_constraints: Any = {"scale": constraints.positive}
    support: Any = constraints.nonnegative
    has_rsample = True
    base_dist: LocationScale

    @property
    def scale(self) -> Tensor:
        """The scale of the symmetric distribution."""
        return self.base_dist.scale

    @property
    def mode(self) -> Tensor:
        return opgrad.zeros_like(self.scale)

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._checked(value)
        return opgrad.where(value >= 0, self.base_dist.log_prob(value) + math.log(2), -math.inf)

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() - math.log(2)
