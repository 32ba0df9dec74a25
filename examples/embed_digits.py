"""Learn an embedding of handwritten digits in which neighbours show the same digit.

The data are the 1,797 images of Alpaydin and Kaynak's set that scikit-learn ships.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits

import opgrad
import opgrad.nn.functional as F
from opgrad import Tensor

HIDDEN, DIMENSIONS, BATCH, HELD_OUT = 128, 16, 1024, 450


def embed(
    weights: list[Tensor], statistics: list[Tensor], images: Tensor, training: bool
) -> Tensor:
    first, gain, shift, second = weights
    hidden = F.batch_norm(images @ first, statistics[0], statistics[1], gain, shift, training)
    return F.elu(hidden, inplace=True) @ second


def neighbour_loss(points: Tensor, labels: Tensor, rows: Tensor) -> Tensor:
    """Each point picks another, the nearer the likelier, and should pick its own digit."""
    itself = rows[:, None] == rows
    picks = (-opgrad.cdist(points, points)).masked_fill(itself, -opgrad.inf).softmax(1)
    return -(picks * (labels[:, None] == labels)).sum(1).log().mean()


def plot(points: np.ndarray, labels: np.ndarray, accuracy: float, path: Path) -> None:
    centred = points - points.mean(0)
    flat = centred @ np.linalg.svd(centred, full_matrices=False).Vh[:2].T
    figure = Figure(figsize=(7, 6), layout="constrained")
    axes = figure.subplots()
    dots = axes.scatter(*flat.T, c=labels, cmap="tab10", vmin=-0.5, vmax=9.5, s=14)
    figure.legend(*dots.legend_elements(), title="digit", loc="outside right")
    axes.set_title(f"Held-out digits: {accuracy:.1%} have the digit of their nearest neighbour")
    axes.set(xlabel="first principal axis of the embedding", ylabel="second principal axis")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=120)


def main(steps: int, seed: int, path: Path) -> float:
    opgrad.manual_seed(seed)
    digits = load_digits()
    order = opgrad.randperm(len(digits.target))
    images, labels = (
        opgrad.tensor(digits.data / 16).float()[order],
        opgrad.tensor(digits.target)[order],
    )
    weights = [
        opgrad.randn(64, HIDDEN) / 8,
        opgrad.ones(HIDDEN),
        opgrad.zeros(HIDDEN),
        opgrad.randn(HIDDEN, DIMENSIONS) / HIDDEN**0.5,
    ]
    statistics = [opgrad.zeros(HIDDEN), opgrad.ones(HIDDEN)]
    optimiser = opgrad.optim.Adam([each.requires_grad_() for each in weights], lr=0.01)

    def loss_on(rows: Tensor, weights: list[Tensor], training: bool) -> Tensor:
        points = embed(weights, statistics, images.index_select(0, rows), training)
        return neighbour_loss(points, labels.index_select(0, rows), rows)

    for step in range(1, steps + 1):
        rows = opgrad.randint(HELD_OUT, len(images), (BATCH,))
        optimiser.zero_grad()
        loss = loss_on(rows, weights, training=True)
        loss.backward()
        optimiser.step()
        if step == 1 or step % 20 == 0:
            print(f"step {step:4}/{steps}  loss {loss.item():.4f}", flush=True)

    direction = [opgrad.randn_like(each) for each in weights]
    _, forward = opgrad.func.jvp(lambda w: loss_on(rows, w, False), (weights,), (direction,))
    gradients = opgrad.autograd.grad(loss_on(rows, weights, False), weights)
    reverse = sum(
        (gradient * each).sum() for gradient, each in zip(gradients, direction, strict=True)
    )
    print(
        f"slope in a random direction: {forward.item():.5f} forward, {float(reverse):.5f} reverse"
    )
    print(
        "ran compiled:",
        ", ".join(opgrad.compiled_kernels()) or "nothing; the `fast` extra is not in use",
    )

    with opgrad.no_grad():
        points = embed(weights, statistics, images, training=False)
        nearest = opgrad.cdist(points[:HELD_OUT], points[HELD_OUT:]).argmin(1)
        accuracy: float = (labels[HELD_OUT:][nearest] == labels[:HELD_OUT]).float().mean().item()
    print(f"held-out nearest-neighbour accuracy: {accuracy:.1%}")
    plot(points[:HELD_OUT].numpy(), labels[:HELD_OUT].numpy(), accuracy, path)
    print(f"saved {path}")
    return accuracy


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", dest="path", type=Path, default=Path("build/digits.png"))
    main(**vars(parser.parse_args()))
