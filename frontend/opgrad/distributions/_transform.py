"""The base class of transforms, and those that are made of others."""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import opgrad
from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions.utils import Shape, _sum_rightmost


def _widened(constraint: constraints.Constraint, event_dim: int) -> constraints.Constraint:
    extra = event_dim - constraint.event_dim
    return constraints.independent(constraint, extra) if extra > 0 else constraint


def _is_same(a: Any, b: Any) -> bool:
    if a is b:
        return True
    same = a == b
    return bool(same.all() if isinstance(same, Tensor) else same)


class Transform:
    """A map from `domain` to `codomain`. A subclass gives `_call` and `_inverse`.

    With `cache_size=1` it remembers its last pair, so inverting its last result is exact.
    """

    bijective: Any = False
    domain: Any
    codomain: Any
    _settings: tuple[str, ...] | None = None  # attributes that decide equality; else identity does

    def __init__(self, cache_size: int = 0) -> None:
        self._set_cache(cache_size)
        super().__init__()

    def _set_cache(self, cache_size: int) -> None:
        if cache_size not in (0, 1):
            raise ValueError(f"cache_size must be 0 or 1, got {cache_size}")
        self._cache_size = cache_size
        self._cached_x_y: tuple[Any, Any] = None, None

    @property
    def event_dim(self) -> Any:
        """The number of dimensions that it treats together, if that is the same on both sides."""
        if self.domain.event_dim != self.codomain.event_dim:
            raise ValueError("the two sides differ; read domain.event_dim or codomain.event_dim")
        return self.domain.event_dim

    @property
    def inv(self) -> Transform:
        """The inverse, which shares the cache."""
        return _InverseTransform(self)

    @property
    def sign(self) -> Any:
        """1 where a map of numbers increases, and -1 where it decreases."""
        raise NotImplementedError(f"{type(self).__name__} has no sign")

    def with_cache(self, cache_size: int = 1) -> Transform:
        """The same map with this size of cache."""
        if cache_size == self._cache_size:
            return self
        new = copy.copy(self)
        new._set_cache(cache_size)
        return new

    def __eq__(self, other: object) -> bool:
        # A subclass with state of its own is equal only to itself.
        if self is other or type(other) is not type(self) or "_settings" not in vars(type(self)):
            return self is other
        return all(
            _is_same(getattr(self, name), getattr(other, name)) for name in self._settings or ()
        )

    def __hash__(self) -> int:
        return hash(type(self))

    def __call__(self, x: Tensor) -> Tensor:
        if not self._cache_size:
            return self._call(x)
        if x is not self._cached_x_y[0]:
            self._cached_x_y = x, self._call(x)
        y: Tensor = self._cached_x_y[1]
        return y

    def _inv_call(self, y: Tensor) -> Tensor:
        if not self._cache_size:
            return self._inverse(y)
        if y is not self._cached_x_y[1]:
            self._cached_x_y = self._inverse(y), y
        x: Tensor = self._cached_x_y[0]
        return x

    def _call(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def _inverse(self, y: Tensor) -> Tensor:
        raise NotImplementedError

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        """`log |det dy/dx|` for each event, where `y` is the image of `x`."""
        raise NotImplementedError(f"{type(self).__name__} has no log_abs_det_jacobian")

    def forward_shape(self, shape: Shape) -> Shape:
        """The shape of the result for input of this shape."""
        return shape

    def inverse_shape(self, shape: Shape) -> Shape:
        """The shape of the inverse's result for input of this shape."""
        return shape

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class _InverseTransform(Transform):
    _settings = ("_inv",)

    def __init__(self, transform: Transform) -> None:
        super().__init__(transform._cache_size)
        self._inv = transform

    @constraints.dependent_property(is_discrete=False)
    def domain(self) -> Any:
        """The set of inputs."""
        return self._inv.codomain

    @constraints.dependent_property(is_discrete=False)
    def codomain(self) -> Any:
        """The set of results."""
        return self._inv.domain

    @property
    def bijective(self) -> Any:
        return self._inv.bijective

    @property
    def sign(self) -> Any:
        return self._inv.sign

    @property
    def inv(self) -> Transform:
        return self._inv

    def with_cache(self, cache_size: int = 1) -> Transform:
        return self._inv.with_cache(cache_size).inv

    def __call__(self, x: Tensor) -> Tensor:
        return self._inv._inv_call(x)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -self._inv.log_abs_det_jacobian(y, x)

    def forward_shape(self, shape: Shape) -> Shape:
        return self._inv.inverse_shape(shape)

    def inverse_shape(self, shape: Shape) -> Shape:
        return self._inv.forward_shape(shape)

    def __repr__(self) -> str:
        return f"_InverseTransform({self._inv!r})"


class ComposeTransform(Transform):
    """Applies its parts in order."""

    _settings = ("parts",)

    def __init__(self, parts: Sequence[Transform], cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.parts = [each.with_cache(cache_size) if cache_size else each for each in parts]
        self._inverse_of: Transform | None = None

    def _event_dims(self) -> tuple[int, int]:
        """The fewest dimensions of an event at the start that suit all parts, and at the end."""
        needed = gained = 0
        for part in self.parts:
            needed = max(needed, part.domain.event_dim - gained)
            gained += part.codomain.event_dim - part.domain.event_dim
        return needed, needed + gained

    @constraints.dependent_property(is_discrete=False)
    def domain(self) -> Any:
        """The set of inputs."""
        return (
            _widened(self.parts[0].domain, self._event_dims()[0])
            if self.parts
            else constraints.real
        )

    @constraints.dependent_property(is_discrete=False)
    def codomain(self) -> Any:
        """The set of results."""
        return (
            _widened(self.parts[-1].codomain, self._event_dims()[1])
            if self.parts
            else constraints.real
        )

    @property
    def bijective(self) -> Any:
        return all(each.bijective for each in self.parts)

    @property
    def sign(self) -> Any:
        return math.prod(each.sign for each in self.parts)

    @property
    def inv(self) -> Transform:
        if self._inverse_of is not None:
            return self._inverse_of
        inverse = ComposeTransform([each.inv for each in reversed(self.parts)])
        inverse._inverse_of, inverse._cache_size = self, self._cache_size
        return inverse

    def with_cache(self, cache_size: int = 1) -> Transform:
        return self if cache_size == self._cache_size else ComposeTransform(self.parts, cache_size)

    def __call__(self, x: Tensor) -> Tensor:
        for part in self.parts:
            x = part(x)
        return x

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        if not self.parts:
            return opgrad.zeros_like(x)
        rank, terms = self._event_dims()[0], []
        for number, part in enumerate(self.parts, 1):
            image, extra = y if number == len(self.parts) else part(x), rank - part.domain.event_dim
            terms.append(_sum_rightmost(part.log_abs_det_jacobian(x, image), extra))
            x, rank = image, extra + part.codomain.event_dim
        return functools.reduce(opgrad.add, terms)

    def forward_shape(self, shape: Shape) -> Shape:
        for part in self.parts:
            shape = part.forward_shape(shape)
        return shape

    def inverse_shape(self, shape: Shape) -> Shape:
        for part in reversed(self.parts):
            shape = part.inverse_shape(shape)
        return shape

    def __repr__(self) -> str:
        return "ComposeTransform(\n    " + ",\n    ".join(map(repr, self.parts)) + "\n)"


identity_transform = ComposeTransform([])


class IndependentTransform(Transform):
    """Takes more dimensions as one event, so the log-determinant sums them."""

    _settings = ("base_transform", "reinterpreted_batch_ndims")

    def __init__(
        self, base_transform: Transform, reinterpreted_batch_ndims: int, cache_size: int = 0
    ) -> None:
        super().__init__(cache_size)
        self.base_transform = base_transform.with_cache(cache_size)
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims

    @constraints.dependent_property(is_discrete=False)
    def domain(self) -> Any:
        """The set of inputs."""
        return constraints.independent(self.base_transform.domain, self.reinterpreted_batch_ndims)

    @constraints.dependent_property(is_discrete=False)
    def codomain(self) -> Any:
        """The set of results."""
        return constraints.independent(self.base_transform.codomain, self.reinterpreted_batch_ndims)

    @property
    def bijective(self) -> Any:
        return self.base_transform.bijective

    @property
    def sign(self) -> Any:
        return self.base_transform.sign

    def with_cache(self, cache_size: int = 1) -> Transform:
        if cache_size == self._cache_size:
            return self
        return IndependentTransform(self.base_transform, self.reinterpreted_batch_ndims, cache_size)

    def _call(self, x: Tensor) -> Tensor:
        _check_rank(x.shape, self.domain.event_dim)
        return self.base_transform(x)

    def _inverse(self, y: Tensor) -> Tensor:
        _check_rank(y.shape, self.codomain.event_dim)
        return self.base_transform.inv(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return _sum_rightmost(
            self.base_transform.log_abs_det_jacobian(x, y), self.reinterpreted_batch_ndims
        )

    def forward_shape(self, shape: Shape) -> Shape:
        return self.base_transform.forward_shape(shape)

    def inverse_shape(self, shape: Shape) -> Shape:
        return self.base_transform.inverse_shape(shape)

    def __repr__(self) -> str:
        return f"IndependentTransform({self.base_transform!r}, {self.reinterpreted_batch_ndims})"


def _check_rank(shape: Shape, event_dim: int) -> None:
    if len(shape) < event_dim:
        raise ValueError(f"an event has {event_dim} dimensions, got the shape {tuple(shape)}")


class _Piecewise(Transform):
    """Applies each of several transforms to its piece of the dimension `dim`."""

    def __init__(self, tseq: Iterable[Transform], dim: int = 0, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.transforms = [each.with_cache(cache_size) if cache_size else each for each in tseq]
        self.dim = dim

    @property
    def bijective(self) -> Any:
        return all(each.bijective for each in self.transforms)

    def _split(self, whole: Tensor) -> Sequence[Tensor]:
        raise NotImplementedError

    def _join(self, pieces: list[Tensor], dim: int) -> Tensor:
        raise NotImplementedError

    def _call(self, x: Tensor) -> Tensor:
        return self._join(
            [each(piece) for each, piece in zip(self.transforms, self._split(x), strict=True)],
            self.dim,
        )

    def _inverse(self, y: Tensor) -> Tensor:
        return self._join(
            [each.inv(piece) for each, piece in zip(self.transforms, self._split(y), strict=True)],
            self.dim,
        )

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        rank = max(each.domain.event_dim for each in self.transforms)
        terms = [
            _sum_rightmost(each.log_abs_det_jacobian(a, b), rank - each.domain.event_dim)
            for each, a, b in zip(self.transforms, self._split(x), self._split(y), strict=True)
        ]
        dim = self.dim % x.ndim
        return (
            self._join(terms, dim) if dim < x.ndim - rank else functools.reduce(opgrad.add, terms)
        )


class CatTransform(_Piecewise):
    """Applies each transform to its stretch of `dim`. The stretches have these `lengths`, or 1."""

    _settings = ("transforms", "dim", "lengths")

    def __init__(
        self,
        tseq: Iterable[Transform],
        dim: int = 0,
        lengths: Iterable[int] | None = None,
        cache_size: int = 0,
    ) -> None:
        super().__init__(tseq, dim, cache_size)
        self.lengths = [1] * len(self.transforms) if lengths is None else list(lengths)
        if len(self.lengths) != len(self.transforms):
            raise ValueError(
                f"got {len(self.lengths)} lengths for {len(self.transforms)} transforms"
            )

    @property
    def length(self) -> int:
        """The sum of `lengths`."""
        return sum(self.lengths)

    @constraints.dependent_property
    def domain(self) -> Any:
        """The set of inputs."""
        return constraints.cat([each.domain for each in self.transforms], self.dim, self.lengths)

    @constraints.dependent_property
    def codomain(self) -> Any:
        """The set of results."""
        return constraints.cat([each.codomain for each in self.transforms], self.dim, self.lengths)

    def _split(self, whole: Tensor) -> Sequence[Tensor]:
        return whole.split(self.lengths, self.dim)

    def _join(self, pieces: list[Tensor], dim: int) -> Tensor:
        return opgrad.cat(pieces, dim)


class StackTransform(_Piecewise):
    """Applies each transform to its slice of `dim`."""

    _settings = ("transforms", "dim")

    @constraints.dependent_property
    def domain(self) -> Any:
        """The set of inputs."""
        return constraints.stack([each.domain for each in self.transforms], self.dim)

    @constraints.dependent_property
    def codomain(self) -> Any:
        """The set of results."""
        return constraints.stack([each.codomain for each in self.transforms], self.dim)

    def _split(self, whole: Tensor) -> Sequence[Tensor]:
        return whole.unbind(self.dim)

    def _join(self, pieces: list[Tensor], dim: int) -> Tensor:
        return opgrad.stack(pieces, dim)
