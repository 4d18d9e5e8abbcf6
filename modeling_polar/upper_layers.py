"""The top of an encoder, which a head tunes while the layers below stay frozen and shared."""

import re
from typing import Any

from torch import Tensor, nn

from .encoders import build_encoder

LAYER_NUMBER = re.compile(r"(?<=\.)\d+(?=\.)")


class UpperLayers(nn.Module):
    """An encoder of the `config` given, which takes states where it would embed tokens."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        self.model: Any = build_encoder(config)
        self.model.embeddings = _AsGiven()

    def forward(self, states: Tensor, attention_mask: Tensor) -> Tensor:
        """[texts, tokens, state], [texts, tokens] → [texts, tokens, state]."""
        return self.model(inputs_embeds=states, attention_mask=attention_mask)[0].to(states.dtype)


class _AsGiven(nn.Module):
    def forward(self, *_: Any, inputs_embeds: Tensor, **__: Any) -> Tensor:
        return inputs_embeds


def layer_number(name: str) -> int:
    """Of the layer that an encoder's tensor belongs to, or -1."""
    found = LAYER_NUMBER.search(name)
    return int(found[0]) if found else -1


def name_in_whole(name: str, below: int) -> str:
    """What the whole encoder calls a tensor of the layers above its first `below`."""
    return LAYER_NUMBER.sub(str(layer_number(name) + below), name, count=1)
