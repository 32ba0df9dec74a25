"""The public names and their signatures. `python tests/public_api.py` records them."""

import ast
import importlib
import inspect
import pkgutil
from collections import defaultdict
from pathlib import Path

import opgrad
import opgrad_ops

RECORD = Path(__file__).with_suffix(".txt")
_LITERALS = (type(None), bool, int, float, str, tuple)


def public_modules():
    found = pkgutil.walk_packages(opgrad.__path__, "opgrad.")
    names = ["opgrad", *(each.name for each in found if "._" not in each.name)]
    # These have the names of NumPy and of the array API standard.
    names = [name for name in names if not name.startswith(("opgrad.numpy", "opgrad.array_api"))]
    return [importlib.import_module(name) for name in names]


def _declared():
    """The generated stubs' signatures by name. Only they show each overload."""
    root, found = Path(opgrad_ops.__file__).parent, defaultdict(list)
    for stub in root.rglob("*.pyi"):
        body, prefix = ast.parse(stub.read_bytes()).body, stub.parent.relative_to(root).parts
        if stub.stem == "_methods":
            body, prefix = body[-1].body, ("Tensor",)
        for node in body:
            if isinstance(node, ast.FunctionDef):
                for each in ast.walk(node.args):
                    if isinstance(each, ast.arg):
                        each.annotation = None
                found[".".join(["opgrad", *prefix, node.name])].append(ast.unparse(node.args))
    return found


class _Shown(str):
    __repr__ = str.__str__


def _parameters(function):
    """Its parameters without annotations. A default that is no literal is shown as `...`."""
    shown = []
    for each in inspect.signature(function).parameters.values():
        default = each.default
        if default is not each.empty and not (
            type(default) in _LITERALS and "<" not in repr(default)
        ):
            default = _Shown("...")
        shown.append(each.replace(annotation=each.empty, default=default))
    return str(inspect.Signature(shown))[1:-1]


def _is_ours(value):
    return (getattr(value, "__module__", None) or "").startswith("opgrad")


def _entries(name, value, declared):
    if name in declared and not isinstance(value, property):
        yield from (f"{name}({each})" for each in declared[name])
    elif callable(value) and _is_ours(value) and not _is_exception(value):
        yield f"{name}({_parameters(value)})"
    else:
        yield name


def _is_exception(value):
    return isinstance(value, type) and issubclass(value, BaseException)


def _members(kind, listed):
    """Its public attributes, less those that a listed base class accounts for."""
    bases = [each for each in kind.__mro__[1:] if each in listed]
    return sorted(
        {
            name
            for each in kind.__mro__
            if _is_ours(each) and not any(each in base.__mro__ for base in bases)
            for name in vars(each)
            if not name.startswith("_")
        }
    )


def current():
    """A line for each name, or for each of its signatures."""
    declared = _declared()
    values = {
        f"{module.__name__}.{name}": getattr(module, name)
        for module in public_modules()
        for name in module.__all__
    }
    classes = {value for value in values.values() if isinstance(value, type) and _is_ours(value)}
    for name, value in list(values.items()):
        if isinstance(value, type) and value in classes:
            values |= {f"{name}.{each}": getattr(value, each) for each in _members(value, classes)}
    return [line for name in sorted(values) for line in _entries(name, values[name], declared)]


def _parsed(line):
    """Positional and keyword parameters with their defaults, and whether `*` and `**` follow."""
    args = ast.parse(f"def f({line.partition('(')[2]}: pass").body[0].args
    positional = [*args.posonlyargs, *args.args]
    defaults = [None] * (len(positional) - len(args.defaults)) + args.defaults + args.kw_defaults
    by_name = {
        each.arg: default and ast.unparse(default)
        for each, default in zip([*positional, *args.kwonlyargs], defaults, strict=True)
    }
    return [each.arg for each in positional], by_name, bool(args.vararg), bool(args.kwarg)


def still_serves(new, old):
    """Whether every call that fitted the line `old` means the same under the line `new`."""
    if new == old or "(" not in old:
        return True
    if "(" not in new:
        return False
    (order, defaults, star, stars), (now, now_defaults, now_star, now_stars) = map(
        _parsed, (old, new)
    )
    return (
        (now if star else now[: len(order)]) == order
        and (now_star >= star and now_stars >= stars)
        and all(
            name in now_defaults and default in (None, now_defaults[name])
            for name, default in defaults.items()
        )
        and all(default or name in defaults for name, default in now_defaults.items())
    )


def breaks(recorded, lines):
    by_name = defaultdict(list)
    for line in lines:
        by_name[line.partition("(")[0]].append(line)
    return [
        f"{old} is now {' or '.join(found) or 'gone'}"
        for old in recorded
        for found in [by_name[old.partition("(")[0]]]
        if not any(still_serves(new, old) for new in found)
    ]


if __name__ == "__main__":
    RECORD.write_text("\n".join(current()) + "\n", "utf-8")
