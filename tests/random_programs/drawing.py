"""Drawing a random program: Python source for a scalar function `f(x)`, over a library `xp`.

Every line is valid by construction, so whatever one raises is a fault. Kinks lie at constants that
no value hits, so finite differences hold.
"""

import random
from dataclasses import dataclass

import numpy as np

import opgrad

SHAPES = [
    (),
    (1,),
    (3,),
    (0,),
    (2, 3),
    (3, 3),
    (3, 1),
    (2, 0),
    (0, 3),
    (2, 1, 3),
    (2, 2, 2),
    (4, 2),
]


def steps(text):
    """Each line is `condition: code`, and `|` parts several pieces of code."""
    rows = [line.split(":", 1) for line in text.strip().splitlines()]
    return [(compile(c.strip(), c, "eval"), e.strip()) for c, row in rows for e in row.split("|")]


# `a` is a tensor with `rank` dimensions, of which `d` has length `n`, and `b` broadcasts to it.
# `i` is a position along `d`, `repeats` are several, and `distinct` are several different ones.
VIEWS = steps("""
    True: {a}[None] | {a}[...] | {a}.unsqueeze(-1) | {a}.squeeze() | {a}.permute({order})
    True: {a}.view({shape})
    rank: {a}.transpose({d}, {e}) | {a}.movedim({d}, {e}) | {a}[{lead}1:] | {a}[{lead}::2]
    rank: {a}[{lead}:0] | {a}.unflatten({d}, (1, {n})) | {a}.squeeze({d})
    n: {a}.select({d}, {i}) | {a}[{lead}{i}] | {a}.narrow({d}, {i}, 1) | {a}[{lead}-1, None]
    d != e: {a}.diagonal(0, {d}, {e}) | {a}.diagonal(1, {d}, {e}) | {a}.mT
    not real: {a}.real | {a}.imag | xp.view_as_real({a}) | xp.view_as_real({a})[..., 1]
""")
READ_ONLY_VIEWS = steps("""
    True: {a}.expand((2, *{shape}))
    n > 1: {a}.unfold({d}, 2, 1) | {a}.unbind({d})[{i}] | {a}.chunk(2, {d})[1]
    n > 1: {a}.split([1, {n} - 1], {d})[1]
""")
COPIES = steps("""
    True: {a}.clone() | -{a} | {a} + {b} | {b} - {a} | {a} * {b} | 0.5 * {a} + 1 | {a}.sin()
    True: {a}.square() / 3 | {a} / (2 + {b}.abs().square()) | xp.where({mask}, {a}, {b})
    True: xp.addcmul({a}, {a}, {b}, value=0.3) | {a}.masked_fill({mask}, 0.4) | {a}[{mask}]
    True: {a}.sum() | {a}.reshape(-1).clone() | xp.stack([{a}, {a} * {b}], -1) | {a}.sum({d})
    True: {a}.cumsum({d}) | {a}.cumprod({d}) | {a}.prod({d}) | {a}.flip({d}) | xp.zeros_like({a})
    True: {a}.new_ones((2, 3)) | xp.outer({a}.flatten()[:3], {b}.flatten()[:2].to({a}.dtype))
    real: {a}.tanh() | {a}.sigmoid() | {a}.cos().exp() | {a}.atan() | {a}.erf() | {a}.asinh()
    real: {a}.square().log1p() | ({a} * {a} + 1).sqrt() | ({a} * {a} + 1).rsqrt()
    real: {a}.sin().expm1()
    real: F.softplus({a}) | F.gelu({a}) | F.silu({a}) | F.logsigmoid({a}) | F.elu({a} - 0.137)
    real: ({a} - 0.137).relu() | {a}.clamp(-0.731, 0.913) | ({a} + 0.271).abs() | {a}.sin() ** 3
    real: xp.maximum({a}, {b} + 0.171) | xp.logaddexp({a}, {b}) | xp.atan2({a}, {b}.cos() + 2)
    real: xp.lerp({a}, {b}, 0.3) | ({a}.cos() + 2) ** {b}.sin() | xp.hypot({a}, {b}.cos() + 2)
    real: {a}.softmax({d}) | {a}.log_softmax({d}) | {a}.logcumsumexp({d})
    real: xp.complex({a}, {b}) | xp.polar({a}.cos() + 2, {b}) | {a} * (0.5 - 1j)
    real: xp.view_as_complex(xp.stack([{a}, {a} + {b}], -1).contiguous()) | {a} + 1j * {b}
    not real: {a}.conj_physical() | ({a} + 0.3 + 0.7j).abs() | (0.2 * {a}).exp() | {a}.real * {a}
    rank: xp.cat([{a}, {a} + {b}], {d}) | {a}.roll(1, {d}) | F.pad({a}, (1, 0))
    rank: {a}.repeat({twice})
    rank: {a}.sum({d}, keepdim=True) | {a} @ {a}.sum().sin().expand({shape}[-1:])
    n: {a}.mean({d}) | {a}[{lead}{repeats}] | {a}.index_select({d}, xp.tensor({repeats}))
    n: {a}.gather({d}, {positions}) | {a}.scatter_add({d}, {positions}, {a} * {b})
    n: {a}.diff(dim={d})
    n and size: xp.fft.fft({a}, dim={d}, norm="ortho")
    n and real: {a}.logsumexp({d}) | ({a} + {ramp}).amax({d}) | ({a} + {ramp}).sort({d}).values
    n and real: ({a} + {ramp}).min({d}).values | ({a} + {ramp}).cummax({d}).values
    n and real: xp.linalg.vector_norm({a}.cos() + 2, dim={d}) | F.normalize({a}.cos() + 2, dim={d})
    n > 1 and real and size: {a}.var({d}) | F.layer_norm({a}, {shape}[-1:], eps=0.5)
    rank > 1: {a} @ {a}.mT / 3 | {a}.tril() | xp.einsum("...ij,...kj->...ik", {a}, {a}) / 3
    rank > 1 and real: xp.linalg.solve({a}.sin() @ {a}.sin().mT + {eye}, {a})
    rank > 1 and real: xp.linalg.cholesky({a}.sin() @ {a}.sin().mT + {eye})
""")
WRITES = steps("""
    True: {a}.add_({b}, alpha=0.5) | {a}.mul_({b}) | {a}.copy_({b}) | {a}.zero_() | {a}.neg_()
    True: {a} -= {b} | {a} *= 0.7 | {a}.fill_({b}.sum()) | {a}[...] = {b} | {a}.sin_()
    True: {a}.masked_fill_({mask}, 0.3) | {a}[{mask}] = {b}.sum() | {a}[{mask}] *= 2
    real: {a}.tanh_() | {a}.clamp_(-0.531, 0.713) | {a}.div_({b}.cos() + 2) | {a}.cumsum_({d})
    real: {a}.addcmul_({b}, {b}, value=0.2) | {a}.lerp_({b}, 0.25)
    n: {a}[{lead}{i}] = {b}.sum()
    n: {a}[{lead}{distinct}] = ({a} * 2 + {b})[{lead}{distinct}].flip({d})
    n: {a}[{lead}{distinct}] += {b}.sum() | {a}[{lead}1:] = {a}[{lead}:-1].clone()
    n: {a}.index_add_({d}, xp.tensor({repeats}), ({a} + {b})[{lead}{repeats}])
    n: {a}.index_fill_({d}, xp.tensor({distinct}), 0.2)
    n: {a}.scatter_add_({d}, {positions}, {a} + {b})
    n and d == 0: {a}.index_put_((xp.tensor({repeats}),), {b}.sum().to({a}.dtype), accumulate=True)
    n and rank > 1 and d == 0 and size: {a}[{distinct}, ..., [0]] = {b}.sum()
    rank > 1: {a}.triu_()
""")


@dataclass
class Variable:
    name: str
    memory: str  # the variable that owns it
    writable: bool = True


class Fields:
    """What the braces in a step stand for, each drawn when it is first asked for."""

    def __init__(self, choose, scope, pool, a, writing):
        self.choose, self.scope, self.pool, self.writing = choose, scope, pool, writing
        self.variable, self.tensor = a, scope[a.name]
        shape = tuple(self.tensor.shape)
        rank = len(shape)
        d, e = choose.randrange(rank or 1), choose.randrange(rank or 1)
        self.known = {
            **{"a": a.name, "shape": shape, "rank": rank, "d": d, "e": e, "lead": ":, " * d},
            **{"n": shape[d] if rank else 0, "size": self.tensor.numel()},
            "real": not self.tensor.is_complex(),
        }

    def __getitem__(self, name):
        if name not in self.known:
            self.known[name] = getattr(self, name)()
        return self.known[name]

    def b(self):
        other = self.choose.choice(self.pool)
        code, tensor = other.name, self.scope[other.name]
        if tensor.is_complex() and self["real"]:
            code += self.choose.choice([".real", ".imag"])
        pairs = zip(tensor.shape[::-1], self["shape"][::-1], strict=False)
        if tensor.ndim > self["rank"] or any(have not in (1, want) for have, want in pairs):
            return f"({code}.sum() / {tensor.numel() + 1})"
        overlaps = self.writing and other.memory == self.variable.memory
        return f"{code}.clone()" if overlaps or self.choose.random() < 0.6 else code

    def i(self):
        return self.choose.randrange(self["n"])

    def repeats(self):
        return self.choose.choices(range(self["n"]), k=3)

    def distinct(self):
        return self.choose.sample(range(self["n"]), min(2, self["n"]))

    def order(self):
        return self.choose.sample(range(self["rank"]), self["rank"])

    def twice(self):
        return [1 + (dim == self["d"]) for dim in range(self["rank"])]

    def _filled(self, values, dtype):
        return f"xp.tensor({values}, dtype=xp.{dtype}).reshape({self['shape']})"

    def mask(self):
        return self._filled(self.choose.choices((0, 1), k=self["size"]), "bool")

    def positions(self):
        return self._filled(self.choose.choices(range(self["n"]), k=self["size"]), "int64")

    def ramp(self):
        """Breaks ties."""
        return self._filled([round(self.choose.random(), 6) for _ in range(self["size"])], "double")

    def eye(self):
        return f"xp.eye({self['shape'][-2]}, dtype=xp.double)"


@dataclass
class Program:
    source: str
    x: np.ndarray
    direction: np.ndarray

    def function(self, xp):
        scope = {"xp": xp, "F": xp.nn.functional, "summary": summary}
        exec(self.source, scope)
        return scope["f"]


def summary(xp, *tensors):
    """A number that depends on every element, each in its own way."""
    parts = [xp.view_as_real(each) if each.is_complex() else each for each in tensors]
    flat = xp.cat([each if each.ndim == 1 else each.reshape(-1) for each in parts])
    return (flat + xp.arange(flat.shape[0], dtype=xp.double)).sin().sum()


def draw_program(seed, length=7):
    choose, rng = random.Random(seed), np.random.default_rng(seed)
    shape = choose.choices(SHAPES, [1 + 3 * (0 not in each) for each in SHAPES])[0]
    x, direction = (np.asarray(rng.uniform(-1, 1, shape)) for _ in range(2))
    scope = {"xp": opgrad, "F": opgrad.nn.functional, "x": opgrad.tensor(x)}
    lines, pool = [], [Variable("x", "x", writable=False)]

    def run(line):
        lines.append(line)
        try:
            exec(line, scope)
        except Exception as error:
            error.add_note("\n".join([f"x has shape {shape}", *lines]))
            raise

    run(choose.choice(["u = x * 1", "u = x * 1", "u = x * (1 + 0.5j)"]))
    run(f"c = xp.full({choose.choice([shape, *SHAPES])}, 0.5, dtype=xp.double)")
    pool += [Variable("u", "u"), Variable("c", "c")]
    for step in range(length):
        kind = choose.choices([VIEWS, READ_ONLY_VIEWS, COPIES, WRITES], [6, 1, 7, 6])[0]
        fitting = [
            each
            for each in pool
            if (each.writable or kind is not WRITES)
            and (scope[each.name].numel() <= 48 and scope[each.name].ndim <= 4)
        ]
        a = choose.choices(fitting, range(1, len(fitting) + 1))[0]
        fields = Fields(choose, scope, pool, a, kind is WRITES)
        condition, code = choose.choice(kind)
        while not eval(condition, {}, fields):
            condition, code = choose.choice(kind)
        if kind is WRITES:
            run(code.format_map(fields))
            continue
        if kind is COPIES and choose.random() < 0.6:  # what is saved then survives later writes
            fields.known["a"] += ".clone()"
            code = f"({code}).clone()"
        name = f"v{step}"
        run(f"{name} = {code.format_map(fields)}")
        if kind is COPIES:
            pool.append(Variable(name, name))
        else:
            pool.append(Variable(name, a.memory, a.writable and kind is VIEWS))
    # Values can explode, and then their sine is too steep for finite differences.
    if any(np.abs(scope[each.name].numpy()).max(initial=0) > 1000 for each in pool):
        return draw_program(seed + 2**64, length)
    lines.append(f"return summary(xp, {', '.join(each.name for each in pool[1:])})")
    return Program("\n    ".join(["def f(x):", *lines]), x, direction)
