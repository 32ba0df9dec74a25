import json
import runpy
from pathlib import Path

import pytest
from safetensors.numpy import save_file

from opgrad_runtime.arrays import fast

EXAMPLES = Path(__file__).parents[3] / "examples"


def test_the_classifier_learns_the_digits(seed):
    pytest.importorskip("sklearn")
    with fast.disabled():
        assert runpy.run_path(str(EXAMPLES / "classify_digits.py"))["main"](3, seed) > 0.9


def test_a_tiny_gpt2_loads_from_a_folder_and_learns_its_text(tmp_path):
    pytest.importorskip("huggingface_hub")
    tokenizers = pytest.importorskip("tokenizers")
    example = runpy.run_path(str(EXAMPLES / "finetune_gpt2.py"))
    words = example["TEXT"].split()
    vocabulary = {word: number for number, word in enumerate(dict.fromkeys(words))}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    config = {"vocab_size": len(vocabulary), "n_positions": 64, "n_embd": 16, "n_head": 2}
    config |= {"n_layer": 2, "layer_norm_epsilon": 1e-5}
    config |= dict.fromkeys(("attn_pdrop", "embd_pdrop", "resid_pdrop"), 0.02)
    (tmp_path / "config.json").write_text(json.dumps(config))
    published = {
        f"transformer.{key}": (value.numpy().T if ".c_" in key else value.numpy()).copy()
        for key, value in example["GPT2"](config).state_dict().items()
    }
    save_file(published, tmp_path / "model.safetensors")

    with fast.disabled():
        text = example["main"](str(tmp_path), steps=60, lr=2e-2, count=8)
    assert text.split() == words[:11]
