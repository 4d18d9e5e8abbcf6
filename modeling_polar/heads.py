"""Heads: from an encoder's token states, or from a text's characters, to each label's logit."""

from collections.abc import Callable, Sequence
from functools import cached_property
from importlib import import_module
from itertools import accumulate
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, normalize

from .conventions import POOLED, PolarError
from .encoders import UpperLayers
from .ngrams import ngram_batches, padded_ngrams


def mean_pool(states: Tensor, attention_mask: Tensor) -> Tensor:
    """[texts, tokens, state], [texts, tokens] → [texts, state]."""
    weights = attention_mask.to(states.dtype)[:, None]
    return (weights @ states)[:, 0] / weights.sum(-1).clamp(min=1)


def pool(states: Tensor, attention_mask: Tensor, pooling: str) -> Tensor:
    """One vector a text: the `"mean"` of its tokens' states, or the `"first"` or the `"last"`."""
    if pooling == "mean":
        return mean_pool(states, attention_mask)
    places = attention_mask.argmax(1) if pooling == "first" else attention_mask.cumsum(1).argmax(1)
    return states[torch.arange(states.shape[0]), places]


class Standardizer(nn.Module):
    """Takes each language's mean off the states and scales them.

    A frozen encoder's states are dominated by the language and by a few very large dimensions. A
    tuned encoder learns its way around both.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, language_rows: int, state_width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(language_rows, state_width))
        self.register_buffer("scale", torch.ones(state_width))

    def forward(self, vectors: Tensor, language_ids: Tensor) -> Tensor:
        """[texts, state], [texts] → [texts, state]."""
        return (vectors - self.mean[language_ids]) * self.scale


class Head(nn.Module):
    """What the heads share: dropout, and the optional parts that know the language.

    With the config of some `upper` layers, the states go through those first. With
    `extra_layers`, it reads those layers' states beside the top one's. `state_width` counts all.
    """

    reads = "states"

    def __init__(
        self,
        labels: int,
        language_rows: int,
        state_width: int,
        dropout: float = 0.1,
        standardize: bool = False,
        language_bias: bool = False,
        upper: dict[str, Any] | None = None,
        extra_layers: Sequence[int] = (),
    ) -> None:
        super().__init__()
        self.state_width, self.extra_layers = state_width, tuple(extra_layers)
        self.upper = None if upper is None else UpperLayers(upper)
        self.dropout = nn.Dropout(dropout)
        self.standardizer = Standardizer(language_rows, state_width) if standardize else None
        self.language_bias = (
            nn.Parameter(torch.zeros(language_rows, labels)) if language_bias else None
        )

    def forward(self, states: Tensor, attention_mask: Tensor, language_ids: Tensor) -> Tensor:
        """[texts, tokens, state], [texts, tokens], [texts] → [texts, labels]."""
        return self.from_top(self.top_states(states, attention_mask), attention_mask, language_ids)

    def from_top(self, states: Tensor, attention_mask: Tensor, language_ids: Tensor) -> Tensor:
        logits = self.logits(states, attention_mask, language_ids)
        return logits if self.language_bias is None else logits + self.language_bias[language_ids]

    def top_states(self, states: Tensor, attention_mask: Tensor) -> Tensor:
        if self.upper is None:
            return states
        width = self.state_width // (1 + len(self.extra_layers))
        top = self.upper(states[..., -width:], attention_mask).to(states.dtype)
        if not self.extra_layers:
            return top
        # The last frozen layer comes once, even if the head reads it as an extra one too.
        return torch.cat([states[..., : self.state_width - width], top], dim=-1)

    def logits(self, states: Tensor, attention_mask: Tensor, language_ids: Tensor) -> Tensor:
        raise NotImplementedError

    def text_vectors(self, states: Tensor, attention_mask: Tensor) -> Tensor:
        """The vectors [texts, state] whose statistics the standardizer is fitted to."""
        return mean_pool(states, attention_mask)


class SentenceHead(Head):
    """A head that reads one vector for each text."""

    def __init__(
        self,
        labels: int,
        language_rows: int,
        state_width: int,
        pooling: str = "mean",
        unit_length: bool = False,
        **shared: Any,
    ) -> None:
        super().__init__(labels, language_rows, state_width, **shared)
        self.pooling, self.unit_length = pooling, unit_length

    def text_vectors(self, states: Tensor, attention_mask: Tensor) -> Tensor:
        vectors = pool(states, attention_mask, self.pooling)
        return normalize(vectors) if self.unit_length else vectors

    def features(self, states: Tensor, attention_mask: Tensor, language_ids: Tensor) -> Tensor:
        """What `classify` gets: [texts, state]."""
        vectors = self.text_vectors(states, attention_mask)
        return vectors if self.standardizer is None else self.standardizer(vectors, language_ids)

    def logits(self, states: Tensor, attention_mask: Tensor, language_ids: Tensor) -> Tensor:
        return self.classify(self.dropout(self.features(states, attention_mask, language_ids)))

    def classify(self, vectors: Tensor) -> Tensor:
        raise NotImplementedError


class LinearHead(SentenceHead):
    """An independent linear classifier for each label."""

    def __init__(self, labels: int, language_rows: int, state_width: int, **shared: Any) -> None:
        super().__init__(labels, language_rows, state_width, **shared)
        self.classifier = nn.Linear(state_width, labels)

    def classify(self, vectors: Tensor) -> Tensor:
        return self.classifier(vectors)


class KernelHead(SentenceHead):
    """Support vector classifiers with a radial kernel. The logit is their decision function.

    The labels share one table of support vectors, which are embeddings of training texts.
    """

    def __init__(
        self, labels: int, language_rows: int, state_width: int, supports: int, **shared: Any
    ) -> None:
        super().__init__(labels, language_rows, state_width, **shared)
        self.support_vectors = nn.Parameter(torch.zeros(supports, state_width))
        self.coefficients = nn.Parameter(torch.zeros(supports, labels))
        self.gamma = nn.Parameter(torch.zeros(labels))
        self.intercept = nn.Parameter(torch.zeros(labels))

    def classify(self, vectors: Tensor) -> Tensor:
        # Raw states share a large offset, which would swamp their distances in rounding error.
        centre = self.support_vectors[:1].sum(0)
        squared = torch.cdist(vectors - centre, self.support_vectors - centre).square()
        by_label = zip(self.gamma, self.coefficients.T, strict=True)
        sums = [(-gamma * squared).exp() @ coefficients for gamma, coefficients in by_label]
        return torch.stack(sums, dim=1) + self.intercept


class TreeHead(SentenceHead):
    """An XGBoost or CatBoost model for each label, as the bytes of the library's own file format.

    `sizes` are their lengths. A label with none had one class only, and has just its intercept.
    """

    files: Tensor

    def __init__(
        self,
        labels: int,
        language_rows: int,
        state_width: int,
        library: str,
        sizes: list[int],
        **shared: Any,
    ) -> None:
        super().__init__(labels, language_rows, state_width, **shared)
        tree_library(library)
        self.library, self.sizes = library, sizes
        self.register_buffer("files", torch.zeros(sum(sizes), dtype=torch.uint8))
        self.intercept = nn.Parameter(torch.zeros(labels))

    def classify(self, vectors: Tensor) -> Tensor:
        features = vectors.detach().float().cpu().numpy()
        margins = np.column_stack([margin(features) for margin in self._margins])
        return vectors.new_tensor(margins) + self.intercept

    @cached_property
    def _margins(self) -> list[Callable[[np.ndarray], np.ndarray]]:
        return [self._opened(file.numpy().tobytes()) for file in self.files.cpu().split(self.sizes)]

    def _opened(self, file: bytes) -> Callable[[np.ndarray], np.ndarray]:
        library = tree_library(self.library)
        if not file:
            return lambda features: np.zeros(len(features))
        if self.library == "xgboost":
            booster = library.Booster(model_file=bytearray(file))
            return lambda features: booster.inplace_predict(features, predict_type="margin")
        model = library.CatBoost().load_model(blob=file)
        return lambda features: model.predict(features, prediction_type="RawFormulaVal")


def tree_library(name: str) -> Any:
    if name not in ("xgboost", "catboost"):
        raise PolarError(f"There is no tree library {name}.\nChoose from: xgboost, catboost")
    try:
        return import_module(name)
    except ImportError:
        raise PolarError(f"This model needs {name}.\nInstall it with: pip install {name}") from None


class Lexicon(NamedTuple):
    """One language's model. `keys` and `idf` are [n-grams], and `weights` [n-grams, labels].

    The rest are [labels]. Weights are bytes, and `scale` is a step of them. A label that the
    lexicon has not `learned` is left to the pooled one.
    """

    keys: Tensor
    idf: Tensor
    weights: Tensor
    scale: Tensor
    bias: Tensor
    learned: Tensor

    def logits(self, texts: Sequence[str]) -> Tensor:
        """[texts, labels], on the CPU."""
        return LexicalHead.of([self])(texts, torch.full([len(texts)], POOLED)).detach()


class LexicalHead(nn.Module):
    """The lexicons of the [languages + 1], end to end. `sizes` are their numbers of n-grams.

    A `masked` head reads texts through `ngrams.mask`.
    """

    reads = "text"
    keys: Tensor
    idf: Tensor
    weights: Tensor
    learned: Tensor

    def __init__(self, labels: int, sizes: list[int], masked: bool = True) -> None:
        super().__init__()
        self.sizes, self.masked = sizes, masked
        self.register_buffer("keys", torch.zeros(sum(sizes), dtype=torch.int32))
        self.register_buffer("idf", torch.zeros(sum(sizes), dtype=torch.uint8))
        self.register_buffer("weights", torch.zeros(sum(sizes), labels, dtype=torch.int8))
        self.scale = nn.Parameter(torch.zeros(len(sizes), labels))
        self.bias = nn.Parameter(torch.zeros(len(sizes), labels))
        self.register_buffer("learned", torch.zeros(len(sizes), labels, dtype=torch.bool))

    @classmethod
    def of(cls, lexicons: Sequence[Lexicon]) -> Self:
        head = cls(len(lexicons[0].bias), [len(lexicon.keys) for lexicon in lexicons])
        for name, parts in zip(Lexicon._fields, zip(*lexicons, strict=True), strict=True):
            whole = getattr(head, name).data
            whole.copy_(torch.cat(parts).view_as(whole))
        return head

    def lexicon(self, language_id: int) -> Lexicon:
        keys, idf, weights = (
            table.split(self.sizes)[language_id] for table in (self.keys, self.idf, self.weights)
        )
        scale, bias, learned = (row[language_id] for row in (self.scale, self.bias, self.learned))
        return Lexicon(keys, idf, weights, scale, bias, learned)

    def forward(self, texts: Sequence[str], language_ids: Tensor) -> Tensor:
        """[texts] → logits [texts, labels], on the CPU."""
        logits, device = torch.zeros(len(texts), self.bias.shape[1]), self.keys.device
        for batch in ngram_batches(texts):
            ngrams = padded_ngrams([texts[row] for row in batch], self.masked)
            inputs = (torch.as_tensor(a, device=device) for a in (*ngrams, language_ids[batch]))
            logits[batch] = self.from_ngrams(*inputs).cpu()
        return logits

    def from_ngrams(self, keys: Tensor, counts: Tensor, language_ids: Tensor) -> Tensor:
        """`padded_ngrams` [texts, n-grams], [texts] → logits [texts, labels]."""
        pooled = self._logits(keys, counts, torch.full_like(language_ids, POOLED))
        if not any(self.sizes[:POOLED]):
            return pooled
        by_language = self._logits(keys, counts, language_ids)
        return torch.where(self.learned[language_ids], by_language, pooled)

    def _logits(self, keys: Tensor, counts: Tensor, lexicons: Tensor) -> Tensor:
        """Each text's lexicon, on its TF-IDF vector of unit length."""
        if not any(self.sizes):
            return self.bias[lexicons].float()
        places, is_known = self._looked_up(keys, lexicons)
        values = (1 + counts.clamp(min=1).float().log()) * _taken(self.idf, places)
        values = normalize(values * (is_known & (counts > 0)))
        sums = (values[:, None] @ embedding(places, self.weights).float())[:, 0]
        return sums * self.scale[lexicons] + self.bias[lexicons]

    def _looked_up(self, keys: Tensor, lexicons: Tensor) -> tuple[Tensor, Tensor]:
        """Each key's place in the table, and whether the text's lexicon has it.

        It is a binary search, since ONNX has no `searchsorted`.
        """
        ends = [*accumulate(self.sizes)]
        first = lexicons.new_tensor([0, *ends[:-1]])[lexicons, None]
        end = lexicons.new_tensor(ends)[lexicons, None]
        last = (end - 1).clamp(min=0)
        offsets, reach = self._search_ranges(keys, lexicons)
        places = torch.minimum(first + offsets, last)
        for power in reversed(range(reach.bit_length())):
            further = torch.minimum(places + 2**power, last)
            places = torch.where(_taken(self.keys, further) <= keys, further, places)
        return places, (_taken(self.keys, places) == keys) & (first < end)

    def _search_ranges(self, keys: Tensor, lexicons: Tensor) -> tuple[Tensor, int]:
        """Where in its lexicon the search for each key starts, and how far on it may lie."""
        return torch.zeros_like(keys), max(self.sizes)


def _taken(table: Tensor, places: Tensor) -> Tensor:
    """`table[places]`, in the form that ONNX Runtime runs fastest."""
    return table.gather(0, places.flatten()).view_as(places)
