"""Random kernels in the language. Their values stay modest, and their indices in range."""

import random

_CALLS = ("math.sin", "np.cos", "math.tanh", "math.atan", "soften")
_HELPERS = """
def soften(t):
    if t > 0.7:
        return 0.7 + 0.1 * math.sin(t)
    return t / (1 + t * t)

def mix(row, t):
    for k in range(len(row)):
        row[k] = 0.5 * row[k] + 0.3 * math.sin(t + row[k - 1])
"""


def random_kernel(seed):
    """`f(x, y, a, n)`, for two vectors of length n and a square matrix."""
    drawing = _Drawing(random.Random(seed))
    first = ["s, t, total = x[0], 0.25, 0", "u, v, w, b = x.copy(), y, np.zeros(n), a * 0.5"]
    first += ["small = np.array([y[0], 1.0, x[1]])", "v = v * 1"]
    lines = [*first, *drawing.block(0, 7), f"return {drawing.result()}"]
    return _HELPERS + "\ndef f(x, y, a, n):\n" + "".join(f"    {line}\n" for line in lines)


class _Drawing:
    def __init__(self, rng):
        self.rng, self.indices, self.loops = rng, [], 0

    def pick(self, *options):
        return self.rng.choice(options)

    def fill(self, *templates):
        """One of the templates, with each `{kind}` drawn afresh."""
        drawing = self

        class Drawn(dict):
            def __missing__(self, kind):
                return getattr(drawing, kind)()

        return self.pick(*templates).format_map(Drawn())

    def index(self):
        i = self.pick(*self.indices, *self.indices, "0", "1")
        return self.pick(i, i, i, f"{i} - 1", f"({i} + 2) % n", f"n - 1 - {i}", "-2")

    def vector(self):
        return self.pick("u", "v", "w")

    def place(self):
        return self.fill(
            "{vector}[{index}]", "{vector}[{index}]", "b[{index}, {index}]", "small[1]"
        )

    def atom(self):
        return self.fill("s", "t", "{place}", "{place}", "x[{index}]", "a[{index}, {index}]", "0.4")

    def call(self):
        return self.pick(*_CALLS)

    def number(self):
        """Less than 2 in size."""
        return self.fill(
            "{call}({atom} * {atom} + {atom})",
            "{call}({atom} - 0.3 * {atom})",
            "{call}({atom} / (2 + {atom} ** 2))",
            "{call}({atom} if {test} else 2 * {atom})",
            "{call}(max({atom}, {atom} + 0.0137))",
            "{call}(0.1 * np.dot({array}, {array}))",
            "{call}(small @ small)",
        )

    def array(self):
        return self.fill("{vector}", "{vector}[::-1]", "y", "b[{index}]", "b[:, {index}]", "a[1]")

    def test(self):
        return self.fill(
            "{atom} > 0.3137",
            "{atom} < {atom} + 0.0071",
            "({index}) % 2 == 0",
            "s > 0.11 or t < -0.23",
        )

    def result(self):
        return self.fill(
            "total + s * t + np.sum(u * v) + b[1, 0] * w[1] + small[1]",
            "u * s + v * w + total + b[0] * small[0]",
            "total",
        )

    def block(self, depth, most=3):
        return [line for _ in range(self.rng.randint(1, most)) for line in self.statement(depth)]

    def nested(self, depth):
        return [f"    {line}" for line in self.block(depth + 1)]

    def statement(self, depth):
        kind = self.rng.random() if depth < 3 else 1
        if kind < 0.3:
            return self.loop(depth)
        if kind < 0.42:
            other = ["else:", *self.nested(depth)] if self.rng.random() < 0.5 else []
            return [f"if {self.test()}:", *self.nested(depth), *other]
        if kind < 0.5 and self.indices:
            return [f"if {self.test()}:", f"    {self.pick('break', 'continue', 'continue')}"]
        return [
            self.fill(
                *["total += {number}", "{place} += 0.1 * {number}", "{place} = {number}"] * 3,
                "s = {number}",
                "s, t = t, {number}",
                "u, v = v, u",
                "w = {vector}",
                "u = np.tanh({array} * {array} + {number})",
                "{vector}[1:] = np.sin({vector}[:-1])",
                "{vector} *= 0.9 * np.cos({array})",
                "b[{index}] = np.sin({array})",
                "v = np.sin(b @ {array})",
                "mix({vector}, {atom})",
                "mix(b[{index}], {atom})",
                "small = np.sin(small * {atom} + 1)",
            )
        ]

    def loop(self, depth):
        self.loops += 1
        name, bound = f"i{self.loops}", self.pick("n", "n", "2", *self.indices)
        head = self.pick(
            [f"for {name} in range({bound}):"],
            [f"for {name} in range({bound}):"],
            [f"for {name} in reversed(range(1, {bound})):"],
            [f"for {name}, t in enumerate({self.vector()}):"],
            [f"{name} = -1", f"while {name} < {bound} - 1:", f"    {name} += 1"],
        )
        self.indices.append(name)
        body = self.nested(depth)
        self.indices.pop()
        return head + body
