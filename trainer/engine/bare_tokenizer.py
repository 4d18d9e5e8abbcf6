"""A tokenizer's file, read by the `tokenizers` library alone."""

from pathlib import Path
from typing import Any

from tokenizers import Encoding, Tokenizer


class BareTokenizer:
    """It answers the calls that `modeling_polar.tokenization` makes of a transformers tokenizer.

    No call changes its settings, so threads may share it.
    """

    def __init__(self, file: Path, pad_token_id: int | None, truncation_side: str) -> None:
        self.backend = Tokenizer.from_file(str(file))
        self.backend.no_padding()
        self.backend.no_truncation()
        self.pad_token_id, self.truncation_side = pad_token_id, truncation_side

    def __call__(
        self,
        texts: str | list[str],
        pairs: Any = None,
        *,
        max_length: int | None = None,
        add_special_tokens: bool = True,
        return_offsets_mapping: bool = False,
        **_: Any,
    ) -> dict[str, Any]:
        """It is the first of a pair that is cut to `max_length`."""
        is_one = isinstance(texts, str)
        firsts = self._encoded([texts] if is_one else texts)
        seconds = self._encoded([pairs] if is_one else pairs) if pairs else [None] * len(firsts)
        encodings = []
        for first, second in zip(firsts, seconds, strict=True):
            if max_length is not None:
                others = self.backend.num_special_tokens_to_add(second is not None)
                others += 0 if second is None else len(second)
                first.truncate(max(0, max_length - others), direction=self.truncation_side)
            encodings.append(self.backend.post_process(first, second, add_special_tokens))
        fields: dict[str, Any] = {"input_ids": [encoding.ids for encoding in encodings]}
        if return_offsets_mapping:
            fields["offset_mapping"] = [encoding.offsets for encoding in encodings]
        return {name: rows[0] for name, rows in fields.items()} if is_one else fields

    def _encoded(self, texts: Any) -> list[Encoding]:
        return self.backend.encode_batch(texts, add_special_tokens=False)
