"""Kullback-Leibler divergences, found by the classes of the two distributions."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any, TypeAlias

from opgrad import Tensor
from opgrad.distributions.distribution import Distribution

__all__ = ["kl_divergence", "register_kl"]
__dir__ = __all__.copy

Rule: TypeAlias = Callable[[Any, Any], Tensor]

_KL_REGISTRY: dict[tuple[type, type], Rule] = {}


def register_kl(type_p: type, type_q: type) -> Callable[[Rule], Rule]:
    """A decorator that makes a function the divergence of these classes and their subclasses."""
    for kind in (type_p, type_q):
        if not isinstance(kind, type):  # it may be a mixin of distributions
            raise TypeError(f"expected a class, got {kind!r}")

    def register(rule: Rule) -> Rule:
        _KL_REGISTRY[type_p, type_q] = rule
        return rule

    return register


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """KL(p || q) for each member of the batch, by the rule for the most specific classes."""
    lefts, rights = type(p).__mro__, type(q).__mro__
    pairs = [(left, right) for left in lefts for right in rights if (left, right) in _KL_REGISTRY]
    if not pairs:
        raise NotImplementedError(
            f"no KL divergence is registered from {type(p).__name__} to {type(q).__name__}"
        )
    rule = _KL_REGISTRY[pairs[0]]
    rival = min(pairs, key=lambda pair: rights.index(pair[1]))
    if _KL_REGISTRY[rival] is not rule:
        names = f"{pairs[0][0].__name__}, {rival[1].__name__}"
        warnings.warn(
            f"two KL divergences fit; settle it with register_kl({names})",
            RuntimeWarning,
            stacklevel=2,
        )
    return rule(p, q)
