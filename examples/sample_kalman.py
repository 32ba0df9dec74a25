"""Find the posterior of a noisy oscillator's parameters by Hamiltonian Monte Carlo.

A Kalman filter gives the likelihood. It is one `scan`, and the leapfrog steps around its gradient
are another, so a whole proposal is one compiled call.
"""

import argparse
import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import opgrad
from opgrad import Tensor

TRUTH = {"frequency": 0.35, "damping": 0.05, "process noise": 0.2, "sensor noise": 0.5}
LEAPS = 12  # in one proposal


def transition(frequency: Tensor, damping: Tensor) -> Tensor:
    cos, sin = frequency.cos(), frequency.sin()
    return (-damping).exp() * opgrad.stack([cos, sin, -sin, cos]).reshape(2, 2)


def simulate(steps: int) -> tuple[Tensor, Tensor]:
    """The oscillator's positions, and what the sensor makes of them."""
    frequency, damping, process, sensor = opgrad.tensor([*TRUTH.values()], dtype=opgrad.float64)
    move, noise = transition(frequency, damping), opgrad.randn(steps, 3, dtype=opgrad.float64)

    def step(state: Tensor, kick: Tensor) -> tuple[Tensor, Tensor]:
        state = move @ state + kick
        return state, state[0]

    positions = opgrad.scan(step, move.new_zeros(2), process * noise[:, :2])[1]
    return positions, positions + sensor * noise[:, 2]


def kalman_filter(logs: Tensor, readings: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each reading's negative log likelihood, and the mean and variance of the position."""
    frequency, damping, process, sensor = logs.exp()
    move, eye = transition(frequency, damping), opgrad.eye(2, dtype=logs.dtype)

    def step(belief: tuple[Tensor, Tensor], reading: Tensor) -> tuple[tuple[Tensor, ...], ...]:
        mean, covariance = move @ belief[0], move @ belief[1] @ move.T + process**2 * eye
        miss, variance = reading - mean[0], covariance[0, 0] + sensor**2
        gain = covariance[0] / variance
        mean, covariance = mean + gain * miss, covariance - variance * gain.outer(gain)
        surprise = ((2 * math.pi * variance).log() + miss**2 / variance) / 2
        return (mean, covariance), (surprise, mean[0], covariance[0, 0])

    return opgrad.scan(step, (logs.new_zeros(2), eye), readings)[1]


def potential(logs: Tensor, readings: Tensor) -> Tensor:
    """The negative log posterior, with a wide normal prior on the parameters' logarithms."""
    return kalman_filter(logs, readings)[0].sum() + ((logs + 1.5) / 1.5).square().sum() / 2


@opgrad.compile(fullgraph=True)
def propose(logs: Tensor, momentum: Tensor, size: Tensor, readings: Tensor) -> tuple[Tensor, ...]:
    """Where the leapfrog steps end, and the logarithm of the chance to accept that."""
    slope_and_height = opgrad.func.grad_and_value(potential)

    def leap(state: tuple[Tensor, ...], _: None) -> tuple[tuple[Tensor, ...], None]:
        logs, momentum, slope, _ = state
        momentum = momentum - size / 2 * slope
        logs = logs + size * momentum
        slope, height = slope_and_height(logs, readings)
        return (logs, momentum - size / 2 * slope, slope, height), None

    slope, height = slope_and_height(logs, readings)
    (end, moving, _, reached), _ = opgrad.scan(leap, (logs, momentum, slope, height), None, LEAPS)
    return end, height - reached + (momentum @ momentum - moving @ moving) / 2


def sample(readings: Tensor, draws: int) -> Tensor:
    """The draws that follow a warm-up, which tunes the step size to accept four in five."""
    logs, size = readings.new_full((len(TRUTH),), -1.5), readings.new_tensor(0.01)
    warm_up, kept, accepted = draws // 4, [], 0
    for draw in range(-warm_up, draws):
        jitter = 0.5 + opgrad.rand((), dtype=size.dtype) / 2  # against paths that come full circle
        end, log_chance = propose(logs, opgrad.randn_like(logs), size * jitter, readings)
        chance = log_chance.nan_to_num(-math.inf).clamp(max=0).exp()
        is_accepted = bool(opgrad.rand(()) < chance)
        logs = end if is_accepted else logs
        if draw < 0:
            size = size * (0.2 * (chance - 0.8)).exp()
            continue
        kept.append(logs)
        accepted += is_accepted
        if len(kept) % max(draws // 10, 1) == 0:
            print(f"draw {len(kept):5} of {draws}: {accepted / len(kept):.0%} accepted", flush=True)
    return opgrad.stack(kept)


def main(steps: int, draws: int, seed: int, path: Path) -> np.ndarray:
    """Gives the draws of the parameters."""
    opgrad.manual_seed(seed)
    positions, readings = simulate(steps)
    logs = sample(readings, draws)
    found = logs.exp().numpy()
    for (name, truth), column in zip(TRUTH.items(), found.T, strict=True):
        print(f"{name:>13}: {column.mean():.3f} +- {column.std():.3f} (truly {truth})")
    _, mean, variance = kalman_filter(logs.mean(0), readings)
    plot(opgrad.stack([positions, readings, mean, variance.sqrt()]).numpy()[:, :150], found, path)
    print(f"saved {path}")
    return found


def plot(series: np.ndarray, found: np.ndarray, path: Path) -> None:
    figure = Figure(figsize=(10, 5.6), layout="constrained")
    panels = figure.subplot_mosaic([["series"] * len(TRUTH), [*TRUTH]])
    (positions, readings, mean, deviation), axes = series, panels["series"]
    times, band = np.arange(len(mean)), 2 * deviation
    axes.plot(readings, ".", color="0.6", markersize=4, label="readings")
    axes.plot(positions, color="black", linewidth=1, label="truth")
    axes.fill_between(times, mean - band, mean + band, alpha=0.3, label="filter, 95%")
    axes.set(xlabel="step", ylabel="position", xlim=(0, times[-1]))
    axes.legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
    for (name, truth), column in zip(TRUTH.items(), found.T, strict=True):
        panels[name].hist(column, bins=30, alpha=0.6, label="posterior")
        panels[name].axvline(truth, color="black", label="truth")
        panels[name].set(xlabel=name, yticks=[])
    panels["damping"].legend(frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=500, help="readings of the sensor")
    parser.add_argument("--draws", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", dest="path", type=Path, default=Path("build/kalman.png"))
    main(**vars(parser.parse_args()))
