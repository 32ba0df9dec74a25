import collections
import errno
import io
import json
import math
import os
import pickle
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import opgrad
from opgrad import nn, optim
from opgrad.utils import data
from opgrad_runtime.dtypes import NAMED

FIXTURE = Path(__file__).parent / "fixtures" / "checkpoint-v1.safetensors"


def saved(obj):
    stream = io.BytesIO()
    opgrad.save(obj, stream)
    return stream.getvalue()


def loaded(contents, **options):
    return opgrad.load(io.BytesIO(contents), **options)


def everything():
    """What the fixture holds. It was written once, and must never be written again."""
    matrix = opgrad.arange(6.0).reshape(2, 3)
    return {
        "dtypes": {name: opgrad.tensor([1, 0]).to(dtype) for name, dtype in NAMED.items()},
        "shared": [matrix, matrix, matrix.detach(), matrix.T, matrix[1]],
        "shapes": [opgrad.tensor(1 + 2j), opgrad.ones(0, 2), opgrad.arange(6)[::2]],
        "sparse": opgrad.sparse_coo_tensor([[2, 0, 2]], [1.0, 2.0, 3.0], (4,)),
        "meta": opgrad.empty(2, 3, device="meta"),
        "leaves": [nn.Parameter(opgrad.ones(1)), opgrad.ones(1, requires_grad=True)],
        "keys": {0: None, "0": True, (1, 2.5): "é", "__metadata__": opgrad.ones(1)},
        "ordered": collections.OrderedDict(b=1, a=(2, [3])),
        "numbers": [math.inf, -math.inf, math.nan, -0.0, 0.1, 1.0, 2**70, 1j, np.float32(0.5)],
        "others": [
            b"\0",
            {1},
            frozenset([2]),
            np.eye(2),
            matrix.shape,
            matrix.dtype,
            matrix.device,
        ],
        "generator": opgrad.Generator().manual_seed(5),
        "__metadata__": opgrad.zeros(1),
    }


@pytest.mark.parametrize(
    "read", [lambda: loaded(saved(everything())), lambda: opgrad.load(FIXTURE)]
)
def test_everything_comes_back(read):
    expected, got = everything(), read()
    draws = [opgrad.rand(3, generator=each.pop("generator")).tolist() for each in (expected, got)]
    assert draws[0] == draws[1]
    assert repr(got) == repr(expected)  # which shows every type, dtype and value
    matrix, same, *aliases = got["shared"]
    assert same is matrix
    matrix[1, 0] = -1
    assert [alias.min().item() for alias in aliases] == [-1, -1, -1]


def test_other_readers_see_a_state_dict_under_its_own_keys(rng):
    weight = rng.normal(size=(2, 3))
    arrays = safetensors.numpy.load(saved({"0.weight": opgrad.tensor(weight).T}))
    np.testing.assert_array_equal(arrays["0.weight"], weight.T)


def test_plain_files_load_and_bfloat16_widens():
    plain = loaded(safetensors.numpy.save({"w": np.arange(2)}))
    assert plain["w"].add_(1).tolist() == [1, 2]
    header = json.dumps({"w": {"dtype": "BF16", "shape": [2], "data_offsets": [0, 4]}}).encode()
    widened = loaded(len(header).to_bytes(8, "little") + header + b"\xc0\x3f\x00\xc0")["w"]
    assert (widened.tolist(), widened.dtype) == ([1.5, -2], opgrad.float32)


@pytest.mark.parametrize("where", ["meta", {"cpu": "meta"}, lambda tensor, _: tensor.to("meta")])
def test_map_location(where):
    assert loaded(saved(opgrad.ones(2)), map_location=where, weights_only=True).is_meta


def test_every_truncation_is_named():
    contents = saved({"w": opgrad.ones(3)})
    for length in range(1, len(contents)):
        with pytest.raises(RuntimeError, match="truncated"):
            loaded(contents[:length])


def test_foreign_files_are_named():
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as opened:
        opened.writestr("model/data.pkl", pickle.dumps({}))
    matrix = opgrad.ones(2, 2)
    good = saved([matrix, matrix[1]])
    causes = {
        b"": "empty",
        b"weight,bias\n1,2\n": "not a safetensors file",
        archive.getvalue(): "PyTorch checkpoint",
        pickle.dumps({"w": 1}, protocol=2): "is a pickle",
        good.replace(b'version":"1"', b'version":"2"'): "format version 2",
        good.replace(b"root", b"toor"): "damaged",
        good.replace(b'offset\\":8', b'offset\\":9'): "outside",
    }
    for contents, cause in causes.items():
        with pytest.raises(RuntimeError, match=cause):
            loaded(contents)


def test_a_failed_save_leaves_the_earlier_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "model.safetensors"
    opgrad.save("earlier", path)
    with pytest.raises(TypeError, match=r"Linear at 'run.model'; save its state_dict"):
        opgrad.save({"run": {"model": nn.Linear(1, 1)}}, path)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        opgrad.save("later", path)
    assert opgrad.load(path) == "earlier"
    assert list(tmp_path.iterdir()) == [path]


# Each stops a child's save at a known point, by a signal that leaves it no time to tidy up.
DEATHS = {
    "halfway through writing": """
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
""",
    "just before renaming": """
sys.addaudithook(lambda event, _: event == "os.rename" and signal.raise_signal(signal.SIGKILL))
""",
}


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize("moment", DEATHS)
def test_a_process_killed_while_saving_leaves_the_earlier_file(moment, tmp_path):
    path = tmp_path / "model.safetensors"
    opgrad.save({"weight": opgrad.arange(5)}, path)
    earlier = path.read_bytes()
    program = f"""
import resource, signal, sys, opgrad
state = opgrad.ones(100_000)
{DEATHS[moment]}
opgrad.save(state, sys.argv[1])
"""
    child = subprocess.run([sys.executable, "-B", "-c", program, path], check=False)
    (draft,) = set(tmp_path.iterdir()) - {path}
    if moment == "halfway through writing":
        assert (child.returncode, draft.stat().st_size) == (-signal.SIGXFSZ, 200_000)
    else:
        assert (child.returncode, len(opgrad.load(draft))) == (-signal.SIGKILL, 100_000)
    assert path.read_bytes() == earlier
    opgrad.save("later", path)
    assert opgrad.load(path) == "later"


def test_saving_keeps_links_and_permissions(tmp_path):
    path, link = tmp_path / "real", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    opgrad.save(1, str(link))
    assert (opgrad.load(path), path.stat().st_mode & 0o777) == (1, 0o600)


@pytest.mark.parametrize(
    "make_optimizer",
    [
        lambda params: optim.AdamW(params, amsgrad=True),
        lambda params: optim.SGD(params, lr=0.05, momentum=0.9),
        lambda params: optim.RMSprop(params, centered=True),
        optim.Adagrad,
        optim.Adadelta,
        optim.Adamax,
        optim.NAdam,
        optim.RAdam,
        optim.Rprop,
        lambda params: optim.LBFGS(params, lr=0.01, max_iter=2),
    ],
)
def test_resumed_training_repeats_the_uninterrupted_run(make_optimizer, tmp_path):
    examples = data.TensorDataset(opgrad.randn(12, 3), opgrad.randn(12, 1))
    loader, path = data.DataLoader(examples, 4, shuffle=True), tmp_path / "checkpoint"

    def build():
        model = nn.Sequential(nn.Linear(3, 5), nn.Dropout(0.2), nn.Tanh(), nn.Linear(5, 1))
        optimizer = make_optimizer(model.parameters())
        return model, optimizer, optim.lr_scheduler.CosineAnnealingLR(optimizer, 10)

    def train(model, optimizer, scheduler):
        def closure():
            optimizer.zero_grad()
            loss = (model(inputs) - targets).square().mean()
            loss.backward()
            return loss

        for _ in range(2):
            for inputs, targets in loader:  # noqa: B007
                optimizer.step(closure)
            scheduler.step()
        return [param.tolist() for param in model.parameters()]

    run = build()
    halfway = train(*run)
    opgrad.save([[part.state_dict() for part in run], opgrad.get_rng_state()], path)
    uninterrupted = train(*run)
    resumed, (states, rng_state) = build(), opgrad.load(path)
    for part, state in zip(resumed, states, strict=True):
        part.load_state_dict(state)
    opgrad.set_rng_state(rng_state)
    assert train(*resumed) == uninterrupted != halfway
