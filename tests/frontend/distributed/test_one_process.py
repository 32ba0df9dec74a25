import subprocess
import sys

import pytest

import opgrad
import opgrad.distributed as dist
from opgrad.utils.data import DistributedSampler


def test_without_mpi4py_collectives_see_one_rank_and_joining_says_what_to_install():
    code = """
import sys
sys.modules["mpi4py"] = None
import opgrad
print(opgrad.distributed.functional.all_gather(opgrad.ones(2)).tolist())
opgrad.distributed.init_process_group()
"""
    job = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert job.stdout == "[[1.0, 1.0]]\n"
    assert "pip install 'opgrad[mpi]'" in job.stderr


@pytest.mark.parametrize(
    "call",
    [
        dist.get_rank,
        dist.barrier,
        lambda: dist.all_reduce(opgrad.ones(1)),
        lambda: dist.DistributedDataParallel(opgrad.nn.Linear(1, 1)),
        lambda: DistributedSampler(range(3)),
    ],
)
def test_the_group_must_be_joined_first(call):
    with pytest.raises(ValueError, match="init_process_group"):
        call()


def test_other_backends_and_groups_are_refused():
    with pytest.raises(ValueError, match="the only backend is 'mpi'"):
        dist.init_process_group("nccl")
    with pytest.raises(NotImplementedError, match="one group"):
        dist.get_rank(group="other")


def test_an_operator_with_effects_is_not_traced_even_if_its_result_is_unused():
    def function(x):
        dist.functional.broadcast(x)
        return x + 1

    with pytest.raises(RuntimeError, match="broadcast has effects"):
        opgrad.compile(function, fullgraph=True)(opgrad.ones(2))


@pytest.mark.parametrize(
    ("count", "drop_last", "share", "distinct"),
    [(9, False, 3, 9), (10, False, 4, 10), (10, True, 3, 9), (1, False, 1, 1), (0, False, 0, 0)],
)
def test_samplers_share_the_data_evenly(count, drop_last, share, distinct, seed):
    samplers = [DistributedSampler(range(count), 3, r, True, seed, drop_last) for r in range(3)]
    assert {len(each) for each in samplers} == {len(list(each)) for each in samplers} == {share}
    assert len({index for each in samplers for index in each}) == distinct


def test_a_samplers_order_changes_with_the_epoch_alone(seed):
    sampler = DistributedSampler(range(50), 2, 1, seed=seed)
    first = list(sampler)
    assert list(sampler) == first
    sampler.set_epoch(1)
    assert list(sampler) != first
    assert list(DistributedSampler(range(5), 2, 1, shuffle=False)) == [1, 3, 0]
    with pytest.raises(ValueError, match="no rank 2 among 2"):
        DistributedSampler(range(5), 2, 2)
