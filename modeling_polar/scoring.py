"""From texts to predictions, a chunk at a time. Every way of labelling texts comes through here."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import repeat
from typing import Any, TypedDict, TypeVar

import torch
from torch import Tensor

from .configuration_polar import PolarConfig
from .conventions import IDENTIFY, NO_LANGUAGE, POOLED
from .encoders import batches_by_length, pad
from .errors import PolarError
from .identifying import identified
from .lanes import in_lanes
from .views import PLAIN, View, tokenize
from .windows import check_length, window_spans

CHUNK_TEXTS = 2048
CHUNK_CHARACTERS = 1_000_000

Item = TypeVar("Item")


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
    for chunk in chunked(pairs, lambda pair: _checked(pair[0]), CHUNK_TEXTS):
        language_ids = [_language_id(config, code, text) for text, code in chunk]
        scores = text_logits(model, [text for text, _ in chunk], language_ids).sigmoid()
        for row, language_id in zip(scores.tolist(), language_ids, strict=True):
            decisions = zip(config.labels, row, thresholds[language_id], strict=True)
            yield Prediction(
                labels=[label for label, score, least in decisions if score >= least],
                scores=dict(zip(config.labels, row, strict=True)),
                language=config.language_rows[language_id],
            )


@torch.no_grad()
def text_logits(model: Any, texts: list[str], language_ids: list[int]) -> Tensor:
    """[texts, labels]. A label takes its highest window's logit. A blank text shows nothing."""
    windows: dict[tuple[str, int], int] = {}
    owners, places = [], []
    for row, spans in enumerate(window_spans(model, texts)):
        for start, end in spans:
            if (window := texts[row][start:end]).strip():
                owners.append(row)
                places.append(windows.setdefault((window, language_ids[row]), len(windows)))
    logits = torch.full((len(texts), len(model.config.labels)), -torch.inf)
    if windows:
        distinct, ids = zip(*windows, strict=True)
        own = model.window_logits(list(distinct), torch.tensor(ids))[places]
        logits.scatter_reduce_(0, torch.tensor(owners)[:, None].expand_as(own), own, "amax")
    return logits


def label_scores(prediction: Prediction) -> list[dict[str, Any]]:
    """As the Hub's widgets and pipelines write them: the highest first."""
    ranked = sorted(prediction["scores"].items(), key=lambda pair: -pair[1])
    return [{"label": label, "score": score} for label, score in ranked]


def chunked(
    items: Iterable[Item], text_of: Callable[[Item], str], size: int
) -> Iterator[list[Item]]:
    """Runs of items, long enough to batch by length and short enough to bound the memory."""
    chunk, characters = list[Item](), 0
    for item in items:
        chunk.append(item)
        characters += len(text_of(item))
        if len(chunk) >= size or characters >= CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk


def batch_outputs(
    model: Any,
    work: Callable[[list[int], Tensor, Tensor], Tensor],
    texts: list[str],
    view: View = PLAIN,
) -> Iterator[tuple[list[int], Tensor]]:
    """Each batch's indices, and on the CPU what `work` makes of them, its token ids and mask."""
    batches = list(token_batches(model, texts, view))
    return in_lanes(lambda own: (own[0], work(own[0], *own[1]).cpu()), batches, model.device)


def token_batches(
    model: Any, texts: list[str], view: View = PLAIN
) -> Iterator[tuple[list[int], list[Tensor]]]:
    """The indices of texts of like length, with their `input_ids` and `attention_mask`."""
    token_ids = tokenize(model.tokenizer, texts, model.config.max_tokens, view)
    for batch in batches_by_length([len(ids) for ids in token_ids], model.device):
        padded = pad([token_ids[index] for index in batch], model.tokenizer.pad_token_id or 0)
        yield batch, [tensor.to(model.device) for tensor in padded]


def _checked(text: str) -> str:
    if not isinstance(text, str):
        raise PolarError(f'Every text must be a string, but one is {text!r:.40}. Use "" for none.')
    check_length(text)
    return text


def _language_id(config: PolarConfig, code: str | None, text: str) -> int:
    if code is not None and not isinstance(code, str):
        raise PolarError(f'A language is a code such as "eng", or None, but one is {code!r:.40}.')
    if code == IDENTIFY:
        return identified(config, text)
    language_id = config.language_id(code)
    if language_id == POOLED and config.languages and code not in (None, "", NO_LANGUAGE):
        warnings.warn(
            f"The model was not trained on the language {code:.40}, and uses its pooled settings.",
            stacklevel=1,
        )
    return language_id
