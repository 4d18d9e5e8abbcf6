"""Loading pretrained encoders and saved models, with errors that a user can act on."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import (
    AutoConfig,
    AutoModel,
    AutoTokenizer,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from modeling_polar import PolarConfig, PolarError, PolarModel
from modeling_polar.documents import CARD, NOTICE
from modeling_polar.encoders import without_pooler
from modeling_polar.quiet import quiet_transformers
from modeling_polar.upper_layers import UpperLayers

from .precision import compute_dtype
from .publish.credits import notice
from .ready import announced_folder, card_file
from .rounding import multiply_in
from .staging import finish_replacing
from .student import MULTI_LABEL, Classifier, Student


def load_model(model: str | os.PathLike) -> PolarModel:
    """A saved model in fp32. This package's code runs it, never the code that came with it."""
    finish_replacing(Path(model))
    with loading(model, "model"):
        if PreTrainedConfig.get_config_dict(model)[0].get("model_type") != PolarConfig.model_type:
            raise PolarError(
                f"{model} is not a finished polar-lda model.\n"
                "Give the folder that polar train wrote with --out, or its id on the Hub."
            )
        return PolarModel.from_pretrained(model, dtype=torch.float32)


def load_ready_model() -> PolarModel:
    """The model that comes with the package: POLAR's 12 labels in 22 languages, non-commercial."""
    model = load_model(announced_folder())
    model.documents = {CARD: card_file().read_text("utf-8"), NOTICE: notice(["polar"]) + "\n"}
    return model


def load_classifier(model: str | os.PathLike | None) -> Classifier:
    """A saved model, a student, or with None the ready model."""
    if model is None:
        return load_ready_model()
    finish_replacing(Path(model))
    with loading(model, "model"):
        config = PreTrainedConfig.get_config_dict(model)[0]
        if config.get("problem_type") == MULTI_LABEL and "auto_map" not in config:
            return Student.from_pretrained(model)
    return load_model(model)


def load_for_scoring(model: str | os.PathLike | None, precision: str) -> Classifier:
    """On the best device, and with its encoders in this precision."""
    device = best_device()
    dtype, loaded = compute_dtype(precision, device), load_classifier(model)
    if dtype != torch.float32:
        encoders: list[Any] = (
            [loaded.network] if isinstance(loaded, Student) else [*loaded.encoders]
        )
        for encoder in encoders + [own for own in loaded.modules() if isinstance(own, UpperLayers)]:
            multiply_in(dtype, encoder, device)
    return loaded.to(device)


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def load_tokenizer(backbone: str) -> PreTrainedTokenizerBase:
    with loading(backbone, "encoder"):
        return AutoTokenizer.from_pretrained(backbone, trust_remote_code=False)


def encoder_config(backbone: str | Path, layers: int | None) -> PreTrainedConfig:
    """Cut to at most `layers` layers."""
    with loading(backbone, "encoder"):
        config = AutoConfig.from_pretrained(backbone, trust_remote_code=False)
    if config.is_encoder_decoder:
        raise PolarError(f"{backbone} has a decoder too.\nChoose a plain encoder as --backbone.")
    if layers and layers < config.num_hidden_layers:
        config.num_hidden_layers = layers
        if getattr(config, "layer_types", None):
            config.layer_types = config.layer_types[:layers]
    return config


def load_encoder(
    backbone: str | Path, layers: int | None = None, adapter: str | None = None
) -> PreTrainedModel:
    """The encoder in fp32, whatever its checkpoint holds, cut to at most `layers` layers.

    `adapter` names a subfolder of the backbone with a LoRA adapter, which is merged in.
    """
    config = encoder_config(backbone, layers)
    with loading(backbone, "encoder"):
        encoder, report = AutoModel.from_pretrained(
            backbone, config=config, dtype=torch.float32, output_loading_info=True
        )
    if missing := set(report["missing_keys"]) & set(without_pooler(encoder).state_dict()):
        raise PolarError(f"The checkpoint of {backbone} lacks weights, such as {min(missing)}.")
    if adapter:
        with loading(f"{backbone}/{adapter}", "adapter"):
            _merge_adapter(encoder, str(backbone), adapter)
    return encoder


def _merge_adapter(encoder: PreTrainedModel, backbone: str, adapter: str) -> None:
    """transformers loads it, since only that knows how it renamed the checkpoint's weights."""
    from peft.tuners.tuners_utils import BaseTunerLayer

    adapted = deepcopy(encoder)
    adapted.load_adapter(backbone, adapter_kwargs={"subfolder": adapter})
    for name, module in adapted.named_modules():
        if isinstance(module, BaseTunerLayer):
            module.merge()
            encoder.get_submodule(name).load_state_dict(module.get_base_layer().state_dict())


@contextmanager
def loading(name: str | os.PathLike, kind: str) -> Iterator[None]:
    try:
        with quiet_transformers():
            yield
    except PolarError:
        raise
    except (OSError, ValueError, SafetensorError) as error:
        where = "" if Path(name).is_dir() else "is no folder here, and "
        raise PolarError(f"The {kind} {name} {where}could not be loaded.\n{error}") from None
