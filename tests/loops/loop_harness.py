"""A function `f` in a string, run as plain Python and through the loop compiler."""

import itertools
import tempfile
import textwrap
from pathlib import Path

import numpy as np

from opgrad_loops import runner
from opgrad_loops.backends import python
from opgrad_loops.form.program import BOOL, FLOAT, INT, walk
from opgrad_loops.kernel import Kernel, Step, Variant
from opgrad_loops.parse.kernel import ArrayType, Signature, parse
from opgrad_loops.parse.sources import Sources
from opgrad_ops import _formulas
from opgrad_runtime.arrays import policy

HEADER = "import math; import numpy as np; import scipy.special\n"
BACKENDS = [runner.interpreted, *[runner.native] * policy.has_llvm()]
VALUE = Variant((0,))
_KINDS = {"f": FLOAT, "i": INT, "b": BOOL}


class Compiled:
    """The arguments are arrays, and Python numbers. `fixed` makes their lengths constants."""

    def __init__(self, text, *args, fixed=False):
        self.text, self.args = HEADER + textwrap.dedent(text).lstrip("\n"), args
        lengths, kinds = {}, []
        for number, arg in enumerate(args):
            kind = _KINDS[np.asarray(arg).dtype.kind]
            if isinstance(arg, np.ndarray):
                names = {f"n{number}_{axis}": length for axis, length in enumerate(arg.shape)}
                lengths.update(names)
                kind = ArrayType(kind, arg.shape if fixed else tuple(names))
            kinds.append(kind)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "kernel.py").write_text(self.text)
            sources = Sources(Path(folder))
            self.plain = sources.module(Path(folder, "kernel")).f
        signature = Signature(tuple(kinds), (FLOAT,))
        parsed = parse(sources.function(self.plain), signature, sources, _formulas)
        self.kernels = {each: Kernel(parsed, _formulas, each) for each in BACKENDS}
        self.kernel = self.kernels[BACKENDS[0]]
        self._rest = [*parsed.tables, *(lengths[name] for name in parsed.lengths)]
        self.arrays = [each for each in args if isinstance(each, np.ndarray)]
        self.floats = tuple(n for n, each in enumerate(self.arrays) if each.dtype.kind == "f")

    def expected(self):
        with np.errstate(all="ignore"):
            args = [x.copy()[()] if isinstance(x, np.ndarray) else x for x in self.args]
            return np.array(self.plain(*args), float)

    def _run(self, backend, variant, more, shapes, arrays=None):
        kernel, arrays = self.kernels[backend], iter(arrays or self.arrays)
        inputs = [next(arrays) if isinstance(x, np.ndarray) else x for x in self.args] + self._rest
        inputs = [np.array(x, order="C") if isinstance(x, np.ndarray) else x for x in inputs]
        lengths = np.zeros(kernel.parsed.ranks[0], np.int64)
        self.kernel.runner(None)(0, 1, [*inputs, lengths], False)
        outputs = [np.zeros(each) for each in shapes or [np.maximum(lengths, 0)]]
        more = [np.array(each, float) for each in more]
        kernel.runner(variant)(0, 1, [*inputs, *lengths.tolist(), *more, *outputs], False)
        return outputs

    def value(self, backend=BACKENDS[-1], arrays=None):
        return self._run(backend, VALUE, [], None, arrays)[0]

    def tangent(self, directions, backend=BACKENDS[-1], arrays=None):
        variant = VALUE.then(Step("forward", self.floats))
        return self._run(backend, variant, directions, None, arrays)[0]

    def gradients(self, cotangent, backend=BACKENDS[-1], along=None):
        """With a direction `along`, those of the tangent."""
        variant = VALUE if along is None else VALUE.then(Step("forward", self.floats))
        shapes = [self.arrays[n].shape for n in self.floats]
        variant = variant.then(Step("reverse with value", self.floats))
        return self._run(backend, variant, [*(along or ()), cotangent], [*shapes, cotangent.shape])

    def moved(self, directions, step):
        changes = dict(zip(self.floats, directions, strict=True))
        return [
            np.array(x + step * changes[n]) if n in changes else x
            for n, x in enumerate(self.arrays)
        ]

    def check(self, rng, order=1, backends=BACKENDS):
        """Values against plain Python, and both modes against central differences."""
        expected = self.expected()
        size = 1 + np.abs(expected).max(initial=0)
        u, v = ([rng.normal(size=self.arrays[n].shape) for n in self.floats] for _ in range(2))
        weights = rng.normal(size=expected.shape)
        slope = _difference(lambda h: self.value(backends[0], self.moved(u, h)))
        for backend in backends:
            _assert_close(self.value(backend), expected, 1e-12 * size)
            if not self.floats:
                continue
            tangent = self.tangent(u, backend)
            _assert_close(tangent, slope, 1e-6 * (size + np.abs(slope).max(initial=0)))
            *gradients, value = self.gradients(weights, backend)
            _assert_close(value, expected, 1e-12 * size)
            terms = [a * b for a, b in zip(gradients, u, strict=True)]
            scale = 1 + sum(np.abs(each).sum() for each in terms)
            _assert_close(sum(map(np.sum, terms)), np.sum(weights * tangent), 1e-10 * scale)
            if order > 1:
                *curvatures, _ = self.gradients(weights, backend, along=u)
                found = sum(np.sum(a * b) for a, b in zip(curvatures, v, strict=True))
                wanted = _difference(
                    lambda h, b=backend: np.sum(weights * self.tangent(u, b, self.moved(v, h)))
                )
                _assert_close(found, wanted, 1e-5 * (scale + abs(wanted)))

    def program(self, *steps):
        return self.kernel.program(Variant((0,), tuple(steps)))

    def gradient_program(self):
        return self.program(Step("reverse with value", self.floats))


def statements(program, kind, **fields):
    found = [each for each in walk(program.body.statements) if isinstance(each, kind)]
    return [s for s in found if all(getattr(s, name) == x for name, x in fields.items())]


def listing(program):
    """The body of the program as Python."""
    return [line.strip() for line in itertools.islice(python.source(program).splitlines(), 1, None)]


def _difference(function, step=1e-6):
    return (function(step) - function(-step)) / (2 * step)


def _assert_close(found, expected, tolerance):
    assert np.shape(found) == np.shape(expected)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance, equal_nan=False)
