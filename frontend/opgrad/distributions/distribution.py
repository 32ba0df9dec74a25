"""The base class of distributions."""

from __future__ import annotations

import numbers
import warnings
from typing import Any, Self

import opgrad
from opgrad import Size, Tensor
from opgrad.distributions import constraints
from opgrad.distributions.utils import Shape, lazy_property

__all__ = ["Distribution"]
__dir__ = __all__.copy


def _require(constraint: constraints.Constraint, value: Tensor, subject: str) -> None:
    """No element is read in Python, not even for the message, so that transforms can pass."""
    described = constraint._described(
        lambda bound: "..." if isinstance(bound, Tensor) else str(bound)
    )
    opgrad.require(constraint.check(value), f"{subject} must satisfy the constraint {described}")


class Distribution:
    """A batch of distributions. A sample's shape is `sample_shape + batch_shape + event_shape`."""

    has_rsample: Any = False
    has_enumerate_support: Any = False
    _validate_args = __debug__
    # For `expand`: the tensors and distributions that have the batch shape in front, and the
    # attributes that it copies as they are.
    _batched: tuple[str, ...] = ()
    _shared: tuple[str, ...] = ()

    def __init__(
        self, batch_shape: Shape = (), event_shape: Shape = (), validate_args: bool | None = None
    ) -> None:
        self._batch_shape, self._event_shape = Size(batch_shape), Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args
        if self._validate_args:
            self._validate_parameters()
        super().__init__()

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Set whether parameters and samples are checked where `validate_args` is left out."""
        if value not in (True, False):
            raise ValueError(f"expected True or False, got {value!r}")
        Distribution._validate_args = value

    def _is_deferred(self, name: str) -> bool:
        return name not in vars(self) and isinstance(getattr(type(self), name, None), lazy_property)

    def _validate_parameters(self) -> None:
        kind = type(self)
        if kind.arg_constraints is Distribution.arg_constraints and "arg_constraints" not in vars(
            self
        ):
            warnings.warn(
                f"{kind.__name__} has no arg_constraints to validate; set them to {{}}",
                stacklevel=3,
            )
            return
        for name, constraint in self.arg_constraints.items():
            if not constraints.is_dependent(constraint) and not self._is_deferred(name):
                value = getattr(self, name)
                value = opgrad.as_tensor(value) if isinstance(value, numbers.Real) else value
                _require(constraint, value, f"the parameter {name} of {kind.__name__}")

    def _validate_sample(self, value: Tensor) -> None:
        kind = type(self)
        if not isinstance(value, Tensor):
            raise ValueError(f"the value must be a tensor, got {type(value).__name__}")
        shape, events = value.shape, self._event_shape
        sizes = zip(reversed(shape), reversed(self._batch_shape + events), strict=False)
        if shape[len(shape) - len(events) :] != events or any(
            a != b and 1 not in (a, b) for a, b in sizes
        ):
            raise ValueError(
                f"a value of shape {tuple(shape)} does not fit {kind.__name__} with the "
                f"batch shape {tuple(self._batch_shape)} and event shape {tuple(events)}"
            )
        if kind.support is Distribution.support and "support" not in vars(self):
            warnings.warn(f"{kind.__name__} has no support to validate a value by", stacklevel=3)
            return
        _require(self.support, value, f"a value in the support of {kind.__name__}")

    def _checked(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return value if isinstance(value, Tensor) else opgrad.as_tensor(value)

    def _extended_shape(self, sample_shape: Shape = ()) -> Size:
        return Size((*sample_shape, *self._batch_shape, *self._event_shape))

    def _get_checked_instance(self, cls: type, _instance: Any = None) -> Any:
        if _instance is not None:
            return _instance
        if type(self).__init__ is not cls.__init__:  # type: ignore[misc]
            raise NotImplementedError(
                f"{type(self).__name__} has its own __init__, so it needs its own expand"
            )
        return self.__new__(type(self))

    def expand(self, batch_shape: Shape, _instance: Any = None) -> Self:
        """The same distribution with a larger batch shape, on views of the parameters."""
        owner = next(each for each in type(self).__mro__ if "_batched" in vars(each))
        if owner is Distribution:
            raise NotImplementedError(f"{type(self).__name__} has no expand")
        new: Self = self._get_checked_instance(owner, _instance)
        rank = len(self._batch_shape)
        for name in self._batched:
            if not self._is_deferred(name):
                part = getattr(self, name)
                shape = part.batch_shape if isinstance(part, Distribution) else part.shape
                setattr(new, name, part.expand(Size((*batch_shape, *shape[rank:]))))
        for name in self._shared:
            setattr(new, name, getattr(self, name))
        Distribution.__init__(new, batch_shape, self._event_shape, validate_args=False)
        new._validate_args = self._validate_args
        return new

    @property
    def batch_shape(self) -> Size:
        """The shape over which the parameters vary."""
        return self._batch_shape

    @property
    def event_shape(self) -> Size:
        """The shape of one draw from one distribution."""
        return self._event_shape

    @property
    def arg_constraints(self) -> Any:
        """The constraint of each parameter, by name."""
        raise NotImplementedError

    @property
    def support(self) -> Any:
        """The constraint that samples satisfy."""
        raise NotImplementedError

    @property
    def mean(self) -> Tensor:
        """The mean of a draw."""
        raise NotImplementedError(f"{type(self).__name__} has no mean")

    @property
    def mode(self) -> Tensor:
        """The most likely value."""
        raise NotImplementedError(f"{type(self).__name__} has no mode")

    @property
    def variance(self) -> Tensor:
        """The variance of each element of a draw."""
        raise NotImplementedError(f"{type(self).__name__} has no variance")

    @property
    def stddev(self) -> Tensor:
        """The square root of the variance."""
        return self.variance.sqrt()

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        """Draws that have no derivatives."""
        with opgrad.no_grad():
            return self.rsample(Size(sample_shape)).detach()

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        """Draws that are differentiable in the parameters."""
        raise NotImplementedError(f"{type(self).__name__} has no rsample")

    def sample_n(self, n: int) -> Tensor:
        """`sample((n,))`."""
        return self.sample(Size((n,)))

    def log_prob(self, value: Tensor) -> Tensor:
        """The logarithm of the density or the mass at `value`."""
        raise NotImplementedError(f"{type(self).__name__} has no log_prob")

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a draw of at most `value`."""
        raise NotImplementedError(f"{type(self).__name__} has no cdf")

    def icdf(self, value: Tensor) -> Tensor:
        """The inverse of `cdf`."""
        raise NotImplementedError(f"{type(self).__name__} has no icdf")

    def enumerate_support(self, expand: bool = True) -> Tensor:
        """All values along a new first dimension. Without `expand`, batch dimensions are 1."""
        raise NotImplementedError(f"{type(self).__name__} has no enumerate_support")

    def _enumerated(self, values: Tensor, expand: bool) -> Tensor:
        values = values.reshape(len(values), *[1] * len(self._batch_shape), *self._event_shape)
        return values.expand(self._extended_shape((len(values),))) if expand else values

    def entropy(self) -> Tensor:
        """The entropy in nats."""
        raise NotImplementedError(f"{type(self).__name__} has no entropy")

    def perplexity(self) -> Tensor:
        """The exponential of the entropy."""
        return self.entropy().exp()

    def __repr__(self) -> str:
        described = type(self).arg_constraints is not Distribution.arg_constraints
        values = {
            name: vars(self)[name]
            for name in (self.arg_constraints if described else ())
            if name in vars(self)
        }
        shown = (
            f"{name}: {each.shape if isinstance(each, Tensor) and each.numel() != 1 else each}"
            for name, each in values.items()
        )
        return f"{type(self).__name__}({', '.join(shown)})"
