"""Which names a library may use, and which it can see."""

import pytest
from numpy.testing import assert_allclose

import opgrad
from opgrad_codegen.generate import generate
from opgrad_codegen.parse.diagnostics import Report
from opgrad_codegen.parse.library import builtin_folder, parse_library
from opgrad_codegen.resolve.builtin import BuiltinTable
from opgrad_codegen.resolve.symbols import SymbolTable

EVERYDAY = "state new update shape scale type dispatch tick named quiet range len plus conjugate"


@pytest.mark.parametrize("name", EVERYDAY.split())
def test_everyday_words_can_name_arguments(library, name):
    ops = f"""
    - op: times(Tensor {name}, Tensor x, float by=2.0) -> Tensor
      family: pointwise
      complex: true
      variants: [in_place, out]
      kernel: {name} * x * by
    - op: total(Tensor x, int[1]? dim=None, bool keepdim=False, float {name}=1.0) -> Tensor
      family: reduction
      composite: x.sum(dim, keepdim) * {name}
    """
    derivatives = f"times:\n  partials: {{{name}: x * by, x: {name} * by}}"
    mine = opgrad.load_ops(library(ops, derivatives, package=f"using_{name}"))
    first, x = (opgrad.tensor([1.0, value], requires_grad=True) for value in (2.0, 3.0))

    mine.total(mine.times(x=x, **{name: first}), **{name: 10}).backward()
    assert_allclose(first.grad.numpy(), [20, 60])
    _, tangent = opgrad.func.jvp(mine.times, (first, x), (opgrad.ones(2), opgrad.ones(2)))
    assert_allclose(tangent.detach().numpy(), [4, 10])
    assert_allclose(mine.times_(opgrad.ones(2), x.detach()).numpy(), [2, 6])


def test_built_in_helpers_are_out_of_reach(library, command):
    ops = "- op: f(Tensor x) -> Tensor\n  composite: with_values(x, exp)"
    status, printed = command("gen", library(ops))
    assert status != 0
    assert "unknown name `with_values`" in printed
    assert "did you mean `with_values`" not in printed


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("composite: _add(x, x)", "`_add` is private to opgrad"),
        ("composite: list(map(_gelu, [x]))[0]", "`_gelu` is private to opgrad"),
        ("composite: max.dim(x, 0)[0]", "`max.dim` is private to opgrad; write `max`"),
        ("composite: x._data", "tensors have no `_data`"),
        ("composite: globals()['Tensor'](x)", "unknown name `globals`"),
        ("composite: _dispatch(x)", "unknown name `_dispatch`"),
        ("role: add\n  composite: x * 2", "`role` is only for the built-in operators"),
    ],
)
def test_internals_are_refused(library, command, lines, cause):
    status, printed = command("gen", library(f"- op: f(Tensor x) -> Tensor\n  {lines}"))
    assert status == 1
    assert f"ops.yaml:5: {cause}" in printed


@pytest.mark.parametrize(
    "module", ["opgrad_runtime.arrays.fast as c", "opgrad_ops", "opgrad._trees"]
)
def test_internal_modules_cannot_be_imported(library, command, module):
    ops = "- {op: f(Tensor x) -> Tensor, composite: x * 2}"
    status, printed = command("gen", library(ops, top=f"imports: [{module}]"))
    assert status == 1
    assert f"ops.yaml:2: `{module.split()[0]}` is internal" in printed


def test_only_a_librarys_own_private_operators_are_suggested(library, command):
    ops = """
    - {op: _halve(Tensor x) -> Tensor, composite: x / 2}
    - {op: f(Tensor x) -> Tensor, composite: cofactors(halve(x))}
    """
    _, printed = command("gen", library(ops))
    assert "did you mean `_halve`" in printed
    assert "unknown name `cofactors`" in printed and "_cofactors" not in printed


def test_another_librarys_private_operator_is_refused(library, command):
    opgrad.load_ops(library("- {op: _own(Tensor x) -> Tensor, composite: x / 2}", package="shy"))
    ops = "- {op: f(Tensor x) -> Tensor, composite: shy._own(x)}"
    status, printed = command("gen", library(ops, top="imports: [shy]"))
    assert status == 1
    assert "ops.yaml:4: `shy._own` is private to shy" in printed


def test_a_composite_is_differentiated_through_private_operators(library):
    ops = """
    - op: f(Tensor x) -> Tensor
      family: pointwise
      dtype: float
      composite: nn.functional.gelu(x) * x
    """
    mine = opgrad.load_ops(library(ops, package="composite_gelu"))
    x = opgrad.tensor([0.5, -1.0], dtype=opgrad.float64, requires_grad=True)
    assert mine.f(x).grad_fn.name() == "FBackward"  # one node, of its own
    assert opgrad.autograd.gradcheck(mine.f, x, check_forward_ad=True)


def test_sparse_values_ignores_a_helper_of_the_same_name(library):
    ops = """
    - op: twice(Tensor x) -> Tensor
      family: pointwise
      sparse: values
      kernel: x * 2
    """
    derivatives = "with_values(x, f): x\ntwice:\n  partials: {x: 2}"
    mine = opgrad.load_ops(library(ops, derivatives, package="doubling"))
    assert_allclose(mine.twice(opgrad.tensor([0.0, 3.0]).to_sparse()).to_dense().numpy(), [0, 6])


def test_built_in_topics_are_read_only_as_names_need_them():
    table = BuiltinTable()
    assert table.find("no_such_operator") is None
    symbol = table.find("linalg.svd")
    assert [topic.name for topic in table.topics] == ["core", symbol.topic.name]

    report = Report()
    whole = SymbolTable(parse_library(builtin_folder(), report), report)
    for name, expected in whole.callables.items():
        found = table.find(name)
        assert (found.topic.name, found.identifier) == (expected.topic.name, expected.identifier)


class _LockThatRefusesToWait:
    is_held = False

    def __enter__(self):
        assert not self.is_held, "a real lock would wait here for ever"
        self.is_held = True

    def __exit__(self, *_):
        self.is_held = False


def test_reading_a_topic_does_not_take_the_tables_lock_again():
    table = BuiltinTable()
    table._lock, before = _LockThatRefusesToWait(), set(table.special_methods)
    assert set(table.load().special_methods) > before  # declaring these once did


def test_a_word_in_a_message_imports_no_module(library):
    ops = """
    - op: f(Tensor x) -> Tensor
      check:
        x.ndim == 1: the reference takes vectors
      composite: x * 2
    """
    folder = library(ops, top="imports: [reference]", package="unused_import")
    (folder / "reference.py").write_text("raise ImportError('for tests only')", "utf-8")
    assert opgrad.load_ops(folder).f(opgrad.ones(2)).tolist() == [2, 2]


def test_a_stub_qualifies_types_that_operators_may_hide_and_leaves_defaults_alone(library):
    ops = """
    - op: f(Tensor x, str kind="an int here") -> bool
      composite: x.ndim == len(kind)
    """
    package, _ = generate(library(ops))
    expected = 'def f(x: Tensor, kind: str = "an int here") -> builtins.bool:'
    assert expected in (package / "__init__.pyi").read_text("utf-8")
