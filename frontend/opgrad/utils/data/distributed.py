"""Each rank's share of a data set."""

from __future__ import annotations

from collections.abc import Iterator, Sized

import numpy as np

from opgrad.distributed._group import get_rank, get_world_size
from opgrad.utils.data.sampler import Sampler

__all__ = ["DistributedSampler"]
__dir__ = __all__.copy


class DistributedSampler(Sampler[int]):
    """Gives every rank as many indices, by repeating a few or, with `drop_last`, dropping a few.

    All ranks must have the same `seed`. Call `set_epoch` before each epoch for a new order.
    """

    def __init__(
        self,
        dataset: Sized,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        self.num_replicas = get_world_size() if num_replicas is None else num_replicas
        self.rank = get_rank() if rank is None else rank
        if not 0 <= self.rank < self.num_replicas:
            raise ValueError(f"there is no rank {self.rank} among {self.num_replicas}")
        self.dataset, self.shuffle, self.seed, self.drop_last = dataset, shuffle, seed, drop_last
        self.epoch = 0

    def set_epoch(self, epoch: int) -> None:
        """Choose the shuffle. Every rank must give the same `epoch`."""
        self.epoch = epoch

    def __len__(self) -> int:
        share, left = divmod(len(self.dataset), self.num_replicas)
        return share + bool(left and not self.drop_last)

    def __iter__(self) -> Iterator[int]:
        order = np.arange(len(self.dataset))
        if self.shuffle:
            np.random.default_rng([self.seed % 2**64, self.epoch]).shuffle(order)
        even = np.resize(order, len(self) * self.num_replicas)
        return map(int, even[self.rank :: self.num_replicas])
