"""Every mistake in a declaration gets its file, its line and its cause, and no traceback."""

import contextlib
import random
import re

import pytest

from opgrad_codegen.generate import generate
from opgrad_codegen.parse.diagnostics import DeclarationError

OPS, DERIVATIVES = "ops.yaml", "derivatives.yaml"
MISTAKES = [
    (DERIVATIVES, "exp(-result)", "exp(-reslt)", "`reslt`; did you mean `result`"),
    (DERIVATIVES, "exp(-result)", "exp(-input)", "unknown name `input`"),
    (DERIVATIVES, "exp(-result)", "expp(-result)", "did you mean `exp`"),
    (DERIVATIVES, "exp(-result)", "linalg.solv(x, x)", "unknown name `linalg.solv`"),
    (DERIVATIVES, "exp(-result)", "result.expp()", "tensors have no `expp`"),
    (DERIVATIVES, "exp(-result)", "result.exp(2)", "do not fit exp("),
    (DERIVATIVES, "exp(-result)", "exp(-result", "not valid Python"),
    (DERIVATIVES, "exp(-result)", "exp(-result, 2, 3)", "do not fit exp("),
    (DERIVATIVES, "exp(-result)", "x + " * 3000 + "x", "nested too deeply"),
    (DERIVATIVES, "exp(-result)", "y = x", "one expression"),
    (DERIVATIVES, "    c: s", "    d: s", "sylvester has no differentiable input `d`"),
    (DERIVATIVES, "    b: -result", "    a: -result", "`a` is given twice"),
    (DERIVATIVES, "let: s =", "let: a =", "cannot assign to `a`"),
    (DERIVATIVES, "let: s =", "let: break; s =", "not valid Python"),
    (DERIVATIVES, "let: s =", "let: import os; s =", "`Import` has no place"),
    (DERIVATIVES, "lambertw:", "lambert:", "did you mean `lambertw`"),
    (DERIVATIVES, "  forward:", "  forwards:", "did you mean `forward`"),
    (DERIVATIVES, "c_t - a_t", "c_t - grad", "unknown name `grad`"),
    (DERIVATIVES, "exp(-result)", "3 * x^2", "a power is written `**`"),
    (DERIVATIVES, "exp(-result)", "2(x)", "a `*` is missing"),
    (DERIVATIVES, "exp(-result)", "x(1 - x)", "a `*` is missing"),
    (DERIVATIVES, "exp(-result)", "e ** -result", "did you mean `math.e`"),
    (DERIVATIVES, "exp(-result)", "- exp(result)", "leading minus"),
    (DERIVATIVES, "exp(-result)", "result.neg_().exp()", "must not write to `result`"),
    (DERIVATIVES, "let: s =", "let: grad[0] = 0; s =", "must not write to `grad`"),
    (DERIVATIVES, "let: s =", "let: t = 1\n      s =", "YAML joins these lines"),
    (DERIVATIVES, "    c: s", "    c: 2 * result", "leaves out the incoming gradient"),
    (DERIVATIVES, "  forward:", "  let:", "`let` goes inside"),
    (OPS, "lambertw(x).real", "lambertw", "call it, as in `scipy.special.lambertw(x)`"),
    (OPS, "scipy.special.lambertw(x).real", "'lambda x: x'", "only the function's body"),
    (OPS, "scipy.special.lambertw(x).real", "x^3", "a power is written `**`"),
    (OPS, "xp.einsum", "numpy.einsum", "list the module under `imports`"),
    (OPS, "domain: {x: [-0.3, 5]}", "domain: [-0.3, 5]", "`argument: [low, high]` entries"),
    (OPS, "domain: {x: [-0.3, 5]}", "check: {x > -1: too low}", "compares each element"),
    (OPS, "format: 1", "format: 2", "reads format 1"),
    (OPS, "package: sciops", "package: sci-ops", "not a name that Python can import"),
    (OPS, "scipy.special]", "scipy.specal]", "no module `scipy.specal`"),
    (OPS, "family: pointwise", "famly: pointwise", "did you mean `family`"),
    (OPS, "family: pointwise", "family: pointwize", "did you mean `pointwise`"),
    (OPS, "(Tensor x) ->", "(Tenser x) ->", "did you mean `Tensor`"),
    (OPS, "(Tensor x) -> Tensor", "(Tensor x)", "a signature reads"),
    (OPS, "float width=1.0", "float lambda=1.0", "`lambda` is a Python keyword"),
    (OPS, "float width=1.0", "float x_t=1.0", "uses the name `x_t`"),
    (OPS, "float width=1.0", "float let=1.0", "uses the name `let`"),
    (OPS, "float width=1.0", "float width='wide'", "the default of `width`"),
    (OPS, "op: smooth_max", "op: class", "`class` cannot name an operator"),
    (OPS, "op: smooth_max", "op: lambertw", "already declared, at ops.yaml:6"),
    (OPS, "(m, m), (n, n), (m, n) ->", "(m, m), (n, n) ->", "sylvester has 3 tensor arguments"),
    (OPS, "-> (m, n)", "-> (m, k)", "sylvester gives the dimension `k`"),
    (OPS, "[-0.3, 5]", "[5, -0.3]", "two rising numbers"),
    (OPS, "xp.einsum", "xp.einsun", "did you mean `einsum`"),
    (OPS, "xp.einsum", "matmul", "a kernel runs on arrays"),
    (OPS, "    dtype: float", "\tdtype: float", "indent with spaces"),
    (OPS, "doc: Principal branch", "doc: Principal: branch", "quote text that holds"),
    (OPS, "doc: Principal branch", "doc: !important branch", "tags mean nothing"),
    (OPS, "doc: Principal branch", "doc: 'Principal branch", "not valid YAML"),
]


def written(folder):
    return {path: path.read_bytes() for path in (folder / "generated").rglob("*.py")}


@pytest.mark.parametrize(("file", "old", "new", "cause"), MISTAKES, ids=lambda text: text[:24])
def test_a_mistake_is_located(sciops, command, edit, file, old, new, cause):
    line = edit(sciops / file, old, new)
    status, output = command("gen", sciops)
    assert status == 1
    assert re.search(rf"{file}:{line}: .*{re.escape(cause)}", output), output
    assert not written(sciops)


def test_all_mistakes_are_given_at_once_and_the_last_output_is_kept(sciops, command, edit):
    command("gen", sciops)
    before = written(sciops)
    edit(sciops / DERIVATIVES, "exp(", "expp(")
    edit(sciops / DERIVATIVES, "    c: s\n", "")
    edit(sciops / OPS, "sqrt(", "sqr(")
    _, output = command("gen", sciops)
    assert all(word in output for word in ("`expp`", "sylvester needs a formula for `c`", "`sqr`"))
    assert before and written(sciops) == before


def test_an_operator_without_an_entry_is_refused(library, command):
    status, output = command("gen", library("- {op: f(Tensor x) -> Tensor, kernel: x + 1}"))
    assert status == 1
    assert "f has no entry in derivatives.yaml" in output


def test_an_ambiguous_entry_fails_with_the_operators_state(library, command):
    ops = "- {op: f(Tensor x) -> Tensor, composite: x * 2, kernel: {SparseCPU: x}}"
    status, output = command("gen", library(ops))
    assert status == 1
    assert all(word in output for word in ("mine::f", "AutogradOther  ambiguous", "To settle it"))


def laughs(leaf):
    levels = [f"  - &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(12)]
    return "\n".join(["templates:", f"  - &a0 {leaf}", *levels])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lambda: "ops: " + "[" * 200_000, "nested deeper than the limit of 50"),
        (lambda: laughs("ha"), "aliases expanded"),
        (lambda: laughs("ha" * 100_000), "aliases expanded"),
        (lambda: "#" * (17 << 20), "over the limit of 16 MiB"),
        (lambda: "ops: &self [*self]", "no anchor `&self`"),
        (lambda: "package: a\n---\npackage: b", "one document"),
        (lambda: "package: caf\udce9", "save this file as UTF-8"),
        (lambda: "", "needs `package`"),
    ],
)
def test_a_hostile_or_broken_file_is_refused(tmp_path, command, text, cause):
    (tmp_path / OPS).write_text(text(), "utf-8", "surrogateescape")
    status, output = command("gen", tmp_path)
    assert status == 1
    assert cause in output


SCRAPS = [
    *"()[]{}:,-*&!|>'\"#\\\t\n\0%@=.?",
    *("", "  ", "Tensor", "Tensor?", "Tensor[]", "int[]", "->", "...", "None", "lambda", "result"),
    *("let", "grad", "linear", "multilinear", "composite", "non_differentiable", "view", "along"),
    *("reduction", "pointwise", "dynamic", "return", "x", "0", "1e999", "é", "bool", "dim", "xp"),
]
LINES = [
    *("variants: [method, in_place, out]", "variants: [property]", "operators: [__neg__]"),
    *("variadic: true", "random: true", "complex: true", "dims: width", "dims: {x: 1}", "batch: x"),
    *("batch: along", "sparse: values", "on_arrays: kernel", "in_place: x", "aliases: [a.b, for]"),
    *("dtype: {x: index}", "dtype: bool", "family: view", "family: reduction", "composite: x"),
    *("kernel: {}", "kernel: {Meta: x}", "shape: x.shape", "check: {x: {a: b}}", "role: add"),
]


def mutated(text, choose):
    lines = text.split("\n")
    at = choose.randrange(len(lines))
    kind = choose.random()
    if kind < 0.15:
        del lines[at]
    elif kind < 0.25:
        lines.insert(at, choose.choice(lines))
    elif kind < 0.5:
        lines.insert(at, "    " + choose.choice(LINES))
    else:
        words = re.split(r"(\W)", lines[at])
        words[choose.randrange(len(words))] = choose.choice(SCRAPS)
        lines[at] = "".join(words)
    return "\n".join(lines)


def test_mutated_declarations_never_give_a_traceback(sciops, seed):
    originals = {name: (sciops / name).read_text("utf-8") for name in (OPS, DERIVATIVES)}
    choose, accepted = random.Random(seed), 0
    for _ in range(500):
        texts = dict(originals)
        for name in choose.choices([OPS, DERIVATIVES], [2, 1], k=choose.randint(1, 2)):
            texts[name] = mutated(texts[name], choose)
        for name, text in texts.items():
            (sciops / name).write_text(text, "utf-8")
        with contextlib.suppress(DeclarationError):
            generate(sciops, write=False)
            accepted += 1
    assert 20 < accepted < 480  # both outcomes were reached


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("f: {partials: {x: mul(x, 2)}}", "a comma ends `mul(x`"),
        ("f:\n  partials:\n    x: [2 * x][0]", "quote all of a text that starts with ["),
        ("f:\n  let:\N{NO-BREAK SPACE}y = x\n  partials: {x: y}", "no-break space"),
    ],
)
def test_a_trap_of_yaml_is_named(library, command, entry, cause):
    ops = "- {op: f(Tensor x) -> Tensor, family: pointwise, kernel: x * x}"
    status, output = command("gen", library(ops, entry))
    assert status == 1
    assert cause in output


@pytest.mark.parametrize(
    "formula",
    ["zeros_like(x)", "None", "0 * x", "grad * ((x > 0) ^ (x > 1))", "x.clone().mul_(grad)"],
)
def test_what_only_resembles_a_mistake_is_accepted(library, command, formula):
    ops = "- {op: f(Tensor x) -> Tensor, family: pointwise, kernel: x ^ 1}"
    status, output = command("gen", library(ops, f"f:\n  backward:\n    x: {formula}"))
    assert status == 0, output


def test_grad_with_several_results_names_their_gradients(library, command):
    ops = "- {op: 'f(Tensor x) -> (Tensor a, Tensor b)', kernel: 'x + 1, x + 2'}"
    _, output = command("gen", library(ops, "f: {backward: {x: grad}}"))
    assert "the results have `grad_a`, `grad_b`" in output
