"""What a matrix is for, from its place in the model. Families have many names for the same few things."""

import re

from ridgepoint.models.products import Weight

VOCAB = "lm_head"
ATTENTION = {
    "q": "q_proj query wq q q_lin",
    "k": "k_proj key wk k k_lin",
    "v": "v_proj value wv v v_lin",
    "qkv": "qkv_proj query_key_value c_attn wqkv w_pack qkv",
    "q-down": "q_a_proj",
    "q-up": "q_b_proj",
    "kv-down": "kv_a_proj_with_mqa",
    "kv-up": "kv_b_proj",
    "attn-out": "o_proj out_proj dense c_proj wo o out_lin",
}
FFN = {
    "up": "up_proj gate_proj gate_up_proj w1 w3 v1 fc1 c_fc fc_in dense_h_to_4h input_linear wi wi_0 wi_1 lin1",
    "down": "down_proj w2 fc2 c_proj fc_out dense_4h_to_h output_linear wo lin2",
}
IS_ATTENTION = re.compile(r"(?<!linear_)(attn|attention|mixer)(\.self|\.output|\.\d+)?$")
IS_ROUTER = re.compile(r"(^|\.)(gate|router|shared_expert_gate|moe_gate)(\.\w+)?$")
EXPERT_NUMBER = re.compile(r"(?<=experts)\.(expert_)?\d+(?=\.)")
BERT_FFN = {"intermediate.dense": "ffn-up", "output.dense": "ffn-down"}
LONGEST_NAME = 32


def role(matrix: Weight) -> str:
    """Empty for one that has no usual role."""
    module, _, leaf = matrix.name.lower().rpartition(".")
    if matrix.name == VOCAB:
        return "vocab"
    if module.endswith("mixer") and leaf == "out_proj":  # Mamba's
        return ""
    if IS_ATTENTION.search(module):
        found = _among(ATTENTION, leaf)
        if found or not module.endswith("mixer"):
            return found
    if (name := own_name(matrix)) in BERT_FFN:
        return BERT_FFN[name]
    if side := _among(FFN, leaf):
        is_shared = re.search(r"shared_(expert|mlp)", module)
        return f"{'expert' if matrix.experts > 1 else 'shared' if is_shared else 'ffn'}-{side}"
    return ""


def own_name(matrix: Weight) -> str:
    """Its last two names in the model, in letters that a shape's name may have."""
    parts = [part for part in matrix.name.split(".") if not part.isdecimal()]
    return re.sub(r"[^A-Za-z0-9_.]", "_", ".".join(parts[-2:]))[-LONGEST_NAME:].lstrip("_.") or "matrix"


def module_of(matrix: Weight) -> str:
    """BERT's attention and FFN each span two modules."""
    return re.sub(r"\.(self|output|intermediate)$", "", matrix.name.rpartition(".")[0])


def without_expert_number(path: str) -> str:
    return EXPERT_NUMBER.sub("", path)


def is_router(matrix: Weight, experts: int) -> bool:
    """Some also route to experts that compute nothing."""
    return experts > 1 and matrix.n <= 2 * experts and bool(IS_ROUTER.search(matrix.name))


def _among(roles: dict[str, str], leaf: str) -> str:
    return next((name for name, leaves in roles.items() if leaf in leaves.split()), "")
