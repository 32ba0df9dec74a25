"""The acoustic wave equation by finite differences. Speeds are in cells per time step."""

import numpy as np

SPONGE = 8  # cells at each edge that absorb the wave


def damping(n, m):
    found = np.ones((n, m))
    for i in range(n):
        for j in range(m):
            depth = max(SPONGE - min(i, j, n - 1 - i, m - 1 - j), 0)
            found[i, j] -= 0.25 * (depth / SPONGE) ** 2
    return found


def record(speed, source, receivers, pulse):
    n, m = speed.shape
    stiffness, kept = speed**2, damping(n, m)
    now, before = np.zeros((n, m)), np.zeros((n, m))
    traces = np.zeros((len(pulse), len(receivers)))
    for t in range(len(pulse)):
        for i in range(1, n - 1):
            for j in range(1, m - 1):
                around = now[i - 1, j] + now[i + 1, j] + now[i, j - 1] + now[i, j + 1]
                change = now[i, j] - before[i, j] + stiffness[i, j] * (around - 4 * now[i, j])
                before[i, j] = now[i, j] + kept[i, j] * change
        now, before = before, now
        now[source[0], source[1]] += pulse[t]
        for k, (i, j) in enumerate(receivers):
            traces[t, k] = now[i, j]
    return traces
