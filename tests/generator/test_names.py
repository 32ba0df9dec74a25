"""Which names a library may use, and which it can see."""

import pytest
from numpy.testing import assert_allclose

import opgrad
from opgrad_codegen.analyse.builtin import BuiltinTable
from opgrad_codegen.analyse.symbols import SymbolTable
from opgrad_codegen.diagnostics import Report
from opgrad_codegen.parse.library import builtin_folder, parse_library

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
