"""Ordinary NumPy programs. Each maps four parameters to a number; the test changes the import."""

import numpy as np


def heat_equation(p):
    x = np.linspace(0, 1, 12)
    u = np.exp(-p[0] * (x - 0.5) ** 2)
    for _ in range(5):
        u[1:-1] += 0.1 * p[1] * (u[2:] - 2 * u[1:-1] + u[:-2]) - 0.05 * u[1:-1] ** 3
        u[0] = u[-1] = p[2] / 10
    return np.trapezoid(u, x)


def runge_kutta(p):
    def rates(y):
        prey, hunters = y
        return np.array(
            [p[0] * prey - p[1] * prey * hunters, p[2] * prey * hunters - p[3] * hunters]
        )

    path, h = np.empty((6, 2)), 0.1
    path[0] = [1.0, 0.5]
    for n in range(len(path) - 1):
        k1 = rates(path[n])
        k2 = rates(path[n] + h / 2 * k1)
        path[n + 1] = path[n] + h * k2
    return path.std(axis=0).sum()


def kalman_filter(p):
    rng = np.random.default_rng(0)
    move, look = np.array([[1, p[0]], [0, 1]]), np.array([[1.0, 0.0]])
    state, spread, evidence = np.zeros(2), np.eye(2), 0.0
    for seen in rng.normal(size=(4, 1)).cumsum(axis=0):
        state, spread = move.dot(state), move @ spread @ move.T + np.diag(p[1:3])
        total = look @ spread @ look.T + p[3]
        gain, miss = spread @ look.T @ np.linalg.inv(total), seen - look @ state
        state += gain @ miss
        spread -= gain @ look @ spread
        evidence -= 0.5 * (miss @ np.linalg.solve(total, miss) + np.linalg.slogdet(total)[1])
    return evidence


def gaussian_process(p):
    x = np.arange(6) / 3
    kernel = p[0] * np.exp(-(np.subtract.outer(x, x) ** 2) / p[1])
    kernel[np.diag_indices_from(kernel)] += p[2]
    factor = np.linalg.cholesky(kernel)
    white = np.linalg.solve(factor, np.sin(x) - p[3])
    return white @ white / 2 + np.log(np.diag(factor)).sum()


def classifier(p):
    np.random.seed(1)
    data, labels = np.random.randn(8, 2), np.random.randint(2, size=8)
    scores = np.maximum(data @ p.reshape(2, 2), 0.1 * data)
    scores -= scores.max(axis=1, keepdims=True)
    chances = np.exp(scores)
    chances /= chances.sum(axis=1)[:, np.newaxis]
    return -np.log(chances[range(len(labels)), labels]).mean()


def lennard_jones(p):
    points = np.c_[p, np.roll(p, 1) ** 2, np.arange(p.size)]
    squares = ((points[:, None] - points) ** 2).sum(-1)
    np.fill_diagonal(squares, np.inf)
    return 2 * np.sum(squares**-6 - squares**-3)


def finite_elements(p):
    nodes = np.r_[0, np.cumsum(p)]
    stiffness = np.zeros((nodes.size, nodes.size))
    for e, length in enumerate(np.diff(nodes)):
        stiffness[np.ix_([e, e + 1], [e, e + 1])] += np.array([[1, -1], [-1, 1]]) / length
    load = np.zeros_like(nodes)
    np.add.at(load, [0, 1, 2, 3, 1, 2, 3, 4], np.tile(p, 2) / 2)
    return np.linalg.solve(stiffness[1:-1, 1:-1], load[1:-1]).max()


def spectral_step(p):
    x = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    waves = np.fft.fftfreq(x.size, 1 / x.size)
    spectrum = np.fft.fft(np.sin(x + p[0]) ** 3 * np.hamming(16))
    spectrum *= np.exp(-1j * p[1] * waves - p[2] * waves**2 / 50)
    spectrum[np.abs(waves) > 5] = 0
    return np.linalg.norm(np.fft.ifft(spectrum).real[::-2], 3)


def elimination(p):
    a = np.vander(p, increasing=True)
    b = np.sin(p)
    for k in range(4):
        pivot = k + np.argmax(np.abs(a[k:, k]))
        a[[k, pivot]] = a[[pivot, k]]
        b[k], b[pivot] = b[pivot], b[k]
        for row in range(k + 1, 4):
            ratio = a[row, k] / a[k, k]
            a[row, k:] -= ratio * a[k, k:]
            b[row] -= ratio * b[k]
    for k in reversed(range(4)):
        b[k] = (b[k] - a[k, k + 1 :] @ b[k + 1 :]) / a[k, k]
    return np.polyval(b[::-1], 0.9)


def binomial_option(p):
    steps = 6
    up = np.exp(p[0] / np.sqrt(steps))
    prices = p[1] * up ** np.arange(-steps, steps + 1, 2)
    values, chance = np.clip(p[3] - prices, 0, None), (1.01 - 1 / up) / (up - 1 / up)
    while values.size > 1:
        prices = prices[:-1] * up
        values = np.maximum(
            np.convolve(values, [chance, 1 - chance], "valid") / 1.01, p[3] - prices
        )
    return values[0]


def conjugate_gradients(p):
    matrix = np.outer(p, p) + np.diag(p)
    x = np.zeros(4)
    residual = np.ones(4)
    direction, before = residual.copy(), residual @ residual
    while before > 1e-2:
        pushed = matrix @ direction
        step = before / (direction @ pushed)
        x += step * direction
        residual -= step * pushed
        now = residual @ residual
        direction = residual + now / before * direction
        before = now
    return x.var(ddof=1)


def clustering(p):
    data = np.random.RandomState(2).rand(12, 2) * p[:2] + p[2:]
    centres = data[:3].copy()
    for _ in range(2):
        nearest = np.linalg.norm(data[:, None] - centres, axis=2).argmin(axis=1)
        for k in np.unique(nearest):
            centres[k] = data[nearest == k].mean(axis=0)
    return np.percentile(np.hypot(*(data - centres[nearest]).T), 80) + np.corrcoef(centres.T)[0, 1]


def edge_detector(p):
    rows, columns = np.mgrid[-1:1:6j, -1:1:6j]
    image = np.pad(np.tanh(p[0] * rows + p[1] * columns**2), 1, mode="reflect")
    windows = np.lib.stride_tricks.sliding_window_view(image, (3, 3))
    smooth = np.einsum("ijkl,kl->ij", windows, np.outer([1, p[2], 1], [1, p[3], 1]))
    strength = np.hypot(*np.gradient(smooth, 0.4))
    return np.where(strength > np.median(strength), strength, 0).mean()
