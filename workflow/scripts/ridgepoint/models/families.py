"""The families whose config.json is enough. A test holds each one's formulas against transformers' model."""

from dataclasses import replace

from ridgepoint.models.config_file import ModelConfig, names_of

NEEDED = ("model_type", "hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size", "vocab_size")

_LLAMA = {"num_key_value_heads": None, "head_dim": None}
_GEMMA_2 = {"num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256}
_EXPERTS = dict.fromkeys(("num_experts", "num_experts_per_tok"))
_QWEN_MOE = _LLAMA | _EXPERTS | {"decoder_sparse_step": 1, "mlp_only_layers": None}

# The further keys that each family reads, with transformers' value for one that a file leaves out.
CHECKED: dict[str, dict[str, int | None]] = {
    "llama": {**_LLAMA},
    "mistral": _LLAMA | {"num_key_value_heads": 8},
    "mixtral": _LLAMA | {"num_key_value_heads": 8, "num_experts": 8, "num_experts_per_tok": 2},
    "qwen2": _LLAMA | {"num_key_value_heads": 32},
    "qwen3": {"num_key_value_heads": 32, "head_dim": 128},
    "qwen2_moe": _QWEN_MOE
    | {"num_key_value_heads": 16, "num_experts": 60, "moe_intermediate_size": 1408}
    | {"shared_expert_intermediate_size": 5632},
    "qwen3_moe": _QWEN_MOE | {"num_key_value_heads": 4, "num_experts": 128, "moe_intermediate_size": 768},
    "gemma": {"num_key_value_heads": 16, "head_dim": 256},
    "gemma2": {**_GEMMA_2},
    "gemma3_text": {**_GEMMA_2, "vocab_size": 262208},
    "phi": {**_LLAMA},
    "phi3": {**_LLAMA},
    "gpt2": {},
    "gpt_oss": {"num_key_value_heads": 8, "head_dim": 64, "num_experts": 128, "num_experts_per_tok": 4},
    "deepseek_v3": {
        **{"q_lora_rank": 1536, "kv_lora_rank": 512, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64},
        **{"v_head_dim": 128, "num_experts": 256, "num_experts_per_tok": 8, "n_shared_experts": 1},
        **{"moe_intermediate_size": 2048, "first_k_dense_replace": 3},
    },
}


def as_its_family_reads_it(config: ModelConfig) -> ModelConfig:
    """Without the keys that it ignores, and with its defaults."""
    further = CHECKED[config.family]
    read = {key for name in (*NEEDED, *further) for key in names_of(name)}
    read -= {"intermediate_size"} if config.family == "gpt2" else set()  # it knows only n_inner
    defaults = {name: value for name, value in further.items() if not config.states(name)}
    return replace(config, text=defaults | {key: value for key, value in config.text.items() if key in read})
