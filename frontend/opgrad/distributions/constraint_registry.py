"""Transforms from unconstrained numbers to a constraint's set.

Those of `biject_to` are one to one and have determinants. Those of `transform_to` may take more
numbers than they need, which suits optimisation.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions._event_transforms import (
    CorrCholeskyTransform,
    LowerCholeskyTransform,
    PositiveDefiniteTransform,
    SoftmaxTransform,
    StickBreakingTransform,
)
from opgrad.distributions._pointwise_transforms import (
    AffineTransform,
    ExpTransform,
    SigmoidTransform,
)
from opgrad.distributions._transform import (
    CatTransform,
    ComposeTransform,
    IndependentTransform,
    StackTransform,
    Transform,
    identity_transform,
)

__all__ = ["ConstraintRegistry", "biject_to", "transform_to"]
__dir__ = __all__.copy


class ConstraintRegistry:
    """Called with a constraint, it gives a transform onto its set."""

    def __init__(self) -> None:
        self._registry: dict[type, Callable[[Any], Transform]] = {}

    def register(self, constraint: Any, factory: Callable[[Any], Transform] | None = None) -> Any:
        """Add a function from constraints of this class to transforms. It can be a decorator."""
        if factory is None:
            return functools.partial(self.register, constraint)
        kind = constraint if isinstance(constraint, type) else type(constraint)
        if not issubclass(kind, constraints.Constraint):
            raise TypeError(f"expected a constraint or its class, got {constraint!r}")
        self._registry[kind] = factory
        return factory

    def __call__(self, constraint: constraints.Constraint) -> Transform:
        if type(constraint) not in self._registry:
            raise NotImplementedError(f"no transform is registered for {type(constraint).__name__}")
        return self._registry[type(constraint)](constraint)


def _is_number(bound: Any, number: float) -> bool:
    return not isinstance(bound, Tensor) and bound == number


def _above(constraint: Any) -> Transform:
    return ComposeTransform([ExpTransform(), AffineTransform(constraint.lower_bound, 1)])


def _below(constraint: Any) -> Transform:
    return ComposeTransform([ExpTransform(), AffineTransform(constraint.upper_bound, -1)])


def _between(constraint: Any) -> Transform:
    low, high = constraint.lower_bound, constraint.upper_bound
    if _is_number(low, 0) and _is_number(high, 1):
        return SigmoidTransform()
    return ComposeTransform([SigmoidTransform(), AffineTransform(low, high - low)])


def _with_shared_entries() -> ConstraintRegistry:
    to = ConstraintRegistry()
    to.register(constraints.real, lambda _: identity_transform)
    to.register(constraints.greater_than, _above)
    to.register(constraints.greater_than_eq, _above)
    to.register(constraints.less_than, _below)
    to.register(constraints.interval, _between)
    to.register(constraints.half_open_interval, _between)
    to.register(constraints.corr_cholesky, lambda _: CorrCholeskyTransform())
    to.register(
        constraints.independent,
        lambda c: IndependentTransform(to(c.base_constraint), c.reinterpreted_batch_ndims),
    )
    to.register(constraints.cat, lambda c: CatTransform(map(to, c.cseq), c.dim, c.lengths))
    to.register(constraints.stack, lambda c: StackTransform(map(to, c.cseq), c.dim))
    return to


biject_to, transform_to = _with_shared_entries(), _with_shared_entries()
biject_to.register(constraints.simplex, lambda _: StickBreakingTransform())
transform_to.register(constraints.simplex, lambda _: SoftmaxTransform())
transform_to.register(constraints.lower_cholesky, lambda _: LowerCholeskyTransform())
transform_to.register(constraints.positive_definite, lambda _: PositiveDefiniteTransform())
transform_to.register(constraints.positive_semidefinite, lambda _: PositiveDefiniteTransform())
