"""A text that is too long for the encoder is read in overlapping windows."""

from typing import Any

from .errors import PolarError
from .views import View, well_formed

MAX_TEXT_CHARACTERS = 250_000
OVERLAP = 0.25
# A window that starts inside a word may have this many more tokens when it is read alone.
SLACK_TOKENS = 2


def check_length(text: str, name: str = "A text") -> None:
    if len(text) > MAX_TEXT_CHARACTERS:
        raise PolarError(
            f"{name} has {len(text):,} characters, and the limit is {MAX_TEXT_CHARACTERS:,}.\n"
            "Split it into several."
        )


def window_spans(model: Any, texts: list[str]) -> list[list[tuple[int, int]]]:
    """Each text's windows, as starts and ends in characters. Most texts are one window."""
    room = model.config.max_tokens - max(
        _overhead(model.tokenizer, View.of(head)) for head in model.config.heads or [{}]
    )
    spans = [[(0, len(text))] for text in texts]
    # No token is shorter than a byte, but for one that marks the start.
    long = [row for row, text in enumerate(texts) if len(well_formed(text).encode()) >= room]
    if not long:
        return spans
    tokens = model.tokenizer(
        [well_formed(texts[row]) for row in long],
        add_special_tokens=False,
        return_offsets_mapping=True,
        verbose=False,
    )
    size = max(1, room - SLACK_TOKENS)
    for row, offsets in zip(long, tokens["offset_mapping"], strict=True):
        if len(offsets) > room:
            last = len(offsets) - size
            starts = [*range(0, last, max(1, round(size * (1 - OVERLAP)))), last]
            spans[row] = [(offsets[start][0], offsets[start + size - 1][1]) for start in starts]
    return spans


def _overhead(tokenizer: Any, view: View) -> int:
    return len(tokenizer(view.prompt, view.pair or None)["input_ids"])
