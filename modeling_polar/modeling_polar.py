"""The model: one or more encoders, and heads that read from them."""

import inspect
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from transformers import PreTrainedModel, PreTrainedTokenizerBase, PreTrainedTokenizerFast
from transformers.modeling_outputs import SequenceClassifierOutput
from transformers.utils import SAFE_WEIGHTS_NAME, cached_file

from .configuration_polar import PolarConfig
from .conventions import NO_LANGUAGE, POOLED, PolarError, name_key
from .encoders import (
    FILE_ACCESS,
    Location,
    UpperLayers,
    build_encoder,
    describe_encoder,
    encode,
    hub_id,
    layer_states,
    load_encoder,
    load_tokenizer,
    map_tokens,
    optional_file,
    pooled,
    save_tokenizer,
    sentence_pooling,
    sentence_prompt,
    side_by_side,
    token_limit,
)
from .ensemble import Ensemble, build_head
from .heads import mean_pool
from .hub import (
    CARD,
    apply_deltas,
    base_tensors,
    check_token,
    load_other_tokenizers,
    outdated,
    read_documents,
    save_other_tokenizers,
    upload,
    with_tags,
    write_documents,
)
from .inference import PLAIN, InputTemplate, Languages, Prediction, Threshold, predict, tokenize
from .label_network import GRAPH_HEADS, LOSSES, LabelNetwork

if TYPE_CHECKING:
    # transformers saves the files that this one imports, and a saved model needs these too.
    from .handler import EndpointHandler  # noqa: F401
    from .text_classification import PolarPipeline  # noqa: F401

# How to reach the Hub, and where in a repository the model is.
HUB_ARGUMENTS = ("cache_dir", "force_download", "local_files_only", "token")
PLACE_ARGUMENTS = ("revision", "subfolder")
PUSH_ARGUMENTS = ("push_to_hub", "repo_id", "private", "token", "commit_message", "create_pr")

SHARED_SETTINGS = ("dropout", "language_bias")
# The heads that learn by gradient descent, and what a user may set in each.
HEAD_SETTINGS = {
    "label_network": ("width", "graph", "graph_heads", "output", *SHARED_SETTINGS),
    "linear": ("pooling", "unit_length", *SHARED_SETTINGS),
}
CHOICES = {
    "graph": ("weighted", "mask", "none"),
    "output": ("shared", "per_label"),
    "pooling": ("mean", "first", "last"),
}
DESCRIPTION_TOKENS = 32

# A type's name, or a dict of that `"type"` and its arguments.
Choice = str | Mapping[str, Any]


class PolarModel(PreTrainedModel):
    """A multi-label text classifier. An ensemble is the same class with more heads.

    Heads that name the same encoder share one copy of it, and one pass through it for each prompt.
    """

    config: PolarConfig
    tokenizer: PreTrainedTokenizerBase
    # Each encoder picks the attention that it supports.
    _supports_sdpa = _supports_flash_attn = _supports_flex_attn = True
    supports_gradient_checkpointing = True
    # The loss is a mean, so the Trainer must divide it by the accumulation steps.
    accepts_loss_kwargs = False

    def __init__(self, config: PolarConfig) -> None:
        asked = config._attn_implementation
        super().__init__(config)
        encoders = [build_encoder(encoder["config"], asked) for encoder in config.encoders]
        self.encoders = nn.ModuleList(encoders)
        self.heads = nn.ModuleList()
        # The heads that read each template's states, by their encoder, and those that read texts.
        self.state_heads: dict[InputTemplate, dict[int, list[int]]] = {}
        self.text_heads: list[int] = []
        for index, entry in enumerate(config.heads):
            labels = len(entry.get("labels", config.labels))
            language_rows = 1 if "languages" in entry else len(config.language_rows)
            width = encoders[entry["encoder"]].config.hidden_size if "encoder" in entry else 0
            self.heads.append(head := build_head(entry["settings"], labels, language_rows, width))
            if head.reads == "text":
                self.text_heads.append(index)
            else:
                by_encoder = self.state_heads.setdefault(InputTemplate.of(entry), {})
                by_encoder.setdefault(entry["encoder"], []).append(index)
        self.ensemble = Ensemble(config)
        self.other_tokenizers: list[PreTrainedTokenizerBase] = []
        self.documents: dict[str, str] = {}
        # Each is told the texts and the tokens of every batch that `window_logits` finishes.
        self.listeners: list[Callable[[int, int], None]] = []
        self.post_init()

    @classmethod
    def from_encoder(
        cls,
        encoder: str | os.PathLike,
        labels: Iterable[str] | Mapping[str, str],
        languages: Iterable[str] | None = None,
        *,
        head: Choice = "label_network",
        loss: Choice = "asymmetric",
        layers: int | None = None,
        max_tokens: int = 256,
        prompt: str | None = None,
        single_label: bool = False,
        **hub: Any,
    ) -> Self:
        """A pretrained encoder with a new head, ready for `PolarTrainer`.

        Args:
            encoder: A Hub id or a folder. Code that comes with it is never run.
            labels: The names, in the order of a row's `labels`. A dict also describes each one,
                which is what its embedding in the label network starts from.
            languages: The codes that get their own label graph and thresholds.
            head: `"label_network"` or `"linear"`, or a dict of that `"type"` and its settings.
            loss: `"asymmetric"`, `"bce"` or `"focal"`, or a dict of that `"type"` and its settings.
            layers: Keep only this many of the encoder's layers.
            max_tokens: How many tokens are read at once. The encoder's limit lowers it.
            prompt: Goes before each text. By default, a sentence-transformers repository's prompt.
            single_label: Give each text exactly one label.
            hub: How to reach the encoder, such as `revision` and `token`.
        """
        if unknown := hub.keys() - {*HUB_ARGUMENTS, *PLACE_ARGUMENTS}:
            raise TypeError(f"from_encoder() got an unexpected keyword argument {min(unknown)!r}")
        descriptions, settings = label_descriptions(labels), head_settings(head)
        config = PolarConfig(
            labels=list(descriptions),
            languages=language_codes(() if languages is None else languages),
            max_tokens=max_tokens,
            loss=loss_settings(loss),
            single_label=single_label,
        )
        pretrained, tokenizer = load_encoder(encoder, layers, **hub), load_tokenizer(encoder, **hub)
        config = with_encoder(config, encoder, pretrained, settings, not layers, prompt, **hub)
        sizes = len(config.labels), len(config.language_rows), pretrained.config.hidden_size
        new_head = build_head(config.heads[0]["settings"], *sizes)
        if isinstance(new_head, LabelNetwork):
            # As in POLAR-LDA, a label starts as the mean state of its description.
            token_ids = tokenize(tokenizer, [*descriptions.values()], DESCRIPTION_TOKENS)
            start = pooled(encode(pretrained, token_ids, tokenizer.pad_token_id), mean_pool)
            new_head.label_embeddings.data.copy_(start)
        return cls.from_parts(config, [pretrained], [new_head], tokenizer).eval()

    def get_input_embeddings(self) -> nn.Module:
        encoder: Any = self.encoders[0]
        return encoder.get_input_embeddings()

    def resize_token_embeddings(self, *args: Any, **kwargs: Any) -> nn.Embedding:
        encoder: Any = self.encoders[0]
        embeddings = encoder.resize_token_embeddings(*args, **kwargs)
        self.config.encoders[0]["config"] = describe_encoder(encoder)
        return embeddings

    def _init_weights(self, module: nn.Module) -> None:
        """Encoders and heads initialise themselves when they are built."""

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        language_ids: Tensor | None = None,
        labels: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        encoder_states: Tensor | None = None,
        return_dict: bool | None = None,
        has_prompt: Tensor | None = None,
        inputs_embeds: None = None,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
    ) -> SequenceClassifierOutput | tuple[Tensor, ...]:
        """Logits [texts, labels] in fp32, whose sigmoid is the score, and with `labels` the loss.

        Args:
            input_ids, attention_mask: [texts, tokens], from the tokenizer.
            language_ids: [texts], from `config.language_id`. Without them, the pooled settings.
            labels: [texts, labels] of 1, 0, or a negative number for unknown.
            token_type_ids: Accepted because tokenizers return them. One text has one type.
            encoder_states: [texts, tokens, state] in place of `input_ids`, if there is one encoder.
            has_prompt: `PolarCollator` gives it with token ids that begin with the model's prompt.
            inputs_embeds, output_attentions, output_hidden_states: peft passes these on, unset.
        """
        if inputs_embeds is not None or output_attentions or output_hidden_states:
            raise PolarError(
                "The model takes no inputs_embeds, and returns no attentions or hidden states.\n"
                "For those, call its encoder: model.encoders[0]"
            )
        advice = 'Give it the texts: model.predict(["…"])'
        self.check_token_ids_suffice(advice, has_prompt is not None)
        inputs = input_ids if encoder_states is None else encoder_states
        if inputs is None:
            raise PolarError("The model needs input_ids. For texts, use model.predict.")
        if attention_mask is None:
            attention_mask = torch.ones(inputs.shape[:2], dtype=torch.long, device=inputs.device)
        if language_ids is None:
            language_ids = attention_mask.new_full(attention_mask.shape[:1], POOLED).long()
        [template] = self.state_heads
        columns = self.head_logits(template, inputs, attention_mask, language_ids)
        logits = self.ensemble.combine(columns, language_ids)

        if self.training and logits.requires_grad:
            self.documents = outdated(self.documents)
        loss: Any = None
        if labels is not None:
            arguments = dict(self.config.loss)
            loss = LOSSES[arguments.pop("type")](logits, labels, **arguments)
        output = SequenceClassifierOutput(loss=loss, logits=logits)
        return output.to_tuple() if return_dict is False else output

    def check_token_ids_suffice(self, advice: str, has_prompt: bool = False) -> None:
        templates = set(self.state_heads)
        if self.text_heads or len(templates) > 1 or (templates != {PLAIN} and not has_prompt):
            reads = "the characters of" if self.text_heads else "prompts or label names beside"
            cause = f"reads {reads} a text"
            if not self.text_heads and any(template.tokenizer for template in templates):
                cause = "has encoders with different tokenizers"
            raise PolarError(f"This model {cause}, so token ids are not enough.\n{advice}")

    @torch.no_grad()
    def window_logits(self, texts: list[str], languages: np.ndarray) -> np.ndarray:
        """[texts], each cut to `max_tokens`, and their language ids → logits [texts, labels]."""
        language_ids = torch.tensor(languages)
        columns = torch.zeros(len(texts), len(self.ensemble.slots))

        def logits(template: InputTemplate, batch: list[int], *tokens: Tensor) -> Any:
            ids = language_ids[batch].to(self.device)
            return batch, self.head_logits(template, tokens[0], tokens[1], ids).cpu()

        for template in self.state_heads:
            tokenizer, work = template.tokenizer_of(self), partial(logits, template)
            token_ids = tokenize(tokenizer, texts, self.config.max_tokens, template)
            for batch, outputs in map_tokens(work, token_ids, tokenizer.pad_token_id, self.device):
                columns[batch] += outputs
                for listener in self.listeners[:] if template == [*self.state_heads][-1] else ():
                    listener(len(batch), sum(len(token_ids[row]) for row in batch))
        for head in self.text_heads:
            columns[:, self.ensemble.columns[head]] = self.heads[head](texts, language_ids)
        return self.ensemble.combine(columns, language_ids).numpy()

    def head_logits(
        self, template: InputTemplate, inputs: Tensor, attention_mask: Tensor, language_ids: Tensor
    ) -> Tensor:
        """The ensemble's columns [texts, columns] from one template's token ids, or its states.

        Those of another template's heads are 0, as are those that a text's language does not need.
        """
        ensemble = self.ensemble
        columns = torch.zeros(len(inputs), len(ensemble.slots), device=inputs.device)
        for encoder, heads in self.state_heads[template].items():
            needed = {head: ensemble.languages_of(head) for head in heads}
            rows = _texts_in(np.any(list(needed.values()), axis=0), language_ids)
            states, mask, languages = inputs[rows], attention_mask[rows], language_ids[rows]
            if not len(states):
                continue
            extra = {
                head: self.config.heads[head]["settings"].get("extra_layers", ()) for head in heads
            }
            layers = [states]
            if states.dim() == 2:
                layers = layer_states(self.encoders[encoder], states, mask, any(extra.values()))
            places = torch.arange(len(inputs), device=inputs.device)[rows]
            for head in heads:
                chosen = _texts_in(needed[head], languages)
                ids = languages[chosen]
                if "languages" in self.config.heads[head]:
                    ids = torch.full_like(ids, POOLED)
                if len(ids):
                    # The encoders may compute in fewer bits than the heads.
                    states = side_by_side(layers, extra[head])[chosen].to(self.dtype)
                    logits = self.heads[head](states, mask[chosen], ids)
                    columns[places[chosen], ensemble.columns[head]] = logits.float()
        return columns

    def predict(
        self,
        texts: Any,
        language: Languages = None,
        threshold: Threshold = None,
        *,
        text_column: str | None = None,
        language_column: str | None = None,
    ) -> list[Prediction]:
        """For each text, its `labels`, every label's `scores`, and the `language` that was used.

        Args:
            texts: A text, many texts, or a DataFrame or `Dataset` with a row for each. A
                `DatasetDict` gives a dict of each split's predictions.
            language: One code for all texts that a table gives none for, or one for each text. A
                text with none has it identified. One in a language that the model was not trained
                on gets the pooled settings and the language `"und"`, which may also be asked for.
            threshold: Overrides the model's thresholds, for all labels or for those named.
            text_column, language_column: Of a table. By default, found as `polar predict` does.
        """
        if not hasattr(self, "tokenizer"):
            raise PolarError(
                "This model has no tokenizer.\nCopy its folder again or, for a model from a "
                'config, give it one: model.tokenizer = AutoTokenizer.from_pretrained("…")'
            )
        modes = {module: module.training for module in self.modules()}
        try:
            return predict(self.eval(), texts, language, threshold, text_column, language_column)
        finally:
            for module, was_training in modes.items():
                module.training = was_training

    def encoder_modules(self) -> list[Any]:
        """Each encoder, and any upper layers that a head has of its own."""
        return [*self.encoders, *(m for m in self.heads.modules() if isinstance(m, UpperLayers))]

    @classmethod
    def from_parts(
        cls,
        config: PolarConfig,
        encoders: Sequence[PreTrainedModel],
        heads: Sequence[nn.Module],
        tokenizer: PreTrainedTokenizerBase,
        *other_tokenizers: PreTrainedTokenizerBase,
    ) -> Self:
        """A model around modules that already hold their weights. They are shared, not copied."""
        with torch.device("meta"):
            model = cls(config)
        model.encoders, model.heads = nn.ModuleList(encoders), nn.ModuleList(heads)
        model.tokenizer, model.other_tokenizers = tokenizer, list(other_tokenizers)
        return model

    @classmethod
    def from_pretrained(  # type: ignore[override]
        cls, pretrained_model_name_or_path: str | os.PathLike, *args: Any, **kwargs: Any
    ) -> Any:
        """Load the model, and the tokenizer that `predict` needs. A linked model becomes whole."""
        path = pretrained_model_name_or_path
        hub = {name: kwargs[name] for name in HUB_ARGUMENTS if name in kwargs}
        location = hub | {name: kwargs[name] for name in PLACE_ARGUMENTS if name in kwargs}
        kwargs = FILE_ACCESS | kwargs
        wants_report = kwargs.pop("output_loading_info", False)
        stored_type = PolarConfig.get_config_dict(path, **location)[0].get("model_type")
        if stored_type not in (None, PolarConfig.model_type):
            raise PolarError(
                f"{path} is a {stored_type} model, not a trained polar-lda model.\n"
                f'To put a new head on it: PolarModel.from_encoder("{path}", labels=["…", "…"])'
            )
        config = PolarConfig.from_pretrained(path, **location)
        if base := config.base:
            stored = load_file(str(cached_file(path, SAFE_WEIGHTS_NAME, **location)))
            kwargs["state_dict"] = apply_deltas(stored, base_tensors(config, base, **hub))
            kwargs["config"] = kwargs.get("config") or config
        loaded: Any = super().from_pretrained(
            None if base else path, *args, output_loading_info=True, **kwargs
        )
        model, report = loaded
        if report["missing_keys"]:
            raise PolarError(
                f"The weights of {path} do not match its config: "
                f"{min(report['missing_keys'])} is missing.\nCopy or download the model again."
            )
        if list(model.config.id2label.values()) != model.config.labels:
            raise PolarError(
                f"The labels of {path} cannot be changed by id2label or num_labels.\n"
                "For other labels, use PolarModel.from_encoder, or polar train --from."
            )
        model.config.base = None
        model.documents = read_documents(path, **location)
        if base:
            model.tokenizer = load_tokenizer(base["id"], revision=base["revision"], **hub)
        elif optional_file(path, "tokenizer_config.json", **location):
            model.tokenizer = PreTrainedTokenizerFast.from_pretrained(path, **location)
        count = max((template.tokenizer for template in model.state_heads), default=0)
        model.other_tokenizers = load_other_tokenizers(path, count, **location)
        return loaded if wants_report else model

    def save_pretrained(  # type: ignore[override]
        self, save_directory: str | os.PathLike, is_main_process: bool = True, **kwargs: Any
    ) -> None:
        """Write the weights, config, tokenizer and card, and the code that runs the model."""
        pushing = {name: kwargs.pop(name) for name in PUSH_ARGUMENTS if name in kwargs}
        if is_main_process:
            Path(save_directory).mkdir(parents=True, exist_ok=True)
            if hasattr(self, "tokenizer"):  # a model from a config alone has none
                save_tokenizer(self.tokenizer, save_directory)
            save_other_tokenizers(self.other_tokenizers, Path(save_directory))
            needs = {"requirements.txt": "".join(f"{n}\n" for n in self.config.requirements)}
            write_documents(self.documents | needs, save_directory)
        super().save_pretrained(save_directory, is_main_process=is_main_process, **kwargs)
        if pushing.pop("push_to_hub", False) and is_main_process:
            self.push_to_hub(pushing.pop("repo_id", Path(save_directory).name), **pushing)

    def push_to_hub(  # type: ignore[override]
        self,
        repo_id: str,
        *,
        max_shard_size: int | str = "2GB",
        tags: Sequence[str] | None = None,
        **options: Any,
    ) -> Any:
        """Upload all that `save_pretrained` writes, in one commit.

        The `options` are `private`, `revision`, `token`, `commit_message`, `commit_description`
        and `create_pr`.
        """
        check_token(options.get("token"))
        with TemporaryDirectory() as folder:
            self.save_pretrained(folder, max_shard_size=max_shard_size)
            if tags := [*(self.model_tags or ()), *(tags or ())]:
                write_documents({CARD: with_tags(self.documents.get(CARD, ""), tags)}, folder)
            return upload(Path(folder), repo_id, **options)


def _texts_in(languages: np.ndarray, language_ids: Tensor) -> Tensor | slice:
    """An index of the texts whose language is marked in [languages + 1]."""
    if languages.all():
        return slice(None)
    return torch.as_tensor(languages, device=language_ids.device)[language_ids]


def label_descriptions(labels: Iterable[str] | Mapping[str, str]) -> dict[str, str]:
    """Each label's description, which is its name unless one is given."""
    names = _distinct(labels, "labels", '["political", "religious"]')
    if not names:
        raise PolarError('A model needs labels.\nFor example: labels=["political", "religious"]')
    if isinstance(labels, Mapping) and not all(isinstance(text, str) for text in labels.values()):
        raise PolarError("A dict of labels gives each a description.\nFor label2id, give its keys.")
    return dict(labels) if isinstance(labels, Mapping) else {n: n.replace("_", " ") for n in names}


def language_codes(languages: Iterable[str]) -> list[str]:
    """As `PolarConfig.language_id` looks them up."""
    typed = _distinct(languages, "languages", '["eng", "hin"]')
    codes = [code.strip().lower().replace("_", "-") for code in typed]
    return [code for code in codes if code not in ("", NO_LANGUAGE)]


def head_settings(head: Choice) -> dict[str, Any]:
    settings = _checked("head", head, HEAD_SETTINGS)
    for name in CHOICES.keys() & settings:
        _check_known(name, settings[name], CHOICES[name])
    return settings


def loss_settings(loss: Choice) -> dict[str, Any]:
    arguments = {name: [*inspect.signature(f).parameters][2:] for name, f in LOSSES.items()}
    return _checked("loss", loss, arguments)


def with_encoder(
    config: PolarConfig,
    backbone: Location,
    encoder: PreTrainedModel,
    settings: dict[str, Any],
    is_whole: bool,
    prompt: str | None,
    **hub: Any,
) -> PolarConfig:
    """The config, with this encoder and one head. A repository's pooling is for its last layer."""
    if settings["type"] == "linear" and "pooling" not in settings and is_whole:
        settings = sentence_pooling(backbone, **hub) | settings
    width = settings.get("width") or encoder.config.hidden_size
    has_graph = settings["type"] == "label_network" and settings.get("graph") != "none"
    graph_heads = settings.get("graph_heads", GRAPH_HEADS)
    if has_graph and width % graph_heads:
        raise PolarError(f"The width {width} is not a multiple of graph_heads={graph_heads}.")
    config.max_tokens = token_limit(encoder.config, config.max_tokens)
    config.encoders = [{"config": describe_encoder(encoder), "id": hub_id(backbone)}]
    config.heads = [{"member": "main", "encoder": 0, "settings": settings}]
    if prompt := sentence_prompt(backbone, **hub) if prompt is None else prompt:
        config.heads[0]["prompt"] = prompt
    return config


def _distinct(typed: Iterable[str], argument: str, example: str) -> list[str]:
    names = list(typed) if isinstance(typed, Iterable) and not isinstance(typed, str) else [None]
    if not all(isinstance(name, str) for name in names):
        raise PolarError(
            f"{argument} is a list of strings, not {typed!r:.60}.\n"
            f"For example: {argument}={example}"
        )
    for name, count in Counter(map(name_key, map(str, names))).items():
        if count > 1:
            raise PolarError(f"{argument} lists {name} {count} times.\nList each one once.")
    return list(map(str, names))


def _checked(kind: str, choice: Choice, known: Mapping[str, Collection[str]]) -> dict[str, Any]:
    settings = dict(choice) if isinstance(choice, Mapping) else {"type": choice}
    _check_known(kind, settings.get("type"), known)
    for name in settings.keys() - {"type"}:
        _check_known(f"setting of the {kind} {settings['type']}", name, known[settings["type"]])
    return settings


def _check_known(kind: str, value: Any, known: Collection[str]) -> None:
    if value not in known:
        raise PolarError(f"There is no {kind} named {value!r}.\nChoose from: {', '.join(known)}")


PolarModel.register_for_auto_class("AutoModel")
