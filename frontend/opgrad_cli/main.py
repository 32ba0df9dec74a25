"""The command line. Each subcommand is a module, imported only when it runs."""

from __future__ import annotations

import argparse
import importlib
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from opgrad_codegen.parse.diagnostics import DeclarationError
from opgrad_codegen.parse.model import SOURCE_FOLDER


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="opgrad", description="Operators from YAML.")
    commands = parser.add_subparsers(dest="command", required=True)
    gen = commands.add_parser("gen", help="generate a library's package")
    gen.add_argument("folder", nargs="?", type=Path, default=Path(), help="holds ops.yaml")
    gen.add_argument("--check", action="store_true", help="write nothing; exit 1 if it is stale")
    check = commands.add_parser("check", help="test a library's operators")
    check.add_argument("folder", nargs="?", type=Path, default=Path(), help="holds ops.yaml")
    check.add_argument("--op", action="append", metavar="NAME", help="only this one; may repeat")
    check.add_argument("--seed", type=int, default=0, help="of every random sample")
    check.add_argument("--device", default="cpu", help="where the samples are made")
    check.add_argument(
        "--compiled",
        action=argparse.BooleanOptionalAction,
        help="compare compiled loops with NumPy; the default except for the built-in operators",
    )
    for name, title in (("torch", "PyTorch"), ("jax", "JAX")):
        check.add_argument(
            f"--{name}",
            dest="exports",
            action="append_const",
            const=name,
            help=f"also export each operator, and run {title}'s gradient checks on it",
        )
    explain = commands.add_parser("explain", help="show how an operator is dispatched and run")
    explain.add_argument("name", help="such as `elu`, `max.dim` or `mylib::scale`")
    explain.add_argument("folder", nargs="?", type=Path, default=Path(), help="holds ops.yaml")
    new = commands.add_parser("new", help="start a library that pip can install")
    new.add_argument("folder", type=Path)
    schema = commands.add_parser("schema", help="print a file's JSON Schema, for editors")
    schema.add_argument("file", choices=("ops", "derivatives"))
    run = commands.add_parser(
        "run",
        help="run a Python program in which `import torch` means opgrad",
        usage="opgrad run (SCRIPT | -m MODULE) [ARGS]",
    )
    run.add_argument("words", nargs="+", metavar="SCRIPT | -m MODULE")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    # The words after `run` are not parsed, so that they reach Python as typed.
    if len(words) > 1 and words[0] == "run" and words[1] not in ("-h", "--help"):
        options: dict[str, Any] = {"command": "run", "words": words[1:]}
    else:
        options = vars(_parser().parse_args(words))
    command = importlib.import_module(f"opgrad_cli.{options.pop('command')}")
    try:
        status: int = command.run(**options)
    except Exception as error:
        if place := _place_in_library(error):
            print(f"{place}: {type(error).__name__}: {error}", file=sys.stderr)
        elif isinstance(error, DeclarationError | OSError | ImportError):
            print(error, file=sys.stderr)
        else:
            raise
        return 1
    return status


def _place_in_library(error: Exception) -> str | None:
    """The last line that ran of a library's own modules, named as beside the YAML."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        _, is_copy, file = Path(frame.filename).as_posix().rpartition(f"/{SOURCE_FOLDER}/")
        if is_copy:
            return f"{file}:{frame.lineno}"
    return None
