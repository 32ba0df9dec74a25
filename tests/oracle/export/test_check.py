"""`opgrad check --torch --jax`, on a user's library and on built-in operators of every family."""

import subprocess
import sys

import pytest

from opgrad.interop._checking import check_export
from opgrad.testing._checking import Outcome
from opgrad.testing._records import Catalogue
from opgrad_cli.main import main

torch, jax = pytest.importorskip("torch"), pytest.importorskip("jax")
SAMPLE = [
    "atan2",
    "sigmoid",
    "where",
    "sum",
    "logsumexp",
    "max",
    "cumsum",
    "sort",
    "transpose",
    "diagonal",
    "cat",
    "gather",
    "matmul",
    "linalg.solve",
    "linalg.svdvals",
    "fft.rfft",
    "conv1d",
    "layer_norm",
]


@pytest.fixture(scope="module")
def builtin():
    return Catalogue()


def test_the_sample_has_every_family(builtin):
    def families(names):
        return {each.operator.family for name in names for each in builtin.records[name]}

    assert families(builtin.select(name)[0] for name in SAMPLE) == families(builtin.records)


@pytest.mark.parametrize("target", ["torch", "jax"])
@pytest.mark.parametrize("name", SAMPLE)
def test_a_builtin_operator(builtin, name, target, seed):
    outcome = Outcome(features={"reverse", "forward"})
    check_export(builtin, builtin.select(name)[0], seed, target, outcome)
    assert outcome.failures == []
    assert target in outcome.features


@pytest.mark.parametrize("target", ["torch", "jax"])
def test_an_operator_with_reverse_mode_only(folder, target):
    outcome = Outcome(features={"reverse"})
    check_export(Catalogue(folder), "special.reverse_only", 0, target, outcome)
    assert (outcome.failures, outcome.features) == ([], {"reverse", target})


def test_the_command(folder, capsys):
    names = ["--op", "lambertw", "--op", "black_box"]
    assert main(["check", str(folder), "--torch", "--jax", "--no-compiled", *names]) == 0
    assert capsys.readouterr().out.count("torch, jax") == 2


@pytest.mark.parametrize("target", ["torch", "jax"])
def test_a_wrong_export_fails(folder, capsys, monkeypatch, target):
    monkeypatch.setattr("opgrad.interop._flat.Flat.push", lambda self, *args: list(args[2]))
    assert main(["check", str(folder), f"--{target}", "--no-compiled", "--op", "lambertw"]) == 1
    assert f"in {target}, " in capsys.readouterr().out


def test_a_new_library_imports_a_framework_only_when_asked(tmp_path):
    assert main(["new", str(tmp_path / "fresh_ops")]) == 0
    program = """
import sys, fresh_ops, opgrad.interop
assert not {"torch", "jax"} & set(sys.modules)
import fresh_ops.jax, jax
assert jax.grad(fresh_ops.jax.lambertw)(0.0) == 1 and "torch" not in sys.modules
"""
    subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path / "fresh_ops/generated", check=True
    )
