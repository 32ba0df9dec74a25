"""Making an error name its operator, and the line of YAML that it came from."""

from __future__ import annotations

import linecache
import re
import traceback

# The generator puts this comment above the code that it made from a line of YAML.
_ORIGIN_COMMENT = re.compile(r"\s*# (\S.*?\.yaml:\d+):")


def origin_of(error: BaseException) -> str | None:
    """The YAML line of the formula, or of its innermost helper, that the catching frame called."""
    found = None
    for frame, line in list(traceback.walk_tb(error.__traceback__))[1:]:
        code = frame.f_code
        if found and code.co_name.startswith(("op_", "in_place_")):  # another operator's business
            break
        above = (
            linecache.getline(code.co_filename, n) for n in range(line, code.co_firstlineno, -1)
        )
        found = next((match[1] for match in map(_ORIGIN_COMMENT.match, above) if match), found)
    return found


def blame(error: Exception, name: str, origin: str, *, private: bool, builtin: bool) -> Exception:
    """`error`, saying that it arose in the operator `name`, which is declared at `origin`.

    A public operator's name replaces that of a private one inside it. Errors in users' operators
    also carry the line; in built-in ones that is a note.
    """
    origin = origin_of(error) or origin
    inner_name, inner_is_private = getattr(error, "_operator", (None, True))
    message = str(error)
    if inner_name is None and builtin and _is_from_numpy(error):
        cause, error = error, RuntimeError(message)
        error.__cause__ = cause
    if (
        len(error.args) == 1
        and isinstance(error.args[0], str)
        and (inner_is_private or not builtin)
    ):
        if inner_is_private:
            message = error.args[0].removeprefix(f"{inner_name}: ")
        error.args = (f"{name}: {message}" + ("" if builtin else f" (at {origin})"),)
        error._operator = name, private  # type: ignore[attr-defined]
    else:
        error.add_note(f"in {name}, at {origin}")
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
