"""Generated packages on disk: staleness, replacement, loading, and later versions of opgrad."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jsonschema
import pytest
import yaml

import opgrad
from opgrad_codegen.generate import generate
from opgrad_codegen.parse.json_schema import SCHEMAS

ROOT = Path(__file__).parents[2]
SCALE = "- {op: scale(Tensor x) -> Tensor, family: pointwise, kernel: 'own.scale(x)'}"


def python(program, folder, **environment):
    command = [sys.executable, "-c", program]
    return subprocess.check_output(command, cwd=folder, env=os.environ | environment, text=True)


def test_stale_output_is_detected_without_writing(sciops, command, edit):
    assert command("gen", "--check", sciops)[0] == 1
    assert not (sciops / "generated").exists()
    assert [command("gen", sciops)[0], command("gen", "--check", sciops)[0]] == [0, 0]
    edit(sciops / "ops.yaml", "width=1.0", "width=2.0")
    assert command("gen", "--check", sciops)[0] == 1


def test_only_generated_files_are_ever_deleted(library, command):
    ops = "- {op: NAME(Tensor x) -> Tensor, composite: x * 2}"
    package, _ = generate(library(ops.replace("NAME", "a.f"), top="namespaces: [a]"))
    (package / "a" / "notes.txt").write_text("mine")
    generate(library(ops.replace("NAME", "f")))
    assert [path.name for path in (package / "a").iterdir()] == ["notes.txt"]

    (package / "a" / "__init__.py").write_text("mine")
    status, output = command("gen", library(ops.replace("NAME", "a.f"), top="namespaces: [a]"))
    assert (status, (package / "a" / "__init__.py").read_text()) == (1, "mine")
    assert "was not generated" in output


@pytest.mark.parametrize("renames", [0, 1])
def test_a_killed_run_leaves_no_half_package_and_loses_nothing(sciops, edit, renames):
    package, _ = generate(sciops)
    (package / "notes.txt").write_text("mine")
    before = {path: path.read_bytes() for path in package.rglob("*.py")}
    edit(sciops / "ops.yaml", "width=1.0", "width=2.0")
    program = f"""if True:
        import os, pathlib
        from opgrad_codegen.generate import generate
        steps = iter([os.rename] * {renames} + [lambda *_: os._exit(0)])
        pathlib.Path.rename = lambda *paths: next(steps)(*paths)
        generate(pathlib.Path())
    """
    python(program, sciops)
    assert {path: path.read_bytes() for path in package.rglob("*.py")} in (before, {})
    assert generate(sciops)[1]
    assert (package / "notes.txt").read_text() == "mine"
    assert [path.name for path in package.parent.iterdir() if path.is_dir()] == ["sciops"]


def test_concurrent_runs_agree(sciops):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(generate, [sciops] * 4))
    assert not generate(sciops, write=False)[1]


def test_load_ops_follows_edits_to_yaml_and_to_kernels(library):
    folder = library(SCALE, "scale: {partials: {x: 2}}", "imports: [own]")
    (folder / "own.py").write_text("scale = lambda x: x * 2")
    first, x = opgrad.load_ops(folder), opgrad.ones(())
    assert opgrad.load_ops(folder) is first
    (folder / "own.py").write_text("scale = lambda x: x * 3")
    library(SCALE, "scale: {partials: {x: 3}}", "imports: [own]")
    second = opgrad.load_ops(folder)
    assert [each.item() for each in opgrad.func.jvp(second.scale, (x,), (x,))] == [3, 3]
    assert [each.item() for each in opgrad.func.jvp(first.scale, (x,), (x,))] == [2, 2]


def test_load_ops_does_not_hide_another_module(library):
    with pytest.raises(ImportError, match="would hide the module json"):
        opgrad.load_ops(library("- {op: f(Tensor x) -> Tensor, composite: x}", package="json"))


def test_a_package_made_for_other_internals_is_generated_afresh(library, tmp_path, edit):
    folder = library(SCALE, "scale: {partials: {x: 2}}", "imports: [own]")
    (folder / "own.py").write_text("scale = lambda x: x * 2")
    package, _ = generate(folder)
    edit(package / "__init__.py", '__name__, "', '__name__, "other ')
    (package / "_topics" / "core.py").write_text("from opgrad_runtime import long_gone")
    program = "import mine, opgrad; print(opgrad.func.grad(mine.scale)(opgrad.ones(())).item())"
    (tmp_path / "blocked").write_text("")
    for cache in ("cache", "cache", "blocked"):
        assert float(python(program, package.parent, OPGRAD_CACHE_DIR=str(tmp_path / cache))) == 2
    assert len(list((tmp_path / "cache").rglob("_exports.py"))) == 1


def test_a_new_library_generates_and_never_overwrites(tmp_path, command):
    folder = tmp_path / "My Lib"
    assert command("new", folder)[0] == 0
    assert opgrad.load_ops(folder).lambertw(opgrad.zeros(())).item() == 0
    assert command("check", folder)[0] == 0
    status, output = command("new", folder)
    assert status == 1
    assert "nothing was written" in output


def test_explain_shows_the_table_the_saved_values_and_the_code(sciops, command):
    status, output = command("explain", "lambertw", sciops)
    assert status == 0
    for part in ("Tensor x) -> Tensor", "AutogradCPU", "reads it: result", "def backward_lambertw"):
        assert part in output
    assert "sylvester" not in output
    assert command("explain", "tanhh", sciops) == (
        1,
        "there is no operator `tanhh`; did you mean `tanh`?\n",
    )


@pytest.mark.parametrize("file", SCHEMAS)
def test_the_json_schemas_accept_real_files_and_refuse_a_typo(file):
    validator = jsonschema.Draft7Validator(SCHEMAS[file]())
    for path in [ROOT / f"{file}.yaml", *ROOT.glob(f"[oe]*/*/{file}.yaml")]:
        validator.validate(
            yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        )
    typo = {"ops": [{"op": "f", "famly": ""}]} if file == "ops" else {"f": {"partial": {}}}
    assert not validator.is_valid(typo)


def test_importing_opgrad_loads_nothing_heavy(tmp_path):
    loaded = python("import sys, opgrad; print(*sys.modules)", tmp_path).split()
    assert not {
        "yaml",
        "jinja2",
        "scipy",
        "numba",
        "llvmlite",
        "opgrad_loops",
        "safetensors",
        "torch",
    }.intersection(loaded)


def test_stored_templates_give_the_same_package_even_if_damaged(sciops, tmp_path):
    program = f"""if True:
        import pathlib, opgrad_codegen.generate as generator
        print(generator.generate(pathlib.Path({str(sciops)!r}))[1])
    """

    def was_stale():
        return python(program, tmp_path, OPGRAD_CACHE_DIR=str(tmp_path / "cache")).strip() == "True"

    assert was_stale()
    assert not was_stale()
    stored = [each for each in (tmp_path / "cache").rglob("*") if each.is_file()]
    assert stored
    for each in stored:
        each.write_bytes(each.read_bytes()[:-20])
    assert not was_stale()
