"""Run the operator samples that ship with PyTorch (its OpInfo table) against opgrad.

    python tests/oracle/conformance.py                   # a summary of each check
    python tests/oracle/conformance.py cdist 'linalg.*'  # some, with each failure's cause
    python tests/oracle/conformance.py --seed 7          # other samples and values

Needs the `oracle` extra.
An operator passes a check when every sample drawn for it does. A sample that
PyTorch itself cannot run, or whose gradient it gets wrong, is not counted.
"""

import argparse
import collections
import fnmatch
import functools
import random
import sys
import warnings

import numpy as np
import torch
from torch.testing._internal.common_methods_invocations import op_db

import opgrad

# Private, deprecated, uninitialised or random: there is no one right answer to compare.
OUT_OF_SCOPE = """
    _[a-z]* torch.* jiterator* masked.* native_* *_with_indices_backward hash_tensor grid_sampler_*
    alias_copy as_strided* diagonal_copy expand_copy narrow_copy permute_copy split_with_sizes_copy
    squeeze_copy t_copy transpose_copy unbind_copy unfold_copy unsqueeze_copy view_copy unsafe_*
    slice resize_* bfloat16 chalf empty* new_empty* nonzero_static cholesky lu lu_solve qr svd
    triangular_solve linalg.*_ex linalg.ldl_* geqrf ormqr *_lowrank sparse.* to
    rand* bernoulli cauchy exponential geometric log_normal multinomial normal uniform
    *dropout* *rrelu *fractional_max_pool* *upsample_* *linear_cross_entropy
    *multi_head_attention_forward
""".split()  # noqa: SIM905
# Vectors are fixed only up to a sign or a phase, so magnitudes are compared.
UP_TO_PHASE = {"linalg.svd", "linalg.eigh", "linalg.eig"}
# Defined on Hermitian matrices only, so they are differentiated along Hermitian directions.
HERMITIAN = {"linalg.cholesky", "linalg.eigh", "linalg.eigvalsh"}
TOLERANCE = {"float16": 1e-2, "float32": 2e-4, "complex64": 2e-4}


class NotComparable(Exception):
    """PyTorch cannot run this sample, or it cannot be expressed for another library."""


def lookup(lib, name):
    """The function `name` of `lib`, or else the tensor method or property of that name."""
    try:
        found = functools.reduce(getattr, name.split("."), lib)
        if callable(found) and not isinstance(found, (type, type(lib.float32))):
            return found
    except AttributeError:
        pass
    if "." in name or not hasattr(lib.Tensor, name):
        return None

    def method(tensor, *args, **kwargs):
        member = getattr(tensor, name)
        return member(*args, **kwargs) if callable(member) else member

    return method


def translate(value, lib, tensor):
    """Rebuild a sample's arguments for `lib`; `tensor` supplies each tensor in turn."""
    if isinstance(value, torch.Tensor):
        return tensor(value)
    if isinstance(value, torch.dtype):
        if value in (torch.bfloat16, torch.complex32):
            raise NotComparable
        return getattr(lib, str(value).removeprefix("torch."))
    if isinstance(value, torch.device):
        return "cpu"
    if isinstance(value, (list, tuple)):
        items = [translate(item, lib, tensor) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, dict):
        return {key: translate(item, lib, tensor) for key, item in value.items()}
    if isinstance(value, (torch.memory_format, torch.layout, torch.Generator)) or callable(value):
        raise NotComparable
    return value


def array(lib, value):
    if not isinstance(value, lib.Tensor):
        return np.asarray(value)
    if isinstance(value, torch.Tensor):
        return value.numpy(force=True)
    return value.detach().numpy()


def flatten(value):
    if isinstance(value, (list, tuple)):
        return [leaf for item in value for leaf in flatten(item)]
    return [] if value is None else [value]


def inexact(lib, value):
    return isinstance(value, lib.Tensor) and (value.is_floating_point() or value.is_complex())


class Call:
    """One sample of one operator, as a function of its differentiable tensors."""

    def __init__(self, name, sample):
        self.name = name
        self.excused = ()
        self.arguments = ((sample.input, *sample.args), sample.kwargs)
        self.tensors = []
        translate(self.arguments, torch, self.tensors.append)
        if any(t.layout != torch.strided or t.dtype == torch.bfloat16 for t in self.tensors):
            raise NotComparable
        if sample.kwargs.get("dropout_p"):
            raise NotComparable
        self.free = [i for i, t in enumerate(self.tensors) if t.requires_grad]
        self.arrays = [array(torch, t) for t in self.tensors]
        self.point = [self.arrays[i] for i in self.free]

    def __call__(self, lib, replace=(), device=None):
        replace, position = dict(replace), iter(range(len(self.tensors)))

        def tensor(_):
            i = next(position)
            made = replace[i] if i in replace else make(lib, self.arrays[i])
            return made.to(device) if device else made

        args, kwargs = translate(self.arguments, lib, tensor)
        outputs = flatten(lookup(lib, self.name)(*args, **kwargs))
        if self.name == "to_sparse":
            return [outputs[0].to_dense(masked_grad=False)]
        if self.name == "linalg.svd":  # the null space has no one basis
            u, s, vh = outputs
            outputs = [u[..., : s.shape[-1]], s, vh[..., : s.shape[-1], :]]
        return [out.abs() for out in outputs] if self.name in UP_TO_PHASE else outputs

    def smooth(self, lib, *free):
        return tuple(
            out for out in self(lib, zip(self.free, free, strict=False)) if inexact(lib, out)
        )


def make(lib, values):
    return lib.from_numpy(np.array(values, order="K"))


def noise(like, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=like.shape)
    if like.dtype.kind == "c":
        values = values + 1j * rng.normal(size=like.shape)
    return np.asarray(values, dtype=like.dtype)


def pull_back(lib, outputs, inputs, seed, **options):
    """The gradients of `outputs` against fixed random cotangents; zeros where there is none."""
    live = [(i, out) for i, out in enumerate(outputs) if out.requires_grad]
    grads = [None] * len(inputs)
    if live:
        cotangents = [make(lib, noise(array(lib, out), seed + i)) for i, out in live]
        grads = lib.autograd.grad(
            [out for _, out in live], inputs, cotangents, allow_unused=True, **options
        )
    return [lib.zeros_like(x) if g is None else g for x, g in zip(inputs, grads, strict=False)]


def directions(call):
    found = [noise(x, 200 + i) for i, x in enumerate(call.point)]
    return [v + v.conj().mT for v in found] if call.name in HERMITIAN else found


def value(lib, call):
    return [array(lib, out) for out in call(lib)]


def reverse(lib, call, point=None):
    inputs = [make(lib, x).requires_grad_() for x in point or call.point]
    return [array(lib, g) for g in pull_back(lib, call.smooth(lib, *inputs), inputs, 100)]


def reference_is_wrong(call):
    """Whether PyTorch's gradient contradicts finite differences at a point that is smooth."""
    along = directions(call)

    def height(step):
        moved = [make(torch, x + step * v) for x, v in zip(call.point, along, strict=False)]
        outputs = [array(torch, out) for out in call.smooth(torch, *moved)]
        return sum(np.vdot(noise(out, 100 + i), out).real for i, out in enumerate(outputs))

    try:
        below, here, above = height(-1e-6), height(0), height(1e-6)
    except RuntimeError:
        return False
    left, right = (here - below) / 1e-6, (above - here) / 1e-6
    claimed = sum(np.vdot(g, v).real for g, v in zip(reverse(torch, call), along, strict=False))
    smooth = np.isclose(left, right, rtol=1e-3, atol=1e-4)
    return smooth and not np.isclose(claimed, (left + right) / 2, rtol=1e-3, atol=1e-4)


def forward(lib, call):
    """<u, Jv>. The reference is <J'u, v>, so it exists where PyTorch has no forward mode."""
    tangents = directions(call)
    primals = tuple(make(lib, x) for x in call.point)
    _, pushed = lib.func.jvp(
        functools.partial(call.smooth, lib), primals, tuple(make(lib, v) for v in tangents)
    )
    pushed = [array(lib, t) for t in pushed]
    total = sum(np.vdot(noise(t, 100 + i), t).real for i, t in enumerate(pushed))
    return [np.float64(total), *(np.array(t.shape) for t in pushed)]


def forward_reference(call):
    total = sum(
        np.vdot(g, v).real for g, v in zip(reverse(torch, call), directions(call), strict=False)
    )
    outputs = call.smooth(torch, *(make(torch, x) for x in call.point))
    wide = (torch.float64, torch.complex128)
    narrow = [t for t in (*outputs, *call.tensors) if inexact(torch, t) and t.dtype not in wide]
    if narrow or not np.isfinite(total):
        raise NotComparable
    return [np.float64(total), *(np.array(tuple(out.shape)) for out in outputs)]


def second(lib, call):
    inputs = [make(lib, x).requires_grad_() for x in call.point]
    grads = pull_back(lib, call.smooth(lib, *inputs), inputs, 100, create_graph=True)
    along = [
        (g, make(lib, v)) for g, v in zip(grads, directions(call), strict=False) if g.requires_grad
    ]
    found = [None] * len(inputs)
    if along:
        outputs, vectors = map(list, zip(*along, strict=False))
        found = lib.autograd.grad(outputs, inputs, vectors, allow_unused=True)
    return [
        np.zeros_like(x) if g is None else array(lib, g)
        for x, g in zip(call.point, found, strict=False)
    ]


def second_reference(call):
    """PyTorch's double backward, or central differences of its gradient where it has none."""
    try:
        result = second(torch, call)
    except (NotImplementedError, RuntimeError):

        def differences(step):
            above, below = (
                reverse(
                    torch,
                    call,
                    [x + s * v for x, v in zip(call.point, directions(call), strict=False)],
                )
                for s in (step, -step)
            )
            return [np.asarray((a - b) / (2 * step)) for a, b in zip(above, below, strict=False)]

        result = differences(1e-6)
        if mismatch(differences(4e-6), result):
            raise NotComparable from None
    if not all(np.isfinite(g).all() for g in result):
        raise NotComparable
    return result


def batched(lib, call):
    first = call.arrays[0]
    batch = make(lib, np.stack([first, first * 0.75 if first.dtype.kind == "f" else first]))
    outputs = lib.func.vmap(lambda x: tuple(call(lib, {0: x})))(batch)
    return [array(lib, out) for out in outputs]


def meta(lib, call):
    if not call.tensors:
        raise NotComparable
    outputs = call(lib, device="meta")
    return [np.array(f"{tuple(o.shape)} {str(o.dtype).split('.')[-1]}") for o in outputs]


def refusal(lib, call):
    try:
        call(lib)
    except (RuntimeError, ValueError, IndexError, TypeError) as error:
        # An unfinished operator raises these two, so they count only where PyTorch raises them.
        if isinstance(error, (NotImplementedError, TypeError)):
            if lib is torch:
                call.excused = type(error)
            elif not isinstance(error, call.excused):
                raise
        return [np.array("refused")]
    if lib is torch:
        raise NotComparable
    return [np.array("accepted")]


def mismatch(actual, expected):
    if len(actual) != len(expected):
        return f"{len(actual)} outputs, expected {len(expected)}"
    for i, (a, e) in enumerate(zip(actual, expected, strict=False)):
        if e.dtype.kind in "UO":
            if a != e:
                return f"output {i}: {a}, expected {e}"
        elif (a.shape, a.dtype) != (e.shape, e.dtype):
            return f"output {i}: {a.dtype}{a.shape}, expected {e.dtype}{e.shape}"
        elif e.dtype.kind not in "fc":
            if not np.array_equal(a, e):
                return f"output {i}: {a.ravel()[:6]}, expected {e.ravel()[:6]}"
        else:
            tolerance = TOLERANCE.get(e.dtype.name, 1e-6)
            scale = max(1.0, np.abs(e[np.isfinite(e)]).mean()) if np.isfinite(e).any() else 1.0
            wrong = ~np.isclose(a, e, rtol=tolerance, atol=tolerance * scale, equal_nan=True)
            if wrong.any():
                return f"output {i}: {a[wrong][:4]}, expected {e[wrong][:4]}"
    return None


Check = collections.namedtuple("Check", "run dtypes grad reference", defaults=(False, None))
CHECKS = {
    "value": Check(value, [torch.float64, torch.float32]),
    "integer": Check(value, [torch.int64]),
    "complex": Check(value, [torch.complex128]),
    "reverse": Check(reverse, [torch.float64, torch.complex128], True),
    "forward": Check(forward, [torch.float64, torch.complex128], True, forward_reference),
    "second": Check(second, [torch.float64], True, second_reference),
    "vmap": Check(batched, [torch.float64]),
    "meta": Check(meta, [torch.float64]),
    "errors": Check(refusal, [None]),
}
# With integers these meet ties, and which index wins a tie is not specified.
TIES = {"sort", "argsort", "topk", "kthvalue", "median", "nanmedian", "mode"}


def draw(op, dtype, grad, options):
    if dtype is None:
        return [e.sample_input for e in op.error_inputs("cpu")] if op.error_inputs_func else []
    if not op.supports_dtype(dtype, "cpu") or (grad and not op.supports_autograd):
        return []
    if dtype == torch.int64 and op.name in TIES:
        return []
    torch.manual_seed(options.seed)
    samples = list(op.sample_inputs("cpu", dtype, requires_grad=grad, set_seed=False))
    return random.Random(options.seed).sample(samples, min(options.samples, len(samples)))


def judge(lib, op, check, options):
    """True if every sample passes, the first failure's cause if not, None if nothing applies."""
    verdict = None
    for dtype in check.dtypes:
        for sample in draw(op, dtype, check.grad, options):
            try:
                call = Call(op.name, sample)
                if check.grad and (not call.free or reference_is_wrong(call)):
                    continue
                expected = check.reference(call) if check.reference else check.run(torch, call)
            except Exception:
                continue
            if lookup(lib, op.name) is None:
                return "missing"
            try:
                cause = mismatch(check.run(lib, call), expected)
            except Exception as error:
                cause = f"{type(error).__name__}: {error}"
            if cause:
                return f"{cause[:300]}\n        on {sample.summary()[:400]}"
            verdict = True
    return verdict


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("patterns", nargs="*", help="operator names, with shell wildcards")
    parser.add_argument("--checks", default=",".join(CHECKS))
    parser.add_argument("--samples", type=int, default=12, help="per operator and dtype")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--need", type=float, default=0, help="exit 1 below this percentage")
    parser.add_argument("--verbose", action="store_true", help="print each failure's cause")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    lib = opgrad

    def matches(op, patterns):
        return any(fnmatch.fnmatchcase(op.name, pattern) for pattern in patterns)

    ops = [op for op in op_db if not matches(op, OUT_OF_SCOPE) and lookup(torch, op.name)]
    ops = [op for op in ops if matches(op, options.patterns or ["*"])]
    missing = sorted({op.name for op in ops if lookup(lib, op.name) is None})
    print(f"{len(ops)} entries in scope; {len(missing)} operators missing: {' '.join(missing)}")
    figures, lowest = [], 100.0 if ops else 0.0
    for name in options.checks.split(","):
        verdicts = {op.full_name: judge(lib, op, CHECKS[name], options) for op in ops}
        verdicts = {op: verdict for op, verdict in verdicts.items() if verdict}
        wrong = {op: v for op, v in verdicts.items() if v not in (True, "missing")}
        passed = sum(verdict is True for verdict in verdicts.values())
        print(f"{name}: {passed}/{len(verdicts)}; present but wrong: {' '.join(wrong) or 'none'}")
        if options.verbose or options.patterns:
            for op, cause in wrong.items():
                print(f"    {op}: {cause}")
        figures.append(f"{name} {passed}/{len(verdicts)}")
        lowest = min(lowest, 100 * passed / len(verdicts)) if verdicts else lowest
    print(", ".join(figures))
    return lowest < options.need


if __name__ == "__main__":
    sys.exit(main())
