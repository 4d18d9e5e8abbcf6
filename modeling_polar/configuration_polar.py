"""Everything about a model that is not a tensor."""

from dataclasses import field
from typing import Any

from transformers import PreTrainedConfig

from .conventions import FORMAT_VERSION, ConfigLookups, upgrade
from .encoders import without_paths


class PolarConfig(PreTrainedConfig, ConfigLookups):
    """The config of a single model or an ensemble.

    Args:
        labels: The label names, in the order of the logits.
        glossary: `{label: {"name": …, "definition": …, "question": …}}`, for reports. The question
            that a label answers is `"whether"`, `"what about"` or `"how"`. Any part may be absent.
        languages: The language codes, in the order of `language_ids`.
        language_aliases: Other codes for those languages, such as `{"en": "eng"}`.
        normalize: The `normalization.STEPS` that a text goes through before anything reads it.
        max_tokens: How many tokens are read at once.
        passage_tokens: A text that is too long for that, or four times as long as this, is scored
            in passages of up to this many tokens.
        encoders: For each encoder, `{"config": its config as a dict}`, and its Hub `id` if no
            recipe names that.
        base: In a linked model's folder, the Hub `id` and `revision` of the pretrained encoder.
        heads: For each head, the `member` that it is a fold of, the index of its `encoder`, and
            its `settings`: a `"type"` of `ensemble.HEADS` and that type's arguments. A head
            may have only some `labels` or `languages`, and may read texts after a `prompt` or with
            a `pair`, and with another `tokenizer` than the first. A head that reads the text itself
            has no `encoder`.
        loss: A `"type"` of `label_network.LOSSES`, and that loss's arguments.
        combine: Whether the members' probabilities make a `"mean"`, their decisions a `"vote"`, or
            their logits a `"blend"`.
        member_weights: `{language: {member: weight}}`. Members weigh the same where it is silent.
        blend_reads: For each label, the indices of the labels that its blend reads, its own first.
        blend: The coefficients [languages + 1, labels, inputs] of `ensemble.blend_inputs`.
        thresholds: `{language: {label: threshold}}`, 0.5 where it is silent.
        implies: `{label: labels}`. A text gets the label only if it gets all of those.
        thresholds_alone: If there are such rules, the thresholds that suit deciding without them.
        single_label: Whether a text gets exactly one label, the furthest above its threshold.
        unsupported: `{language: labels}` that training saw almost no positive example of.
        confusion: `{language: {label: [hits, false alarms, misses, true negatives]}}` on held-out
            rows, at those thresholds.
        trained_on: The benchmarks that it learned from, whose licence and credit it carries.
        recipe: The recipe that trained the model.

    Weights and thresholds are here, not in buffers, so that loading in bf16 does not round them.
    """

    model_type = "polar"

    format_version: int = FORMAT_VERSION
    labels: list[str] = field(default_factory=list)
    glossary: dict[str, dict[str, str]] = field(default_factory=dict)
    languages: list[str] = field(default_factory=list)
    language_aliases: dict[str, str] = field(default_factory=dict)
    normalize: list[str] = field(default_factory=list)
    max_tokens: int = 256
    passage_tokens: int | None = None
    encoders: list[dict[str, Any]] = field(default_factory=list)
    base: dict[str, str] | None = None
    heads: list[dict[str, Any]] = field(default_factory=list)
    loss: dict[str, Any] = field(default_factory=lambda: {"type": "asymmetric"})
    combine: str = "mean"
    member_weights: dict[str, dict[str, float]] = field(default_factory=dict)
    blend_reads: list[list[int]] = field(default_factory=list)
    blend: list[list[list[float]]] = field(default_factory=list)
    thresholds: dict[str, dict[str, float]] = field(default_factory=dict)
    implies: dict[str, list[str]] = field(default_factory=dict)
    thresholds_alone: dict[str, dict[str, float]] = field(default_factory=dict)
    single_label: bool = False
    unsupported: dict[str, list[str]] = field(default_factory=dict)
    confusion: dict[str, dict[str, list[int]]] = field(default_factory=dict)
    trained_on: list[str] = field(default_factory=list)
    recipe: dict[str, Any] | None = None

    def __post_init__(self, **kwargs: Any) -> None:
        vars(self).update(upgrade(vars(self)))
        if not self.labels and self.id2label:
            self.labels = [self.id2label[key] for key in sorted(self.id2label, key=int)]  # type: ignore[index]
        self.id2label = dict(enumerate(self.labels))
        self.label2id = {label: index for index, label in enumerate(self.labels)}
        self.problem_type = "multi_label_classification"
        self.auto_map = {
            "AutoConfig": "configuration_polar.PolarConfig",
            "AutoModel": "modeling_polar.PolarModel",
            "AutoModelForSequenceClassification": "modeling_polar.PolarModel",
        }
        self.custom_pipelines = {
            "text-classification": {
                "impl": "text_classification.PolarPipeline",
                "pt": ["AutoModel"],
            }
        }
        super().__post_init__(**kwargs)

    def to_dict(self) -> dict[str, Any]:
        """With no local path."""
        fields = super().to_dict()
        return fields | without_paths({name: fields[name] for name in ("encoders", "recipe")})


PolarConfig.register_for_auto_class()
