"""The vectors of a file's posts, encoded once and in random order, so any first part is fair.

A later run finds them in the cache by their texts, and then needs neither the encoder nor PyTorch.
"""

import logging
import os
import re
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from xxhash import xxh3_64_intdigest

from modeling_polar.conventions import IDENTIFY
from modeling_polar.inference import detect_language, tokenize
from modeling_polar.normalization import normalize

from ...data.checked_file import Label
from ...data.languages import standard_code
from ...recipes.parser import load_recipe
from ...recipes.schema import Recipe
from ...runtime.cache import ArrayCache, make_room
from ...runtime.files import cache_root
from ...runtime.fingerprint import fingerprint
from ...runtime.progress import progress_bar
from ...scoring.loader import LazyModel, load_model

logger = logging.getLogger(__name__)

# A vector is the mean of the token states this far up the encoder, and then of those at its top.
LOWER_LAYER = 2 / 3
# A larger file is taught from this many of its texts, which bounds the time and the memory.
MOST_POSTS = 50_000
# The first this many stand for the whole file in its mean, its spread and the thresholds.
TYPICAL_POSTS = 10_000
# Fewer of a large file's posts than this do not stand for it.
LEAST_POSTS = 100
# The first chunk is small so that labelling can begin, and the others so that nobody waits long.
FIRST_CHUNK, CHUNK = 128, 256
# A text's language is slow to identify, so its code is stored too, in this many bytes.
CODE_BYTES = 16


class TextEncoder:
    """The backbone of a recipe like `taught`, or a polar-lda model's. It loads when needed."""

    def __init__(self, recipe: Recipe, precision: str = "auto", device: str = "auto") -> None:
        self.recipe, self.precision, self.device = recipe, precision, device
        self.source, self._model = recipe.backbone, LazyModel(recipe.backbone, "fp32", "cpu")
        if not self._model.identity:
            self.load()  # which says why it cannot be read
        identity = self._model.identity, recipe.normalize, recipe.max_tokens, LOWER_LAYER
        self.folder = cache_root() / fingerprint(identity)

    @classmethod
    def of_model(cls, model: LazyModel) -> Self:
        """The encoder that a model was trained on, or the default one if it reads none."""
        fields, source = model.fields, model.source
        if fields.get("model_type") == "polar" and fields["encoders"] and not model.packaged:
            named = (fields.get("recipe") or {}).get("backbone") or fields["encoders"][0].get("id")
            # A folder that a recipe names may be gone, and the model has the same weights.
            if re.fullmatch(r"\w[\w.-]*/\S+", named or "") and not Path(named).exists():
                source = named
        elif fields.get("model_type") == "polar":
            source = None
        changes = {} if source is None else {"backbone": os.fspath(source)}
        return cls(load_recipe("taught", changes), model.precision, model.device)

    @property
    def name(self) -> str:
        """For a checked file. A folder's path begins with ~, so as not to tell the user's name."""
        if not (folder := Path(self.source).resolve()).is_dir():
            return self.source
        home = Path.home()
        return str("~" / folder.relative_to(home) if folder.is_relative_to(home) else folder)

    def load(self) -> tuple[Any, Any]:
        """A new copy of the encoder, in fp32, and its tokenizer."""
        from modeling_polar.encoders import load_encoder, load_tokenizer

        if self._model.fields.get("model_type") != "polar":
            return load_encoder(self.source), load_tokenizer(self.source)
        model = load_model(self.source)
        return model.encoders[0], model.tokenizer

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        from ...runtime.device import chosen_device, compute_dtype
        from ...scoring.frozen_encoder import copy_in

        device, (encoder, tokenizer) = chosen_device(self.device), self.load()
        precision = self.precision if self.precision in ("fp32", "bf16") else "auto"
        return copy_in(encoder, compute_dtype(precision, device)).to(device), tokenizer

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """[texts, width]. Only the start of a long text is read."""
        from modeling_polar.encoders import encode, pooled, token_limit
        from modeling_polar.heads import mean_pool

        encoder, tokenizer = self._loaded
        cleaned = [normalize(text, self.recipe.normalize) for text in texts]
        ids = tokenize(tokenizer, cleaned, token_limit(encoder.config, self.recipe.max_tokens))
        batches = encode(encoder, ids, tokenizer.pad_token_id, extra_layers(encoder))
        return pooled(batches, mean_pool).numpy()


def extra_layers(encoder: Any) -> list[int]:
    """The layers that a vector has beside the last, as a head's settings name them."""
    count = encoder.config.num_hidden_layers
    return [round(LOWER_LAYER * count)] if count > 1 else []


class Vectors(NamedTuple):
    """`values` are [texts, width], and `languages` [texts]."""

    values: np.ndarray
    languages: np.ndarray


class PostVectors:
    """`languages` are the posts' own, or `IDENTIFY`. Any thread may call any method.

    A checked file holds their `name`, by which `train` finds the `typical` ones again.
    """

    def __init__(self, texts: Sequence[str], languages: Sequence[str], encoder: TextEncoder):
        self.texts, self.languages, self.encoder = texts, languages, encoder
        self.keys = np.fromiter(map(_key, texts), np.int64)
        # The first copy of each text, in the order of their hashes, which no sorting changes.
        self.order = np.unique(self.keys, return_index=True)[1][:MOST_POSTS]
        self.name = f"v{fingerprint(self.keys[self.order])[:16]}"
        # It has each text's vector under its key, and the typical posts' keys under their `name`.
        self._cache = ArrayCache(encoder.folder)
        self._stored = cache(self._cache.read)
        self._cache.find([self.name, *map(str, self.keys[self.order])])
        if len(texts) and self.name not in self._cache:
            self._cache.add([self.name], [(self.name, self.keys[self.order[:TYPICAL_POSTS]])])
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._begun = threading.Event()
        self._thread: threading.Thread | None = None
        self.total, self.done = len(self.order), 0
        # What ended the background thread, if anything did.
        self.error: Exception | None = None
        self._advance()

    def typical(self, name: str) -> np.ndarray | None:
        """The vectors that stand for the posts of this name, if the cache has enough of them."""
        self._cache.find([name])
        if not name.startswith("v") or name not in self._cache:
            return None
        self._cache.find(keys := [*map(str, np.frombuffer(self._cache.read(name), np.int64))])
        found = self._read(key for key in keys if key in self._cache).values
        return found if len(found) >= min(LEAST_POSTS, len(keys)) else None

    def encode(self, advance: Callable[[int], object] = int, count: int = MOST_POSTS) -> None:
        """Until `count` or all are `done`. `advance` is told how many more are."""
        while (start := self.done) < min(count, self.total) and not self._stopping.is_set():
            chunk = self.order[start : start + (CHUNK if start else FIRST_CHUNK)]
            self._add({str(self.keys[post]): self.texts[post] for post in chunk})
            self._advance()
            advance(self.done - start)

    def encode_with_bar(self, count: int = MOST_POSTS) -> None:
        if self.done < (count := min(count, self.total)):
            source = self.encoder.source
            logger.info(f"Encoding the posts with {source}. Later runs find them in the cache.")
            with progress_bar("Encoding", count - self.done, "posts") as bar:
                self.encode(bar.update, count)

    def start(self) -> None:
        """Encode in a background thread."""

        def work() -> None:
            try:
                self.encode()
            except Exception as error:
                self.error = error
            self._begun.set()

        self._thread = threading.Thread(target=work, daemon=True)
        self._thread.start()

    def wait_for_first(self) -> None:
        """Until the background thread has encoded enough to begin with, or has failed."""
        self._begun.wait()
        if self.error and not self.done:
            raise self.error

    def stop(self) -> None:
        self._stopping.set()
        if self._thread:
            self._thread.join()

    def of_numbers(self, posts: Sequence[int] | np.ndarray) -> Vectors:
        """Any that are missing are encoded now."""
        values, found = self._of_texts([self.texts[n] for n in posts])
        given = np.array([self.languages[n] for n in posts], str)
        return Vectors(values, np.where(given == IDENTIFY, found, given))

    def of_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Of any texts, which are kept in the cache too."""
        return self._of_texts(texts).values

    def _of_texts(self, texts: Sequence[str]) -> Vectors:
        self._cache.find(keys := [str(_key(text)) for text in texts])
        self._add(dict(zip(keys, texts, strict=True)))
        return self._read(keys)

    def _read(self, keys: Iterable[str]) -> Vectors:
        stored = [*map(self._stored, keys)]
        return Vectors(
            np.array([np.frombuffer(one, np.float16, offset=CODE_BYTES) for one in stored]),
            np.array([one[:CODE_BYTES].decode().strip() for one in stored], str),
        )

    def _add(self, texts: dict[str, str]) -> None:
        if all(key in self._cache for key in texts):
            return
        with self._lock:
            if missing := {key: text for key, text in texts.items() if key not in self._cache}:
                vectors = self.encoder([*missing.values()]).astype(np.float16)
                make_room(vectors.nbytes)
                stored = map(_with_language, missing.values(), vectors)
                self._cache.add([*missing], zip(missing, stored, strict=True))

    def _advance(self) -> None:
        done = self.done
        while done < self.total and str(self.keys[self.order[done]]) in self._cache:
            done += 1
        self.done = done
        if done >= min(FIRST_CHUNK, self.total):
            self._begun.set()


class Lesson(NamedTuple):
    """What a taught member learns from beside its rows.

    `typical` are the vectors of posts that stand for the whole file, or None if they are not known.
    """

    labels: list[Label]
    vectors: PostVectors
    typical: np.ndarray | None


def _key(text: str) -> int:
    return xxh3_64_intdigest(text.strip().encode(errors="replace")) >> 1


def _with_language(text: str, vector: np.ndarray) -> np.ndarray:
    code = standard_code(detect_language(_ready(), text)).ljust(CODE_BYTES).encode()
    return np.frombuffer(code + vector.tobytes(), np.uint8)


@cache
def _ready() -> Any:
    """The ready model's languages are the likeliest ones when a text's language is identified."""
    return LazyModel(None, "fp32", "cpu").config
