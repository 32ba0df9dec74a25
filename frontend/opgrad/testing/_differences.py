"""Finite differences that know how far they can be trusted."""

from __future__ import annotations

import enum
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from opgrad.testing._arrays import Array, epsilon

_STEPS = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8)
_USUAL_STEP = 1e-6
_NEGLIGIBLE = 1e-11
_LINEARITY_TRIALS = 40  # at a tie, two directions often pick the same element


class Verdict(enum.Enum):
    RIGHT = enum.auto()
    WRONG = enum.auto()
    UNSURE = enum.auto()  # a kink, a jump, the domain's edge or an ill-conditioned sample


@dataclass(frozen=True)
class Slope:
    """The outputs' slopes over one step, as one vector."""

    central: Array
    kink: Array  # between the slopes on the two sides
    noise: Array


def joined(values: Sequence[Array]) -> Array:
    return np.concatenate([np.zeros(0), *(each.ravel() for each in values)])


class Line:
    """A function along one direction from one point."""

    def __init__(
        self,
        function: Callable[[Sequence[Array]], Sequence[Array]],
        point: Sequence[Array],
        here: Sequence[Array],
        draw_direction: Callable[[], list[Array]],
    ) -> None:
        self.function, self.point, self.draw_direction = function, point, draw_direction
        self.direction = draw_direction()
        self.shapes, self.here = [each.shape for each in here], joined(here)
        self.finite = np.isfinite(self.here)
        self.eps = epsilon(*point, *here)
        self.rtol = max(1e-6, 3 * self.eps**0.5)
        self.steps = [step for step in _STEPS if step >= self.eps**0.5 / 2]
        self.refutation = 0, ""  # of the last WRONG: the element, and the two numbers
        self._slopes: dict[float, Slope | None] = {}

    def judge(self, claim: Array, scale: Array, weights: Array | None = None) -> Verdict:
        """Compare the claimed slope of each output, or with `weights` that of their weighted sum.

        `scale` is the size of the terms that the claim was added up from.
        """

        def project(values: Array) -> Array:
            values = np.where(self.finite, values, 0)
            return values if weights is None else np.array([np.vdot(weights, values).real])

        def bound(errors: Array) -> Array:
            errors = np.where(self.finite, errors, 0)
            return errors if weights is None else (np.abs(weights) @ errors)[None]

        if not self.finite.all():
            claim = project(claim) if weights is None else claim
            if not self.finite.any() or not np.isfinite(claim).all():
                return Verdict.UNSURE
        allowed = self.rtol * np.where(np.isfinite(scale), scale, 0) + _NEGLIGIBLE
        settled = np.zeros(claim.shape, bool)
        for step in sorted(self.steps, key=lambda step: step != _USUAL_STEP):
            if slope := self._slope(step):
                settled |= np.abs(claim - project(slope.central)) <= allowed + bound(slope.noise)
                if settled.all():
                    return Verdict.RIGHT

        # No step agrees. That counts only where the steps agree with each other much better.
        doubt, estimate = np.full(claim.shape, np.inf), np.zeros_like(claim)
        for coarse, fine in itertools.pairwise(map(self._slope, self.steps)):
            if coarse and fine:
                spread = bound(np.abs(coarse.central - fine.central) + fine.kink)
                noise = bound(fine.noise) + _NEGLIGIBLE
                converged = spread <= 0.01 * bound(np.abs(fine.central)) + 100 * noise
                better = converged & (spread + noise < doubt)
                doubt = np.where(better, spread + noise, doubt)
                estimate = np.where(better, project(fine.central), estimate)
        refuted = ~settled & np.isfinite(doubt)
        refuted &= ~(np.abs(claim - estimate) <= allowed + 10 * doubt)  # true for a NaN
        if not refuted.any():
            return Verdict.RIGHT if (settled | (doubt <= 100 * allowed)).all() else Verdict.UNSURE
        at = int(np.argmax(refuted))
        self.refutation = at, f"{claim[at]:.8g}, and finite differences {estimate[at]:.8g}"
        linear = all(self._adds_to(self.draw_direction()) for _ in range(_LINEARITY_TRIALS))
        return Verdict.WRONG if linear else Verdict.UNSURE

    def _adds_to(self, other: Sequence[Array]) -> bool:
        """Check that slopes are additive.

        A tie of three, as in a median, is smooth along each line but has no derivative.
        """
        both = [a + b for a, b in zip(self.direction, other, strict=True)]
        for step in sorted(self.steps, key=lambda step: step != _USUAL_STEP):
            first = self._slope(step)
            second, total = self._measure(step, other), self._measure(step, both)
            if first and second and total:
                gap = np.abs(first.central + second.central - total.central)
                size = np.abs(first.central) + np.abs(second.central)
                # A plain kink is not additive either, but it already counts as doubt.
                excused = (
                    10 * self.rtol * size + total.noise + first.kink + second.kink + total.kink
                )
                if (gap <= excused + _NEGLIGIBLE)[self.finite].all():
                    return True
        return False

    def _slope(self, step: float) -> Slope | None:
        if step not in self._slopes:
            self._slopes[step] = self._measure(step, self.direction)
        return self._slopes[step]

    def _measure(self, step: float, direction: Sequence[Array]) -> Slope | None:
        sides = []
        for signed in (step, -step):
            pairs = zip(self.point, direction, strict=True)
            try:
                values = self.function([np.asarray(x + signed * v, x.dtype) for x, v in pairs])
            except (RuntimeError, ValueError, IndexError):  # the step left the domain
                return None
            if [each.shape for each in values] != self.shapes:
                return None
            sides.append(joined(values))
        above, below = sides
        if not np.isfinite(above - below)[self.finite].all():
            return None
        return Slope(
            central=(above - below) / (2 * step),
            kink=np.abs(above + below - 2 * self.here) / step,
            noise=4 * self.eps * np.abs(self.here) / step,
        )
