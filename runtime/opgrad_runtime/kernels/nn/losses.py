"""The checks on values, and the bookkeeping of labels, that losses need."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

from opgrad_runtime.kernels.indexing import bounds


def warn_of_broadcast(input_shape: Sequence[int], target_shape: Sequence[int]) -> None:
    warnings.warn(
        f"the input has shape {tuple(input_shape)} and the target {tuple(target_shape)}; "
        "the loss broadcasts them, which is seldom what is meant",
        stacklevel=6,
    )


def check_probabilities(xp: Any, name: str, values: Any) -> None:
    values = xp.asarray(values)
    if values.size and not (values.min() >= 0 and values.max() <= 1):
        wrong = values[~((values >= 0) & (values <= 1))][0]
        raise RuntimeError(f"every element of `{name}` must be between 0 and 1, got {wrong}")


def _listed_labels(xp: Any, target: Any) -> Any:
    """Which entries of each row come before its first negative one."""
    bounds.check(xp, xp.where(target == -1, 0, target), target.shape[-1], "target")
    return xp.cumsum(target < 0, -1) == 0


def _label_counts(xp: Any, target: Any) -> Any:
    """How often each row lists each class."""
    listed, classes = _listed_labels(xp, target), target.shape[-1]
    starts = xp.arange(0, target.size, classes).reshape(*target.shape[:-1], 1)
    counts = xp.zeros(target.size, "int64")
    xp.add.at(counts, (starts + target)[listed], 1)
    return counts.reshape(target.shape)


def margin_violations(xp: Any, scores: Any, target: Any) -> Any:
    """In how many pairs of a right and a wrong class each class breaks the margin of 1.

    The count is negative for a right class. Sorting finds it without listing the pairs.
    """
    counts = _label_counts(xp, target)
    order = xp.argsort(counts, -1, kind="stable")  # so that a pair exactly on the margin is fine
    bars = xp.take_along_axis(scores.astype("float64") - (counts > 0), order, -1)
    order = xp.take_along_axis(order, xp.argsort(bars, -1, kind="stable"), -1)
    right = xp.take_along_axis(counts, order, -1)
    wrong_above = xp.cumsum(right[..., ::-1] == 0, -1)[..., ::-1]
    violations = xp.where(right == 0, xp.cumsum(right, -1), -right * wrong_above)
    xp.put_along_axis(counts, order, violations, -1)
    return counts


def alignment_states(
    xp: Any, targets: Any, lengths: Sequence[int], blank: int, classes: int, concatenated: bool
) -> Any:
    """Each sequence's labels with blanks around and between them, padded with blanks."""
    longest = max(lengths, default=0)
    places, counts = xp.arange(longest), xp.asarray(lengths, "int64")[:, None]
    used = places < counts
    if concatenated:
        labels = targets[..., xp.where(used, xp.cumsum(counts, 0) - counts + places, 0)]
    else:
        labels = targets[..., :longest]
    labels = xp.where(used, labels, blank)
    bounds.check(xp, labels.astype(xp.int64, copy=False), classes, "targets")
    states = xp.full((*labels.shape[:-1], 2 * longest + 1), blank, "int64")
    states[..., 1::2] = labels
    return states
