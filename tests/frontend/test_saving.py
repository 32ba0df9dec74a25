import collections
import copy
import errno
import io
import json
import math
import os
import pickle
import signal
import subprocess
import sys
import tracemalloc
import types
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import opgrad
from opgrad import nn, optim
from opgrad.utils import data
from opgrad_runtime.base.dtypes import NAMED

FIXTURES = Path(__file__).parents[1] / "fixtures"


def saved(obj):
    stream = io.BytesIO()
    opgrad.save(obj, stream)
    return stream.getvalue()


def loaded(contents, **options):
    return opgrad.load(io.BytesIO(contents), **options)


def everything():
    """What the checkpoint fixtures hold. Each was written once, and must never be again."""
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


@pytest.mark.parametrize("version", [None, 1, 2])
def test_everything_comes_back(version):
    fixture = FIXTURES / f"checkpoint-v{version}.safetensors"
    expected, got = everything(), loaded(fixture.read_bytes() if version else saved(everything()))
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
        opened.writestr("weights.npy", b"")
    matrix = opgrad.ones(2, 2)
    good = saved([matrix, matrix[1]])
    unsummed = good.replace(b'version":"2"', b'version":"1"').replace(b"opgrad.crc", b"others.crc")
    causes = {
        b"": "empty",
        b"weight,bias\n1,2\n": "not a safetensors file",
        archive.getvalue(): "zip archive",
        pickle.dumps({"w": 1}, protocol=2): "is a pickle",
        b"version https://git-lfs.github.com/spec/v1": "Git LFS",
        good + b"\n": "goes on after",
        unsummed.replace(b'version":"1"', b'version":"3"'): "format version 3",
        unsummed.replace(b"root", b"toor"): "damaged",
        unsummed.replace(b'offset\\":8', b'offset\\":9'): "outside",
    }
    for contents, cause in causes.items():
        with pytest.raises(RuntimeError, match=cause):
            loaded(contents)


def test_every_flipped_bit_is_noticed():
    contents = saved({"w": opgrad.full((2, 1), 2.0), "n": opgrad.arange(2).int(), "epoch": 3})
    for position in range(len(contents)):
        for bit in range(8):
            damaged = bytearray(contents)
            damaged[position] ^= 1 << bit
            with pytest.raises(RuntimeError, match="cannot load"):
                loaded(damaged)


@pytest.mark.parametrize("change", [(b"[2,3]", b"[3,2]"), (b"F32", b"I32"), (b'"a":', b'"c":')])
def test_a_header_that_is_valid_but_changed_is_noticed(change):
    with pytest.raises(RuntimeError, match="checksum does not match"):
        loaded(saved({"a": opgrad.ones(2, 3)}).replace(*change))


def test_the_checksum_is_as_documented_and_survives_another_writer(tmp_path):
    opgrad.save({"b": opgrad.ones(2), "a": opgrad.arange(3)}, path := tmp_path / "file")
    arrays = safetensors.numpy.load_file(path)
    with safetensors.safe_open(path, "np") as opened:
        metadata = opened.metadata()
    assert loaded(safetensors.numpy.save(arrays, metadata | {"by": "me"}))["b"].tolist() == [1, 1]
    checksum = metadata.pop("opgrad.crc32")
    table = {"a": ["I64", [3], zlib.crc32(arrays["a"])], "b": ["F32", [2], zlib.crc32(arrays["b"])]}
    text = json.dumps([metadata, table], sort_keys=True, separators=(",", ":"))
    assert int(checksum, 16) == zlib.crc32(text.encode())


def test_a_file_without_tensors():
    """The fixture was written through safetensors 0.4.3, so its header is not valid JSON."""
    state = {"epoch": 3, "betas": (0.9, 0.99)}
    assert safetensors.numpy.load(saved(state)) == {}
    assert loaded(saved(state)) == opgrad.load(FIXTURES / "no-tensor-v1.safetensors") == state


@pytest.mark.parametrize(
    "views",
    [
        lambda x: [x[:2], x[1:]],
        lambda x: [x[:2], x[2:], x[1:3], x[0, 1:]],
        lambda x: [x.T, x[1], x.T.detach()],
        lambda x: [x[:, :3], x[1:, 2:].T, x[::2, ::2]],
        lambda x: [x[0, :3].expand(2, 3), x[0, 1:]],
        lambda x: [opgrad.view_as_complex(x.reshape(8, 2))[1:], x[0, 1:]],
        lambda x: [x[1:], opgrad.from_numpy(x.numpy().view(np.uint8)[0:2, 3:])],
        lambda x: [x[1:], opgrad.from_numpy(x.numpy()[2::-1])],
    ],
)
def test_overlapping_views_stay_shared(views):
    originals = views(opgrad.arange(16.0).reshape(4, 4))
    copies = copy.deepcopy(loaded(saved(originals)))
    for number in range(len(originals)):
        assert [each.tolist() for each in copies] == [each.tolist() for each in originals]
        for tensors in (originals, copies):
            tensors[number].numpy()[...] = 20 + number
    assert [each.tolist() for each in copies] == [each.tolist() for each in originals]


def test_views_that_only_interleave_load_as_small_tensors():
    columns = loaded(saved(opgrad.ones(3, 100).unbind(1)[:2]))
    assert all(each.is_contiguous() for each in columns)


def test_overlapping_views_in_files_of_each_version_and_for_other_readers():
    first, second = (opgrad.load(FIXTURES / f"overlapping-v{n}.safetensors") for n in (1, 2))
    expected = {"left": [0, 1, 2], "right": [1, 2, 3], "p": [1, 1]}
    for state in (first, second, safetensors.numpy.load(saved(second))):
        assert {name: each.tolist() for name, each in state.items()} == expected
    product = second["p"] * second["right"][:2]
    second["left"] += 10
    assert (second["right"].tolist(), second["p"].no_decay) == ([11, 12, 3], True)
    with pytest.raises(RuntimeError, match="inplace"):
        product.sum().backward()


def test_attributes_are_kept():
    p, q = nn.Parameter(opgrad.ones(2)), opgrad.zeros(1)
    p.no_decay, p._group, p.partner, q.partner = True, ("a", 1), q, p
    p.sum().backward()
    got = loaded(saved(p))
    assert (got.no_decay, got._group, got.partner.tolist(), got.grad) == (True, ("a", 1), [0], None)
    assert got.partner.partner is got


def test_an_attribute_that_is_not_data_is_named_and_the_rest_is_saved():
    p, q = nn.Parameter(opgrad.ones(2)), opgrad.zeros(1)
    p.loader, p.scale = [q, print], 2
    with pytest.warns(UserWarning, match=r"left out .* p\.loader$"):
        contents = saved({"p": p, "q": q})
    got = loaded(contents)
    assert (got["p"].scale, hasattr(got["p"], "loader"), got["q"].tolist()) == (2, False, [0])
    assert safetensors.numpy.load(contents).keys() == {"p", "q"}


def test_saving_and_loading_make_no_copy_of_a_tensor(tmp_path):
    def peak(function, *args):
        tracemalloc.start()
        try:
            return function(*args), tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    loaded(saved(opgrad.ones(1)))
    matrices = [opgrad.arange(2_000_000).reshape(1000, -1) for _ in range(2)]
    state, size = [matrices[0], matrices[1].T], 32_000_000
    with open(tmp_path / "stream", "wb") as stream:
        assert peak(opgrad.save, state, stream)[1] < size / 6
    assert peak(opgrad.save, state, tmp_path / "path")[1] < size / 6
    assert (tmp_path / "stream").read_bytes() == (tmp_path / "path").read_bytes()
    got, used = peak(opgrad.load, tmp_path / "path")
    assert used < size * 7 / 6
    assert all(map(opgrad.equal, got, state))


def test_streams_that_cannot_seek_and_move_a_few_bytes_at_a_time():
    file = io.BytesIO()
    opgrad.save(opgrad.arange(5), types.SimpleNamespace(write=lambda data: file.write(data[:3])))
    file.seek(0)
    got = opgrad.load(types.SimpleNamespace(read=lambda count: file.read(min(count, 3))))
    assert got.tolist() == [0, 1, 2, 3, 4]


def test_a_tensor_that_changes_while_it_is_streamed_is_an_error():
    x = opgrad.ones(2)
    with pytest.raises(RuntimeError, match="changed while"):
        opgrad.save(x, types.SimpleNamespace(write=lambda data: x.add_(1) is None or len(data)))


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
