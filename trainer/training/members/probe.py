"""A probe: a library's classifier for each label, on a frozen encoder's sentence vectors."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from transformers import set_seed

from modeling_polar.conventions import CHUNK_TEXTS, POOLED, UNKNOWN, PolarError
from modeling_polar.heads import tree_library

from ...data.rare_labels import class_weights
from ...recipes.schema import MemberSettings
from .encoder_fit import EncoderFit

# The logit of a label that had one class only.
CERTAIN = 10.0

Settings = dict[str, Any]
Arrays = dict[str, Any]


@dataclass(frozen=True)
class ProbeFit(EncoderFit):
    @classmethod
    def check(cls, member: MemberSettings) -> None:
        super().check(member)
        if library := member.head_settings().get("library"):
            tree_library(library)

    @property
    def pooling(self) -> str:
        return self.member.pooling

    def steps(self) -> int:
        return len(self.scope.labels)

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


def fit_probe(
    member: MemberSettings, features: np.ndarray, labels: np.ndarray, seed: int
) -> tuple[Settings, dict[str, torch.Tensor]]:
    """[rows, state], [rows, labels] → the settings and the tensors of the head that holds it."""
    models = [fit_classifier(member, features, column, seed) for column in labels.T]
    constant = np.where((labels == 1).any(axis=0), CERTAIN, -CERTAIN)
    constant[[model is not None for model in models]] = 0
    if member.head == "logistic":
        sizes, arrays = _linear(models, features, constant)
    elif member.head == "svc":
        sizes, arrays = _kernel(models, features, labels, constant)
    else:
        sizes, arrays = _trees(models, member.head, constant)
    tensors = {name: torch.tensor(array) for name, array in arrays.items()}
    return member.head_settings() | sizes, tensors


def fit_classifier(
    member: MemberSettings, features: np.ndarray, labels: np.ndarray, seed: int
) -> Any:
    """The library's own model for one label's [rows] values, or None without both classes."""
    features, labels = features[labels != UNKNOWN], labels[labels != UNKNOWN]
    if len(np.unique(labels)) < 2:
        return None
    # On raw states, a solver in fp32 stops early.
    features = features.astype(float)
    seed %= 2**31
    if member.head == "logistic":
        kind, defaults = LogisticRegression, {"max_iter": 1000}
    elif member.head == "svc":
        # Its default gamma, written out because the fitted value is private.
        kind, defaults = SVC, {"gamma": 1 / (features.shape[1] * (features.var() or 1))}
    elif member.head == "xgboost":
        kind, defaults = tree_library("xgboost").XGBClassifier, {"random_state": seed}
    else:
        kind = tree_library("catboost").CatBoostClassifier
        defaults = {"random_state": seed, "verbose": False, "allow_writing_files": False}
    weights = class_weights(labels[:, None])[labels, 0]
    try:
        return kind(**defaults | member.classifier).fit(features, labels, sample_weight=weights)
    except Exception as error:  # each library has error types of its own
        if not member.classifier:
            raise
        raise PolarError(
            f"{member.head} cannot be fitted with {member.classifier}.\n{error}"
        ) from None


def _linear(models: list[Any], features: np.ndarray, bias: np.ndarray) -> tuple[Settings, Arrays]:
    weight = np.zeros((len(models), features.shape[1]))
    for label, model in enumerate(models):
        if model is not None:
            weight[label], bias[label] = model.coef_[0], model.intercept_[0]
    return {}, {"classifier.weight": weight, "classifier.bias": bias}


def _kernel(
    models: list[Any], features: np.ndarray, labels: np.ndarray, intercept: np.ndarray
) -> tuple[Settings, Arrays]:
    coefficients, gamma = np.zeros(labels.shape), np.zeros(len(models))
    for label, model in enumerate(models):
        if model is not None:
            known = np.flatnonzero(labels[:, label] != UNKNOWN)
            coefficients[known[model.support_], label] = model.dual_coef_[0]
            gamma[label], intercept[label] = model.gamma, model.intercept_[0]
    used = coefficients.any(axis=1)
    return {"supports": int(used.sum())}, {
        "support_vectors": features[used],
        "coefficients": coefficients[used],
        "gamma": gamma,
        "intercept": intercept,
    }


def _trees(models: list[Any], library: str, intercept: np.ndarray) -> tuple[Settings, Arrays]:
    files = [b"" if model is None else _tree_file(model, library) for model in models]
    joined = np.frombuffer(b"".join(files), np.uint8)
    return {"sizes": [len(file) for file in files]}, {"files": joined, "intercept": intercept}


def _tree_file(model: Any, library: str) -> bytes:
    if library == "xgboost":
        return bytes(model.get_booster().save_raw("ubj"))
    with TemporaryDirectory() as folder:
        model.save_model(f"{folder}/model.cbm")
        return Path(folder, "model.cbm").read_bytes()
