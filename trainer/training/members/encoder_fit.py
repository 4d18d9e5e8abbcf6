"""What neural members and probes share: one head on an encoder, for one scope and one fold."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from modeling_polar.conventions import PolarError
from modeling_polar.encoders import UpperLayers
from modeling_polar.ensemble import build_head
from modeling_polar.heads import Head

from ...data.folds import ALL_ROWS, DEV
from ...data.training_set import TrainingSet
from ...recipes.schema import MemberSettings
from ...runtime.device import compute_dtype
from .fit import Fit, FitFolder, HeadPart, Run
from .head_init import initialise_head
from .scopes import Scope, check_template, member_scopes
from .state_cache import CachedStates, cached_states


@dataclass(frozen=True)
class EncoderFit(Fit):
    scope: Scope
    fold: int
    seed: int
    # The fit that a refit goes on from.
    first_fold: Self | None = None

    reads_encoder = True

    @classmethod
    def check(cls, member: MemberSettings) -> None:
        """A kind that can tune its encoder overrides this."""
        if member.tuning != "frozen":
            raise PolarError(
                f"The head {member.head} cannot tune its encoder.\nGive it tuning: frozen"
            )

    @classmethod
    def plan(
        cls, name: str, member: MemberSettings, languages: np.ndarray, context: Run
    ) -> list[Self]:
        data, start, folds = context.data, context.start, context.folds(member)
        if start.saved is not None:
            digest = context.digest_of(start.saved)
        else:
            digest = context.digest_of(start.encoder({"member": name}, member, 0))
            if upper := start.upper({"member": name}, member, 0):
                digest += context.digest_of(upper.model)
        fits: list[Self] = []
        number = start.tokenizer_number(name, member)
        for scope, chosen in member_scopes(
            member, data, languages[data.language_ids], folds, number
        ):
            for template in scope.templates:
                check_template(template, start.tokenizers[number], start.max_tokens)
            for fold in [*range(folds), *[ALL_ROWS] * member.refit]:
                seed = zlib.crc32(f"{context.recipe.seed} {name} {fold}".encode())
                fit = cls(name, member, chosen, context, FitFolder(context.work), scope, fold, seed)
                inputs = digest, member, languages.tolist(), scope, seed, fit.batching_key()
                fit = replace(fit, folder=context.folder(f"{name}-{fold}", *inputs))
                fits.append(replace(fit, first_fold=fits[-folds]) if fit.is_refit else fit)
        return fits

    @property
    def is_refit(self) -> bool:
        return self.fold == ALL_ROWS

    def batching_key(self) -> object:
        """What the result depends on, of the way that processes share the rows, if they do."""
        return None

    @property
    def pooling(self) -> str | None:
        """If the head reads one cached vector a text, how that is pooled."""
        return None

    @property
    def entries(self) -> list[dict[str, Any]]:
        """The head as the model's config lists it, less its encoder and settings."""
        entries = self.scope.entries(self.context.data.label_names)
        return [{"member": self.name} | entry for entry in entries]

    @property
    def tokenizer(self) -> PreTrainedTokenizerBase:
        return self.context.start.tokenizers[self.scope.templates[0].tokenizer]

    @property
    def start_encoder(self) -> PreTrainedModel:
        return self.context.start.encoder(self.entries[0], self.member, self.fold)

    @property
    def start_upper(self) -> UpperLayers | None:
        return self.context.start.upper(self.entries[0], self.member, self.fold)

    def rows(self) -> TrainingSet:
        data, start = self.context.data, self.context.start
        return self.scope.narrowed(data, self.chosen, self.tokenizer, start.max_tokens)

    def training_rows(self, rows: TrainingSet) -> np.ndarray:
        return np.flatnonzero(np.resize(self.chosen, len(rows.folds)) & rows.training(self.fold))

    def prepare(self) -> None:
        self.states()

    def states(self) -> CachedStates | None:
        """The frozen layers' states. Fits that read the same ones share one pass."""
        if not self.member.is_cached:
            return None
        context, encoder = self.context, self.start_encoder
        dtype = compute_dtype(self.member.precision, context.ranks.device)
        extra_layers = tuple(self.member.extra_layers)
        key = encoder, self.member.precision, self.pooling, extra_layers, self.scope.templates
        if key not in context.states:
            context.states.clear()
            rows = self.rows()
            context.states[key] = cached_states(
                encoder,
                rows.token_ids,
                rows.pad_id,
                context.ranks,
                dtype,
                self.pooling,
                extra_layers,
                self.tokenizer if self.member.precision == "auto" else None,
            )
        return context.states[key]

    def parts(self) -> list[HeadPart]:
        """A head that reads pairs is listed once for each label."""
        settings, encoder, parts = self.folder.settings(), self.trained_encoder(), []
        for entry in self.entries:
            head = self.new_head(settings, self.rows())
            head.load_state_dict(self.folder.tensors())
            parts.append(HeadPart(entry | {"settings": settings}, head, encoder))
        return parts

    def trained_encoder(self) -> PreTrainedModel:
        return self.start_encoder

    def new_head(self, settings: dict[str, Any], rows: TrainingSet) -> Head:
        width = self.start_encoder.config.hidden_size
        return build_head(settings, len(rows.label_names), len(rows.languages) + 1, width)

    def initial_head(self, settings: dict[str, Any], rows: TrainingSet) -> Head:
        head, start, member = self.new_head(settings, rows), self.context.start, self.member
        if head.upper is not None and self.start_upper is not None:
            head.upper.load_state_dict(self.start_upper.state_dict())
        saved = start.head(self.entries[0], member, self.fold, self.context.data.label_names)
        counted = np.flatnonzero(rows.training(self.fold))
        initialise_head(
            head, member, self.start_encoder, self.tokenizer, self.states(), rows, counted, saved
        )
        return head

    def unseen_scores(
        self, rows: TrainingSet, score: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    ) -> dict[str, np.ndarray]:
        """`score` gives some rows' probabilities with their language, and pooled."""
        if self.is_refit:
            return {}
        unseen = np.flatnonzero((rows.folds == DEV) | (rows.folds == self.fold))
        (with_language, pooled), templates = score(unseen), len(self.scope.templates)
        return {
            "rows": unseen[: len(unseen) // templates],
            "with_language": np.hstack(np.split(with_language, templates)),
            "pooled": np.hstack(np.split(pooled, templates)),
        }
