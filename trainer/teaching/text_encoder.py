"""The frozen encoder whose sentence vectors the learner reads."""

import json
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from xxhash import xxh3_128_hexdigest

from ..engine.converted_models import ModelFiles

# It finds the posts that a description means far better than LaBSE does.
DEFAULT_BACKBONE = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"
# A vector is the mean of the token states this far up the encoder, and then of those at its top.
LOWER_LAYER = 2 / 3
NORMALIZE = ("entities", "nfkc", "small_capitals", "links", "handles")
MAX_TOKENS = 256


class TextEncoder:
    """`source` is a pretrained encoder or a polar-lda model. It is loaded at the first text."""

    def __init__(
        self, source: str = DEFAULT_BACKBONE, precision: str = "auto", device: str = "auto"
    ) -> None:
        self.source = str(Path(source).resolve()) if Path(source).is_dir() else source
        self.precision, self.device = precision, device

    @classmethod
    def of_model(cls, model: str | None, precision: str = "auto", device: str = "auto") -> Self:
        """The encoder that a model was trained on, or the default one if it reads none."""
        if model is None:
            return cls(DEFAULT_BACKBONE, precision, device)
        fields = _config_fields(model)
        if fields.get("model_type") != "polar":
            return cls(model, precision, device)
        if not fields["encoders"]:
            return cls(DEFAULT_BACKBONE, precision, device)
        named = (fields.get("recipe") or {}).get("backbone") or fields["encoders"][0].get("id")
        # A folder that a recipe names may be gone, and the model has the same weights.
        is_on_hub = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", named or "") and not Path(named).exists()
        return cls(named if is_on_hub else model, precision, device)

    @cached_property
    def name(self) -> str:
        """For its folder in the cache. It changes with the encoder's files or commit."""
        if Path(self.source).is_dir():
            files = sorted(file for file in Path(self.source).iterdir() if file.is_file())
            version: Any = [(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in files]
        else:
            version = _commit(self.source)
        identity = json.dumps([self.source, version, LOWER_LAYER, NORMALIZE, MAX_TOKENS])
        return f"{xxh3_128_hexdigest(identity.encode())}-posts"

    def load(self) -> tuple[Any, Any]:
        """A new copy of the encoder, in fp32, and its tokenizer."""
        from modeling_polar.backbones import load_encoder, load_tokenizer

        if _config_fields(self.source).get("model_type") != "polar":
            return load_encoder(self.source), load_tokenizer(self.source)
        from ..models.loading import load_polar_model

        model = load_polar_model(self.source)
        return model.encoders[0], model.tokenizer

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        from ..runtime.device import chosen_device, compute_dtype

        device = chosen_device(self.device)
        precision = self.precision if self.precision in ("fp32", "bf16") else "auto"
        encoder, tokenizer = self.load()
        for parameter in encoder.parameters():
            parameter.data = parameter.data.to(compute_dtype(precision, device))
        return encoder.eval().to(device), tokenizer

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """[texts, width]. Only the start of a long text is read."""
        from modeling_polar.backbones import token_limit
        from modeling_polar.batching import batches_by_length, map_batches, pad
        from modeling_polar.encoders import token_states
        from modeling_polar.heads import mean_pool
        from modeling_polar.normalization import normalize
        from modeling_polar.tokenization import tokenize

        encoder, tokenizer = self._loaded
        cleaned = [normalize(text, NORMALIZE) for text in texts]
        token_ids = tokenize(tokenizer, cleaned, token_limit(encoder.config, MAX_TOKENS))
        batches = list(batches_by_length([*map(len, token_ids)], encoder.device))

        def encoded(batch: list[int]) -> np.ndarray:
            padded = pad([token_ids[index] for index in batch], tokenizer.pad_token_id or 0)
            input_ids, mask = (tensor.to(encoder.device) for tensor in padded)
            states = token_states(encoder, input_ids, mask, extra_layers(encoder))
            return mean_pool(states.float(), mask).cpu().numpy()

        vectors = np.concatenate([*map_batches(encoded, batches, encoder.device)])
        return vectors[np.argsort(np.concatenate(batches))]


def extra_layers(encoder: Any) -> list[int]:
    """The layers that a vector has beside the last, as a head's settings name them."""
    count = encoder.config.num_hidden_layers
    return [round(LOWER_LAYER * count)] if count > 1 else []


def _config_fields(source: str) -> dict[str, Any]:
    if files := ModelFiles.of(source):
        return files.config
    from transformers import PreTrainedConfig

    from modeling_polar.backbones import loading

    with loading(source, "model"):
        return PreTrainedConfig.get_config_dict(source)[0]


def _commit(hub_id: str) -> str:
    """That of the downloaded copy, so that no later round needs the network."""
    from huggingface_hub import try_to_load_from_cache

    try:
        file = try_to_load_from_cache(hub_id, "config.json")
    except ValueError:
        file = None
    if not isinstance(file, str):
        _config_fields(hub_id)
        file = try_to_load_from_cache(hub_id, "config.json")
    return Path(str(file)).parent.name
