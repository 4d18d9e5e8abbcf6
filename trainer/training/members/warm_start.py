"""What members start from: a pretrained encoder, or a saved model that is trained further."""

import logging
from collections.abc import Iterable, Mapping
from copy import deepcopy
from functools import cache
from typing import Any

from transformers import PreTrainedModel

from modeling_polar import PolarError, PolarModel
from modeling_polar.conventions import located
from modeling_polar.encoders import UpperLayers, load_encoder, load_tokenizer, loading, token_limit
from modeling_polar.heads import Head, LexicalHead
from modeling_polar.normalization import normalize

from ...recipes.schema import MemberSettings, Recipe
from .encoder_tuning import upper_layers
from .vocabulary import cut_tokenizer, keep_words

logger = logging.getLogger(__name__)

# A head as a config lists it.
Entry = dict[str, Any]
# A stored model with this many unmasked n-grams has those of the ready model 2, which are public.
PUBLIC_NGRAMS = 1_104_070


class WarmStart:
    def __init__(
        self,
        recipe: Recipe,
        saved: PolarModel | None,
        members: Mapping[str, MemberSettings],
        texts: Iterable[str] = (),
    ) -> None:
        """`members` are those that read an encoder. The `texts` choose a cut vocabulary."""
        self.recipe, self.saved = recipe, saved
        # The training texts that the saved model has learned from.
        self.seen_texts = set[str]()
        named = [member.backbone for member in members.values() if member.backbone]
        self.backbones = list(dict.fromkeys([recipe.backbone, *named]))
        if saved is None:
            self.tokenizers = [*map(load_tokenizer, self.backbones)]
        else:
            self.tokenizers = [saved.tokenizer, *saved.other_tokenizers]
        self._kept_ids = None
        if saved is None and recipe.vocabulary and recipe.vocabulary < len(self.tokenizers[0]):
            read = (normalize(text, recipe.normalize) for text in texts)
            cut = cut_tokenizer(self.tokenizers[0], read, recipe.vocabulary)
            self.tokenizers[0], self._kept_ids = cut
        self._pretrained = cache(self._load)
        self._warn_once = cache(logger.warning)
        self._upper = cache(self._split)
        self.max_tokens = recipe.max_tokens
        for name, member in members.items():
            encoder = self.encoder({"member": name}, member, 0)
            self.max_tokens = token_limit(encoder.config, self.max_tokens)
            self.upper({"member": name}, member, 0)  # a bad split fails before any long work
            highest = encoder.config.num_hidden_layers - (not member.frozen_layers)
            if max(member.extra_layers, default=0) > highest:
                raise PolarError(
                    f"The extra_layers of {name} can be at most {highest}: they lie below the top "
                    "layer, and within any frozen_layers."
                )

    def tokenizer_number(self, name: str, member: MemberSettings) -> int:
        """Which of `tokenizers` suits the member's encoder."""
        if self.saved is None:
            return self.backbones.index(member.backbone or self.recipe.backbone)
        head = self.saved.config.heads[_counterpart(self.saved, {"member": name}, 0)]
        return head.get("tokenizer", 0)

    def _load(self, backbone: str | None, layers: int | None) -> PreTrainedModel:
        """The recipe's adapter and vocabulary belong to the recipe's backbone."""
        if backbone is not None:
            return load_encoder(backbone, layers)
        backbone = self.recipe.backbone
        encoder = with_adapter(load_encoder(backbone, layers), backbone, self.recipe.adapter)
        if self._kept_ids:
            keep_words(encoder, self._kept_ids)
        return encoder

    def _split(self, backbone: str | None, layers: int | None, below: int) -> UpperLayers:
        return upper_layers(self._pretrained(backbone, layers), self._pretrained(backbone, below))

    def _other_backbone(self, member: MemberSettings) -> str | None:
        return None if member.backbone == self.recipe.backbone else member.backbone

    def encoder(self, entry: Entry, member: MemberSettings, fold: int) -> PreTrainedModel:
        """The same object for all that start from it. A member that tunes it takes a copy."""
        if self.saved is None:
            return self._pretrained(
                self._other_backbone(member), member.frozen_layers or member.layers
            )
        counterpart = self.saved.config.heads[_counterpart(self.saved, entry, fold)]
        return self.saved.encoders[counterpart["encoder"]]

    def upper(self, entry: Entry, member: MemberSettings, fold: int) -> UpperLayers | None:
        """The layers above `encoder`, if the member tunes those alone. A head takes a copy."""
        below = member.frozen_layers
        if self.saved is None:
            return (
                self._upper(self._other_backbone(member), member.layers, below) if below else None
            )
        head: Any = self.saved.heads[_counterpart(self.saved, entry, fold)]
        saved = self.encoder(entry, member, fold).config.num_hidden_layers if head.upper else 0
        if below != saved:
            raise PolarError(
                f"A saved model keeps its frozen_layers, which is {saved}.\n"
                "Leave that setting as it is, or leave --from out."
            )
        return head.upper

    def lexical_head(self, name: str, labels: list[str]) -> LexicalHead | None:
        """The saved one of this member, unless the labels have changed or it may hold secrets.

        A number or a handle cannot be told from a word once it is hashed.
        """
        if self.saved is None or self.saved.config.labels != labels:
            return None
        heads = zip(self.saved.config.heads, self.saved.heads, strict=True)
        named = (head for entry, head in heads if entry["member"] == name)
        head = next((head for head in named if isinstance(head, LexicalHead)), None)
        if head is None or head.masked or sum(head.sizes) == PUBLIC_NGRAMS:
            return head
        logger.warning(
            f"The saved n-grams of {name} may hold phone numbers and addresses, so they are fitted "
            "again on these rows alone. To keep what the earlier rows taught them, give those too."
        )
        return None

    def head(
        self, entry: Entry, member: MemberSettings, fold: int, labels: list[str]
    ) -> Head | None:
        """The saved head to continue from, unless the labels or the kind of head have changed."""
        if self.saved is None:
            return None
        name, index = entry["member"], _counterpart(self.saved, entry, fold)
        if member.is_probe:
            self._warn_once(
                f"A probe cannot be trained further: {name} is fitted to these rows alone."
            )
            return None
        counterpart = self.saved.config.heads[index]
        settings = counterpart["settings"] | {"dropout": member.dropout, "upper": None}
        # A setting that is off may be absent.
        was, now = ({k: v for k, v in s.items() if v} for s in (settings, member.head_settings()))
        same_head = was == now and _scope(counterpart) == _scope(entry)
        if self.saved.config.labels == labels and same_head:
            return self.saved.heads[index]  # type: ignore[return-value]
        self._warn_once(
            f"The labels or the head of {name} differ from the saved model's, so it gets a new "
            "head on the saved encoder."
        )
        return None


def _counterpart(saved: PolarModel, entry: Entry, fold: int) -> int:
    """The saved head of this member, scope and fold, or else the first saved one of that fold."""
    heads = saved.config.heads
    members = [head["member"] for head in heads if "encoder" in head]
    if not members:
        raise PolarError("The saved model has no encoder to start from.\nLeave --from out.")
    name = entry["member"] if entry["member"] in members else members[0]
    by_scope: dict[str, list[int]] = {}
    for index, head in enumerate(heads):
        if head["member"] == name:
            by_scope.setdefault(_scope(head), []).append(index)
    folds = by_scope.get(_scope(entry), next(iter(by_scope.values())))
    return folds[fold % len(folds)]


def _scope(entry: Entry) -> str:
    return f"{entry.get('languages')} {entry.get('labels')}"


def with_adapter(encoder: PreTrainedModel, backbone: str, adapter: str | None) -> PreTrainedModel:
    """The encoder, with the adapter in that subfolder of the backbone merged in.

    transformers loads it, since only transformers knows how it renamed the checkpoint's weights.
    """
    if not adapter:
        return encoder
    from peft.tuners.tuners_utils import BaseTunerLayer

    adapted = deepcopy(encoder)
    with loading(f"{backbone}/{adapter}", "adapter"):
        name, hub = located(backbone)
        adapted.load_adapter(name, adapter_kwargs={"subfolder": adapter, **hub})
    for name, module in adapted.named_modules():
        if isinstance(module, BaseTunerLayer):
            module.merge()
            encoder.get_submodule(name).load_state_dict(module.get_base_layer().state_dict())
    return encoder
