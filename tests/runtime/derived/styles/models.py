"""Kernels in the styles that people write, for Numba or for NumPy."""

import math
from collections import namedtuple
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from math import exp, pi

import numba as nb
import numpy as np
from numba import float64, int64, njit, prange
from scipy.special import gammaln, logsumexp

NODES, WEIGHTS = np.polynomial.legendre.leggauss(5)
DIRECTIONS = np.array([[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1]], dtype=np.int8)
OPPOSITE = np.array([0, 3, 4, 1, 2], dtype=np.uint8)
Spring = namedtuple("Spring", "stiffness rest")
State = namedtuple("State", "position speed")
SPRING = Spring(2.0, 0.5)


class Boundary(IntEnum):
    OPEN = 0
    PERIODIC = 1


@dataclass(frozen=True)
class Material:
    density: float = 2.0

    def mass(self, volume):
        return self.density * volume


STEEL = Material(7.8)


@njit(parallel=True, fastmath=True, cache=True)
def periodic_pairs(x, box):
    n, energy = x.shape[0], 0.0
    forces = np.zeros((n, 3), dtype=nb.float64)
    for i in prange(n):
        for j in range(i + 1, n):
            d = x[i] - x[j]
            d -= box * np.rint(d / box)
            r = np.sqrt((d * d).sum())
            energy += exp(-r)
            forces[i] += exp(-r) * d / r
            forces[j] -= exp(-r) * d / r
    return forces + energy


@njit(float64(float64[:], int64))
def horner(c, order):
    total = float64(0)
    for k in range(int64(order), -1, -1):
        total = total * 0.3 + c[k] / math.factorial(k)
    return total


def kalman(transition, sensor, readings):
    n = transition.shape[0]
    mean, cov, cost = np.zeros(n), np.identity(n), 0.0
    for reading in readings:
        mean = transition @ mean
        cov = transition @ cov @ transition.T + np.diag(np.full(n, 0.1))
        spread = sensor @ cov @ sensor.T + np.eye(len(reading))
        error = reading - sensor.dot(mean)
        inverse = np.linalg.inv(spread)
        gain = cov @ sensor.T @ inverse
        cost += error @ inverse @ error + np.linalg.slogdet(spread)[1]
        mean, cov = mean + gain @ error, cov - gain @ sensor @ cov
    return cost


def hmm_forward(transition, emission, observed):
    transition = transition / transition.sum(axis=1, keepdims=True)
    alpha = np.log(emission[:, observed[0]])
    for symbol in observed[1:]:
        alpha = np.array([logsumexp(alpha + np.log(column)) for column in transition.T])
        alpha += np.log(emission[:, symbol])
    return np.logaddexp(alpha[0], alpha.max())


def viterbi(scores):
    steps, states = scores.shape
    back, best = np.zeros((steps, states), dtype=np.int32), scores[0].copy()
    for t in range(1, steps):
        previous = best.copy()
        for s in range(states):
            options = previous - 0.1 * np.abs(np.arange(states) - s)
            back[t, s] = np.argmax(options)
            best[s] = options[back[t, s]] + scores[t, s]
    path = np.empty(steps, dtype=np.intp)
    path[-1] = best.argmax()
    for t in range(steps - 1, 0, -1):
        path[t - 1] = back[t, path[t]]
    return best.max(), path


def spline(values, at):
    knots = np.linspace(0, 2, len(values), endpoint=False)
    h, slopes = np.diff(knots), np.diff(values) / np.diff(knots)
    slopes = np.concatenate((slopes[:1], 0.5 * (slopes[1:] + slopes[:-1]), [slopes[-1]]))
    out = np.empty_like(at)
    for n, x in enumerate(at):
        k = min(max(np.searchsorted(knots, x) - 1, 0), len(h) - 1)
        t = (x - knots[k]) / h[k]
        out[n] = (1 - t) * values[k] + t * values[k + 1] + t * (1 - t) * h[k] * slopes[k]
    return out + np.interp(at, knots, values)


def integrate(f, low, high):
    half = (high - low) / 2
    return half * sum(w * f(low + half * (1 + x)) for x, w in zip(NODES, WEIGHTS, strict=True))


def bell(t, width):
    return exp(-((t / width) ** 2)) / math.sqrt(pi)


unit_bell = partial(bell, width=1.0)


def quadrature(upper, width):
    return integrate(lambda t: bell(t, width), 0, upper) + integrate(unit_bell, 0, upper)


def gauss_seidel(source, conductivity):
    u = np.zeros(source.shape, source.dtype)
    for _ in range(500):
        change = 0.0
        for i, j in np.ndindex(u.shape[0] - 2, u.shape[1] - 2):
            around = u[i, j + 1] + u[i + 2, j + 1] + u[i + 1, j] + u[i + 1, j + 2]
            new = (around + source[i + 1, j + 1] / conductivity) / 4
            change = max(change, abs(new - u[i + 1, j + 1]))
            u[i + 1, j + 1] = new
        if change < 1e-15:
            break
    else:
        raise RuntimeError("no convergence")
    return u


def lattice(f):
    _, n, m = f.shape
    solid = np.zeros((n, m), dtype=np.bool_)
    solid[0, 1] = 1
    for _ in range(2):
        g = np.empty_like(f)
        for q, (dx, dy) in enumerate(DIRECTIONS):
            for i in range(n):
                for j in range(m):
                    source = OPPOSITE[q] if solid[i, j] else q
                    g[q, (i + dx) % n, (j + dy) % m] = f[source, i, j]
        f = 0.7 * g + 0.3 * g.mean(0) ** 2
    return f.sum(axis=(1, 2))


def masked(x):
    y = x.copy()
    y[y > 1] = 1.0
    y[x < 0.8] *= 2
    return y + x[x > 1].sum() + np.count_nonzero(x > 1) + np.std(x) + x.var()


def verlet(start, speed):
    state = State(start, speed)
    for _ in range(5):
        force = -SPRING.stiffness * (state.position - SPRING.rest) / STEEL.mass(0.1)
        state = State(position=state.position + 0.1 * state.speed, speed=state.speed + 0.1 * force)
    return np.stack((state.position, state.speed))


def bonds(x, pairs):
    total = 0.0
    for a, b in pairs:
        length = np.linalg.norm(x[a] - x[b])
        if length > 0.1:
            total += (length - 1) ** 2 + math.dist(x[a], x[b]) + np.linalg.norm(x[a], 1)
    return total


def advect(u, boundary):
    u = np.ascontiguousarray(u)
    for _ in range(3):
        left = np.roll(u, 1) if boundary == Boundary.PERIODIC else np.append(0.0, u[:-1])
        u = u - 0.2 * u * (u - left)
    return np.flip(u)


def work_lists(x):
    totals = np.array([0.0] * 3)
    for i, value in enumerate(x):
        totals[i % 3] += value**2
    return np.array([[a * b for a in totals] for b in x])


def flat_view(a):
    out = np.zeros(a.shape, order="C")
    for i in range(a.size):
        out.flat[i] = a.flat[i] * i
    for (i, j), value in np.ndenumerate(a):
        out[i, j] += value**2
    return out.transpose(1, 0)


def poisson(rate, counts):
    if any(r <= 0 for r in rate) or not all(np.isfinite(rate)):
        raise ValueError("rates must be positive")
    return np.sum(counts * np.log(rate) - rate - gammaln(counts + 1)) + max(r * r for r in rate)


def trimmed_mean(x):
    order = np.argsort(x)
    return x[order[1:-1]].mean() + np.sort(x)[0] ** 2


@nb.vectorize(["float64(float64, float64)"])
def limiter(a, b):
    return 0.0 if a * b <= 0 else math.copysign(min(abs(a), abs(b)), a)


def limited(u):
    return limiter(u[1:-1] - u[:-2], u[2:] - u[1:-1]) ** 2


def noisy(x):
    state, total = 12345, 0.0
    for value in x:
        state = (1103515245 * state + 12345) % 2**31
        total += value**2 * state / 2**31
    return total


def grid_sum(scale):
    total = 0.0
    for t in np.arange(0.0, 1.0, 0.25):
        total += np.sinc(scale * t) + np.deg2rad(scale) + math.radians(scale) + np.exp2(t)
    return total * np.finfo(np.float64).eps ** 0.0 + float("inf") ** -1


def rotated(angle, points):
    c, s = np.cos(angle), np.sin(angle)
    turn = np.array([[c, -s], [s, c]])
    x, y = (points @ turn).T
    rows, columns = np.shape(points)
    return np.hstack((x, y)) * rows / columns


def scatter(values, bins):
    out = np.zeros(3)
    np.add.at(out, bins, values**2)
    return out


def pooled(image):
    n, m = image.shape
    out = np.zeros((n - 1, m - 1), float)
    for i in range(n - 1):
        for j in range(m - 1):
            out[i][j] = math.tanh(np.max(image[i : i + 2, j : j + 2]))
    return out
