"""What each pass makes of a few lines."""

import numpy as np
import pytest
from loop_harness import Compiled, listing, statements

from opgrad_loops.form.program import Allocate, Apply, Check, If, Load, Loop, Store
from opgrad_loops.form.sums import carries_only_sums
from opgrad_loops.kernel import Step
from opgrad_loops.passes.pipeline import tuned

VECTOR, MATRIX = np.ones(5), np.ones((5, 3))


def compiled(body, *args, **options):
    lines = "".join(f"    {line}\n" for line in body.split("\n"))
    return Compiled(f"def f(x):\n{lines}", *(args or [VECTOR]), **options)


def tape_of(program):
    return statements(program, Allocate, on_tape=True)


def test_constants_fold_and_equal_work_is_done_once():
    program = compiled("return np.sin(x) * (2 * 3.0) + np.sin(x) * 1", np.ones(())).program()
    assert listing(program) == [
        "x_1 = v_1[0]",
        "v_2 = sin(x_1)",
        "v_3 = v_2 * 6.0",
        "the_result_1 = v_3 + v_2",
        "result_1[0] = the_result_1",
    ]


def test_dead_work_goes_but_its_checks_stay():
    program = compiled("unused = np.exp(x) * x[7]\nreturn 1.0").program()
    assert not statements(program, Loop) and not statements(program, Load)
    assert len(statements(program, Check)) == 1


def test_a_short_loop_is_unrolled_and_its_array_becomes_values():
    body = "y = np.zeros(3)\nfor k in range(3):\n    y[k] = x[k] ** 2\nreturn y @ y"
    program = compiled(body, np.ones(3), fixed=True).program()
    assert not any(statements(program, kind) for kind in (Loop, Allocate, Check))


def test_an_expression_of_arrays_is_one_loop():
    program = compiled("return np.sum(np.exp(x) * x + 1)").program()
    assert len(statements(program, Loop)) == 1 and not statements(program, Allocate)


def test_an_update_of_an_element_reads_nothing():
    body = (
        "y = np.zeros(len(x))\nfor i in range(len(x)):\n    y[i // 2] = y[i // 2] - x[i]\nreturn y"
    )
    assert len(statements(compiled(body).program(), Store, adds=True)) == 1


@pytest.mark.parametrize(
    ("step", "is_sum"),
    [
        ("t += v", True),
        ("if v > 0: t = v * v + t - 1", True),
        ("for w in x: t -= v * w", True),
        ("t = v - t", False),
        ("t += t", False),
        ("t += v * t", False),
        ("if t > 0: t += v", False),
        ("t = max(t, v)", False),
    ],
)
def test_sums_are_told_from_other_carried_values(step, is_sum):
    program = compiled(f"t = 0.0\nfor v in x:\n    {step}\nreturn t").program()
    assert carries_only_sums(statements(program, Loop)[0]) is is_sum


STENCIL = """y = np.zeros(len(x))
for i in range(1, len(x) - 1):
    y[i] = x[i - 1] * x[i + 1]
return y"""


def test_affine_checks_leave_the_inner_loop():
    loops = statements(tuned(compiled(STENCIL).program()), Loop)
    checked = [loop for loop in loops if any(isinstance(s, Check) for s in loop.body.statements)]
    assert [loop.is_rare for loop in checked] == [True]
    assert all(loop.is_parallel for loop in loops if not loop.is_rare)


def test_the_gradient_of_a_stencil_vectorises():
    loops = statements(tuned(compiled(STENCIL).gradient_program()), Loop, is_rare=False)
    assert all(loop.is_parallel and not loop.descending for loop in loops)


def test_a_recurrence_is_not_parallel():
    body = "y = x.copy()\nfor i in range(1, len(x)):\n    y[i] = y[i - 1] * 0.5\nreturn y[-1]"
    assert not statements(tuned(compiled(body).program()), Loop, is_rare=False)[-1].is_parallel


def test_forward_mode_leaves_out_what_does_not_vary():
    code = "def f(x, y):\n    return x * np.exp(y)"
    program = Compiled(code, np.ones(()), np.ones(())).program(Step("forward", (0,)))
    assert [each.function for each in statements(program, Apply)] == ["exp", "scale"]


def test_an_argument_that_needs_no_gradient_costs_none():
    code = "def f(x, y):\n    return np.sum(x * np.sin(y))"
    program = Compiled(code, VECTOR, VECTOR).program(Step("reverse", (0,)))
    assert not statements(program, Apply, function="cos") and len(statements(program, Store)) == 1


PAIRS = """t = 0.0
{before}
for i in range(len(x)):
    for j in range(i):
        {gap}
        if d @ d < 9:
            t += 1 / (d @ d)
return t"""


@pytest.mark.parametrize("columns", [3, "d"])
@pytest.mark.parametrize(
    ("before", "gap"),
    [
        ("", "d = x[i] - x[j]"),
        ("y = np.sin(x)", "d = y[i] - y[j]"),
        ("d = np.empty({})", "for k in range({}): d[k] = x[i, k] - x[j, k]"),
        ("d = np.empty({})", "d[:] = x[i] - x[j]"),
    ],
)
def test_sums_over_pairs_need_no_tape(before, gap, columns, seed):
    length = 3 if columns == 3 else "x.shape[1]"
    rng = np.random.default_rng(seed)
    kernel = compiled(
        PAIRS.format(before=before.format(length), gap=gap.format(length)), rng.normal(size=(5, 3))
    )
    assert not tape_of(kernel.gradient_program())
    kernel.check(rng)


def test_a_sum_is_computed_once_for_its_value_and_gradient():
    program = compiled("t = 0.0\nfor v in x:\n    t += np.exp(v)\nreturn 2 * t").gradient_program()
    assert len(statements(program, Loop)) == len(statements(program, Apply, function="exp")) == 1


def test_pairs_inside_time_steps_keep_a_snapshot_of_each_step():
    body = """y = x.copy()
for _ in range(50):
    push = np.zeros(len(y))
    for i in range(len(y)):
        for j in range(len(y)):
            push[i] += np.sin(y[i] - y[j])
    y += push
return y"""
    [snapshot, frame] = sorted(
        tape_of(compiled(body).gradient_program()), key=lambda s: len(s.args)
    )
    assert snapshot.results[0].name == "snapshot" and frame.args[0].value == 50


def test_the_tape_holds_what_cannot_be_computed_cheaply():
    body = "t = 1.0\nfor v in x:\n    t = t * t * v + 2 * t\nreturn t"
    [frame] = tape_of(compiled(body).gradient_program())
    assert frame.args[1].value == 1


def test_what_leads_up_to_a_rare_branch_is_undone_inside_it():
    body = "t = 0.0\nfor v in x:\n    r = v * v\n    if r < 1:\n        t += np.exp(r)\nreturn t"
    program = compiled(body).gradient_program()
    [addition] = statements(program, Store, adds=True)
    assert any(addition in branch.blocks[0].statements for branch in statements(program, If))
