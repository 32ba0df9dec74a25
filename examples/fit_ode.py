"""Fit the four rates of the Lotka-Volterra equations to noisy counts, through scipy.optimize.

The solver is ordinary code. opgrad supplies its gradient and its products with the Hessian.
"""

import argparse

import numpy as np
import scipy.optimize

import opgrad

TRUE_RATES = np.array([1.1, 0.4, 0.1, 0.4])
START = (6.0, 4.0)  # prey and predators


def simulate(rates: opgrad.Tensor, steps: int, dt: float) -> opgrad.Tensor:
    """Both populations after each step of the classical Runge-Kutta method."""
    birth, predation, conversion, death = rates
    growth, coupling = np.stack([birth, -death]), np.stack([-predation, conversion])

    def slope(y: opgrad.Tensor) -> opgrad.Tensor:
        return y * (growth + coupling * y.flip(0))

    y, path = rates.new_tensor(START), []
    for _ in range(steps):
        k1 = slope(y)
        k2 = slope(y + dt / 2 * k1)
        k3 = slope(y + dt / 2 * k2)
        k4 = slope(y + dt * k3)
        y = y + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        path.append(y)
    return opgrad.stack(path)


def fit(steps: int = 100, noise: float = 0.01, seed: int = 0) -> np.ndarray:
    dt = 8 / steps
    exact = simulate(opgrad.tensor(TRUE_RATES), steps, dt).numpy()
    observed = exact * np.exp(np.random.default_rng(seed).normal(0, noise, exact.shape))

    def loss(log_rates: opgrad.Tensor) -> opgrad.Tensor:  # logarithms keep the rates positive
        return np.mean(np.log(simulate(np.exp(log_rates), steps, dt) / observed) ** 2)

    fun, jac, hessp = opgrad.optim.for_scipy(loss)
    guess = np.log([0.8, 0.3, 0.2, 0.6])
    options = {"initial_trust_radius": 0.2}
    result = scipy.optimize.minimize(
        fun, guess, jac=jac, hessp=hessp, method="trust-ncg", options=options
    )
    return np.exp(result.x)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100, help="steps of the solver")
    print("true rates:  ", TRUE_RATES)
    print("fitted rates:", fit(parser.parse_args().steps).round(3))
