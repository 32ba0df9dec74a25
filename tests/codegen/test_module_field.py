import importlib
import inspect

import pytest

import opgrad

OPERATOR = """
- op: scaled(Tensor x, float by=2.0, Tensor? shift=None, bool training=False) -> Tensor
  doc: Scales while training.
  composite: (x * by if training else x) + (0 if shift is None else shift)
  module: {}
"""


def test_a_users_operator_becomes_modules(library):
    entries = '{Scaled: , Halved(): by=0.5, "Shifted(*, float factor=3)": "by=factor, shift=..."}'
    package = opgrad.load_ops(library(OPERATOR.format(entries), package="layered"))
    modules, x = importlib.import_module(f"{package.__name__}.modules"), opgrad.ones(())
    layer = modules.Scaled(shift=x)
    assert list(inspect.signature(modules.Scaled).parameters) == ["by", "shift"]
    assert isinstance(layer, opgrad.nn.Module) and "Scales while training." in layer.__doc__
    assert (repr(layer), list(layer.state_dict())) == ("Scaled(by=2.0)", ["shift"])
    assert (layer(x).item(), layer.eval()(x).item()) == (3, 2)
    assert (modules.Halved()(x).item(), modules.Shifted(factor=5)(x, x).item()) == (0.5, 6)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("Two words", "a module reads"),
        ("Scaled(shif)", "did you mean `shift`"),
        ("Scaled(by, x)", "needs a default"),
        ("Scaled(int other)", "does not pass `other`"),
        ("{Scaled(): by=factor}", "no option `factor`"),
        ("{Scaled(): by=abs(2)}", "an option, a literal"),
        ("{Scaled(): bye=2}", "did you mean `by`"),
        ("{Scaled(float eval): by=eval}", "already use the name `eval`"),
        ("[Scaled, Scaled]", "already declared"),
        ("Tensor", "uses the name `Tensor`"),
    ],
)
def test_a_mistake_gets_its_line(library, command, entry, message):
    status, printed = command("gen", library(OPERATOR.format(entry)))
    assert status == 1 and "ops.yaml:7" in printed and message in printed


def test_a_module_reports_the_options_that_it_uses(library):
    entries = '{"Twice(by, float more=by)": shift=more, Halved(): by=0.5}'
    package = opgrad.load_ops(library(OPERATOR.format(entries), package="reporting"))
    modules, x = importlib.import_module(f"{package.__name__}.modules"), opgrad.ones(())
    assert (modules.Twice(3).more, modules.Twice(3, 0).more) == (3, 0)
    halved = modules.Halved()
    assert halved.by == 0.5
    halved.by = 4
    assert halved(x).item() == 4
    assert opgrad.nn.UpsamplingBilinear2d(scale_factor=2).mode == "bilinear"
