"""What the model, the int8 engine and training agree on: names, the error, and the format."""

import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from numbers import Real
from pathlib import Path
from typing import Any, TypeVar

# The ISO 639 code for an undetermined language. It names the pooled settings.
NO_LANGUAGE = "und"
# In place of a code, it asks for the language to be identified from the text.
IDENTIFY = "auto"
# Every per-language table has one row more than there are languages: the pooled one, last.
POOLED = -1
# A label that nobody annotated. It stays out of every loss, count, threshold and score.
UNKNOWN = -1
# POLAR's first label, which each of its others implies.
POLARIZATION = "polarization"

CHUNK_TEXTS = 2048
CHUNK_CHARACTERS = 1_000_000

Item = TypeVar("Item")

FORMAT_VERSION = 3
REQUIREMENTS = ("torch>=2.13", "transformers>=5.27,<6")
IDENTIFIER = "py3langid>=0.4"
# The commit of each encoder that a built-in recipe or preset names.
PINNED = {
    "sentence-transformers/LaBSE": "836121a0533e5664b21c7aacc5d22951f2b8b25b",
    "sentence-transformers/paraphrase-multilingual-mpnet-base-v2": (
        "4328cf26390c98c5e3c738b4460a05b95f4911f5"
    ),
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": (
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
    ),
    "FacebookAI/xlm-roberta-base": "e73636d4f797dec63c3081bb6ed5c7b0bb3f2089",
    "FacebookAI/xlm-roberta-large": "c23d21b0620b635a76227c604d44e43a9f0ee389",
    "google-bert/bert-base-multilingual-cased": "3f076fdb1ab68d5b2880cb87a0886f315b8146f8",
    "microsoft/mdeberta-v3-base": "a0484667b22365f84929a935b5e50a51f71f159d",
    "intfloat/multilingual-e5-large-instruct": "baa7be480a7de1539afce709c8f13f833a510e0a",
    "jinaai/jina-embeddings-v3-hf": "d18862d9a48706220815554fac3ebb4dfa46fc28",
    "BAAI/bge-multilingual-gemma2": "992e13d8984fde2c31ef8a3cb2c038aeec513b8a",
}


def name_key(name: str) -> str:
    """What two spellings of a label's or a column's name have in common."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


class PolarError(ValueError):
    """A mistake that the user can correct. The message says what was found and what to do.

    If its advice names a flag of the command line, `option` is that flag as a keyword, such as
    `text_column`. Any other interface shows the `cause`, and words its own advice on the option.
    """

    def __init__(self, message: str, option: str | None = None) -> None:
        super().__init__(message)
        self.cause, self.option = message.partition("\n")[0], option


def chunked(
    items: Iterable[Item],
    text_of: Callable[[Item], str],
    size: int,
    enough_characters: int = CHUNK_CHARACTERS,
) -> Iterator[list[Item]]:
    chunk, characters = list[Item](), 0
    for item in items:
        chunk.append(item)
        characters += len(text_of(item))
        if len(chunk) >= size or characters >= enough_characters:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk


def located(name: str | os.PathLike, **hub: Any) -> tuple[str, dict[str, Any]]:
    """A folder or a Hub id, and the Hub's arguments with the revision of `ID@REVISION`."""
    if Path(name).exists():
        return os.fspath(name), hub
    id_, _, revision = os.fspath(name).partition("@")
    revision = hub.get("revision") or revision or PINNED.get(id_)
    return id_, hub | {"revision": revision} if revision else hub


def upgrade(config: Mapping[str, Any]) -> dict[str, Any]:
    """A stored config's fields in today's format. No other code knows an older one."""
    if (version := config.get("format_version", 1)) > FORMAT_VERSION:
        raise PolarError(
            f"This model has format version {version}, and this release reads up to version "
            f"{FORMAT_VERSION}.\nUpgrade polar-lda to load it."
        )
    fields: dict[str, Any] = {**config, "format_version": FORMAT_VERSION}
    if version < 3:
        fields.pop("cascade", None)
        fields = {"single_label": False, "normalize": [], "glossary": {}, **fields}
        fields = {"passage_tokens": None, "implies": {}, "thresholds_alone": {}, **fields}
        fields["heads"] = [
            head if "encoder" in head else head | {"settings": head["settings"] | {"masked": False}}
            for head in config.get("heads", ())
        ]
    return fields


class ConfigLookups:
    """What a config says of a language or a label. The int8 engine reads it without transformers.

    `PolarConfig` describes the fields.
    """

    labels: list[str]
    languages: list[str]
    language_aliases: dict[str, str]
    heads: list[dict[str, Any]]
    member_weights: dict[str, dict[str, float]]
    thresholds: dict[str, dict[str, float]]
    thresholds_alone: dict[str, dict[str, float]]
    implies: dict[str, list[str]]
    single_label: bool

    def language_id(self, language: str | None) -> int:
        """The value for `language_ids`: -1, the pooled settings, for no or an unseen language."""
        tag = (language or "").strip().lower().replace("_", "-")
        for code in (tag, tag.partition("-")[0]):
            code = self.language_aliases.get(code, code)
            if code in self.languages:
                return self.languages.index(code)
        return POOLED

    @property
    def language_rows(self) -> list[str]:
        """The language of each row of a per-language table."""
        return [*self.languages, NO_LANGUAGE]

    @property
    def members(self) -> list[str]:
        return list(dict.fromkeys(head["member"] for head in self.heads))

    @property
    def masks_ngrams(self) -> bool:
        """A model's n-gram heads are all masked, or none is."""
        return any(head.get("settings", {}).get("masked") for head in self.heads)

    @property
    def requirements(self) -> list[str]:
        """What pip must install for the saved model to load."""
        libraries = {head["settings"].get("library") for head in self.heads} - {None}
        return [*REQUIREMENTS, *[IDENTIFIER] * bool(self.languages), *sorted(libraries)]

    def weight_table(self) -> list[list[float]]:
        """The members' weights [languages + 1, members]."""
        members = self.members
        even = dict.fromkeys(members, 1 / len(members))
        rows = [self.member_weights.get(language, even) for language in self.language_rows]
        return [[row[member] for member in members] for row in rows]

    def threshold_table(self, override: float | Mapping[str, float] | None) -> list[list[float]]:
        """Thresholds [languages + 1, labels], with an override for all labels or for some."""
        if not isinstance(override, Mapping):
            override = {} if override is None else dict.fromkeys(self.labels, override)
        chosen = {self.label_named(name): value for name, value in override.items()}
        for value in chosen.values():
            if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
                raise PolarError(
                    f"A threshold is a probability from 0 to 1, but one is {value!r:.40}."
                )
        rows = [self.thresholds.get(language, {}) | chosen for language in self.language_rows]
        return [[row.get(label, 0.5) for label in self.labels] for row in rows]

    def drop_rules(self) -> None:
        """From now on each label is decided alone, as a competition's subtasks are."""
        self.thresholds = self.thresholds_alone or self.thresholds
        self.implies, self.thresholds_alone = {}, {}

    def label_named(self, name: str) -> str:
        """The model's spelling of a label."""
        for label in self.labels:
            if name_key(label) == name_key(name):
                return label
        raise PolarError(
            f"The model has no label {name}.\nIts labels are: {', '.join(self.labels)}"
        )
