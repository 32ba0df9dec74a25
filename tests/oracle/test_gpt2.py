"""The example's distilgpt2 against the same published weights in `transformers` on PyTorch."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import opgrad

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

TOLERANCE = 1e-3


def test_logits_and_gradients():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "finetune_gpt2.py"))
    ours, tokenizer = example["load"](example["MODEL"])
    theirs = transformers.GPT2LMHeadModel.from_pretrained(example["MODEL"]).eval()
    batch = np.array(tokenizer.encode(example["TEXT"]).ids[:40]).reshape(2, 20)

    logits = ours.eval()(opgrad.tensor(batch))
    example["next_token_loss"](logits, opgrad.tensor(batch)).backward()
    expected = theirs(torch.tensor(batch), labels=torch.tensor(batch))
    expected.loss.backward()

    logit_error = np.abs(logits.detach().numpy() - expected.logits.detach().numpy()).max()
    absolute, relative = [], []
    for name, parameter in theirs.transformer.named_parameters():
        grad, wanted = ours.get_parameter(name).grad.numpy(), parameter.grad.numpy()
        absolute.append(np.abs((grad.T if ".c_" in name else grad) - wanted).max())
        relative.append(absolute[-1] / np.abs(wanted).max())
    print(
        f"largest errors: {logit_error:.1e} in a logit, {np.max(absolute):.1e} in a gradient, "
        f"{np.max(relative):.1e} of a gradient's largest element"
    )
    assert len(absolute) == len(list(ours.parameters()))
    assert np.max([logit_error, *absolute, *relative]) < TOLERANCE
