"""Scoring with an encoder's matrix products in fewer bits, where that moves the scores least."""

import torch
from torch import Tensor, nn


def multiply_in(dtype: torch.dtype, encoder: nn.Module, device: torch.device) -> None:
    """Round the encoder's linear layers to `dtype`, in place.

    The states between layers stay in fp32, and so do the attention's queries and keys in encoders
    of BERT's family. Rounding either adds half or more to the error of a score.
    """
    exact: set[nn.Module] = set()
    for module in list(encoder.modules()):
        parts = dict(module.named_children())
        if {"query", "key", "value"} <= set(parts):
            exact |= set(module.modules())
            module.add_module("value", _Rounded(parts["value"], dtype))
            module.forward = torch.autocast(device.type, enabled=False)(module.forward)
        elif isinstance(module, nn.Linear) and module not in exact:
            module.to(dtype)
    encoder.forward = torch.autocast(device.type, dtype)(encoder.forward)


class _Rounded(nn.Module):
    """A layer in fewer bits, between others in fp32."""

    def __init__(self, layer: nn.Module, dtype: torch.dtype) -> None:
        super().__init__()
        self.layer, self.dtype = layer.to(dtype), dtype

    def forward(self, states: Tensor) -> Tensor:
        return self.layer(states.to(self.dtype)).float()
