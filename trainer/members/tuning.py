"""Making an encoder ready to be tuned, in full or with LoRA, and plain again afterwards."""

from copy import deepcopy
from typing import Any

import torch
from torch import nn
from transformers import PreTrainedModel

from ..recipes.schema import Member


def tunable(encoder: PreTrainedModel, member: Member) -> Any:
    """A copy of the encoder, with gradients where the member learns."""
    encoder = deepcopy(encoder)
    choose_attention(encoder)
    for module in encoder.modules():
        if isinstance(module, nn.Dropout) and not member.encoder_dropout:
            module.p = 0
    if member.tuning == "lora":
        return _with_lora(encoder, member.lora_rank)
    encoder.requires_grad_(True)
    if member.freeze_embeddings and not member.frozen_layers:
        encoder.get_input_embeddings().requires_grad_(False)
    return encoder


def choose_attention(encoder: PreTrainedModel) -> None:
    """On a CPU and short texts, the fused attention's backward pass takes up to half of a step."""
    if not torch.accelerator.is_available():
        encoder.set_attn_implementation("eager")


def merged(tuned: Any, member: Member) -> PreTrainedModel:
    return tuned.merge_and_unload() if member.tuning == "lora" else tuned


def _with_lora(encoder: PreTrainedModel, rank: int) -> Any:
    from peft import LoraConfig, get_peft_model  # slow to import, and only LoRA needs it
    from peft.tuners.lora import LoraLayer

    lora = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear")
    adapted = get_peft_model(encoder, lora)
    for module in adapted.modules():
        if isinstance(module, LoraLayer):
            # peft would turn bf16 inputs into fp32, and autocast would turn them back.
            module.cast_input_dtype_enabled = False
    return adapted
