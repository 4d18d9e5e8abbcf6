"""A probe: a library's classifier on a frozen encoder's sentence vectors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from transformers import set_seed

from modeling_polar.chunks import CHUNK_TEXTS
from modeling_polar.conventions import POOLED
from modeling_polar.probe_heads import tree_library

from ..recipes.schema import MemberSettings
from .classifiers import fit_probe
from .encoder_fit import EncoderFit
from .fit import Cost


@dataclass(frozen=True)
class ProbeFit(EncoderFit):
    @classmethod
    def check(cls, member: MemberSettings) -> None:
        if library := member.head_settings().get("library"):
            tree_library(library)

    def batching_key(self) -> bool:
        """One process fits on all rows at once, so this never varies."""
        return True

    @property
    def pooling(self) -> str:
        return self.member.pooling

    def cost(self) -> Cost:
        return Cost(len(self.scope.labels), None, self.encoding_cost())

    @torch.no_grad()
    def run(self, report_step: Callable[[int], object]) -> None:
        rows, states = self.rows(), self.states()
        assert states is not None, "a probe's encoder is frozen"
        set_seed(self.seed)
        # A linear head has the steps from states to features that every probe shares.
        reader: Any = self.initial_head(self.member.linear_settings(), rows)
        training = self.training_rows(rows)
        features = reader.features(*states.batch(training), rows.language_ids[training]).numpy()
        settings, tensors = fit_probe(self.member, features, rows.labels[training], self.seed)
        head = self.new_head(settings, rows).eval()
        head.standardizer = reader.standardizer
        head.load_state_dict(head.state_dict() | tensors)

        def scored(chosen: np.ndarray, language_ids: np.ndarray) -> np.ndarray:
            chunks = torch.tensor(np.stack([chosen, language_ids])).split(CHUNK_TEXTS, dim=1)
            logits = [head(*states.batch(chunk.tolist()), ids) for chunk, ids in chunks]
            return torch.cat(logits).sigmoid().numpy()

        def probabilities(chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            pooled = scored(chosen, np.full(len(chosen), POOLED))
            if rows.languages and self.member.standardize:
                return scored(chosen, rows.language_ids[chosen]), pooled
            return pooled, pooled

        self.folder.save(head, settings, self.unseen_scores(rows, probabilities))
        report_step(len(self.scope.labels))
