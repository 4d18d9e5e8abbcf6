"""Labelling with a converted model, and the inputs that its graph takes."""

import json
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from modeling_polar.conventions import ConfigLookups, upgrade
from modeling_polar.inference import (
    PLAIN,
    InputTemplate,
    Languages,
    Prediction,
    Threshold,
    predict,
    tokenize,
)
from modeling_polar.ngrams import ngram_batches, padded_ngrams

from .bare_tokenizer import BareTokenizer
from .sessions import BASE_WIDTH, core_pool, open_session, tight_batches

GRAPH, FACTS, TOKENIZER = "model.onnx", "facts.json", "tokens-{}.json"

TokenIds = list[list[int]]


class StoredConfig(ConfigLookups):
    """A `PolarConfig` from its JSON, without transformers."""

    def __init__(self, fields: dict[str, Any]) -> None:
        vars(self).update(upgrade(fields))
        self.id2label = dict(enumerate(self.labels))


class GraphScorer:
    """A `Scorer` from the folder that `convert` wrote. Threads may share it.

    Each of its `listeners` is told the texts and the tokens of every finished batch.
    """

    # In logits. Most differences between two texts that are below this come from int8.
    rounding_error = 0.1

    def __init__(self, folder: Path, graph: Path | None = None) -> None:
        facts = json.loads(stored := (folder / FACTS).read_bytes())
        self._identity = f"{folder.name}, {zlib.crc32(stored)}"
        self.folder, self.may_pad = folder, facts["may_pad"]
        self.config: Any = StoredConfig(facts["config"])
        self._width = max(encoder_widths(facts["config"]), default=0) or BASE_WIDTH
        self.listeners: list[Callable[[int, int], None]] = []
        self._pool = core_pool()
        # It opens while the caller reads its texts and identifies their languages.
        self._session: Any = self._pool.submit(open_session, graph or folder / GRAPH)
        tokenizers: list[Any] = [
            BareTokenizer(folder / TOKENIZER.format(number), **settings)
            for number, settings in enumerate(facts["tokenizers"])
        ]
        self.tokenizer, *self.other_tokenizers = tokenizers

    def __repr__(self) -> str:
        """Its `fingerprint` is taken from this. A folder in the cache is named for its model."""
        return f"GraphScorer({self._identity})"

    def predict(
        self, texts: Any, language: Languages = None, threshold: Threshold = None, **columns: str
    ) -> list[Prediction]:
        return predict(self, texts, language, threshold, **columns)

    def close(self) -> None:
        """Let go of its mapped files, which Windows would neither move nor delete."""
        self._pool.shutdown()
        self._session = None
        for tokenizer in self.tokenizer, *self.other_tokenizers:
            tokenizer.close()

    def window_logits(
        self, texts: list[str], languages: np.ndarray, output: str = "logits"
    ) -> np.ndarray:
        token_ids, session = tokenized(self, texts), self._session.result()
        lengths = [sum(len(ids[row]) for ids in token_ids) for row in range(len(texts))]

        def logits(batch: list[int]) -> np.ndarray:
            chosen = [[ids[row] for row in batch] for ids in token_ids]
            inputs = graph_inputs(self, [texts[row] for row in batch], languages[batch], chosen)
            [outputs] = session.run([output], inputs)
            for listener in self.listeners[:]:
                listener(len(batch), sum(lengths[row] for row in batch))
            return outputs

        by_length = tight_batches(lengths, self.may_pad, self._width)
        batches = [*(by_length if token_ids else ngram_batches(texts))]
        outputs = np.concatenate([*self._pool.map(logits, batches)])
        return outputs[np.argsort(np.concatenate(batches))]


def encoder_widths(fields: dict[str, Any]) -> list[int]:
    """From a `config.json`, which may be a stock model's. A width under another name is 0."""
    encoders = [encoder["config"] for encoder in fields.get("encoders", [{"config": fields}])]
    return [encoder.get("hidden_size") or encoder.get("dim", 0) for encoder in encoders]


def templates_of(config: Any) -> list[InputTemplate]:
    """Each has token ids of its own. A student's config lists no heads."""
    if not config.heads:
        return [PLAIN]
    return list({InputTemplate.of(head): None for head in config.heads if "encoder" in head})


def token_inputs(number: int) -> tuple[str, str]:
    """The names of the inputs of the template with this number."""
    suffix = f"_{number}" if number else ""
    return f"input_ids{suffix}", f"attention_mask{suffix}"


def ngram_names(masked: bool) -> tuple[str, str]:
    """The names differ, so that a program that does not mask its texts gets an error."""
    return ("masked_keys", "masked_counts") if masked else ("ngram_keys", "ngram_counts")


def tokenized(model: Any, texts: Sequence[str]) -> list[TokenIds]:
    """For each template, each text's token ids."""
    return [
        tokenize(template.tokenizer_of(model), texts, model.config.max_tokens, template)
        for template in templates_of(model.config)
    ]


def graph_inputs(
    model: Any, texts: Sequence[str], languages: np.ndarray, token_ids: list[TokenIds]
) -> dict[str, np.ndarray]:
    """One batch, by the inputs' names. `token_ids` are the texts' `tokenized`."""
    inputs, templates = dict[str, np.ndarray](), templates_of(model.config)
    for number, (template, ids) in enumerate(zip(templates, token_ids, strict=True)):
        padded = padded_tokens(ids, template.tokenizer_of(model).pad_token_id or 0)
        inputs.update(zip(token_inputs(number), padded, strict=True))
    if any("encoder" not in head for head in model.config.heads):
        masked = model.config.masks_ngrams
        inputs.update(zip(ngram_names(masked), padded_ngrams(texts, masked), strict=True))
    return inputs | ({"language_ids": languages.astype(np.int64)} if model.config.heads else {})


def padded_tokens(token_ids: Sequence[Sequence[int]], pad_id: int) -> tuple[np.ndarray, np.ndarray]:
    """`input_ids` and `attention_mask`, both [texts, tokens]."""
    lengths = np.array([len(ids) for ids in token_ids])
    mask = np.arange(lengths.max()) < lengths[:, None]
    input_ids = np.full(mask.shape, pad_id, np.int64)
    input_ids[mask] = np.concatenate(token_ids)
    return input_ids, mask.astype(np.int64)
