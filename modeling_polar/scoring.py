"""From texts to predictions, a chunk at a time. Every way of labelling texts comes through here."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice, repeat
from typing import Any, TypedDict

import torch
from torch import Tensor

from .configuration_polar import PolarConfig
from .conventions import NO_LANGUAGE, POOLED
from .encoders import batches_by_length, pad
from .errors import PolarError
from .views import PLAIN, View, tokenize

CHUNK_TEXTS = 2048


class Prediction(TypedDict):
    labels: list[str]
    scores: dict[str, float]
    language: str


def predictions(
    model: Any,
    texts: Iterable[str],
    language: str | Iterable[str | None] | None,
    threshold: float | Mapping[str, float] | None,
) -> Iterator[Prediction]:
    """One prediction for each text, in order. `model` is in evaluation mode."""
    config: PolarConfig = model.config
    thresholds = config.threshold_table(threshold)
    if language is None or isinstance(language, str):
        pairs = zip(texts, repeat(language))
    else:
        pairs = zip(texts, language, strict=True)
    while chunk := list(islice(pairs, CHUNK_TEXTS)):
        language_ids = [_language_id(config, code) for _, code in chunk]
        scores = _probabilities(model, [text for text, _ in chunk], language_ids)
        for row, language_id in zip(scores.tolist(), language_ids, strict=True):
            decisions = zip(config.labels, row, thresholds[language_id], strict=True)
            yield Prediction(
                labels=[label for label, score, least in decisions if score >= least],
                scores=dict(zip(config.labels, row, strict=True)),
                language=config.language_rows[language_id],
            )


def label_scores(prediction: Prediction) -> list[dict[str, Any]]:
    """As the Hub's widgets and pipelines write them: the highest first."""
    ranked = sorted(prediction["scores"].items(), key=lambda pair: -pair[1])
    return [{"label": label, "score": score} for label, score in ranked]


def token_batches(
    model: Any, texts: list[str], view: View = PLAIN
) -> Iterator[tuple[list[int], list[Tensor]]]:
    """The indices of texts of like length, with their `input_ids` and `attention_mask`."""
    token_ids = tokenize(model.tokenizer, texts, model.config.max_tokens, view)
    for batch in batches_by_length([len(ids) for ids in token_ids], model.device):
        padded = pad([token_ids[index] for index in batch], model.tokenizer.pad_token_id or 0)
        yield batch, [tensor.to(model.device) for tensor in padded]


def _language_id(config: PolarConfig, code: str | None) -> int:
    if code is not None and not isinstance(code, str):
        raise PolarError(f'A language is a code such as "eng", or None, but one is {code!r}.')
    language_id = config.language_id(code)
    if language_id == POOLED and config.languages and code not in (None, "", NO_LANGUAGE):
        warnings.warn(
            f"The model was not trained on the language {code}, and uses its pooled settings.",
            stacklevel=1,
        )
    return language_id


@torch.no_grad()
def _probabilities(model: Any, texts: list[str], language_ids: list[int]) -> Tensor:
    """[texts, labels]. A blank text shows nothing, and scores 0."""
    for text in texts:
        if not isinstance(text, str):
            raise PolarError(
                f'Every text must be a string, but one is {text!r:.40}. Use "" for none.'
            )
    scores = model.text_logits(texts, torch.tensor(language_ids)).sigmoid()
    scores[torch.tensor([not text.strip() for text in texts])] = 0
    return scores
