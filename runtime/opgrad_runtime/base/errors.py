"""Making an error name its operator, and the line of YAML that it came from."""

from __future__ import annotations

import linecache
import re
import traceback

# The generator puts this comment above the code that it made from a line of YAML.
_ORIGIN_COMMENT = re.compile(r"\s*# (\S.*?\.yaml:\d+):")
_SYNTAX = {"Tensor.__getitem__": "indexing", "Tensor.__setitem__": "indexed assignment"}


class NeedsTensors(Exception):
    """From the array code in a formula for several results: use the formula on tensors instead."""


def origin_of(error: BaseException) -> str | None:
    """The YAML line of the formula, or of its innermost helper, that the catching frame called."""
    found = None
    for frame, line in list(traceback.walk_tb(error.__traceback__))[1:]:
        code = frame.f_code
        if found and code.co_name.startswith(
            ("op_", "operator_", "in_place_")
        ):  # the frame belongs to another operator's call
            break
        above = (
            linecache.getline(code.co_filename, n) for n in range(line, code.co_firstlineno, -1)
        )
        found = next((match[1] for match in map(_ORIGIN_COMMENT.match, above) if match), found)
    return found


def spoken(name: str) -> str:
    """What a message calls an operator."""
    return _SYNTAX.get(name, name)


def blame(error: Exception, name: str, origin: str, *, private: bool, builtin: bool) -> Exception:
    """`error`, saying that it arose in the operator `name`, which is declared at `origin`.

    A message starts with the operator that was called. A private one inside it is left out, and of
    the public ones only the innermost is named, as the message speaks of its arguments. Errors in
    users' operators also carry the line.
    """
    origin = origin_of(error) or origin
    inner_name, inner_is_private = getattr(error, "_operator", (None, True))
    if inner_name is None and builtin and _is_from_numpy(error):
        cause, error = error, RuntimeError(str(error))
        error.__cause__ = cause
    if inner_name == name and isinstance(error, RecursionError):
        return error
    is_hidden = builtin and not inner_is_private and (private or inner_name == name)
    if is_hidden or len(error.args) != 1 or not isinstance(error.args[0], str):
        error.add_note(f"in {name}, at {origin}")
        return error
    message = error.args[0]
    rest = message.removeprefix(f"{spoken(inner_name or name)}: ")
    if inner_is_private or (builtin and getattr(error, "_names_inner", False)):
        message = rest
    elif builtin:
        message = f"in {message}"
        error._names_inner = True  # type: ignore[attr-defined]
    error.args = (f"{spoken(name)}: {message}" + ("" if builtin else f" (at {origin})"),)
    error._operator = name, private  # type: ignore[attr-defined]
    return error


def _is_from_numpy(error: Exception) -> bool:
    """Whether a library refused the arrays, as opposed to our own `raise`."""
    if type(error).__name__ == "LinAlgError" or not isinstance(
        error, ValueError | TypeError | OverflowError
    ):
        return False
    frame, line = list(traceback.walk_tb(error.__traceback__))[-1]
    ours = frame.f_globals.get("__name__", "").startswith("opgrad")
    return not (ours and "raise " in linecache.getline(frame.f_code.co_filename, line))
