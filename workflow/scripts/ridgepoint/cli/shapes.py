"""`ridgepoint shapes`."""

import os
import re
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ridgepoint.cli.output import JsonFlag, print_json, print_table, warn

SOURCES = {
    "safetensors": "the headers of its safetensors files",
    "formulas": "its config, by formulas that are checked for its family",
    "transformers": "transformers' model on the meta device",
}


def shapes(
    source: Annotated[
        Path,
        typer.Argument(help="A model's folder, safetensors file or config.json, or a trace from `exec --trace`."),
    ],
    tokens: Annotated[
        list[str] | None, typer.Option(metavar="T,T,…", help="The tokens in a forward pass. Default: 1,32,2048.")
    ] = None,
    tp: Annotated[int, typer.Option(min=1, metavar="N", help="One GPU's share, with tensor parallelism over N.")] = 1,
    as_json: JsonFlag = False,
) -> None:
    """List a model's matrix products, and how often a forward pass runs each. Needs no GPU."""
    from ridgepoint.models.source import read_model

    counts = _counts(",".join(tokens or ["1,32,2048"]))
    model = read_model(Path(os.path.expanduser(source)), tp)  # noqa: PTH111 (pathlib raises for an unknown ~user)
    warn(*model.warnings)
    if model.traced:
        if tokens:
            warn("a trace has its own sizes, so --tokens is ignored")
        rows = list(map(asdict, model.traced))
    else:
        products = [(count, weight.product(count)) for count in counts for weight in model.weights]
        rows = [{"name": p.name, "tokens": t, "m": p.m, "n": p.n, "k": p.k, "count": p.count} for t, p in products]
    if as_json:
        return print_json(rows)
    print_table(rows)
    if not model.traced:
        typer.echo(f"From {SOURCES[model.source]}. Weights are N×K; routers are left out.", err=True)


def _counts(text: str) -> list[int]:
    from ridgepoint.models.products import LARGEST_SIDE

    words = re.findall(r"[^,;\s]+", text)
    if not words or not all(re.fullmatch(r"[1-9][0-9]{0,9}", word) and int(word) <= LARGEST_SIDE for word in words):
        raise typer.BadParameter(
            f"give whole numbers from 1 to {LARGEST_SIDE}, such as 1,32,2048", param_hint="--tokens"
        )
    return list(dict.fromkeys(map(int, words)))
