"""The matrices of a usual transformer, from its config's sizes. Only for families.CHECKED is that known to be right."""

from ridgepoint.errors import RidgepointError
from ridgepoint.models.config_file import ModelConfig
from ridgepoint.models.products import Weight

# These families leave out the FFN's width when it is four times the model's.
FOURFOLD_FFN = ("gpt2", "gptj", "gpt_neo", "gpt_bigcode", "codegen", "bloom", "falcon")
UNGATED_FFN = (*FOURFOLD_FFN, "phi", "opt", "gpt_neox", "starcoder2", "bert")


def matrices(config: ModelConfig, layers: int) -> list[Weight]:
    hidden = config.size("hidden_size")
    found = [Weight(f"attn.{name}", n, k, layers) for name, (n, k) in _attention(config, hidden).items()]
    sparse = _sparse_layers(config, layers)
    if sparse:
        width = config.size("moe_intermediate_size", 0) or _ffn_width(config)
        routing = config.size("num_experts"), config.size("num_experts_per_tok")
        found += _ffn(config, "experts", width, sparse, *routing)
        if shared := config.size("shared_expert_intermediate_size", width * config.size("n_shared_experts", 0)):
            found += _ffn(config, "shared_expert", shared, sparse)
    if sparse < layers:
        found += _ffn(config, "mlp", _ffn_width(config), layers - sparse)
    return [*found, Weight("lm_head", config.size("vocab_size"), config.size("word_embed_proj_dim", hidden), 1)]


def _attention(config: ModelConfig, hidden: int) -> dict[str, tuple[int, int]]:
    heads = config.size("num_attention_heads")
    if config.size("kv_lora_rank", 0):
        return _latent_attention(config, hidden, heads)
    # Gemma's head size is not hidden / heads, even where its config leaves it out.
    derivable = hidden % heads == 0 and not config.family.startswith("gemma")
    head = config.size("head_dim", hidden // heads if derivable else None)
    multi_query = config.text.get("multi_query") and not config.text.get("new_decoder_architecture")
    kv_heads = 1 if multi_query else config.size("num_key_value_heads", heads)
    return {"qkv_proj": ((heads + 2 * kv_heads) * head, hidden), "o_proj": (hidden, heads * head)}


def _latent_attention(config: ModelConfig, hidden: int, heads: int) -> dict[str, tuple[int, int]]:
    """DeepSeek's attention projects down to a small rank, then up to the heads."""
    plain, rotary, value = (config.size(f"{part}_head_dim") for part in ("qk_nope", "qk_rope", "v"))
    q_rank, kv_rank, queries = config.size("q_lora_rank", 0), config.size("kv_lora_rank"), heads * (plain + rotary)
    query = {"q_a_proj": (q_rank, hidden), "q_b_proj": (queries, q_rank)} if q_rank else {"q_proj": (queries, hidden)}
    latent = {"kv_a_proj_with_mqa": (kv_rank + rotary, hidden), "kv_b_proj": (heads * (plain + value), kv_rank)}
    return query | latent | {"o_proj": (hidden, heads * value)}


def _sparse_layers(config: ModelConfig, layers: int) -> int:
    """How many have experts."""
    if config.size("num_experts", 1) == 1:
        return 0
    first, step = min(layers, config.size("first_k_dense_replace", 0)), config.size("decoder_sparse_step", 1)
    dense = config.text.get("mlp_only_layers") or []
    if not isinstance(dense, list) or any(type(layer) is not int for layer in dense):
        raise RidgepointError(f"{config.path}: `mlp_only_layers` must be a list of layers' numbers")
    exempt = {layer for layer in dense if first <= layer < layers and (layer + 1) % step == 0}
    return layers // step - first // step - len(exempt)


def _ffn_width(config: ModelConfig) -> int:
    return config.size("intermediate_size", 4 * config.size("hidden_size") if config.family in FOURFOLD_FFN else None)


def _ffn(config: ModelConfig, module: str, width: int, layers: int, *routing: int) -> list[Weight]:
    hidden, ups = config.size("hidden_size"), 1 if config.family in UNGATED_FFN else 2
    return [
        Weight(f"{module}.up_proj", width, hidden, ups * layers, *routing),
        Weight(f"{module}.down_proj", hidden, width, layers, *routing),
    ]
