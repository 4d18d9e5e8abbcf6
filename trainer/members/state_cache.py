"""A frozen encoder's token states, computed once and kept on disk.

The cache has a folder for each encoder, named by a digest of its weights and architecture, by its
precision, by any extra layers and, for probes, by the pooling. Within it a text is found by a
digest of its token ids, which covers the tokenizer, the prompt and the length limit. A shard is a
file of raw states and a JSON index. Each appears whole, the index last, so runs may be killed or
may share the cache. A run leases its shards, so that no other drops them.
"""

import hashlib
import json
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from accelerate import PartialState
from torch import Tensor
from transformers import PreTrainedModel

from modeling_polar.batching import (
    batches_by_length,
    length_mask,
    length_multiple,
    map_batches,
    pad,
)
from modeling_polar.encoders import token_states
from modeling_polar.errors import PolarError
from modeling_polar.heads import pool

from ..engine.frozen_encoder import Int8Encoder, converted_encoder, copy_in, int8_pays
from ..engine.sessions import core_pool, tight_batches
from ..models.digest import weights_digest
from ..runtime.files import atomic_write, cache_root
from ..runtime.progress import progress_bar
from .cache_room import cache_lock, lease, make_room

SHARD_TEXTS = 1024

# Token ids, by their digest.
Texts = dict[str, Sequence[int]]
TokenIds = Sequence[Sequence[int]]
# The texts' indices, their states and their attention mask.
EncodedBatch = tuple[list[int], Tensor, Tensor]


class Location(NamedTuple):
    shard: Path
    first_token: int
    tokens: int


class CachedStates:
    """The states of a list of texts. Reading by offset keeps memory flat at any corpus size."""

    def __init__(self, locations: list[Location], width: int, stored: np.dtype) -> None:
        self.locations = locations
        self.width = width
        self.stored = stored

    def batch(self, rows: Iterable[int], multiple: int = 1) -> tuple[Tensor, Tensor]:
        """States [texts, tokens, width] in fp32, and their attention mask [texts, tokens]."""
        locations = [self.locations[row] for row in rows]
        mask = length_mask([location.tokens for location in locations], multiple)
        states = np.zeros((*mask.shape, self.width), self.stored)
        for padded, (shard, first_token, tokens) in zip(states, locations, strict=True):
            with shard.open("rb", buffering=0) as file:
                file.seek(first_token * self.width * self.stored.itemsize)
                file.readinto(padded[:tokens].data)
        return torch.from_numpy(states).float(), mask


class CachedVectors(CachedStates):
    """Pooled states, as texts of one token. They are small, so they stay in memory."""

    @cached_property
    def _vectors(self) -> Tensor:
        return super().batch(range(len(self.locations)))[0]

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
    token_ids, digest, converted = list(token_ids), weights_digest(encoder), None
    precision = str(dtype).removeprefix("torch.")
    if dtype != torch.float32 and any(table.is_floating_point() for table in encoder.buffers()):
        precision += "-weights"  # the plain name is taken by states whose buffers were rounded too
    lower = [number for number in extra_layers if number < encoder.config.num_hidden_layers]
    if int8_tokenizer is not None and int8_pays(encoder, sum(map(len, token_ids)), ranks.device):
        converted = converted_encoder(encoder, digest, int8_tokenizer, lower)
    precision = f"int8-{converted.name}" if converted else precision
    name = digest, precision, pooling, *map(str, lower)
    folder = cache_root() / "-".join(filter(None, name))
    folder.mkdir(parents=True, exist_ok=True)
    width = encoder.config.hidden_size * (1 + len(lower))
    number = np.dtype("float32" if pooling else "float16")
    token_bytes = width * number.itemsize
    keys = [hashlib.sha256(np.asarray(ids, "<i4").data).hexdigest()[:32] for ids in token_ids]

    with ExitStack() as on_failure:
        with cache_lock():
            stored = _read_indexes(folder, token_bytes)
            missing = {k: ids for k, ids in zip(keys, token_ids, strict=True) if k not in stored}
            in_use = {stored[key].shard for key in keys if key in stored}
            shards = _new_shards(folder, missing)
            release = on_failure.callback(lease([*in_use, *shards]))
        ranks.wait_for_everyone()
        if ranks.is_main_process:
            new_tokens = len(missing) if pooling else sum(map(len, missing.values()))
            with cache_lock():
                make_room(new_tokens * token_bytes, in_use)
        ranks.wait_for_everyone()

        if missing:
            share = list(shards.items())[ranks.process_index :: ranks.num_processes]
            total = sum(len(ids) for _, texts in share for ids in texts.values())
            if converted:
                encode = partial(_in_int8, Int8Encoder(converted))
            else:
                encode = partial(_in_torch, copy_in(encoder, dtype).to(ranks.device), pad_id, lower)
            with progress_bar("Encoding", total, "tokens") as bar:
                for shard, texts in share:
                    _write_shard(shard, texts, encode, pooling, bar.update)
            ranks.wait_for_everyone()
            stored = _read_indexes(folder, token_bytes, {*in_use, *shards})
        kind = CachedVectors if pooling else CachedStates
        states = kind([stored[key] for key in keys], width, number)
        on_failure.pop_all()
    weakref.finalize(states, release)
    return states


def _new_shards(folder: Path, texts: Texts) -> dict[Path, Texts]:
    by_length = sorted(texts.items(), key=lambda item: len(item[1]))
    shards = (dict(by_length[i : i + SHARD_TEXTS]) for i in range(0, len(texts), SHARD_TEXTS))
    return {
        folder / f"{hashlib.sha256(''.join(shard).encode()).hexdigest()[:32]}.states": shard
        for shard in shards
    }


def _in_torch(
    encoder: PreTrainedModel, pad_id: int, extra_layers: Sequence[int], token_ids: TokenIds
) -> Iterator[EncodedBatch]:
    def encoded(batch: list[int]) -> EncodedBatch:
        padded = pad([token_ids[index] for index in batch], pad_id, length_multiple(device))
        input_ids, mask = (tensor.to(device) for tensor in padded)
        return batch, token_states(encoder, input_ids, mask, extra_layers), mask

    device = encoder.device
    return map_batches(encoded, [*batches_by_length([*map(len, token_ids)], device)], device)


def _in_int8(encoder: Int8Encoder, token_ids: TokenIds) -> Iterator[EncodedBatch]:
    def encoded(batch: list[int]) -> EncodedBatch:
        states = encoder([token_ids[index] for index in batch])
        return batch, states, torch.ones(states.shape[:2], dtype=torch.long)

    with core_pool() as cores:
        yield from cores.map(encoded, tight_batches([*map(len, token_ids)], may_pad=False))


def _read_indexes(folder: Path, token_bytes: int, only: Iterable[Path] = ()) -> dict[str, Location]:
    """Where each stored text is. A shard that was cut short counts as missing."""
    locations = {}
    for shard in sorted(only or folder.glob("*.states")):
        try:
            lengths: dict[str, int] = json.loads(shard.with_suffix(".json").read_bytes())
        except (FileNotFoundError, ValueError):
            continue
        if shard.stat().st_size != sum(lengths.values()) * token_bytes:
            continue
        first_token = 0
        for key, tokens in lengths.items():
            locations[key] = Location(shard, first_token, tokens)
            first_token += tokens
    return locations


def _write_shard(
    shard: Path,
    texts: Texts,
    encode: Callable[[TokenIds], Iterator[EncodedBatch]],
    pooling: str | None,
    advance: Callable[[int], object],
) -> None:
    keys, token_ids, lengths = list(texts), list(texts.values()), {}
    with atomic_write(shard) as temporary, temporary.open("wb") as file:
        for batch, states, mask in encode(token_ids):
            states = pool(states.float(), mask, pooling) if pooling else states[mask.bool()].half()
            if not states.isfinite().all():
                raise PolarError(
                    "This encoder's states do not fit the cache's 16-bit numbers.\n"
                    "Choose another --backbone, or train without the cache: --set tuning=lora"
                )
            file.write(states.cpu().contiguous().numpy().data)
            lengths.update({keys[i]: 1 if pooling else len(token_ids[i]) for i in batch})
            advance(sum(len(token_ids[index]) for index in batch))
    with atomic_write(shard.with_suffix(".json")) as temporary:
        temporary.write_text(json.dumps(lengths))
