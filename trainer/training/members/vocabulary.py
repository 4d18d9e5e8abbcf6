"""Cutting an encoder's vocabulary, which is most of a small multilingual encoder's weights."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import Any

from tokenizers import Tokenizer
from torch import nn
from transformers import PreTrainedModel, PreTrainedTokenizerFast

from modeling_polar.conventions import CHUNK_TEXTS, PolarError, chunked
from modeling_polar.inference import tokenize

COUNTED_TOKENS = 512


def cut_tokenizer(tokenizer: Any, texts: Iterable[str], size: int) -> tuple[Any, list[int]]:
    """A tokenizer of `size` pieces, and the id that each of them had.

    Single characters come first, so that any word can still be spelled. Then come the pieces
    that the texts use most, and then those that were commonest when the encoder was pretrained.
    """
    settings = json.loads(tokenizer.backend_tokenizer.to_str())
    model, ids = settings["model"], tokenizer.get_vocab()
    if model["type"] not in ("Unigram", "WordPiece"):
        raise PolarError(
            f"A {model['type']} tokenizer's vocabulary cannot be cut.\n"
            "Keep all of it with: --set vocabulary=null"
        )
    counts, pieces = Counter[int](), sorted(ids, key=ids.__getitem__)
    for chunk in chunked(texts, str, CHUNK_TEXTS):
        counts.update(id_ for row in tokenize(tokenizer, chunk, COUNTED_TOKENS) for id_ in row)
    is_unigram, prefix = model["type"] == "Unigram", model.get("continuing_subword_prefix", "")
    added = {token["id"] for token in settings["added_tokens"]}

    def worth(id_: int) -> tuple[float, ...]:
        if id_ in added:
            return (2,)
        # WordPiece lists its pieces from the commonest down.
        prior = model["vocab"][id_][1] if is_unigram else -id_
        return len(pieces[id_].removeprefix(prefix)) == 1, counts[id_], prior

    kept = set(sorted(range(len(pieces)), key=worth, reverse=True)[:size])
    # A piece keeps its id if it can, since configs name the special ones by theirs.
    moved = iter(sorted(id_ for id_ in kept if id_ >= size))
    old_ids = [id_ if id_ in kept else next(moved) for id_ in range(size)]
    if is_unigram:
        scored = dict(enumerate(model["vocab"]))  # a token that was added later is not among them
        model["vocab"] = [scored.get(id_, [pieces[id_], 0.0]) for id_ in old_ids]
    else:
        model["vocab"] = {pieces[id_]: place for place, id_ in enumerate(old_ids)}
    for token in settings["added_tokens"]:
        token["id"] = old_ids.index(token["id"])
    cut = PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(json.dumps(settings)),
        model_max_length=tokenizer.model_max_length,
        **tokenizer.special_tokens_map,
    )
    return cut, old_ids


def keep_words(encoder: PreTrainedModel, old_ids: list[int]) -> None:
    words: Any = encoder.get_input_embeddings()
    kept = nn.Embedding.from_pretrained(words.weight.data[old_ids], False, words.padding_idx)
    encoder.set_input_embeddings(kept)
    encoder.config.vocab_size = len(old_ids)
