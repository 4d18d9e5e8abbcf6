"""Texts in batches of similar length, as tensors."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol, TypeVar

import torch
from torch import Tensor

from .tokenization import PLAIN, InputTemplate, Tokenizing, tokenize

# Batches of this many tokens run fastest on a CPU; a GPU needs more to be kept busy.
CPU_BATCH_TOKENS = 1024
GPU_BATCH_TOKENS = 16384
# Past a CPU's size, a batch ends at the first text that is this much shorter than its longest.
LEAST_LENGTH_SHARE = 0.8
# MPS compiles a graph for each tensor shape and never frees it, so lengths are rounded up there.
MPS_LENGTH_MULTIPLE = 16
# How many batches a CPU encodes at a time.
WORKERS = 2

Batch = TypeVar("Batch")
Result = TypeVar("Result")


class Encoding(Tokenizing, Protocol):
    @property
    def device(self) -> torch.device: ...


def map_batches(
    work: Callable[[Batch], Result], batches: Sequence[Batch], device: torch.device
) -> Iterator[Result]:
    """`map(work, batches)` without gradients. `work` must change nothing that batches share.

    A CPU takes two batches at a time, each on half of its threads, because threads that share a
    batch wait for one another after each of its many small operations.
    """
    threads, work = torch.get_num_threads(), torch.no_grad()(work)
    # A caller's autocast holds in its own thread only.
    is_plain_cpu = device.type == "cpu" and not torch.is_autocast_enabled("cpu")
    if not is_plain_cpu or threads % WORKERS or len(batches) < 2 * WORKERS:
        yield from map(work, batches)
        return
    pool = ThreadPoolExecutor(WORKERS, initializer=_use_threads, initargs=(threads // WORKERS,))
    try:
        yield from pool.map(work, batches)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def _use_threads(count: int) -> None:
    # A thread's first call takes the count that any thread set last, so that call comes first.
    torch.get_num_threads()
    torch.set_num_threads(count)


def pad(
    token_ids: Sequence[Sequence[int]], pad_id: int, multiple: int = 1
) -> tuple[Tensor, Tensor]:
    """`input_ids` and `attention_mask`, both [texts, tokens], padded on the right."""
    mask = length_mask([len(ids) for ids in token_ids], multiple)
    tokens = torch.cat([torch.as_tensor(ids, dtype=torch.long) for ids in token_ids])
    return torch.full_like(mask, pad_id).masked_scatter(mask.bool(), tokens), mask


def length_mask(lengths: Sequence[int], multiple: int = 1) -> Tensor:
    """The attention mask [texts, tokens] of texts with these lengths."""
    return (torch.arange(_round_up(max(lengths), multiple)) < torch.tensor(lengths)[:, None]).long()


def length_multiple(device: torch.device) -> int:
    """What a batch's length is padded to a multiple of."""
    return MPS_LENGTH_MULTIPLE if device.type == "mps" else 1


def _round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def batches_by_length(lengths: Sequence[int], device: torch.device) -> Iterator[list[int]]:
    """Indices of texts of similar length, longest first, within the device's token budget."""
    budget = CPU_BATCH_TOKENS if device.type == "cpu" else GPU_BATCH_TOKENS
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    start = 0
    while start < len(order):
        longest = _round_up(max(1, lengths[order[start]]), length_multiple(device))
        candidates = order[start : start + max(1, budget // longest)]
        least_length = LEAST_LENGTH_SHARE * lengths[order[start]]
        similar = sum(lengths[index] >= least_length for index in candidates)
        size = min(len(candidates), max(similar, CPU_BATCH_TOKENS // longest))
        if device.type == "mps":
            size = 2 ** (size.bit_length() - 1)
        yield candidates[:size]
        start += size


def batch_outputs(
    model: Encoding,
    work: Callable[[list[int], Tensor, Tensor], Tensor],
    texts: list[str],
    template: InputTemplate = PLAIN,
) -> Iterator[tuple[list[int], Tensor]]:
    """Each batch's indices, and on the CPU what `work` makes of them, its token ids and mask."""
    batches = list(token_batches(model, texts, template))
    return map_batches(
        lambda batch: (batch[0], work(batch[0], *batch[1]).cpu()), batches, model.device
    )


def token_batches(
    model: Encoding, texts: list[str], template: InputTemplate = PLAIN
) -> Iterator[tuple[list[int], list[Tensor]]]:
    """The indices of texts of similar length, with their `input_ids` and `attention_mask`."""
    tokenizer = template.tokenizer_of(model)
    token_ids = tokenize(tokenizer, texts, model.config.max_tokens, template)
    for batch in batches_by_length([len(ids) for ids in token_ids], model.device):
        pad_id = tokenizer.pad_token_id or 0
        padded = pad([token_ids[index] for index in batch], pad_id, length_multiple(model.device))
        yield batch, [tensor.to(model.device) for tensor in padded]
