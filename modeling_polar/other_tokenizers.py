"""Saving and loading the tokenizers of a model's second and further backbones."""

from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

from transformers import PreTrainedTokenizerBase, PreTrainedTokenizerFast
from transformers.utils import cached_file

OTHER_TOKENIZER = "tokenizer-{}.json"


def save_other_tokenizers(tokenizers: Sequence[Any], folder: Path) -> None:
    """Each as one file, since a model's folder is flat. The file keeps the padding token."""
    for number, tokenizer in enumerate(tokenizers, 1):
        backend = deepcopy(tokenizer.backend_tokenizer)
        backend.no_truncation()
        pad_id = tokenizer.pad_token_id or 0
        backend.enable_padding(pad_id=pad_id, pad_token=backend.id_to_token(pad_id))
        backend.save(str(folder / OTHER_TOKENIZER.format(number)))


def load_other_tokenizers(path: Any, count: int, **location: Any) -> list[PreTrainedTokenizerBase]:
    files = (cached_file(path, OTHER_TOKENIZER.format(n + 1), **location) for n in range(count))
    return [PreTrainedTokenizerFast(tokenizer_file=file) for file in files]
