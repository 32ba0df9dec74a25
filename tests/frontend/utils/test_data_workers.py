"""A loader's worker processes. Most datasets here are local classes, which need `fork`."""

import copy
import multiprocessing
import os
import random
import select
import signal
import subprocess
import sys
import threading
import time
import traceback

import numpy as np
import pytest
import threadpoolctl

import opgrad
from opgrad.utils import data
from opgrad_runtime.arrays import policy, threads

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks")


class Calls(data.Dataset):
    def __init__(self, function, length):
        self.function, self.length = function, length

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return self.function(index)


class Stream(data.IterableDataset):
    def __init__(self, function):
        self.function = function

    def __iter__(self):
        return iter(self.function())


def loader_of(dataset, batch_size=None, num_workers=2, **options):
    options.setdefault("multiprocessing_context", "fork")
    return data.DataLoader(dataset, batch_size, num_workers=num_workers, **options)


@pytest.fixture(autouse=True)
def children():
    """Lists the test's live children, of which it must leave none."""
    before = set(multiprocessing.active_children())
    yield lambda: set(multiprocessing.active_children()) - before
    assert set(multiprocessing.active_children()) <= before


def draws(_):
    return [opgrad.rand((), dtype=opgrad.float64).item(), random.random(), np.random.rand()]


@pytest.mark.parametrize("persistent", [False, True])
def test_random_numbers_differ_by_worker_and_epoch_and_follow_the_seed(persistent, seed):
    def run(slow):
        opgrad.manual_seed(seed)
        dataset = Calls(lambda i: draws(time.sleep(0.02 * (i == slow))), 4)
        loader = loader_of(dataset, persistent_workers=persistent)
        return [number for _ in range(2) for example in loader for number in example]

    numbers = run(slow=0)
    assert len(set(numbers)) == 24
    assert run(slow=1) == numbers


def test_the_usual_seeding_recipe_gives_each_epoch_other_numbers():
    def seed_worker(_):
        np.random.seed(opgrad.initial_seed() % 2**32)

    def run():
        options = {"worker_init_fn": seed_worker, "generator": opgrad.Generator().manual_seed(1)}
        loader = loader_of(Calls(lambda _: np.random.rand(), 2), **options)
        return [*loader, *loader]

    assert len(set(numbers := run())) == 4
    assert run() == numbers


def test_workers_change_neither_the_order_nor_the_parents_numbers(seed):
    def run(workers):
        opgrad.manual_seed(seed)
        loader = loader_of(range(20), 20, workers, shuffle=True, worker_init_fn=opgrad.manual_seed)
        return [(*batch.tolist(), opgrad.rand(()).item()) for _ in range(3) for batch in loader]

    assert len(set(epochs := run(2))) == 3
    assert run(0) == epochs


def test_worker_info():
    def describe(_):
        info = data.get_worker_info()
        return info.id, info.num_workers, info.seed - opgrad.initial_seed(), info.dataset is dataset

    dataset = Calls(describe, 3)
    assert list(loader_of(dataset)) == [[number, 2, 0, True] for number in (0, 1, 0)]
    assert data.get_worker_info() is None


def test_a_lazily_opened_file_is_each_workers_own(tmp_path):
    (tmp_path / "records").write_bytes(bytes(range(32)))
    opened = []

    def record(index):
        if not opened:
            opened.append((tmp_path / "records").open("rb", buffering=0))
        opened[0].seek(index)
        time.sleep(0.001)
        return opened[0].read(1)[0]

    assert opgrad.cat(list(loader_of(Calls(record, 32), 4))).tolist() == list(range(32))


@pytest.mark.filterwarnings("error:each of")
@pytest.mark.parametrize("persistent", [False, True])
@pytest.mark.parametrize(
    ("drop_last", "expected"),
    [(False, [[0, 1], [10, 11], [2], [12, 13], [14]]), (True, [[0, 1], [10, 11], [12, 13]])],
)
def test_each_worker_batches_its_share_of_a_stream(drop_last, expected, persistent):
    def assign(worker):
        data.get_worker_info().dataset.function = lambda: [range(3), range(10, 15)][worker]

    options = {"drop_last": drop_last, "persistent_workers": persistent}
    loader = loader_of(Stream(None), 2, worker_init_fn=assign, **options)
    next(iter(loader))
    assert [[batch.tolist() for batch in loader] for _ in range(2)] == [expected] * 2


def test_a_stream_that_is_not_split_repeats_with_a_warning():
    with pytest.warns(UserWarning, match="each of 2 workers read the whole") as caught:
        assert list(loader_of(Stream(lambda: range(2)))) == [0, 0, 1, 1]
    assert __file__ in [each.filename for each in caught]
    shards = Stream(lambda: range(data.get_worker_info().id, 5, 2))
    assert list(loader_of(shards)) == list(range(5))


def test_an_error_takes_its_batchs_place_and_shows_the_workers_traceback(children):
    def reciprocal(index):
        return 1 / (index - 1)

    batches = iter(loader_of(Calls(reciprocal, 3)))
    assert next(batches) == -1
    with pytest.raises(ZeroDivisionError):
        next(batches)
    assert list(batches) == [1]
    with pytest.raises(ZeroDivisionError) as raised:
        list(loader_of(Calls(reciprocal, 9)))
    assert not children()
    told = "".join(traceback.format_exception(raised.value))
    assert "worker 1" in told and "in reciprocal" in told


def test_what_cannot_travel_is_an_error():
    class Local(Exception):
        pass

    def fail(_):
        raise Local("its message")

    weight = opgrad.ones(1, requires_grad=True)
    for function, error, words in [
        (fail, RuntimeError, "Local: its message"),
        (lambda _: threading.Lock(), TypeError, "pickle"),
        (lambda _: weight * 2, RuntimeError, "history cannot pass"),
    ]:
        with pytest.raises(error, match=words):
            list(loader_of(Calls(function, 2)))
    with pytest.raises(ZeroDivisionError):
        list(loader_of(range(4), worker_init_fn=lambda worker: 1 / worker))


@pytest.mark.parametrize(
    ("fault", "timeout", "words"),
    [
        (lambda: signal.raise_signal(signal.SIGKILL), 0, "worker 1 .* signal 9"),
        (lambda: sys.exit(3), 0, "worker 1 .* status 3"),
        (lambda: time.sleep(60), 0.05, "timed out"),
    ],
)
def test_a_dead_or_silent_worker_is_reported(fault, timeout, words, children):
    dataset = Calls(lambda i: fault() if i else time.sleep(60), 2)
    batches = iter(loader_of(dataset, timeout=timeout))
    with pytest.raises(RuntimeError, match=words):
        next(batches)
    assert not children()
    with pytest.raises(RuntimeError, match="have stopped"):
        next(batches)


def test_workers_fetch_ahead_by_the_prefetch_factor_though_the_pipes_are_full():
    fetched = multiprocessing.get_context("fork").Semaphore(0)
    dataset = Calls(lambda indices: fetched.release() or opgrad.tensor(indices), 0)
    sampler = [np.full(100_000, number) for number in range(9)]
    batches = iter(loader_of(dataset, sampler=sampler, prefetch_factor=3))
    assert all(fetched.acquire(timeout=60) for _ in range(6))
    assert not fetched.acquire(timeout=0.05)
    assert [batch.add_(1)[-1].item() for batch in batches] == list(range(1, 10))


def test_batches_may_come_out_of_order():
    released = multiprocessing.get_context("fork").Event()
    dataset = Calls(lambda i: i if i or released.wait(60) else None, 2)
    batches = iter(loader_of(dataset, in_order=False))
    assert next(batches) == 1
    released.set()
    assert list(batches) == [0]


def test_workers_end_with_the_epoch_or_at_a_break(children):
    loader = loader_of(range(50))
    for _ in loader:
        assert len(children()) == 2
        break
    assert not children()
    first, second = iter(loader), iter(loader)
    assert list(first) == list(second) == list(range(50))
    assert not children()


def test_persistent_workers_last_as_long_as_the_loader(children):
    loader = loader_of(range(9), persistent_workers=True)
    left = iter(loader)
    next(left)
    workers = children()
    assert list(loader) == list(copy.copy(loader)) == list(range(9))
    assert children() == workers
    with pytest.raises(RuntimeError, match="newer iterator"):
        next(left)
    workers.pop().kill()
    with pytest.raises(RuntimeError, match="exited unexpectedly"):
        list(loader)
    assert list(loader) == list(range(9))
    del loader, left
    assert not children()


def test_spawned_workers():
    rows = data.TensorDataset(opgrad.arange(4))
    loader = loader_of(rows, 2, 1, multiprocessing_context=multiprocessing.get_context("spawn"))
    assert [batch.tolist() for (batch,) in loader] == [[0, 1], [2, 3]]
    with pytest.raises(ValueError, match="sporn"):
        loader_of(rows, multiprocessing_context="sporn")
    with pytest.raises(TypeError, match="start method"):
        loader_of(rows, multiprocessing_context=2)


def test_workers_compute_on_one_thread_after_the_parent_has_used_several(monkeypatch):
    def compute(_):
        with policy.forced():
            parts = threads.split(lambda start, stop: stop - start, 8, work=1000)
        product = opgrad.ones(200, 200) @ opgrad.ones(200, 200)
        blas = threadpoolctl.ThreadpoolController().select(user_api="blas").info()
        return [len(parts), max(each["num_threads"] for each in blas), product[0, 0].item()]

    monkeypatch.setattr(threads._pool, "size", 2)
    with threadpoolctl.threadpool_limits(2, user_api="blas"):
        assert compute(0) == [2, 2, 200]
        assert list(loader_of(Calls(compute, 2))) == [[1, 1, 200]] * 2
        assert compute(0) == [2, 2, 200]


@pytest.mark.parametrize("ending", ["Ctrl-C", "kill", "exit"])
def test_workers_do_not_outlive_the_program(ending):
    program = """
import signal, sys, time
from opgrad.utils.data import DataLoader
signal.signal(signal.SIGINT, signal.default_int_handler)
pause = 0 if sys.argv[1] == "exit" else 100
batches = iter(DataLoader([0, 0, pause, pause], None, num_workers=2, collate_fn=time.sleep,
                          multiprocessing_context="fork", persistent_workers=True))
print(next(batches), next(batches), flush=True)
next(batches)
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", program, ending]
    with subprocess.Popen(command, start_new_session=True, **pipes) as job:
        assert job.stdout.readline() == "None None\n"
        if ending == "Ctrl-C":
            os.killpg(job.pid, signal.SIGINT)
        elif ending == "kill":
            job.kill()
        # The workers hold the output open for as long as they live.
        assert select.select([job.stdout], [], [], 60)[0]
        assert job.stdout.read() == ""
        assert job.stderr.read().count("Traceback") == (ending == "Ctrl-C")
