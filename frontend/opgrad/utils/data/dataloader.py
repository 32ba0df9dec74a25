"""Iterating over a dataset in batches."""

from __future__ import annotations

import collections
import itertools
import threading
import types
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Generic

import opgrad
from opgrad.utils.data._collate import default_collate, default_convert
from opgrad.utils.data.dataset import Dataset, Example, IterableDataset, Subset, TensorDataset
from opgrad.utils.data.sampler import BatchSampler, RandomSampler, SequentialSampler
from opgrad_runtime.generators import Generator

__all__ = ["DataLoader", "default_collate", "default_convert", "get_worker_info"]
__dir__ = __all__.copy

_worker = threading.local()


def get_worker_info() -> Any:
    """In a loader's thread, its `id`, `num_workers`, `seed` and `dataset`; elsewhere None."""
    return getattr(_worker, "info", None)


class _Epoch(Iterator[Any]):
    """One pass over a loader. It knows its length, which progress bars ask for."""

    def __init__(self, loader: Sized, batches: Iterator[Any]) -> None:
        self._loader, self._batches = loader, batches

    def __next__(self) -> Any:
        return next(self._batches)

    def __len__(self) -> int:
        return len(self._loader)


class DataLoader(Generic[Example]):
    """Batches of `dataset`, which `sampler` orders and `collate_fn` joins.

    `num_workers` are threads, not processes. They fetch batches ahead, deliver them in order, and
    share one dataset. An `IterableDataset` is always read in the calling thread. The arguments
    about pinned memory, processes and `in_order` are accepted and have no effect.
    """

    def __init__(
        self,
        dataset: Dataset[Example] | Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Any] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        if num_workers < 0 or timeout < 0 or (prefetch_factor or 0) < 0:
            raise ValueError("num_workers, timeout and prefetch_factor must not be negative")
        orders = bool(shuffle) + (sampler is not None) + (batch_sampler is not None)
        if orders > 1:
            raise ValueError("give only one of shuffle, sampler and batch_sampler")
        if batch_sampler is not None:
            if batch_size != 1 or drop_last:
                raise ValueError("batch_sampler leaves no place for batch_size or drop_last")
            batch_size = None
        elif batch_size is None and drop_last:
            raise ValueError("drop_last needs a batch_size")
        if isinstance(dataset, IterableDataset):
            if orders:
                raise ValueError("an IterableDataset sets its own order, and cannot be sampled")
            sampler = dataset
        elif sampler is None:
            source: Any = dataset
            sampler = (
                RandomSampler(source, generator=generator) if shuffle else SequentialSampler(source)
            )
        if batch_size is not None:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        self.dataset, self.batch_size, self.drop_last = dataset, batch_size, drop_last
        self.sampler, self.batch_sampler, self.generator = sampler, batch_sampler, generator
        default = default_convert if batch_sampler is None else default_collate
        self.collate_fn: Callable[[Any], Any] = collate_fn or default
        self.num_workers, self.worker_init_fn, self.timeout = num_workers, worker_init_fn, timeout
        self.prefetch_factor, self.pin_memory = prefetch_factor or 2, pin_memory
        self.persistent_workers = persistent_workers

    @property
    def _order(self) -> Any:
        return self.sampler if self.batch_sampler is None else self.batch_sampler

    def __len__(self) -> int:
        return len(self._order)

    def __iter__(self) -> Iterator[Any]:
        if isinstance(self.dataset, IterableDataset):
            return _Epoch(self, map(self.collate_fn, self._order))
        batches = self._prefetched() if self.num_workers else map(self._fetch, self._order)
        return _Epoch(self, batches)

    def _fetch(self, indices: Any) -> Any:
        dataset: Any = self.dataset
        if self.batch_sampler is None:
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

    def _prefetched(self) -> Iterator[Any]:
        numbers, seed = itertools.count(), opgrad.initial_seed()

        def fetch(indices: Any) -> Any:
            if get_worker_info() is None:
                number = next(numbers)
                _worker.info = types.SimpleNamespace(
                    id=number,
                    num_workers=self.num_workers,
                    seed=seed + number,
                    dataset=self.dataset,
                )
                if self.worker_init_fn is not None:
                    self.worker_init_fn(number)
            return self._fetch(indices)

        pool = ThreadPoolExecutor(self.num_workers, "opgrad-loader")
        pending: collections.deque[Future[Any]] = collections.deque()
        try:
            for indices in self._order:
                pending.append(pool.submit(fetch, indices))
                if len(pending) > self.num_workers * self.prefetch_factor:
                    yield pending.popleft().result(self.timeout or None)
            while pending:
                yield pending.popleft().result(self.timeout or None)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
