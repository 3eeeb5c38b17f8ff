"""A model's products as entries of the config's `shapes`."""

import logging
from pathlib import Path
from typing import TypedDict

from ridgepoint.models.products import Product
from ridgepoint.models.source import read_model

log = logging.getLogger(__name__)


class Shape(TypedDict):
    name: str
    m: int
    n: int
    k: int


def model_shapes(path: Path, tokens: list[int]) -> list[Shape]:
    """One for each weight matrix and token count. For a family that is not known, a guess and a warning."""
    model = read_model(path, may_guess=True)
    for warning in model.warnings:
        log.warning("warning: %s", warning)
    return as_shapes(model.products(tokens))


def as_shapes(products: list[Product]) -> list[Shape]:
    """A trace may hold one product in several types."""
    return list({p.name: Shape(name=p.name, m=p.m, n=p.n, k=p.k) for p in products}.values())
