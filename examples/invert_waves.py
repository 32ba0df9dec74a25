"""Find what is buried in the ground from the waves that cross it: full-waveform inversion.

The solver in seismic/waves.py is plain loops. opgrad derives its adjoint, and runs the shots
as one batch.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
import scipy.optimize
from matplotlib.figure import Figure

import opgrad

SIZE, STEPS, BACKGROUND = 64, 170, 0.5


def true_speed() -> np.ndarray:
    """A fast disc and a slow bar."""
    y, x = np.indices((SIZE, SIZE))
    disc, bar = np.hypot(x - 26, y - 25) < 6, (abs(x - 35) < 9) & (abs(y - 39) < 3)
    return BACKGROUND * (1 + 0.12 * disc - 0.12 * bar)


def ring(count: int, turn: float = 0) -> np.ndarray:
    angles = 2 * np.pi * (np.arange(count) + turn) / count
    return np.rint(SIZE / 2 + 22 * np.stack([np.sin(angles), np.cos(angles)], 1)).astype(int)


def main(iterations: int, shots: int, seed: int, path: Path) -> float:
    """Gives the error of the speeds that were found, over that of the first guess."""
    seismic = opgrad.load_ops(Path(__file__).with_name("seismic"))
    sources, receivers = opgrad.tensor(ring(shots, 0.3)), opgrad.tensor(ring(32))
    phase = (np.pi * (np.arange(STEPS) - 24) / 20) ** 2
    pulse = opgrad.tensor((1 - 2 * phase) * np.exp(-phase))

    def survey(speed: opgrad.Tensor) -> opgrad.Tensor:
        return opgrad.vmap(lambda source: seismic.record(speed, source, receivers, pulse))(sources)

    truth, guess = true_speed(), np.full((SIZE, SIZE), BACKGROUND)
    exact = survey(opgrad.tensor(truth)).numpy()
    observed = exact + np.random.default_rng(seed).normal(0, 0.02 * exact.std(), exact.shape)

    def misfit(flat: opgrad.Tensor) -> opgrad.Tensor:
        speed = flat.reshape(SIZE, SIZE)
        roughness = sum((speed.diff(dim=dim) ** 2 + 1e-6).sqrt().sum() for dim in (0, 1))
        return ((survey(speed) - observed) ** 2).sum() + 0.1 * roughness

    counter = itertools.count(1)

    def report(intermediate_result: scipy.optimize.OptimizeResult) -> None:
        if (number := next(counter)) % 5 == 0:
            print(f"iteration {number:3}: misfit {intermediate_result.fun:.2f}", flush=True)

    fun, jac, _ = opgrad.optim.for_scipy(misfit)
    found = scipy.optimize.minimize(
        fun,
        guess.ravel(),
        jac=jac,
        method="L-BFGS-B",
        bounds=scipy.optimize.Bounds(0.4, 0.6),  # the scheme is stable up to 0.7
        callback=report,
        options={"maxiter": iterations},
    ).x.reshape(SIZE, SIZE)
    error = float(np.linalg.norm(found - truth) / np.linalg.norm(guess - truth))
    print(f"{SIZE * SIZE} speeds found, with {error:.0%} of the first guess's error")
    plot({"The ground": truth, "Found from the waves": found}, sources, receivers, path)
    print(f"saved {path}")
    return error


def plot(
    speeds: dict[str, np.ndarray], sources: opgrad.Tensor, receivers: opgrad.Tensor, path: Path
) -> None:
    figure = Figure(figsize=(9, 4.4), layout="constrained")
    panels = figure.subplots(1, 2)
    for axes, (title, speed) in zip(panels, speeds.items(), strict=True):
        image = axes.imshow(speed, cmap="RdBu_r", vmin=0.42, vmax=0.58)
        axes.plot(*receivers.numpy().T[::-1], "v", color="0.3", markersize=4, label="receivers")
        axes.plot(*sources.numpy().T[::-1], "*", color="darkorange", markersize=11, label="sources")
        axes.set(title=title, xlabel="x, cells", ylabel="y, cells")
    panels[0].legend(loc="upper left", ncols=2)
    figure.colorbar(image, ax=panels, label="wave speed, cells per step", shrink=0.85)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--iterations", type=int, default=40)
    parser.add_argument("--shots", type=int, default=8)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", dest="path", type=Path, default=Path("build/waves.png"))
    main(**vars(parser.parse_args()))
