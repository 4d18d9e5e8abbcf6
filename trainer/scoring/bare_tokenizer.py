"""A tokenizer's files, read by the `tokenizers` library alone."""

import json
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Any

from tokenizers import Tokenizer

VOCABULARY = ".sqlite"
# Past either of these, loading the whole vocabulary is quicker than looking pieces up.
FEW_CHARACTERS, FEW_WORDS = 20_000, 2000


def write_tokenizer(tokenizer: Any, file: Path) -> dict[str, Any]:
    """From a transformers tokenizer. It returns the other arguments of `BareTokenizer`."""
    backend = tokenizer.backend_tokenizer
    backend.no_padding()
    backend.no_truncation()
    backend.save(str(file), pretty=False)
    write_vocabulary(backend, file.with_suffix(VOCABULARY))
    return {"pad_token_id": tokenizer.pad_token_id, "truncation_side": tokenizer.truncation_side}


class BareTokenizer:
    """It answers the calls that `modeling_polar.inference` makes of a transformers tokenizer.

    No call changes its settings, so threads may share it.
    """

    def __init__(self, file: Path, pad_token_id: int | None, truncation_side: str) -> None:
        self.pad_token_id, self.truncation_side = pad_token_id, truncation_side
        # Read at once, since another run may drop the folder from the cache meanwhile.
        self._json, self._lock = file.read_bytes(), Lock()
        has_parts = (vocabulary := file.with_suffix(VOCABULARY)).exists()
        self._partial = PartialVocabulary(vocabulary) if has_parts else None

    def __call__(
        self,
        texts: Any,
        pairs: Any = None,
        *,
        max_length: int | None = None,
        add_special_tokens: bool = True,
        return_offsets_mapping: bool = False,
        **_: Any,
    ) -> dict[str, Any]:
        """It is the first of a pair that is cut to `max_length`."""
        if is_one := isinstance(texts, str):
            texts, pairs = [texts], pairs and [pairs]
        backend, encodings = self._backend_for(both := [*texts, *(pairs or ())]), []
        encode = backend.encode_batch if return_offsets_mapping else backend.encode_batch_fast
        encoded = encode(both, add_special_tokens=False)
        seconds: list[Any] = encoded[len(texts) :] or [None] * len(texts)
        for first, second in zip(encoded[: len(texts)], seconds, strict=True):
            if max_length is not None:
                others = backend.num_special_tokens_to_add(second is not None)
                others += 0 if second is None else len(second)
                first.truncate(max(0, max_length - others), direction=self.truncation_side)
            encodings.append(backend.post_process(first, second, add_special_tokens))
        fields: dict[str, Any] = {"input_ids": [encoding.ids for encoding in encodings]}
        if return_offsets_mapping:
            fields["offset_mapping"] = [encoding.offsets for encoding in encodings]
        return {name: rows[0] for name, rows in fields.items()} if is_one else fields

    def close(self) -> None:
        if self._partial:
            self._partial.database.close()

    def _backend_for(self, texts: list[str]) -> Tokenizer:
        with self._lock:
            partial = self._partial
            if (
                partial
                and sum(map(len, texts)) <= FEW_CHARACTERS
                and len(partial.words) < FEW_WORDS
            ):
                return partial.tokenizer_for(texts)
            self._partial = None
            return self._whole

    @cached_property
    def _whole(self) -> Tokenizer:
        return Tokenizer.from_buffer(self._json)


def write_vocabulary(tokenizer: Tokenizer, file: Path) -> None:
    """Only for WordPiece, which gives a word the same pieces whichever others it knows."""
    settings = json.loads(tokenizer.to_str())
    model, added = settings["model"], [token["content"] for token in settings["added_tokens"]]
    if model["type"] != "WordPiece" or not settings["pre_tokenizer"]:
        return
    pieces, always = model["vocab"], {*added, model["unk_token"]}
    if always <= pieces.keys():
        model["vocab"] = {piece: pieces[piece] for piece in always}
        with closing(sqlite3.connect(file)) as database, database:
            database.execute("CREATE TABLE settings (json)")
            database.execute("INSERT INTO settings VALUES (?)", [json.dumps(settings)])
            database.execute("CREATE TABLE pieces (piece PRIMARY KEY, id) WITHOUT ROWID")
            database.executemany("INSERT INTO pieces VALUES (?, ?)", sorted(pieces.items()))


class PartialVocabulary:
    """The part of a WordPiece vocabulary that the `words` so far can use, for one thread at a time.

    Loading all of LaBSE's half a million pieces takes longer than all else that one post needs.
    """

    def __init__(self, file: Path) -> None:
        self.database = sqlite3.connect(file, check_same_thread=False)
        [[settings]] = self.database.execute("SELECT json FROM settings")
        self.settings, self.words = json.loads(settings), set[str]()
        self.tokenizer: Any = Tokenizer.from_str(settings)

    def tokenizer_for(self, texts: Iterable[str]) -> Tokenizer:
        """One that treats these texts as the whole tokenizer does."""
        model, normalizer = self.settings["model"], self.tokenizer.normalizer
        read = map(normalizer.normalize_str, texts) if normalizer else texts
        split = self.tokenizer.pre_tokenizer.pre_tokenize_str
        if words := {word for text in read for word, _ in split(text)} - self.words:
            longest = model["max_input_chars_per_word"]
            pieces = {
                prefix + word[start:end]
                for word in words
                if len(word) <= longest
                for end in range(len(word) + 1)
                for start in range(end)
                for prefix in ("", model["continuing_subword_prefix"])
            }
            query = "SELECT piece, id FROM pieces WHERE piece IN (SELECT value FROM json_each(?))"
            model["vocab"].update(self.database.execute(query, [json.dumps([*pieces])]))
            self.words |= words
            self.tokenizer = Tokenizer.from_str(json.dumps(self.settings))
        return self.tokenizer
