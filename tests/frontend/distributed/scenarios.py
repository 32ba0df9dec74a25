"""What test_ranks.py runs under mpiexec: `scenarios.py SEED FOLDER [FAILURE]`."""

import copy
import json
import sys
import traceback
from pathlib import Path

import numpy as np
import pytest

import opgrad
import opgrad.distributed as dist
from opgrad import func, nn
from opgrad.distributed import functional as collective
from opgrad.nn.parallel import DistributedDataParallel
from opgrad.testing import assert_close
from opgrad.utils.data import DataLoader, DistributedSampler, TensorDataset
from opgrad_runtime.kernels.distributed import collectives

SCENARIOS = {}


def scenario(function):
    SCENARIOS[function.__name__] = function


def same_everywhere(*shape):
    return opgrad.randn(*shape, dtype=opgrad.float64)


def network():
    return nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 2)).double()


def assert_same_grads(ours, expected):
    for a, b in zip(ours.parameters(), expected.parameters(), strict=True):
        assert (a.grad is None) == (b.grad is None)
        if a.grad is not None:
            assert_close(a.grad, b.grad)


# Each collective, and the same map in one process, from all ranks' inputs to all their results.
MAPS = [
    (collective.all_reduce, lambda xs: xs.sum(0).expand_as(xs)),
    (lambda x: collective.all_reduce(x, "avg"), lambda xs: xs.mean(0).expand_as(xs)),
    (lambda x: collective.all_reduce(x, "max"), lambda xs: xs.amax(0).expand_as(xs)),
    (lambda x: collective.all_reduce(x, "product"), lambda xs: xs.prod(0).expand_as(xs)),
    (lambda x: collective.broadcast(x, 1), lambda xs: xs[1].expand_as(xs)),
    (collective.all_gather, lambda xs: xs.expand(len(xs), *xs.shape)),
    (collective.reduce_scatter, lambda xs: xs.sum(0)),
    (lambda x: collective.reduce_scatter(x, "min"), lambda xs: xs.amin(0)),
]


@scenario
def collectives_have_every_derivative(rank, size):
    def modes(function, x, direction, weight, batch):
        def loss(x):
            return (function(x.sin()) * weight).square().sum()

        leaf = x.clone().requires_grad_()
        loss(leaf).backward()
        return [
            function(x),
            leaf.grad,
            func.jvp(function, (x,), (direction,))[1],
            func.jvp(func.grad(loss), (x,), (direction,))[1],
            func.grad(lambda x: (func.grad(loss)(x) * direction).sum())(x),
            func.vmap(function, -1, -1)(batch),
            func.vmap(func.grad(loss), -1, -1)(batch),
        ]

    for local, whole in MAPS:
        xs, directions = same_everywhere(2, size, 5, size).mT
        given = xs, directions, same_everywhere(*whole(xs).shape), same_everywhere(*xs.shape, 4)
        expected = [each[rank] for each in modes(whole, *given)]
        assert_close(modes(local, *(each[rank] for each in given)), expected)
        assert local(xs[rank].to("meta")).shape == expected[0].shape


@scenario
def every_dtype_and_odd_shapes_travel(rank, size):
    for name in ("bool", "uint8", "int8", "int16", "int32", "int64", "float16", "complex64"):
        for shape in ((), (0, 2), (3,)):
            arrays = (np.arange(size * size * np.prod(shape, dtype=int)) % 5).astype(name)
            arrays = arrays.reshape(size, size, *shape)
            own, total = opgrad.tensor(arrays[rank]), opgrad.tensor(arrays.sum(0, dtype=name))
            assert_close(collective.all_reduce(own[0]), total[0])
            assert_close(collective.reduce_scatter(own), total[rank])
            assert_close(collective.all_gather(own[0]), opgrad.tensor(arrays[:, 0]))
            assert_close(collective.broadcast(own[0], 1), opgrad.tensor(arrays[1, 0]))
    assert collective.all_reduce(opgrad.tensor(np.nan if rank else 0.0), "max").isnan()
    assert collective.all_reduce(opgrad.tensor(1 << rank), dist.ReduceOp.BOR) == 2**size - 1


@scenario
def in_place_forms_write_their_results(rank, size):
    xs = same_everywhere(size, size, 3)
    for write, expected in [
        (dist.all_reduce, xs.sum(0)),
        (lambda x: dist.all_reduce(x, dist.ReduceOp.MIN, async_op=True).wait(), xs.amin(0)),
        (lambda x: dist.broadcast(x, 1), xs[1]),
        (lambda x: dist.reduce(x, 1), xs.sum(0) if rank == 1 else xs[rank]),
        (lambda x: dist.all_gather(list(x.detach()), xs[rank, 0]), xs[:, 0]),
        (lambda x: dist.all_gather_into_tensor(x, xs[rank, :1]), xs[:, 0]),
        (lambda x: dist.reduce_scatter(x, [xs[rank] * r for r in range(size)]), xs.sum(0) * rank),
        (lambda x: dist.reduce_scatter_tensor(x, xs * rank), xs[rank] * sum(range(size))),
    ]:
        write(parameter := nn.Parameter(xs[rank].clone()))
        assert_close(parameter, expected)
        assert parameter.is_leaf
    leaf = xs[rank].clone().requires_grad_()
    dist.all_reduce(doubled := leaf * 2)
    doubled.sum().backward()
    assert_close(leaf.grad, opgrad.full_like(leaf, 2 * size))
    with pytest.raises(RuntimeError, match="does not fit"):
        dist.all_gather(list(opgrad.zeros(size, 3)), opgrad.zeros(1))
    dist.all_gather_object(objects := [None] * size, {"rank": rank})
    assert objects == [{"rank": each} for each in range(size)]
    dist.broadcast_object_list(objects := [rank], 1)
    assert objects == [1]


@scenario
def ranks_out_of_step_all_raise_and_recover(rank, size):
    x = opgrad.ones(2, 3)
    for first, others, told in [
        (lambda: dist.all_reduce(x), lambda: dist.broadcast(x, 0), "broadcast from rank 0"),
        (lambda: dist.all_reduce(x), lambda: dist.all_reduce(x.T), r"float32 \(3, 2\)"),
        (lambda: dist.all_reduce(x), lambda: dist.all_reduce(x.int()), "int32"),
        (lambda: dist.all_reduce(x), lambda: dist.all_reduce(x, "avg"), "avg"),
        (lambda: dist.all_reduce(x, "min"), lambda: dist.all_reduce(x, "max"), "max"),
        (lambda: dist.broadcast(x, 0), lambda: dist.broadcast(x, 1), "from rank 1"),
        (lambda: dist.all_reduce(x), dist.barrier, "barrier"),
    ]:
        with pytest.raises(RuntimeError, match=f"out of step .*rank 0: .*rank 1.*{told}"):
            (others if rank else first)()
    assert_close(collective.all_reduce(x), opgrad.full((2, 3), float(size)))


@scenario
def training_reaches_the_weights_of_one_process(rank, size):
    def train(model, loader):
        optimizer = opgrad.optim.Adam(model.parameters(), lr=0.05)
        for epoch in range(3):
            loader.sampler.set_epoch(epoch)
            for inputs, targets in loader:
                optimizer.zero_grad(set_to_none=epoch != 1)
                nn.functional.mse_loss(model(inputs), targets).backward()
                optimizer.step()

    data = TensorDataset(same_everywhere(12 * size, 4), same_everywhere(12 * size, 2))
    starts = [network() for _ in range(size)]
    alone, before = copy.deepcopy(starts[0]), starts[0][0].weight.detach().clone()
    train(alone, DataLoader(data, 4 * size, sampler=DistributedSampler(data, 1, 0)))
    shared = DistributedDataParallel(starts[rank], bucket_cap_mb=200 / 2**20)
    train(shared, DataLoader(data, 4, sampler=DistributedSampler(data)))
    assert_close(shared.module.state_dict(), alone.state_dict(), rtol=0, atol=1e-12)
    assert (alone[0].weight - before).abs().max() > 0.05
    everyones = collective.all_gather(shared.module[0].weight)
    assert opgrad.equal(everyones[0], everyones[-1])


@scenario
def no_sync_defers_the_average(rank, size):
    alone, inputs = network(), same_everywhere(2, size, 3, 4)
    shared, local = DistributedDataParallel(copy.deepcopy(alone)), copy.deepcopy(alone)
    with shared.no_sync():
        shared(inputs[0, rank]).sum().backward()
    local(inputs[0, rank]).sum().backward()
    assert_same_grads(shared, local)
    shared(inputs[1, rank]).sum().backward()
    (alone(inputs).sum() / size).backward()
    assert_same_grads(shared, alone)


@scenario
def passes_may_interleave_and_differentiate_twice(rank, size):
    def run(model, inputs, scale):
        inputs = inputs.clone().requires_grad_()
        first, second = model(inputs).sum(), model(2 * inputs).sum()
        [slope] = opgrad.autograd.grad(first, inputs, create_graph=True)
        (slope.square().sum() * scale).backward()
        (second * scale).backward()

    alone, inputs = network(), same_everywhere(size, 3, 4)
    shared = DistributedDataParallel(copy.deepcopy(alone))
    run(shared, inputs[rank], 1)
    run(alone, inputs, 1 / size)
    assert_same_grads(shared, alone)
    if rank == 0:  # the bare module talks to nobody
        shared.module(inputs).sum().backward()


class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([nn.Linear(4, 1), nn.Linear(4, 1).double(), nn.Linear(4, 1)])
        self.layers[0].bias.requires_grad_(False)

    def forward(self, x, branch):
        layer = self.layers[branch]
        return {"loss": layer(x.to(layer.weight.dtype)).sum()}


@scenario
def unused_parameters_count_as_zero_or_stay_none(rank, size):
    alone, inputs = Branches(), same_everywhere(size, 4)
    shared = DistributedDataParallel(copy.deepcopy(alone))
    shared(inputs[rank], branch=rank % 2)["loss"].backward()
    for each in range(size):
        (alone(inputs[each], each % 2)["loss"] / size).backward()
    assert_same_grads(shared, alone)
    assert shared.module.layers[2].weight.grad is None


@scenario
def buffers_follow_the_first_rank(rank, size):
    inputs = opgrad.randn(size, 6, 3)
    for follows in (True, False):
        shared = DistributedDataParallel(nn.BatchNorm1d(3), broadcast_buffers=follows)
        shared(inputs[rank]).sum().backward()
        shared.eval()(inputs[0])
        assert_close(shared.module.running_mean, 0.1 * inputs[0 if follows else rank].mean(0))


@scenario
def different_modules_are_named_at_the_start(rank, size):
    model = nn.Sequential(nn.Linear(4, 3), nn.Linear(3, 2 + (rank == 1), bias=False))
    with pytest.raises(RuntimeError, match=r"`1.weight` .*\(2, 3\).*\(3, 3\).* rank 1$") as raised:
        DistributedDataParallel(model)
    assert "0.weight" not in str(raised.value)


@scenario
def compiled_functions_still_communicate(rank, size):
    compiled = opgrad.compile(lambda x: collective.all_reduce(x * 2).sin())
    with pytest.warns(UserWarning, match="has effects"):
        compiled(opgrad.zeros(3))
    for xs in opgrad.randn(2, size, 3):
        assert_close(compiled(xs[rank]), (2 * xs.sum(0)).sin())


@scenario
def averages_neither_overflow_nor_underflow(rank, size):
    extremes = {opgrad.float16: [40000, 2**-24], opgrad.float32: [3e38], opgrad.int8: [120]}
    for dtype, values in (extremes | {opgrad.bool: [True]}).items():
        x = opgrad.tensor(values, dtype=dtype)
        assert_close(collective.all_reduce(x, "avg"), x / 1, rtol=1e-6, atol=0)
        assert_close(collective.reduce_scatter(x.expand(size, -1), "avg"), x / 1, rtol=1e-6, atol=0)
    model = DistributedDataParallel(nn.Linear(1, 1).half())
    model(opgrad.full((1, 1), 40000.0).half()).sum().backward()
    assert model.module.weight.grad.item() == 40000


@scenario
def large_tensors_travel_in_pieces(rank, size):
    real, sizes = collectives.world.communicator, {}

    class Measured:
        def __getattr__(self, name):
            def call(*buffers, **options):
                arrays = [each.nbytes for each in buffers if isinstance(each, np.ndarray)]
                sizes[name] = max([sizes.get(name, 0), *arrays])
                return getattr(real, name)(*buffers, **options)

            return call if name[0].isupper() else getattr(real, name)

    xs = same_everywhere(size, size, 7, 5)
    x = xs[rank].requires_grad_()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(collectives, "_LARGEST_MESSAGE", 100)
        patch.setattr(collectives.world, "communicator", Measured())
        assert_close(collective.all_reduce(x), xs.sum(0))
        assert_close(collective.all_gather(x), xs)
        assert_close(collective.reduce_scatter(x), xs.sum(0)[rank])
        assert_close(shared := collective.broadcast(x, 1), xs[1])
        assert_close(opgrad.autograd.grad(shared, x, xs[rank])[0], xs.sum(0) * (rank == 1))
    assert len(sizes) == 5
    assert all(0 < largest <= 100 for largest in sizes.values()), sizes


@scenario
def a_rank_can_have_loader_workers(rank, size):
    loader = DataLoader(range(4), 2, num_workers=2, collate_fn=lambda _: dist.get_rank())
    for seen in loader:
        assert collective.all_gather(opgrad.tensor(seen)).tolist() == list(range(size))


def fail(how):
    if dist.get_rank() == 1:
        if how == "raises":
            raise KeyError("a fault on one rank")
        sys.exit(0)
    dist.all_reduce(opgrad.ones(3))


def main(seed, folder, failure=None):
    if failure == "forgets":
        collective.all_reduce(opgrad.ones(3))
    dist.init_process_group()
    if failure:
        fail(failure)
    outcomes = {}
    for name, run in SCENARIOS.items():
        opgrad.manual_seed(int(seed))
        try:
            run(dist.get_rank(), dist.get_world_size())
            outcomes[name] = "passed"
        except (Exception, pytest.fail.Exception):
            outcomes[name] = traceback.format_exc()
        Path(folder, f"{dist.get_rank()}.json").write_text(json.dumps(outcomes))
        dist.destroy_process_group()  # which brings ranks that a failure parted back in step
        dist.init_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
