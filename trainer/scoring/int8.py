"""An encoder's matrix products and word embeddings in int8, as modules that ONNX export traces.

No scale depends on the other texts of a batch. Three things keep the rounding small:

- Each input dimension is centred and divided by a power of its range, and the weights take that
  factor, so that a few outlying dimensions do not use up all the steps (SmoothQuant; Xiao et
  al., 2023).
- What follows the activation has rare, very large values, so there each token has its own scale.
  The other inputs are normalised, and take a fixed one, which is faster.
- The bias takes the mean error of the rounded weights.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from threading import Lock
from typing import Any

import torch
from torch import Tensor, nn
from torch.onnx.ops import symbolic
from transformers import PreTrainedModel

LEVELS = 127
# An input is stored as an unsigned byte around this, since processors multiply those fastest.
ZERO = 128
FIXED_SMOOTHING, PER_TOKEN_SMOOTHING = 0.7, 0.5
# A fixed scale leaves this much room for inputs beyond those that were seen.
HEADROOM = 1.1
EMBEDDINGS_AT_ONCE = 8192


@dataclass
class InputRange:
    """What a layer was given, in each dimension."""

    low: Tensor
    high: Tensor
    total: Tensor
    count: int


class Int8Linear(nn.Module):
    """It computes nothing in torch. `weight_levels` is the largest size of a rounded weight."""

    def __init__(self, layer: nn.Linear, seen: InputRange, weight_levels: int) -> None:
        super().__init__()
        self.per_token = layer.in_features > layer.out_features
        if self.per_token:
            centre = torch.zeros(layer.in_features)
            reach = torch.maximum(seen.high, -seen.low).clamp(min=1)
            steps = (reach / reach.median()) ** PER_TOKEN_SMOOTHING
        else:
            centre, reach = (seen.high + seen.low) / 2, (seen.high - seen.low) / 2
            reach = reach.clamp(min=reach.median() / 4 + 1e-6)
            steps = reach**FIXED_SMOOTHING
            steps *= HEADROOM * (reach / steps).max() / LEVELS
        weight, mean = layer.weight.data, seen.total / seen.count
        rounded, scales = _rounded_rows(weight * steps, weight_levels)
        bias = weight @ mean - (rounded * scales[:, None]) @ ((mean - centre) / steps)
        self.centre, self.factors = centre, 1 / steps
        # GELU and its kin go only a little below 0, which spares looking for the lowest value.
        self.is_signed = bool(seen.low.min() < -1)
        self.depth = 1e-6 + (not self.is_signed) * float(
            (seen.low.clamp(max=0) / steps).abs().max()
        )
        self.weight, self.scales = rounded.T.contiguous(), scales
        self.bias = bias if layer.bias is None else bias + layer.bias.data
        self.one, self.zero = torch.tensor(1.0), torch.tensor(ZERO, dtype=torch.uint8)

    def forward(self, states: Tensor) -> Tensor:
        if not self.per_token:
            inputs = _quantized((states - self.centre) * self.factors, self.one, self.zero)
            return self._product(inputs, self.bias)
        rows = (states * self.factors).reshape(-1, len(self.factors))
        steps = (rows.abs() if self.is_signed else rows).amax(1).clamp(min=self.depth) / LEVELS
        inputs = _quantized(rows, steps, torch.full_like(steps, ZERO, dtype=torch.uint8))
        outputs = self._product(inputs) * steps[:, None] + self.bias
        return outputs.reshape(*states.shape[:-1], len(self.bias))

    def _product(self, inputs: Tensor, bias: Tensor | None = None) -> Tensor:
        return symbolic(
            "com.microsoft::MatMulIntegerToFloat",
            (inputs, self.weight, self.one, self.scales, self.zero, None, bias),
            dtype=torch.float32,
            shape=(*inputs.shape[:-1], len(self.scales)),
            version=1,
        )


class Int8Embedding(nn.Module):
    def __init__(self, embedding: nn.Embedding, when_read: Callable[[Tensor], None]) -> None:
        super().__init__()
        table = embedding.weight.data
        self.table = torch.empty_like(table, dtype=torch.int8)
        self.scales = torch.empty(len(table), 1)
        for start in range(0, len(table), EMBEDDINGS_AT_ONCE):
            rows = slice(start, start + EMBEDDINGS_AT_ONCE)
            self.table[rows], self.scales[rows, 0] = _rounded_rows(table[rows], LEVELS)
            when_read(table[rows])

    def forward(self, input_ids: Tensor) -> Tensor:
        look_up = partial(nn.functional.embedding, input_ids)
        return look_up(self.table).float() * look_up(self.scales)


def input_ranges(encoders: list[Any], run: Callable[[], object]) -> dict[nn.Module, InputRange]:
    """What `run` gives to each linear layer that reads every token."""
    ranges, lock = dict[nn.Module, InputRange](), Lock()

    def record(layer: nn.Module, arguments: tuple[Tensor]) -> None:
        if arguments[0].dim() == 3:
            rows = arguments[0].flatten(0, 1)
            with lock:
                seen = ranges.setdefault(layer, InputRange(rows[0], rows[0], 0 * rows[0], 0))
                seen.low = torch.minimum(seen.low, rows.amin(0))
                seen.high = torch.maximum(seen.high, rows.amax(0))
                seen.total, seen.count = seen.total + rows.sum(0), seen.count + len(rows)

    with ExitStack() as hooks, torch.no_grad():
        for _, _, layer in _children(encoders):
            if isinstance(layer, nn.Linear):
                hooks.enter_context(layer.register_forward_pre_hook(record))
        run()
    return ranges


def quantize(
    encoders: list[Any],
    ranges: dict[nn.Module, InputRange],
    weight_levels: int,
    when_read: Callable[[Tensor], None] = lambda weights: None,
) -> None:
    """Replace the encoders' layers in place, one at a time. After this they can only be traced.

    `when_read` is given each part of the old weights once it is no longer needed.
    """
    for parent, name, layer in list(_children(encoders)):
        if isinstance(layer, nn.Linear) and layer in ranges:
            setattr(parent, name, Int8Linear(layer, ranges[layer], weight_levels))
            when_read(layer.weight.data)
        elif type(layer) is nn.Embedding and name in ("word_embeddings", "tok_embeddings"):
            setattr(parent, name, Int8Embedding(layer, when_read))
    for module in nn.ModuleList(encoders).modules():
        if isinstance(module, PreTrainedModel):
            module.set_attn_implementation("eager")  # SDPA's export guards against NaN, at a cost


def _children(encoders: list[Any]) -> Iterator[tuple[nn.Module, str, Any]]:
    for parent in nn.ModuleList(encoders).modules():
        yield from ((parent, name, child) for name, child in parent.named_children())


def _rounded_rows(matrix: Tensor, levels: int) -> tuple[Tensor, Tensor]:
    scales = matrix.abs().amax(1).clamp(min=1e-12) / levels
    return (matrix / scales[:, None]).round().to(torch.int8), scales


def _quantized(values: Tensor, steps: Tensor, zeros: Tensor) -> Tensor:
    """With one step for all, or one for each row."""
    inputs = values, steps, zeros
    return symbolic("QuantizeLinear", inputs, {"axis": 0}, dtype=torch.uint8, shape=values.shape)
