"""The matrix products of a transformer, from its Hugging Face config.json."""

import json
from pathlib import Path
from typing import Any

from ridgepoint.core.files import read_json
from ridgepoint.errors import RidgepointError

# Each size under the names that model families give it, the usual one first.
KEYS = {
    "hidden_size": ("n_embd", "n_embed", "d_model"),
    "num_attention_heads": ("n_head", "n_heads", "num_heads"),
    "num_key_value_heads": ("num_kv_heads", "n_head_kv", "multi_query_group_num"),
    "head_dim": ("d_kv", "kv_channels"),
    "intermediate_size": ("n_inner", "ffn_dim", "ffn_hidden_size", "d_ff"),
    "vocab_size": ("padded_vocab_size",),
    "num_experts": ("num_local_experts", "n_routed_experts", "moe_num_experts"),
    "num_experts_per_tok": ("experts_per_token", "moe_k", "moe_topk"),
    "shared_expert_intermediate_size": ("shared_intermediate_size",),
}
NESTED = ("text_config", "llm_config", "language_config")
# These families leave out the FFN's width when it is four times the model's.
FOURFOLD_FFN = ("gpt2", "gptj", "gpt_neo", "gpt_bigcode", "codegen", "bloom", "falcon")
LARGEST_SIDE = 2**31 - 1

Weights = dict[str, tuple[int, int]]  # name: (n, k)


def model_shapes(path: Path, tokens: list[int]) -> list[dict[str, Any]]:
    """{name, m, n, k} for each weight matrix and token count. A gated FFN runs `ffn-up` twice."""
    model = _Model(path)
    hidden = model.size("hidden_size")
    experts = model.size("num_experts", 1)
    weights = _attention(model, hidden) | (
        _experts(model, hidden) if experts > 1 else _ffn("ffn", _ffn_width(model), hidden)
    )
    weights["vocab"] = (model.size("vocab_size"), model.size("word_embed_proj_dim", hidden))
    if too_large := [name for name, sides in weights.items() if max(sides) > LARGEST_SIDE]:
        raise RidgepointError(f"{path}: {too_large[0]} has a side over {LARGEST_SIDE:,}; check the file's sizes")

    shapes = []
    for count in tokens:
        # With even routing, this many tokens reach each expert that gets any.
        routed = -(-count * model.size("num_experts_per_tok") // experts) if experts > 1 else count
        for name, (n, k) in weights.items():
            shapes.append(
                {"name": f"{name}-t{count}", "m": routed if name.startswith("expert") else count, "n": n, "k": k}
            )
    return shapes


class _Model:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            config = read_json(path)
        except (ValueError, RecursionError) as error:
            raise RidgepointError(f"{path}: not JSON ({error}); give the model's config.json") from error
        if not isinstance(config, dict):
            raise RidgepointError(f"{path}: expected a JSON object; give the model's config.json")
        nested = next((config[key] for key in NESTED if isinstance(config.get(key), dict)), None)
        self.config = config if nested is None else {"vocab_size": config.get("vocab_size")} | nested
        self.family = str(self.config.get("model_type", ""))

    def size(self, name: str, default: int | None = None) -> int:
        for key in (name, *KEYS.get(name, ())):
            value = self.config.get(key)
            if value is None or (value == 0 and default is not None):
                continue
            if type(value) is not int or value < 1:
                raise RidgepointError(
                    f"{self.path}: `{key}` is {json.dumps(value)[:40]}; make it one positive whole number, or list "
                    "the model's products under `shapes`"
                )
            return value
        if default is None:
            raise RidgepointError(
                f"{self.path}: `{name}` is missing; add it, or list the model's products under `shapes`"
            )
        return default


def _attention(model: _Model, hidden: int) -> Weights:
    heads = model.size("num_attention_heads")
    if model.size("kv_lora_rank", 0):
        return _latent_attention(model, hidden, heads)
    # Gemma's head size is not hidden / heads, even where its config leaves it out.
    derivable = hidden % heads == 0 and not model.family.startswith("gemma")
    head = model.size("head_dim", hidden // heads if derivable else None)
    multi_query = model.config.get("multi_query") and not model.config.get("new_decoder_architecture")
    kv_heads = 1 if multi_query else model.size("num_key_value_heads", heads)
    return {"qkv": ((heads + 2 * kv_heads) * head, hidden), "attn-out": (hidden, heads * head)}


def _latent_attention(model: _Model, hidden: int, heads: int) -> Weights:
    """DeepSeek's attention projects down to a small rank, then up to the heads."""
    plain, rotary, value = (model.size(f"{part}_head_dim") for part in ("qk_nope", "qk_rope", "v"))
    q_rank, kv_rank, queries = model.size("q_lora_rank", 0), model.size("kv_lora_rank"), heads * (plain + rotary)
    query = {"q-down": (q_rank, hidden), "q-up": (queries, q_rank)} if q_rank else {"q": (queries, hidden)}
    keys_and_values = {"kv-down": (kv_rank + rotary, hidden), "kv-up": (heads * (plain + value), kv_rank)}
    return query | keys_and_values | {"attn-out": (hidden, heads * value)}


def _experts(model: _Model, hidden: int) -> Weights:
    width = model.size("moe_intermediate_size", 0) or _ffn_width(model)
    weights = _ffn("expert", width, hidden)
    if shared := model.size("shared_expert_intermediate_size", width * model.size("n_shared_experts", 0)):
        weights |= _ffn("shared", shared, hidden)
    if model.size("first_k_dense_replace", 0) or model.config.get("mlp_only_layers"):
        weights |= _ffn("ffn", _ffn_width(model), hidden)
    return weights


def _ffn_width(model: _Model) -> int:
    return model.size("intermediate_size", 4 * model.size("hidden_size") if model.family in FOURFOLD_FFN else None)


def _ffn(name: str, width: int, hidden: int) -> Weights:
    return {f"{name}-up": (width, hidden), f"{name}-down": (hidden, width)}
