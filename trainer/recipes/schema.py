"""What a recipe can say. docs/recipes.md explains each setting."""

from typing import Annotated, Any, Literal, Self, get_args

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
    model_validator,
)

from modeling_polar.conventions import POLARIZATION
from modeling_polar.normalization import STEPS

OTHER_LANGUAGES = "*"
LEXICAL_SETTINGS = {"lexical", "ngrams", "languages", "trained_folds"}
SHARED_BY_HEADS = {"dropout", "standardize", "language_bias", "extra_layers"}

Probability = Annotated[float, Field(ge=0, le=1)]
Share = Annotated[float, Field(ge=0, lt=1)]
Precision = Literal["fp32", "bf16", "auto"]
FitOn = Literal["dev", "out_of_fold"]
Probe = Literal["logistic", "svc", "xgboost", "catboost"]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class MemberSettings(Settings):
    """One model of the ensemble. It is trained once for each fold."""

    languages: list[str] = [OTHER_LANGUAGES]
    per_language: bool = False
    trained_folds: PositiveInt | None = None
    refit: bool = False
    strategy: Literal["mo", "br", "sep"] = "mo"
    prompt: str = ""
    prompt_format: Annotated[str, StringConstraints(pattern=r"\{prompt\}")] = "{prompt}: "

    lexical: bool = False
    ngrams: PositiveInt = 50_000

    backbone: Annotated[str, Field(min_length=1)] | None = None
    tuning: Literal["frozen", "lora", "full"] = "frozen"
    layers: PositiveInt | None = None
    extra_layers: list[PositiveInt] = []
    frozen_layers: NonNegativeInt = 0
    precision: Precision = "fp32"
    lora_rank: PositiveInt = 16
    freeze_embeddings: bool = False
    encoder_dropout: bool = True

    # A key of `members.MEMBER_KINDS`.
    head: str = "label_network"
    pooling: Literal["mean", "first", "last"] = "mean"
    unit_length: bool = False
    classifier: dict[str, Any] = {}
    head_width: PositiveInt | None = None
    head_output: Literal["shared", "per_label"] = "shared"
    token_match: bool = False
    graph: Literal["weighted", "mask", "none"] = "weighted"
    graph_languages: Literal["own", "pooled", "shuffled"] = "own"
    graph_heads: PositiveInt = 4
    smoothing: PositiveFloat = 1.0
    edge_threshold: Probability = 0.1
    dropout: Share = 0.1
    standardize: bool = False
    base_rate_bias: bool = False
    language_bias: bool = False
    language_dropout: Share = 0.0

    loss: Literal["asymmetric", "bce", "focal"] = "asymmetric"
    gamma_positive: NonNegativeFloat = 0.0
    gamma_negative: NonNegativeFloat = 4.0
    margin: Share = 0.05
    positive_weight: PositiveFloat = 1.0
    focal_gamma: NonNegativeFloat = 2.0

    learning_rate: PositiveFloat = 3e-3
    head_learning_rate: PositiveFloat | None = None
    weight_decay: NonNegativeFloat = 0.01
    batch_size: PositiveInt = 32
    min_batches: PositiveInt = 1
    epochs: PositiveInt = 4
    min_steps: NonNegativeInt = 0
    warmup: Share = 0.1
    patience: PositiveInt | None = None
    sampling_temperature: Annotated[float, Field(ge=1)] = 1.0
    checkpoint_steps: PositiveInt = 500

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        if self.graph != "none" and (self.head_width or 0) % self.graph_heads:
            raise ValueError(f"head_width must be a multiple of graph_heads, {self.graph_heads}")
        if self.refit and self.patience and not self.lexical:
            raise ValueError("refit holds out no rows to stop early on, so leave out patience")
        if self.frozen_layers and self.tuning == "frozen" and not self.lexical:
            raise ValueError("frozen_layers needs tuning: lora or full")
        if self.extra_layers != sorted(set(self.extra_layers)):
            raise ValueError("extra_layers lists each layer once, from the lowest up")
        gamma, kernel = self.classifier.get("gamma", 1.0), self.classifier.get("kernel", "rbf")
        if self.head == "svc" and (kernel != "rbf" or isinstance(gamma, str)):
            raise ValueError("an svc has the rbf kernel, and its gamma is a number")
        return self

    @property
    def kind(self) -> str:
        return "lexical" if self.lexical else self.head

    @property
    def is_probe(self) -> bool:
        return self.head in get_args(Probe)

    @property
    def is_cached(self) -> bool:
        """Whether it trains on the cached states of layers that stay as they are."""
        return self.tuning == "frozen" or self.frozen_layers > 0

    @property
    def per_label(self) -> bool:
        return self.strategy == "br" or (self.strategy == "mo" and "{label}" in self.prompt)

    def head_settings(self) -> dict[str, Any]:
        """The head, as `PolarConfig` describes one. A probe adds its sizes once it is fitted."""
        if self.head == "label_network":
            return {
                "type": self.head,
                "width": self.head_width,
                "output": self.head_output,
                **self.model_dump(
                    include={"graph", "graph_heads", "token_match", *SHARED_BY_HEADS}
                ),
            }
        if self.head == "svc":
            return self.linear_settings() | {"type": "kernel"}
        if self.head in ("xgboost", "catboost"):
            return self.linear_settings() | {"type": "trees", "library": self.head}
        return self.linear_settings()

    def linear_settings(self) -> dict[str, Any]:
        """The linear head that reads the same features as this member's head."""
        shared = {"standardize", "extra_layers"} if self.is_probe else SHARED_BY_HEADS
        return {"type": "linear", **self.model_dump(include={"pooling", "unit_length", *shared})}

    def loss_settings(self, class_weights: np.ndarray) -> dict[str, Any]:
        """The loss, as `PolarConfig` describes one."""
        if self.loss == "focal":
            weights = class_weights.tolist()
            return {"type": self.loss, "gamma": self.focal_gamma, "class_weights": weights}
        names = {"gamma_positive", "gamma_negative", "margin"}
        chosen = {"positive_weight"} if self.loss == "bce" else names
        return {"type": self.loss, **self.model_dump(include=chosen)}


class Recipe(Settings):
    backbone: Annotated[str, Field(min_length=1)]
    preset: Literal["xlm-r", "mbert", "e5", "jina", "bge"] | None = None
    adapter: str | None = None
    normalize: list[Literal[*STEPS]] = []  # type: ignore[valid-type]
    max_tokens: Annotated[int, Field(ge=8)] = 256
    vocabulary: Annotated[int, Field(ge=1000)] | None = None
    labels: list[str] = []
    only_rows_with: str | None = None
    not_annotated: dict[str, list[str]] = {}
    implies: dict[str, list[str]] | None = None
    soft_labels_file: str | None = None
    soft_weight: Probability = 0.5
    folds: PositiveInt = 5
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    combine: Literal["mean", "vote", "blend"] = "mean"
    weights: FitOn = "out_of_fold"
    thresholds: Probability | FitOn = "out_of_fold"
    both_classes: list[str] = [POLARIZATION]
    single_label: bool = False
    members: Annotated[
        dict[Annotated[str, StringConstraints(pattern=r"^[\w-]+$")], MemberSettings],
        Field(min_length=1),
    ]

    def changed_settings(self) -> dict[str, Any]:
        """Those that differ from the defaults, and that their member reads."""
        changed = self.model_dump(exclude_defaults=True)
        for name, member in changed["members"].items():
            if self.members[name].lexical:
                changed["members"][name] = {
                    k: v for k, v in member.items() if k in LEXICAL_SETTINGS
                }
        return changed

    @property
    def uses_dev(self) -> bool:
        """Whether dev rows choose weights, thresholds or when to stop."""
        weighs = self.weights == "dev" and (len(self.members) > 1 or self.combine == "blend")
        stops_early = any(member.patience for member in self.members.values())
        return weighs or stops_early or self.thresholds == "dev"


class StudentSettings(Settings):
    """The recipe of a student with a stock architecture."""

    backbone: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    layers: PositiveInt | None = 6
    learning_rate: PositiveFloat = 2e-4
    embedding_learning_rate: PositiveFloat = 2e-3
    batch_size: PositiveInt = 32
    epochs: PositiveInt = 2
    min_steps: NonNegativeInt = 500
    checkpoint_steps: PositiveInt = 500
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
