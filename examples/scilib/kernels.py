"""The kernels that are too long for a line of YAML. They take and return NumPy arrays."""

import math

import numpy as np
from scipy import integrate, optimize, special


def _beta_moment(a: float, b: float, x: float, i: int, j: int) -> float:
    if not (a > 0 and b > 0 and 0 <= x <= 1):
        return math.nan
    scale = special.betaln(a, b)

    def integrand(logit: float) -> float:
        # Over the logit of t, neither end is singular.
        log_t, log_rest = special.log_expit(logit), special.log_expit(-logit)
        return math.exp(a * log_t + b * log_rest - scale) * log_t**i * log_rest**j

    end = special.logit(x)
    peak = min(math.log(a / b), end)
    spans = [(-math.inf, peak), (peak, end)] if x else []
    return sum(integrate.quad(integrand, *span, epsabs=0, epsrel=1e-12)[0] for span in spans)


def _solve_kepler(mean: float, eccentricity: float) -> float:
    if not (math.isfinite(mean) and abs(eccentricity) < 1):
        return math.nan
    return optimize.brentq(
        lambda e: e - eccentricity * math.sin(e) - mean, mean - 1, mean + 1, xtol=1e-15
    )


beta_moment = np.vectorize(_beta_moment, otypes=[float])
solve_kepler = np.vectorize(_solve_kepler, otypes=[float])
