"""How a text is shown to an encoder: as it is, after a prompt, or paired with a label's name."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from transformers import PreTrainedTokenizerBase

# No token is this long, so cutting a text here changes nothing and bounds the tokenizer's work.
MAX_CHARACTERS_PER_TOKEN = 100


class View(NamedTuple):
    prompt: str = ""
    pair: str = ""

    @classmethod
    def of(cls, head: Mapping[str, Any]) -> "View":
        """The view of one of a config's `heads`."""
        return cls(head.get("prompt", ""), head.get("pair", ""))


PLAIN = View()


def tokenize(
    tokenizer: PreTrainedTokenizerBase, texts: Sequence[str], max_tokens: int, view: View = PLAIN
) -> list[list[int]]:
    """Token ids of `prompt text [SEP] pair`. It is the text's end that is cut to fit."""
    cut = [view.prompt + text.strip()[: max_tokens * MAX_CHARACTERS_PER_TOKEN] for text in texts]
    pairs = [view.pair] * len(cut) if view.pair else None
    return tokenizer(
        [*map(well_formed, cut)], pairs, truncation="only_first", max_length=max_tokens
    )["input_ids"]


def well_formed(text: str) -> str:
    """With ? for half of an emoji, which JSON can hold and a tokenizer cannot read."""
    return text.encode(errors="replace").decode()
