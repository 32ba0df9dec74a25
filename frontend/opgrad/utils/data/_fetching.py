"""Making batches from a dataset, in the calling process or in a worker."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import opgrad
from opgrad.utils.data._collate import default_collate
from opgrad.utils.data.dataset import IterableDataset, Subset, TensorDataset


def guarded(function: Callable[..., Any], *args: Any) -> Any:
    """Call a user's function, whose `StopIteration` must not pass for the end of an epoch."""
    try:
        return function(*args)
    except StopIteration as error:
        raise RuntimeError(
            "a dataset, collate_fn or worker_init_fn raised StopIteration; only the iterator of "
            "an IterableDataset may"
        ) from error


@dataclasses.dataclass
class Fetcher:
    """The part of a loader that a worker needs."""

    dataset: Any
    collate_fn: Callable[[Any], Any]
    batched: bool
    batch_size: int | None
    drop_last: bool

    @property
    def streams(self) -> bool:
        return isinstance(self.dataset, IterableDataset)

    def fetch(self, indices: Any) -> Any:
        """The batch at `indices`, of a dataset that has them."""
        return guarded(self._fetch, indices)

    def stream(self) -> Iterator[Any]:
        """The batches of an iterable dataset. Unlike a generator, this goes on after an error."""
        examples = map(next, itertools.repeat(guarded(iter, self.dataset)))  # needs only __next__

        def group() -> list[Any]:
            found = list(itertools.islice(examples, self.batch_size))
            return [] if self.drop_last and len(found) != self.batch_size else found

        groups = iter(group, []) if self.batched else examples
        return map(guarded, itertools.repeat(self.collate_fn), groups)

    def _fetch(self, indices: Any) -> Any:
        dataset: Any = self.dataset
        if not self.batched:
            return self.collate_fn(dataset[indices])
        while type(dataset) is Subset:
            dataset, indices = dataset.dataset, [dataset.indices[index] for index in indices]
        if hasattr(dataset, "__getitems__"):
            return self.collate_fn(dataset.__getitems__(indices))
        plain = type(dataset) is TensorDataset and self.collate_fn is default_collate
        if plain and all(type(index) is int for index in indices):
            # One gather, not a view for each row.
            return list(dataset[opgrad.tensor(list(indices))])
        return self.collate_fn([dataset[index] for index in indices])
