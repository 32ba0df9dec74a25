"""Files in the layouts of `torch.save`, written by hand. tests/oracle has PyTorch write some."""

import io
import pickle
import zipfile

import numpy as np
import pytest

import opgrad

ELEMENTS = np.arange(6, dtype="<f4").tobytes()


def plain(value):
    """The instructions that push a value."""
    return pickle.dumps(value, 2)[2:-1]


def name(text):
    return "c{}\n{}\n".format(*text.rsplit(".", 1)).encode()


def call(function, *arguments):
    return name(function) + b"(" + b"".join(arguments) + b"tR"


def storage(count=6, kind="torch.FloatStorage", device="cpu"):
    return b"(" + plain("storage") + name(kind) + plain("0") + plain(device) + plain(count) + b"tQ"


def view(shape=(2, 3), strides=(3, 1), offset=0, flags=None, **stored):
    rest = map(plain, (offset, shape, strides, False, None, flags))
    return call("torch._utils._rebuild_tensor_v2", storage(**stored), *rest)


def archive(program, elements=ELEMENTS, **members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as opened:
        members |= {"data.pkl": b"\x80\x02" + program + b".", "data/0": elements}
        for member, contents in members.items():
            opened.writestr(f"model/{member}", contents)
    return file.getvalue()


def sequence(program):
    header = 0x1950A86A20F9469CFC6C, 1001, {"little_endian": True}
    parts = [*map(plain, header), program, plain(["0"])]
    return (
        b"".join(b"\x80\x02" + each + b"." for each in parts) + (6).to_bytes(8, "little") + ELEMENTS
    )


def loaded(contents, *options, **keywords):
    return opgrad.load(io.BytesIO(contents), *options, **keywords)


layouts = pytest.mark.parametrize("layout", [archive, sequence])


@layouts
def test_views_share_their_storage_and_its_version(layout):
    whole, column = loaded(layout(view() + view((2,), (3,), 1) + b"\x86"))
    product = column * opgrad.ones(2, requires_grad=True)
    whole += 10
    assert column.tolist() == [11, 14]
    with pytest.raises(RuntimeError, match=r"in.?place"):
        product.sum().backward()


@layouts
def test_paths_and_pipes(layout, tmp_path):
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    (tmp_path / "w.pt").write_bytes(layout(view()))
    for file in (tmp_path / "w.pt", Pipe(layout(view()))):
        assert opgrad.load(file).tolist() == [[0, 1, 2], [3, 4, 5]]


@layouts
def test_map_location(layout):
    contents = layout(view(device="cuda:7"))
    for place in ("cpu", opgrad.device("cpu"), {"cuda:7": "cpu"}, lambda tensor, _: tensor):
        assert loaded(contents, place).sum() == 15
    assert loaded(contents, "meta").is_meta
    with pytest.raises(RuntimeError, match="map_location"):
        loaded(contents)


@layouts
def test_no_code_runs(layout, tmp_path):
    with pytest.raises(RuntimeError, match=r"os\.mkdir"):
        loaded(layout(call("os.mkdir", plain(str(tmp_path / "ran")))), weights_only=False)
    assert not (tmp_path / "ran").exists()


REFUSED = [
    ("bfloat16", view(kind="torch.BFloat16Storage")),
    ("whole module", name("torch.nn.modules.linear.Linear")),
    ("instruction INST", b"(ios\ngetcwd\n"),
    ("instruction EXT1", b"\x82\x01"),
    ("calls torch.Tensor", call("torch.Tensor", plain(10**9))),
    ("sets the state", name("torch.float32") + plain({"name": "x"}) + b"b"),
    ("sets the state", view() + plain({"_data": 0}) + b"b"),
    (
        "tensor's _data",
        call(
            "torch._utils._rebuild_parameter_with_state",
            view(),
            *map(plain, (True, None, {"_data": 0})),
        ),
    ),
    ("adds items", view() + plain(0) + plain(1) + b"s"),
    ("storage by itself", storage()),
    ("dtype 'O8'", plain(np.array([None]))),
    ("outside", view(offset=1)),
    ("outside", view((2, 2), (2**62, 2**62))),
    ("out of range", view(strides=(-3, 1))),
    ("two sizes", view((2,), (1,), count=5)),
    ("claims more", view(count=2**40)),
    ("claims more", view((2**40,), (0,), flags={"neg": True})),
    ("damaged", call("builtins.bytearray", plain(2**40))),
    ("damaged", b"\x8e" + (2**40).to_bytes(8, "little")),
    ("key of more", b"})" + b"\x85" * 1000 + b"Ns"),
]


@layouts
@pytest.mark.parametrize(("cause", "program"), REFUSED, ids=[cause for cause, _ in REFUSED])
def test_what_is_refused_is_named(layout, cause, program):
    program = program if b"tQ" in program else view() + program + b"\x86"
    with pytest.raises(RuntimeError, match=cause):
        loaded(layout(program))


def test_other_archives_are_named():
    for cause, contents in {
        "TorchScript": archive(view(), **{"constants.pkl": b""}),
        "big-endian": archive(view(), byteorder=b"big"),
        "claims more": archive(view(count=2**20), bytes(2**22)),
    }.items():
        with pytest.raises(RuntimeError, match=cause):
            loaded(contents)


@layouts
def test_damage_gives_one_kind_of_error(layout):
    contents, refusals = layout(view()), []
    for position in range(len(contents)):
        with pytest.raises(RuntimeError, match="cannot load"):
            loaded(contents[:position])
        for bits in (1, 128):
            damaged = bytearray(contents)
            damaged[position] ^= bits
            try:
                result = loaded(damaged)
            except RuntimeError as error:
                refusals.append(str(error))
            else:
                assert layout is sequence or result.tolist() == [[0, 1, 2], [3, 4, 5]]
    assert refusals
    assert all(each.startswith("cannot load") for each in refusals)
