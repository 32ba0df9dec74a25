import argparse
import collections
import io

import numpy as np
import pytest

import opgrad

torch = pytest.importorskip("torch")


@pytest.fixture(
    params=[{}, {"_use_new_zipfile_serialization": False}, {"pickle_protocol": 4}],
    ids=["zip", "older", "protocol-4"],
)
def carried(request):
    def carry(value):
        file = io.BytesIO()
        torch.save(value, file, **request.param)
        return opgrad.load(io.BytesIO(file.getvalue()))

    return carry


def test_tensors(carried):
    whole = torch.arange(24.0).view(2, 3, 4)
    kinds = "bool uint8 int8 int16 int32 int64 float16 float64 complex64 complex128"
    saved = [whole.to(getattr(torch, kind)) for kind in kinds.split()]
    saved += [
        whole,
        whole.permute(2, 0, 1)[1::2],
        whole[1, 2, 3],
        whole[:0],
        whole[0, 0].expand(5, 4),
    ]
    saved += [
        (whole * 1j).conj(),
        (whole * 1j).conj().imag,
        torch.empty(0),
        whole.clone().requires_grad_(),
    ]
    loaded = carried(saved)
    for ours, theirs in zip(loaded, saved, strict=True):
        assert (ours.shape, ours.tolist(), ours.requires_grad) == (
            theirs.shape,
            theirs.tolist(),
            theirs.requires_grad,
        )
        assert f"torch.{ours.dtype.name}" == str(theirs.dtype)
    assert loaded[11].stride() == saved[11].stride()
    loaded[10].neg_()
    assert loaded[12] == -23


def test_kinds_of_tensor(carried):
    noted, frozen = torch.ones(2), torch.nn.Parameter(torch.ones(2), False)
    noted.note = frozen.note = "a"
    saved = noted, frozen, frozen, torch.nn.Parameter(noted), torch.eye(2).to_sparse()
    noted, frozen, again, trained, sparse, meta = carried((*saved, torch.empty(3, device="meta")))
    assert (noted.note, frozen.note, frozen.requires_grad) == ("a", "a", False)
    assert again is frozen
    assert isinstance(trained, opgrad.nn.Parameter) and trained.requires_grad
    assert sparse.is_coalesced() and sparse.to_dense().tolist() == [[1, 0], [0, 1]]
    assert meta.is_meta and meta.shape == (3,)


def test_plain_data(carried):
    plain = {1: [None, True, 2**70, 1.5, 2j, "é"], (1, "a"): ({3}, frozenset([4]), b"\xff", b"")}
    plain |= {"c": collections.Counter("aab"), "loss": np.float32(0.5), "b": bytearray(b"a")}
    assert carried(plain) == plain
    found = carried(
        [torch.Size([2]), torch.half, torch.device("cpu"), np.arange(600).reshape(2, -1).T]
    )
    assert found[:3] == [opgrad.Size([2]), opgrad.half, opgrad.device("cpu")]
    assert np.array_equal(found[3], np.arange(600).reshape(2, -1).T)


def test_training_resumes(carried):
    def build(lib):
        model = lib.nn.Sequential(lib.nn.Linear(3, 2, bias=False), lib.nn.BatchNorm1d(2)).double()
        optimizer = lib.optim.AdamW(model.parameters(), 0.1)
        return model, optimizer, lib.optim.lr_scheduler.MultiStepLR(optimizer, [1, 4])

    def train(lib, model, optimizer, scheduler):
        for _ in range(3):
            optimizer.zero_grad()
            model(lib.tensor(np.arange(12.0).reshape(4, 3) ** 0.5)).exp().sum().backward()
            optimizer.step()
            scheduler.step()

    theirs, ours = build(torch), build(opgrad)
    train(torch, *theirs)
    for each, state in zip(ours, carried([each.state_dict() for each in theirs]), strict=True):
        each.load_state_dict(state)
    train(torch, *theirs)
    train(opgrad, *ours)
    for key, value in theirs[0].state_dict().items():
        np.testing.assert_allclose(ours[0].state_dict()[key].numpy(), value.numpy(), rtol=1e-6)


def test_refusals(carried):
    for cause, value in {
        "bfloat16": torch.ones(2).bfloat16(),
        "8-bit floats": torch.ones(2).to(torch.float8_e4m3fn),
        "whole module": torch.nn.Linear(1, 1),
        "argparse.Namespace": argparse.Namespace(),
    }.items():
        with pytest.raises(RuntimeError, match=cause):
            carried({"value": value})
