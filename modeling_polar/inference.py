"""From texts to predictions, a chunk at a time. Every way of labelling texts comes through here.

Neither this module nor any that it imports needs torch or transformers, which the engine lacks.
"""

import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import ExitStack
from functools import cache
from itertools import compress, pairwise, repeat
from math import ceil, inf
from threading import Lock
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypedDict

import numpy as np
from tqdm.auto import tqdm

from .conventions import (
    CHUNK_TEXTS,
    IDENTIFIER,
    IDENTIFY,
    NO_LANGUAGE,
    POOLED,
    ConfigLookups,
    PolarError,
    chunked,
)
from .inputs import check_length, column_names, frame_columns, is_splits
from .normalization import normalize

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

    from .configuration_polar import PolarConfig

# No token is this long, so cutting a text here changes nothing and bounds the tokenizer's work.
MAX_CHARACTERS_PER_TOKEN = 100
# Long texts are tokenised in runs of this many characters, lest they take all of the tokenizer's
# threads from another caller.
RUN_CHARACTERS = 50_000
# A text with no more tokens than this many passages is a post, and is read whole.
PASSAGES_IN_A_POST = 4
# A line with less than this share of a passage, such as a title, is read with the next one.
LEAST_PARAGRAPH = 0.25
# Of the power means. A whole paragraph's score is trusted more than that of a cut from one.
PASSAGE_POWER, PARAGRAPH_POWER = 2, 4
# A passage's tokens are counted by sentence, and it may have this many more when it is read whole.
SLACK_TOKENS = 2
SENTENCE_END = re.compile(r"(?:[.!?…؟][\"'»”’)]{0,2}\s|[。！？۔।॥።។။\n]++[”」』]?)\s*")

READ_CHARACTERS = 1000
# A language that the model was trained on is taken to be this many times as likely as another.
PRIOR_ODDS = 8
# Its share of the best few guesses must reach this.
LEAST_SHARE = 0.35
# Another language is only named, and a wrong name helps nobody, so it must reach this.
LEAST_SHARE_OF_OTHER = 0.9
GUESSES = 8
NOT_LANGUAGE = re.compile(r"https?://\S+|[@#]\w+|\b(?:URL|USER|RT)\b")
VARIETY_OF = {"arz": "ar", "ary": "ar", "wuu": "zh", "yue": "zh"}
# The library knows Punjabi in Gurmukhi only, and takes it for Urdu in Arabic letters.
PUNJABI_WORDS = {
    "دا",
    "دی",
    "دے",
    "نوں",
    "توں",
    "وچ",
    "تے",
    "اے",
    "نیں",
    "نال",
    "وی",
    "تسی",
    "گل",
    "سی",
}
URDU_WORDS = {"کا", "کی", "کے", "کو", "سے", "میں", "اور", "ہے", "ہیں", "ساتھ", "بھی", "وہ", "یہ"}
# Nor does it know Hindi or Urdu in Latin letters. They are typed alike, so both count as Hindi.
# A model that has settings for both uses its pooled ones, lest either's base rate decide.
ROMANISED = "hi-Latn"
ROMANISED_WORDS = re.compile(
    r"\b(?:hain?|nahin?|aur|kya|yeh|woh|hum|aap|bhi|koi|kuch|sab|kar|kar[nt][aei]|rah[aei]|hot[aei]"
    r"|gay[ae]|liye|wal[ae]|b[ao]h[aou]t|apn[aei]|[iu]nko|[iu]nhe|mujhe|hoon|ky[ou]n|lekin|logon"
    r"|chahiye|yaar|sirf|saath)\b"
)
# These are common in other languages too, so they only confirm one of those above.
ROMANISED_PARTICLES = re.compile(r"\b(?:k[aeio]|mein|toh)\b")


# `predict` shows a bar for this many texts, once they have taken two seconds.
BAR_TEXTS = 50

Languages = str | Iterable[str | None] | None
Threshold = float | Mapping[str, float] | None


class Tokenizing(Protocol):
    @property
    def config(self) -> "PolarConfig": ...
    @property
    def tokenizer(self) -> "PreTrainedTokenizerBase": ...


class InputTemplate(NamedTuple):
    """What an encoder reads around a text: a prompt before it, or a label's name after it.

    `tokenizer` is the number of the model's tokenizer that suits the encoder.
    """

    prompt: str = ""
    pair: str = ""
    tokenizer: int = 0

    @classmethod
    def of(cls, head: Mapping[str, Any]) -> "InputTemplate":
        """The template of one of a config's `heads`."""
        return cls(head.get("prompt", ""), head.get("pair", ""), head.get("tokenizer", 0))

    def tokenizer_of(self, model: Any) -> "PreTrainedTokenizerBase":
        return model.other_tokenizers[self.tokenizer - 1] if self.tokenizer else model.tokenizer


PLAIN = InputTemplate()


def tokenize(
    tokenizer: "PreTrainedTokenizerBase",
    texts: Sequence[str],
    max_tokens: int,
    template: InputTemplate = PLAIN,
) -> list[list[int]]:
    """Token ids of `prompt text [SEP] pair`. It is the text's end that is cut to fit."""
    cut = [
        template.prompt + text.strip()[: max_tokens * MAX_CHARACTERS_PER_TOKEN] for text in texts
    ]
    pairs = [template.pair] * len(cut) if template.pair else None
    return tokenizer(
        [*map(replace_surrogates, cut)], pairs, truncation="only_first", max_length=max_tokens
    )["input_ids"]


def replace_surrogates(text: str) -> str:
    """With ? for half of an emoji, which JSON can hold and a tokenizer cannot read."""
    return text.encode(errors="replace").decode()


class Passage(NamedTuple):
    """Where it lies in its text, in characters, and the normalized words that the model reads."""

    start: int
    end: int
    read: str


def passages(model: Tokenizing, texts: Sequence[str]) -> list[list[Passage]]:
    """A post is one passage. So is each paragraph of a longer text, if it is no longer."""
    config = model.config
    room = config.max_tokens - max(
        _overhead(model.tokenizer, InputTemplate.of(head)) for head in config.heads or [{}]
    )
    size = max(1, min(config.passage_tokens or room, room - SLACK_TOKENS))
    most = min(room, PASSAGES_IN_A_POST * size)
    found = [[Passage(0, len(text), normalize(text, config.normalize))] for text in texts]
    # No token is shorter than a byte, but for one that marks the start.
    rows = [
        n for n, [whole] in enumerate(found) if len(whole.read.encode(errors="replace")) >= most
    ]
    for row, count in zip(rows, _counts(model, [found[row][0].read for row in rows]), strict=True):
        if count > most:
            text = texts[row]
            cuts = pairwise([*_passage_starts(model, text, size, most), len(text)])
            found[row] = [Passage(a, b, normalize(text[a:b], config.normalize)) for a, b in cuts]
    return found


def _passage_starts(model: Tokenizing, text: str, size: int, most: int) -> Iterator[int]:
    """A paragraph of more than `most` tokens is cut into runs of sentences of up to `size`."""
    paragraphs: list[list[tuple[int, int]]] = [[]]
    tokens = 0
    for start, end, count in _sentences(model, text, size):
        paragraphs[-1].append((start, count))
        tokens += count
        if _ends_line(text[start:end]) and tokens >= LEAST_PARAGRAPH * size:
            paragraphs.append([])
            tokens = 0
    for sentences in paragraphs:
        is_whole, tokens = sum(count for _, count in sentences) <= most - SLACK_TOKENS, 0
        for number, (start, count) in enumerate(sentences):
            if not number or (not is_whole and tokens and tokens + count > size):
                yield start
                tokens = 0
            tokens += count


def _ends_line(text: str) -> bool:
    return "\n" in text[len(text.rstrip()) :]


def _sentences(model: Tokenizing, text: str, size: int) -> list[tuple[int, int, int]]:
    """Each one's start, end and tokens. One of more than `size` tokens is cut between words."""
    ends = sorted({0, len(text), *(match.end() for match in SENTENCE_END.finditer(text))})
    waiting, pieces = list(pairwise(ends)), []
    while waiting:
        read = [normalize(text[start:end], model.config.normalize) for start, end in waiting]
        counted, waiting = zip(waiting, _counts(model, read), strict=True), []
        for (start, end), count in counted:
            if count <= size or end - start == 1:
                pieces.append((start, end, count))
            else:
                waiting += _even_parts(text, start, end, ceil(count / size))
    return sorted(pieces)


def _even_parts(text: str, start: int, end: int, parts: int) -> Iterable[tuple[int, int]]:
    step = max(1, (end - start) // parts)
    places = range(start + step, end - step // 2, step)
    cuts = (text.rfind(" ", max(start, at - step), at) + 1 or at for at in places)
    return pairwise([start, *cuts, end])


def _counts(model: Tokenizing, texts: list[str]) -> Iterator[int]:
    for run in chunked(map(replace_surrogates, texts), str, CHUNK_TEXTS, RUN_CHARACTERS):
        tokens = model.tokenizer(run, add_special_tokens=False, verbose=False)
        yield from map(len, tokens["input_ids"])


def _overhead(tokenizer: Any, template: InputTemplate) -> int:
    return len(tokenizer(template.prompt, template.pair or None)["input_ids"])


def detect_language(config: "PolarConfig", text: str) -> str:
    """The model's code for the text's language, or py3langid's for another, or `und` if unsure."""
    if not config.languages:
        return NO_LANGUAGE
    text = NOT_LANGUAGE.sub(" ", normalize(text[:READ_CHARACTERS], config.normalize))
    is_romanised, odds = _is_romanised(text), dict[str, float]()
    if is_romanised and POOLED not in (config.language_id("hi"), config.language_id("ur")):
        return ROMANISED
    for code, chance in [("hi", 1.0)] if is_romanised else _identifier().rank(text)[:GUESSES]:
        ids = (config.language_id(candidate) for candidate in _candidates(code, text))
        known = next((config.languages[id_] for id_ in ids if id_ != POOLED), None)
        key, weight = (code, 1) if known is None else (known, PRIOR_ODDS)
        odds[key] = odds.get(key, 0) + weight * chance
    best = max(odds, key=odds.__getitem__)
    least = LEAST_SHARE if best in config.languages else LEAST_SHARE_OF_OTHER
    is_sure = odds[best] >= least * sum(odds.values()) and any(map(str.isalpha, text))
    return best if is_sure else NO_LANGUAGE


def detected_language_id(config: "PolarConfig", text: str) -> int:
    code = detect_language(config, text)
    return POOLED if code == ROMANISED else config.language_id(code)


def _is_romanised(text: str) -> bool:
    words = set(ROMANISED_WORDS.findall(lower := text.lower()))
    return bool(words) and len(words.union(ROMANISED_PARTICLES.findall(lower))) > 1


def _candidates(code: str, text: str) -> list[str]:
    """What the library's code may stand for, the likeliest first."""
    if code == "ur":
        words = re.findall(r"\w+", text)
        if sum(w in PUNJABI_WORDS for w in words) >= max(1, sum(w in URDU_WORDS for w in words)):
            return ["pa", "ur"]
    return [code, VARIETY_OF.get(code, code)]


@cache
def _identifier() -> Any:
    try:
        from py3langid.langid import MODEL_FILE, LanguageIdentifier
    except ImportError:
        raise PolarError(
            "A text with no language has it identified, and that needs py3langid.\n"
            f'Run pip install "{IDENTIFIER}", or give each text\'s language.'
        ) from None
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


class Scorer(Tokenizing, Protocol):
    """All that labelling needs of a model. A student and a graph are scorers too."""

    def window_logits(self, texts: list[str], languages: np.ndarray) -> np.ndarray:
        """[texts], each cut to `max_tokens`, and their language ids → logits [texts, labels]."""


class Prediction(TypedDict):
    labels: list[str]
    scores: dict[str, float]
    language: str


class ScoringBar(ExitStack):
    """A bar that moves with each batch, though results come a whole chunk at a time.

    `update` counts finished texts, and the model's `listeners` give an estimate in between. A long
    text takes several passes, so that may reach the chunk's end early, but the tokens count on.
    """

    def __init__(self, model: Scorer, bar: tqdm, chunk: int = CHUNK_TEXTS) -> None:
        super().__init__()
        self.bar, self.chunk, self.lock = self.enter_context(bar), chunk, Lock()
        self.done = self.passed = self.tokens = 0
        listeners = getattr(getattr(model, "scorer", model), "listeners", [])  # of a served one
        listeners.append(self._on_batch)
        self.callback(listeners.remove, self._on_batch)

    def update(self, texts: int = 1) -> None:
        self.done, self.passed = self.done + texts, 0
        self.bar.update(max(0, self.done - self.bar.n))

    def _on_batch(self, texts: int, tokens: int) -> None:
        with self.lock:
            self.passed, self.tokens = self.passed + texts, self.tokens + tokens
            ahead = min(self.passed, self.chunk - 1, (self.bar.total or inf) - self.done - 1)
            self.bar.set_postfix_str(f"{self.tokens:,} tokens", refresh=False)
            self.bar.update(max(0, self.done + ahead - self.bar.n))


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
    total, results = len(texts) if isinstance(texts, Sized) else None, []
    if not hasattr(model, "listeners") or (total or inf) < BAR_TEXTS:
        return list(predictions(model, texts, language, threshold))
    with ScoringBar(model, tqdm(desc="Labelling", total=total, unit=" texts", delay=2)) as bar:
        for result in predictions(model, texts, language, threshold):
            results.append(result)
            bar.update()
    return results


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
        decisions = config_decisions(config, scores, thresholds[language_ids]).tolist()
        for row, applies, language_id in zip(scores.tolist(), decisions, language_ids, strict=True):
            yield Prediction(
                labels=list(compress(config.labels, applies)),
                scores=dict(zip(config.labels, row, strict=True)),
                language=config.language_rows[language_id],
            )


def config_decisions(config: ConfigLookups, scores: Any, thresholds: Any) -> np.ndarray:
    """`decide`, less each label that implies one which does not apply."""
    applies = decide(scores, thresholds, config.single_label)
    return applies & allowed(config, applies)


def allowed(config: ConfigLookups, applies: np.ndarray) -> np.ndarray:
    """[texts, labels]: where every label that this one implies does apply."""
    is_allowed = np.ones_like(applies)
    for label, implied in config.implies.items():
        columns = [*map(config.labels.index, implied)]
        is_allowed[:, config.labels.index(label)] = applies[:, columns].all(axis=1)
    return is_allowed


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
    """[texts, labels]. Odds are a power mean of the paragraphs', and theirs of their passages'.

    So one clear passage stands out, but it must be the clearer the more passages there are.
    A blank text has odds of 0.
    """
    distinct: dict[tuple[str, int], int] = {}
    places, paragraph_of, text_of = list[int](), list[int](), list[int]()
    for row, found in enumerate(passages(model, texts)):
        opens = True
        for start, end, read in found:
            if read.strip():
                text_of += [row] * opens
                paragraph_of.append(len(text_of) - 1)
                places.append(distinct.setdefault((read, language_ids[row]), len(distinct)))
                opens = _ends_line(texts[row][start:end])
    if not distinct:
        return np.full((len(texts), len(model.config.labels)), -np.inf, np.float32)
    reads, ids = zip(*distinct, strict=True)
    logits = model.window_logits(list(reads), np.array(ids))[places]
    logits = _power_means(logits, paragraph_of, len(text_of), PASSAGE_POWER)
    return _power_means(logits, text_of, len(texts), PARAGRAPH_POWER)


def _power_means(logits: np.ndarray, owners: list[int], count: int, power: int) -> np.ndarray:
    """Of the odds of the rows that each of `count` owners has, as logits."""
    means = np.full((count, logits.shape[1]), -np.inf, np.float32)
    shares = np.log(np.bincount(owners)[owners, None], dtype=np.float32)
    np.logaddexp.at(means, owners, power * logits - shares)
    return means / power


def label_scores(prediction: Prediction) -> list[dict[str, Any]]:
    """As the Hub's widgets and pipelines write them: the highest first."""
    ranked = sorted(prediction["scores"].items(), key=lambda pair: -pair[1])
    return [{"label": label, "score": score} for label, score in ranked]


def selected_scores(
    config: "PolarConfig",
    prediction: Prediction,
    top_k: int | None = None,
    only_predicted: bool | None = None,
    threshold: Threshold = None,
) -> list[dict[str, Any]]:
    """A `threshold` means `only_predicted`, since nothing else would show it."""
    scores, applying = label_scores(prediction), prediction["labels"]
    if threshold is not None:
        row = config.threshold_table(threshold)[config.language_id(prediction["language"])]
        [applies] = config_decisions(config, [[*prediction["scores"].values()]], [row])
        applying, only_predicted = [*compress(config.labels, applies)], only_predicted is not False
    return [s for s in scores if not only_predicted or s["label"] in applying][:top_k]


def _checked(text: str) -> str:
    if not isinstance(text, str):
        raise PolarError(f'Every text must be a string, but one is {text!r:.40}. Use "" for none.')
    check_length(text)
    return text


def _language_id(config: "PolarConfig", code: str | None, text: str) -> int:
    if code is not None and not isinstance(code, str):
        raise PolarError(f'A language is a code such as "eng", or None, but one is {code!r:.40}.')
    if code is None or code.strip().lower() in ("", IDENTIFY):
        return detected_language_id(config, text)
    language_id = config.language_id(code)
    if language_id == POOLED and config.languages and code.strip().lower() != NO_LANGUAGE:
        warnings.warn(
            f"The model was not trained on the language {code:.40}, and uses its pooled settings.",
            stacklevel=1,
        )
    return language_id
