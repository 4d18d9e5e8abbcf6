"""Tuning an encoder on a CPU, in memory that grows with neither the texts' length nor the steps."""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from ..runtime.heap import release_free_pages
from .trainer import PolarTrainer

# The backward pass keeps every layer's activations, and a CPU gains nothing from more at a time.
CPU_PASS_TOKENS = 1024
# oneDNN caches a kernel for each new shape. Those small blocks land between the activations, and
# leave holes that the next batch's do not fit.
RELEASE_STEPS = 8


class LowMemoryTrainer(PolarTrainer):
    """It sums the gradient of a batch of long texts over parts of the batch.

    The model's loss is the mean over the known labels, and batches are padded on the right.
    """

    _share: Tensor | float = 1.0

    def _backward(self, model: nn.Module, inputs: dict[str, Any], items: Any) -> Tensor:
        ids, self._share = inputs.get("input_ids"), 1.0
        if self.args.device.type != "cpu" or ids is None:
            return super()._backward(model, inputs, items)
        if self.state.global_step % RELEASE_STEPS == 0:
            release_free_pages()
        if ids.numel() <= CPU_PASS_TOKENS:
            return super()._backward(model, inputs, items)
        parts, known, losses = list(_parts(inputs)), (inputs["labels"] >= 0).sum(), []
        for part in parts:
            self._share = (part["labels"] >= 0).sum() / known.clamp(min=1)
            # Processes have different numbers of parts, so they meet only in the last.
            with nullcontext() if part is parts[-1] else self.accelerator.no_sync(model):
                losses.append(super()._backward(model, part, items))
        return torch.stack(losses).sum()

    def compute_loss(self, model: nn.Module, *args: Any, **kwargs: Any) -> Any:
        result = super().compute_loss(model, *args, **kwargs)
        return result if isinstance(result, tuple) else result * self._share


def _parts(inputs: dict[str, Tensor]) -> Iterator[dict[str, Tensor]]:
    """From the longest texts down, each padded only to its own longest."""
    lengths, order = inputs["attention_mask"].sum(1).sort(descending=True, stable=True)
    start = 0
    while start < len(order):
        longest = int(lengths[start])
        rows = order[start : start + max(1, CPU_PASS_TOKENS // longest)]
        part = {name: tensor[rows] for name, tensor in inputs.items()}
        yield part | {name: part[name][:, :longest] for name in ("input_ids", "attention_mask")}
        start += len(rows)
