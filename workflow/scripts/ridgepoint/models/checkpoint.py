"""A model's matrices, from the names and shapes of its stored tensors."""

import re
from collections import Counter
from dataclasses import replace

from ridgepoint.models.config_file import ModelConfig
from ridgepoint.models.headers import Tensor
from ridgepoint.models.products import Unknowable, Weight
from ridgepoint.models.roles import VOCAB, role, without_expert_number

# What a pass over text does not multiply by: other towers, drafting heads, tables, filters and scales.
NOT_MULTIPLIED = re.compile(
    r"vision|visual|audio|multi_modal_projector|(^|\.)(mtp|pooler)|lora_[AB]|(^|\.)(w[tp]e|shared)\.weight|"
    r"(embed(?!_out|\w*_proj|ding_hidden)|norm|bias|scale|A_log|tid2eid|inv_freq)\w*(\.\d+)?(\.weight)?$|"
    r"conv\w*\.weight$"
)
PACKED = re.compile(r"\.qweight|\.weight_packed|_blocks$|\.absmax|\.W_q$")
WHOLE_ELEMENTS = re.compile(r"F(64|32|16|8_\w+)|BF16|I8")
TOKEN_TABLE = re.compile(
    r"(^|\.)(embed_tokens|embed_in|wte|tok_embeddings|word_embeddings|embeddings?|shared)\.weight$"
)
HEAD = re.compile(r"((^|\.)(lm_head|embed_out)|^output)\.weight$")
LAYER = re.compile(r"\.(\d{1,9})\.")
# Their stored tensors do not tell how they are used: in groups, by several layers, or not once for each token.
UNTELLING = (
    *("albert", "blt", "deepseek_v4", "dory", "gemma3n_text", "hrm_text", "mllama_text_model", "ouro"),
    *("prophetnet", "rembert", "trocr", "whisper", "zamba", "zamba2"),
)


def matrices(tensors: dict[str, Tensor], config: ModelConfig | None) -> list[Weight]:
    if config and config.family in UNTELLING:
        raise Unknowable("its tensors' shapes do not tell how it uses them")
    tensors = {name: tensor for name, tensor in tensors.items() if all(tensor.shape)}
    tables = [tensor.shape for name, tensor in tensors.items() if TOKEN_TABLE.search(name) and len(tensor.shape) == 2]
    if packed := next(filter(PACKED.search, tensors), ""):
        raise Unknowable(f"its weights are packed, such as `{packed[:80]}`")
    if not tables:
        raise Unknowable("it holds no table of token embeddings")
    layers = config.size("num_hidden_layers", 0) if config and config.states("num_nextn_predict_layers") else 0
    used = {name: tensor for name, tensor in tensors.items() if _is_multiplied(name, tensor, layers)}
    head = next((used.pop(name).shape for name in list(used) if HEAD.search(name)), tables[0])
    # GPT-2 stores its matrices as K×N.
    transposed = any("c_attn" in name and t.shape[1] == 3 * t.shape[0] for name, t in used.items())
    found = [_matrix(name, tensor, tables[0][1], transposed) for name, tensor in used.items()]
    if not found:
        raise Unknowable("it holds no layers")
    return [*_routed(found, config), Weight(VOCAB, head[-2], head[-1], 1)]


def _is_multiplied(name: str, tensor: Tensor, layers: int) -> bool:
    """DeepSeek stores drafting layers after its last. `layers` is 0 for a model without any."""
    number = LAYER.search(name)
    is_extra = bool(layers and number and int(number[1]) >= layers)
    return len(tensor.shape) > 1 and not NOT_MULTIPLIED.search(name) and not is_extra


def _matrix(name: str, tensor: Tensor, hidden: int, transposed: bool) -> Weight:
    if not WHOLE_ELEMENTS.fullmatch(tensor.dtype):
        raise Unknowable(f"its weights are packed, such as `{name[:80]}`")
    *stacked, n, k = tensor.shape
    matrix = Weight(without_expert_number(name).removesuffix(".weight"), n, k, 1, stacked[0] if stacked else 1)
    purpose = role(matrix)
    if len(stacked) > 1 or (not purpose.startswith("expert") if stacked else not name.endswith(".weight")):
        raise Unknowable(f"what `{name[:80]}` is for is not known")
    # A stack of experts may lie either way.
    if transposed or (stacked and (k if purpose == "expert-up" else n) != hidden):
        return replace(matrix, n=k, k=n)
    return matrix


def _routed(found: list[Weight], config: ModelConfig | None) -> list[Weight]:
    """Experts that are stored one by one have the same name by now."""
    routed = []
    for matrix, copies in Counter(found).items():
        if (experts := matrix.experts * copies) > 1:
            if not (config and config.states("num_experts_per_tok")):
                raise Unknowable("no config.json beside it says how many experts a token goes to")
            matrix = replace(matrix, experts=experts, top_k=config.size("num_experts_per_tok"))
        routed.append(matrix)
    return routed
