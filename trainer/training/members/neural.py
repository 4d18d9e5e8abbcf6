"""A neural head that `PolarTrainer` trains: on a frozen encoder, with LoRA, or fully fine-tuned."""

import logging
import math
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import EvalPrediction, PreTrainedModel, set_seed

from modeling_polar import PolarConfig, PolarModel
from modeling_polar.conventions import PolarError
from modeling_polar.encoders import (
    describe_encoder,
    length_multiple,
    load_encoder,
    pad,
    quiet_transformers,
)

from ...data.folds import DEV
from ...data.rare_labels import class_weights
from ...data.training_set import TrainingSet
from ...metrics.f1 import macro_f1
from ...recipes.schema import MemberSettings
from ...runtime.device import release_free_pages
from ..trainer.low_memory import padding_multiple
from ..trainer.polar_trainer import PolarTrainer
from ..trainer.resumable import KeepBestEpoch, resumable_arguments, train_to_end
from ..trainer.sampler import LanguageBalancedSampler
from .encoder_fit import EncoderFit
from .encoder_tuning import merged, tunable
from .state_cache import CachedStates

logger = logging.getLogger(__name__)

MAX_TUNING_RATE = 5e-4
# A refit goes on from a trained head, so it needs fewer epochs.
REFIT_EPOCH_SHARE = 0.5


class Schedule:
    """`language_ids` are those of the training rows. The processes share each step's rows."""

    def __init__(
        self, member: MemberSettings, language_ids: np.ndarray, processes: int, share: float = 1
    ) -> None:
        if (rows := len(language_ids)) < processes:
            raise PolarError(f"{rows} rows are too few for {processes} processes.")
        self.member = member
        batch_size = min(member.batch_size, rows // member.min_batches)
        self.rows_per_process = max(1, batch_size // processes)
        self.step_size = self.rows_per_process * processes
        sampler = LanguageBalancedSampler(
            language_ids, [0] * rows, self.step_size, member.sampling_temperature
        )
        self.steps_per_epoch = len(sampler) // self.step_size
        self.epochs = math.ceil(share * max(member.epochs, member.min_steps / self.steps_per_epoch))
        self.steps = self.epochs * self.steps_per_epoch

    def arguments(self, stops_early: bool) -> dict[str, Any]:
        """As fields of `PolarTrainingArguments`."""
        same_name = {"learning_rate", "head_learning_rate", "weight_decay"}
        same_name |= {"sampling_temperature", "language_dropout"}
        return self.member.model_dump(include=same_name) | {
            "per_device_train_batch_size": self.rows_per_process,
            "per_device_eval_batch_size": max(32, self.rows_per_process),
            "num_train_epochs": self.epochs,
            "warmup_steps": round(self.member.warmup * self.steps),
            # By steps, an epoch's score is logged before a checkpoint at that step is saved.
            "eval_strategy": "steps" if stops_early else "no",
            "eval_steps": self.steps_per_epoch,
            "save_steps": self.member.checkpoint_steps,
        }


@dataclass(frozen=True)
class RowCollator:
    """Row numbers as the model's inputs: token ids, or a frozen encoder's cached states."""

    rows: TrainingSet
    states: CachedStates | None
    multiple: int
    # Its rows and the dev rows are only scored, so they keep their true labels.
    fold: int

    def __call__(self, examples: Sequence[Mapping[str, int]]) -> dict[str, Tensor]:
        rows = [example["row"] for example in examples]
        if self.states is None:
            name, token_ids = "input_ids", [self.rows.token_ids[row] for row in rows]
            inputs, mask = pad(token_ids, self.rows.pad_id, self.multiple)
        else:
            name, (inputs, mask) = "encoder_states", self.states.batch(rows, self.multiple)
        labels = self.rows.labels[rows]
        if self.rows.targets is not None:
            is_held_out = np.isin(self.rows.folds[rows], (DEV, self.fold))
            labels = np.where(is_held_out[:, None], labels, self.rows.targets[rows])
        return {
            name: inputs,
            "attention_mask": mask,
            "language_ids": torch.from_numpy(self.rows.language_ids[rows]),
            "labels": torch.from_numpy(labels).float(),
        }


@dataclass(frozen=True)
class NeuralFit(EncoderFit):
    is_distributed = True

    @classmethod
    def check(cls, member: MemberSettings) -> None:
        if member.tuning == "full" and member.learning_rate > MAX_TUNING_RATE:
            logger.warning(
                f"Tuning the encoder at the rate {member.learning_rate:g} is likely to ruin it. "
                "Try: --set learning_rate=3e-5 head_learning_rate=1e-3"
            )

    def batching_key(self) -> int:
        """Each process takes an equal share of a batch, which may change its size."""
        return self._schedule(self.rows()).step_size

    def steps(self) -> int:
        return self._schedule(self.rows()).steps

    def run(self, report_step: Callable[[int], object]) -> None:
        rows, member, ranks = self.rows(), self.member, self.context.ranks
        set_seed(self.seed)
        model, checkpoints = self._initial_model(rows), self.folder.checkpoints
        chosen, dev = np.resize(self.chosen, len(rows.folds)), rows.folds == DEV
        watched = np.flatnonzero(
            chosen & (dev if (chosen & dev).any() else rows.folds == self.fold)
        )
        patience = member.patience if len(watched) else None
        schedule = self._schedule(rows).arguments(stops_early=patience is not None)
        args = resumable_arguments(
            checkpoints, ranks.device, member.precision, seed=self.seed, **schedule
        )
        multiple = length_multiple(ranks.device) if member.is_cached else padding_multiple(args)
        trainer = train_to_end(
            model,
            args,
            report_step,
            data_collator=RowCollator(rows, self.states(), multiple, self.fold),
            train_dataset=_examples(rows, self.training_rows(rows)),
            eval_dataset=_examples(rows, watched[_length_order(rows, watched)]),
            compute_metrics=_dev_metrics,
            callbacks=[KeepBestEpoch(model, patience, checkpoints)] if patience else [],
        )
        scores = self.unseen_scores(rows, partial(_probabilities, trainer, rows))
        release_free_pages()
        if ranks.is_main_process:
            self._save(model, scores)
            shutil.rmtree(checkpoints)
        ranks.wait_for_everyone()

    def trained_encoder(self) -> PreTrainedModel:
        return self.start_encoder if self.member.is_cached else load_encoder(self.folder.encoder)

    def _schedule(self, rows: TrainingSet) -> Schedule:
        language_ids = rows.language_ids[self.training_rows(rows)]
        share = REFIT_EPOCH_SHARE if self.is_refit else 1
        return Schedule(self.member, language_ids, self.context.ranks.num_processes, share)

    def _head_settings(self) -> dict[str, Any]:
        settings, upper = self.member.head_settings(), self.start_upper
        return settings if upper is None else settings | {"upper": describe_encoder(upper.model)}

    def _initial_model(self, rows: TrainingSet) -> PolarModel:
        member, device = self.member, self.context.ranks.device
        head: Any
        encoder: Any
        if self.first_fold is None:
            head, encoder = self.initial_head(self._head_settings(), rows), self.start_encoder
        else:
            _, head, encoder = self.first_fold.parts()[0]
        config = PolarConfig(
            labels=rows.label_names,
            languages=rows.languages,
            encoders=[{"config": describe_encoder(encoder)}],
            heads=[{"member": self.name, "encoder": 0, "settings": member.head_settings()}],
            loss=member.loss_settings(class_weights(rows.labels[self.training_rows(rows)])),
        )
        if head.upper is not None:
            head.upper.model = tunable(head.upper.model, member, device)
        if member.is_cached:
            encoder.requires_grad_(False)
        else:
            encoder = tunable(encoder, member, device)
        return PolarModel.from_parts(config, [encoder], [head], self.tokenizer)

    def _save(self, model: Any, scores: dict[str, np.ndarray]) -> None:
        head = model.heads[0]
        if head.upper is not None:
            head.upper.model = merged(head.upper.model, self.member)
        if not self.member.is_cached:
            with quiet_transformers():
                merged(model.encoders[0], self.member).save_pretrained(self.folder.encoder)
        self.folder.save(head, self._head_settings(), scores)


def _examples(rows: TrainingSet, chosen: np.ndarray) -> list[dict[str, int]]:
    """A dataset for `RowCollator`, with the two columns that the sampler reads."""
    columns = chosen, rows.language_ids[chosen], rows.lengths[chosen]
    cells = zip(*(column.tolist() for column in columns), strict=True)
    return [{"row": row, "language_ids": id_, "length": length} for row, id_, length in cells]


def _length_order(rows: TrainingSet, chosen: np.ndarray) -> np.ndarray:
    return np.argsort(rows.lengths[chosen], kind="stable")


def _probabilities(
    trainer: PolarTrainer, rows: TrainingSet, chosen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    order = _length_order(rows, chosen)
    scored, back = trainer.scored_rows(_examples(rows, chosen[order])), np.argsort(order)
    return scored.with_language[back], scored.pooled[back]


def _dev_metrics(prediction: EvalPrediction) -> dict[str, float]:
    labels, language_ids = list(prediction.label_ids)
    return {"macro_f1": macro_f1(np.asarray(prediction.predictions) >= 0, labels, language_ids)}
