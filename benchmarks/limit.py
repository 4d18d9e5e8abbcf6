"""The encoder pass against its limit: its arithmetic, at this machine's rate for bare products."""

import sys
import time

import pandas as pd
import torch
from torch import nn

from modeling_polar.encoders import CPU_BATCH_TOKENS
from modeling_polar.scoring import token_batches
from polar_trainer.loading import load_for_scoring


def share_of_limit(texts: list[str], precision: str) -> str:
    """The ready model's frozen layers on `texts`, with a bare product timed after each batch."""
    model = load_for_scoring(None, precision)
    [encoder] = model.encoders
    weights = [own.weight for own in encoder.modules() if isinstance(own, nn.Linear)]
    largest = max(weights, key=torch.numel)
    states = torch.randn(CPU_BATCH_TOKENS, largest.size(1)).to(largest.dtype)
    tokens, seconds, products = 0, 0.0, []
    for _, (input_ids, mask) in token_batches(model, texts):
        start = time.perf_counter()
        encoder(input_ids=input_ids, attention_mask=mask)
        middle = time.perf_counter()
        nn.functional.linear(states, largest)
        products.append(time.perf_counter() - middle)
        tokens, seconds = tokens + int(mask.sum()), seconds + middle - start
    rate = len(states) * largest.numel() / pd.Series(products).median()
    limit = rate / sum(map(torch.numel, weights))
    return (
        f"{largest.dtype}: {tokens / seconds:,.0f} tokens a second, {tokens / seconds / limit:.0%} "
        f"of the {limit:,.0f} that {2 * rate / 1e9:.0f} GFLOP/s allow"
    )


if __name__ == "__main__":
    with torch.no_grad():
        posts = pd.read_csv(sys.argv[1], keep_default_na=False)
        print(share_of_limit(posts["text"].tolist(), "auto"))
