"""Iterating over a dataset in batches."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import TYPE_CHECKING, Any, Generic

from opgrad.utils.data._collate import default_collate, default_convert
from opgrad.utils.data._fetching import Fetcher
from opgrad.utils.data._worker_info import get_worker_info
from opgrad.utils.data.dataset import Dataset, Example, IterableDataset
from opgrad.utils.data.sampler import BatchSampler, RandomSampler, SequentialSampler
from opgrad_runtime.base.tracing import untraceable
from opgrad_runtime.tensor.generators import Generator, source_of

if TYPE_CHECKING:
    from opgrad.utils.data._workers import Workers

__all__ = ["DataLoader", "default_collate", "default_convert", "get_worker_info"]
__dir__ = __all__.copy


class _Epoch(Iterator[Any]):
    """One pass over a loader. It knows its length, which progress bars ask for."""

    def __init__(self, loader: Sized, batches: Iterator[Any]) -> None:
        self._loader, self._batches = loader, batches

    def __next__(self) -> Any:
        try:
            return next(self._batches)
        finally:
            del self  # a traceback that is kept must not keep the workers

    def __len__(self) -> int:
        return len(self._loader)


class DataLoader(Generic[Example]):
    """Batches of `dataset`, which `sampler` orders and `collate_fn` joins.

    `num_workers` processes fetch batches ahead, each with its own copy of the dataset and its own
    seed. The arguments about pinned memory are accepted and have no effect.
    """

    _workers: Workers | None = None  # if they are persistent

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
        self.persistent_workers, self.in_order = persistent_workers, in_order
        self.multiprocessing_context = _context(multiprocessing_context)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_workers": None}

    @property
    def _order(self) -> Any:
        return self.sampler if self.batch_sampler is None else self.batch_sampler

    def __len__(self) -> int:
        return len(self._order)

    def __iter__(self) -> Iterator[Any]:
        # Drawn without workers too, so that their number changes no other random number.
        seed = int(source_of(self.generator).integers(2**62))
        batched = self.batch_sampler is not None
        fetcher = Fetcher(self.dataset, self.collate_fn, batched, self.batch_size, self.drop_last)
        if self.num_workers:
            return _Epoch(self, self._prefetched(fetcher, seed))
        batches = fetcher.stream() if fetcher.streams else map(fetcher.fetch, self._order)
        return _Epoch(self, batches)

    def _prefetched(self, fetcher: Fetcher, seed: int) -> Iterator[Any]:
        from opgrad.utils.data._workers import Prefetcher, Workers

        untraceable("it loads data in other processes")
        order = itertools.repeat(None) if fetcher.streams else iter(self._order)
        workers = self._workers
        if workers is None or not workers.running:
            workers = Workers(self, fetcher, seed)
        self._workers = workers if self.persistent_workers else None
        return Prefetcher(self, workers, order)


def _context(given: Any) -> Any:
    if isinstance(given, str):
        import multiprocessing

        return multiprocessing.get_context(given)
    if given is not None and not hasattr(given, "Process"):
        raise TypeError(f"multiprocessing_context is a start method or a context, got {given!r}")
    return given
