"""Libraries of derived operators, written into a folder and loaded."""

import itertools
import textwrap

import numpy as np
import yaml

import opgrad
from opgrad_runtime.arrays import policy

_numbers = itertools.count()


def write(folder, ops, files=None, package=None):
    """`ops` is the YAML of the list of operators. Each of the `files` is imported."""
    files, ops = files or {}, textwrap.dedent(ops)
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(text if type(text) is bytes else textwrap.dedent(text).encode())
    imports = ", ".join(dict.fromkeys(name.split("/")[0].removesuffix(".py") for name in files))
    package = package or f"derived_ops_{next(_numbers)}"
    (folder / "ops.yaml").write_text(f"package: {package}\nimports: [{imports}]\nops:\n{ops}")
    names = [each["op"].partition("(")[0] for each in yaml.safe_load(ops)]
    (folder / "derivatives.yaml").write_text("".join(f"{name}: derived\n" for name in names))
    return folder


def load(folder, ops, files=None, package=None):
    return opgrad.load_ops(write(folder, ops, files, package))


def leaves(*arrays):
    return [opgrad.tensor(np.array(each, float), requires_grad=True) for each in arrays]


def use_plain_python(monkeypatch):
    """For the operators that are first called from now on."""
    monkeypatch.setattr(policy, "has_llvm", lambda: False)
