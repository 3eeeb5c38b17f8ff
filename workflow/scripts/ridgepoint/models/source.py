"""A model's weights from the best source at hand, or a refusal."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

from ridgepoint.errors import RidgepointError
from ridgepoint.models import built, checkpoint, formulas, headers
from ridgepoint.models.config_file import ModelConfig
from ridgepoint.models.families import CHECKED, as_its_family_reads_it
from ridgepoint.models.naming import named_weights
from ridgepoint.models.products import LARGEST_SIDE, Product, Unknowable, Weight
from ridgepoint.models.split import Split
from ridgepoint.models.trace import is_trace, read_trace

BETTER_SOURCES = (
    "Give the folder with its safetensors files, or install transformers and torch (ridgepoint's `models` extra) "
    "to build it on the meta device"
)

Ways = dict[str, Callable[[], tuple[list[Weight], list[str]]]]  # each gives matrices and warnings


class Shape(TypedDict):
    name: str
    m: int
    n: int
    k: int


@dataclass(frozen=True)
class Model:
    name: str
    source: str  # safetensors, formulas, transformers, guess or trace
    weights: list[Weight] = field(default_factory=list)
    traced: list[Product] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def shapes(self, tokens: list[int]) -> list[Shape]:
        """As entries of the config's `shapes`, each once: a trace may hold one product in several types."""
        products = self.traced or [weight.product(count) for count in tokens for weight in self.weights]
        return list({p.name: Shape(name=p.name, m=p.m, n=p.n, k=p.k) for p in products}.values())


def read_model(path: Path, tp: int = 1, tp_option: str = "--tp", may_guess: bool = False) -> Model:
    name = path.resolve().parent.name if path.name.lower().startswith(("config.", "model.", "model-0")) else path.name
    name = name.removesuffix(".json") or path.name
    if is_trace(path):
        if tp > 1:
            raise RidgepointError(f"{tp_option} is for a model; a trace holds the products as they ran")
        return Model(name, "trace", traced=read_trace(path))
    config, stored = _files(path)
    source, matrices, warnings = _matrices(path, config, stored, may_guess)
    if tp > 1 and not config:
        raise RidgepointError(f"{tp_option} needs the number of heads; put the model's config.json beside {path}")
    if config and config.family in CHECKED:
        config = as_its_family_reads_it(config)
    split = Split(tp, config.size("num_attention_heads"), tp_option) if config and tp > 1 else None
    weights = named_weights(matrices, split)
    if too_large := [weight.name for weight in weights if max(weight.n, weight.k) > LARGEST_SIDE]:
        raise RidgepointError(f"{path}: {too_large[0]} has a side over {LARGEST_SIDE:,}; check the file's sizes")
    if any(weight.top_k > weight.experts > 1 for weight in weights):
        raise RidgepointError(f"{path}: a token goes to more experts than there are; check the file's sizes")
    return Model(name, source, weights, warnings=warnings)


def _files(path: Path) -> tuple[ModelConfig | None, Path | None]:
    """Its config and its checkpoint, of which one may be lacking."""
    is_folder = path.is_dir()
    if not is_folder and not path.name.lower().endswith((headers.SUFFIX, headers.INDEX)):
        return ModelConfig.read(path), headers.checkpoint_in(path.parent) if path.name == "config.json" else None
    beside = (path if is_folder else path.parent) / "config.json"
    stored = headers.checkpoint_in(path) if is_folder else path
    if not (stored or beside.exists()):
        raise RidgepointError(f"{path} holds neither a config.json nor safetensors files; give the model's folder")
    return ModelConfig.read(beside) if beside.exists() else None, stored


def _matrices(
    path: Path, config: ModelConfig | None, stored: Path | None, may_guess: bool
) -> tuple[str, list[Weight], list[str]]:
    """What the user named is tried first."""
    ways: Ways = {}
    if config and config.family in CHECKED:
        ways["formulas"] = lambda: (_checked(config, may_guess), [])
    if config and (config.family not in CHECKED or config.is_nested):
        ways["transformers"] = lambda: built.matrices(config)
    if stored:
        from_headers: Ways = {"safetensors": lambda: (checkpoint.matrices(headers.read_tensors(stored), config), [])}
        ways = ways | from_headers if config and config.path == path else from_headers | ways
    reasons = []
    for source, way in ways.items():
        try:
            return source, *way()
        except Unknowable as reason:
            reasons.append(str(reason))
    if not config:
        raise RidgepointError(f"{path}: {reasons[0]}; give the model's folder, with its config.json")
    family = f"the family `{config.family}`" if config.family else "a config without `model_type`"
    unchecked = f"the formulas are not checked for {family}; " * (config.family not in CHECKED)
    doubt = f"{path}: {unchecked}{'; '.join(reasons)}"
    if not may_guess:
        raise RidgepointError(f"{doubt}. {BETTER_SOURCES}")
    layers = config.size("num_hidden_layers", 0)
    warning = f"{doubt}. Its shapes{'' if layers else ' and its number of layers'} are a guess, and may be wrong"
    layers = layers or config.size("first_k_dense_replace", 0) + 1
    return "guess", formulas.matrices(config, layers), [f"{warning}. {BETTER_SOURCES}"]


def _checked(config: ModelConfig, may_guess: bool) -> list[Weight]:
    try:
        return formulas.matrices(as_its_family_reads_it(config), config.size("num_hidden_layers"))
    except RidgepointError as error:
        # A nested config often leaves out whatever has its default.
        if may_guess or config.is_nested:
            raise Unknowable(str(error).removeprefix(f"{config.path}: ").partition(";")[0]) from error
        raise
