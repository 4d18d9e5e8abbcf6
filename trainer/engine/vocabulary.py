"""A WordPiece vocabulary of which only the part that some texts can use is loaded.

Loading all of LaBSE's half a million pieces takes longer than everything else that one post needs.
"""

import json
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer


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
    """It grows with the `words` that it is shown. One thread may use it at a time."""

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
