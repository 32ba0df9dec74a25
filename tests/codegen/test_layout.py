"""Generated code is laid out for reading, and means the same."""

import ast

import pytest

from opgrad_codegen.render.layout import WIDTH, laid_out

A, B = "a" * 60, "b" * 60


def test_a_long_line_breaks_at_its_loosest_operator():
    assert laid_out(f"x = {A} * 2 + {B}") == f"x = (\n    {A} * 2\n    + {B}\n)"
    assert laid_out(f"f({A}, 'k', {B})") == f'f(\n    {A},\n    "k",\n    {B}\n)'


@pytest.mark.parametrize(
    "source",
    [
        f"if {A} and not ({B} or {A}):\n    pass",
        f"x = y = {A}, {B}",
        f"x[{A}, {B}] += 1",
        f"x = [{A} for i, j in {B} if i]",
        f"x = lambda p, q=1: {A} if p else {B}",
        f"""f('{A} = (, "', "it's [", {B})""",
        f"for i in f({A}, {B}):\n    pass",
    ],
)
def test_meaning_is_kept(source):
    result = laid_out(source)
    assert ast.dump(ast.parse(result)) == ast.dump(ast.parse(source))
    assert max(map(len, result.splitlines())) <= WIDTH


def test_docstrings_are_left_alone():
    source = f'def f():\n    """It\'s\n    x = {A} + {B}\n    """\n'
    assert laid_out(source) == source
