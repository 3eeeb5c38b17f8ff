"""From a model's matrices to its named shapes: the same ones, however a family stores them."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

from ridgepoint.models.products import Weight
from ridgepoint.models.roles import is_router, module_of, own_name, role
from ridgepoint.models.split import Split

FFN = tuple(f"{kind}-{side}" for kind in ("expert", "shared", "ffn") for side in ("up", "down"))
ORDER = ("qkv", "q", "q-down", "q-up", "kv-down", "kv-up", "k", "v", "attn-out", *FFN)


def named_weights(matrices: list[Weight], split: Split | None = None) -> list[Weight]:
    """Each of `matrices` is named by its path in the model. A second shape under one name gets a number."""
    experts = max((matrix.experts for matrix in matrices), default=1)
    modules = defaultdict(list)
    for matrix in matrices:
        if not is_router(matrix, experts):
            modules[module_of(matrix)].append(matrix)
    counts: Counter[Weight] = Counter()
    for module, members in modules.items():
        members = list(_gate_apart(_by_role(members)))
        members = split.share(members) if split else members
        reads_two_inputs = any(word in module.lower() for word in ("cross", "encoder_attn", "encdec"))
        for weight in members if reads_two_inputs else _qkv_joined(members):
            counts[replace(weight, count=0)] += weight.count
    seen: Counter[str] = Counter()
    weights = []
    for weight in sorted(counts, key=_place):
        seen[weight.name] += 1
        number = f"-{seen[weight.name]}" * (seen[weight.name] > 1)
        weights.append(replace(weight, name=weight.name + number, count=counts[weight]))
    return weights


def _by_role(members: list[Weight]) -> list[Weight]:
    """A gate outside an FFN has an FFN's name, but nothing that projects down again."""
    roles = list(map(role, members))
    if not all(any(name in FFN and name.endswith(side) for name in roles) for side in ("up", "down")):
        roles = ["" if name in FFN else name for name in roles]
    return [replace(matrix, name=name or own_name(matrix)) for matrix, name in zip(members, roles, strict=True)]


def _gate_apart(members: list[Weight]) -> Iterable[Weight]:
    """A gated FFN runs its `-up` twice, also where it holds the gate in the same matrix."""
    widths = {weight.name.replace("-down", "-up"): weight.k for weight in members if weight.name.endswith("-down")}
    for weight in members:
        is_joined = weight.name in FFN and weight.n == 2 * widths.get(weight.name, 0)
        yield replace(weight, n=weight.n // 2, count=2 * weight.count) if is_joined else weight


def _qkv_joined(members: list[Weight]) -> list[Weight]:
    """As serving engines run them. A layer whose keys are also its values has no `v`."""
    parts = [weight for weight in members if weight.name in ("q", "k", "v")]
    alike = len({replace(part, name="", n=0) for part in parts}) == 1
    if not alike or sorted(part.name for part in parts) not in (["k", "q"], ["k", "q", "v"]):
        return members
    return [replace(parts[0], name="qkv", n=sum(part.n for part in parts)), *(w for w in members if w not in parts)]


def _place(weight: Weight) -> int:
    return ORDER.index(weight.name) if weight.name in ORDER else len(ORDER) + (weight.name == "vocab")
