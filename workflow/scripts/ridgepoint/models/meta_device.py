"""The matrices of transformers' own model for a config. No repository's code is run, and nothing is downloaded."""

import functools
import json
import os
import re
import sys
import warnings
from typing import Any

os.environ.update(HF_HUB_OFFLINE="1", USE_HUB_KERNELS="0")

import torch
import transformers
from transformers.models.auto import modeling_auto as auto

from ridgepoint.models import checkpoint
from ridgepoint.models.config_file import ModelConfig
from ridgepoint.models.forward import matrices_of
from ridgepoint.models.headers import Tensor
from ridgepoint.models.products import Unknowable, Weight

KINDS = ("CAUSAL_LM", "IMAGE_TEXT_TO_TEXT", "SEQ_TO_SEQ_CAUSAL_LM", "MASKED_LM")
# These would load other code, or change how a layer is computed.
IGNORED = re.compile(r"auto_map|quantization_config|custom_pipelines|(torch_)?dtype|_?(attn|experts)_implementation.*")
# Without their kernels, recurrent layers pad even one token to a chunk, and take gigabytes or minutes for it.
CHUNK = 2
DELTA_RULE = re.compile(r"(torch_)?chunk_\w*(delta|kda)\w*")
OVERRIDES = {"chunk_size": CHUNK, "mamba_chunk_size": CHUNK, "use_mamba_kernels": False, "use_cache": False}


class Builder:
    """A Supervisor's service."""

    def matrices(self, config: ModelConfig) -> tuple[list[Weight], list[str]]:
        """With warnings."""
        transformers.logging.set_verbosity_error()
        with warnings.catch_warnings(action="ignore"):
            try:
                model = build(config.whole)
            except (ImportError, Unknowable):  # its other towers may need more than transformers has
                model = build(config.text)
            doubts = [] if config.is_nested else _defaulted(config, model.config)
            try:
                return matrices_of(model), doubts
            except Unknowable:
                raise
            except Exception as error:  # any of a model's own, most often for a setting that plays no part in shapes
                tensors = {name: Tensor("F32", tuple(tensor.shape)) for name, tensor in model.named_parameters()}
                doubt = f"the model does not run ({str(error)[:80]}), so each of its matrices is counted once"
                return checkpoint.matrices(tensors, config), [*doubts, doubt]


def build(stated: dict[str, Any]) -> Any:
    family = str(stated.get("model_type"))
    if family not in transformers.CONFIG_MAPPING:
        raise Unknowable(f"version {transformers.__version__} does not know the family")
    config = transformers.CONFIG_MAPPING[family].from_dict(json.loads(json.dumps(stated), object_hook=_plain))
    for part in (config, config.get_text_config()):
        vars(part).update({key: value for key, value in OVERRIDES.items() if key in vars(part)})
    model_class = _model_class(family, config)
    if model_class.config_class is not type(config):
        config = config.get_text_config()
    with torch.device("meta"):
        model = model_class._from_config(config, attn_implementation="eager", experts_implementation="eager")
    for module in {type(layer).__module__ for layer in model.modules()}:
        _shorten_chunks(vars(sys.modules[module]))
    return model.eval()


def _model_class(family: str, config: Any) -> Any:
    names = {kind: getattr(auto, f"MODEL_FOR_{kind}_MAPPING_NAMES").get(family) for kind in KINDS}
    if not (kinds := [kind for kind in KINDS if names[kind]]):
        raise Unknowable("it has no language model of the family")
    stated = [kind for kind in kinds if names[kind] in (config.architectures or ())]
    whole = [kind for kind in kinds if kind.startswith("SEQ") and config.is_encoder_decoder]
    return getattr(auto, f"MODEL_FOR_{(stated or whole or kinds)[0]}_MAPPING")[type(config)]


def _shorten_chunks(namespace: dict[str, Any]) -> None:
    for name, function in list(namespace.items()):
        if DELTA_RULE.fullmatch(name):
            namespace[name] = functools.partial(function, chunk_size=CHUNK)


def _defaulted(config: ModelConfig, built: Any) -> list[str]:
    keys = (built.attribute_map.get(name, name) for name in ("hidden_size", "num_hidden_layers", "vocab_size"))
    missing = [key for key in keys if key in vars(built) and not config.states(key)]
    return [f"it has no `{key}`, so transformers' default of {getattr(built, key)} was taken" for key in missing]


def _plain(stated: dict[str, Any]) -> Any:
    """Without the ignored keys. transformers saves an infinity as {"__float__": "Infinity"}."""
    if list(stated) == ["__float__"]:
        return float(stated["__float__"])
    return {key: value for key, value in stated.items() if not IGNORED.fullmatch(key)}
