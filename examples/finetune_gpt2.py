"""Fine-tune a published GPT-2 on a few sentences, then let it continue a prompt.

The first run downloads distilbert/distilgpt2 (350 MB) from the Hugging Face Hub.
"""

import argparse
import json
from pathlib import Path

from huggingface_hub import snapshot_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import opgrad
import opgrad.nn.functional as F
from opgrad import Tensor, nn

MODEL = "distilbert/distilgpt2"
PROMPT = "An operator is"
TEXT = (
    "An operator is declared in a few lines of YAML. Its derivative is declared beside it. "
    "The generator writes the forward call, the backward pass and the rule for batching. "
    "Every derivative is checked against finite differences."
)


class Block(nn.Module):
    """The children are named as in the published weights."""

    def __init__(self, config: dict) -> None:
        super().__init__()
        width, eps = config["n_embd"], config["layer_norm_epsilon"]
        self.heads, self.attention_dropout = config["n_head"], config["attn_pdrop"]
        self.ln_1, self.ln_2 = nn.LayerNorm(width, eps), nn.LayerNorm(width, eps)
        self.attn = nn.ModuleDict(
            {"c_attn": nn.Linear(width, 3 * width), "c_proj": nn.Linear(width, width)}
        )
        self.mlp = nn.ModuleDict(
            {"c_fc": nn.Linear(width, 4 * width), "c_proj": nn.Linear(4 * width, width)}
        )
        self.dropout = nn.Dropout(config["resid_pdrop"])

    def forward(self, x: Tensor) -> Tensor:
        projected = self.attn.c_attn(self.ln_1(x)).unflatten(2, (3, self.heads, -1))
        query, key, value = projected.permute(2, 0, 3, 1, 4)
        dropout = self.attention_dropout if self.training else 0.0
        heads = F.scaled_dot_product_attention(query, key, value, None, dropout, is_causal=True)
        x = x + self.dropout(self.attn.c_proj(heads.transpose(1, 2).flatten(2)))
        hidden = F.gelu(self.mlp.c_fc(self.ln_2(x)), approximate="tanh")
        return x + self.dropout(self.mlp.c_proj(hidden))


class GPT2(nn.Module):
    def __init__(self, config: dict) -> None:
        super().__init__()
        self.wte = nn.Embedding(config["vocab_size"], config["n_embd"])
        self.wpe = nn.Embedding(config["n_positions"], config["n_embd"])
        self.dropout = nn.Dropout(config["embd_pdrop"])
        self.h = nn.Sequential(*(Block(config) for _ in range(config["n_layer"])))
        self.ln_f = nn.LayerNorm(config["n_embd"], config["layer_norm_epsilon"])

    def forward(self, tokens: Tensor) -> Tensor:
        """The logits of the token that follows each position."""
        x = self.dropout(self.wte(tokens) + self.wpe(opgrad.arange(tokens.shape[1])))
        return F.linear(self.ln_f(self.h(x)), self.wte.weight)


def load(name: str) -> tuple[GPT2, Tokenizer]:
    """`name` is a folder, or a model on the Hub."""
    files = ["config.json", "model.safetensors", "tokenizer.json"]
    folder = Path(name if Path(name).is_dir() else snapshot_download(name, allow_patterns=files))
    config, weights, vocabulary = (folder / file for file in files)
    model = GPT2(json.loads(config.read_text("utf-8")))
    state = {
        # The blocks' matrices are published as (inputs, outputs).
        key.removeprefix("transformer."): opgrad.from_numpy(value.T if ".c_" in key else value)
        for key, value in load_file(weights).items()
        if not key.endswith(".attn.bias")  # a stored causal mask
    }
    model.load_state_dict(state)
    return model, Tokenizer.from_file(str(vocabulary))


def next_token_loss(logits: Tensor, tokens: Tensor) -> Tensor:
    return F.cross_entropy(logits[:, :-1].flatten(0, 1), tokens[:, 1:].flatten())


@opgrad.no_grad()
def generate(model: GPT2, tokenizer: Tokenizer, prompt: str, count: int) -> str:
    """Appends the likeliest token, `count` times."""
    model.eval()
    tokens = tokenizer.encode(prompt).ids
    for _ in range(count):
        context = opgrad.tensor([tokens[-model.wpe.num_embeddings :]])
        tokens.append(model(context)[0, -1].argmax().item())
    return tokenizer.decode(tokens)


def main(name: str = MODEL, steps: int = 10, lr: float = 2e-4, count: int = 24) -> str:
    """Returns what the fine-tuned model makes of the prompt."""
    model, tokenizer = load(name)
    print(f"before: {generate(model, tokenizer, PROMPT, count)!r}")

    tokens = opgrad.tensor([tokenizer.encode(TEXT).ids])
    optimizer = opgrad.optim.AdamW(model.parameters(), lr=lr)
    model.train()
    for step in range(1, steps + 1):
        optimizer.zero_grad()
        loss = next_token_loss(model(tokens), tokens)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        print(f"step {step}: loss {loss.item():.3f}")

    text = generate(model, tokenizer, PROMPT, count)
    print(f"after: {text!r}")
    return text


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", nargs="?", default=MODEL, help="a folder, or a model on the Hub")
    parser.add_argument("--steps", type=int, default=10)
    opgrad.manual_seed(0)
    main(**vars(parser.parse_args()))
