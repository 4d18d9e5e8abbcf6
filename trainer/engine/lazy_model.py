"""A model whose config is read at once, and whose weights are loaded only if they are needed."""

from functools import cached_property
from pathlib import Path
from typing import Any

from modeling_polar.config_lookups import FORMAT_VERSION

from .. import ready
from .converted_models import ModelFiles
from .graph_scorer import StoredConfig
from .scorers import is_cpu, load_scorer


class LazyModel:
    """`source` is a folder, a Hub id, or None for the ready model."""

    def __init__(self, source: str | None, precision: str = "auto", device: str = "auto") -> None:
        self.source, self.precision, self.device = source, precision, device
        is_cpu(device)  # a wrong name is refused at once
        files = ModelFiles.of(ready.FOLDER if source is None else source)
        fields = files.config if files else {}
        is_known = fields.get("model_type") == "polar"
        is_known = is_known and fields.get("format_version", 1) <= FORMAT_VERSION
        self.config: Any = StoredConfig(fields) if is_known else self.loaded.config

    @cached_property
    def loaded(self) -> Any:
        return load_scorer(self.source, self.precision, self.device)

    @property
    def name(self) -> str:
        if self.source is None:
            return f"polar-lda's ready model, version {ready.VERSION}"
        return f"the model {Path(self.source).resolve().name}"
