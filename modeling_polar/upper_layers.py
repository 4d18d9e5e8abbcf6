"""The top of an encoder, which a head tunes while the layers below stay frozen and shared."""

from typing import Any

from torch import Tensor, nn

from .encoders import build_encoder


class UpperLayers(nn.Module):
    """An encoder of the `config` given, which takes states where it would embed tokens."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        self.model: Any = build_encoder(config)
        self.model.embeddings = _AsGiven()

    def forward(self, states: Tensor, attention_mask: Tensor) -> Tensor:
        """[texts, tokens, state], [texts, tokens] → [texts, tokens, state]."""
        own = states.to(next(self.parameters()).dtype)
        return self.model(inputs_embeds=own, attention_mask=attention_mask)[0].to(states.dtype)


class _AsGiven(nn.Module):
    def forward(self, *_: Any, inputs_embeds: Tensor, **__: Any) -> Tensor:
        return inputs_embeds
