"""A frozen encoder's token states, computed once and kept in the cache.

They have a folder for each encoder, precision, pooling and set of layers. Within it a text is found
by its token ids, which cover the tokenizer, the prompt and the length limit.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from accelerate import PartialState
from torch import Tensor
from transformers import PreTrainedModel

from modeling_polar.conventions import PolarError
from modeling_polar.encoders import EncodedBatch, encode, length_mask
from modeling_polar.heads import pool

from ...runtime.cache import ArrayCache, check_fits, make_room
from ...runtime.files import cache_root
from ...runtime.fingerprint import fingerprint
from ...runtime.progress import progress_bar
from ...scoring.frozen_encoder import Int8Encoder, converted_encoder, copy_in, int8_pays

SHARD_TEXTS = 1024

# Token ids, by their fingerprint.
Texts = dict[str, Sequence[int]]


class CachedStates:
    """The states of a list of texts. Reading by offset keeps memory flat at any corpus size."""

    def __init__(self, cache: ArrayCache, keys: list[str], width: int, stored: np.dtype) -> None:
        self.cache, self.keys, self.width, self.stored = cache, keys, width, stored

    def batch(self, rows: Iterable[int], multiple: int = 1) -> tuple[Tensor, Tensor]:
        """States [texts, tokens, width] in fp32, and their attention mask [texts, tokens]."""
        texts = [np.frombuffer(self.cache.read(self.keys[row]), self.stored) for row in rows]
        mask = length_mask([len(text) // self.width for text in texts], multiple)
        states = np.zeros((*mask.shape, self.width), self.stored)
        for padded, text in zip(states, texts, strict=True):
            padded[: len(text) // self.width] = text.reshape(-1, self.width)
        return torch.from_numpy(states).float(), mask


class CachedVectors(CachedStates):
    """Pooled states, as texts of one token. They are small, so they stay in memory."""

    @cached_property
    def _vectors(self) -> Tensor:
        return super().batch(range(len(self.keys)))[0]

    def batch(self, rows: Iterable[int], multiple: int = 1) -> tuple[Tensor, Tensor]:
        vectors = self._vectors[np.fromiter(rows, int)]
        return vectors, torch.ones(len(vectors), 1, dtype=torch.long)


def cached_states(
    encoder: PreTrainedModel,
    token_ids: Sequence[Sequence[int]],
    pad_id: int,
    ranks: PartialState,
    dtype: torch.dtype = torch.float32,
    pooling: str | None = None,
    extra_layers: Sequence[int] = (),
    int8_tokenizer: Any = None,
) -> CachedStates:
    """Encode the texts that the cache lacks, each process taking its share of the shards.

    Given the encoder's tokenizer, which a conversion needs, it runs in int8 where that pays.
    """
    token_ids, digest, converted = list(token_ids), fingerprint(encoder), None
    lower = [number for number in extra_layers if number < encoder.config.num_hidden_layers]
    if int8_tokenizer is not None and int8_pays(encoder, sum(map(len, token_ids)), ranks.device):
        converted = converted_encoder(encoder, digest, int8_tokenizer, lower)
    precision = converted.name if converted else dtype
    cache = ArrayCache(cache_root() / fingerprint(digest, precision, pooling, lower))
    width = encoder.config.hidden_size * (1 + len(lower))
    number = np.dtype("float32" if pooling else "float16")
    keys = [fingerprint(np.asarray(ids, "<i4")) for ids in token_ids]

    cache.lease.hold([converted] if converted else [])
    cache.find(keys)
    missing = {key: ids for key, ids in zip(keys, token_ids, strict=True) if key not in cache}
    ranks.wait_for_everyone()
    new_tokens = len(missing) if pooling else sum(map(len, missing.values()))
    new_bytes = new_tokens * width * number.itemsize
    check_fits(new_bytes + cache.shard_bytes())
    if ranks.is_main_process:
        make_room(new_bytes)
    ranks.wait_for_everyone()

    if missing:
        share = [*_parts(missing)][ranks.process_index :: ranks.num_processes]
        total = sum(len(ids) for texts in share for ids in texts.values())
        if converted:
            run: Any = Int8Encoder(converted)
        else:
            copy = copy_in(encoder, dtype).to(ranks.device)
            run = partial(encode, copy, pad_id=pad_id, extra_layers=lower)
        with progress_bar("Encoding", total, "tokens") as bar:
            for texts in share:
                cache.add([*texts], _arrays(texts, run([*texts.values()]), pooling, bar.update))
        ranks.wait_for_everyone()
        cache.find(keys)
    return (CachedVectors if pooling else CachedStates)(cache, keys, width, number)


def _parts(texts: Texts) -> Iterator[Texts]:
    by_length = sorted(texts.items(), key=lambda item: len(item[1]))
    return (dict(by_length[i : i + SHARD_TEXTS]) for i in range(0, len(texts), SHARD_TEXTS))


def _arrays(
    texts: Texts,
    batches: Iterable[EncodedBatch],
    pooling: str | None,
    advance: Callable[[int], object],
) -> Iterator[tuple[str, np.ndarray]]:
    keys = [*texts]
    for batch, states, mask in batches:
        kept = pool(states.float(), mask, pooling) if pooling else states[mask.bool()].half()
        if not kept.isfinite().all():
            raise PolarError(
                "This encoder's states do not fit the cache's 16-bit numbers.\n"
                "Choose another --backbone, or train without the cache: --set tuning=lora"
            )
        by_text = kept.cpu().split(1 if pooling else mask.sum(1).tolist())
        yield from ((keys[row], part.numpy()) for row, part in zip(batch, by_text, strict=True))
        advance(int(mask.sum()))
