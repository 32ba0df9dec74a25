"""The names that exist for programs written for PyTorch."""

import copy
import importlib
import io
import pickle
import subprocess
import sys
import threading

import pytest

import opgrad
from opgrad import nn
from opgrad._compat import Version
from opgrad._compat.names import ADDED, MODULES


@pytest.mark.parametrize("path", [*ADDED, *MODULES])
def test_every_name_can_be_imported_and_reached(path):
    module = importlib.import_module(f"opgrad.{path}".rstrip("."))
    reached = opgrad
    for part in filter(None, path.split(".")):
        reached = getattr(reached, part)
    assert reached is module
    names = {*(ADDED | MODULES)[path], *module.__all__} - {"*"}
    assert [name for name in names if not hasattr(module, name)] == []
    assert not hasattr(module, "__nothing__" if path == "ops" else "nothing")


def test_importing_opgrad_loads_none_of_them():
    source = "import sys, opgrad; print([x for x in sys.modules if 'opgrad._compat.' in x])"
    assert subprocess.check_output([sys.executable, "-c", source], text=True) == "[]\n"


def test_versions_are_ordered_by_number():
    version = Version("2.13.0+local")
    assert "2.8" < version <= (2, 13) < Version("10")
    assert version == (2, 13) and version != "2.1" and version in {"2.13.0+local"}
    file = io.BytesIO()
    opgrad.save(opgrad.__version__, file)
    assert opgrad.load(io.BytesIO(file.getvalue())) == opgrad.__version__ >= (0, 1)


def test_scripting_is_off():
    jit, model = opgrad.jit, nn.Identity()
    assert jit.script(model) is jit.trace(model, opgrad.ones(1)) is model
    assert jit.ignore(len) is jit.ignore(drop=True)(len) is len
    assert jit.wait(jit.fork(divmod, 7, 2)) == (3, 1) and not jit.is_scripting()
    assert jit.isinstance({"a": [1, None]}, dict[str, list[int | None]])
    assert not jit.isinstance((1, "a"), tuple[int, int])


def test_mixed_precision_that_is_off_changes_nothing():
    weight = nn.Parameter(opgrad.tensor(1.0))
    scaler, optimizer = opgrad.cuda.amp.GradScaler(enabled=False), opgrad.optim.SGD([weight], 0.25)
    with opgrad.autocast("cpu", opgrad.bfloat16, enabled=False):
        scaler.scale(weight * weight).backward()
    scaler.step(optimizer)
    assert weight.item() == 0.5
    with pytest.warns(UserWarning, match="no mps device"):
        opgrad.amp.autocast("mps")


REFUSED = {
    "zeros": lambda: opgrad.zeros(2, dtype=opgrad.bfloat16),
    "tensor": lambda: opgrad.tensor([1.0], dtype=opgrad.bfloat16),
    "to": lambda: opgrad.ones(2).to(opgrad.bfloat16),
    "sum": lambda: opgrad.ones(2).sum(dtype=opgrad.bfloat16),
    "meta": lambda: opgrad.empty(2, dtype=opgrad.bfloat16, device="meta"),
    "default": lambda: opgrad.set_default_dtype(opgrad.bfloat16),
    "module": lambda: nn.Linear(1, 1).to(opgrad.bfloat16),
    "method": lambda: nn.Linear(1, 1).bfloat16(),
    "autocast": lambda: opgrad.autocast("cpu"),
    "scaler": lambda: opgrad.amp.GradScaler("cpu"),
    "share": lambda: nn.Linear(1, 1).share_memory(),
    "onnx": lambda: opgrad.onnx.export(nn.Identity(), (), "file"),
    "jit": lambda: opgrad.jit.save(nn.Identity(), "file"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_opgrad_cannot_do_is_refused(name):
    with pytest.raises(NotImplementedError, match=r"opgrad (has no|cannot)"):
        REFUSED[name]()


def test_an_absent_dtype_can_be_mentioned():
    dtype = opgrad.bfloat16
    assert isinstance(dtype, opgrad.dtype) and dtype.is_floating_point
    assert pickle.loads(pickle.dumps(dtype)) is copy.deepcopy(dtype) is dtype


def test_pythons_types_have_limits():
    assert opgrad.finfo(float) == opgrad.finfo(opgrad.float64)
    assert opgrad.iinfo(int).max == 2**63 - 1


def test_the_default_device_reaches_factories_in_its_thread():
    x, elsewhere = opgrad.ones(2), []
    with opgrad.device("meta"):
        made = [opgrad.zeros(2), opgrad.randn(2), opgrad.arange(3), opgrad.tensor([1.0])]
        assert all(each.is_meta for each in [*made, nn.Linear(2, 2).weight])
        assert all(each.is_cpu for each in [x * 2, x.new_ones(1), opgrad.eye(2, device="cpu")])
        with opgrad.device("cpu"):
            assert opgrad.ones(1).is_cpu
        assert opgrad.get_default_device().type == "meta"
        thread = threading.Thread(target=lambda: elsewhere.append(opgrad.ones(1).is_cpu))
        thread.start()
        thread.join()
        opgrad.set_default_device(None)
        assert opgrad.ones(1).is_cpu
    assert elsewhere == [True] and opgrad.ones(1).is_cpu


def test_axis_stands_for_a_required_dim():
    x, index = opgrad.arange(6.0).view(2, 3), opgrad.tensor([[1], [0]])
    assert x.cumsum(axis=1).equal(x.cumsum(1)) and x.unsqueeze(axis=0).shape == (1, 2, 3)
    assert x.gather(axis=1, index=index).tolist() == [[1], [3]]
    assert opgrad.max(x, axis=0, keepdims=True).values.tolist() == [[3, 4, 5]]
    assert opgrad.max(x).item() == 5 and opgrad.max(x, x).equal(x)
    for call, word in [(x.cumsum, "dim"), (lambda: x.gather(axis=1), "index")]:
        with pytest.raises(TypeError, match=f"missing the argument `{word}`"):
            call()
    with pytest.raises(TypeError, match="no signature"):
        x.max(keepdim=True)


def test_as_strided_is_a_view_of_the_whole_block():
    x = opgrad.arange(6.0)
    x[2:].as_strided((2, 1), (2, 5)).zero_()
    assert x.tolist() == [0, 1, 0, 3, 0, 5]
    assert x[:2].as_strided((2,), (2,), 3).tolist() == [3, 5]
    with pytest.raises(RuntimeError, match="read-only"):
        x.as_strided((2, 2), (1, 1)).zero_()
    with pytest.raises(RuntimeError, match="contiguous"):
        x.view(2, 3).T.detach().as_strided((2,), (1,))


def test_resize_keeps_the_first_elements():
    x = opgrad.arange(6.0)
    part = x[1:3]
    assert part.resize_(2, 2).tolist() == [[1, 2], [3, 4]]
    part.zero_()
    assert x.resize_as_(opgrad.ones(7)).tolist() == [0, 0, 0, 0, 0, 5, 0]
    assert len(x.storage()) == 7 and x.untyped_storage().nbytes() == 28
    with pytest.raises(RuntimeError, match="requires grad"):
        x.requires_grad_().resize_(2)


class Put(opgrad.autograd.Function):
    @staticmethod
    def forward(ctx, table, value, column):
        ctx.column = column
        table.data[:, column] = value
        return table

    @staticmethod
    def backward(ctx, grad):
        return grad, grad[:, ctx.column], None


@pytest.mark.parametrize("column", [0, 1])
def test_a_write_through_data_spoils_only_the_values_that_it_covers(column):
    x = opgrad.tensor([2.0, 3.0], requires_grad=True)
    table = Put.apply(opgrad.zeros(2, 2), x, 0)
    loss = Put.apply(table, table[:, 0] ** 2, column)[:, column].sum()
    if column == 0:
        with pytest.raises(RuntimeError, match=r"in.place|written|modified"):
            loss.backward()
    else:
        assert opgrad.autograd.grad(loss, x)[0].tolist() == [4, 6]


@pytest.mark.parametrize("order", [1, -1])
def test_a_write_through_data_hides_no_other_write(order):
    y = opgrad.ones(2, requires_grad=True) * 2
    loss = y[0] ** 2
    for part in [y.data[1], y.detach()[0]][::order]:
        part.zero_()
    with pytest.raises(RuntimeError, match=r"in.place|written|modified"):
        loss.backward()


def test_data_parallel_calls_its_module_and_prefixes_its_state():
    model, x = nn.Linear(2, 1), opgrad.ones(3, 2)
    assert nn.DataParallel(model)(x).equal(model(x.to(model.weight.device)))
    assert list(nn.DataParallel(model).state_dict()) == ["module.weight", "module.bias"]


def test_frombuffer_shares_the_buffer():
    buffer = bytearray([1, 2, 3, 4])
    opgrad.frombuffer(buffer, dtype=opgrad.uint8, offset=1, count=2).add_(5)
    assert list(buffer) == [1, 7, 8, 4]


def test_built_in_layers_are_instances_of_pytorchs_private_bases():
    loss, conv = nn.modules.loss, nn.modules.conv
    assert isinstance(nn.MSELoss(), loss._Loss) and isinstance(nn.NLLLoss(), loss._WeightedLoss)
    assert not isinstance(nn.MSELoss(), loss._WeightedLoss | conv._ConvNd)
    assert isinstance(nn.ConvTranspose1d(1, 1, 1), conv._ConvNd)
    assert loss._WeightedLoss(None, False).reduction == "sum"


def test_sobol_points_continue():
    engine = opgrad.quasirandom.SobolEngine(2)
    assert engine.draw(2).tolist() == [[0, 0], [0.5, 0.5]]
    assert engine.draw().tolist() == [[0.75, 0.25]]


def test_the_old_sparse_constructor_serves_spmm():
    matrix = opgrad.sparse.FloatTensor(opgrad.tensor([[0], [1]]), opgrad.tensor([3.0]), (1, 2))
    assert isinstance(matrix, opgrad.sparse.FloatTensor)
    assert opgrad.spmm(matrix, opgrad.tensor([[1.0], [2.0]])).tolist() == [[6]]
