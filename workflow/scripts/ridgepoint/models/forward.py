"""A transformers model's matrices, from running it on one token and on two."""

from collections import Counter, defaultdict
from typing import Any

import torch

from ridgepoint.models.products import Unknowable, Weight
from ridgepoint.models.roles import VOCAB, without_expert_number
from ridgepoint.models.watch import Use, Watch, hollow


def matrices_of(model: Any) -> list[Weight]:
    hollow(model)
    one, two = (_uses(model, tokens) for tokens in (1, 2))
    if uneven := _rows(one + one).items() ^ _rows(two).items():
        raise Unknowable(f"its work with {min(uneven)[0]} does not grow in step with the tokens")
    parameters, head = dict(model.named_parameters()), getattr(model.get_output_embeddings(), "weight", None)
    listed = Counter(without_expert_number(name) for name in parameters)
    by_matrix: defaultdict[tuple[str, int, int], Counter[Use]] = defaultdict(Counter)
    for use, calls in one.items():
        by_matrix[without_expert_number(use.parameter), use.n, use.k][use] = calls
    found = []
    for (name, n, k), uses in by_matrix.items():
        parameter = parameters[next(iter(uses)).parameter]
        path = VOCAB if parameter is head else name.removesuffix(".weight")
        found += _weights(path, n, k, listed[name] * parameter.numel() // (n * k), uses)
    return found


def _weights(path: str, n: int, k: int, stacked: int, uses: Counter[Use]) -> list[Weight]:
    """`stacked` matrices of this shape share the name, and `uses` are one token's."""
    top_k, rows = next(iter(uses)).last_top_k, sum(use.rows * use.batch * calls for use, calls in uses.items())
    if 0 < top_k < stacked and rows == stacked and "expert" in path:
        return [Weight(path, n, k, 1, stacked, top_k)]  # its plain code runs every expert, and masks the results
    if 0 < top_k < stacked and rows % top_k == 0 and (rows < stacked or "expert" in path):
        return [Weight(path, n, k, rows // top_k, stacked, top_k)]
    if rows < stacked and "expert" in path:  # routed in some other way, such as by a table
        return [Weight(path, n, k, 1, stacked, rows)]
    return [Weight(path, n, k, calls * use.batch, top_k=use.rows) for use, calls in uses.items()]


def _uses(model: Any, tokens: int) -> Counter[Use]:
    ids = torch.ones(1, tokens, dtype=torch.long)
    inputs = {"input_ids": ids} | ({"decoder_input_ids": ids} if model.config.is_encoder_decoder else {})
    with torch.no_grad(), Watch(model) as watch:
        model(**inputs)
    # A pooler runs once for a sequence, and serves a classifier.
    return Counter({use: calls for use, calls in watch.uses.items() if "pooler" not in use.parameter})


def _rows(uses: Counter[Use]) -> Counter[str]:
    rows: Counter[str] = Counter()
    for use, calls in uses.items():
        rows[without_expert_number(use.parameter)] += use.rows * use.batch * calls
    return rows
