"""A model's products as entries of the config's `shapes`."""

import logging
from pathlib import Path
from typing import Any

from ridgepoint.models.products import Product
from ridgepoint.models.source import read_model

log = logging.getLogger(__name__)


def model_shapes(path: Path, tokens: list[int]) -> list[dict[str, Any]]:
    """{name, m, n, k} for each weight matrix and token count. For a family that is not known, a guess and a warning."""
    model = read_model(path, may_guess=True)
    for warning in model.warnings:
        log.warning("warning: %s", warning)
    return as_shapes(model.products(tokens))


def as_shapes(products: list[Product]) -> list[dict[str, Any]]:
    """A trace may hold one product in several types."""
    return list({p.name: {"name": p.name, "m": p.m, "n": p.n, "k": p.k} for p in products}.values())
