"""From texts to predictions, a chunk at a time. Every way of labelling texts comes through here.

Neither this module nor any that it imports needs torch or transformers, which the engine lacks.
"""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sized
from itertools import compress, repeat
from typing import TYPE_CHECKING, Any, Protocol, TypedDict

import numpy as np

from .chunks import CHUNK_TEXTS, chunked
from .conventions import IDENTIFY, NO_LANGUAGE, POOLED
from .errors import PolarError
from .frames import column_names, frame_columns, is_splits
from .language_detection import detected_language_id
from .normalization import normalize
from .tokenization import Tokenizing, check_length, window_spans

if TYPE_CHECKING:
    from .configuration_polar import PolarConfig

Languages = str | Iterable[str | None] | None
Threshold = float | Mapping[str, float] | None


class Scorer(Tokenizing, Protocol):
    """All that labelling needs of a model. A student, a cascade and a graph are scorers too."""

    def window_logits(self, texts: list[str], languages: np.ndarray) -> np.ndarray:
        """[texts], each cut to `max_tokens`, and their language ids → logits [texts, labels]."""


class Prediction(TypedDict):
    labels: list[str]
    scores: dict[str, float]
    language: str


def predict(
    model: Scorer,
    data: Any,
    language: Languages,
    threshold: Threshold,
    text_column: str | None = None,
    language_column: str | None = None,
) -> Any:
    """`PolarModel.predict`, for any scorer."""
    if is_splits(data):
        options = language, threshold, text_column, language_column
        return {split: predict(model, table, *options) for split, table in data.items()}
    texts = [data] if isinstance(data, str) else data
    if column_names(data) is not None:
        texts, codes = frame_columns(data, text_column, language_column)
        if codes is not None and (language is None or isinstance(language, str)):
            language = [code.strip() or language for code in codes]
    if (
        isinstance(texts, Sized)
        and isinstance(language, Sized)
        and not isinstance(language, str)
        and len(language) != len(texts)
    ):
        raise PolarError(
            f"There are {len(texts)} texts and {len(language)} languages.\n"
            'Give one language for each text, or one for all: language="eng"'
        )
    return list(predictions(model, texts, language, threshold))


def predictions(
    model: Scorer,
    texts: Iterable[str],
    language: Languages,
    threshold: Threshold,
) -> Iterator[Prediction]:
    """One prediction for each text, in order. `model` is in evaluation mode."""
    config = model.config
    thresholds = np.array(config.threshold_table(threshold))
    if language is None or isinstance(language, str):
        pairs = zip(texts, repeat(language))
    else:
        pairs = zip(texts, language, strict=True)
    for chunk in chunked(pairs, lambda pair: _checked(pair[0]), CHUNK_TEXTS):
        language_ids = [_language_id(config, code, text) for text, code in chunk]
        scores = sigmoid(text_logits(model, [text for text, _ in chunk], language_ids))
        decisions = decide(scores, thresholds[language_ids], config.single_label).tolist()
        for row, applies, language_id in zip(scores.tolist(), decisions, language_ids, strict=True):
            yield Prediction(
                labels=list(compress(config.labels, applies)),
                scores=dict(zip(config.labels, row, strict=True)),
                language=config.language_rows[language_id],
            )


def decide(scores: Any, thresholds: Any, single_label: bool) -> np.ndarray:
    """Which labels apply, from arrays or tensors [texts, labels].

    A single label is the one whose logit is furthest above its threshold's. A blank text, whose
    scores are all 0, has none.
    """
    scores, thresholds = np.asarray(scores, float), np.asarray(thresholds, float)
    if not single_label:
        return scores >= thresholds
    best = (logit(scores) - logit(thresholds)).argmax(1, keepdims=True)
    return (np.arange(scores.shape[1]) == best) & scores.any(1, keepdims=True)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits, dtype=float)).astype(logits.dtype)


def logit(scores: np.ndarray) -> np.ndarray:
    scores = np.clip(scores, 1e-12, 1 - 1e-12, dtype=float)
    return np.log(scores / (1 - scores))


def text_logits(model: Scorer, texts: list[str], language_ids: list[int]) -> np.ndarray:
    """[texts, labels]. A label takes its highest window's logit. A blank text shows nothing."""
    texts = [normalize(text, model.config.normalize) for text in texts]
    windows: dict[tuple[str, int], int] = {}
    owners, places = [], []
    for row, spans in enumerate(window_spans(model, texts)):
        for start, end in spans:
            if (window := texts[row][start:end]).strip():
                owners.append(row)
                places.append(windows.setdefault((window, language_ids[row]), len(windows)))
    logits = np.full((len(texts), len(model.config.labels)), -np.inf, np.float32)
    if windows:
        distinct, ids = zip(*windows, strict=True)
        np.maximum.at(logits, owners, model.window_logits(list(distinct), np.array(ids))[places])
    return logits


def label_scores(prediction: Prediction) -> list[dict[str, Any]]:
    """As the Hub's widgets and pipelines write them: the highest first."""
    ranked = sorted(prediction["scores"].items(), key=lambda pair: -pair[1])
    return [{"label": label, "score": score} for label, score in ranked]


def _checked(text: str) -> str:
    if not isinstance(text, str):
        raise PolarError(f'Every text must be a string, but one is {text!r:.40}. Use "" for none.')
    check_length(text)
    return text


def _language_id(config: "PolarConfig", code: str | None, text: str) -> int:
    if code is not None and not isinstance(code, str):
        raise PolarError(f'A language is a code such as "eng", or None, but one is {code!r:.40}.')
    if code == IDENTIFY:
        return detected_language_id(config, text)
    language_id = config.language_id(code)
    if language_id == POOLED and config.languages and code not in (None, "", NO_LANGUAGE):
        warnings.warn(
            f"The model was not trained on the language {code:.40}, and uses its pooled settings.",
            stacklevel=1,
        )
    return language_id
