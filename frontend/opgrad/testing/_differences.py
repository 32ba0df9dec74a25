"""Finite differences that know how far they can be trusted."""

from __future__ import annotations

import enum
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from opgrad.testing._arrays import Array, epsilon, largest
from opgrad.testing._calls import is_out_of_domain

_STEPS = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8)
_USUAL_STEP = 1e-6
_NEGLIGIBLE = 1e-11  # a slope, in the output's unit
_LINEARITY_TRIALS = 40  # at a tie, two directions often pick the same element


class Verdict(enum.Enum):
    RIGHT = enum.auto()
    WRONG = enum.auto()
    UNSURE = enum.auto()  # a kink, a jump, the domain's edge or an ill-conditioned sample


@dataclass(frozen=True)
class Slope:
    """The outputs' slopes over one step, as one vector. They are NaN where an output is."""

    step: float
    central: Array
    bend: Array  # the slope above less the slope below
    noise: Array


def joined(values: Sequence[Array]) -> Array:
    return np.concatenate([np.zeros(0), *(each.ravel() for each in values)])


class Line:
    """A function along one direction from one point.

    `units` has what counts as large in each element of the outputs, and `tolerance` is the
    function's relative accuracy if that is worse than rounding.
    """

    def __init__(
        self,
        function: Callable[[Sequence[Array]], Sequence[Array]],
        point: Sequence[Array],
        here: Sequence[Array],
        direction: list[Array],
        draw_direction: Callable[[], list[Array]],
        units: Array,
        tolerance: float,
    ) -> None:
        self.function, self.point, self.draw_direction = function, point, draw_direction
        self.direction, self.tolerance = direction, tolerance
        self.shapes, self.here = [each.shape for each in here], joined(here)
        self.finite, self.floor = np.isfinite(self.here), _NEGLIGIBLE * units
        self.units = units
        self.eps = epsilon(*point, *here)
        accuracy = max(self.eps, tolerance)
        self.rtol = max(1e-6, 3 * accuracy**0.5)
        # A solver's error is relative to the whole of a result, and has an absolute part.
        wholes = joined([np.full(each.shape, largest(each)) for each in here])
        self.error = 4 * self.eps * np.abs(self.here) + 4 * tolerance * np.maximum(wholes, units)
        self.steps = [step for step in _STEPS if step >= min(accuracy**0.5 / 2, 0.01)]
        self.refuted = 0  # the element at fault in the last WRONG
        self._numbers = 0.0, 0.0
        self._slopes: dict[float, Slope | None] = {}

    def numbers(self, per: complex = 1.0) -> str:
        """The claim and the estimate of the last WRONG."""
        claim, estimate = (each / per if per else each for each in self._numbers)
        return f"{claim:.8g}, and finite differences {estimate:.8g}"

    @property
    def hint(self) -> str:
        """Advice for the last WRONG, if it was a near miss."""
        claim, estimate = self._numbers
        is_near = abs(claim - estimate) < 1e-3 * abs(estimate) and not self.tolerance
        return "; if the kernel is not exact to rounding, give its `tolerance`" * bool(is_near)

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
            if not self.finite.any() or (weights is not None and not np.isfinite(claim).all()):
                return Verdict.UNSURE
        floor = self.floor if weights is None else largest(weights * self.floor)
        allowed = self.rtol * np.where(np.isfinite(scale), scale, 0) + floor
        settled = np.zeros(claim.shape, bool)
        nearest = np.full(claim.shape, np.inf)  # how closely any step bears the claim out
        for step in sorted(self.steps, key=lambda step: step != _USUAL_STEP):
            if slope := self._slope(step):
                gap, noise = np.abs(claim - project(slope.central)), bound(slope.noise)
                # Beside a large value, a short step is all noise and would agree with anything.
                settled |= (gap <= allowed + noise) & (noise <= 10 * allowed + 1e3 * floor)
                nearest = np.fmin(nearest, gap + noise)
                if settled.all():
                    return Verdict.RIGHT

        # No step agrees. That counts only where the steps agree with each other much better.
        doubt, estimate = np.full(claim.shape, np.inf), np.zeros_like(claim)
        rounding, jitter = np.zeros(claim.shape), self._jitter()
        for coarse, fine in itertools.pairwise(map(self._slope, self.steps)):
            if coarse and fine:
                # Curvature bends in proportion to the step, and a kink does not.
                kink = np.abs(fine.bend - coarse.bend * fine.step / coarse.step)
                spread = bound(np.abs(coarse.central - fine.central) + kink)
                noise = bound(fine.noise + jitter / fine.step) + floor
                # Near a pole, what looks like jitter is curvature, and must not pass for agreement.
                slight = np.minimum(jitter, 1e-14 + 1e-8 * np.abs(self.here))
                excused = 100 * (bound(fine.noise + slight / fine.step) + floor)
                converged = spread <= 0.02 * bound(np.abs(fine.central)) + excused
                better = converged & (10 * spread + 3 * noise < doubt)
                doubt = np.where(better, 10 * spread + 3 * noise, doubt)
                rounding = np.where(better, bound(fine.noise), rounding)
                estimate = np.where(better, project(fine.central), estimate)
        gap = np.abs(claim - estimate)
        refuted = ~settled & np.isfinite(doubt) & ~(gap <= allowed + doubt)  # true for a NaN
        refuted &= ~(nearest < 0.03 * gap)
        if not refuted.any():
            is_tight = doubt <= 1e3 * allowed + 100 * rounding + _NEGLIGIBLE * 100
            return Verdict.RIGHT if (settled | is_tight).all() else Verdict.UNSURE
        self.refuted = at = int(np.argmax(refuted))
        self._numbers = claim[at], estimate[at]
        among = self.finite if weights is not None else np.arange(claim.size) == at
        linear = all(self._adds_to(self.draw_direction(), among) for _ in range(_LINEARITY_TRIALS))
        return Verdict.WRONG if linear else Verdict.UNSURE

    def _jitter(self) -> Array:
        """The outputs' rounding errors as the shortest steps show them, cancellation included."""
        shortest = [self._slope(step) for step in self.steps if step < _USUAL_STEP]
        seen = [np.abs(each.bend) * each.step for each in shortest if each]
        found: Array = np.fmax.reduce([np.zeros(self.here.shape), *seen])
        return found

    def _adds_to(self, other: Sequence[Array], among: Array) -> bool:
        """Check that the slopes of some outputs are additive.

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
                kinks = np.abs(first.bend) + np.abs(second.bend) + np.abs(total.bend)
                excused = 10 * self.rtol * size + total.noise + kinks + self.floor
                if (gap <= excused)[among].all():
                    return True
        return False

    def _slope(self, step: float) -> Slope | None:
        if step not in self._slopes:
            self._slopes[step] = self._measure(step, self.direction)
        return self._slopes[step]

    def _measure(self, step: float, direction: Sequence[Array]) -> Slope | None:
        above, below = self.values_at(step, direction), self.values_at(-step, direction)
        if above is None or below is None:
            return None
        return Slope(
            step,
            central=(above - below) / (2 * step),
            bend=(above + below - 2 * self.here) / step,
            noise=self.error / step,
        )

    def values_at(self, step: float, direction: Sequence[Array]) -> Array | None:
        """The outputs one step away, with NaN for any that is not finite, if it can be taken."""
        pairs = zip(self.point, direction, strict=True)
        try:
            values = self.function([np.asarray(x + step * v, x.dtype) for x, v in pairs])
        except Exception as error:
            if not is_out_of_domain(error):
                raise
            return None
        if [each.shape for each in values] != self.shapes:
            return None
        return np.where(np.isfinite(found := joined(values)), found, np.nan)
