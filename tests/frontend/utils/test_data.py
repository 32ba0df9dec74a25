import collections

import numpy as np
import pytest

import opgrad
from opgrad.utils import data

ROWS = data.TensorDataset(opgrad.arange(10), opgrad.arange(20.0).reshape(10, 2))


def indices(loader):
    return [batch[0].tolist() for batch in loader]


@pytest.mark.parametrize("workers", [0, 2])
def test_batches_cover_the_dataset_in_order(workers):
    loader = data.DataLoader(ROWS, batch_size=4, num_workers=workers)
    assert indices(loader) == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9]]
    assert (len(loader), len(data.DataLoader(ROWS, 4, drop_last=True))) == (3, 2)
    assert indices(data.DataLoader(ROWS + ROWS, 8, num_workers=workers))[1] == [8, 9, *range(6)]


def test_shuffling_follows_the_seed(seed):
    loader = data.DataLoader(ROWS, batch_size=10, shuffle=True)
    first, second = indices(loader), indices(loader)
    opgrad.manual_seed(seed)
    assert indices(loader) == first != second
    assert sorted(first[0]) == list(range(10))


def test_splits_are_disjoint_and_complete():
    parts = data.random_split(ROWS, [0.35, 0.65])
    assert [len(part) for part in parts] == [4, 6]
    first, second = (indices(data.DataLoader(part, 10))[0] for part in parts)
    assert sorted(first + second) == list(range(10))
    with pytest.raises(ValueError, match="add up"):
        data.random_split(ROWS, [3, 3])


def test_samplers():
    assert list(data.WeightedRandomSampler([0, 1, 0], 3)) == [1, 1, 1]
    assert sorted(data.SubsetRandomSampler([7, 5])) == [5, 7]
    assert sorted(data.RandomSampler(range(2), num_samples=4)) == [0, 0, 1, 1]
    assert list(data.RandomSampler(range(1), replacement=True, num_samples=2)) == [0, 0]


def test_collating_keeps_the_nesting():
    Pair = collections.namedtuple("Pair", "array name")
    batch = data.default_collate([{"x": 0.5, "pair": Pair(np.ones(3), name)} for name in "ab"])
    assert (batch["x"].dtype, batch["pair"].array.shape) == (opgrad.float64, (2, 3))
    assert batch["pair"].name == ("a", "b")
    with pytest.raises(RuntimeError, match="one length"):
        data.default_collate([[1], [1, 2]])


@pytest.mark.parametrize("workers", [0, 2])
def test_a_stray_stop_iteration_does_not_end_an_epoch(workers):
    def lookup(index):
        return next(key for key in (0, 2, 3) if key == index)

    class Lookup(data.Dataset):
        def __getitem__(self, index):
            return lookup(index)

    class Stream(data.IterableDataset):
        def __iter__(self):
            return iter(range(4))

    for loader in (
        data.DataLoader(Lookup(), sampler=range(4), num_workers=workers),
        data.DataLoader(range(4), None, collate_fn=lookup, num_workers=workers),
        data.DataLoader(Stream(), None, collate_fn=lookup, num_workers=workers),
    ):
        with pytest.raises(RuntimeError, match="raised StopIteration"):
            list(loader)


@pytest.mark.parametrize(("drop_last", "rest"), [(False, [[2]]), (True, [])])
def test_a_stream_is_batched(drop_last, rest):
    class Stream(data.IterableDataset):
        def __iter__(self):
            return ((np.full(2, number),) for number in range(3))

    loader = data.DataLoader(Stream(), 2, drop_last=drop_last)
    assert [batch[:, 0].tolist() for (batch,) in loader] == [[0, 1], *rest]


def test_batches_of_stacked_datasets():
    batches = iter(data.DataLoader(data.StackDataset(x=range(3), y="abc"), 2))
    assert len(batches) == 2
    assert [(each["x"].tolist(), each["y"]) for each in batches] == [
        ([0, 1], ["a", "b"]),
        ([2], ["c"]),
    ]
    with pytest.raises(ValueError, match="one length"):
        data.StackDataset(range(3), range(2))
