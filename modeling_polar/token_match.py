"""Scoring each label by the tokens that lie closest to a direction of its own."""

import torch
from torch import Tensor, nn

# At this sharpness, a token whose cosine is higher by 0.1 counts twenty times as much.
SHARPNESS = 30
LOGITS_PER_COSINE = 7
# The directions are stored this much shorter, so AdamW moves them this much faster than the rest.
RATE_FACTOR = 5


class TokenMatch(nn.Module):
    """A soft maximum, over a text's tokens, of their projections on each label's direction.

    One word often decides a label. Label attention needs many rows to find such words, because its
    queries and keys start at random. This has one vector a label to learn.
    """

    def __init__(self, labels: int, state_width: int) -> None:
        super().__init__()
        self.directions = nn.Parameter(torch.zeros(labels, state_width))

    def point_at(self, names: Tensor) -> None:
        """Start from what sets each name's vector [labels, state] apart from the others.

        A lone label starts from nothing.
        """
        self.directions.data[:] = nn.functional.normalize(names - names.mean(0)) / RATE_FACTOR

    def forward(
        self,
        states: Tensor,
        attention_mask: Tensor,
        mean: Tensor | float = 0.0,
        scale: Tensor | float = 1.0,
    ) -> Tensor:
        """[texts, tokens, state], [texts, tokens] → what to add to the logits [texts, labels]."""
        with torch.autocast(states.device.type, enabled=False):
            tokens = (states - mean).mul_(scale).to(self.directions.dtype)
            lengths = tokens.norm(dim=-1, keepdim=True).clamp(min=1e-3)
            matches = tokens @ self.directions.T * (RATE_FACTOR * SHARPNESS) / lengths
            padding = attention_mask[..., None] == 0
            total = matches.masked_fill(padding, torch.finfo(matches.dtype).min).logsumexp(1)
            counts = attention_mask.sum(1, keepdim=True).to(total.dtype)
            return (total - counts.log()) * (LOGITS_PER_COSINE / SHARPNESS)
